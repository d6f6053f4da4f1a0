"""A real Kubernetes control plane on this machine, from tests/beds."""

import contextlib
import tempfile

from harness import missing, need
from kube_api import POD_SPEC, TOOLS, Kube, condition, path_of

__all__ = ["POD_SPEC", "condition", "path_of", "started_bed"]


@contextlib.contextmanager
def started_bed(flags=""):
    """Yields a Kube. `flags` are for the API server."""
    if not (TOOLS / "kube-apiserver").exists():
        missing(".venv-kube (made by scripts/setup)")
    for tool in ["etcd", "openssl", "curl"]:
        need(tool)
    with tempfile.TemporaryDirectory(prefix="jm-kube-") as folder:
        kube = Kube(folder, flags)
        try:
            kube.up()
            yield kube
        finally:
            kube.down()
