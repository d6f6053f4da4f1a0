"""`jobmeter serve` against a real API server. Each test has its own namespace and Lease."""

import base64
import json
import re
import signal
import sys
import time

import pytest
from clouds import openssl
from dashboards import Prometheus
from gpu_jobs import Job
from harness import BUILD, ROOT, wait_for
from kube_bed import POD_SPEC, condition, path_of, started_bed
from test_pods import Host

PATIENCE = 90
LIFECYCLE = [
    "created_pods",
    "restarted_pods",
    "deleted_pods",
    "failed_pods",
    "created_jobs",
    "deleted_jobs",
    "completed_jobs",
    "restarted_jobs",
    "pending_jobs",
    "failed_jobs",
    "succeeded_service_creations",
    "failed_service_creations",
    "restarted_service_creations",
    "service_patches",
    "deleted_services",
    "created_pod_disruption_policies",
    "deleted_pod_disruption_policies",
    "created_pod_groups",
    "deleted_pod_groups",
]


@pytest.fixture(scope="module")
def kube():
    with started_bed() as bed:
        bed.install_crds()
        yield bed


@pytest.fixture
def space(kube, request):
    return kube.namespace(re.sub("[^a-z0-9]+", "-", request.node.name.lower())[5:45].strip("-"))


@pytest.fixture
def watch(kube, serve, space):
    """watch(*flags) starts a replica, and with `leads` waits until it counts."""

    def start(*flags, kubeconfig=kube.kubeconfig, leads=True):
        flags += ("--kubeconfig", kubeconfig) if kubeconfig else ()
        lease = ("--kubernetes-lease", f"{space}/jobmeter", "--kubernetes-namespace", space)
        daemon = serve("--period", "0.2", *lease, *flags)
        if leads:
            until(lambda: is_leader(daemon))
        return daemon

    return start


def until(holds):
    return wait_for(lambda: holds() or time.sleep(0.05), PATIENCE)


def is_leader(daemon):
    return daemon.metrics()["common_operator_is_leader"] == 1


def counts(daemon, kind="PyTorchJob"):
    """The lifecycle series that are not 0."""
    pattern = re.compile(rf'(\w+)_total\{{kind="{kind}",namespace="[^"]*"\}}')
    found = ((pattern.fullmatch(key), value) for key, value in daemon.metrics().items())
    return {match[1]: value for match, value in found if match and value}


def expect(daemon, kind="PyTorchJob", **wanted):
    try:
        until(lambda: counts(daemon, kind) == wanted)
    finally:
        assert counts(daemon, kind) == wanted, daemon.log


def state(daemon, query=""):
    return daemon.get("/api/v1/kubernetes" + query).json()


def report(daemon, job_id, holds=lambda _: True):
    def ask():
        reply = daemon.get("/api/v1/jobs/" + job_id.replace("/", "%2F"), status=None)
        return reply.status == 200 and holds(reply.json()) and reply.json()

    return until(ask)


def pytorch_job(kube, space, name="train", workers=2):
    spec = {"pytorchReplicaSpecs": {"Worker": {"replicas": workers}}}
    return kube.create("PyTorchJob", name, space, spec=spec)


def worker(kube, job, index, node=None):
    labels = {
        "training.kubeflow.org/replica-type": "worker",
        "training.kubeflow.org/replica-index": str(index),
    }
    return kube.pod(f"{job['metadata']['name']}-worker-{index}", job, node, labels)


def run(kube, pod):
    kube.status(pod, phase="Running", conditions=[condition("Ready")])
    return pod


def kill(kube, pod, code, reason):
    ended = {"name": "main", "state": {"terminated": {"exitCode": code, "reason": reason}}}
    kube.status(
        pod, phase="Failed", conditions=[condition("Ready", "False")], containerStatuses=[ended]
    )


def node(kube, name, pool):
    status = {"conditions": [condition("Ready")]}
    return kube.create("Node", name, labels={"cloud.google.com/gke-nodepool": pool}, status=status)


def test_every_lifecycle_series(kube, space, watch):
    run(kube, worker(kube, pytorch_job(kube, space, "earlier"), 0))
    daemon = watch()
    labels = f'{{kind="PyTorchJob",namespace="{space}"}}'
    assert {daemon.metrics()[f"{name}_total{labels}"] for name in LIFECYCLE} == {0}

    job, doomed, _ = (pytorch_job(kube, space, name) for name in ("train", "doomed", "waits"))
    kube.create("Pod", "of-no-job", space, spec=POD_SPEC)
    first, second = (run(kube, worker(kube, job, index)) for index in range(2))
    kube.status(second, containerStatuses=[{"name": "main", "restartCount": 2}])
    kill(kube, first, 1, "Error")
    kube.patch(first, {"metadata": {"labels": {"touched": "again"}}})
    kube.delete(first)
    kube.status(job, conditions=[condition("Restarting")])
    worker(kube, job, 0)
    kube.status(job, conditions=[condition("Running")])
    headless = {"clusterIP": "None"}
    kube.delete(kube.create("Service", "s", owner=job, spec=headless))
    kube.create("Service", "s", owner=job, spec=headless)
    stray = kube.create("Service", "stray", space, spec=headless)
    kube.patch(stray, {"metadata": {"ownerReferences": second["metadata"]["ownerReferences"]}})
    kube.delete(kube.create("PodDisruptionBudget", "b", owner=job, spec={"minAvailable": 1}))
    kube.delete(kube.create("PodGroup", "train", owner=job))
    about = second["metadata"]["ownerReferences"][0] | {"namespace": space}
    event = kube.create("Event", "e", space, involvedObject=about, reason="FailedCreateService")
    kube.patch(event, {"count": 3})
    kube.create("Event", "other", space, involvedObject=about, reason="SuccessfulCreateService")
    kube.status(job, conditions=[condition("Succeeded")])
    kube.status(job, completionTime="2030-01-01T00:00:00Z")
    kube.status(doomed, conditions=[condition("Failed")])
    kube.delete(doomed)
    wanted = dict.fromkeys(LIFECYCLE, 1) | {"created_jobs": 3, "created_pods": 3}
    wanted |= {"restarted_pods": 3, "succeeded_service_creations": 2}
    expect(daemon, **wanted | {"failed_service_creations": 3})

    until(lambda: state(daemon)["job_count"] == 3)
    page = state(daemon, "?limit=2")
    rest = state(daemon, f"?limit=2&after={page['next']}")
    assert [job["name"] for job in page["jobs"] + rest["jobs"]] == ["waits", "train", "earlier"]
    assert (page["job_count"], page["troubles"], "next" in rest) == (3, [], False)
    assert [job["name"] for job in state(daemon, "?state=completed")["jobs"]] == ["train"]
    daemon.get("/api/v1/kubernetes?state=odd", status=400)


def test_pods_count_for_the_topmost_job(kube, space, watch):
    daemon = watch()
    spec = {"parallelism": 2, "completions": 2, "completionMode": "Indexed"}
    spec["template"] = {"spec": POD_SPEC}
    jobs = [{"name": "node", "replicas": 1, "template": {"spec": spec}}]
    train = kube.create("TrainJob", "t", space)
    jobset = kube.create("JobSet", "t", owner=train, spec={"replicatedJobs": jobs})
    kube.create("Job", "t-node-0", owner=jobset, spec=spec)
    kube.create("Job", "plain", space, spec=spec)
    expect(daemon, "TrainJob", created_jobs=1, pending_jobs=1, created_pods=2)
    expect(daemon, "Job", created_jobs=1, pending_jobs=1, created_pods=2)
    for pod in kube.call("GET", f"/api/v1/namespaces/{space}/pods")["items"]:
        pod |= {"apiVersion": "v1", "kind": "Pod"}
        if pod["metadata"]["name"].startswith("plain"):
            kube.status(pod, phase="Succeeded")
        else:
            run(kube, pod)
    kube.status(jobset, replicatedJobsStatus=[{"name": "node", "ready": 1}])
    expect(daemon, "Job", created_jobs=1, completed_jobs=1, created_pods=2)
    labels = f'{{jobid="{space}/t",kind="TrainJob",name="t",namespace="{space}"}}'
    assert until(lambda: daemon.metrics()["scheduling_goodput" + labels]) < 1
    kube.status(jobset, restarts=2)
    expect(daemon, "TrainJob", created_jobs=1, created_pods=2, restarted_jobs=2)
    assert counts(daemon, "JobSet") == {}
    assert report(daemon, f"{space}/plain", lambda r: r["job"]["state"] == "completed")


def test_a_job_has_a_report_with_its_restarts_and_their_causes(kube, space, watch, jm):
    nodes = [node(kube, f"report-{i}", "report") for i in range(2)]
    daemon = watch()
    job, name = pytorch_job(kube, space), f"{space}/train"
    assert report(daemon, name)["job"]["pending"]
    assert "waits for its pods" in jm("report", name).stdout
    pods = [run(kube, worker(kube, job, i, f"report-{i}")) for i in range(2)]

    def wait_for_attempt(number):
        report(daemon, name, lambda r: r["job"]["attempts"] == number and "pending" not in r["job"])

    def replace(index, number, host):
        kube.delete(pods[index])
        report(daemon, name, lambda r: r["job"]["attempts"] == number)
        pods[index] = run(kube, worker(kube, job, index, host))
        wait_for_attempt(number)

    wait_for_attempt(1)
    kill(kube, pods[0], 137, "OOMKilled")
    replace(0, 2, "report-0")
    # The record outlasts the daemon.
    daemon.stop()
    until(lambda: is_leader(daemon.start() if daemon.process.returncode is not None else daemon))
    preempted = condition("DisruptionTarget", reason="PreemptionByScheduler", message="for vip")
    kube.status(pods[1], conditions=[condition("Ready"), preempted])
    replace(1, 3, "report-1")
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": pods[0]["metadata"]}
    kube.call("POST", path_of(pods[0]) + "/eviction", eviction)
    replace(0, 4, "report-0")
    kube.status(nodes[1], conditions=[condition("Ready", "Unknown")])
    report(daemon, name, lambda r: r["job"]["attempts"] == 5)
    metrics, pool = daemon.metrics(), '{node_pool="report"'
    assert metrics[f'jobmeter_node_pool_interruptions_total{pool},reason="unreachable"}}'] == 1
    assert metrics[f"jobmeter_node_pool_available{pool}}}"] == 0
    replace(1, 5, "report-0")
    kube.status(nodes[1], conditions=[condition("Ready")])
    kube.status(job, conditions=[condition("Succeeded")])

    done = report(daemon, name, lambda r: r["job"]["state"] == "completed")
    reasons = ["out_of_memory", "preempted", "preempted", "node_lost", "completed"]
    assert [attempt["end_reason"] for attempt in done["attempts"]] == reasons
    found = {finding["cause"]: finding for finding in done["findings"]}
    assert set(found) == {"out_of_memory", "preempted", "node_lost"}
    assert (found["out_of_memory"]["host"], found["node_lost"]["host"]) == ("report-0", "report-1")
    goodput, queued = done["goodput"], [a["queued_seconds"] for a in done["attempts"]]
    assert min(queued) > 0 and goodput["pending_seconds"] == pytest.approx(sum(queued), abs=1e-3)
    assert goodput["disruptions"] == 4
    parts = goodput["productive_seconds"] + sum(goodput["badput_seconds"].values())
    assert parts == pytest.approx(goodput["elapsed_seconds"], abs=1e-3)
    assert json.loads(jm("goodput", name, "--json").stdout) == goodput
    assert "with 4 restarts" in " ".join(jm("report", name).stdout.split())
    (pool,) = until(lambda: [p for p in state(daemon)["node_pools"] if p["recoveries"]])
    assert (pool["name"], pool["available"], pool["interruptions"]) == ("report", True, 1)
    assert 0 < pool["availability"] < 1


def test_what_runs_in_the_pods_joins_the_same_job(kube, space, watch, jm):
    daemon = watch()
    job, name = pytorch_job(kube, space, workers=1), f"{space}/train"
    steps = (
        "import jobmeter, os, time\nfor i in range(3):\n with jobmeter.step(i): time.sleep(.05)\n"
    )
    env = {"JOBMETER_KUBERNETES_JOB": name, "PYTHONPATH": str(BUILD / "python")}
    for attempt, (end, status) in enumerate([("os.kill(os.getpid(), 9)", -9), ("", 0)], 1):
        pod = run(kube, worker(kube, job, 0))
        report(daemon, name, lambda r: "pending" not in r["job"])
        jm("run", "--quiet", "--", sys.executable, "-c", steps + end, env=env, status=status)
        if attempt == 1:
            kill(kube, pod, 137, "OOMKilled")
            kube.delete(pod)
            report(daemon, name, lambda r: "pending" in r["job"])
    kube.status(job, conditions=[condition("Succeeded")])
    done = report(daemon, name, lambda r: r["kubernetes"]["state"] == "completed")
    assert [attempt["end_reason"] for attempt in done["attempts"]] == ["out_of_memory", "completed"]
    assert "out_of_memory" in [finding["cause"] for finding in done["findings"]]
    goodput = done["goodput"]
    assert (goodput["disruptions"], goodput["max_productive_step"]) == (1, 2)
    assert 0 < goodput["queued_seconds"] <= goodput["pending_seconds"]


@pytest.mark.slow
def test_nothing_counts_twice_across_restarts_and_a_relist(kube, space, watch):
    daemon = watch("--kubernetes-lease-duration", "3s")
    job = pytorch_job(kube, space)
    # More than one page of a list.
    pods = [worker(kube, job, index) for index in range(205)]
    kill(kube, pods[0], 1, "Error")
    expect(daemon, created_jobs=1, created_pods=205, failed_pods=1)

    # It falls behind, so the restarted server answers its watch with 410 Gone.
    daemon.process.send_signal(signal.SIGSTOP)
    kube.down("kube-apiserver")
    kube.up()
    kube.delete(pods[1])
    worker(kube, job, 1)
    kill(kube, pods[2], 1, "Error")
    kube.down("kube-apiserver")
    daemon.process.send_signal(signal.SIGCONT)
    until(lambda: state(daemon)["troubles"])
    assert not is_leader(daemon) and counts(daemon)["created_pods"] == 205
    kube.up()
    more = {"failed_pods": 2, "deleted_pods": 1, "restarted_pods": 1}
    expect(daemon, created_jobs=1, created_pods=206, **more)
    assert daemon.metrics()['jobmeter_daemon_kubernetes_lists_total{resource="pods"}'] > 1

    daemon.kill()
    daemon.start()
    until(lambda: is_leader(daemon))
    worker(kube, job, 300)
    expect(daemon, created_pods=1)


@pytest.mark.slow
def test_a_new_leader_counts_from_zero(kube, space, watch):
    brief = ("--kubernetes-lease-duration", "4s")
    first = watch("--name", "a", *brief)
    second = watch("--name", "b", *brief, leads=False)
    job = pytorch_job(kube, space)
    run(kube, worker(kube, job, 0))
    expect(first, created_jobs=1, created_pods=1)
    until(lambda: state(second)["jobs"])
    assert not is_leader(second) and counts(second) == {}

    # The old leader wakes to events that are no longer its own.
    first.process.send_signal(signal.SIGSTOP)
    until(lambda: is_leader(second))
    worker(kube, job, 1)
    expect(second, created_pods=1)
    first.process.send_signal(signal.SIGCONT)
    until(lambda: not (seen := counts(first)) or seen["created_pods"] > 1)
    assert not is_leader(first) and counts(first) == {}

    second.stop()
    lease = kube.call("GET", f"/apis/coordination.k8s.io/v1/namespaces/{space}/leases/jobmeter")
    assert not lease["spec"].get("holderIdentity", "").startswith("b_")
    until(lambda: is_leader(first))
    worker(kube, job, 2)
    expect(first, created_pods=1)


def test_a_successor_does_not_wait_and_ends_what_is_gone(kube, space, watch):
    long = ("--kubernetes-lease-duration", "1h")
    first = watch("--name", "a", *long)
    gone = pytorch_job(kube, space, "gone")
    report(first, f"{space}/gone")
    first.kill()
    kube.delete(gone)
    second = watch("--name", "b", *long)
    pytorch_job(kube, space)
    expect(second, created_jobs=1, pending_jobs=1)
    report(second, f"{space}/gone", lambda r: r["job"].get("state") == "killed")


def grant(kube, name, rules, subject):
    kube.create("ClusterRole", name, rules=rules)
    reference = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": name}
    kube.create("ClusterRoleBinding", name, roleRef=reference, subjects=[subject])


def documented_rules(kube):
    block = re.search(r"# A ClusterRole\n(.*?)```", (ROOT / "docs/kubernetes.md").read_text(), re.S)
    role = "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: x}\n"
    flags = ("create", "--dry-run=server", "-ojson", "-f-")
    return json.loads(kube.kubectl(*flags, input=f"{role}rules:\n{block[1]}"))["rules"]


@pytest.mark.slow
def test_a_pods_account_with_a_missing_permission_and_a_new_token(kube, space, watch, jm):
    rules = documented_rules(kube)
    rules[0]["resources"].remove("pods")
    everyone = {"kind": "Group", "name": f"system:serviceaccounts:{space}"}
    folder = jm.folder / "account"
    folder.mkdir()
    (folder / "ca.crt").write_bytes(kube.ca.read_bytes())

    def issue(name):
        account = kube.create("ServiceAccount", name, space)
        reply = kube.call("POST", path_of(account) + "/token", {"spec": {}})
        (folder / "token").write_text(reply["status"]["token"])
        return account

    old = issue("old")
    jm.env |= {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(kube.port)}
    daemon = watch("--kubernetes", "--kubernetes-account-dir", folder, kubeconfig=None, leads=False)
    until(lambda: state(daemon)["synced"])
    assert all(f'resources: ["{name}"]' in daemon.log for name in ("leases", "pods", "jobsets"))
    assert not is_leader(daemon)
    grant(kube, space, rules, everyone)
    until(lambda: is_leader(daemon))
    (trouble,) = state(daemon)["troubles"]
    assert "no permission to list pods" in trouble and trouble in daemon.log
    issue("new")
    kube.delete(old)
    job = pytorch_job(kube, space)
    worker(kube, job, 0)
    expect(daemon, created_jobs=1, pending_jobs=1)

    # Only the new token can use the rule, which is added as it was printed.
    rule = json.loads(re.sub(r"(\w+):", r'"\1":', trouble[trouble.index("{") :]))
    grant(
        kube, space + "-more", [rule], {"kind": "ServiceAccount", "name": "new", "namespace": space}
    )
    expect(daemon, created_jobs=1, pending_jobs=1, created_pods=1)


def test_a_kind_from_the_config_is_picked_up_when_it_appears(kube, space, watch, jm):
    config = jm.folder / "config.yaml"
    config.write_text(
        "kubernetes-kinds:\n"
        "  - {kind: RayJob, group: ray.io, state: status.jobStatus, completed: [SUCCEEDED]}\n"
    )
    daemon = watch("--config", config)
    assert {"name": "rayjobs.ray.io", "state": "absent"} in state(daemon)["resources"]
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": "ray.io",
        "scope": "Namespaced",
        "names": {"kind": "RayJob", "plural": "rayjobs"},
    }
    spec["versions"] = [{"name": "v1beta7", "served": True, "storage": True, "schema": schema}]
    kube.create("CustomResourceDefinition", "rayjobs.ray.io", spec=spec)
    path = f"/apis/ray.io/v1beta7/namespaces/{space}/rayjobs"
    until(lambda: kube.request("GET", path)[0] == 200)
    body = {"apiVersion": "ray.io/v1beta7", "kind": "RayJob", "metadata": {"name": "r"}}
    job = kube.call("POST", path, body)
    kube.pod("head", job)
    kube.patch(job, {"status": {"jobStatus": "SUCCEEDED"}})
    expect(daemon, "RayJob", created_jobs=1, completed_jobs=1, created_pods=1)


def test_client_certificates_and_the_servers_name(kube, watch, jm):
    key, certificate = jm.folder / "me.key", jm.folder / "me.crt"
    new = ("req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes")
    signer = ("-CA", kube.ca, "-CAkey", kube.folder / "ca.key")
    made = openssl(
        *new, *signer, "-subj", "/O=system:masters/CN=me", "-keyout", key, "-out", certificate
    )
    made.check_returncode()

    def start(name, authority, leads=False, **more):
        cluster = {"server": kube.url, **more}
        cluster["certificate-authority-data"] = base64.b64encode(authority.read_bytes()).decode()
        user = {"client-certificate": "me.crt", "client-key": "me.key"}
        config = {
            "clusters": [{"name": "c", "cluster": cluster}],
            "users": [{"name": "u", "user": user}],
            "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
        }
        (jm.folder / name).write_text(json.dumps(config))
        return watch("--name", name, kubeconfig=jm.folder / name, leads=leads)

    assert state(start("good", kube.ca, leads=True))["troubles"] == []
    for daemon in (
        start("stranger", certificate),
        start("misnamed", kube.ca, **{"tls-server-name": "other.example"}),
    ):
        assert "not trusted" in until(lambda d=daemon: state(d)["troubles"])[0]
        assert not state(daemon)["synced"]


@pytest.mark.slow
def test_every_query_of_the_dashboard_has_an_answer(kube, space, watch, jm, peer, nvml):
    (gpu,) = nvml.node(1)
    daemon = watch()
    prometheus = Prometheus(jm, peer, daemon.port)
    host = node(kube, "shown", "shown")
    job = pytorch_job(kube, space, workers=1)
    run(kube, worker(kube, job, 0, "shown"))
    pytorch_job(kube, space, "waits")
    in_pod = Job(jm, name=f"{space}/train")
    gpu.load(in_pod.pid)
    nvml.write()
    until(lambda: prometheus.values("proxy_runtime_goodput"))
    in_pod.finish()
    kube.status(host, conditions=[condition("Ready", "False")])
    kube.status(job, conditions=[condition("Failed")])
    prometheus.await_everything("kubernetes")
    prometheus.await_alerts("TrainingJobWaitsForPods", "TrainingJobFailed", "NodePoolUnavailable")
    kube.delete(host)


@pytest.mark.slow
def test_runtime_goodput_needs_every_gpu_of_the_job_in_use(kube, space, watch, nvml, tree, jm):
    host, jobs, gpus = Host(jm.folder / "host"), {}, nvml.node(3)
    for index, name in enumerate(["busy", "half", "half"]):
        job = jobs[name] = jobs.get(name) or pytorch_job(kube, space, name)
        uid = run(kube, worker(kube, job, index))["metadata"]["uid"]
        host.put(f"cg/kubepods/pod{uid}/{index:064x}/cgroup.procs", f"{4_000_000 + index}\n")
        host.put(f"cg/kubepods/pod{uid}/{index:064x}/cpu.stat", "usage_usec 1\n")
        gpus[index].load(4_000_000 + index, 0.9 if index < 2 else 0.05)
    nvml.write()
    pytorch_job(kube, space, "unmeasured")
    del jm.env["JOBMETER_NVML_LIBRARY"]
    root = watch()
    flags = ("--join", root.url, "--gpu-period", "0.05", *host.flags[:-2])
    tree.start("member", *flags, env=nvml.env)

    def shares():
        return {job["name"]: job.get("proxy_runtime_goodput") for job in state(root)["jobs"]}

    until(lambda: shares().get("busy"))
    assert (shares()["half"], shares()["unmeasured"]) == (0, None)
    labels = f'{{jobid="{space}/busy",kind="PyTorchJob",name="busy",namespace="{space}"}}'
    assert 0 < root.metrics()["proxy_runtime_goodput" + labels] < 1
