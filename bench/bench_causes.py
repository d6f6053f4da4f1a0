"""How often findings are right, on jobs with injected faults and on healthy ones.

Each module of bench/causes is a group of trials; see bench/causes/__init__.py.
BENCH_GROUPS=ranks,cpus runs only those, and BENCH_SEED=2 draws other strengths and places.
"""

from __future__ import annotations

import importlib
import os
import pkgutil
import statistics
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import causes
from causes import Bed, Trial
from harness import Result

# Recall and prices are judged on faults that cost at least this share of the wall time.
COSTLY_SHARE = 0.1


@dataclass
class Score:
    right: int = 0
    wrong: int = 0
    false_alarms: int = 0  # Those of the wrong that were on healthy jobs.
    faults: int = 0
    found: int = 0
    errors: list[float] = field(default_factory=list)


def is_costly(trial: Trial) -> bool:
    return trial.lost_seconds is None or trial.lost_seconds >= COSTLY_SHARE * trial.wall_seconds


def score(trials: list[Trial]) -> dict[str, Score]:
    scores: dict[str, Score] = defaultdict(Score)
    for trial in trials:
        hit = trial.hit()
        for finding in trial.findings:
            tally = scores[finding["cause"]]
            tally.right += finding is hit
            tally.wrong += finding is not hit and finding["cause"] not in trial.also
            tally.false_alarms += trial.cause is None
        if trial.cause and is_costly(trial):
            tally = scores[trial.cause]
            tally.faults += 1
            tally.found += hit is not None
            if hit and trial.lost_seconds and "lost_seconds" in hit:
                tally.errors.append(abs(hit["lost_seconds"] / trial.lost_seconds - 1))
    return scores


def ratio(part: int, whole: int) -> str:
    return f"{part / whole:.2f}" if whole else "-"


def print_table(title: str, scores: dict[str, Score]) -> None:
    print(f"  {title:22} faults  precision  recall  false alarms  price error")
    for cause, tally in sorted(scores.items()):
        error = f"{statistics.median(tally.errors):.0%}" if tally.errors else "-"
        precision = ratio(tally.right, tally.right + tally.wrong)
        print(
            f"    {cause:20} {tally.faults:6}  {precision:>9}"
            f"  {ratio(tally.found, tally.faults):>6}  {tally.false_alarms:12}  {error:>11}"
        )


def goals(kind: str, scores: list[Score]) -> list[Result]:
    wrong, faults = sum(s.wrong for s in scores), sum(s.faults for s in scores)
    made, found = wrong + sum(s.right for s in scores), sum(s.found for s in scores)
    errors = [error for s in scores for error in s.errors]
    results = [
        Result(f"{kind}: wrong findings", wrong, "all findings", made, "", 0.05),
        Result(f"{kind}: faults missed", faults - found, "the costly faults", faults, "", 0.1),
    ]
    if errors:
        error = 100 * statistics.median(errors)
        what = f"{kind}: median error of lost_seconds"
        results.append(Result(what, error, "the measured loss", 100, "%", 0.2))
    return [result for result in results if result.theirs]


def print_trial(trial: Trial) -> None:
    extra = [f for f in trial.findings if f is not trial.hit() and f["cause"] not in trial.also]
    missed = trial.cause and not trial.hit() and is_costly(trial)
    said = ", ".join(f"{f['cause']} {f.get('lost_seconds', 0):.1f} s" for f in trial.findings)
    truth = "" if trial.lost_seconds is None else f", lost {trial.lost_seconds:.1f} s"
    verdict = "WRONG" if extra else "MISSED" if missed else "ok"
    print(
        f"    {verdict:6} {trial.name} ({trial.wall_seconds:.1f} s{truth}): {said or 'nothing'}",
        flush=True,
    )
    for finding in extra:
        print(f"           {finding.get('evidence')}")


def outcomes(group: str, bed: Bed) -> Iterator[Trial | Result]:
    with bed:
        yield from importlib.import_module(f"causes.{group}").trials(bed)


def run(scratch: Path) -> list[Result]:
    known = [module.name for module in pkgutil.iter_modules(causes.__path__)]
    known = [name for name in known if not name.startswith("_")]
    chosen = os.environ.get("BENCH_GROUPS", ",".join(known)).split(",")
    if not set(chosen) <= set(known):
        raise SystemExit(f"bench: BENCH_GROUPS takes some of {','.join(known)}")
    trials: list[Trial] = []
    results: list[Result] = []
    broken = 0
    for name in chosen:
        print(f"  {name}", flush=True)
        start = time.monotonic()
        bed = Bed(scratch / name, f"{name} {os.environ.get('BENCH_SEED', '1')}")
        for outcome in bed.each(outcomes(name, bed)):
            if isinstance(outcome, Result):
                results.append(outcome)
            else:
                print_trial(outcome)
                trials.append(outcome)
        broken += bed.breakages > 0
        print(f"    in {time.monotonic() - start:.0f} s")
    for kind, stand_in in (("real jobs", False), ("recorded or stand-in", True)):
        if scores := score([trial for trial in trials if trial.stand_in == stand_in]):
            print_table(kind, scores)
            results += goals(kind, list(scores.values()))
    if healthy := [trial for trial in trials if trial.cause is None]:
        accused = sum(bool(trial.findings) for trial in healthy)
        results.append(Result("healthy jobs with a finding", accused, "all", len(healthy), "", 0))
    return [*results, Result("groups with a broken trial", broken, "all", len(chosen), "", 0)]
