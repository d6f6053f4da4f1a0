"""What a daemon shows of the GPUs."""

import re

import processes
from harness import wait_for

QUICK = ("--period", "0.05", "--gpu-period", "0.02")


def shown(daemon, uuid):
    """{name without jobmeter_gpu_: value} of the series that have only that GPU's labels."""
    own = re.compile(rf'jobmeter_gpu_(\w+)\{{gpu="\d+",uuid="{uuid}"\}}')
    return {m[1]: value for key, value in daemon.metrics().items() if (m := own.fullmatch(key))}


def state(daemon):
    return daemon.get("/api/v1/gpus").json()


def listed(daemon):
    return {gpu["uuid"]: gpu for gpu in state(daemon)["gpus"]}


def tenants(daemon, gpu):
    """{pid: what is known of it}."""
    return {each["pid"]: each for each in listed(daemon).get(gpu.uuid, {}).get("processes", [])}


def readers(pid):
    below = processes.tree(pid)
    return [p for p in below if processes.name(p) == "jm-gpu" and not processes.has_ended(p)]


def eventually(read, expected, seconds=20):
    """Like wait_for, but shows the difference."""
    try:
        wait_for(lambda: read() == expected, seconds)
    except AssertionError:
        assert read() == expected
