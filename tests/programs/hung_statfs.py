"""hung_statfs.py POINT LOG CMD...: runs CMD beside a FUSE mount that never answers statfs.

Each statfs that arrives adds a line to LOG. Since the request has been read, not even SIGKILL frees
its caller. Run this in a mount namespace of its own.
"""

import ctypes
import errno
import os
import struct
import subprocess
import sys
import threading

INIT, STATFS = 26, 17
UNANSWERED = {2, 36, 42}  # FORGET, INTERRUPT and BATCH_FORGET


def serve(device, log):
    while True:
        _, opcode, unique = struct.unpack_from("IIQ", os.read(device, 1 << 20))
        if opcode == STATFS:
            with open(log, "a") as lines:
                lines.write("statfs\n")
        elif opcode == INIT:
            body = struct.pack("IIIIHHI", 7, 22, 0, 0, 0, 0, 4096)
            os.write(device, struct.pack("IiQ", 16 + len(body), 0, unique) + body)
        elif opcode not in UNANSWERED:
            os.write(device, struct.pack("IiQ", 16, -errno.ENOSYS, unique))


def main(point, log, *command):
    device = os.open("/dev/fuse", os.O_RDWR)
    options = f"fd={device},rootmode=40000,user_id=0,group_id=0".encode()
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.mount(b"hung", os.fsencode(point), b"fuse.glusterfs", ctypes.c_ulong(0), options):
        raise OSError(ctypes.get_errno(), "cannot mount")
    threading.Thread(target=serve, args=(device, log), daemon=True).start()
    # Through pipes, which end only when nothing of the command holds them open.
    done = subprocess.run(command, capture_output=True, timeout=60, check=False)
    sys.stderr.buffer.write(done.stderr)
    return done.returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
