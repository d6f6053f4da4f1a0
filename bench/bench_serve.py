"""`jobmeter serve` beside the Pushgateway, with its check off, and VictoriaMetrics."""

from __future__ import annotations

import contextlib
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from harness import (
    BUILD,
    JOBMETER,
    Result,
    compile_program,
    connect,
    cpu_seconds,
    environment,
    free_port,
    need,
)

SERIES_PER_PUSH = 100
ROUNDS = 3
SCRAPES = 5
IDLE_SECONDS = 20
SHORT_JOBS = 100_000
MB = 1e6


class Server:
    """A server on loopback, with its files in `folder`."""

    route = "gateway"
    pushes_per_round = 0  # A few seconds' worth, so that periodic work has its share.
    pause_seconds = 0.0  # For what it does after replying.

    def __init__(self, folder: Path, load: Path) -> None:
        self.folder, self.load, self.port, self.pushed = folder, load, free_port(), 0
        with (folder / "log").open("wb") as log:
            self.process = subprocess.Popen(
                self.command(f"127.0.0.1:{self.port}"),
                stdout=log,
                stderr=log,
                env=environment(folder),
            )

    def command(self, address: str) -> list[str]:
        raise NotImplementedError

    def close(self) -> None:
        self.process.kill()
        self.process.wait()

    def cpu(self) -> float:
        return cpu_seconds(self.process.pid)

    def resident(self) -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmRSS:")[1].split()[0]) * 1024

    def get(self, path: str) -> bytes:
        with contextlib.closing(connect(self.port)) as connection:
            connection.request("GET", path)
            return connection.getresponse().read()

    def push(self, groups: int, count: int, route: str = "") -> None:
        arguments = (self.load, self.port, route or self.route, groups, self.pushed, count)
        subprocess.run([str(argument) for argument in arguments], check=True)
        self.pushed += count
        time.sleep(self.pause_seconds)

    def ingest_ns(self, groups: int) -> float:
        before = self.cpu()
        self.push(groups, self.pushes_per_round)
        return (self.cpu() - before) / (self.pushes_per_round * SERIES_PER_PUSH) * 1e9

    def scrape_ms(self, series: int) -> float:
        before = self.cpu()
        for _ in range(SCRAPES):
            shown = re.findall(rb'\nbench_family_\d_total{[^}]*job="x"', self.get("/metrics"))
            if len(shown) != series:
                raise SystemExit(f"bench: {type(self).__name__} does not show {series} series")
        return (self.cpu() - before) / SCRAPES * 1e3


class Jobmeter(Server):
    pushes_per_round = 30_000
    pause_seconds = 1.0

    def command(self, address: str) -> list[str]:
        return [JOBMETER, "serve", "--listen", address]

    def run_short_jobs(self, count: int) -> None:
        self.push(SHORT_JOBS, count, "jobs")
        while b"\njobmeter_daemon_pushed_jobs_unsaved 0\n" not in self.get("/metrics"):
            time.sleep(1)
        time.sleep(self.pause_seconds)


class Pushgateway(Server):
    pushes_per_round = 3000
    pause_seconds = 0.3

    def command(self, address: str) -> list[str]:
        flags = ["--persistence.file=", "--push.disable-consistency-check"]
        return [need("prometheus-pushgateway"), f"--web.listen-address={address}", *flags]


class VictoriaMetrics(Server):
    route = "victoria"
    pushes_per_round = 8000
    pause_seconds = 2.0

    def command(self, address: str) -> list[str]:
        storage = f"-storageDataPath={self.folder / 'data'}"
        return [need("victoria-metrics"), f"-httpListenAddr={address}", storage]


@contextlib.contextmanager
def started(load: Path, *kinds: type[Server], parent: Path = BUILD) -> Iterator[list[Server]]:
    """By default on a disk: the scratch folder is in memory, where a sync costs nothing."""
    with contextlib.ExitStack() as stack:
        servers = []
        for kind in kinds:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="bench-", dir=parent))
            servers.append(stack.enter_context(contextlib.closing(kind(Path(folder), load))))
            connect(servers[-1].port).close()
        time.sleep(1)
        yield servers


def best_ingest_ns(*loads: tuple[Server, int]) -> list[float]:
    """For each server and its number of groups. They take turns, and so share any noise."""
    for server, groups in loads:
        server.push(groups, 2 * groups)
    rounds = [[server.ingest_ns(groups) for server, groups in loads] for _ in range(ROUNDS)]
    return [min(times) for times in zip(*rounds, strict=True)]


def ingest_results(groups: str, ours: float, gateway: float, victoria: float) -> Iterator[Result]:
    what = f"a sample pushed, at {groups} groups"
    yield Result(what, ours, "the Pushgateway", gateway, "ns", 1 / 10)
    yield Result(what, ours, "VictoriaMetrics", victoria, "ns", 1 / 4)


def measure_idle(load: Path) -> Iterator[Result]:
    with started(load, Jobmeter) as (daemon,):
        before = daemon.cpu()
        time.sleep(IDLE_SECONDS)
        share = (daemon.cpu() - before) / IDLE_SECONDS
        yield Result("with no jobs", share * 100, "a core", 100, "%", 0.002)
        yield Result("memory when idle", daemon.resident() / MB, "the budget", 8, "MB", 1)


def measure_few_and_many_groups(load: Path) -> Iterator[Result]:
    with started(load, Jobmeter, Jobmeter, Pushgateway, VictoriaMetrics) as (crowded, *servers):
        many, *few = best_ingest_ns((crowded, 10_000), *((server, 10) for server in servers))
    yield from ingest_results("10", *few)
    yield Result("a sample pushed, at 10,000 groups", many, "that at 10", few[0], "ns", 2)


def measure_100_000_series(load: Path) -> Iterator[Result]:
    groups, series = 1000, 1000 * SERIES_PER_PUSH
    with started(load, Jobmeter, Pushgateway, VictoriaMetrics) as servers:
        idle = {server: server.resident() for server in servers[:2]}

        def memory(what: str) -> Result:
            ours, theirs = ((server.resident() - idle[server]) / series for server in idle)
            return Result(
                f"memory of a series, {what}", ours, "the Pushgateway", theirs, "B", 1 / 4
            )

        yield from ingest_results(
            "1,000", *best_ingest_ns(*((server, groups) for server in servers))
        )
        yield memory("after pushes")
        ours, theirs = (server.scrape_ms(series) for server in idle)
        yield Result("/metrics at 100,000 series", ours, "the Pushgateway", theirs, "ms", 1 / 8)
        yield memory("after scrapes")


def measure_short_jobs(load: Path, scratch: Path) -> Iterator[Result]:
    # In memory, since removing so many folders from a disk can take minutes.
    if shutil.disk_usage(scratch).free < 2e9:
        raise SystemExit(f"bench: the short jobs need 2 GB in {scratch.parent}")
    with started(load, Jobmeter, parent=scratch) as (daemon,):
        assert isinstance(daemon, Jobmeter)
        daemon.run_short_jobs(SHORT_JOBS // 5)
        early = daemon.resident() / MB
        daemon.run_short_jobs(SHORT_JOBS - daemon.pushed)
        late = daemon.resident() / MB
    yield Result("memory after 100,000 short jobs", late, "that after 20,000", early, "MB", 1.1)


def run(scratch: Path) -> Iterator[Result]:
    load = compile_program(scratch, "push_load.c")
    yield from measure_idle(load)
    yield from measure_few_and_many_groups(load)
    yield from measure_100_000_series(load)
    yield from measure_short_jobs(load, scratch)
