"""Two stand-in GPUs that processes really compete for, through tests/programs/gpu/device.py.

`shared_gpu.py SCRIPT` runs a Python script on them.
"""

import contextlib
import os
import runpy
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from gpus import ROOT, Gpu, Nvml, Process, build_library

DEVICE = ROOT / "tests/programs/gpu"
CLAIMS = runpy.run_path(str(DEVICE / "claims.py"))


class SharedGpu:
    """Keeps the stand-in for NVML in step with the claims of the programs that have `env`."""

    def __init__(self, folder, library):
        self.nvml, self.claims = Nvml(folder, library), folder / "claims"
        self.claims.mkdir()
        self.env = {"HEAT_DEVICE_FOLDER": str(DEVICE), "STAND_IN_GPU_CLAIMS": str(self.claims)}
        values = {"memory_total_bytes": CLAIMS["MEMORY_BYTES"], "memory_reserved_bytes": 0}
        values |= {"memory_used_bytes": 0, "utilization_ratio": 0, "memory_controller_ratio": 0}
        self.gpus = self.nvml.show(*(Gpu("Stand-in", dict(values), "580.0", "13.0") for _ in "ab"))
        self.closing = threading.Event()
        self.thread = threading.Thread(target=self._follow)
        self.thread.start()

    def _follow(self):
        shown = {}
        while not self.closing.wait(0.05):
            if (claims := CLAIMS["claims"](self.claims)) != shown:
                self._show(shown := claims)

    def _show(self, claims):
        for index, gpu in enumerate(self.gpus):
            its = {pid: each for pid, each in claims.items() if each["gpu"] == index}
            demand = sum(each["demand"] for each in its.values())
            gpu.processes = [
                Process(pid, each["memory"], each["demand"] / max(demand, 1))
                for pid, each in its.items()
            ]
            gpu.values["utilization_ratio"] = min(demand, 1)
            gpu.values["memory_used_bytes"] = sum(each["memory"] for each in its.values())
        self.nvml.write()

    def close(self):
        self.closing.set()
        self.thread.join()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        gpu = SharedGpu(Path(scratch, "gpu"), build_library(Path(scratch)))
        with contextlib.closing(gpu):
            env = os.environ | gpu.env | gpu.nvml.env
            sys.exit(subprocess.run([sys.executable, *sys.argv[1:]], env=env).returncode)
