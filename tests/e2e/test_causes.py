"""Late ranks and neighbours in real jobs. Whatever else runs here may add CPU contention."""

import os
import re

import pytest
from harness import JOBMETER, ROOT, Mpi, ml_python, wait_for
from observing import FAST

OPEN_MPI = Mpi("openmpi")

TRAINING = """
import os, time, torch
rank, meeting = int(os.environ["RANK"]), f"file://{os.getcwd()}/meeting"
torch.distributed.init_process_group("gloo", meeting, rank=rank, world_size=2)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 4))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for _ in range(30):
    loss = model(torch.ones(2, 4)).sum()
    time.sleep(0.01 + 0.15 * rank)
    loss.backward()
    optimizer.step()
"""


def about_ranks(report):
    return [f for f in report["findings"] if f["cause"] in ("straggler", "load_imbalance")]


@pytest.fixture
def ranks(program):
    path = program(ROOT / "bench" / "programs" / "ranks.c", compiler="mpicc.openmpi")
    return [*OPEN_MPI.launch(2), path, "work=sleep"]


@pytest.mark.alone
def test_the_rank_that_waits_least_is_named(jm, ranks):
    report = jm.measure(*ranks, "steps=20", "ms=30", "late=2", "extra=3")
    (finding,) = about_ranks(report)
    assert (finding["cause"], finding["scope"], finding["rank"]) == ("straggler", "rank", 1)
    assert finding["lost_seconds"] == pytest.approx(1.8, rel=0.3)
    assert report["job"]["start_time"] <= finding["start_time"] < finding["end_time"]
    assert "held up rank 0" in report["_text"].split("Where the time went")[0]


@pytest.mark.alone
def test_a_delay_that_moves_blames_no_place(jm, ranks):
    report = jm.measure(*ranks, "steps=24", "ms=20", "moving=1", "extra=8")
    said = [(f["cause"], f["scope"]) for f in about_ranks(report)]
    # The delay is 1.9 s, so less queueing than this cannot hide it.
    if not said and report["counters"]["jobmeter_cpu_wait_seconds_total"] > 1:
        pytest.skip("the ranks queued for CPUs, and may have waited for each other for that alone")
    assert said == [("load_imbalance", "job")]


@pytest.mark.alone
def test_the_neighbour_on_the_jobs_core_is_named(jm):
    on_one = ("taskset", "-c", max(os.sched_getaffinity(0)))
    neighbour = jm.spawn(*on_one, "md5sum", "/dev/zero")
    try:
        report = jm.measure(*on_one, "sh", "-c", "timeout 3 sha1sum /dev/zero; true")
    finally:
        neighbour.kill()
        neighbour.communicate()
    (finding,) = [f for f in report["findings"] if f["cause"] == "cpu_contention"]
    (profile,) = jm.state.glob("jobs/*/*.profile")
    seen = re.findall(
        r"neighbour\tresource=cpu\tpid=(\d+)\tname=(.*)\tamount=([\d.]+)", profile.read_text()
    )
    assert (str(neighbour.pid), "md5sum") in [(pid, name) for pid, name, _ in seen]
    if sum(float(seconds) for pid, _, seconds in seen if int(pid) != neighbour.pid) < 0.3:
        assert finding["process"] == {"pid": neighbour.pid, "name": "md5sum"}
    assert finding["lost_seconds"] == pytest.approx(report["time"]["cpu_wait"], rel=0.25)


@pytest.mark.slow
def test_a_running_job_has_findings_at_its_node_and_at_the_root(jm, serve, ranks):
    apart = {"JOBMETER_RUNTIME_DIR": str(jm.folder / "elsewhere")}
    root = serve(*FAST, "--name", "root", "--state-dir", jm.folder / "root", env=apart)
    member = serve(*FAST, "--name", "n1", "--join", root.url)
    endless = [*ranks, "steps=100000", "ms=50", "late=1", "extra=2"]
    job = jm.spawn(JOBMETER, "run", "-j", "live", "--", *endless, env={"JOBMETER_NODE": "n1"})
    series = '{cause="straggler",host="n1",jobid="live",rank="0",scope="rank"}'
    try:
        for daemon in (member, root):
            wait_for(lambda d=daemon: d.metrics().get(f"jobmeter_finding_lost_seconds{series}"), 60)
            report = daemon.get("/api/v1/jobs/live").json()
            assert (report["job"]["state"], about_ranks(report)[0]["rank"]) == ("running", 0)
        wait_for(lambda: " so far (" in jm("report", "live").stdout)
    finally:
        job.terminate()
        job.communicate()


@pytest.mark.slow
@pytest.mark.alone
def test_a_late_rank_of_a_training_job_is_named(jm, tmp_path):
    (tmp_path / "train.py").write_text(TRAINING)
    start = 'for r in 0 1; do RANK=$r LOCAL_RANK=$r WORLD_SIZE=2 "$0" train.py & done; wait'
    env = {"GLOO_SOCKET_IFNAME": "lo"}
    report = jm.measure("sh", "-c", start, ml_python(), flags=["-e", "torch"], env=env)
    (finding,) = about_ranks(report)
    assert (finding["cause"], finding["rank"]) == ("straggler", 1)
    assert "in collectives" in finding["evidence"]
