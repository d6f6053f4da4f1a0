"""Stands in for a cgroup's CPU quota: computes, holds itself back, and keeps the kernel's books.

Usage: quota.py FOLDER CORES CPU_SECONDS
"""

import os
import sys
import time

PERIOD = 0.1

folder, cores, cpu_seconds = sys.argv[1], float(sys.argv[2]), float(sys.argv[3])
stat = os.open(f"{folder}/cpu.stat", os.O_WRONLY)
periods, throttled = 0, 0.0
while time.process_time() < cpu_seconds:
    end, spent = time.monotonic() + PERIOD, time.process_time() + cores * PERIOD
    while time.process_time() < spent:
        sum(range(999))
    pause = max(0, end - time.monotonic())
    time.sleep(pause)
    periods, throttled = periods + 1, throttled + pause
    books = f"throttled_usec {throttled * 1e6:.0f}\nthrottled_time {throttled * 1e9:.0f}\n"
    os.pwrite(stat, f"nr_periods {periods}\nnr_throttled {periods}\n{books}".encode(), 0)
