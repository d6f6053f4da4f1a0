"""AMD's and Intel's GPUs, from real captures of sysfs and fdinfo laid out under a made-up root."""

import re
import shutil

import pytest
from gpu_captures import CAPTURES
from gpu_jobs import Job
from harness import JOBMETER, missing, wait_for
from pytest import approx


class Root:
    def __init__(self, folder):
        if not CAPTURES.exists():
            missing("../shared")
        self.folder, self.env = folder, {"JOBMETER_GPU_ROOT": str(folder)}

    def card(self, name):
        drm = self.folder / "sys/class/drm"
        shutil.copytree(CAPTURES / "sysfs" / name, drm, copy_function=shutil.copyfile)
        (device,) = drm.glob("card*/device")
        (drm / f"{device.parent.name}-DP-1").symlink_to(device.parent)
        self.pci = re.search(r"PCI_SLOT_NAME=(\S+)", (device / "uevent").read_text())[1]
        return device

    def put(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.with_name("draft").write_text(text)
        path.with_name("draft").replace(path)

    def client(self, pid, fd, capture, **changes):
        text = (CAPTURES / "fdinfo" / capture).read_text()
        for key, value in ({"pdev": self.pci} | changes).items():
            text = re.sub(rf"({key.replace('_', '-')}:\s+)\S+", rf"\g<1>{value}", text)
        self.put(f"proc/{pid}/fdinfo/{fd}", text)
        link = self.folder / f"proc/{pid}/fd/{fd}"
        link.parent.mkdir(exist_ok=True)
        if not link.is_symlink():
            link.symlink_to("/dev/dri/renderD128")


@pytest.fixture
def root(jm):
    return Root(jm.folder / "root")


@pytest.fixture
def look(serve, root):
    """Starts a daemon, and returns a function that gives its one GPU."""

    def start():
        daemon = serve("--period", "0.02", "--gpu-period", "0.02", env=root.env)

        def gpu():
            (only,) = wait_for(lambda: daemon.get("/api/v1/gpus").json()["gpus"])
            return only

        return gpu

    return start


def number(device, pattern):
    return next((int(path.read_text()) for path in device.glob(pattern)), None)


@pytest.mark.parametrize(
    ("name", "sensor"),
    [
        ("amd-vega56", 2),
        ("amd-vega10-memory", 0),
        ("amd-rx7900xtx", 2),
        ("amd-rx9070xt", 2),
        ("intel-a380-i915", 1),
        ("intel-b580", 2),
    ],
)
def test_each_value_is_read_or_absent(root, look, name, sensor):
    device = root.card(name)
    gpu = look()()
    for member, pattern, unit in [
        ("utilization_ratio", "gpu_busy_percent", 100),
        ("memory_used_bytes", "mem_info_vram_used", 1),
        ("memory_total_bytes", "mem_info_vram_total", 1),
        ("power_watts", "hwmon/*/power1_average", 1e6),
        ("energy_joules_total", "hwmon/*/energy1_input", 1e6),
        ("temperature_celsius", f"hwmon/*/temp{sensor}_input", 1000),
        ("clock_hertz", "hwmon/*/freq1_input", 1),
    ]:
        value = number(device, pattern)
        assert gpu.get(member) == (None if value is None else value / unit), member
    assert gpu["name"].startswith("AMD" if name.startswith("amd") else "Intel")


def test_a_sleeping_gpu_is_left_asleep_and_one_that_goes_is_lost(root, look):
    device = root.card("amd-vega56")
    root.put(device / "power/runtime_status", "suspended\n")
    gpu = look()
    assert "power_watts" not in gpu() and not gpu()["lost"]
    shutil.rmtree(device)
    wait_for(lambda: gpu()["lost"])


@pytest.mark.parametrize(
    ("card", "capture", "kibibytes"),
    [
        ("amd-vega56", "amdgpu.txt", 2068),
        ("amd-vega56", "amdgpu-linux-5.15.txt", 17196),
        ("intel-a380-i915", "i915-dg2.txt", 19848),
        ("intel-b580", "xe.txt", 23992),
    ],
)
def test_a_client_counts_once_however_many_descriptors_it_has(root, look, card, capture, kibibytes):
    root.card(card)
    for fd in (5, 6):
        root.client(4_000_001, fd, capture)
    (process,) = look()()["processes"]
    assert (process["pid"], process["memory_bytes"]) == (4_000_001, kibibytes * 1024)


@pytest.mark.slow
def test_an_intel_job_is_as_busy_as_its_cycles_say(jm, root):
    root.card("intel-b580")
    job = Job(jm, root.env)
    cycles = iter(range(0, 10**9, 1000))

    def work_on():
        total = next(cycles)
        root.client(job.pid, 5, "xe.txt", total_cycles_rcs=total, drm_cycles_rcs=total // 4)
        return any(gpu.get("used_seconds") for gpu in job.gpus())

    wait_for(work_on)
    assert job.finish()["gpus"][0]["utilization"] == approx(0.25, abs=1e-4)


@pytest.mark.slow
def test_a_short_jobs_client_is_found(jm, root):
    root.card("amd-vega56")
    run = jm.spawn(JOBMETER, "run", "sh", "-c", "sleep 0.5; echo $$; sleep 3", env=root.env)
    pid = int(run.stdout.readline())
    root.client(pid, 5, "amdgpu.txt")
    run.communicate()
    assert jm.report()["gpus"][0]["held_seconds"] > 1.5


def test_a_screens_gpu_beside_nvidias_is_neither_allotted_nor_in_the_means(jm, root, nvml, serve):
    root.card("amd-vega56")
    (gpu,) = nvml.node(1)
    gpu.values["utilization_ratio"] = 0.8
    nvml.write()
    report = Job(jm, root.env | {"CUDA_VISIBLE_DEVICES": "0"}).finish()
    assert [found["uuid"] for found in report["gpus"]] == [gpu.uuid]
    daemon = serve("--period", "0.02", "--gpu-mean-interval", "0.02", env=root.env)
    assert wait_for(lambda: daemon.metrics().get("gpu_utilization")) == 80


def test_a_rocm_process_has_memory_and_no_use_of_its_own(root, look):
    root.card("amd-vega56")
    bus = int(root.pci.split(":")[1], 16)
    root.put("sys/class/kfd/kfd/topology/nodes/1/gpu_id", "4711\n")
    root.put("sys/class/kfd/kfd/topology/nodes/1/properties", f"a 1\nlocation_id {bus << 8}\n")
    root.put("sys/class/kfd/kfd/proc/77/vram_4711", "1048576\n")
    root.put("sys/class/kfd/kfd/proc/78/vram_4711", "0\n")
    (process,) = look()()["processes"]
    assert (process["pid"], process["memory_bytes"], process["compute"]) == (77, 1 << 20, True)
    assert "utilization_ratio" not in process
