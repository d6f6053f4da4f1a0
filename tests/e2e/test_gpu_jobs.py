"""Which GPUs a job gets, and what its report says of them. NVML is a stand-in."""

import os

import pytest
from gpu_captures import H200_MIG, capture
from gpu_jobs import Job, has_worked
from gpus import HARDWARE_THERMAL, LOST, MIB
from harness import JOBMETER, need, need_root, wait_for
from pytest import approx
from test_launch import slurm_task

GIB = 1024 * MIB


@pytest.mark.slow
def test_a_job_gets_the_gpus_of_its_processes_and_no_others(jm, nvml):
    others, ours, _ = nvml.node(3)
    others.load(os.getpid())
    ours.values["power_watts"] = 400
    nvml.write()
    job = Job(jm, {"CUDA_VISIBLE_DEVICES": "0", "JOBMETER_NODE": "n1"})
    ours.load(job.pid, 0.8, 2 * GIB)
    nvml.write()
    job.wait_until(has_worked)
    report = job.finish()
    (gpu,) = report["gpus"]
    assert (gpu["host"], gpu["uuid"], gpu["name"]) == ("n1", ours.uuid, ours.name)
    assert (gpu["index"], gpu["peak_memory_bytes"], gpu["utilization"]) == (
        1,
        2 * GIB,
        approx(0.8, abs=1e-4),
    )
    assert gpu["used_seconds"] + gpu["idle_seconds"] == approx(gpu["held_seconds"], abs=1e-5)
    assert gpu["energy_joules"] == approx(400 * gpu["held_seconds"], rel=0.3)
    assert "shared" not in gpu
    assert report["resources"]["gpu_held_seconds"] == gpu["held_seconds"]
    assert all(part in report["_text"] for part in ("GPUs 1 held", "used (80%)", "kWh", "2.1 GB"))
    assert ours.uuid[:12] in jm("report", "--full").stdout


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"CUDA_VISIBLE_DEVICES": "{2},{0:.12}"}, [0, 2]),
        ({"NVIDIA_VISIBLE_DEVICES": "{1}"}, [1]),
        ({"SLURM_JOB_GPUS": "0", "CUDA_VISIBLE_DEVICES": "0"}, [2]),
        ({"CUDA_VISIBLE_DEVICES": "0,1,2"}, [0, 1, 2]),
        ({"CUDA_VISIBLE_DEVICES": "0,1"}, []),
        ({"CUDA_VISIBLE_DEVICES": "", "NVIDIA_VISIBLE_DEVICES": "all"}, []),
    ],
)
def test_an_allotted_gpu_is_listed_though_unused(jm, nvml, variables, expected):
    uuids = [gpu.uuid for gpu in nvml.node(3)]
    env = {name: text.format(*uuids) for name, text in variables.items()}
    job = Job(jm, env)
    if expected:
        job.wait_until(bool)
    report = job.finish()
    gpus = report.get("gpus", [])
    assert [gpu["uuid"] for gpu in gpus] == [uuids[index] for index in expected]
    assert all(gpu["unused"] and gpu["used_seconds"] == 0 for gpu in gpus)
    assert ("allotted and never used" in report["_text"]) == bool(expected)


@pytest.mark.slow
def test_the_shares_of_a_shared_gpu_add_up(jm, nvml):
    (gpu,) = nvml.node(1)
    jobs = [Job(jm, name=name) for name in "ab"]
    gpu.load(jobs[0].pid, 0.6, GIB)
    gpu.load(jobs[1].pid, 0.2, 3 * GIB)
    gpu.values["utilization_ratio"] = 0.6
    nvml.write()
    for job in jobs:
        job.wait_until(has_worked)
    first, second = (job.finish()["gpus"][0] for job in jobs)
    assert (first["utilization"], second["utilization"]) == approx((0.45, 0.15), abs=1e-4)
    assert (first["peak_memory_bytes"], second["peak_memory_bytes"]) == (GIB, 3 * GIB)
    assert first["shared"] and second["shared"]


@pytest.mark.slow
def test_launches_side_by_side_hold_their_allotment_once(jm, nvml):
    first, second = nvml.node(2)
    jobs = [Job(jm, {"SLURM_JOB_GPUS": "0,1"}) for _ in range(3)]
    for job, gpu, use in zip(jobs, (first, second, second), (1, 0.4, 0.4), strict=True):
        gpu.load(job.pid, use)
        gpu.values["power_watts"] = 400
    nvml.write()
    jobs[0].wait_until(lambda gpus: gpus[-1]["held_seconds"] > 3)
    for job in jobs:
        job.process.stdin.close()
        job.process.stdin = None
    report = [job.finish() for job in jobs][-1]
    for gpu, use in zip(report["gpus"], (1, 0.8), strict=True):
        assert gpu["held_seconds"] < report["job"]["wall_seconds"] + 0.5
        assert gpu["used_seconds"] + gpu["idle_seconds"] == approx(gpu["held_seconds"], abs=1e-5)
        assert gpu["utilization"] == approx(use, rel=0.3)
        assert gpu["energy_joules"] == approx(400 * gpu["held_seconds"], rel=0.3)


@pytest.mark.slow
def test_short_launches_beside_a_long_one_add_up(jm, nvml):
    first, second = nvml.node(2)
    long, total = Job(jm, {"CUDA_VISIBLE_DEVICES": first.uuid}), 0
    for _ in range(2):
        jm("run", "-j", "job", "sleep", "1.1", env={"CUDA_VISIBLE_DEVICES": second.uuid})
        (held,) = (gpu["held_seconds"] for gpu in long.gpus() if gpu["uuid"] == second.uuid)
        assert held > total + 0.2
        total = held
    assert long.finish()["gpus"][1]["held_seconds"] == total


@pytest.mark.slow
def test_a_process_that_the_driver_still_lists_is_no_stranger(jm, nvml):
    (gpu,) = nvml.node(1)
    script = "sleep 2.5 & echo $!; sleep 5"
    run = jm.spawn(JOBMETER, "run", "sh", "-c", script, env={"CUDA_VISIBLE_DEVICES": gpu.uuid})
    gpu.load(int(run.stdout.readline()))
    nvml.write()
    assert "of the time was idle, while its GPUs were" in run.communicate()[1]
    assert "shared" not in jm.report()["gpus"][0]


def test_a_mig_instance_is_a_gpu_of_its_own(jm, nvml):
    (whole,) = nvml.show(capture(H200_MIG))
    ours = whole.instances[1]
    ours.processes.clear()
    job = Job(jm, {"CUDA_VISIBLE_DEVICES": ours.uuid})
    ours.load(job.pid, 0, GIB)
    nvml.write()
    job.wait_until(lambda gpus: gpus[0].get("processes"))
    (gpu,) = job.finish()["gpus"]
    assert (gpu["uuid"], gpu["peak_memory_bytes"]) == (ours.uuid, GIB)
    assert not {"utilization", "idle_seconds", "energy_joules", "unused"} & gpu.keys()


def test_many_gpus_fit_the_screen_and_each_has_a_whole_row(jm, nvml):
    gpus = nvml.node(32)
    uuids = ",".join(gpu.uuid for gpu in gpus)
    host = "a-node-with-a-long-name.cluster.example.org"
    text = jm("run", "true", env={"CUDA_VISIBLE_DEVICES": uuids, "JOBMETER_NODE": host}).stderr
    assert len(text.split("\n")) <= 32 and "GPU-hours" in text and "e-0" not in text
    full = jm("report", "--full").stdout
    assert max(map(len, (text + full).split("\n"))) <= 80
    for gpu in gpus:
        (row,) = (line for line in full.split("\n") if gpu.uuid[:12] in line)
        assert "0 B" in row and "NVIDIA" in row


@pytest.mark.slow
def test_unknown_use_is_not_idleness(jm, nvml):
    (gpu,) = nvml.node(1)
    del gpu.values["utilization_ratio"]
    job = Job(jm)
    gpu.load(job.pid, 0)
    nvml.write()
    job.wait_until(lambda gpus: gpus[0]["held_seconds"] > 0)
    report = job.finish()
    assert not {"used_seconds", "idle_seconds", "utilization"} & report["gpus"][0].keys()
    assert "use unknown" in report["_text"] and "GPUs were mostly idle" not in report["_text"]


@pytest.mark.slow
def test_two_nodes_give_one_list_and_the_slow_gpu_is_named(jm, nvml):
    gpus = nvml.node(4)
    jobs = [Job(jm, {"JOBMETER_NODE": node}) for node in ("n1", "n2")]
    for index, gpu in enumerate(gpus):
        gpu.values["clock_hertz"] = 1584e6 if index == 3 else 1980e6
        gpu.load(jobs[index // 2].pid)
    gpus[3].throttles = HARDWARE_THERMAL
    nvml.write()
    jobs[0].wait_until(lambda held: len(held) == 4 and all(has_worked([gpu]) for gpu in held))
    jobs[0].finish()
    report = jobs[1].finish()
    places = [(gpu["host"], gpu["uuid"]) for gpu in report["gpus"]]
    assert places == [(f"n{index // 2 + 1}", gpu.uuid) for index, gpu in enumerate(gpus)]
    assert report["gpu_outlier"]["uuid"] == gpus[3].uuid
    assert "GPU 3 of n2 stands out: 1,584 MHz when busy, the median 1,980" in report["_text"]
    assert "GPU 3 of n2 was throttled by heat" in report["_text"]


@pytest.mark.slow
def test_xids_are_timed_events_and_the_cause_leads(jm, nvml):
    (gpu,) = nvml.node(1)
    job = Job(jm, {"CUDA_VISIBLE_DEVICES": gpu.uuid})
    job.wait_until(bool)
    for code in (45, 62, 45):
        gpu.xid(code)
    nvml.write()
    job.wait_until(lambda gpus: len(gpus[0].get("xids", [])) == 3)
    report = job.finish()
    xids = report["gpus"][0]["xids"]
    assert sorted((xid["xid"], xid["serious"]) for xid in xids) == [(45, 0), (45, 0), (62, 1)]
    assert all(report["job"]["start_time"] < x["time"] < report["job"]["end_time"] for x in xids)
    assert "had Xid 62, the GPU's firmware halted: reset the GPU" in report["_text"]


@pytest.mark.slow
def test_a_gpu_that_is_lost_stays_the_jobs(jm, nvml):
    first, second = nvml.node(2)
    job = Job(jm)
    first.load(job.pid)
    second.load(job.pid)
    nvml.write()
    job.wait_until(has_worked)
    nvml.fail(LOST, gpu=second)
    report = job.finish()
    assert ["lost_seconds" in gpu for gpu in report["gpus"]] == [False, True]
    assert "GPU 1 of" in report["_text"] and "was lost" in report["_text"]


@pytest.mark.slow
def test_in_a_pid_namespace_an_equal_pid_is_not_charged(jm, nvml):
    need_root()
    ours, others = nvml.node(2)
    prefix = [need("unshare"), "--pid", "--fork", "--mount-proc"]
    job = Job(jm, {"NVIDIA_VISIBLE_DEVICES": ours.uuid}, prefix=prefix)
    ours.load(3_000_000, 0.7)
    others.load(job.pid)
    nvml.write()
    job.wait_until(has_worked)
    (gpu,) = job.finish()["gpus"]
    assert (gpu["uuid"], gpu["shared"]) == (ours.uuid, True)
    assert "unused" not in gpu


def test_in_a_pid_namespace_a_job_keeps_what_is_plainly_its_own(jm, nvml):
    need_root()
    allotted, further = nvml.node(2)
    prefix = [need("unshare"), "--pid", "--fork", "--mount-proc"]
    job = Job(jm, {"CUDA_VISIBLE_DEVICES": allotted.uuid}, prefix=prefix)
    allotted.load(job.pid)
    further.load(job.pid)
    nvml.write()
    job.wait_until(lambda gpus: len(gpus) == 2)
    assert ["shared" in gpu for gpu in job.finish()["gpus"]] == [False, False]


def test_the_daemon_shows_a_runs_gpus_as_the_jobs(jm, nvml, serve):
    (gpu,) = nvml.node(1)
    daemon = serve("--period", "0.05", "--gpu-period", "0.05")
    job = Job(jm, {"JOBMETER_NODE": "n1"})
    gpu.load(job.pid, 0.5)
    nvml.write()
    key = f'jobmeter_job_gpu_utilization_ratio{{host="n1",uuid="{gpu.uuid}"}}'
    job.wait_until(lambda _: daemon.metrics("?job=job").get(key) == 0.5)

    def tenants():
        processes = daemon.get("/api/v1/gpus").json()["gpus"][0]["processes"]
        return [(process["pid"], process.get("name"), process.get("job")) for process in processes]

    wait_for(lambda: tenants() == [(job.pid, "sh", "job")])
    job.finish()


def test_doctor_lists_them(jm, nvml):
    (gpu,) = nvml.node(1)
    assert gpu.uuid in jm("doctor").stdout
    assert "GPUs" not in jm("doctor", env={"JOBMETER_NVML_LIBRARY": ""}).stdout


@pytest.mark.slow
def test_in_a_pid_namespace_an_open_device_finds_the_gpu(jm, nvml):
    need_root()
    ours, others = nvml.node(2)
    root = jm.folder / "root"
    (root / "dev").mkdir(parents=True)
    (root / "dev/nvidiactl").touch()
    prefix = [need("unshare"), "--pid", "--fork", "--mount-proc"]
    job = Job(jm, {"JOBMETER_GPU_ROOT": str(root)}, prefix=prefix)
    (root / f"proc/{job.pid}/fd").mkdir(parents=True)
    (root / f"proc/{job.pid}/fd/3").symlink_to(f"/dev/nvidia{ours.minor}")
    ours.load(3_000_000, 0.7)
    others.load(job.pid)
    nvml.write()
    job.wait_until(has_worked)
    assert [gpu["uuid"] for gpu in job.finish()["gpus"]] == [ours.uuid]


@pytest.mark.slow
def test_two_nodes_of_four_ranks_have_eight_gpus(jm, nvml):
    gpus = nvml.node(8)
    jobs = [Job(jm, slurm_task(rank, 8, f"n{rank // 4}")) for rank in range(8)]
    for job, gpu in zip(jobs, gpus, strict=True):
        gpu.load(job.pid)
    nvml.write()
    jobs[0].wait_until(lambda held: len(held) == 8 and all(has_worked([gpu]) for gpu in held))
    for job in jobs:
        job.process.stdin.close()
        job.process.stdin = None
    report = [job.finish() for job in jobs][-1]
    places = [(gpu["host"], gpu["uuid"]) for gpu in report["gpus"]]
    assert places == [(f"n{rank // 4}", gpu.uuid) for rank, gpu in enumerate(gpus)]
    assert all(gpu["held_seconds"] < report["job"]["wall_seconds"] + 0.5 for gpu in report["gpus"])
