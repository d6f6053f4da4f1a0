"""Starts and talks to the control plane of tests/beds, for tests and benchmarks.

It has no kubelet and no Kubeflow or JobSet controller, so tests write those objects and statuses.
"""

import http.client
import json
import os
import ssl
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BEDS = ROOT / "tests" / "beds"
TOOLS = ROOT / ".venv-kube" / "bin"
GROUPS = {
    "Job": "batch/v1",
    "JobSet": "jobset.x-k8s.io/v1alpha2",
    "TrainJob": "trainer.kubeflow.org/v1alpha1",
    "PodGroup": "scheduling.volcano.sh/v1beta1",
    "PodDisruptionBudget": "policy/v1",
    "Lease": "coordination.k8s.io/v1",
    "CustomResourceDefinition": "apiextensions.k8s.io/v1",
    **dict.fromkeys(["ClusterRole", "ClusterRoleBinding"], "rbac.authorization.k8s.io/v1"),
    **dict.fromkeys(
        ["PyTorchJob", "TFJob", "MPIJob", "XGBoostJob", "JAXJob", "PaddleJob"], "kubeflow.org/v1"
    ),
}
POD_SPEC = {"restartPolicy": "Never", "containers": [{"name": "main", "image": "none"}]}


def path_of(item):
    """The URL path of an object, or of its collection if it has no name."""
    version, meta = item["apiVersion"], item["metadata"]
    parts = ["/api" if version == "v1" else "/apis", version]
    parts += ["namespaces", meta["namespace"]] if meta.get("namespace") else []
    return "/".join([*parts, item["kind"].lower() + "s", *filter(None, [meta.get("name")])])


class Kube:
    """`kubeconfig` is an administrator's. Objects are the API's own JSON."""

    def __init__(self, folder, flags=""):
        self.folder, self.connection = Path(folder), None
        self.kubeconfig, self.ca = self.folder / "kubeconfig", self.folder / "ca.crt"
        self.env = os.environ | {
            "PATH": f"{TOOLS}:{os.environ['PATH']}",
            "KUBECONFIG": str(self.kubeconfig),
            "KUBECACHEDIR": str(self.folder / "cache"),
            "KUBE_APISERVER_FLAGS": flags,
        }

    def up(self):
        """Starts whatever is not running."""
        subprocess.run([BEDS / "kube-up.sh", self.folder], check=True, env=self.env)
        self.port = int((self.folder / "ports").read_text().split()[0])
        self.url = f"https://127.0.0.1:{self.port}"
        self.token = (self.folder / "token").read_text()

    def down(self, *programs):
        if self.connection:
            self.connection.close()
        subprocess.run([BEDS / "kube-down.sh", self.folder, *programs], check=True)

    def kubectl(self, *args, input=None):
        argv = [TOOLS / "kubectl", *map(str, args)]
        done = subprocess.run(argv, env=self.env, input=input, text=True, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def install_crds(self):
        self.kubectl("create", "-f", BEDS / "crds")
        self.kubectl("wait", "--for=condition=Established", "-f", BEDS / "crds")

    def request(self, method, path, body=None, content_type="application/json"):
        """Returns the status and the reply."""
        if not self.connection:
            context = ssl.create_default_context(cafile=self.ca)
            self.connection = http.client.HTTPSConnection("127.0.0.1", self.port, context=context)
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": content_type}
        self.connection.request(method, path, body and json.dumps(body), headers)
        reply = self.connection.getresponse()
        text = reply.read()
        return reply.status, json.loads(text) if text.startswith(b"{") else text

    def call(self, *args):
        status, reply = self.request(*args)
        assert status < 300, reply
        return reply

    def create(self, kind, name, namespace=None, owner=None, labels=None, **members):
        item = {"apiVersion": GROUPS.get(kind, "v1"), "kind": kind, **members}
        meta = item["metadata"] = {"namespace": namespace, "labels": labels}
        if owner:
            meta["namespace"] = owner["metadata"]["namespace"]
            meta["ownerReferences"] = [
                {key: owner[key] for key in ("apiVersion", "kind")}
                | {key: owner["metadata"][key] for key in ("name", "uid")}
                | {"controller": True}
            ]
        path = path_of(item)
        meta["name"] = name
        return self.call("POST", path, item)

    def namespace(self, name):
        """Makes one in which pods can be created."""
        self.create("Namespace", name)
        account = f"/api/v1/namespaces/{name}/serviceaccounts/default"
        deadline = time.monotonic() + 60
        while self.request("GET", account)[0] != 200:
            assert time.monotonic() < deadline, "timed out"
            time.sleep(0.02)
        return name

    def pod(self, name, owner, node=None, labels=None):
        spec = POD_SPEC | {"nodeName": node, "schedulerName": "none"}
        return self.create("Pod", name, owner=owner, labels=labels, spec=spec)

    def patch(self, item, change, subresource=""):
        return self.call(
            "PATCH", path_of(item) + subresource, change, "application/merge-patch+json"
        )

    def status(self, item, **status):
        return self.patch(item, {"status": status}, "/status")

    def delete(self, item):
        options = {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}
        return self.call("DELETE", path_of(item), options)


def condition(name, status="True", **more):
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    return {"type": name, "status": status, "lastTransitionTime": now, **more}
