"""The Helm chart and the PyTorchJob patch, on a real API server.

No kubelet runs here, so `Kubelet` starts a pod's command as a process, with its volumes as folders.
"""

import base64
import json
import re
import shutil
import subprocess

import pytest
from harness import BUILD, ROOT, missing, need, need_root, wait_for
from kube_bed import POD_SPEC, started_bed

pytestmark = [pytest.mark.slow, pytest.mark.uninstrumented]

HELM = ROOT / ".venv-kube" / "helm" / "bin" / "helm"
DEPLOY = ROOT / "deploy"
MONITORS = """
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: servicemonitors.monitoring.coreos.com}
spec:
  group: monitoring.coreos.com
  scope: Namespaced
  names: {kind: ServiceMonitor, plural: servicemonitors}
  versions:
    - name: v1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
"""


@pytest.fixture(scope="module")
def kube():
    if not HELM.exists():
        missing("Helm (installed by scripts/setup)")
    with started_bed() as bed:
        bed.kubectl("create", "-f", "-", input=MONITORS)
        bed.install_crds()
        bed.namespace("ops")
        bed.namespace("ml")
        helm(bed, "install", "--set", "serviceMonitor.enabled=true")
        yield bed


def helm(kube, verb, *flags):
    argv = [HELM, verb, "jobmeter", DEPLOY / "helm" / "jobmeter", "-n", "ops", *flags]
    env = kube.env | {"HELM_CACHE_HOME": str(kube.folder / "helm")}
    done = subprocess.run(argv, env=env, text=True, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def get(kube, kind, name, namespace="ops"):
    return json.loads(kube.kubectl("get", "-n", namespace, kind, name, "-o", "json"))


def token_of(kube):
    return base64.b64decode(get(kube, "secret", "jobmeter")["data"]["token"]).decode()


class Kubelet:
    def __init__(self, jm, kube, node):
        self.jm, self.kube, self.node = jm, kube, node

    def volume(self, pod, volume):
        if "hostPath" in volume:
            folder = self.jm.folder / self.node / volume["hostPath"]["path"][1:]
        else:
            folder = self.jm.folder / "pods" / pod / volume["name"]
        folder.mkdir(parents=True, exist_ok=True)
        if "secret" in volume:
            (folder / "token").write_text(token_of(self.kube))
        if "configMap" in volume:
            for name, text in get(self.kube, "cm", volume["configMap"]["name"])["data"].items():
                (folder / name).write_text(text)
        return folder

    def prepare(self, pod, spec, container, fields=None):
        """Returns the container's words and variables, and what maps its paths to folders."""
        volumes = {volume["name"]: volume for volume in spec["volumes"]}
        mounts = {
            mount["mountPath"]: self.volume(pod, volumes.get(mount["name"], mount))
            for mount in container["volumeMounts"]
        }
        mounts["/host"] = self.jm.folder / self.node
        paths = "|".join(sorted(mounts, key=len, reverse=True))
        env, fields = {}, {"spec.nodeName": self.node} | (fields or {})

        def expand(text):
            text = re.sub(rf"(?<![\w/])({paths})(?![\w-])", lambda m: str(mounts[m[1]]), text)
            return re.sub(r"\$\((\w+)\)", lambda found: env[found[1]], text)

        for item in container.get("env", []):
            field = item.get("valueFrom", {}).get("fieldRef", {}).get("fieldPath")
            env[item["name"]] = fields[field] if field else expand(item["value"])
        words = container.get("command", []) + container.get("args", [])
        return [expand(word) for word in words], env, expand

    def serve(self, serve, kind, name, *flags, env=None):
        spec = get(self.kube, kind, name)["spec"]["template"]["spec"]
        words, own_env, expand = self.prepare(f"{name}-{self.node}", spec, spec["containers"][0])
        assert words[:2] == ["serve", "--config"]
        config = self.jm.folder / words[2]
        config.write_text(expand(config.read_text()))
        daemon = serve(*words[1:], "--period", "0.05", *flags, env=own_env | (env or {}))
        daemon.headers = {"Authorization": f"Bearer {token_of(self.kube)}"}
        return daemon


@pytest.fixture
def cluster(jm, kube, serve):
    """The chart's root, as its own service account, and its daemon on two nodes."""
    account = jm.folder / "account"
    account.mkdir()
    (account / "token").write_text(kube.kubectl("create", "token", "-n", "ops", "jobmeter-root"))
    (account / "namespace").write_text("ops")
    shutil.copy(kube.ca, account / "ca.crt")
    env = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(kube.port)}
    flags = ["--kubernetes-account-dir", account]
    root = Kubelet(jm, kube, "n1").serve(serve, "sts", "jobmeter-root", *flags, env=env)
    nodes = {
        name: Kubelet(jm, kube, name).serve(serve, "ds", "jobmeter-node", "--join", root.url)
        for name in ("n1", "n2")
    }
    wait_for(lambda: root.metrics().get("common_operator_is_leader") == 1, seconds=60)
    wait_for(lambda: all("in the tree of" in node.log for node in nodes.values()))
    return root, nodes


def test_the_api_server_takes_the_chart_and_an_upgrade_keeps_its_token(kube):
    token = token_of(kube)
    helm(kube, "upgrade", "--reuse-values", "--set", "service.name=gateway")
    assert get(kube, "service", "gateway")["spec"]["ports"][0]["port"] == 9091
    assert token_of(kube) == token
    values = (
        "service.name=pushgateway,node.podSeries=true,node.runtimeClassName=nvidia,"
        "root.anonymous=null,root.storage.className=fast,existingTokenSecret=mine,"
        "root.moreKinds[0].apiGroups={ray.io},root.moreKinds[0].resources={rayjobs},"
        "serviceMonitor.enabled=true,serviceMonitor.labels.release=a"
    )
    rendered = helm(kube, "template", "--set", values).replace("jobmeter-", "other-")
    kube.kubectl("create", "--dry-run=server", "--validate=strict", "-f", "-", input=rendered)

    node = get(kube, "ds", "jobmeter-node")["spec"]["template"]["spec"]
    assert "gpu" not in json.dumps(node["containers"][0]["resources"])
    assert node["automountServiceAccountToken"] is False
    rules = get(kube, "clusterrole", "ops-jobmeter-root")["rules"]
    assert {verb for rule in rules for verb in rule["verbs"]} == {"list", "watch"}
    assert not {"*", "secrets"} & {name for rule in rules for name in rule["resources"]}


def test_the_patched_job_and_a_push_count_once_under_the_charts_account(jm, kube, cluster):
    need_root()
    root, nodes = cluster
    image = jm.folder / "image"
    jm.execute(DEPLOY / "kubernetes" / "build-image", image, BUILD)
    script = "import jobmeter, sys; jobmeter.counter('n_total').add(1); sys.exit(int(sys.argv[1]))"
    container = {"name": "pytorch", "image": "none", "command": ["python3", "-c", script]}
    replicas = {"replicas": 1, "template": {"spec": {"containers": [container]}}}
    plain = {
        "apiVersion": "kubeflow.org/v1",
        "kind": "PyTorchJob",
        "metadata": {"name": "gpt", "namespace": "ml"},
        "spec": {"pytorchReplicaSpecs": {"Master": replicas, "Worker": replicas}},
    }
    patched = patch(jm, json.dumps(plain)).stdout
    assert patch(jm, patched).stdout == patched
    kube.kubectl("create", "-f", "-", input=patched)
    job = get(kube, "pytorchjob", "gpt", "ml")

    pods = []
    for rank, (role, replica) in enumerate(job["spec"]["pytorchReplicaSpecs"].items()):
        spec, name = replica["template"]["spec"], f"gpt-{role.lower()}-0"
        kube.create("Pod", name, owner=job, spec=POD_SPEC | spec | {"nodeName": f"n{rank + 1}"})
        kubelet = Kubelet(jm, kube, f"n{rank + 1}")
        words, _, _ = kubelet.prepare(name, spec, spec["initContainers"][0])
        jm.execute(*[word.replace("/opt/jobmeter", str(image)) for word in words])
        fields = {
            "metadata.namespace": "ml",
            "metadata.labels['training.kubeflow.org/job-name']": "gpt",
        }
        words, env, expand = kubelet.prepare(name, spec, spec["containers"][0], fields)
        env |= {"RANK": str(rank), "WORLD_SIZE": "2", "PET_NNODES": "2"}
        pods.append((words, env | {"JOBMETER_RUNTIME_DIR": expand("/run/jobmeter")}))
    for status in (1, 0):
        started = [
            jm.spawn(need("unshare"), "-pf", "--mount-proc", *words, status, env=env)
            for words, env in pods
        ]
        assert [(*pod.communicate(), pod.returncode) for pod in started] == [("", "", status)] * 2

    root.headers, token = {}, root.headers
    root.request(
        "PUT", "/metrics/job/old", "# TYPE pushed_total counter\npushed_total 7\n", status=200
    )
    root.get("/api/v1/jobs", 401)
    (monitor,) = get(kube, "servicemonitor", "jobmeter-node")["spec"]["endpoints"]
    assert "__param_node" in [rule["targetLabel"] for rule in monitor["relabelings"]]

    def scraped(name):
        pages = [root.metrics()] + [node.metrics(f"?node={key}") for key, node in nodes.items()]
        return [value for page in pages for key, value in page.items() if key.split("{")[0] == name]

    wait_for(lambda: sum(scraped("n_total")) == 4 and sum(scraped("created_pods_total")) == 2)
    assert scraped("pushed_total") == [7]
    assert len(scraped("jobmeter_node_memory_size_bytes")) == 2
    root.headers = token
    assert not root.get("/api/v1/kubernetes").json().get("troubles")
    assert "permission" not in root.log

    def report():
        value = root.get("/api/v1/jobs/ml%2Fgpt").json()
        return value["counters"].get("n_total") == 4 and len(value.get("ranks", [])) == 2 and value

    assert [(rank["rank"], rank["host"]) for rank in wait_for(report)["ranks"]] == [
        (0, "n1"),
        (1, "n2"),
    ]
    assert [step["state"] for step in report()["steps"]] == ["failed", "completed"]


def test_the_image_has_every_library_that_jobmeter_links_or_loads(jm):
    image = jm.folder / "image"
    jm.execute(DEPLOY / "kubernetes" / "build-image", image, BUILD)
    for program in (image / "bin" / "jobmeter", *image.glob("**/_[rl]*.abi3.so")):
        for line in jm.execute("ldd", program).stdout.splitlines():
            assert str(image) in line or re.search(r"lib[cm]\.so|linux", line), (program, line)
    content = (image / "bin" / "jobmeter").read_bytes().decode("latin1")
    loaded = set(re.findall(r"/usr/lib/[\w-]+/(lib[\w.-]+?)\.so\.\d+", content))
    packages = re.findall(r"\blib[\w.-]+", (ROOT / "Dockerfile").read_text())
    assert len(loaded) > 5
    for name in loaded:
        stem = name.replace("_", "-").replace("libcrypto", "libssl")
        assert any(package.startswith(stem) for package in packages), name


def patch(jm, text, status=0):
    script = DEPLOY / "kubernetes" / "pytorchjob.jq"
    return jm.execute(need("jq"), "--arg", "image", "j", "-f", script, input=text, status=status)


def test_the_patch_asks_for_a_command_and_a_broken_copy_still_runs_the_job(jm):
    pod = {"template": {"spec": {"containers": [{"name": "pytorch"}]}}}
    job = {"kind": "PyTorchJob", "spec": {"pytorchReplicaSpecs": {"Worker": pod}}}
    assert "entry point" in patch(jm, json.dumps(job), status=5).stderr
    (jm.folder / "bin").mkdir()
    alone = shutil.copy(DEPLOY / "kubernetes" / "pod-run", jm.folder / "bin")
    assert "unmeasured" in jm.execute(alone, "sh", "-c", "exit 3", status=3).stderr
