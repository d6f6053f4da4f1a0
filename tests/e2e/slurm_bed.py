"""A real Slurm cluster on this machine, from tests/beds."""

import contextlib
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from harness import ROOT, need, need_root, wait_for

BEDS = ROOT / "tests" / "beds"


@contextlib.contextmanager
def started_bed(nodes, settings=""):
    """Yields its folder, for which BED stands in the lines that `settings` adds to slurm.conf."""
    need_root()
    for tool in ["slurmctld", "slurmd", "munged", "ip", "nsenter"]:
        need(tool)
    if subprocess.run(["unshare", "-n", "-m", "-u", "true"]).returncode:
        pytest.skip("needs namespaces")
    # Slurm's sockets need a shorter path than pytest's.
    folder = Path(tempfile.mkdtemp(prefix="jm-slurm-", dir="/tmp"))
    folder.chmod(0o755)
    env = os.environ | {"SLURM_EXTRA_CONF": settings.replace("BED", str(folder))}
    try:
        subprocess.run([BEDS / "slurm-up.sh", folder, str(nodes)], check=True, env=env)
        yield folder
    finally:
        subprocess.run([BEDS / "slurm-down.sh", folder], check=True)
        shutil.rmtree(folder)


class Cluster:
    def __init__(self, jm, bed):
        self.jm = jm
        self.bed = bed
        # Each node has a /dev/shm of its own, as real ones do.
        del jm.env["JOBMETER_RUNTIME_DIR"]

    def call(self, *command):
        return self.jm.execute("bash", "-c", '. "$0/env" && "$@"', self.bed, *command).stdout

    def submit(self, script, *flags):
        (self.jm.folder / "job.sh").write_text(f"#!/bin/bash\n{script}\n")
        return self.call("sbatch", "--parsable", "-o", "%j.out", *flags, "job.sh").strip()

    def release(self, job):
        """Starts a waiting job, after two of Slurm's whole seconds.

        A node refuses a launch in the second in which it ended that job's last.
        """
        time.sleep(2)
        self.call("scontrol", "update", f"JobId={job}", "StartTime=now")

    def output(self, job):
        path = self.jm.folder / f"{job}.out"
        return path.read_text() if path.exists() else ""

    def finish(self, job):
        """Waits for the job's end, and returns its output."""
        wait_for(lambda: job not in self.call("squeue", "-ho", "%i").split(), seconds=90)
        return self.output(job)
