"""`jobmeter goodput` beside Google's ML Goodput Measurement, and how its cost grows."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import BUILD, JOBMETER, ROOT, SLACK, SOURCES, Result, compile_program, need

STEPS = 1_000_000
REPEATS = 5


@dataclass(frozen=True)
class Cost:
    cpu_seconds: float
    peak_mb: float
    answer: Any


def simulate(scratch: Path, steps: int, *flags: str) -> Path:
    script = ROOT / "tests" / "goodput" / "simulate_goodput.py"
    stem = scratch / "-".join(("log", str(steps), *flags))
    options = ["--steps", str(steps), "--crashes", "20", "--seed", "1", "--out", str(stem)]
    subprocess.run(
        [sys.executable, script, *options, *flags], check=True, stdout=subprocess.DEVNULL
    )
    return stem.with_suffix(".jsonl")


def measure(scratch: Path, *command: str | Path) -> Cost:
    # Through GNU time, since a child of this process would inherit its peak memory.
    peak = scratch / "peak"
    timed = [need("time"), "-f", "%M", "-o", peak, *command]
    with (scratch / "answer").open("w+") as out, subprocess.Popen(timed, stdout=out) as child:
        _, status, usage = os.wait4(child.pid, 0)
        if status != 0:
            raise SystemExit(f"bench: {command[0]} failed")
        out.seek(0)
        return Cost(
            usage.ru_utime + usage.ru_stime, int(peak.read_text()) * 1024e-6, json.load(out)
        )


def ours(scratch: Path, log: Path) -> Cost:
    """The median of a few runs, whose answer must be the simulator's truth."""
    costs = [measure(scratch, JOBMETER, "goodput", log, "--json") for _ in range(REPEATS)]
    truth = json.loads(log.with_suffix(".truth.json").read_text())["truth"]
    if abs(costs[0].answer["productive_seconds"] - truth["productive_seconds"]) > 0.01:
        raise SystemExit(f"bench: wrong productive time for {log.name}")
    return sorted(costs, key=lambda cost: cost.cpu_seconds)[REPEATS // 2]


def beside_google(scratch: Path, log: Path, cost: Cost) -> Iterator[Result]:
    """Our CPU time includes starting and reading the file; Google's is of its query alone."""
    python = ROOT / ".venv" / "bin" / "python"
    peer = measure(scratch, python, SOURCES / "google_goodput.py", log, scratch / "cache")
    if peer.answer["step"] != cost.answer["max_productive_step"]:
        raise SystemExit("bench: Google's library did not read the whole log")
    what, name = f"a log of {STEPS:,} steps", "ml-goodput-measurement"
    yield Result(f"{what}, CPU", cost.cpu_seconds, name, peer.answer["cpu_seconds"], "s", 1 / 50)
    yield Result(f"{what}, peak memory", cost.peak_mb, name, peer.peak_mb, "MB", 1 / 10)


def linearity(what: str, count: int, long: Cost, short: Cost) -> Result:
    """`short` is of a tenth as many."""
    each, each_of_few = long.cpu_seconds / count * 1e9, short.cpu_seconds / count * 1e10
    return Result(
        f"CPU for each of {count:,} {what}", each, f"{count // 10:,}", each_of_few, "ns", SLACK
    )


def refreshing(scratch: Path) -> Result:
    layers = ("store", "analysis", "formats", "metrics", "segment", "job", "base")
    libraries = [str(BUILD / f"libjm_{layer}.a") for layer in layers]
    program = compile_program(
        scratch, "ledger_refresh.c", f"-I{ROOT}/src", *libraries, "-lz", "-lm"
    )

    def microseconds(history: int) -> float:
        folder = scratch / "state" / "jobs" / str(history)
        folder.mkdir(parents=True, exist_ok=True)
        arguments = [str(scratch / "state"), folder.name, f"{folder}/bench.events", str(history)]
        return min(float(subprocess.check_output([program, *arguments])) for _ in range(3)) * 1e6

    what = f"refreshing by 10 steps after {STEPS:,}"
    return Result(what, microseconds(STEPS), "after 1,000", microseconds(1000), "us", SLACK)


def run(scratch: Path) -> Iterator[Result]:
    log = simulate(scratch, STEPS)
    cost = ours(scratch, log)
    yield linearity("steps", STEPS, cost, ours(scratch, simulate(scratch, STEPS // 10)))
    counts = (STEPS // 4, STEPS // 40)
    evaluating = [ours(scratch, simulate(scratch, n, "--eval-interval", "1")) for n in counts]
    yield linearity("steps with a custom event", counts[0], *evaluating)
    yield refreshing(scratch)
    yield from beside_google(scratch, log, cost)
