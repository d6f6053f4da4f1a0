"""Writes a burst every 3 s by the clock, until the file `stop` appears."""

import os
import time

start = time.monotonic() + 0.5
with open("out", "wb", buffering=0) as out:
    for phase in range(100):
        while time.monotonic() < start + 3 * phase:
            if os.path.exists("stop"):
                raise SystemExit
            time.sleep(0.05)
        os.pwrite(out.fileno(), bytes(1_000_000), 0)
