"""Times jobmeter's Python calls beside their peers. Prints the CPU nanoseconds of each as JSON."""

import json
import logging
import sys
import time
import timeit

import jobmeter
from prometheus_client import Counter

CALLS = 20_000
ROUNDS = 15

STATEMENTS = {
    "add": "ours.add(4096)",
    "inc": "theirs.inc(4096)",
    "step": "with jobmeter.step(n): pass",
    "log": "logger.info('step %d', n)",
}


def main(log_path: str) -> None:
    logger = logging.getLogger("train")
    logger.addHandler(logging.FileHandler(log_path))
    logger.setLevel(logging.INFO)
    names = {
        "jobmeter": jobmeter,
        "ours": jobmeter.counter("tokens_total"),
        "theirs": Counter("tokens_total", "Tokens"),
        "logger": logger,
    }
    times: dict[str, list[float]] = {name: [] for name in STATEMENTS}
    # In turns, so that a busy spell of the machine falls on all alike.
    for first in range(0, ROUNDS * CALLS, CALLS):
        for name, statement in STATEMENTS.items():
            loop = f"for n in range({first}, {first + CALLS}):\n    {statement}"
            seconds = timeit.timeit(loop, timer=time.thread_time, number=1, globals=names)
            times[name].append(seconds / CALLS * 1e9)
    print(json.dumps({name: sorted(each)[ROUNDS // 2] for name, each in times.items()}))


if __name__ == "__main__":
    main(sys.argv[1])
