"""Runs the built jobmeter as a user would, in folders of the test's own."""

import json
import os
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("JOBMETER_BUILD", ROOT / "build")).resolve()
JOBMETER = str(BUILD / "jobmeter")
PROGRAMS = ROOT / "tests" / "programs"
SHARED = ROOT.parent / "shared"

# Variables through which a scheduler or launcher around the test run would leak into the tests.
FOREIGN = (
    "JOBMETER_",
    "GOOGLE_",
    "SLURM",
    "PBS_",
    "LSB_",
    "FLUX_",
    "PMI",
    "OMPI_",
    "TORCHELASTIC_",
    "PROXY_",
)


def missing(what):
    """Skips the test for a user, and fails it under CI=true."""
    if os.environ.get("CI") == "true":
        pytest.fail(f"{what} is missing")
    pytest.skip(f"{what} is missing")


def need(program):
    path = shutil.which(program, path=os.environ["PATH"] + ":/usr/sbin:/sbin")
    return path or missing(program)


def ml_python():
    """The Python that has PyTorch, JAX and TensorBoard, but no jobmeter installed."""
    path = ROOT / ".venv-ml" / "bin" / "python"
    return str(path) if path.exists() else missing(".venv-ml (made by scripts/setup)")


def peer(program="python"):
    """A program of the environment that has Extra-P and FTIO."""
    path = ROOT / ".venv-peers" / "bin" / program
    return str(path) if path.exists() else missing(".venv-peers (made by scripts/setup)")


def need_root():
    if os.geteuid() != 0:
        pytest.skip("needs root")


def wait_for(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return result


@dataclass(frozen=True)
class Mpi:
    """One of the installed MPIs, by the suffix that Debian gives its programs."""

    name: str

    def tool(self, program):
        return need(f"{program}.{self.name}")

    def launch(self, ranks):
        return [self.tool("mpirun"), "-np", str(ranks)]


class Jobmeter:
    def __init__(self, folder):
        self.folder = folder
        self.state = folder / "state"
        self.runtime = folder / "runtime"
        self.env = {k: v for k, v in os.environ.items() if not k.startswith(FOREIGN)} | {
            "PATH": f"{BUILD}:{os.environ['PATH']}",
            "JOBMETER_STATE_DIR": str(self.state),
            "JOBMETER_RUNTIME_DIR": str(self.runtime),
            "OMPI_ALLOW_RUN_AS_ROOT": "1",
            "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
            "OMPI_MCA_rmaps_base_oversubscribe": "1",
            "OMPI_MCA_hwloc_base_binding_policy": "none",
            "OMPI_MCA_mpi_yield_when_idle": "1",
            "OMPI_MCA_btl": "self,vader",
            "OMPI_MCA_pml": "ob1",
            "OMPI_MCA_oob_tcp_if_include": "lo",
            "HYDRA_IFACE": "lo",
            "UCX_TLS": "self,sm",
        }

    def _options(self, env, options):
        defaults = {"cwd": self.folder, "text": True, "errors": "surrogateescape"}
        if "input" not in options:
            defaults["stdin"] = subprocess.DEVNULL
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return defaults | pipes | options | {"env": self.env | (env or {})}

    def execute(self, *argv, status=0, env=None, **options):
        """Runs any program to its end, and checks its exit status unless that is None."""
        done = subprocess.run([str(a) for a in argv], **self._options(env, options))
        assert status is None or done.returncode == status, done.stderr
        return done

    def spawn(self, *argv, env=None, **options):
        return subprocess.Popen([str(a) for a in argv], **self._options(env, options))

    def __call__(self, *args, **options):
        return self.execute(JOBMETER, *args, **options)

    def report(self, *job):
        return json.loads(self("report", "--json", "--", *job).stdout)

    def measure(self, *command, flags=(), **options):
        """Runs a command under jobmeter. Returns the report, with its text in "_text"."""
        path = self.folder / "report.json"
        done = self("run", "--report", path, *flags, "--", *command, **options)
        return json.loads(path.read_text()) | {"_text": done.stderr, "_stdout": done.stdout}
