"""Input stalls and checkpoint intervals."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence

from harness import BUILD, SOURCES

from causes import ML_PYTHON, Bed, Json, Trial
from causes._jobs import TORCH

PACKAGE = {"PYTHONPATH": str(BUILD / "python")}


def train(bed: Bed, lives: Sequence[float] = (), **options: float) -> Json:
    """Is killed after each of `lives` in turn, for as long as it has not finished."""
    job = f"job{bed.random.getrandbits(32)}"
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    for life in [*lives, 1e9]:
        command = [sys.executable, SOURCES / "trainer.py", *flags, f"--life={life}"]
        report = bed.run(*command, flags=["-j", job], env=PACKAGE, may_fail=life in lives)
        if report["job"]["state"] == "completed":
            break
    return report


def advised_steps(report: Json, otherwise: int) -> int:
    advice = [f["best_interval_steps"] for f in report["findings"] if "best_interval_steps" in f]
    return int(advice[0]) if advice else otherwise


def input_stalls(bed: Bed) -> Iterator[Trial]:
    clean = train(bed)
    yield Trial.of("steps that wait for nothing", clean)
    yield Trial.of("a long first load", train(bed, first_load=1, load=0.0003))
    for _ in range(2):
        load = round(bed.random.uniform(0.006, 0.02), 4)
        name = f"{load * 1000:.0f} ms of loading in each 20 ms step"
        yield Trial.of(name, train(bed, load=load), "data_loading", clean=clean)

    read = round(bed.random.uniform(0.02, 0.035), 3)
    loader = [ML_PYTHON, SOURCES / "loader.py", read]
    clean = bed.run(*loader, 2, flags=TORCH)
    yield Trial.of("PyTorch, with workers that hide slow reads", clean)
    name = f"PyTorch reads for {read * 1000:.0f} ms a batch, with no workers"
    yield Trial.of(name, bed.run(*loader, 0, flags=TORCH), "data_loading", clean=clean)


def checkpoints(bed: Bed) -> Iterator[Trial]:
    """The clean run follows the advice, and is killed at the same times."""
    save = round(bed.random.uniform(0.03, 0.05), 3)
    report = train(bed, every=2, save=save)
    clean = train(bed, every=advised_steps(report, 30), save=save)
    yield Trial.of("a save in every other step", report, "checkpoint_interval", clean=clean)
    yield Trial.of("saves as advised", clean)

    lives = [bed.random.uniform(0.8, 3.0) for _ in range(12)]
    report = train(bed, lives, steps=300, every=100, save=0.02)
    clean = train(bed, lives, steps=300, every=advised_steps(report, 14), save=0.02)
    name = "rare saves, and kills every 2 s"
    yield Trial.of(name, report, "checkpoint_interval", clean=clean, also=["rank_failed"])
    yield Trial.of("saves as advised, and the same kills", clean, "rank_failed", rank=0)


def trials(bed: Bed) -> Iterator[Trial]:
    yield from bed.each(input_stalls(bed), checkpoints(bed))
