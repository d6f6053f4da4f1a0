"""load.py MIB BUSY IDLE holds memory on CUDA's first GPU, which it keeps busy and then idle for so
many seconds. It prints its pid and the GPU's UUID once it is busy. It needs only the driver."""

import ctypes
import os
import sys
import time
import uuid

# One thread that watches the GPU's clock for so many nanoseconds.
SPIN = b"""
.version 6.0
.target sm_50
.address_size 64
.visible .entry spin(.param .u64 nanoseconds)
{
    .reg .u64 %now, %end;
    .reg .pred %early;
    ld.param.u64 %end, [nanoseconds];
    mov.u64 %now, %globaltimer;
    add.u64 %end, %end, %now;
again:
    mov.u64 %now, %globaltimer;
    setp.lt.u64 %early, %now, %end;
    @%early bra again;
    ret;
}
"""
KERNEL_NANOSECONDS = 50_000_000  # Far below what a display's watchdog allows.

try:
    cuda = ctypes.CDLL("libcuda.so.1")
except OSError as error:
    sys.exit(f"CUDA's driver library cannot be loaded: {error}")


def call(name, *arguments):
    if code := getattr(cuda, name)(*arguments):
        sys.exit(f"{name} failed with CUDA error {code}")


def get(kind, name, *arguments):
    result = kind()
    call(name, ctypes.byref(result), *arguments)
    return result


def main(mebibytes, busy_seconds, idle_seconds):
    call("cuInit", 0)
    device = get(ctypes.c_int, "cuDeviceGet", 0)
    # Only the second version tells a MIG instance from its GPU.
    version = "_v2" if hasattr(cuda, "cuDeviceGetUuid_v2") else ""
    identity = get(ctypes.c_ubyte * 16, f"cuDeviceGetUuid{version}", device)
    call("cuCtxSetCurrent", get(ctypes.c_void_p, "cuDevicePrimaryCtxRetain", device))
    size = ctypes.c_size_t(int(mebibytes) << 20)
    call("cuMemsetD8_v2", get(ctypes.c_uint64, "cuMemAlloc_v2", size), 1, size)
    module = get(ctypes.c_void_p, "cuModuleLoadData", SPIN)
    spin = get(ctypes.c_void_p, "cuModuleGetFunction", module, b"spin")
    length = ctypes.c_uint64(KERNEL_NANOSECONDS)
    parameters = (ctypes.c_void_p * 1)(ctypes.addressof(length))
    print(os.getpid(), uuid.UUID(bytes=bytes(identity)), flush=True)
    end = time.monotonic() + busy_seconds
    while time.monotonic() < end:
        call("cuLaunchKernel", spin, 1, 1, 1, 1, 1, 1, 0, None, parameters, None)
        call("cuCtxSynchronize")
    time.sleep(idle_seconds)


main(*map(float, sys.argv[1:]))
