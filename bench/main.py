"""Runs the benchmarks named, or all of them, and prints each ratio beside its goal."""

import importlib
import sys
import tempfile
from pathlib import Path

from harness import Result


def show(result: Result) -> None:
    verdict = "met" if result.ratio <= result.limit else "MISSED"
    print(f"  {result.what}: {result.ours:.4g} {result.unit}")
    print(
        f"    {result.ratio:.3g} of {result.yardstick} ({result.theirs:.4g} {result.unit});"
        f" goal {result.limit:.3g}: {verdict}",
        flush=True,
    )


def main(chosen: list[str]) -> int:
    known = sorted(p.stem.removeprefix("bench_") for p in Path(__file__).parent.glob("bench_*.py"))
    if not set(chosen) <= set(known):
        print(f"Usage: scripts/bench [{' | '.join(known)}]...", file=sys.stderr)
        return 2
    for name in chosen or known:
        print(name, flush=True)
        # In memory, as the runtime folder is.
        with tempfile.TemporaryDirectory(prefix="jobmeter-bench-", dir="/dev/shm") as scratch:
            for result in importlib.import_module(f"bench_{name}").run(Path(scratch)):
                show(result)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
