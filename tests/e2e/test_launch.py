"""Runs inside a launcher, inside each other and one after another make one job."""

import json
import subprocess
import time

import processes
import pytest
from harness import JOBMETER, wait_for

pytestmark = pytest.mark.alone

REPORT = "jobmeter: "


def jobs(jm):
    return json.loads(jm("jobs", "--json").stdout)["jobs"]


def slurm_task(rank, size, node="n1"):
    return {
        "SLURM_JOB_ID": "77",
        "SLURM_STEP_ID": "0",
        "SLURM_PROCID": str(rank),
        "SLURM_STEP_NUM_TASKS": str(size),
        "JOBMETER_NODE": node,
    }


@pytest.mark.threads
def test_inside_a_launcher_there_is_one_job_and_one_report(jm, mpi):
    done = jm.execute(*mpi.launch(4), JOBMETER, "run", "--", "jobmeter", "push", "n", "1")
    assert done.stderr.count(REPORT) == 1
    report = jm.report()
    assert [rank["rank"] for rank in report["ranks"]] == [0, 1, 2, 3]
    assert (report["job"]["size"], report["job"]["attempts"], report["counters"]["n"]) == (4, 1, 4)
    assert len(jobs(jm)) == 1
    assert len(list(jm.state.rglob("*.profile"))) == 1
    assert list(jm.runtime.iterdir()) == []

    jm.execute(*mpi.launch(2), JOBMETER, "run", "--", "true")
    assert len(jobs(jm)) == 2


@pytest.mark.threads
def test_rank_0_waits_for_the_others(jm, mpi):
    script = "sleep $((${OMPI_COMM_WORLD_RANK:-$PMI_RANK} * 2)); jobmeter push n 1"
    jm.execute(*mpi.launch(2), JOBMETER, "run", "--report", "r.json", "sh", "-c", script)
    report = json.loads((jm.folder / "r.json").read_text())
    assert (report["job"]["state"], report["counters"]["n"]) == ("completed", 2)
    assert report["resources"]["wall_seconds"] >= 2


@pytest.mark.parametrize("failing", [0, 1])
def test_a_failed_rank_ends_the_job_and_leads_the_report(jm, failing):
    script = f"sleep 0.5; [ $OMPI_COMM_WORLD_RANK = {failing} ] && exit 7; exec sleep 100"
    launch = ["mpirun.openmpi", "-np", "2", JOBMETER, "run", "sh", "-c", script]
    done = jm.execute(*launch, status=7, timeout=60)
    assert done.stderr.count(REPORT) == 1
    assert "exit code 7" in done.stderr.partition(REPORT)[2]
    wait_for(lambda: jm.report()["job"]["state"] == "failed")
    assert jm.report()["job"]["exit_code"] == 7


@pytest.mark.slow
@pytest.mark.parametrize("failing", ["0", "1", "01"])
def test_a_rank_that_fails_inside_mpi_gets_one_report(jm, mpi, program, failing):
    job = program("fail_rank.c", compiler=f"mpicc.{mpi.name}")
    done = jm.execute(*mpi.launch(2), JOBMETER, "run", job, failing, status=None, timeout=60)
    assert done.returncode != 0
    assert done.stderr.count(REPORT) == 1
    assert "exit code 3" in done.stderr.partition(REPORT)[2]
    wait_for(lambda: jm.report()["job"].get("exit_code") == 3)


@pytest.mark.threads
def test_another_run_takes_over_from_a_killed_holder(jm):
    def task(rank):
        script = "jobmeter push n 1; echo; read x; jobmeter push n 10"
        run = jm.spawn(
            JOBMETER, "run", "sh", "-c", script, env=slurm_task(rank, 2), stdin=subprocess.PIPE
        )
        run.stdout.readline()
        return run

    holder = task(1)
    wait_for(lambda: '"n"' in jm("report", "--json", status=None).stdout)
    other = task(0)
    for pid in processes.tree(holder.pid):
        subprocess.run(["kill", "-KILL", str(pid)], check=False)
    holder.wait()
    assert other.communicate("\n")[1].count(REPORT) == 1
    report = jm.report("77")
    assert (report["job"]["state"], report["counters"]["n"]) == ("killed", 12)
    assert list(jm.runtime.iterdir()) == []


def test_ranks_that_never_overlap_share_one_part(jm):
    for rank in (2, 1, 0):
        done = jm("run", "jobmeter", "push", "n", str(10**rank), env=slurm_task(rank, 3))
        assert done.stderr.count(REPORT) == (rank == 0)
    report = jm.report("77")
    assert (len(report["ranks"]), report["counters"]["n"]) == (3, 111)
    assert len(list(jm.state.rglob("*.profile"))) == 1


def test_nodes_meet_in_the_archive(jm):
    job = [JOBMETER, "run", "--report", "r.json", "sh", "-c", "sleep $0; jobmeter push n 1"]
    runs = [
        jm.spawn(*job, rank // 2, env=slurm_task(rank, 4, f"n{rank // 2}")) for rank in range(4)
    ]
    assert [run.communicate()[1].count(REPORT) for run in runs] == [1, 0, 0, 0]
    report = json.loads((jm.folder / "r.json").read_text())
    assert (report["job"]["hosts"], report["counters"]["n"]) == (["n0", "n1"], 4)


@pytest.mark.slow
def test_ranks_that_never_show_are_not_waited_for_long(jm):
    start = time.monotonic()
    assert "1 of 4 ranks" in jm("run", "true", env=slurm_task(0, 4)).stderr
    assert time.monotonic() - start < 60


@pytest.mark.parametrize("answer", ["exec sleep 600", "echo 77 N/A N/A", "echo 770 1 2", "exit 1"])
def test_a_queue_time_that_slurm_does_not_give_is_absent(jm, answer):
    squeue = jm.folder / "squeue"
    squeue.write_text(f"#!/bin/sh\n{answer}\n")
    squeue.chmod(0o755)
    env = slurm_task(0, 1) | {"PATH": f"{jm.folder}:{jm.env['PATH']}"}
    report = jm.measure("true", env=env)
    assert report["job"]["state"] == "completed" and "warning" not in report["_text"]
    assert not {"queued_seconds", "submit_time"} & set(report["attempts"][0])


BURN = "i=0; while [ $i -lt 300000 ]; do i=$((i+1)); done; jobmeter push n 1; times"


def test_a_run_inside_a_run_counts_once(jm, mpi):
    report = jm.measure(*mpi.launch(2), JOBMETER, "run", "sh", "-c", BURN)
    assert report["_text"].count(REPORT) == 1
    assert (len(jobs(jm)), len(report["ranks"]), report["counters"]["n"]) == (1, 2, 2)
    burnt = sum(float(word[2:-1]) for word in report["_stdout"].split())
    assert burnt * 0.95 <= report["resources"]["cpu_seconds"] < burnt * 1.8


def test_a_run_with_its_own_id_stands_apart(jm):
    done = jm("run", "-j", "outer", JOBMETER, "run", "-j", "inner", "jobmeter", "push", "n", "1")
    assert done.stderr.count(REPORT) == 2
    assert "n" in jm.report("inner")["counters"]
    assert "n" not in jm.report("outer")["counters"]


def test_an_id_used_again_continues_the_job(jm):
    for amount in ("3", "4"):
        jm("run", "-j", "same", "jobmeter", "push", "n", amount)
    report = jm.report("same")
    assert (report["job"]["attempts"], report["counters"]["n"]) == (2, 7)


def test_a_launchers_id_that_comes_round_again_is_another_job(jm):
    for key in ("a", "b"):
        env = {"PMIX_NAMESPACE": "4242", "OMPI_MCA_orte_precondition_transports": key}
        env |= {"OMPI_COMM_WORLD_SIZE": "2"}
        for rank in "10":
            jm("run", "true", env=env | {"OMPI_COMM_WORLD_RANK": rank})
    found = sorted((job["id"], job["attempts"]) for job in jobs(jm))
    assert [(name[:5], attempts) for name, attempts in found] == [("4242", 1), ("4242-", 1)]
