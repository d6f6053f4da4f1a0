"""The daemon's series for other tools, and its GPU alerts. NVML is a stand-in."""

import os

import pytest
from gpus import CRASH, LOST, MIB, POWER_BRAKE, POWER_CAP, SOFTWARE_THERMAL, Gpu
from harness import need, wait_for
from pytest import approx

QUICK = ("--period", "0.02", "--gpu-mean-interval", "0.04", "--gpu-mean-samples", "2")
HIGH = {"HighGpuUtilization", "HighGpuMemoryController", "HighGpuMemory"}


@pytest.fixture
def watch(nvml, serve):
    def start(*flags):
        daemon = serve(*QUICK, "--name", "n1", *flags)
        wait_for(lambda: "gpu_mem_total" in daemon.metrics())
        return daemon

    return start


def problems(daemon, state="open"):
    return daemon.get(f"/api/v1/problems?state={state}").json()["problems"]


def names(daemon):
    return {problem["name"] for problem in problems(daemon)}


def test_the_extensions_seven_series(nvml, watch):
    first, second = nvml.node(2)
    for gpu, used, controller in ((first, 0, 0.1), (second, 1000, 0.4)):
        gpu.values |= {"memory_total_bytes": 4000 * MIB, "memory_reserved_bytes": 100 * MIB}
        gpu.values |= {"memory_used_bytes": used * MIB, "memory_controller_ratio": controller}
    first.load(os.getpid(), 0.9, 300 * MIB)
    second.load(os.getpid(), 0.2, 500 * MIB)
    second.load(4_000_001, 0, None)
    nvml.write()
    daemon = watch()
    with open("/proc/self/comm") as comm:
        group = f'gpu_mem_used_by_pgi{{process="{comm.read().strip()}"}}'
    expected = {
        "gpu_mem_total": 8000,
        "gpu_mem_used": 2000,
        "gpu_mem_percentage_used": 25,
        "gpu_utilization": 55,
        "gpu_memory_controller_utilization": 25,
        "gpu_processes_count": 2,
        group: 800,
    }
    wait_for(lambda: {k: v for k, v in daemon.metrics().items() if k[:4] == "gpu_"} == expected)


def test_compute_instances_that_share_memory_count_it_once(nvml, watch):
    (gpu,) = nvml.node(1)
    memory = {"memory_total_bytes": 100 * MIB, "memory_reserved_bytes": 0, "memory_used_bytes": 0}
    gpu.values = {}
    gpu.instances = [Gpu("MIG 1c.2g", dict(memory), instance=number) for number in (1, 1, 2)]
    nvml.write()
    assert watch().metrics()["gpu_mem_total"] == 200


def test_dcgm_names_are_a_setting_and_native_ones_pass_promtool(jm, nvml, watch):
    gpu, _ = nvml.node(2)
    gpu.load(os.getpid(), 0.57, 1024 * MIB)
    nvml.write()
    daemon = watch()
    gpu.xid(13)
    nvml.write()
    wait_for(lambda: "jobmeter_gpu_xids_total" in daemon.get("/metrics").text)
    page = daemon.get("/metrics").text
    assert "DCGM" not in page
    native = [line for line in page.split("\n") if "jobmeter_gpu_" in line]
    jm.execute(need("promtool"), "check", "metrics", input="\n".join(native) + "\n")
    daemon.stop()

    series = watch("--dcgm-names").metrics()
    labels = (
        f'{{DCGM_FI_DRIVER_VERSION="{gpu.driver}",Hostname="n1",UUID="{gpu.uuid}",device="nvidia1",'
        f'gpu="0",hostname="n1",modelName="{gpu.name}",pci_bus_id="{gpu.pci}"}}'
    )
    dcgm = {k[8 : -len(labels)]: v for k, v in series.items() if k.endswith(labels)}
    assert dcgm["DEV_GPU_UTIL"] == 57
    assert dcgm["DEV_POWER_USAGE"] == approx(gpu.values["power_watts"])
    assert dcgm["DEV_SM_CLOCK"] == gpu.values["clock_hertz"] / 1e6
    assert dcgm["DEV_TOTAL_ENERGY_CONSUMPTION"] >= 1e9
    memory = dcgm["DEV_FB_USED"] + dcgm["DEV_FB_FREE"] + dcgm["DEV_FB_RESERVED"]
    assert memory == gpu.values["memory_total_bytes"] / MIB
    assert "PROF_DRAM_ACTIVE" not in dcgm


@pytest.mark.threads
def test_the_three_high_alerts_raise_and_clear(nvml, watch):
    (gpu,) = nvml.node(1)
    gpu.load(os.getpid(), 0.91, int(gpu.values["memory_total_bytes"] * 0.95))
    gpu.values["memory_controller_ratio"] = 0.91
    nvml.write()
    daemon = watch()
    wait_for(lambda: names(daemon) == HIGH)
    assert {problem["severity"] for problem in problems(daemon)} == {"info"}
    gpu.load(os.getpid(), 0.9)
    nvml.write()
    wait_for(lambda: names(daemon) == {"HighGpuMemoryController"})


def test_built_in_rules_can_be_changed_and_turned_off(jm, nvml, watch, serve):
    plain = serve("--name", "plain", env={"JOBMETER_NVML_LIBRARY": ""})
    assert plain.get("/api/v1/rules").json()["rules"] == []
    nvml.node(1)
    config = jm.folder / "config.yaml"
    config.write_text(
        "gpu-high-percent: 70\ndisable-alert: [GpuIdle]\n"
        "alerts: [{name: HighGpuMemory, scope: node, series: gpu_mem_used, above: 5}]\n"
    )
    daemon = watch("--config", config)
    rules = {rule["name"]: rule for rule in daemon.get("/api/v1/rules").json()["rules"]}
    high = rules["HighGpuUtilization"]
    assert [high[key] for key in ("above", "breaches", "samples", "clean")] == [70, 3, 5, 5]
    assert (rules["HighGpuMemory"]["origin"], high["origin"]) == ("config", "built_in")
    assert "GpuIdle" not in rules


def test_each_fault_is_a_warning_on_its_own_gpu(nvml, watch):
    idle, hot, braked, capped, faulty, erring, lost, unknown = nvml.node(8)
    del unknown.values["utilization_ratio"]
    nvml.write()
    daemon = watch("--gpu-idle-after", "0.1")
    for gpu in (idle, unknown):
        gpu.load(os.getpid(), 0)
    hot.throttles, braked.throttles, capped.throttles = SOFTWARE_THERMAL, POWER_BRAKE, POWER_CAP
    faulty.values["ecc_uncorrected_errors_total"] += 1
    erring.xid(119)
    capped.xid(45)
    nvml.fail(LOST, gpu=lost)
    expected = {
        ("GpuIdle", idle),
        ("GpuThrottled", hot),
        ("GpuThrottled", braked),
        ("GpuUncorrectableError", faulty),
        ("GpuXid", erring),
        ("GpuLost", lost),
    }

    def found():
        return {
            (problem["name"], gpu)
            for problem in problems(daemon)
            for gpu in nvml.gpus
            if gpu.uuid in problem["series"] and problem["severity"] == "warning"
        }

    wait_for(lambda: len(found()) >= len(expected))
    assert found() == expected
    throttled = f'jobmeter_gpu_throttled_seconds_total{{gpu="3",reason="%s",uuid="{capped.uuid}"}}'
    series = daemon.metrics()
    assert series[throttled % "power_cap"] > series[throttled % "power_brake"] == 0


def test_equal_xids_are_two_events_and_the_alert_clears_by_itself(jm, nvml, watch):
    (gpu,) = nvml.node(1)
    daemon = watch("--gpu-fault-memory", "1")
    gpu.xid(79)
    gpu.xid(79)
    nvml.write()
    (problem, *_) = wait_for(lambda: problems(daemon, "closed"))
    assert (problem["name"], problem["end_reason"]) == ("GpuXid", "cleared")
    said = f"GPU 0 ({gpu.uuid}) had Xid 79: the GPU fell off the bus. What to do: reboot the node."
    assert said in " ".join(jm("problems", "--url", daemon.url).stdout.split())
    xids = daemon.get("/api/v1/gpus").json()["xids"]
    assert [(xid["uuid"], xid["xid"]) for xid in xids] == [(gpu.uuid, 79)] * 2
    assert daemon.metrics()[f'jobmeter_gpu_xids_total{{gpu="0",uuid="{gpu.uuid}",xid="79"}}'] == 2


def test_a_failing_driver_is_a_problem_until_it_is_back(nvml, watch):
    nvml.node(1)
    daemon = watch()
    nvml.fail(CRASH)
    wait_for(lambda: names(daemon) == {"GpuDriverUnresponsive"})
    assert "crashed" in daemon.get("/api/v1/gpus").json()["trouble"]
    nvml.recover()
    wait_for(lambda: names(daemon) == set())


def test_the_kernels_log_adds_the_xids_that_nvml_keeps_to_itself(jm, nvml, serve):
    _, gpu = nvml.node(2)
    log = jm.folder / "root" / "dev" / "kmsg"
    log.parent.mkdir(parents=True)
    line = "4,1,2,-;NVRM: Xid (PCI:0000:28:00): %d, pid='<unknown>', name=<unknown>\n"
    log.write_text(line % 79)
    daemon = serve(*QUICK, env={"JOBMETER_GPU_ROOT": str(jm.folder / "root")})
    wait_for(lambda: daemon.get("/api/v1/gpus").json()["gpus"])
    with log.open("a") as end:
        end.write(line % 62 + line % 45)
    gpu.xid(45)
    gpu.xid(13)
    nvml.write()

    def codes():
        return [xid["xid"] for xid in daemon.get("/api/v1/gpus").json()["xids"]]

    wait_for(lambda: 13 in codes())
    assert codes() == [62, 45, 13]
