"""short_of_memory.py FILE SECONDS STALLS: maps the file, and for so long drops its pages and
touches them again. It writes that time to STALLS as the kernel would to /proc/pressure/memory."""

import mmap
import os
import sys
import time

with open(sys.argv[1], "rb") as file, open(sys.argv[3], "r+") as stalls:
    pages = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
    pages.madvise(mmap.MADV_RANDOM)
    stalled = 0.0
    while stalled < float(sys.argv[2]):
        start = time.monotonic()
        pages.madvise(mmap.MADV_DONTNEED)
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        sum(pages[at] for at in range(0, len(pages), mmap.PAGESIZE))
        stalled += time.monotonic() - start
        stalls.seek(0)
        for kind in ("some", "full"):
            print(kind, f"avg10=0 avg60=0 avg300=0 total={stalled * 1e6:.0f}", file=stalls)
        stalls.flush()
start = time.process_time()
while time.process_time() < start + 1.5:
    sum(range(9999))
