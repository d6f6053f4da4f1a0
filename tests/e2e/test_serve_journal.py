"""An acknowledged push outlasts the daemon, and one that cannot be stored is refused."""

import contextlib
import http.client
import random
import re
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import ROOT, need, wait_for

FLAGS = ("--name", "n", "--period", "0.05")
DELTA = "# TYPE work_total counter\nwork_total 1\n"
FOLDS = "jobmeter_daemon_push_journal_folds_total"
REFUSING = "jobmeter_daemon_push_journal_refusing"


def add(daemon, job="j", status=None):
    return daemon.request("POST", f"/aggregate/job/{job}", DELTA, status=status)


def total(daemon, job="j"):
    return daemon.metrics(f"?job={job}")["work_total"]


def add_until_refused(daemon):
    """Returns how many were acknowledged, and the refusal."""
    for count in range(100_000):
        if (reply := add(daemon)).status != 200:
            return count, reply
    pytest.fail("nothing was refused")


@pytest.mark.slow
@pytest.mark.threads
def test_kills_under_concurrent_pushers_and_folds(serve, jm):
    daemon, chance = serve(*FLAGS), random.Random(1)
    acknowledged = dict.fromkeys("abcd", 0)

    def push(job):
        with contextlib.suppress(OSError, http.client.HTTPException):
            while add(daemon, job, status=200):
                acknowledged[job] += 1
                # Help is stored whenever it changes, so this soon brings on a fold.
                body = f"# HELP bulk_{job} {acknowledged[job]} {'x' * 20000}\nbulk_{job} 1\n"
                daemon.request("PUT", f"/metrics/job/bulk/of/{job}", body, status=200)

    def logs():
        return {path.name for path in jm.state.glob("nodes/n/pushes.*.log")}

    for kill in range(4):
        with ThreadPoolExecutor(len(acknowledged)) as pool:
            goals, old = {job: n + chance.randint(1, 50) for job, n in acknowledged.items()}, logs()
            pushers = [pool.submit(push, job) for job in acknowledged]
            try:
                wait_for(lambda goals=goals: all(acknowledged[job] >= goals[job] for job in goals))
                if kill % 2:
                    wait_for(lambda old=old: logs() - old, 60)
            finally:
                daemon.kill()
        for pusher in pushers:
            pusher.result()
        daemon.start()
        for job, count in acknowledged.items():
            # One may have been stored and not yet answered.
            acknowledged[job] = total(daemon, job)
            assert acknowledged[job] - count in (0, 1)
        assert "damaged" not in daemon.log


@pytest.mark.uninstrumented
def test_a_push_is_written_before_its_reply_and_synced_soon_after(serve, jm):
    daemon, calls = serve(*FLAGS), jm.folder / "calls"
    watched = "trace=pwrite64,fdatasync,sendto,sendmsg,writev"
    command = [need("strace"), "-fy", "-e", watched, "-o", calls, "-p", daemon.process.pid]
    with jm.spawn(*command) as strace:
        assert "attached" in strace.stderr.readline()
        add(daemon, status=200)
        order = r"pwrite64\S*pushes\.1\.log.*HTTP/1.1 200.*fdatasync\S*pushes\.1\.log"
        try:
            wait_for(lambda: re.search(order, calls.read_text(), re.DOTALL))
        finally:
            strace.terminate()


@pytest.mark.slow
def test_a_full_disk_refuses_pushes_until_there_is_room(serve, jm, mounts):
    jm.state.mkdir()
    mounts.execute("mount", "-t", "tmpfs", "-o", "size=1m", "small", jm.state)
    daemon = serve(*FLAGS, prefix=mounts.enter)
    add(daemon, status=200)
    mounts.execute("dd", "if=/dev/zero", f"of={jm.state}/fill", "bs=4k", status=1)
    count, refusal = add_until_refused(daemon)
    assert refusal.status == 507
    assert "No space left on device" in refusal.text
    assert total(daemon) == 1 + count

    daemon.kill()
    assert total(daemon.start()) == 1 + count
    mounts.execute("rm", jm.state / "fill")
    wait_for(lambda: add(daemon).status == 200)
    assert daemon.metrics()[REFUSING] == 0
    daemon.kill()
    assert total(daemon.start()) == 2 + count
    daemon.stop()


@pytest.mark.slow
@pytest.mark.threads
def test_a_hung_disk_refuses_pushes_and_the_daemon_goes_on(serve, jm, mounts):
    disk = mounts.fuse(jm.state)
    daemon = serve(*FLAGS, prefix=mounts.enter)
    add(daemon, status=200)
    disk.send_signal(signal.SIGSTOP)
    try:
        count, refusal = add_until_refused(daemon)
        assert refusal.status == 503
        assert "does not answer" in refusal.text
        assert daemon.metrics()[REFUSING] == 1
    finally:
        disk.send_signal(signal.SIGCONT)
    wait_for(lambda: add(daemon).status == 200)
    daemon.kill()
    assert total(daemon.start()) == 2 + count
    daemon.stop()


def test_damage_is_named_and_kept(serve, jm):
    daemon = serve(*FLAGS)
    for job in ("first", "second", "third"):
        add(daemon, job, status=200)
    daemon.kill()
    log = jm.state / "nodes/n/pushes.1.log"
    damaged = log.read_bytes().replace(b"second", b"sec0nd")
    log.write_bytes(damaged)
    daemon.start()
    assert f"{log} is damaged at byte" in daemon.log
    assert total(daemon, "first") == total(daemon, "third") == 1
    wait_for(lambda: daemon.metrics()[FOLDS] == 1)
    assert log.with_suffix(".log.damaged").read_bytes() == damaged


def test_the_first_format_still_opens(serve, jm):
    shutil.copytree(ROOT / "tests/fixtures/journal-1", jm.state / "nodes/n")
    daemon = serve(*FLAGS)
    own = daemon.metrics()
    assert own["jobmeter_daemon_push_journal_damaged_files"] == 0
    assert own['work_total{instance="",job="train",rank="0"}'] == 4
    assert own['wait_sum{instance="",job="deltas"}'] == 6
    assert (total(daemon, "train"), total(daemon, "main")) == (11, 111)
