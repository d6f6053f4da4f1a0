"""One node sample, beside node_exporter and collectd. All sample once a second, in one run."""

from __future__ import annotations

import contextlib
import http.client
import os
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from harness import BUILD, ROOT, Result, compile_program, connect, cpu_seconds, free_port, need

WARM_UP_SAMPLES = 3
SAMPLES = 20

# Both peers read stat, meminfo, net/dev, diskstats and loadavg. node_exporter also reads the three
# pressure files, and so do we; collectd has no plugin for them.
EXPORTER_COLLECTORS = ("cpu", "meminfo", "netdev", "diskstats", "loadavg", "pressure")
COLLECTD_PLUGINS = ("cpu", "memory", "interface", "disk", "load")
OUR_OTHER_COLLECTORS = "swap,filesystem,infiniband,temperature,energy,cgroup_*"


@contextlib.contextmanager
def running(command: list[str], log: Path, exclude: str = "") -> Iterator[subprocess.Popen[bytes]]:
    env = os.environ | {"JOBMETER_EXCLUDE": exclude}
    with log.open("wb") as out, subprocess.Popen(command, stdout=out, stderr=out, env=env) as child:
        try:
            # Samplers that woke together would warm the kernel's caches for each other.
            time.sleep(0.2)
            yield child
            if child.poll() is not None:
                raise SystemExit(f"bench: {command[0]} ended early:\n{log.read_text()}")
        finally:
            child.kill()


def exporter_command(port: int) -> list[str]:
    return [
        need("prometheus-node-exporter"),
        f"--web.listen-address=127.0.0.1:{port}",
        "--web.disable-exporter-metrics",
        "--collector.disable-defaults",
        *(f"--collector.{name}" for name in EXPORTER_COLLECTORS),
    ]


def collectd_command(scratch: Path) -> list[str]:
    config = scratch / "collectd.conf"
    lines = ['Hostname "bench"', "FQDNLookup false", f'BaseDir "{scratch}"', "Interval 1"]
    lines += [f"LoadPlugin {name}" for name in (*COLLECTD_PLUGINS, "csv")]
    lines += ["<Plugin csv>", 'DataDir "stdout"', "</Plugin>", ""]
    config.write_text("\n".join(lines))
    return [need("collectd"), "-f", "-C", str(config)]


def scrape_each_second(connection: http.client.HTTPConnection, count: int) -> None:
    start = time.monotonic()
    for done in range(1, count + 1):
        connection.request("GET", "/metrics")
        if b"node_load1 " not in connection.getresponse().read():
            raise SystemExit("bench: node_exporter gave no sample")
        time.sleep(max(0, start + done - time.monotonic()))


def run(scratch: Path) -> list[Result]:
    libraries = [f"-ljm_{layer}" for layer in ("collect", "formats", "metrics", "base")]
    sampler = compile_program(scratch, "node_sampler.c", f"-I{ROOT}/src", f"-L{BUILD}", *libraries)
    port = free_port()
    with (
        running([str(sampler)], scratch / "same.log", OUR_OTHER_COLLECTORS) as same_files,
        running([str(sampler)], scratch / "all.log") as all_files,
        running(exporter_command(port), scratch / "exporter.log") as exporter,
        running(collectd_command(scratch), scratch / "collectd.log") as collectd,
        contextlib.closing(connect(port)) as connection,
    ):
        children = (same_files, all_files, exporter, collectd)
        scrape_each_second(connection, WARM_UP_SAMPLES)
        before = [cpu_seconds(child.pid) for child in children]
        scrape_each_second(connection, SAMPLES)
        same_us, all_us, exporter_us, collectd_us = (
            (cpu_seconds(child.pid) - start) / SAMPLES * 1e6
            for child, start in zip(children, before, strict=True)
        )
    if "PUTVAL" not in (scratch / "collectd.log").read_text():
        raise SystemExit("bench: collectd gave no sample")
    first_us = float((scratch / "all.log").read_text().split()[0]) * 1e6
    return [
        Result("one node sample", same_us, "node_exporter", exporter_us, "us", 1 / 8),
        Result("one node sample", same_us, "collectd", collectd_us, "us", 1 / 3),
        Result("with every collector", all_us, "run's budget for a second", 2000, "us", 1 / 8),
        Result("the first sample", first_us, "run's budget for a second", 2000, "us", 1),
    ]
