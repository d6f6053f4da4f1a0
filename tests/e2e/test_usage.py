"""Usage and the time bar, against the kernel's rusage and the job's own clocks."""

import os
import sys
from collections import namedtuple

import pytest
from harness import JOBMETER, missing, need, need_root
from pytest import approx

pytestmark = pytest.mark.alone

MIB = 1 << 20
Step = namedtuple("Step", "wall cpu wait")

# Runs a command, and prints the CPU time of itself and all that it reaped.
RUSAGE = """
import os, resource, sys
usage = os.wait4(os.spawnvp(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2]
own = resource.getrusage(resource.RUSAGE_SELF)
print(usage.ru_utime + usage.ru_stime + own.ru_utime + own.ru_stime, flush=True)
os._exit(0)
"""

# Two threads compute on one core among a hundred that sleep, and print their CPU time and wait.
THREADS = """
import hashlib, os, threading, time
os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
def spin():
    while time.thread_time() < 1.2:
        hashlib.sha256(data)
    cpu, wait, _ = map(int, open("/proc/thread-self/schedstat").read().split())
    os.write(1, f"0 {cpu / 1e9} {wait / 1e9}\\n".encode())
data = bytes(1 << 22)
for _ in range(100):
    threading.Thread(target=time.sleep, args=[600], daemon=True).start()
for _ in range(2):
    threading.Thread(target=spin).start()
"""


@pytest.fixture
def work(program):
    return program("workload.c")


@pytest.fixture
def crowded(jm, work):
    """A prefix that puts a command on a core that another process keeps busy."""
    pin = [need("taskset"), "-c", str(max(os.sched_getaffinity(0)))]
    competitor = jm.spawn(*pin, work, "burn", 120)
    yield pin
    competitor.kill()
    competitor.communicate()


def steps(report):
    return [Step(*map(float, line.split())) for line in report["_stdout"].splitlines()]


def test_cpu_of_thousands_of_short_children_is_the_kernels(jm, work):
    report = jm.measure(sys.executable, "-c", RUSAGE, work, "children", 2000)
    truth = float(report["_stdout"].split()[-1])
    assert truth > 1
    assert report["resources"]["cpu_seconds"] == approx(truth, abs=0.03)


def test_burning_and_sleeping_are_told_apart(jm, work):
    report = jm.measure(work, "burn", 0.7, "sleep", 1.4, "write", 300)
    burn, sleep, _ = steps(report)
    slack = report["resources"]["wall_seconds"] - burn.cpu - burn.wait - sleep.wall
    assert report["time"]["compute"] == approx(burn.cpu, abs=0.1)
    assert report["time"]["idle"] == approx(sleep.wall, abs=0.1 + slack)
    assert report["time"].get("io", 0) < 0.05
    assert report["resources"]["written_bytes"] == approx(300 * MIB, abs=1000)


def test_orphans_are_counted(jm, work):
    script = f"({work} burn 0.5 >/dev/null; echo) & exit"
    report = jm.measure("sh", "-c", f"sh -c '{script}' | cat; sleep 0.1")
    assert report["resources"]["cpu_seconds"] == approx(0.5, abs=0.08)


def test_waiting_for_a_cpu_is_the_kernels(jm, work, crowded):
    report = jm.measure(*crowded, work, "burn", 0.8)
    (burn,) = steps(report)
    slack = report["resources"]["wall_seconds"] - burn.wall
    assert burn.wait > 0.2
    assert report["time"]["cpu_wait"] == approx(burn.wait, abs=0.05 + slack)


@pytest.mark.slow
def test_threads_on_one_core_wait_for_each_other(jm):
    report = jm.measure(sys.executable, "-c", THREADS)
    cpu, wait = sum(s.cpu for s in steps(report)), sum(s.wait for s in steps(report))
    time = report["time"]
    share = time["cpu_wait"] / (time["cpu_wait"] + time["compute"])
    assert share == approx(wait / (cpu + wait), abs=0.15)


@pytest.mark.slow
def test_short_children_on_a_crowded_core_are_not_idle(jm, work, crowded):
    report = jm.measure(*crowded, work, "children", 2000)
    wall = report["resources"]["wall_seconds"]
    assert report["time"]["idle"] < 0.25 * wall
    # How much of the core it gets is up to the scheduler, but it never sleeps.
    off_cpu = wall - report["resources"]["cpu_seconds"]
    assert report["time"]["cpu_wait"] > 0.5 * off_cpu > 0


@pytest.mark.slow
def test_synchronous_writes_are_io(jm, work):
    report = jm.measure(work, "sync", 3, "sleep", 2)
    sync, sleep = steps(report)
    blocked = sync.wall - sync.cpu - sync.wait
    if blocked < 0.3:
        pytest.skip("writes do not block on this file system")
    assert report["time"]["io"] == approx(blocked, abs=0.3 + 0.25 * blocked)
    assert report["time"]["idle"] > 0.75 * sleep.wall


def test_vfork_and_a_trickle_of_logs_are_idle(jm, work):
    script = f"for i in 1 2 3; do echo $i >>log; {work} vfork 0.8; done"
    report = jm.measure("sh", "-c", script)
    assert report["time"].get("io", 0) < 0.1
    assert report["time"]["idle"] > 2


def test_peak_memory_adds_processes_but_not_shared_pages(jm, work):
    script = f"{work} touch 100 fork 4 sleep 1 & {work} touch 60 sleep 2.5; wait"
    report = jm.measure("sh", "-c", script)
    assert report["resources"]["peak_rss_bytes"] == approx(165 * MIB, abs=15 * MIB)


def test_peak_between_samples_is_kept(jm, work):
    report = jm.measure(work, "touch", 80)
    assert report["resources"]["peak_rss_bytes"] == approx(82 * MIB, abs=6 * MIB)


@pytest.mark.slow
def test_ranks_of_a_plain_program_get_their_own_cpu(jm, work, mpi):
    rank = "${OMPI_COMM_WORLD_RANK:-$PMI_RANK}"
    script = f"exec {work} sleep 1.2 burn $(({rank} + 1))"
    report = jm.measure(*mpi.launch(2), "sh", "-c", script)
    cpu = [entry["cpu_seconds"] for entry in sorted(report["ranks"], key=lambda r: r["rank"])]
    assert cpu == approx([1, 2], abs=0.35)


def test_a_thousand_processes_with_few_descriptors(jm, work):
    command = f"ulimit -n 48; exec {JOBMETER} run -- {work} fork 1000 burn 0.3"
    jm.execute("sh", "-c", command)
    report = jm.report()
    assert report["resources"]["cpu_seconds"] > 0.3
    # No single process is this large.
    assert report["resources"]["peak_rss_bytes"] > 20 * MIB


@pytest.mark.parametrize("folder", ["mount", "plain"])
def test_files_on_fuse_are_named_as_unseen(jm, folder):
    need_root()
    if jm.execute("unshare", "-m", "test", "-w", "/dev/fuse", status=None).returncode:
        missing("FUSE in a mount namespace")
    script = f"""mkdir mount plain && {need("bindfs")} plain mount || exit
        {JOBMETER} run -- sh -c 'sleep 1.3 >{folder}/out'; umount mount"""
    jm.execute("unshare", "-m", "sh", "-c", script)
    assert ("mount (fuse" in str(jm.report().get("unchecked"))) == (folder == "mount")
