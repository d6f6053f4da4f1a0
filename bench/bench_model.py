"""`jobmeter model` beside Extra-P: CPU time, and errors when the largest point is left out."""

from __future__ import annotations

import importlib
import json
import os
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness import JOBMETER, ROOT, Result

SCALING = ROOT / "tests" / "scaling"
PUBLIC = ROOT.parent / "shared" / "public" / "models"
SERIES = 1000
SEED = 1  # The default mode's constants were chosen with another.

sys.path.append(str(SCALING))
families = importlib.import_module("families")


def ours(path: Path, at: tuple[float, ...], *flags: str) -> tuple[float, list[Any]]:
    """CPU seconds of the whole process, and its models."""
    point = ",".join(f"{name}={value}" for name, value in zip("pn", at, strict=False))
    command = [JOBMETER, "model", str(path), "--predict", point, "--json", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        assert child.stdout
        models = json.load(child.stdout)["models"]
        _, _, usage = os.wait4(child.pid, 0)
    return usage.ru_utime + usage.ru_stime, models


def theirs(path: Path, at: tuple[float, ...]) -> Any:
    """Its CPU time is of reading and fitting, without starting Python or printing."""
    command = [ROOT / ".venv-peers" / "bin" / "python", SCALING / "ask_extrap.py"]
    question = json.dumps([{"path": str(path), "at": at}])
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    return json.loads(subprocess.check_output(command, input=question, text=True, env=environment))[
        0
    ]


def compare(name: str, scratch: Path, studies: list[Any], timed: bool) -> Iterator[Result]:
    errors, their_errors, inside = [], [], []
    seconds = dict.fromkeys(("default", "extrap", "theirs"), 0.0)
    for study in studies:
        rest, corner, truth = families.without_largest(study)
        path = families.write(scratch / "study.jsonl", rest)
        answer = theirs(path, corner)
        seconds["theirs"] += answer["cpu_seconds"]
        for mode in ("extrap", "default"):
            runs = [ours(path, corner, "--mode", mode) for _ in range(3)]
            seconds[mode] += statistics.median(run[0] for run in runs)
        for model in runs[0][1]:
            if measured := truth[model["callpath"]]:
                prediction = model["predictions"][0]
                errors.append(100 * abs(prediction["value"] / measured - 1))
                their_value = answer["models"][model["callpath"]]["value"]
                their_errors.append(100 * abs(their_value / measured - 1))
                inside.append(prediction["low"] <= measured <= prediction["high"])
    what = f"{len(errors):,} {name}"
    for mode in ("default", "extrap") if timed else ():
        yield Result(f"{what}, {mode} mode", seconds[mode], "Extra-P", seconds["theirs"], "s", 0.01)
    medians = statistics.median(errors), statistics.median(their_errors)
    yield Result(f"{what}, median error", medians[0], "Extra-P", medians[1], "%", 1)
    yield Result(f"{what}, worst error", max(errors), "Extra-P", max(their_errors), "%", 0.5)
    held = 100 * statistics.mean(inside)
    yield Result(f"{what}, outside the interval", 100 - held, "the most", 20, "%", 1)
    yield Result(f"{what}, inside it", held, "the most", 97, "%", 1)


def made_up(kinds: list[Any], grid: tuple[int, ...], count: int) -> Any:
    study: dict[str, Any] = {}
    for index, family in enumerate(kinds):
        study |= families.study(family, grid, (count + index) // len(kinds), SEED)
    return study


def run(scratch: Path) -> Iterator[Result]:
    grids = [(1, 2, 4, 8, 16, 32), (32, 64, 128, 256, 512)]
    for grid in grids:
        name = f"made-up series, from {len(grid) - 1} points"
        yield from compare(name, scratch, [made_up(families.ONE, grid, SERIES)], grid == grids[0])
    study = made_up(families.TWO, grids[0], SERIES // 5)
    yield from compare("made-up series of two parameters", scratch, [study], True)
    measured = sorted(p for p in PUBLIC.glob("scale_*") if "expected" not in p.name)
    for path in measured:
        with (scratch / f"{path.stem}.public").open("w") as out:
            subprocess.run([JOBMETER, "model", path, "--export"], stdout=out, check=True)
    if measured:
        studies = [families.read(path) for path in sorted(scratch.glob("*.public"))]
        yield from compare("measured series", scratch, studies, False)
