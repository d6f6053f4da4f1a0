"""What the daemon reads from NVML, against a stand-in that replays real GPUs."""

import json
import sys

import gpu_captures
import pytest
from gpu_captures import H100, H200_MIG, capture
from gpu_daemons import QUICK, eventually, listed, shown, state, tenants
from gpus import ALL_ONES, ALL_ONES_64, MIB, NOT_SUPPORTED, VALUES, Gpu, Process
from harness import PROGRAMS, wait_for
from pytest import approx

ACTIVITY = {
    "engine_active_ratio": 0.9,
    "sm_active_ratio": 0.7,
    "tensor_active_ratio": 0.4,
    "dram_active_ratio": 0.2,
}
# The captures' health counters are all 0, which would hide a mix-up.
INVENTED = ACTIVITY | {
    "ecc_corrected_errors_total": 11,
    "ecc_uncorrected_errors_total": 2,
    "corrected_remapped_rows_total": 5,
    "uncorrected_remapped_rows_total": 3,
    "row_remap_pending": 1,
    "pcie_replays_total": 7,
    "encoder_ratio": 0.13,
    "decoder_ratio": 0.17,
    "nvlink_sent_bytes_total": 5 << 40,
    "nvlink_received_bytes_total": 3 << 40,
}


def values(daemon, gpu):
    return {name: value for name, value in shown(daemon, gpu.uuid).items() if name in VALUES}


def every_capture():
    return [capture(name) for name in gpu_captures.names()]


def test_every_capture_is_shown_as_it_is_and_what_it_lacks_is_absent(nvml, serve):
    assert len(nvml.show(*every_capture())) >= 22
    daemon = serve(*QUICK)
    for gpu in nvml.devices:
        eventually(lambda gpu=gpu: values(daemon, gpu), approx(gpu.values))
    gpus = listed(daemon)
    for gpu in nvml.devices:
        found = gpus[gpu.uuid]
        assert found["name"] == gpu.name
        assert {
            (each["pid"], each.get("memory_bytes"), each["compute"], each["graphics"])
            for each in found.get("processes", [])
        } == {(each.pid, each.memory, "C" in each.kind, "G" in each.kind) for each in gpu.processes}
        assert all(gpus[instance.uuid]["parent"] == gpu.uuid for instance in gpu.instances)


def test_a_partitioned_h200_reads_as_nvidia_smi_printed_it(nvml, serve):
    (gpu,) = nvml.show(capture(H200_MIG))
    daemon = serve(*QUICK)
    whole = wait_for(lambda: shown(daemon, gpu.uuid))
    assert (whole["memory_total_bytes"], whole["memory_used_bytes"]) == (143771 * MIB, 16959 * MIB)
    assert (whole["power_watts"], whole["temperature_celsius"]) == (295.01, 36)
    assert (whole["clock_hertz"], whole["memory_clock_hertz"]) == (1980e6, 3201e6)
    assert not whole.keys() & {"utilization_ratio", "row_remap_failed", "idle_seconds"}
    assert (state(daemon)["driver"], state(daemon)["cuda"]) == ("590.48.01", "13.1")
    burner = tenants(daemon, gpu.instances[1])[12267]
    assert burner["memory_bytes"] == 13526 * MIB and "utilization_ratio" not in burner


def test_nvidias_own_binding_reads_the_same(jm, nvml, serve):
    invented = capture(H100)
    invented.values |= INVENTED | {"energy_joules_total": 123456.789, "power_watts": 0}
    invented.values |= {
        "pcie_sent_bytes_per_second": MIB,
        "pcie_received_bytes_per_second": 2 * MIB,
    }
    nvml.show(invented, *every_capture())
    daemon = serve(*QUICK)
    program = PROGRAMS / "gpu/read_with_pynvml.py"
    done = jm.execute(sys.executable, program, env={"LD_LIBRARY_PATH": str(nvml.folder)})
    theirs = json.loads(done.stdout)
    assert theirs.keys() == {gpu.uuid for gpu in nvml.devices}
    assert theirs[invented.uuid]["values"].keys() == VALUES | {"energy_joules_total"}
    assert theirs[invented.uuid]["values"].pop("energy_joules_total") == approx(123456.789)
    for gpu in nvml.devices:
        eventually(lambda gpu=gpu: values(daemon, gpu), approx(theirs[gpu.uuid]["values"]))
    assert shown(daemon, invented.uuid)["energy_joules_total"] == approx(123456.789)
    for uuid, ours in listed(daemon).items():
        own = {str(each["pid"]): each for each in ours.get("processes", [])}
        assert ours["name"] == theirs[uuid]["name"]
        assert {pid: each.get("memory_bytes") for pid, each in own.items()} == theirs[uuid][
            "memory"
        ]
        uses = {pid: use for pid, each in own.items() if (use := each.get("utilization_ratio"))}
        assert uses == theirs[uuid]["utilization"]


def test_all_ones_with_success_is_absent(nvml, serve):
    (gpu,) = nvml.node(1)
    gpu.values |= {"temperature_celsius": ALL_ONES, "ecc_corrected_errors_total": ALL_ONES_64}
    gpu.load(7001, memory=None)
    nvml.write()
    daemon = serve(*QUICK)
    assert "memory_bytes" not in wait_for(lambda: tenants(daemon, gpu))[7001]
    assert not values(daemon, gpu).keys() & {"temperature_celsius", "ecc_corrected_errors_total"}


@pytest.mark.parametrize(
    ("driver", "lacking"),
    [
        ("535.54.03", ["_v2"]),
        ("535.104.05", ["_v2"]),
        ("535.98", ["_v3"]),
        ("418.43", ["_v2", "_v3"]),
    ],
)
def test_each_layout_of_a_long_list_of_processes(nvml, serve, driver, lacking):
    (gpu,) = nvml.node(1)
    gpu.driver = driver
    gpu.processes = [Process(7000 + i, (i + 1) * MIB, 0.01, "CG"[i % 2]) for i in range(300)]
    nvml.write()
    kinds = ("Compute", "Graphics")
    nvml.lack(*(f"DeviceGet{kind}RunningProcesses{v}" for kind in kinds for v in lacking))
    daemon = serve(*QUICK)
    found = wait_for(lambda: tenants(daemon, gpu))
    assert {
        pid: (each["memory_bytes"], each["utilization_ratio"]) for pid, each in found.items()
    } == {each.pid: (each.memory, 0.01) for each in gpu.processes}


def test_a_process_is_idle_only_if_the_gpus_work_is_explained(nvml, serve):
    explained, unexplained, idle, served = nvml.node(4)
    for gpu in nvml.gpus:
        gpu.load(7001, 0, kind="M+C" if gpu is served else "C")
    explained.load(7002, 0.8)
    served.load(7002, 0.8)
    unexplained.values["utilization_ratio"] = 0.8
    nvml.write()
    daemon = serve(*QUICK)
    wait_for(lambda: listed(daemon))
    uses = [tenants(daemon, gpu)[7001].get("utilization_ratio") for gpu in nvml.gpus]
    assert uses == [0, None, 0, None]


def test_instances_have_their_own_activity_and_follow_a_new_partitioning(nvml, serve):
    (gpu,) = nvml.show(capture("h100-mig_590.48.01/load"))
    for number, instance in enumerate(gpu.instances):
        instance.values |= ACTIVITY | {"sm_active_ratio": number / 10}
    nvml.write()
    daemon = serve(*QUICK)
    newcomer = Gpu("NVIDIA H100 MIG 1g.10gb", ACTIVITY.copy(), instance=14)
    for instances in (gpu.instances, [newcomer, *gpu.instances[2:]]):
        gpu.instances = instances
        nvml.write()
        for instance in gpu.instances:
            eventually(lambda it=instance: values(daemon, it), approx(instance.values))
        assert listed(daemon).keys() == {each.uuid for each in nvml.devices}


def test_a_value_comes_and_goes_with_its_support(nvml, serve):
    (gpu,) = nvml.node(1)
    daemon = serve(*QUICK)
    wait_for(lambda: "utilization_ratio" in values(daemon, gpu))
    nvml.fail(NOT_SUPPORTED, "DeviceGetUtilizationRates")
    wait_for(lambda: "utilization_ratio" not in values(daemon, gpu))
    nvml.recover()
    wait_for(lambda: "utilization_ratio" in values(daemon, gpu))


def test_each_xid_is_told_once_on_its_own_gpu(nvml, serve):
    first, second = nvml.node(2)
    first.xid(48)  # NVML keeps no history.
    nvml.write()
    daemon = serve(*QUICK)
    wait_for(lambda: listed(daemon))
    for gpu, code in ((first, 62), (second, 31), (second, 31)):
        gpu.xid(code)
    nvml.write()
    expected = [(first.uuid, 62), (second.uuid, 31), (second.uuid, 31)]
    eventually(lambda: [(xid["uuid"], xid["xid"]) for xid in state(daemon)["xids"]], expected)


def test_the_call_that_blocks_is_made_rarely_and_never_for_a_gpu_with_gpm(jm, nvml, serve):
    plain, profiled = nvml.node(2)
    profiled.values |= ACTIVITY
    nvml.write()
    jm.env |= nvml.log_calls()
    serve(*QUICK)

    def count(gpu, call):
        return sum(each[1:] == (gpu, call) for each in nvml.calls())

    wait_for(lambda: count(plain, "DeviceGetPowerUsage") > 30)
    assert count(plain, "DeviceGetPcieThroughput") == 2  # Once each way.
    assert count(profiled, "DeviceGetPcieThroughput") == 0
