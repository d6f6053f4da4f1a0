"""`jobmeter period` beside FTIO on the same file of a million samples, at FTIO's default 10 Hz."""

from __future__ import annotations

import json
import math
import os
import random
import subprocess
from pathlib import Path

from harness import JOBMETER, ROOT, SOURCES, Result

PEER = ROOT / ".venv-peers" / "bin" / "python"
PERIOD_SECONDS = 370.0


def write_signal(path: Path, count: int) -> Path:
    chance = random.Random(1)
    times = [i / 10 for i in range(count)]
    waves = (math.sin(2 * math.pi * t / PERIOD_SECONDS) > 0.3 for t in times)
    values = [round(1e6 * (5 * wave + chance.random()), 1) for wave in waves]
    bandwidth = {"b_overlap_avr": values, "t_overlap": times}
    mode = {"total_bytes": sum(values) / 10, "number_of_ranks": 1, "bandwidth": bandwidth}
    path.write_text(json.dumps({"write_sync": mode}))
    rows = "".join(f"{time},{value}\n" for time, value in zip(times, values, strict=True))
    path.with_suffix(".csv").write_text("seconds,value\n" + rows)
    return path


def ours(path: Path) -> float:
    """The whole process, start-up included."""
    with subprocess.Popen(
        [JOBMETER, "period", str(path), "--json"], stdout=subprocess.PIPE
    ) as child:
        assert child.stdout
        found = json.load(child.stdout)["period_seconds"]
        usage = os.wait4(child.pid, 0)[2]
    if abs(found / PERIOD_SECONDS - 1) > 0.03:
        raise SystemExit(f"bench: the period came out as {found} s")
    return usage.ru_utime + usage.ru_stime


def run(scratch: Path) -> list[Result]:
    if not PEER.exists():
        raise SystemExit("bench: .venv-peers is missing; run scripts/setup bench")
    small = write_signal(scratch / "small.json", 20_000)
    large = write_signal(scratch / "large.json", 1_000_000)
    command = [str(PEER), str(SOURCES / "ftio_cpu.py"), str(small), str(large)]
    theirs, period = map(float, subprocess.check_output(command, cwd=scratch).split()[-2:])
    yardstick = f"FTIO on the JSON, which found {period:.0f} s"
    results = []
    for form in ("json", "csv"):
        seconds = min(ours(large.with_suffix(f".{form}")) for _ in range(5))
        what = f"a million samples, from {form.upper()} to the period"
        results.append(Result(what, seconds, yardstick, theirs, "s", 1 / 20))
    return results
