"""The GPUs of jobs as the daemon finds and passes them on. NVML is a stand-in."""

import json
import os
import time

import pytest
from gpu_jobs import Job, has_worked
from harness import need, need_root, wait_for
from observing import FAST, await_idle, finish, hold, sums
from pytest import approx
from test_cluster_jobs import Cluster
from test_gpu_daemon import names
from test_observer_slurm import V2, Machine

QUICK = ("--gpu-period", "0.05", "--name", "n1")


def series(name, gpu, host="n1"):
    return f'jobmeter_job_gpu_{name}{{host="{host}",uuid="{gpu.uuid}"}}'


def slurm_job(jm, gpus):
    """Its process is 12."""
    machine = Machine(jm, *V2, user=os.geteuid())
    minors = ",".join(str(gpu.minor) for gpu in gpus)
    machine.process(12, os.geteuid(), "python\0", f"SLURM_JOB_ID=4711\0SLURM_JOB_GPUS={minors}\0")
    machine.use(1)
    return machine


def test_a_slurm_job_without_run_gets_its_gpus(jm, nvml, serve):
    others, busy, spare, _ = nvml.node(4)
    others.load(os.getpid())
    busy.load(12, 0.8)
    nvml.write()
    machine = slurm_job(jm, [busy, spare])
    daemon = serve(*machine.flags, *QUICK, "--gpu-idle-after", "0.1", "--gpu-mean-interval", "0.1")
    wait_for(lambda: "GpuIdle" in names(daemon))
    daemon.stop()
    before = jm.report("4711")["gpus"][1]["held_seconds"]
    held = series("held_seconds_total", spare)
    daemon.start()
    shown = wait_for(lambda: (now := sums(daemon, "4711").get(held, 0)) > before + 0.2 and now)
    machine.end()
    await_idle(daemon, jm.runtime)
    first, second = jm.report("4711")["gpus"]
    assert (first["host"], first["uuid"], first["utilization"]) == (
        "n1",
        busy.uuid,
        approx(0.8, abs=1e-4),
    )
    assert (second["uuid"], second["name"], second["unused"]) == (spare.uuid, spare.name, True)
    assert second["held_seconds"] >= shown - 1e-5
    assert sums(daemon, "4711")[held] == approx(second["held_seconds"], abs=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["4711", "inner"])
def test_a_run_inside_a_slurm_job_is_not_counted_twice(jm, nvml, serve, name):
    (gpu,) = nvml.node(1)
    machine, began = slurm_job(jm, [gpu]), time.monotonic()
    daemon = serve(*machine.flags, *QUICK, "--gpu-idle-after", "0.1", "--gpu-mean-interval", "0.1")
    wait_for(lambda: "GpuIdle" in names(daemon))
    job = Job(jm, {"SLURM_JOB_ID": "4711", "JOBMETER_NODE": "n1"}, name)
    gpu.load(job.pid)
    gpu.load(12, 0)
    nvml.write()
    wait_for(lambda: "GpuIdle" not in names(daemon))
    held = series("held_seconds_total", gpu)
    job.wait_until(lambda gpus: gpus[0].get("used_seconds", 0) > 2)
    machine.end()
    job.finish()
    await_idle(daemon, jm.runtime)
    reports = [jm.report(each) for each in {"4711", name}]
    total = sum(report["counters"][held] for report in reports)
    used = jm.report(name)["gpus"][0]["used_seconds"]
    assert used < total < time.monotonic() - began
    assert total == approx(sum(sums(daemon, each)[held] for each in {"4711", name}))


def test_a_program_without_run_gets_its_gpus_each_time(jm, nvml, serve, program):
    _, gpu = nvml.node(2)
    daemon = serve(*FAST, *QUICK)
    used, total = series("used_seconds_total", gpu), 0
    for more in (0.4, 0.05):
        process = hold(
            jm, program("client_orders.c", client=True), "add=1", "wait", env={"JOBMETER_JOB": "a"}
        )
        gpu.load(process.pid, 0.5)
        nvml.write()
        wait_for(lambda goal=total + more: sums(daemon, "a").get(used, 0) > goal)
        gpu.unload(process.pid)
        nvml.write()
        wait_for(lambda: sums(daemon, "a")[series("utilization_ratio", gpu)] == 0)
        finish(process)
        await_idle(daemon, jm.runtime)
        (found,) = jm.report("a")["gpus"]
        assert (found["uuid"], found["utilization"]) == (gpu.uuid, approx(0.5, abs=1e-4))
        assert found["used_seconds"] > total + more
        total = found["used_seconds"]


def test_a_program_in_a_container_is_not_charged_for_an_equal_pid(jm, nvml, serve, program):
    need_root()
    others, allotted = nvml.node(2)
    others.load(1)
    nvml.write()
    daemon = serve(*FAST, *QUICK)
    argv = (program("client_orders.c", client=True), "add=1", "wait")
    prefix = (need("unshare"), "--pid", "--fork", "--mount-proc")
    inside = hold(jm, *prefix, *argv, env={"JOBMETER_JOB": "a"})
    wait_for(lambda: sums(daemon, "a"))
    outside = hold(jm, *argv, env={"JOBMETER_JOB": "b", "CUDA_VISIBLE_DEVICES": allotted.uuid})
    wait_for(lambda: sums(daemon, "b").get(series("held_seconds_total", allotted), 0) > 0.2)
    assert not [key for key in sums(daemon, "a") if "_job_gpu_" in key]
    finish(inside)
    finish(outside)


def test_a_runs_gpus_count_against_its_users_limit(jm, nvml, serve):
    nvml.node(4)
    daemon = serve(*FAST, "--max-user-series", "10")
    job = Job(jm, {"CUDA_VISIBLE_DEVICES": "0,1,2,3"})
    shown = wait_for(lambda: [key for key in sums(daemon, "job") if "_job_gpu_" in key])
    assert len(shown) <= 10
    assert len(job.finish()["gpus"]) == 4


@pytest.mark.slow
def test_the_root_reports_its_members_gpus(jm, nvml, serve):
    (gpu,) = nvml.node(1)
    cluster = Cluster(jm, serve, ())
    command = ("sh", "-c", "echo $$; exec cat")
    runs = [hold(jm, *cluster.run(node, "a", *command)) for node in ("n1", "n2")]
    for run, use in zip(runs, (0.6, 0.2), strict=True):
        gpu.load(int(run.stdout.readline()), use)
    nvml.write()
    wait_for(lambda: sum(has_worked([g]) for g in cluster.report("a").get("gpus", [])) == 2)
    for run in runs:
        finish(run)
    cluster.settle()
    own = jm("report", "a", "--json", "--state-dir", cluster.state("run")).stdout
    for ours, theirs in zip(cluster.report("a")["gpus"], json.loads(own)["gpus"], strict=True):
        assert ours == approx(theirs)
    assert [found["host"] for found in jm.report("a")["gpus"]] == ["n1", "n2"]
