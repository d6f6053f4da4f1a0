"""The reduction tree, with real daemons that are killed and stopped."""

import contextlib
import random
import resource
import shutil
import signal
import socket
import time
from pathlib import Path

import pytest
from harness import JOBMETER, ROOT, missing, wait_for
from observing import await_idle, finish, hold, proceed, sums
from processes import kill_everything


@pytest.fixture
def orders(program):
    return program("client_orders.c", client=True)


def await_forgotten(node):
    wait_for(lambda: node.metrics()["jobmeter_daemon_tree_parts"] == 0)


@pytest.mark.threads
@pytest.mark.parametrize("shared", [False, True])
def test_the_tree_builds_itself_and_adds_up(tree, shared):
    root = tree.grow(5, shared=shared)
    expected = {"root": None, "n1": "root", "n2": "root", "n3": "n1", "n4": "n1", "n5": "n2"}
    assert tree.parents() == expected
    tree.add(amount=3)
    root.add(100)
    tree.added += 100
    tree.await_exact()
    assert sums(tree.members["n1"], "main")["n_total"] == 3
    page = root.metrics()
    assert page["jobmeter_daemon_tree_children"] == 2
    assert page['jobmeter_node_up{node="n5"}'] == 1


def test_a_daemon_without_members_has_no_tree(tree):
    alone = tree.start("alone")
    alone.request("POST", "/api/v1/tree/join", b"nonsense", status=400)
    assert not [name for name in alone.metrics() if "_tree_" in name or "node_up" in name]
    alone.stop()
    files = {path.name.split(".")[0] for path in (alone.state / "nodes/alone").iterdir()}
    assert not files & {"totals", "outbox", "nodes"}


def test_short_jobs_arrive_whole_and_are_then_forgotten(jm, tree, orders):
    tree.grow(3)
    leaf = tree.members["n3"]
    for job in range(5):
        jm("run", "-q", "-j", f"short-{job}", orders, "add=2", env=leaf.env)
        leaf.add(1, job=f"pushed-{job}")
        leaf.request("DELETE", f"/metrics/job/pushed-{job}", status=202)
    tree.added = 15
    tree.await_exact()
    await_forgotten(leaf)
    tree.await_exact()


@pytest.mark.slow
def test_an_id_used_again_counts_on_whatever_the_archive_has_of_it(jm, tree, orders):
    tree.grow(1)
    node = tree.members["n1"]

    def count(amount):
        jm.execute(orders, f"add={amount}", env=node.env | {"JOBMETER_JOB": "a"})
        tree.added += amount
        await_idle(node, node.runtime)
        tree.await_exact()

    count(100)
    count(10)
    await_forgotten(node)
    count(5)
    node.stop()
    shutil.rmtree(node.state / "jobs/a")
    node.start()
    count(1)


@pytest.mark.slow
def test_ranks_that_come_long_after_one_another_count_once(jm, tree, orders):
    root = tree.grow(1)
    node = tree.members["n1"]
    step = node.env | {"SLURM_JOB_ID": "7", "SLURM_STEP_ID": "0", "SLURM_STEP_NUM_TASKS": "2"}
    for rank in "10":
        jm("run", "-q", orders, "add=5", env=step | {"SLURM_PROCID": rank})
        tree.added += 5
        tree.await_exact()
        await_forgotten(node)
    assert sums(root, "7") == pytest.approx(sums(node, "7"))
    assert root.get("/api/v1/jobs/7").json()["counters"]["n_total"] == 10


@pytest.mark.slow
def test_a_run_that_is_recovered_much_later_counts_once(jm, tree, orders):
    tree.grow(1)
    node = tree.members["n1"]
    job = hold(jm, JOBMETER, "run", "-q", "-j", "a", orders, "add=3", "wait", env=node.env)
    tree.added = 3
    tree.await_exact()
    kill_everything(job)
    wait_for(lambda: node.get("/api/v1/jobs/a").json()["job"]["state"] == "killed")
    # Once a job that ended later has been forgotten, this one has had its chance to be.
    node.add(1, job="later")
    node.request("DELETE", "/metrics/job/later", status=202)
    wait_for(lambda: node.metrics()["jobmeter_daemon_tree_parts"] == 1)
    jm("run", "-q", orders, "add=1", env=node.env)
    tree.added = 5
    await_idle(node, node.runtime)
    await_forgotten(node)
    tree.await_exact()


@pytest.mark.slow
@pytest.mark.threads
def test_exact_whichever_daemon_is_killed_and_whenever(jm, tree, orders):
    root = tree.grow(4)
    leaf, chance = tree.members["n3"], random.Random(5)
    steps = ["add=1", "wait"] * 12
    job = hold(jm, JOBMETER, "run", "-q", "-j", "b", orders, *steps, env=leaf.env)
    for victim in [root, tree.members["n1"], leaf] * 4:
        jm.execute(orders, "children=3", env=leaf.env | {"JOBMETER_JOB": "c"})
        tree.added += 4
        tree.add()
        leaf.request("DELETE", "/metrics/job/a", status=202)
        time.sleep(chance.uniform(0, 0.1))
        tree.look()
        victim.kill()
        victim.start()
        tree.look()
        if tree.added < 12 * 8:
            proceed(job)
    finish(job)
    tree.await_exact()
    await_forgotten(leaf)
    tree.await_exact()


@pytest.mark.slow
def test_dead_and_frozen_nodes_are_gone_around_and_marked(jm, tree):
    root = tree.grow(6)
    tree.add()
    tree.await_exact()
    wait_for(lambda: "load1" in tree.nodes()["n1"])
    tree.members["n1"].kill()
    tree.members["n2"].process.send_signal(signal.SIGSTOP)
    tree.add("n3", "n4", "n5", "n6")
    tree.await_exact()
    wait_for(lambda: set(tree.parents()) == {"root", "n3", "n4", "n5", "n6"})
    assert not {"n1", "n2"} & set(tree.parents().values())
    dead = tree.nodes()["n1"]
    assert dead["stale"] and dead["last_seen"] < tree.nodes()["n3"]["last_seen"] - 4
    for query, names in [("q=N1&state=down", ["n1"]), ("q=n1&state=up", []), ("name=n3", ["n3"])]:
        chosen = root.get(f"/api/v1/nodes?{query}").json()
        assert [node["name"] for node in chosen["nodes"][1:]] == names
    few = root.get("/api/v1/nodes?limit=2").json()
    assert few["up"] < few["total"] == len(tree.nodes()) == few["left_out"] + len(few["nodes"])
    assert len(few["nodes"]) == 2 and "limit" in root.get("/api/v1/nodes?limit=0", 400).text
    last_view = root.metrics("?node=n1")
    assert last_view["jobmeter_node_up"] == 0 and "jobmeter_node_load1" in last_view
    assert "the node n1 is down" in root.log

    # It wakes with its children's batches, which the root has had by another way.
    tree.members["n2"].process.send_signal(signal.SIGCONT)
    wait_for(lambda: "n2" in tree.parents())
    tree.add("n2", "n5")
    tree.await_exact()

    root.stop()
    root.start()
    assert tree.nodes()["n1"] | {"url": dead["url"]} == pytest.approx(dead, abs=0.01)
    assert "down, seen" in jm("nodes", "--url", root.url).stdout


def test_a_root_that_lost_its_files_gets_the_running_jobs_whole(tree):
    root = tree.grow(3)
    for _ in range(2):
        tree.add()
        tree.await_exact()
    root.kill()
    shutil.rmtree(root.state)
    tree.add("n1")
    tree.shown = 0
    root.start()
    tree.await_exact()


def test_a_member_that_lost_its_files_is_taken_back_and_repeats_no_run(jm, tree, orders):
    tree.grow(1)
    node = tree.members["n1"]
    steps = ("add=3", "wait", "add=10")
    job = hold(jm, JOBMETER, "run", "-q", "-j", "b", orders, *steps, env=node.env)
    tree.added = 3
    tree.add()
    tree.await_exact()
    node.kill()
    shutil.rmtree(node.state / "nodes")
    node.start()
    tree.add()
    tree.await_exact()
    wait_for(lambda: node.metrics()["jobmeter_daemon_tree_parts"] == 2)
    node.kill()
    finish(job)
    tree.added += 10
    node.start()
    tree.await_exact()


@pytest.mark.slow
@pytest.mark.uninstrumented
def test_a_job_that_ends_while_a_members_files_cannot_grow_arrives_later(jm, tree, orders):
    tree.grow(1)
    node = tree.members["n1"]
    job = hold(jm, orders, "add=1", "wait", "add=2", env=node.env | {"JOBMETER_JOB": "a"})
    tree.added = 1
    tree.await_exact()
    limits = resource.prlimit(node.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(node.process.pid, resource.RLIMIT_FSIZE, (1, limits[1]))
    finish(job)
    wait_for(lambda: node.metrics()["jobmeter_daemon_tree_journal_refusing"])
    assert tree.look() == 1
    resource.prlimit(node.process.pid, resource.RLIMIT_FSIZE, limits)
    tree.added = 3
    tree.await_exact()


def test_a_member_delivers_before_it_stops(tree):
    tree.grow(0)
    node = tree.join("n1", "--period", "1h")
    tree.add()
    node.stop()
    assert tree.look() == 1


def test_a_member_may_start_before_its_root(tree):
    root = tree.grow(0)
    root.stop()
    node = tree.start("n1", "--join", f"127.0.0.1:{root.port}")
    node.add(7)
    tree.added = 7
    wait_for(lambda: node.metrics()["jobmeter_daemon_tree_joins_total"] > 2)
    root.start()
    tree.await_exact()
    assert node.log.count("cannot join") == 1


def test_a_slow_child_holds_nobody_up(tree):
    root = tree.grow(3)
    start = b"POST /api/v1/tree/sums HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\nJT"
    with contextlib.ExitStack() as stalled:
        for node in (root, tree.members["n1"]):
            address = ("127.0.0.1", node.port)
            stalled.enter_context(socket.create_connection(address)).sendall(start)
        tree.members["n2"].process.send_signal(signal.SIGSTOP)
        tree.add("n1", "n3")
        tree.await_exact()


@pytest.mark.uninstrumented
def test_a_skewed_clock_harms_no_one(tree):
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
    fake = {"LD_PRELOAD": str(library or missing("faketime")), "DONT_FAKE_MONOTONIC": "1"}
    root = tree.grow(0)
    ahead = tree.join("ahead", env=fake | {"FAKETIME": "+400d"})
    behind = tree.join("behind", env=fake | {"FAKETIME": "-400d"})
    tree.join("child")
    assert ahead.get("/api/v1/nodes").json()["nodes"][0]["last_seen"] > time.time() + 3e7
    tree.add()
    tree.await_exact()
    assert all(abs(node["last_seen"] - time.time()) < 60 for node in tree.nodes().values())
    for node, value in ((ahead, 1), (behind, 2)):
        node.request("PUT", f"/metrics/job/{node.name}", f"level {value}\n", status=200)
        wait_for(lambda value=value: sums(root, "main").get("level") == value)


def test_a_member_of_version_1_is_understood(tree):
    """What one sent for a push to the job a, and for b, which took three steps under `run`."""
    root = tree.grow(0)
    messages = sorted((ROOT / "tests/fixtures/messages-1").glob("*.*[ns]"))
    for path in messages:
        route, message = f"/api/v1/tree/{path.suffix[1:]}", path.read_bytes()
        newer = root.request("POST", route, b"JT\x02" + message[3:], status=400)
        assert "version 2" in newer.text
        root.request("POST", route, message, status=200)
    assert tree.nodes()["n1"]["parent"] == "root"
    pushed = {"n_total": 5, "level": 2.5, 't_bucket{le="1"}': 1, "t_sum": 7, "t_count": 3}
    wait_for(lambda: pushed.items() <= sums(root, "a").items())
    wait_for(lambda: "tokens_total" in root.request("GET", "/api/v1/jobs/b").text)
    report = root.get("/api/v1/jobs/b").json()
    assert (report["job"]["state"], report["job"]["hosts"]) == ("completed", ["n1"])
    assert report["counters"]["tokens_total"] == 9
    assert report["goodput"]["max_productive_step"] == 2


def test_the_files_of_version_1_are_continued(jm, tree):
    """The root has 5 of the member's, which holds 2 more; both are of a job that is deleted."""
    shutil.copytree(ROOT / "tests/fixtures/tree-1", jm.state / "nodes")
    tree.grow(0, shared=True)
    tree.added = 7
    assert tree.look() == 5
    assert [tree.nodes()["n1"][key] for key in ("parent", "up")] == ["root", False]
    tree.join("n1", shared=True)
    tree.await_exact()
