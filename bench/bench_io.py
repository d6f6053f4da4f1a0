"""What the I/O wrapper adds to a call on a file, beside clock_gettime."""

from __future__ import annotations

import subprocess
from pathlib import Path

from harness import JOBMETER, Result, compile_program, environment


def run(scratch: Path) -> list[Result]:
    program = compile_program(scratch, "io_calls.c", "-lm")
    measure = [
        JOBMETER,
        "run",
        "-e",
        "io",
        "--quiet",
        "--report",
        "report.json",
        "--",
        str(program),
    ]
    results = []
    for threads, words in (("one thread", []), ("two threads", ["threaded"])):
        env = environment(scratch)
        lines = subprocess.check_output([*measure, *words], cwd=scratch, env=env, text=True)
        if "pwrite64" not in (scratch / "report.json").read_text():
            raise SystemExit("bench: the I/O wrapper was not loaded")
        ns = {name: (float(a), float(b)) for name, a, b in map(str.split, lines.splitlines())}
        clock, _ = ns.pop("clock_gettime")
        for name, (wrapped, bare) in ns.items():
            what = f"{threads}: added to {name} ({bare:.0f} ns)"
            results.append(Result(what, wrapped - bare, "clock_gettime", clock, "ns", 2))
    return results
