"""Stands in for examples/service/device.py, on the GPU of tests/e2e/shared_gpu.py.

It computes a small plate on the CPU, and then takes as long as its share of the GPU allows.
"""

import os
import signal
import time

from claims import MEMORY_BYTES, claim, claims

GPU = int(os.environ.get("STAND_IN_GPU_INDEX", "0"))
CONTEXT_BYTES, PLATE_BYTES = 500 << 20, 2 << 30
SIZE, STEPS, KERNEL_SECONDS = 12, 10, 0.04
# A process that never pauses gets this many turns for each of another's.
GREED = 9


def others():
    return [each for pid, each in claims().items() if pid != os.getpid() and each["gpu"] == GPU]


def free_bytes():
    return MEMORY_BYTES - sum(each["memory"] for each in others())


def open_device():
    claim(gpu=GPU, memory=CONTEXT_BYTES, demand=0.2)


def diffuse():
    if free_bytes() < CONTEXT_BYTES + PLATE_BYTES:
        raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")
    plate = [[100.0 * (y == 0)] * SIZE for y in range(SIZE)]
    for _ in range(STEPS):
        old = [row[:] for row in plate]
        for y in range(1, SIZE - 1):
            for x in range(1, SIZE - 1):
                plate[y][x] = (old[y - 1][x] + old[y + 1][x] + old[y][x - 1] + old[y][x + 1]) / 4
    time.sleep(KERNEL_SECONDS * (1 + GREED * sum(each["demand"] for each in others())))
    return sum(map(sum, plate)) / SIZE**2


def saturate():
    claim(gpu=GPU, memory=CONTEXT_BYTES, demand=1)
    signal.pause()


def fill():
    claim(gpu=GPU, memory=free_bytes() - (10 << 20), demand=0)
