"""Ten times the load must cost about ten times the CPU.

Other benchmarks show that for steps, a job's processes and pushed groups.
"""

from __future__ import annotations

import json
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import JOBMETER, SLACK, Result, connect, cpu_seconds, environment, free_port

REPEATS = 3
# Given an empty folder and a count, returns CPU seconds.
Load = Callable[[Path, int], float]


def cost(folder: Path, *arguments: str | Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    argv = [JOBMETER, *map(str, arguments)]
    subprocess.run(argv, env=environment(folder), check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def reading(command: str, header: str, line: Callable[[int], str]) -> Load:
    def load(folder: Path, count: int) -> float:
        (folder / "file").write_text(header + "".join(map(line, range(count))))
        return cost(folder, command, folder / "file")

    return load


def sweep(n: int) -> str:
    return "".join(f"r{n},{ranks},{n + 1 + 64 / ranks}\n" for ranks in (1, 2, 4, 8, 16))


def logged_step(n: int) -> str:
    return f"{datetime(2024, 5, 1) + timedelta(seconds=n)} step {n} loss 2.5\n"


def dumps(folder: Path, count: int) -> float:
    """The last rank never enters the last collective."""
    call = {"process_group": ["0", "default_pg"], "profiling_name": "nccl:all_reduce"}
    for rank in range(count):
        entries = [
            call | {"collective_seq_id": n, "state": "completed" if n < 20 else "scheduled"}
            for n in range(1, 20 + (rank < count - 1))
        ]
        (folder / f"rank_{rank}").write_text(json.dumps({"version": "2.4", "entries": entries}))
    return cost(folder, "diagnose", folder)


def import_profiles(folder: Path, jobs: int, series: int) -> float:
    value = {"doc": "", "ctype": {"Counter": {"ts": 0, "value": 1}}}
    counters = [value | {"name": f"n{n}"} for n in range(series)]
    (folder / "profiles").mkdir()
    for job in range(jobs):
        times = {"start_time": 1_700_000_000_000 + job, "end_time": 1_700_000_100_000}
        desc = {"jobid": f"j{job}", "command": "./solver", "size": 1} | times
        text = json.dumps({"desc": desc, "counters": counters})
        (folder / "profiles" / f"j{job}.profile").write_text(text)
    return cost(folder, "import", folder / "profiles")


def archive(folder: Path, count: int) -> float:
    stored = import_profiles(folder, count, 5)
    return stored + sum(cost(folder, *words.split()) for words in ("jobs", "nodes", "prune"))


def stored_series(folder: Path, count: int) -> float:
    stored = import_profiles(folder, 2, count)
    return stored + cost(folder, "report", "j0", "--json") + cost(folder, "compare", "j0", "j1")


def counted_series(folder: Path, count: int) -> float:
    job = f"import jobmeter\nfor n in range({count}): jobmeter.counter(f'n{{n}}_total').add(1)"
    return cost(folder, "run", "--quiet", "--", sys.executable, "-c", job)


def served(requests: Callable[[int], list[tuple[str, str, str]]]) -> Load:
    def load(folder: Path, count: int) -> float:
        port = free_port()
        argv = [JOBMETER, "serve", "--listen", f"127.0.0.1:{port}"]
        with subprocess.Popen(argv, env=environment(folder), stderr=subprocess.DEVNULL) as daemon:
            try:
                connection = connect(port)
                before = cpu_seconds(daemon.pid)
                for request in requests(count):
                    connection.request(*request)
                    reply = connection.getresponse()
                    if (said := reply.read()) and reply.status != 200:
                        raise SystemExit(f"bench: {request[1]} gave {said!r}")
                connection.close()
                time.sleep(3)  # A small load would end before the daemon has summed and saved it.
                return cpu_seconds(daemon.pid) - before
            finally:
                daemon.kill()

    return load


def one_push(count: int) -> list[tuple[str, str, str]]:
    body = "".join(f'n_total{{k="{n}"}} 1\n' for n in range(count))
    return [("PUT", "/metrics/job/j", body), ("GET", "/metrics", "")]


def many_jobs(count: int) -> list[tuple[str, str, str]]:
    pushes = [("PUT", f"/metrics/job/j{n}", "n_total 1\n") for n in range(count)]
    return [*pushes, ("GET", "/metrics", "")]


LOADS: list[tuple[str, int, Load]] = [
    ("lines of a plain log", 50_000, reading("goodput", "", logged_step)),
    ("series to model", 1000, reading("model", "region,ranks,time\n", sweep)),
    ("samples of a signal", 200_000, reading("period", "t,v\n", lambda n: f"{n},{n % 9 // 7}\n")),
    ("flight-recorder dumps", 500, dumps),
    ("jobs imported, listed, ranked by host and pruned", 1000, archive),
    ("series imported, reported and compared", 10_000, stored_series),
    ("series that a job counts under run", 15_000, counted_series),
    ("series in one push, and scraped", 50_000, served(one_push)),
    ("jobs pushed, and scraped", 2000, served(many_jobs)),
]


def run(scratch: Path) -> Iterator[Result]:
    def each_us(load: Load, count: int) -> float:
        costs = []
        for _ in range(REPEATS):
            with TemporaryDirectory(dir=scratch) as folder:
                costs.append(load(Path(folder), count))
        return min(costs) / count * 1e6

    for what, count, load in LOADS:
        many, few = each_us(load, 10 * count), each_us(load, count)
        yield Result(f"each of {10 * count:,} {what}", many, f"{count:,}", few, "µs", SLACK)
