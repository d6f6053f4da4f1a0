"""Stragglers and uneven work, in MPI programs, LAMMPS, PyTorch and three recorded jobs."""

from __future__ import annotations

import csv
import gzip
import json
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from causes import PUBLIC, Bed, Json, Trial, wall
from causes._jobs import BOTH_CPUS, TORCH, ddp, lammps, mpirun, on_hosts, pinned, ranks

NO_PLACE: Json = {"host": None, "rank": None}
REPLAY_SECONDS = 6


def across_hosts(bed: Bed, size: int, per_host: int, command: list[str]) -> Json:
    job = f"job{bed.random.getrandbits(32)}"
    subprocess.run(on_hosts(job, size, per_host, *command), env=bed.env, check=True)
    return bed.report(job)


def plain(bed: Bed) -> Iterator[Trial]:
    clean = bed.run(*pinned(*ranks(bed)))
    yield Trial.of("2 even ranks", clean)
    for talk in ("allreduce", "halo"):
        rank, extra = bed.random.randrange(2), round(bed.random.uniform(0.3, 0.9), 2)
        report = bed.run(*pinned(*ranks(bed, talk=talk, late=1 << rank, extra=extra)))
        name = f"rank {rank} of 2 has {extra:.0%} more, {talk}"
        yield Trial.of(name, report, "straggler", clean=clean, rank=rank)

    extra = round(bed.random.uniform(0.8, 1.2), 2)
    clean = bed.run(*pinned(*ranks(bed, steps=80, ms=20 * (1 + extra / 2))))
    yield Trial.of("2 even ranks, longer steps", clean)
    report = bed.run(*pinned(*ranks(bed, steps=80, moving=1, extra=extra)))
    name = f"{extra:.0%} more moves between 2 ranks"
    yield Trial.of(name, report, "load_imbalance", clean=clean, **NO_PLACE)


def crowded(bed: Bed) -> Iterator[Trial]:
    """More ranks than cores, as on a laptop."""

    def run(**options: object) -> Json:
        return bed.run(*mpirun(4, *ranks(bed, steps=40, **options)), around=BOTH_CPUS)

    clean = run()
    rank, extra = bed.random.randrange(4), round(bed.random.uniform(2, 3), 2)
    name = f"rank {rank} of 4 on two cores has {extra:.0%} more"
    yield Trial.of(name, run(late=1 << rank, extra=extra), "straggler", clean=clean, rank=rank)


def sleepers(bed: Bed) -> Iterator[Trial]:
    """Ranks that sleep as they work need no cores, so there can be more of them."""

    def run(**options: object) -> Json:
        return across_hosts(bed, 6, 2, ranks(bed, work="sleep", steps=50, **options))

    clean = run(ms=40)
    yield Trial.of("6 even ranks on 3 hosts", clean)
    rank, extra = bed.random.randrange(6), round(bed.random.uniform(0.3, 0.8), 2)
    report = run(ms=40, late=1 << rank, extra=extra)
    name = f"rank {rank} of 6 has {extra:.0%} more"
    yield Trial.of(name, report, "straggler", clean=clean, rank=rank, host=f"n{rank // 2}")

    host, extra = bed.random.randrange(3), round(bed.random.uniform(0.4, 0.8), 2)
    report = run(ms=40, late=3 << 2 * host, extra=extra)
    name = f"host {host} of 3 is {extra:.0%} slower"
    yield Trial.of(name, report, "load_imbalance", clean=clean, host=f"n{host}", rank=None)

    extra = round(bed.random.uniform(0.6, 1.0), 2)
    report = run(ms=40 / (1 + extra / 3), late=6 << 2 * bed.random.randrange(2), extra=extra)
    name = f"2 ranks on 2 hosts have {extra:.0%} more"
    yield Trial.of(name, report, "load_imbalance", clean=clean, **NO_PLACE)

    report = run(ms=40 / (1 + extra / 6), moving=1, extra=extra)
    name = f"{extra:.0%} more moves among 6 ranks"
    yield Trial.of(name, report, "load_imbalance", clean=clean, **NO_PLACE)


def molecules(bed: Bed) -> Iterator[Trial]:
    """A straggler is priced against the other rank, so the clean run has twice that one's atoms."""
    clean = bed.run(*pinned(*lammps(bed, 2000, cut=0.5)))
    yield Trial.of("LAMMPS, split evenly", clean)
    for rank in range(2):
        small = round(bed.random.uniform(0.25, 0.35), 2)
        report = bed.run(*pinned(*lammps(bed, 2000, cut=small if rank else 1 - small)))
        start_up = wall(clean) - clean["time"]["compute"]
        lost = wall(report) - start_up - clean["time"]["compute"] * 2 * small
        name = f"LAMMPS, rank {rank} has {1 - small:.0%} of the atoms"
        yield replace(Trial.of(name, report, "straggler", rank=rank), lost_seconds=lost)


def training(bed: Bed) -> Iterator[Trial]:
    clean = bed.run(*ddp(), flags=TORCH)
    yield Trial.of("DDP, even batches", clean)
    rank, extra = bed.random.randrange(2), round(bed.random.uniform(0.7, 1.2), 2)
    report = bed.run(*ddp(late=rank, extra=extra), flags=TORCH)
    name = f"DDP, rank {rank} has {extra:.0%} longer batches"
    yield Trial.of(name, report, "straggler", clean=clean, rank=rank)
    clean = bed.run(*ddp(extra=2, even=True, steps=70), flags=TORCH)
    report = bed.run(*ddp(late=-1, extra=2, steps=70), flags=TORCH)
    yield Trial.of("DDP, a long batch moves", report, "load_imbalance", clean=clean, **NO_PLACE)


def recorded(bed: Bed, name: str, cause: str, **place: object) -> Trial:
    """Replays each rank's computing time in each step, sped up. The loss is its authors' figure."""
    folder = PUBLIC / "training" / "stragglers"
    steps: dict[int, dict[int, float]] = defaultdict(lambda: defaultdict(float))
    with gzip.open(folder / f"ops-{name}.csv.gz", "rt") as lines:
        for row in csv.DictReader(lines):
            if row["op"].endswith("-compute"):
                steps[int(row["step"])][int(row["rank"])] += int(row["duration_us"]) / 1e6
    scale = REPLAY_SECONDS / sum(max(step.values()) for step in steps.values())
    plan = bed.folder / "plan"
    rows = [[1e3 * scale * step[rank] for rank in sorted(step)] for step in steps.values()]
    plan.write_text("".join(" ".join(map(str, row)) + "\n" for row in rows))
    command = ranks(bed, work="sleep", talk="barrier", steps=len(rows), plan=plan)
    report = bed.run(*mpirun(len(rows[0]), *command))
    known = json.loads((folder / f"mw-{name}.json").read_text())
    lost = (known["tori"] - known["tideal"]) * len(rows) * scale
    return Trial(f"trace {name}", report["findings"], wall(report), cause, place, lost, True)


def trials(bed: Bed) -> Iterator[Trial]:
    yield from bed.each(plain(bed), crowded(bed), sleepers(bed), molecules(bed), training(bed))
    if PUBLIC.exists():
        yield recorded(bed, "AR", "straggler", rank=0)
        yield recorded(bed, "ST", "load_imbalance", **NO_PLACE)
        yield recorded(bed, "SE", "load_imbalance", **NO_PLACE)
