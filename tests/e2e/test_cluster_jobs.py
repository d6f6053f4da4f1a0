"""Jobs that run on a tree's members, as its root shows and stores them."""

import json
import os
import shutil
import time

import pytest
from harness import JOBMETER, ROOT, Mpi, wait_for
from observing import FAST, await_value, finish, hold, proceed, sums
from test_archive import record

NODES = ("n1", "n2")
# Who uses the root's state folder.
LAYOUTS = {"separate": (), "shared": (*NODES, "run"), "run-and-root": ("run",)}


class Cluster:
    def __init__(self, jm, serve, sharers):
        self.jm, self.serve, self.sharers = jm, serve, sharers
        self.root = serve(*FAST, "--name", "root")
        self.members = {node: self.join(node) for node in NODES}

    def state(self, who):
        return self.jm.state if who in self.sharers else self.jm.folder / f"state-{who}"

    def place(self, node):
        return {"JOBMETER_NODE": node, "JOBMETER_RUNTIME_DIR": str(self.jm.folder / f"run-{node}")}

    def join(self, node):
        flags = ("--name", node, "--join", self.root.url, "--state-dir", self.state(node))
        return self.serve(*FAST, *flags, env=self.place(node))

    def run(self, node, job, *command):
        place = [f"{name}={value}" for name, value in self.place(node).items()]
        flags = ("-q", "--state-dir", self.state("run"), "-j", job)
        return ["env", *place, JOBMETER, "run", *flags, "--", *command]

    def report(self, job):
        reply = self.root.request("GET", f"/api/v1/jobs/{job}")
        return reply.json() if reply.status == 200 else {"job": {}}

    def settle(self, *nodes):
        """Waits until the members have sent everything, and the root has saved and let go of it."""
        for node in nodes or NODES:
            wait_for(lambda node=node: not list(self.jm.folder.glob(f"run-{node}/*-*")))
            member = self.members[node]
            wait_for(lambda member=member: member.metrics()["jobmeter_daemon_relayed_parts"] == 0)
        wait_for(lambda: self.root.metrics().get("jobmeter_daemon_merged_jobs") == 0)

    def assert_total(self, job, total):
        """By every way of asking."""
        await_value(self.root, job, total)
        wait_for(lambda: self.root.metrics().get("jobmeter_daemon_merged_jobs") == 0)
        assert self.root.metrics()[f'n_total{{jobid="{job}"}}'] == total
        assert self.report(job)["counters"]["n_total"] == total
        assert self.jm.report(job)["counters"]["n_total"] == total
        trace = json.loads(self.jm("trace", job, "--metric", "n_total", "--json").stdout)
        assert trace["points"][-1][1] == total


@pytest.fixture(params=LAYOUTS)
def cluster(request, jm, serve):
    return Cluster(jm, serve, LAYOUTS[request.param])


@pytest.fixture
def apart(jm, serve):
    return Cluster(jm, serve, ())


@pytest.fixture
def orders(program):
    return program("client_orders.c", client=True)


def steps(numbers, start=1000):
    entries = ({"step_count": n, "step_start_time": start + 10 * n} for n in numbers)
    return "".join(json.dumps(entry) + "\n" for entry in entries)


@pytest.mark.threads
def test_a_job_on_two_members_and_the_root_is_live_and_counts_once(jm, cluster, orders):
    jobs = [hold(jm, *cluster.run(n, "a", orders, "add=3", "wait", "add=10")) for n in NODES]
    await_value(cluster.root, "a", 6)
    wait_for(lambda: cluster.report("a")["job"].get("hosts") == list(NODES))
    assert cluster.report("a")["job"]["state"] == "running"
    assert cluster.report("a")["counters"]["n_total"] == 6
    jm("run", "-q", "-j", "a", orders, "add=100", env={"JOBMETER_NODE": "root"})
    for job in jobs:
        finish(job)
    cluster.settle()
    cluster.assert_total("a", 126)
    report = jm.report("a")
    assert (report["job"]["state"], report["job"]["hosts"]) == ("completed", [*NODES, "root"])
    cpu = [key for key in report["counters"] if key.startswith("jobmeter_") and "cpu" in key]
    live = sums(cluster.root, "a")
    assert any(key in live for key in cpu)
    assert all(report["counters"][key] == pytest.approx(live[key]) for key in cpu if key in live)
    assert [job["id"] for job in cluster.root.get("/api/v1/jobs").json()["jobs"]] == ["a"]
    for summary in jm.state.glob("jobs/a/*.summary"):
        os.utime(summary, (0, 0))
    jm("prune", "--older-than", "0s")
    assert not (jm.state / "jobs" / "a").exists()


@pytest.mark.slow
def test_the_root_knows_each_mpi_rank_and_its_host(jm, apart, program):
    mpi = Mpi("openmpi")
    ranks = program("uneven_ranks.c", compiler=mpi.tool("mpicc"))
    first, second = (apart.run(node, "m", ranks) for node in NODES)
    jm.execute(*mpi.launch(1), *first, ":", "-np", "1", *second)
    apart.settle()
    report = jm.report("m")
    own = json.loads(jm("report", "--json", "--state-dir", apart.state("run"), "m").stdout)
    assert [(rank["rank"], rank["host"]) for rank in report["ranks"]] == [(0, "n1"), (1, "n2")]
    assert report["ranks"][0]["mpi_seconds"] > report["ranks"][1]["mpi_seconds"]
    assert (report["job"], report["ranks"], report["time"]) == (
        own["job"],
        own["ranks"],
        own["time"],
    )
    # Each reader turns the wrapper's ticks into seconds by its own last look at their rate.
    assert report["counters"] == pytest.approx(own["counters"], rel=1e-3)


def test_a_brief_job_arrives_whole_and_its_id_can_be_used_again(jm, cluster, orders):
    for total in (7, 14):
        jm.execute(*cluster.run("n1", "brief", orders, "add=7"))
        cluster.settle("n1")
        cluster.assert_total("brief", total)
    assert jm.report("brief")["job"]["attempts"] == 2


def test_goodput_follows_a_job_from_node_to_node(jm, cluster, program):
    train = program("resumable.c", client=True)
    jm.execute(*cluster.run("n1", "t", train, 0, 20, 12), status=None)
    jm.execute(*cluster.run("n2", "t", train, 10, 20, -1))
    cluster.settle()
    goodput = json.loads(jm("goodput", "t", "--json").stdout)
    assert (goodput["disruptions"], goodput["max_productive_step"]) == (1, 19)
    assert goodput["badput_seconds"]["wasted_progress"] > 0
    own = jm("goodput", "t", "--json", "--state-dir", cluster.state("run"))
    assert goodput == json.loads(own.stdout) == cluster.report("t")["goodput"]
    productive = pytest.approx(goodput["productive_seconds"], abs=1e-3)
    wait_for(lambda: sums(cluster.root, "t").get("jobmeter_goodput_seconds_total") == productive)


def test_pushes_and_posted_events_reach_the_root(jm, cluster):
    for member in cluster.members.values():
        member.request("PUT", "/metrics/job/p", "# TYPE n_total counter\nn_total 4\n", status=200)
    await_value(cluster.root, "p", 8)
    assert cluster.root.metrics()['n_total{jobid="p"}'] == 8
    assert cluster.report("p")["counters"] == {"n_total": 8}
    for member in cluster.members.values():
        member.request("DELETE", "/metrics/job/p", status=202)
    for numbers in (range(5), range(5, 11)):
        cluster.members["n1"].request("POST", "/api/v1/jobs/e/events", steps(numbers), status=200)
    series = 'jobmeter_goodput_seconds_total{jobid="e"}'
    wait_for(lambda: cluster.root.metrics().get(series) == 100)
    assert cluster.report("e")["goodput"]["disruptions"] == 0
    assert cluster.report("p")["counters"] == {"n_total": 8}


@pytest.mark.slow
def test_a_killed_root_goes_on_exactly(jm, cluster, orders):
    job = hold(jm, *cluster.run("n1", "a", orders, "add=3", "wait", "add=4", "wait", "add=10"))
    jm.execute(*cluster.run("n2", "a", orders, "add=100"))
    await_value(cluster.root, "a", 103)
    cluster.root.kill()
    proceed(job)
    jm.execute(*cluster.run("n2", "meanwhile", orders, "add=5"))
    cluster.root.start()
    assert sums(cluster.root, "a")["n_total"] in (103, 107)
    await_value(cluster.root, "a", 107)
    finish(job)
    await_value(cluster.root, "a", 117)
    await_value(cluster.root, "meanwhile", 5)
    for name, total in (("a", 117), ("meanwhile", 5)):
        wait_for(lambda name=name: cluster.report(name)["job"].get("state") == "completed")
        assert cluster.report(name)["counters"]["n_total"] == total


@pytest.mark.slow
def test_a_member_that_restarts_still_sends_what_it_owed(jm, apart, program):
    apart.root.stop()
    member = apart.members["n1"]
    jm.execute(*apart.run("n1", "t", program("resumable.c", client=True), 0, 5, -1))
    member.request("POST", "/api/v1/jobs/e/events", steps(range(11)), status=200)
    unsent = apart.state("n1") / "nodes" / "n1" / "unsent"
    wait_for(lambda: unsent.exists() and b"posted." in unsent.read_bytes())
    wait_for(lambda: not list(jm.folder.glob("run-n1/*-*")))
    member.kill()
    member.start()
    apart.root.start()
    apart.settle("n1")
    report = jm.report("t")
    assert (report["job"]["state"], report["goodput"]["max_productive_step"]) == ("completed", 4)
    assert jm.report("e")["goodput"]["productive_seconds"] == 100
    wait_for(lambda: not unsent.exists())


def test_what_a_dead_node_had_delivered_stays(jm, cluster, orders):
    jobs = [hold(jm, *cluster.run(n, "a", orders, "add=3", "wait", "add=10")) for n in NODES]
    await_value(cluster.root, "a", 6)
    wait_for(lambda: len(list(jm.state.glob("jobs/a/*.summary"))) == 2)
    cluster.members["n2"].kill()
    finish(jobs[0])
    await_value(cluster.root, "a", 16)
    report = cluster.report("a")
    assert (report["counters"]["n_total"], report["job"]["hosts"]) == (16, list(NODES))
    finish(jobs[1])
    cluster.members["n2"].start()
    cluster.settle()
    cluster.assert_total("a", 26)


def test_a_job_that_came_and_went_while_its_member_was_dead_arrives(jm, apart, orders):
    apart.members["n1"].kill()
    jm.execute(*apart.run("n1", "a", orders, "add=7"))
    apart.members["n1"].start()
    apart.settle("n1")
    apart.assert_total("a", 7)


def test_a_daemon_that_has_left_its_tree_is_left_nothing(jm, serve, orders):
    root = serve(*FAST, "--name", "root")
    serve(*FAST, "--name", "n1", "--join", root.url).stop()
    root.stop()
    serve(*FAST, "--name", "n1").stop()
    jm("run", "-q", orders, "add=1")
    assert list(jm.runtime.iterdir()) == []


def test_daemons_that_share_a_runtime_folder_count_a_run_once(jm, serve, orders):
    root = serve(*FAST, "--name", "root")
    members = [serve(*FAST, "--name", node, "--join", root.url) for node in NODES]
    job = hold(jm, JOBMETER, "run", "-q", "-j", "a", orders, "add=3", "wait", "add=4")
    wait_for(lambda: "n_total" in sums(root, "main"))
    for daemon in root, *members:
        daemon.kill()
        daemon.start()
    assert sum(d.metrics()["jobmeter_daemon_observed_parts"] for d in (root, *members)) == 1
    finish(job)
    wait_for(lambda: not list(jm.runtime.glob("*-*")))
    await_value(root, "main", 7)


def test_a_member_that_is_stopped_first_delivers_its_ends(jm, serve, orders):
    root = serve(*FAST)
    own = {
        "JOBMETER_STATE_DIR": str(jm.folder / "own"),
        "JOBMETER_RUNTIME_DIR": str(jm.folder / "r"),
    }
    member = serve("--name", "n1", "--join", root.url, env=own)
    wait_for(lambda: "in the tree of" in member.log)
    jm("run", "-q", "-j", "a", orders, "add=7", env=own)
    wait_for(lambda: "n_total" in sums(member, "a"))
    member.request("POST", "/api/v1/jobs/e/events", steps(range(11)), status=200)
    member.stop()
    await_value(root, "a", 7)
    assert jm.report("a")["job"]["state"] == "completed"
    assert jm.report("e")["goodput"]["productive_seconds"] == 100


def count(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + count(number >> 7)


def span(data):
    return count(len(data)) + data


def summary(job, node, clock, age, name=None):
    """A note from a node whose clock says `clock`, of a run that last beat `age` seconds ago."""
    launch, beat = "00000000000000aa", clock - age
    lines = [
        "jobmeter-profile\tversion=1",
        f"part\tlaunch={launch}\tnode={node}\tstart_time={beat - 5}\tbeat_time={beat}",
        f"run\tpid=1\tstart_time={beat - 5}\tend=going",
        "end\tversion=1\trecords=2",
    ]
    names = span(f"{job}\0".encode()) + span(f"{name or f'{launch}.{node}.0'}\0".encode())
    body = "".join(map(record, lines)).encode()
    return span(b"P\1" + names + count(0) + count(2 * clock) + count(0) + span(body))


def send_notes(root, *notes):
    wait_for(lambda: "jobmeter_daemon_merged_jobs" in root.metrics())
    batch = b"JT\1B" + count(0) + span(b"") + span(b"".join(notes))
    headers = {"Content-Type": "application/vnd.jobmeter.tree"}
    verdict = root.request("POST", "/api/v1/tree/notes", batch, headers, status=200).body
    assert verdict.startswith(b"JT\1V\0")


def test_silence_is_judged_by_the_roots_clock(apart):
    now = int(time.time())
    clocks = {"behind": now - 86400, "ahead": now + 86400}
    beating = [summary("s", node, clock, 0) for node, clock in clocks.items()]
    silent = [summary("s", f"{node}-dead", clock, 31) for node, clock in clocks.items()]
    send_notes(apart.root, *beating, *silent)
    assert apart.report("s")["job"]["missing_hosts"] == ["ahead-dead", "behind-dead"]
    send_notes(apart.root, summary("s", "ahead-dead", clocks["ahead"], 0))
    send_notes(apart.root, *silent)
    assert apart.report("s")["job"]["missing_hosts"] == ["behind-dead"]


def test_a_bad_note_writes_nothing_and_holds_up_no_other(jm, apart):
    now = int(time.time())
    bad = [summary("s", "n", now, 0, name) for name in ("../../x", "merged.x")] + [span(b"P\2")]
    send_notes(apart.root, *bad, span(b"Zfrom a later version"), summary("../s", "n", now, 0))
    assert [path.parent.name for path in jm.folder.rglob("*.summary")] == ["%2E.%2Fs"]
    assert apart.root.metrics()['jobmeter_daemon_notes_total{outcome="refused"}'] == 3


def test_the_first_stored_forms_still_open(jm):
    """n1's part ended. n2's daemon was killed while its part ran."""
    shutil.copytree(ROOT / "tests" / "fixtures" / "cluster-1" / "jobs", jm.state / "jobs")
    report = jm.report("a")
    assert (report["job"]["hosts"], report["job"]["missing_hosts"]) == (list(NODES), ["n2"])
    assert (report["counters"]["n_total"], report["goodput"]["max_productive_step"]) == (16, 3)
    trace = json.loads(jm("trace", "a", "--metric", "n_total", "--json").stdout)
    assert trace["points"][-1][1] == 16
