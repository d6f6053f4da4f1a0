"""Why a job ended: under real launchers and a real Slurm. NVML is a stand-in."""

import json
import os
import signal
import sys

import pytest
from gpu_jobs import Job
from harness import BUILD, JOBMETER, Jobmeter, Mpi, wait_for
from slurm_bed import Cluster, started_bed

PARTITIONS = """PreemptType=preempt/partition_prio
PreemptMode=CANCEL
PartitionName=high Nodes=ALL PriorityTier=9 PreemptMode=OFF"""
SLEEPER = f"srun jobmeter run -- {sys.executable} -Suc 'import time; print(1); time.sleep(600)'"


def causes(report):
    return [(finding["cause"], finding.get("rank")) for finding in report["findings"]]


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    """Slurm looks at time limits every 30 s. The first test starts a job that is past its limit,
    the last looks at it, and the others fill the wait."""
    with started_bed(2, PARTITIONS) as bed:
        cluster = Cluster(Jobmeter(tmp_path_factory.mktemp("slurm")), bed)
        cluster.late = cluster.submit(SLEEPER, "-wn1", "-t5")
        wait_for(lambda: "1" in cluster.output(cluster.late), 60)
        cluster.call("scontrol", "update", f"job={cluster.late}", "EndTime=now+1")
        yield cluster


def expect_ending(slurm, job, reason):
    slurm.finish(job)
    report = slurm.jm.report(job)
    assert report["attempts"][0]["end_reason"] == reason
    ends = [cause for cause, _ in causes(report) if not cause.startswith("cpu_")]
    assert ends == ([] if reason == "cancelled" else [reason])


@pytest.mark.slow
@pytest.mark.uninstrumented
def test_slurm_says_why_it_ended_a_job(slurm):
    cancelled, preempted = slurm.submit(SLEEPER, "-wn1"), slurm.submit(SLEEPER, "-wn2", "-c4")
    wait_for(lambda: all("1" in slurm.output(job) for job in (cancelled, preempted)), 60)
    slurm.call("scancel", cancelled)
    slurm.submit("true", "-phigh", "-wn2", "-c4")
    expect_ending(slurm, cancelled, "cancelled")
    expect_ending(slurm, preempted, "preempted")


@pytest.mark.uninstrumented
@pytest.mark.parametrize(
    ("name", "inside", "how", "words"),
    [
        ("openmpi", False, str(signal.SIGKILL.value), "was killed by SIGKILL"),
        ("openmpi", True, "exit", "exited with code 3"),
        ("mpich", False, str(signal.SIGKILL.value), "was killed by SIGKILL"),
        ("mpich", False, "abort", "called MPI_Abort"),
        ("mpich", True, str(signal.SIGALRM.value), "was killed by SIGALRM"),
    ],
)
def test_the_first_rank_to_fail_leads(jm, program, name, inside, how, words):
    app = [program("dying_rank.c", compiler=f"mpicc.{name}"), 1, how, 0.2 if inside else 1.1]
    launcher, run = Mpi(name).launch(3), [JOBMETER, "run", "-j", "a", "--"]
    done = jm.execute(*(launcher + run if inside else run + launcher), *app, status=None)
    report = jm.report("a")
    assert causes(report)[0] == ("rank_failed", 1) and words in report["findings"][0]["evidence"]
    assert report["job"]["first_failure"]["rank"] == 1 and "Rank 1 on" in done.stderr


def test_ranks_are_watched_under_any_launcher(jm):
    rank = "[ $RANK = 2 ] && sleep 1.5 && exit 5; sleep 2.5; exit 1"
    launcher = f"for r in 0 1 2; do RANK=$r LOCAL_RANK=$r WORLD_SIZE=3 sh -c '{rank}' & done; wait"
    report = jm.measure("sh", "-c", f"{launcher}; exit 1", status=1)
    assert causes(report)[0] == ("rank_failed", 2) and report["findings"][0]["exit_code"] == 5


@pytest.mark.parametrize("before", [[], ["env", "A=b"], ["nice", "-n", "1"]], ids=" ".join)
def test_a_launcher_that_finds_no_program_has_had_no_signal(jm, before):
    report = jm.measure(*before, *Mpi("openmpi").launch(2), "./missing", status=None)
    (finding,) = report["findings"]
    assert "SIG" not in report["_text"] and "launcher's output" in finding["advice"]


def test_a_time_limit_is_no_failure_and_an_interruption_no_finding(jm):
    report = jm.measure("timeout", "0.1", "sleep", "60", status=124)
    assert causes(report) == [("time_limit", None)] and report["job"]["end_reason"] == "time_limit"
    assert jm.measure("sh", "-c", "exit 3", status=3)["findings"] == []
    job = Job(jm, name="stopped")
    job.process.terminate()
    job.process.wait()
    job.process.communicate()
    assert jm.report("stopped")["findings"] == []


@pytest.mark.uninstrumented
def test_a_load_in_the_thread_that_steps_is_a_stall(jm):
    code = """import time, jobmeter
for step in range(8):
    with jobmeter.step(step):
        with jobmeter.phase("data_loading"):
            time.sleep(0.2)
        time.sleep(0.01)"""
    report = jm.measure(sys.executable, "-c", code, env={"PYTHONPATH": str(BUILD / "python")})
    assert report["goodput"]["badput_seconds"]["data_loading_sync"] >= 1.6
    assert ("data_loading", None) in causes(report)


def start_rank(jm, job, rank, host):
    place = {"RANK": rank, "LOCAL_RANK": 0, "WORLD_SIZE": 2, "TORCHELASTIC_RUN_ID": job}
    place |= {"JOBMETER_NODE": host, "JOBMETER_RUNTIME_DIR": jm.folder / host}
    return Job(jm, {name: str(value) for name, value in place.items()}, job)


def children(pid):
    with open(f"/proc/{pid}/task/{pid}/children") as file:
        return [int(word) for word in file.read().split()]


def lose_a_node(jm, job, survivor, lost):
    first, second = start_rank(jm, job, 0, survivor), start_rank(jm, job, 1, lost)
    wait_for(lambda: '"' + lost in jm("report", job, "--json", status=None).stdout)
    second.process.send_signal(signal.SIGSTOP)
    for pid in [*children(second.process.pid), second.process.pid]:
        os.kill(pid, signal.SIGKILL)
    second.process.communicate()
    first.process.communicate()


@pytest.mark.slow
def test_a_node_that_is_lost_twice_is_offered_for_exclusion(jm, serve):
    lose_a_node(jm, "first", "n1", "n2")
    (finding,) = jm.report("first")["findings"]
    assert (finding["cause"], finding["host"]) == ("node_lost", "n2")
    assert jm("nodes", "--exclude").stdout == "\n"
    lose_a_node(jm, "second", "n3", "n2")
    assert "\n  --exclude=n2\n" in jm("nodes").stdout
    listed = json.loads(jm("nodes", "--json").stdout)
    assert [node["name"] for node in listed["nodes"]] == ["n2", "n1", "n3"]
    assert (listed["exclude"], listed["nodes"][0]["job_ids"]) == (["n2"], ["second", "first"])

    daemon = serve("--name", "n3")
    assert jm("nodes", "--exclude", "--url", daemon.url).stdout == "n2\n"
    assert jm("nodes", "--exclude", "--since", "0", "--url", daemon.url).stdout == "\n"
    nodes = json.loads(jm("nodes", "--json", "--url", daemon.url).stdout)["nodes"]
    assert [(node["name"], node.get("up"), node["jobs"]) for node in nodes[:2]] == [
        ("n2", None, 2),
        ("n3", True, 1),
    ]
    daemon.get("/api/v1/offenders?since=soon", 400)
    assert "--since" in jm("nodes", "--since", "soon", status=2).stderr


def test_the_process_that_took_a_gpu_is_named_while_the_job_runs(jm, nvml):
    (gpu,) = nvml.node(1)
    job = Job(jm)
    gpu.load(job.pid, 0.4)
    gpu.load(os.getpid(), 0.6)
    nvml.write()

    def found():
        report = json.loads(jm("report", "job", "--json", status=None).stdout or "{}")
        return [each for each in report.get("findings", []) if each["cause"] == "gpu_contention"]

    (finding,) = wait_for(found)
    with open("/proc/self/comm") as name:
        assert finding["process"] == {"pid": os.getpid(), "name": name.read().strip()}
    assert finding["gpu"] == gpu.uuid
    job.finish()


@pytest.mark.slow
@pytest.mark.uninstrumented
def test_slurms_time_limit_is_named(slurm):
    expect_ending(slurm, slurm.late, "time_limit")
