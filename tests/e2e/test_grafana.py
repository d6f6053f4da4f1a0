"""deploy/grafana: every query and rule, on a real Prometheus that scrapes real daemons.

Those about Kubernetes are in test_kubernetes.py, which has a control plane.
"""

import json
import os
import subprocess
import sys
import time

import pytest
from daemons import free_port
from dashboards import GRAFANA, RULES, Prometheus
from gpus import LOST, SOFTWARE_THERMAL
from harness import JOBMETER, Mpi, ml_python, need, wait_for

TRAINING = """
import torch
model = torch.nn.Linear(4, 1)
optimizer = torch.optim.SGD(model.parameters(), 0.1)
for batch in torch.utils.data.DataLoader(torch.ones(20, 4)):
    model(batch).sum().backward()
    optimizer.step()
"""


def test_the_dashboards_are_what_their_source_gives_and_the_rules_pass_promtool(jm):
    jm.execute(sys.executable, "-B", GRAFANA / "source/generate.py", jm.folder)
    kept = {path.name: path.read_text() for path in (GRAFANA / "dashboards").iterdir()}
    assert kept == {path.name: path.read_text() for path in jm.folder.glob("*.json")}
    jm.execute(need("promtool"), "check", "rules", "--lint-fatal", RULES)


def post_a_troubled_run(daemon):
    """Two hours, in which it restarts from step 0 after a long wait. Its data is slow to come."""
    start = time.time() - 7200
    entries = [{"job_start_time": start}, {"job_start_time": start + 6000}]
    for begin in (10, 6010):
        for n in range(119):
            now = start + begin + 10 * n
            entries += [
                {"step_count": n, "step_start_time": now},
                {"data_loading_start_time": now + 5},
                {"data_loading_end_time": now + 10},
            ]
    body = "".join(json.dumps(entry | {"job_name": "llm"}) + "\n" for entry in entries)
    daemon.request("POST", "/api/v1/jobs/llm/events", body, status=200)
    findings = daemon.get("/api/v1/jobs/llm").json()["findings"]
    assert [finding["cause"] for finding in findings] == ["data_loading"]


@pytest.mark.slow
def test_every_query_of_jobs_gpus_and_the_cluster_has_an_answer(jm, peer, tree, nvml, program):
    mpi, python = Mpi("openmpi"), ml_python()
    busy, hot, lost = nvml.node(3)
    no_gpus = {"JOBMETER_NVML_LIBRARY": "/absent"}
    flags = ("--period", "0.2", "--gpu-period", "0.2")
    root = tree.root = tree.start("root", *flags, env=no_gpus)
    probes = ("--probe", root.url + "/-/ready", "--probe", f"127.0.0.1:{free_port()}")
    member = tree.join("n1", *flags, *probes)
    tree.join("n2", *flags, env=no_gpus).kill()
    prometheus = Prometheus(jm, peer, root.port, member.port)

    post_a_troubled_run(root)
    run = (JOBMETER, "run", "--quiet", "-j")
    ranks = program("reducing_ranks.c", compiler=mpi.tool("mpicc"))
    env = member.env | {"NVIDIA_VISIBLE_DEVICES": busy.uuid}
    solver = jm.spawn(*run, "solver", "--", *mpi.launch(2), ranks, env=env, stdin=subprocess.PIPE)
    try:
        busy.load(os.getpid(), 0.5)
        hot.throttles = SOFTWARE_THERMAL
        hot.values["ecc_uncorrected_errors_total"] += 1
        nvml.fail(LOST, gpu=lost)
        jm.execute(*run, "net", "-e", "torch", "--", python, "-c", TRAINING, env=member.env)
        # A fault on the solver's GPU gives it a finding, however the machine is loaded.
        wait_for(lambda: any("jobmeter_job_gpu_held" in key for key in member.metrics()))
        busy.xid(119)
        nvml.write()
        prometheus.await_everything("goodput", "gpus", "mpi", "cluster")
    finally:
        solver.communicate()
    alerts = prometheus.await_alerts(
        "JobGoodputLow", "GpuLost", "GpuXid", "GpuThrottled", "NodeDown", "ProbeFailing"
    )
    assert "had Xid 119: " in alerts["GpuXid"]["annotations"]["summary"]

    # Both the root and its member have the job, which must count once.
    board = json.loads((GRAFANA / "dashboards/mpi.json").read_text())
    calls = next(panel for panel in board["panels"] if panel["title"] == "Calls")["targets"][0]
    counters = jm("report", "solver", "--json", env=member.env).stdout
    made = sum(n for key, n in json.loads(counters)["counters"].items() if "mpi_calls" in key)
    wait_for(lambda: prometheus.values(calls["expr"]) == [made])
    assert prometheus.values("sum(jobmeter_mpi_calls_total)")[0] > made
