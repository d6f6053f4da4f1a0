"""What nvidia-smi says, in the names and units of jobmeter's series."""

import re
import subprocess
import time

from gpu_captures import from_xml

PROFILED = {
    1: "engine_active_ratio",
    2: "sm_active_ratio",
    5: "tensor_active_ratio",
    10: "dram_active_ratio",
}


def ask(*arguments):
    """Nothing if it is missing or fails."""
    try:
        done = subprocess.run(
            ["nvidia-smi", *arguments], capture_output=True, text=True, timeout=60
        )
    except OSError:
        return ""
    return "" if done.returncode else done.stdout


def list_gpus():
    """[(UUID, its MIG instances' UUIDs)], by index."""
    blocks = re.split(r"(?m)^(?=GPU \d)", ask("-L"))
    found = (re.findall(r"\(UUID: (\S+)\)", block) for block in blocks)
    return [(uuids[0], uuids[1:]) for uuids in found if uuids]


def nvlink(uuid):
    text = ask("nvlink", "-i", uuid, "-gt", "d")
    counts = {
        name: re.findall(rf"Data {way}: (\d+) KiB", text)
        for name, way in (("nvlink_sent_bytes_total", "Tx"), ("nvlink_received_bytes_total", "Rx"))
    }
    return {name: sum(map(int, links)) * 1024 for name, links in counts.items() if links}


def profile(uuid):
    metrics = ",".join(map(str, PROFILED))
    row = ask("dmon", "-i", uuid, "-s", "p", "-c", "2", "--gpm-metrics", metrics).split()
    pairs = zip(PROFILED.values(), row[-len(PROFILED) :])
    return {name: float(text) / 100 for name, text in pairs if re.fullmatch(r"[\d.]+", text)}


def read(listing):
    """Every GPU and MIG instance, by UUID."""
    devices, instances = {}, dict(listing)
    for gpu in from_xml(ask("-q", "-x") or "<none/>", keep_uuids=True):
        devices[gpu.uuid] = gpu
        devices.update(zip(instances.get(gpu.uuid, []), gpu.instances))
    return devices


def watch(listing, seconds):
    end = time.monotonic() + seconds
    readings = [read(listing)]
    while time.monotonic() < end:
        time.sleep(0.1)
        readings.append(read(listing))
    return readings
