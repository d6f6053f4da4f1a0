"""Per-pod series. No kubelet runs here, so its cgroups and files are laid out by hand."""

import json
import os

import pytest
from gpus import MIB
from harness import wait_for

pytestmark = pytest.mark.threads

UIDS = ["0b9c1f2e-aaaa-4bbb-8ccc-00000000000" + digit for digit in "123"]
NET = """Inter-|   Receive                                                |  Transmit
 face |bytes    packets errs drop fifo frame compressed multicast|bytes    packets errs drop
    lo:     900       9    0    0    0     0          0         0      900       9    0    0
  eth0:12345678901     7    0    0    0     0          0         0     {}       8    0    0
"""
FOLDERS = {
    "cgroupfs": lambda qos, uid, id: f"kubepods/{qos}/pod{uid}/{id}".replace("//", "/"),
    "systemd": lambda qos, uid, id: (
        f"kubepods.slice/{qos and f'kubepods-{qos}.slice/'}kubepods-{qos and f'{qos}-'}"
        f"pod{uid.replace('-', '_')}.slice/cri-containerd-{id}.scope"
    ),
    "kind": lambda qos, uid, id: (
        f"kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-{qos or 'x'}.slice/"
        f"kubelet-kubepods-pod{uid.replace('-', '_')}.slice/crio-{id}.scope"
    ),
}


class Host:
    def __init__(self, root, driver="systemd", v2=True):
        self.root, self.driver, self.v2, self.count = root, driver, v2, 0
        self.put("proc/1/net/dev", NET.format(10**12))
        self.put("proc/diskstats", " 259       0 nvme0n1 1 2 3\n   8       0 sda 1 2 3\n")
        self.flags = ["--host-root", root, "--cgroup-root", root / "cg", "--pod-period", "0.02"]
        self.flags += ["--proc-root", root / "proc", "--period", "0.02"]

    def put(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)

    def container(self, pod, name, qos="", sent=None, pid=None):
        """Each has used 2.5 s and 700 bytes. Without `sent` it is on the host's network."""
        self.count += 1
        id, pid = f"{self.count:064x}", pid or 100 + self.count
        cgroup = FOLDERS[self.driver](qos, UIDS[pod], id)
        cpu = "cpu,cpuacct" if self.driver == "kind" else "cpuacct"
        v1 = {
            cpu + "/{}/cpuacct.usage": "2500000000\n",
            "memory/{}/memory.usage_in_bytes": "700\n",
            "memory/{}/memory.stat": "inactive_file 1\ntotal_inactive_file 200\n",
            "memory/{}/cgroup.procs": f"{pid}\n",
            "blkio/{}/blkio.io_service_time_recursive": "8:0 Read 5\n8:0 Write 250000000\nTotal 9",
            "unified/{}/cgroup.procs": f"{pid}\n",
        }
        v2 = {
            "{}/cpu.stat": "usage_usec 2500000\nuser_usec 1\n",
            "{}/memory.current": "700\n",
            "{}/memory.stat": "active_file 3\ninactive_file 200\n",
            "{}/cgroup.procs": f"{pid}\n",
        }
        for path, text in (v2 if self.v2 else v1).items():
            self.put("cg/" + path.format(cgroup), text)
        if name:
            self.put(f"var/log/containers/pod-{pod}_ml-team_{name}-{id}.log", "")
        self.put(f"proc/{pid}/net/dev", NET.format(sent))
        if sent is None:
            (self.root / f"proc/{pid}/net/dev").unlink()
            os.link(self.root / "proc/1/net/dev", self.root / f"proc/{pid}/net/dev")
        return f'id="/{cgroup}",name="{id}",namespace="ml-team",pod="pod-{pod}"'


def family(daemon, name):
    return {key: value for key, value in daemon.metrics().items() if key.startswith(name + "{")}


@pytest.mark.parametrize("v2", [False, True])
@pytest.mark.parametrize("driver", FOLDERS)
def test_each_container_counts_once_under_cadvisors_names(tmp_path, serve, driver, v2):
    host = Host(tmp_path / "host", driver, v2)
    sandbox = host.container(0, None, sent=40)
    main = 'container="py-torch",' + host.container(0, "py-torch", sent=40)
    host.container(1, "a", "burstable", sent=2)
    host.container(2, "on-host-network", "besteffort")
    for conmon in (host.root / "cg").glob(f"**/crio-{1:064x}.scope"):
        conmon.with_name(conmon.name.replace("crio", "crio-conmon")).mkdir()
    daemon = serve(*host.flags, "--pod-series")

    cpu = wait_for(lambda: family(daemon, "container_cpu_usage_seconds_total"))
    assert list(cpu.values()) == [2.5] * 4
    assert f'container_cpu_usage_seconds_total{{cpu="total",{sandbox}}}' in cpu
    metrics = daemon.metrics()
    assert metrics[f"container_memory_usage_bytes{{{main}}}"] == 700
    assert metrics[f"container_memory_working_set_bytes{{{main}}}"] == 500
    sent = family(daemon, "container_network_transmit_bytes_total")
    assert sorted(sent.values()) == [2, 40]
    assert all('interface="eth0",namespace="ml-team"' in key for key in sent)
    writes = family(daemon, "container_fs_write_seconds_total")
    assert list(writes.values()) == ([] if v2 else [0.25] * 4)
    assert all('device="/dev/sda"' in key for key in writes)


def test_they_are_a_setting_and_what_cannot_be_read_is_absent(jm, tmp_path, serve):
    host, config = Host(tmp_path / "host"), tmp_path / "config.yaml"
    host.container(0, "a")
    config.write_text("")
    daemon = serve(*host.flags, "--config", config)
    assert "container_" not in daemon.get("/metrics").text
    next(host.root.glob("**/memory.current")).write_text("max\n")
    config.write_text("pod-series: true\n")
    daemon.reload()
    wait_for(lambda: family(daemon, "container_cpu_usage_seconds_total"))
    assert "container_memory" not in daemon.get("/metrics").text
    (host.root / "cg").rename(host.root / "gone")
    wait_for(lambda: "container_" not in daemon.get("/metrics").text)


def test_a_gpu_is_its_pods_also_when_idle_and_split_when_shared(tmp_path, serve, nvml):
    idle, shared, by_variable, _free = nvml.node(4)
    host = Host(tmp_path / "host")
    for pod, name in enumerate(["idle", "big", "small"]):
        host.container(pod, name, pid=4_000_000 + pod)
    host.container(2, "monitor", pid=4_000_003)
    host.container(2, "newer", pid=4_000_004)
    host.put("proc/4000003/environ", "NVIDIA_VISIBLE_DEVICES=all\0")
    host.put("proc/4000004/environ", f"A=b\0NVIDIA_VISIBLE_DEVICES={by_variable.uuid}\0")
    shared.load(4_000_001, 0.6, 600 * MIB)
    shared.load(4_000_002, 0.2, 200 * MIB)
    nvml.write()
    entries = [
        {"PodUID": UIDS[0], "ContainerName": "idle", "DeviceIDs": {"0": [idle.uuid]}},
        {"PodUID": UIDS[1], "ContainerName": "big", "DeviceIDs": [f"{shared.uuid}::3"]},
    ]
    checkpoint = json.dumps({"Data": {"PodDeviceEntries": entries}, "Checksum": 1})
    host.put("var/lib/kubelet/device-plugins/kubelet_internal_checkpoint", checkpoint)
    daemon = serve(*host.flags, "--pod-series", "--gpu-period", "0.05")

    def by_container(name):
        found = family(daemon, name).items()
        return {key.split('container="')[1].split('"')[0]: value for key, value in found}

    used = {"idle": 0, "big": 0.6, "small": 0.2, "newer": 0}
    wait_for(lambda: by_container("jobmeter_pod_gpu_utilization_ratio") == pytest.approx(used))
    memory = "container_accelerator_memory_used_bytes"
    assert by_container(memory) == {"idle": 0, "big": 600 * MIB, "small": 200 * MIB, "newer": 0}
    assert any(
        key.startswith(f'{memory}{{acc_id="{idle.uuid}",container="idle"')
        and f'make="nvidia",model="{idle.name}"' in key
        for key in family(daemon, memory)
    )
