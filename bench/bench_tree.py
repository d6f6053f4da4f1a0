"""256 real daemons on loopback under one root, beside one Prometheus that scrapes them all."""

from __future__ import annotations

import contextlib
import json
import re
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from harness import (
    BUILD,
    JOBMETER,
    ROOT,
    Result,
    compile_program,
    connect,
    cpu_seconds,
    environment,
    free_port,
    need,
)

NODES = 256
SERIES = 500
PERIOD_MS = 500
STEP_NS = 230_000_000  # Between updates: out of step with the period, and at least two in each.
SECONDS = 20
POLL_SECONDS = 0.025


def get(port: int, path: str) -> str:
    with contextlib.closing(connect(port)) as connection:
        connection.request("GET", path)
        return connection.getresponse().read().decode()


def cpu_percent(process: subprocess.Popen[bytes]) -> float:
    before = cpu_seconds(process.pid)
    time.sleep(SECONDS)
    return (cpu_seconds(process.pid) - before) / SECONDS * 100


class Cluster:
    """The root's files are on a disk, since it syncs them before it answers."""

    def __init__(self, scratch: Path, stack: contextlib.ExitStack) -> None:
        self.scratch, self.stack = scratch, stack
        self.disk = Path(stack.enter_context(tempfile.TemporaryDirectory("", "bench-", BUILD)))
        self.ports: dict[str, int] = {}
        self.starts_ns: dict[str, int] = {}
        self.root = self.serve("root", self.disk)
        self.port = self.ports.pop("root")
        self.members = {
            name: self.serve(name, scratch / name, "--join", f"127.0.0.1:{self.port}")
            for name in (f"n{number}" for number in range(NODES))
        }

    def spawn(self, folder: Path, *argv: object, **env: str) -> subprocess.Popen[bytes]:
        process = subprocess.Popen(
            [str(word) for word in argv], env=environment(folder) | env, stderr=subprocess.PIPE
        )
        self.stack.enter_context(process)
        self.stack.callback(process.kill)
        return process

    def serve(self, name: str, folder: Path, *flags: str) -> subprocess.Popen[bytes]:
        folder.mkdir(exist_ok=True)
        flags += ("--name", name, "--listen", "127.0.0.1:0", "--period", f"{PERIOD_MS / 1000}")
        daemon = self.spawn(folder, JOBMETER, "serve", *flags)
        for line in daemon.stderr or ():
            if found := re.search(rb"listening on \S+:(\d+)", line):
                self.ports[name] = int(found[1])
                return daemon
        raise SystemExit(f"bench: the daemon {name} did not start")

    def start_jobs(self, load: Path) -> None:
        for number, name in enumerate(self.members):
            start_ns = self.starts_ns[name] = time.monotonic_ns() + STEP_NS * number // NODES
            arguments = (load, name, SERIES, start_ns, STEP_NS)
            self.spawn(self.scratch / name, *arguments, JOBMETER_JOB="bench")
        self.await_updates(set(self.members), time.monotonic_ns())
        time.sleep(5)

    def arrived(self) -> dict[str, int]:
        """How many of each node's updates the root shows."""
        page = get(self.port, "/metrics?job=main")
        found = re.findall(r'^bench_updates_total{of="(\w+)"} (\d+)$', page, re.MULTILINE)
        return {name: int(count) for name, count in found}

    def due_ns(self, name: str, update: int) -> int:
        return self.starts_ns[name] + update * STEP_NS

    def await_updates(self, names: set[str], after_ns: int) -> None:
        while time.monotonic_ns() < after_ns + 60e9:
            shown = self.arrived()
            if all(self.due_ns(name, shown.get(name, -1)) > after_ns for name in names):
                return
            time.sleep(POLL_SECONDS)
        raise SystemExit("bench: some nodes' updates do not reach the root")

    def delays(self) -> list[float]:
        """Of every update that is due in the next seconds, from then until a reader has seen it."""
        start_ns = time.monotonic_ns()
        waiting = {name: (start_ns - at) // STEP_NS + 1 for name, at in self.starts_ns.items()}
        delays = []
        while waiting:
            shown, now_ns = self.arrived(), time.monotonic_ns()
            for name, first in list(waiting.items()):
                updates = range(first, shown[name] + 1)
                delays += [(now_ns - self.due_ns(name, update)) / 1e9 for update in updates]
                waiting[name] += len(updates)
                if self.due_ns(name, waiting[name]) > start_ns + SECONDS * 1e9:
                    del waiting[name]
            if now_ns > start_ns + 3 * SECONDS * 1e9:
                raise SystemExit("bench: some nodes' updates do not reach the root")
            time.sleep(POLL_SECONDS)
        return delays

    def healing_seconds(self) -> tuple[int, float]:
        """Kills the member with most children. Gives their number, and when all were heard."""
        nodes = json.loads(get(self.port, "/api/v1/nodes"))["nodes"]
        inner = Counter(node["parent"] for node in nodes if node["parent"] in self.members)
        ((victim, count),) = inner.most_common(1)
        self.members[victim].kill()
        killed_ns = time.monotonic_ns()
        self.await_updates(set(self.members) - {victim}, killed_ns)
        return count, (time.monotonic_ns() - killed_ns) / 1e9

    def prometheus_percent(self) -> float:
        """It scrapes only the job's series, which is all that the root gets at this period."""
        job = {
            "job_name": "nodes",
            "scrape_interval": f"{PERIOD_MS}ms",
            "params": {"job": ["bench"]},
            "static_configs": [{"targets": [f"127.0.0.1:{port}" for port in self.ports.values()]}],
        }
        config, port = self.disk / "prometheus.yml", free_port()
        config.write_text(json.dumps({"scrape_configs": [job]}))
        flags = [f"--config.file={config}", f"--storage.tsdb.path={self.disk / 'tsdb'}"]
        flags += [f"--web.listen-address=127.0.0.1:{port}", "--log.level=error"]
        prometheus = self.spawn(self.disk, need("prometheus"), *flags)
        time.sleep(15)
        percent = cpu_percent(prometheus)
        query = "count(last_over_time(bench_updates_total%5B1m%5D))"
        reply = json.loads(get(port, f"/api/v1/query?query={query}"))
        if [int(row["value"][1]) for row in reply["data"]["result"]] != [NODES]:
            raise SystemExit("bench: Prometheus did not scrape every node")
        prometheus.kill()
        return percent


def run(scratch: Path) -> Iterator[Result]:
    link = [f"-I{ROOT}/include", f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-ljobmeter"]
    load = compile_program(scratch, "tree_load.c", *link)
    with contextlib.ExitStack() as stack:
        cluster = Cluster(scratch, stack)
        cluster.start_jobs(load)
        delays = cluster.delays()
        what = f"an update's way from {NODES} nodes (median {statistics.median(delays):.2f} s), p99"
        yield Result(what, statistics.quantiles(delays, n=100)[98], "the goal", 1, "s", 1)
        ours, theirs = cpu_percent(cluster.root), cluster.prometheus_percent()
        yield Result("the root's CPU", ours, "Prometheus", theirs, "% of a core", 0.2)
        cluster.await_updates(set(cluster.members), time.monotonic_ns())
        count, seconds = cluster.healing_seconds()
        yield Result(
            f"the {count} children of a killed node are back", seconds, "the goal", 5, "s", 1
        )
