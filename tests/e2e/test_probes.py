"""`serve --probe` on the service of examples/service, whose GPU is a stand-in."""

import contextlib
import json
import sys
from pathlib import Path

import pytest
from daemons import Server, free_port
from harness import ROOT, wait_for
from processes import has_ended
from shared_gpu import SharedGpu

QUICK = ("--period", "0.05", "--gpu-period", "0.05", "--probe-interval", "0.1")
QUICK += ("--disable-alert", "all")


class Service:
    def __init__(self, jm, gpu):
        self.jm, self.gpu, self.started = jm, gpu, []
        self.back_port, self.proxy = free_port(), Server(jm, free_port())
        self.back = self.start("back", self.back_port)
        self.front = self.start("front", self.proxy.port, self.back_port)
        self.url = self.proxy.url + "/heat"
        wait_for(self._answers)
        self.load = self.start("load", self.url)

    def _answers(self):
        with contextlib.suppress(OSError):
            return self.proxy.request("GET", "/heat").status == 200

    def start(self, *args, gpu=0):
        env = self.gpu.env | {"STAND_IN_GPU_INDEX": str(gpu)}
        script = ROOT / "examples/service/service.py"
        process = self.jm.spawn(sys.executable, script, *args, env=env, stdout=None, stderr=None)
        self.started.append(process)
        if args[0] in ("saturate", "fill"):
            wait_for((self.gpu.claims / f"{process.pid}.json").exists)
        return process

    def stop(self, process):
        process.kill()
        process.wait()

    def close(self):
        for process in self.started:
            self.stop(process)


@pytest.fixture
def service(jm, nvml_library):
    with (
        contextlib.closing(SharedGpu(jm.folder / "gpu", nvml_library)) as gpu,
        contextlib.closing(Service(jm, gpu)) as made,
    ):
        yield made


def configured(jm, *probes):
    path = jm.folder / "probes.yaml"
    path.write_text(json.dumps({"probes": probes}))
    return "--config", path


def probe(daemon, index=0):
    return daemon.get("/api/v1/probes").json()["probes"][index]


def problems(daemon, query="?state=open"):
    return daemon.get("/api/v1/problems" + query).json()["problems"]


def settle(daemon, pid):
    """Waits until the probe has seen that process behind it, and been well for a while since."""
    wait_for(lambda: pid in [place.get("pid") for place in probe(daemon)["behind"]])
    checks = probe(daemon)["checks"]
    wait_for(lambda: (it := probe(daemon))["state"] == "ok" and it["checks"] > checks + 10, 60)


def blamed(daemon, cause):
    def find():
        return [it for it in problems(daemon) if cause in [f["cause"] for f in it["findings"]]]

    (problem,) = wait_for(find, 60)
    assert len(problems(daemon)) == 1
    return problem


def gpu_findings(daemon):
    return [f for it in problems(daemon, "") for f in it["findings"] if f["scope"] == "gpu"]


@pytest.mark.slow
@pytest.mark.alone
def test_a_saturated_gpu_is_found_behind_the_proxy_and_outlasts_a_restart(jm, serve, service):
    daemon = serve(*QUICK, "--name", "n1", "--probe", service.url, env=service.gpu.nvml.env)
    settle(daemon, service.back.pid)
    hog = service.start("saturate")
    problem = blamed(daemon, "gpu_contention")
    (finding,) = problem["findings"]
    assert (problem["name"], problem["probe"]) == ("ProbeSlow", service.url)
    assert (finding["host"], finding["gpu"]) == ("n1", service.gpu.gpus[0].uuid)
    assert finding["process"] == {"pid": hog.pid, "name": "heat-saturate"}
    assert finding["lost_seconds"] > 0 and f"pid {hog.pid}" in finding["advice"]
    kinds = [link["kind"] for link in problem["chain"]]
    assert kinds == ["probe", "service", "service", "gpu", "process"]
    assert daemon.metrics()[f'jobmeter_probe_slow{{probe="{service.url}"}}'] == 1

    daemon.kill()
    text = " ".join(jm("problems").stdout.split())
    assert f"-> that calls pid {service.back.pid} (heat-back) on port {service.back_port}" in text
    assert f"Cause (gpu_contention): Another process took GPU 0 of n1: pid {hog.pid}" in text
    daemon.start()
    wait_for(lambda: probe(daemon)["checks"] > 2)
    assert blamed(daemon, "gpu_contention")["id"] == problem["id"]
    service.stop(hog)
    wait_for(lambda: not problems(daemon), 60)
    (closed,) = [it for it in problems(daemon, "") if it["id"] == problem["id"]]
    assert closed["end_reason"] == "cleared"
    assert closed["findings"][0]["process"]["pid"] == hog.pid


@pytest.mark.threads
def test_full_gpu_memory_is_found_on_another_node_of_the_tree(jm, tree, service):
    tokens = jm.folder / "tokens"
    tokens.write_text("0123456789abcdef\n")
    flags = (*QUICK, "--token-file", tokens)
    wanted = {"name": "heat", "url": service.url, "contains": "temperature"}
    upstreams = [f"gpu1:{service.back_port}", "stranger:80"]
    config = configured(jm, wanted | {"upstreams": upstreams})
    tree.root = tree.start("head", *flags, *config)
    tree.join("gpu1", *flags, env=service.gpu.nvml.env)
    daemons = [tree.root, tree.join("web1", *flags, *config)]
    for daemon in daemons:
        daemon.headers = {"Authorization": "Bearer 0123456789abcdef"}
        wait_for(lambda it=daemon: probe(it)["behind"][1].get("pid") == service.back.pid)
        settle(daemon, service.back.pid)
    hog = service.start("fill")
    for daemon in daemons:
        problem = blamed(daemon, "gpu_memory_exhausted")
        (finding,) = problem["findings"]
        assert problem["name"] == "ProbeFailing"
        assert problem["summary"] == "heat fails: status 502: Bad gateway"
        assert (finding["host"], finding["gpu_index"]) == ("gpu1", 0)
        assert finding["process"] == {"pid": hog.pid, "name": "heat-fill"}
        assert [gap["what"] for gap in problem["unchecked"]] == ["stranger"]
        assert probe(daemon)["points"][-1][1] is None


@pytest.mark.slow
@pytest.mark.alone
def test_busy_gpus_are_not_blamed_for_a_slow_proxy(jm, serve, service):
    # The probe's own requests must then show the way to the back end.
    service.stop(service.load)
    daemon = serve(*QUICK, "--probe", service.url, env=service.gpu.nvml.env)
    wait_for(lambda: len(probe(daemon)["behind"]) == 2)
    wait_for(lambda: probe(daemon)["state"] == "ok")
    # Both GPUs get busy at the very time. The service uses the first, but its time goes elsewhere.
    service.proxy.get("/delay/2")
    service.start("saturate")
    service.start("saturate", gpu=1)
    service.start("fill", gpu=1)
    (problem,) = wait_for(lambda: problems(daemon), 60)
    assert problem["name"] == "ProbeSlow"
    assert [gpu["utilization_ratio"] for gpu in daemon.get("/api/v1/gpus").json()["gpus"]] == [1, 1]
    assert gpu_findings(daemon) == []
    assert problem["chain"][-1]["text"].endswith("little of the time is spent there")

    service.stop(service.back)
    service.proxy.get("/delay/0")
    (problem,) = wait_for(lambda: problems(daemon, "?name=ProbeFailing"), 60)
    assert len(problems(daemon)) == 1
    assert problem["chain"][-1]["text"].startswith(f"nothing listens on port {service.back_port}")
    assert problems(daemon, "?name=ProbeSlow")[0]["end_reason"] == "superseded"
    assert gpu_findings(daemon) == []


def test_status_content_and_commands_are_checked(jm, serve, exporter):
    page = exporter("up 1\n")
    url = page.url.replace("//", "//me:secret@")
    stuck = "sleep 600 & echo $! >> sleepers; wait"
    checks = {
        "plain": ({"url": url, "contains": "up 1", "lacks": "down"}, None),
        "status": ({"url": url, "status": [204, "5xx"]}, "status 200: up 1"),
        "content": ({"url": url, "contains": "welcome"}, 'the reply lacks "welcome"'),
        "unwanted": ({"url": url, "lacks": "up"}, 'the reply has "up"'),
        "script": ({"command": ["echo", "logged in"], "contains": "logged in"}, None),
        "exit": ({"command": "echo a; echo no button >&2; exit 3"}, "exited with 3: no button"),
        "stuck": ({"command": stuck, "timeout": 0.5}, "the command did not end within"),
        "absent": ({"command": ["./absent"]}, "cannot run ./absent: No such file"),
    }
    config = configured(jm, *({"name": name} | spec for name, (spec, _) in checks.items()))
    daemon = serve("--probe-interval", "0.3", "--scrape", page.url, *config)
    for index, (name, (_, error)) in enumerate(checks.items()):
        state = wait_for(lambda index=index: (it := probe(daemon, index))["checks"] and it)
        assert error in state["error"] if error else "error" not in state, name
        assert daemon.metrics()[f'jobmeter_probe_up{{probe="{name}"}}'] == (not error)
    failing = {name for name, (_, error) in checks.items() if error}
    wait_for(lambda: {it["probe"] for it in problems(daemon)} == failing)
    assert "secret" not in daemon.get("/api/v1/probes").text + json.dumps(problems(daemon))
    (scrape,) = daemon.get("/api/v1/scrapes").json()["scrapes"]
    assert scrape["last_success_time"] > 0 and "error" not in scrape
    daemon.get("/api/v1/services?ports=80,x", status=400)

    before = probe(daemon)["checks"]
    configured(jm, {"name": "plain"} | checks["plain"][0])
    daemon.reload()
    assert probe(daemon)["checks"] >= before
    assert {it["end_reason"] for it in problems(daemon, "")} == {"probe_removed"}
    sleepers = [int(pid) for pid in Path(jm.folder, "sleepers").read_text().split()]
    wait_for(lambda: all(has_ended(pid) for pid in sleepers))


def test_a_mistake_in_a_probe_is_named_with_its_line(jm):
    path = jm.folder / "bad.yaml"
    path.write_text("probes:\n  - url: localhost:1\n    status: fine\n")
    assert "line 3: probes: status: give" in jm("serve", "--config", path, status=None).stderr
    assert "--probe" in jm("serve", "--probe", "ftp://x", status=2).stderr
