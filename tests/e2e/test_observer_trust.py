"""Users of one node cannot harm each other's jobs, or the daemon, through the runtime folder."""

import os
import random
import re
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from harness import BUILD, JOBMETER, need, need_root, wait_for
from observing import FAST, await_idle, await_value, finish, hold, proceed, sums

ALICE, BOB = 54331, 54332


@pytest.fixture
def orders(program):
    return program("client_orders.c", client=True)


class Node:
    """A runtime folder and programs that users other than root can reach."""

    def __init__(self, jm, folder, orders):
        self.jm, self.folder, self.runtime = jm, folder, folder / "runtime"
        folder.chmod(0o1777)
        for path in (orders, JOBMETER, *BUILD.glob("libjobmeter*.so*")):
            shutil.copy(path, folder)
        self.orders = folder / orders.name
        jm.env["JOBMETER_RUNTIME_DIR"] = str(self.runtime)

    def as_user(self, user, job, *env):
        become = [need("setpriv"), f"--reuid={user}", f"--regid={user}", "--clear-groups"]
        settings = [f"LD_LIBRARY_PATH={self.folder}", f"JOBMETER_STATE_DIR={self.folder}/{user}"]
        return [*become, "env", "-C", self.folder, f"JOBMETER_JOB={job}", *settings, *env]

    def loose(self, user, job, *words):
        return [*self.as_user(user, job), self.orders, *words]

    def run(self, user, job, *words):
        return [*self.as_user(user, job), self.folder / "jobmeter", "run", self.orders, *words]


@pytest.fixture
def node(jm, orders):
    need_root()
    with tempfile.TemporaryDirectory() as folder:
        # Other users cannot write to the sanitizers' log.
        jm.env = {name: value for name, value in jm.env.items() if "SAN_OPTIONS" not in name}
        yield Node(jm, Path(folder), orders)


@pytest.fixture(params=["loose", "run"])
def way(request, node):
    return getattr(node, request.param)


def refusals(daemon, limit):
    start = f'jobmeter_daemon_user_refusals_total{{limit="{limit}"'
    return sum(value for series, value in daemon.metrics().items() if series.startswith(start))


@pytest.mark.parametrize("is_short", [True, False])
def test_a_run_that_may_not_write_to_the_daemons_archive_is_saved_there(jm, node, serve, is_short):
    daemon = serve(*FAST)
    alice = node.as_user(ALICE, "a", f"JOBMETER_STATE_DIR={jm.state}")
    job = hold(jm, *alice, node.folder / "jobmeter", "run", node.orders, "add=3", "wait")
    if not is_short:
        await_value(daemon, "a", 3)
    finish(job)
    await_idle(daemon, node.runtime)
    report = jm.report("a")
    assert (report["counters"]["n_total"], report["job"]["exit_code"]) == (3, 0)


def test_an_archived_job_takes_only_its_users_pushes(jm, node, serve):
    def push(user, job):
        body, url = "# TYPE n_total counter\nn_total 10\n", f"{daemon.url}/aggregate/job/{job}"
        curl = [need("curl"), "-so", os.devnull, "-w", "%{http_code}", "--data-binary", body, url]
        return jm.execute(*node.as_user(user, job), *curl).stdout

    daemon = serve(*FAST)
    jm.execute(*node.run(ALICE, "a", "add=3"))
    await_idle(daemon, node.runtime)
    daemon.stop()
    daemon.start()
    assert (push(BOB, "a"), push(BOB, "b"), push(ALICE, "a")) == ("403", "200", "200")
    assert push(BOB, "a") == "403"
    await_value(daemon, "a", 13)


def test_a_job_is_its_first_users(jm, node, serve, way):
    daemon = serve(*FAST)
    alices = hold(jm, *way(ALICE, "a", "add=1", "wait"))
    await_value(daemon, "a", 1)
    jm.execute(*way(BOB, "a", "add=10"))
    await_value(daemon, f"a@{BOB}", 10)
    finish(alices)
    await_idle(daemon, node.runtime)
    daemon.stop()
    daemon.start()
    jm.execute(*way(BOB, "a", "add=100"))
    jm.execute(*way(ALICE, "a", "add=2"))
    await_idle(daemon, node.runtime)
    for job, user, total in (("a", ALICE, 3), (f"a@{BOB}", BOB, 110)):
        report = jm.report(job)
        assert (report["job"]["user"], report["counters"]["n_total"]) == (str(user), total)
    assert daemon.metrics()["jobmeter_daemon_diverted_parts_total"] == 1


def test_a_user_is_the_files_owner_whatever_it_says(jm, node, serve):
    daemon = serve(*FAST)
    jm.execute(*node.as_user(BOB, "a", "USER=root"), node.folder / "jobmeter", "run", "true")
    await_idle(daemon, node.runtime)
    assert jm.report("a")["job"]["user"] == str(BOB)


def test_users_own_folders_are_found_unless_planted(jm, node, serve):
    daemon = serve(*FAST, "--shm-root", node.folder)
    for user, owner in ((ALICE, ALICE), (BOB, ALICE)):
        folder = node.folder / "draft"
        folder.mkdir()
        os.chown(folder, owner, owner)
        jm.execute(
            *node.as_user(owner, user, f"JOBMETER_RUNTIME_DIR={folder}"), node.orders, "add=1"
        )
        folder.rename(node.folder / f"jobmeter-{user}")
    await_idle(daemon, node.folder / f"jobmeter-{ALICE}")
    assert sums(daemon, "main")["n_total"] == sums(daemon, ALICE)["n_total"] == 1


@pytest.mark.parametrize(
    ("limit", "value", "greed"),
    [
        ("max-user-series", "50", "series=500"),
        ("max-user-bytes", "50kB", "series=5000"),
        ("max-user-segments", "2", "series=5000"),
    ],
)
def test_a_user_past_a_limit_harms_no_other(jm, node, serve, way, limit, value, greed):
    daemon = serve(*FAST, f"--{limit}", value)
    bobs = hold(jm, *way(BOB, "greedy", greed, "wait"))
    wait_for(lambda: refusals(daemon, limit) > 0)
    jm.execute(*way(ALICE, "a", "add=3"))
    await_value(daemon, "a", 3)
    await_value(daemon, "main", 3)
    assert f"user {BOB} has reached {limit}" in daemon.log
    if limit != "max-user-segments":
        assert sum(name.startswith("many_") for name in sums(daemon, "greedy")) < 500
    daemon.stop()
    daemon.flags = FAST
    daemon.start()
    finish(bobs)
    await_idle(daemon, node.runtime)
    made = sum(name.startswith("many_") for name in jm.report("greedy")["counters"])
    assert f"series={made}" == greed


def test_jobs_past_the_limit_wait_their_turn(jm, node, serve, way):
    daemon = serve(*FAST, "--max-user-jobs", "1")
    first = hold(jm, *way(BOB, "first", "add=1", "wait"))
    await_value(daemon, "first", 1)
    jm.execute(*way(BOB, "second", "add=2"))
    jm.execute(*way(ALICE, "a", "add=4"))
    await_value(daemon, "main", 5)
    assert refusals(daemon, "max-user-jobs") > 0
    finish(first)
    await_value(daemon, "second", 2)


def test_links_and_fifos_are_neither_followed_nor_waited_for(jm, serve, orders):
    hidden = jm.folder / "hidden"
    hidden.mkdir()
    elsewhere = {"JOBMETER_RUNTIME_DIR": hidden, "JOBMETER_JOB": "hidden"}
    jm.execute(orders, "add=100", env=elsewhere)
    (segment,) = hidden.iterdir()
    other = hold(jm, JOBMETER, "run", orders, "add=100", "wait", env=elsewhere)
    checkpoint = wait_for(lambda: next(hidden.glob("part-*/checkpoint"), None))
    jm.runtime.mkdir()
    (jm.runtime / "soft.segment").symlink_to(segment)
    (jm.runtime / "hard.segment").hardlink_to(segment)
    (jm.runtime / "part-link").symlink_to(checkpoint.parent)
    (jm.runtime / "done-link").symlink_to(hidden)
    os.mkfifo(jm.runtime / "pipe.segment")
    for name in ("part-links", "done-links", "part-pipes"):
        (jm.runtime / name).mkdir()
        for file in ("checkpoint", "destination"):
            if name == "part-pipes":
                os.mkfifo(jm.runtime / name / file)
            else:
                (jm.runtime / name / file).symlink_to(checkpoint.parent / file)
    daemon = serve(*FAST)
    jm.execute(orders, "add=1", env={"JOBMETER_JOB": "a"})
    await_value(daemon, "a", 1)
    wait_for(lambda: not (jm.runtime / "done-links").exists())
    assert sums(daemon, "main")["n_total"] == 1
    assert segment.exists()
    assert checkpoint.exists()
    finish(other)


def test_a_live_segment_that_is_cut_short_keeps_its_last_values(jm, serve, orders):
    daemon = serve(*FAST)
    job = hold(jm, orders, "add=3", "wait", "kill", env={"JOBMETER_JOB": "a"})
    await_value(daemon, "a", 3)
    os.truncate(next(jm.runtime.iterdir()), 10)
    proceed(job)
    job.communicate()
    await_idle(daemon, jm.runtime)
    report = jm.report("a")
    assert report["counters"]["n_total"] == 3
    assert "damaged" in str(report["unchecked"])
    assert daemon.metrics()["jobmeter_daemon_damaged_files_total"] == 1


@pytest.mark.slow
def test_scribbled_files_are_cleared_away(jm, serve, orders, program):
    daemon, chance = serve(*FAST), random.Random(1)
    daemon.process.send_signal(signal.SIGSTOP)
    words = ("add=1", "set=2", "observe=3", "series=5")
    script = f"{orders} {' '.join(words)}; {program('events.c', client=True)} steps=5"
    jm.execute(orders, *words, env={"JOBMETER_JOB": "victim"})
    jm("run", "--state-dir", jm.folder / "own", "sh", "-c", script)

    def scribble(path):
        data = bytearray(path.read_bytes())
        at = chance.randrange(min(len(data), 1500) or 1)
        data[at : at + 8] = chance.randbytes(8)
        path.write_bytes(data[:at] if chance.random() < 0.3 else data)

    for original in list(jm.runtime.iterdir()):
        for i in range(60):
            copy = original.with_name(original.name.replace("-", f"-{i}", 1))
            (shutil.copytree if original.is_dir() else shutil.copy)(original, copy)
            scribble(chance.choice(sorted(copy.iterdir())) if copy.is_dir() else copy)
    jm.execute(orders, "add=5", env={"JOBMETER_JOB": "a"})
    daemon.process.send_signal(signal.SIGCONT)
    await_idle(daemon, jm.runtime)
    assert jm.report("a")["counters"]["n_total"] == 5
    assert daemon.metrics()["jobmeter_daemon_damaged_files_total"] > 0


def test_a_label_cannot_put_a_series_into_another_job(jm, serve):
    daemon = serve(*FAST)
    jm("run", "-j", "mine", JOBMETER, "push", 'n_total{jobid="theirs"}', "5")
    await_idle(daemon, jm.runtime)
    (series,) = (name for name in daemon.metrics() if name.startswith("n_total"))
    assert re.findall(r'[{,]jobid="(\w+)"', series) == ["mine"]


def test_a_user_cannot_push_into_anothers_job(jm, node, serve):
    daemon = serve(*FAST)
    alices = hold(jm, *node.loose(ALICE, "a", "add=1", "wait"))
    await_value(daemon, "a", 1)
    script = """import http.client, sys
connection = http.client.HTTPConnection(sys.argv[1])
connection.request(*sys.argv[2:], "m 1")
print(connection.getresponse().status)"""

    def status(user, method, path):
        command = [*node.as_user(user, ""), "/usr/bin/python3", "-Ic", script]
        return int(jm.execute(*command, f"127.0.0.1:{daemon.port}", method, path).stdout)

    assert status(ALICE, "PUT", "/metrics/job/a") == 200
    assert status(BOB, "DELETE", "/metrics/job/a") == 403
    assert status(BOB, "PUT", "/metrics/job@base64/YQ/rank/1") == 403
    assert status(BOB, "POST", "/aggregate/job/a") == 403
    assert status(BOB, "PUT", "/metrics/job/b") == 200
    assert len(daemon.get("/api/v1/metrics").json()["data"]) == 2
    finish(alices)
