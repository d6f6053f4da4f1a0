"""Files, writes and memory grow with nodes, not ranks."""

import ctypes
import os
import struct
import subprocess

import pytest
from harness import JOBMETER, need, wait_for
from test_archive import record
from test_launch import REPORT, slurm_task

pytestmark = [pytest.mark.slow, pytest.mark.uninstrumented]

IN_MOVED_FROM, IN_MOVED_TO = 0x40, 0x80


def watch_renames(folder):
    libc = ctypes.CDLL(None)
    watcher = libc.inotify_init1(os.O_NONBLOCK)
    # Both kinds, since the kernel joins an event to an equal one before it.
    assert libc.inotify_add_watch(watcher, bytes(folder), IN_MOVED_FROM | IN_MOVED_TO) > 0
    return watcher


def count_renames(watcher):
    events, at, count = os.read(watcher, 1 << 20), 0, 0
    os.close(watcher)
    while at < len(events):
        _, mask, _, size = struct.unpack_from("iIII", events, at)
        count += mask == IN_MOVED_TO
        at += 16 + size
    return count


def test_128_ranks_on_a_node(jm):
    folder = jm.state / "jobs" / "77"
    folder.mkdir(parents=True)
    watcher = watch_renames(folder)
    job = [JOBMETER, "run", "sh", "-c", "jobmeter push n 1; echo; exec cat"]
    runs = [jm.spawn(*job, env=slurm_task(n, 128), stdin=subprocess.PIPE) for n in range(128)]
    for run in runs:
        run.stdout.readline()
    wait_for(lambda: len(list(jm.runtime.glob("*/*.going.run"))) == 128)
    # They end one by one, which is the worst case.
    for run in runs[:0:-1]:
        assert run.communicate()[1] == ""
    assert runs[0].communicate()[1].count(REPORT) == 1

    report = jm.report("77")
    assert (len(report["ranks"]), report["counters"]["n"]) == (128, 128)
    assert report["job"]["state"] == "completed"
    assert sorted(path.suffix for path in folder.iterdir()) == [".profile", ".trace"]
    assert count_renames(watcher) <= 16 + 2 * report["job"]["wall_seconds"]


def plant_nodes(jm, job, nodes, ranks):
    folder = jm.state / "jobs" / job
    folder.mkdir(parents=True)
    span = "start_time=1000\tend_time=1100"
    for node in range(nodes):
        lines = [
            f"job\tid={job}\tattempt=1",
            f"part\tlaunch={'a' * 16}\tnode=n{node}\tnode_count={nodes}\tbeat_time=1100",
            f"counter\tkey=n\ttotal={ranks}",
        ]
        for rank in range(node * ranks, (node + 1) * ranks):
            place = f"launcher=1\trank={rank}\tsize={nodes * ranks}"
            lines += [f"run\tpid={rank + 1}\t{place}\t{span}\tend=exited"]
            lines += [f"rank\t{place}\t{span}\talive=100\trunning=90"]
        lines = ["jobmeter-profile\tversion=1", *lines, f"end\tversion=1\trecords={len(lines)}"]
        (folder / f"{'a' * 16}.n{node}.0123abcd.profile").write_text("".join(map(record, lines)))


def peak_kb(jm, job):
    """Of the report that `run` prints. A child of Python's would start with Python's memory."""
    return int(jm.execute(need("time"), "-f", "%M", JOBMETER, "report", job).stderr)


def test_an_archive_of_64_nodes(jm):
    plant_nodes(jm, "few", 64, 1)
    plant_nodes(jm, "many", 64, 128)
    report = jm.report("many")
    assert (len(report["job"]["hosts"]), len(report["ranks"])) == (64, 8192)
    assert report["counters"]["n"] == 8192
    assert not any({"size", "nodes", "file"} & gap.keys() for gap in report.get("unchecked", []))
    assert len(jm("report", "many").stdout.splitlines()) <= 24
    # To find a straggler it keeps each rank's totals, and no more: under 1 kB for each.
    assert peak_kb(jm, "many") < peak_kb(jm, "few") + 8192
