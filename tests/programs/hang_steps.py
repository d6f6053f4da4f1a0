"""Takes steps, and then does as its first argument says: spin, sleep, stop, crash or steady.

With RANK set, it is one of two PyTorch ranks, and only the rank in the second argument does so.
"""

import os
import signal
import sys
import time

import jobmeter

how = sys.argv[1]
dist = None
if "RANK" in os.environ:
    import torch
    import torch.distributed as dist

    dist.init_process_group("gloo")


def take_steps(first, count, seconds):
    for number in range(first, first + count):
        with jobmeter.step(number):
            time.sleep(seconds)
            if dist:
                dist.all_reduce(torch.ones(4))


def spin(seconds):
    """A fifth of a CPU passes for busy, and leaves the rest to other tests."""
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        until = time.process_time() + 0.01
        while time.process_time() < until:
            pass
        time.sleep(0.04)


if how == "slow-start":
    spin(4)
take_steps(0, 10, 0.4 if how == "steady" else 0.02)
print("stepped", os.getpid(), flush=True)
if not dist or os.environ["RANK"] == sys.argv[2]:
    if how == "spin":
        spin(1e6)
    if how == "sleep":
        time.sleep(1e6)
    if how == "stop":
        os.kill(os.getpid(), signal.SIGSTOP)
    if how == "crash":
        time.sleep(7)
        os.kill(os.getpid(), signal.SIGSEGV)
take_steps(10, 2, 0.02)
if dist:
    dist.destroy_process_group()
