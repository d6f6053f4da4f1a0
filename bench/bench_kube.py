"""10,000 pods in 500 PyTorchJobs on a real API server, beside `kubectl get pods --watch -o json`.

Both watch from before the first pod. Each pod is created and turns ready, and one in twenty then
fails and is deleted. The daemon's figures are of all that it does, with a scrape every 15 s.
"""

from __future__ import annotations

import contextlib
import copy
import importlib
import re
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

from harness import JOBMETER, ROOT, Result, connect, cpu_seconds, environment, free_port, need

sys.path.append(str(ROOT / "tests" / "e2e"))
api: Any = importlib.import_module("kube_api")

JOBS, PODS_PER_JOB, NAMESPACES = 500, 20, 10
WRITERS = 4
SCRAPE_SECONDS = 15
MB = 1e6
CONTAINER = {
    "name": "pytorch",
    "image": "example.org/train:1",
    "command": ["torchrun", "train.py", "--config", "/etc/train/config.yaml"],
    "env": [{"name": f"SETTING_{i}", "value": "some-value-of-usual-length"} for i in range(12)],
    "resources": {"limits": {"cpu": "8", "memory": "64Gi", "nvidia.com/gpu": "1"}},
}


def make_job(bed: Any, number: int) -> None:
    kube = copy.copy(bed)
    kube.connection = None
    spec = {"pytorchReplicaSpecs": {"Worker": {"replicas": PODS_PER_JOB}}}
    job = kube.create("PyTorchJob", f"job-{number}", f"team-{number % NAMESPACES}", spec=spec)
    conditions = ["PodScheduled", "Initialized", "ContainersReady", "Ready"]
    for index in range(PODS_PER_JOB):
        labels = {"job-name": f"job-{number}", "replica-type": "worker", "replica-index": index}
        pod = kube.create(
            "Pod",
            f"job-{number}-worker-{index}",
            owner=job,
            labels={f"training.kubeflow.org/{key}": str(value) for key, value in labels.items()},
            spec={"containers": [CONTAINER], "nodeName": f"node-{number}-{index // 8}"},
        )
        kube.status(pod, phase="Running", conditions=[api.condition(name) for name in conditions])
    kube.status(pod, phase="Failed")
    kube.delete(pod)
    kube.connection.close()


def scrape(port: int) -> Counter[str]:
    """The sum of each whole-numbered family."""
    with contextlib.closing(connect(port)) as connection:
        connection.request("GET", "/metrics")
        text = connection.getresponse().read().decode()
    sums: Counter[str] = Counter()
    for name, value in re.findall(r"(?m)^(\w+)(?:\{.*\})? (\d+)$", text):
        sums[name] += int(value)
    return sums


def wait_until(holds: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + 300
    while not holds():
        if time.monotonic() > deadline:
            raise SystemExit(f"bench: {what}")
        time.sleep(1)


def peak_bytes(pid: int) -> int:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024


@contextlib.contextmanager
def running(*command: object, env: dict[str, str]) -> Iterator[subprocess.Popen[bytes]]:
    quiet: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([str(word) for word in command], env=env, **quiet) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextlib.contextmanager
def leading(scratch: Path, kube: Any) -> Iterator[tuple[int, int]]:
    """Yields a daemon's pid and port, once it has listed the cluster."""
    port = free_port()
    flags = ("--listen", f"127.0.0.1:{port}", "--kubeconfig", kube.kubeconfig)
    with running(JOBMETER, "serve", *flags, env=environment(scratch)) as daemon:
        wait_until(lambda: scrape(port)["common_operator_is_leader"] == 1, "the daemon never led")
        yield daemon.pid, port


def load(kube: Any, port: int) -> None:
    with ThreadPoolExecutor(WRITERS) as pool:
        jobs = [pool.submit(make_job, kube, number) for number in range(JOBS)]
        while wait(jobs, SCRAPE_SECONDS).not_done:
            scrape(port)
        for job in jobs:
            job.result()
    wanted = Counter(created_pods_total=JOBS * PODS_PER_JOB, created_jobs_total=JOBS)
    wanted.update(failed_pods_total=JOBS, deleted_pods_total=JOBS, restarted_pods_total=0)
    wait_until(lambda: scrape(port)["deleted_pods_total"] >= JOBS, "deletions were missed")
    counted = scrape(port)
    if any(counted[name] != value for name, value in wanted.items()):
        raise SystemExit(f"bench: counted { ({name: counted[name] for name in wanted}) }")
    print(f"  counted exactly: {dict(wanted)}", flush=True)


def measure(scratch: Path, kube: Any) -> list[Result]:
    kube.install_crds()
    for number in range(NAMESPACES):
        kube.namespace(f"team-{number}")
    kube.down("kube-scheduler", "kube-controller-manager")
    watch = (api.TOOLS / "kubectl", "get", "pods", "--all-namespaces", "--watch", "-o", "json")
    with leading(scratch, kube) as (pid, port), running(*watch, env=kube.env) as peer:
        load(kube, port)
        if peer.poll() is not None:
            raise SystemExit("bench: kubectl's watch ended early")
        ours, theirs, watching = cpu_seconds(pid), cpu_seconds(peer.pid), peak_bytes(pid)
    with leading(scratch, kube) as (pid, port):
        known = "jobmeter_kubernetes_job_interruptions"
        wait_until(lambda: scrape(port)[known] == JOBS, "the jobs' records were not carried on")
        listing = peak_bytes(pid)
    return [
        Result("CPU time", ours, "kubectl get pods --watch -o json", theirs, "s", 1),
        Result("peak memory while watching", watching / MB, "the limit", 40, "MB", 1),
        Result(
            "peak memory after a restart, listing it all", listing / MB, "the limit", 40, "MB", 1
        ),
    ]


def run(scratch: Path) -> list[Result]:
    need("etcd")
    if not (api.TOOLS / "kube-apiserver").exists():
        raise SystemExit("bench: .venv-kube is missing; run scripts/setup bench")
    kube = api.Kube(scratch / "bed")
    try:
        kube.up()
        return measure(scratch, kube)
    finally:
        kube.down()
