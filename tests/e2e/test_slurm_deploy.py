"""The administrator's half of docs/cluster.md: deploy/slurm on real Slurm, with a daemon on each
node. Daemons are started by hand, since the nodes have no systemd."""

import json
import os
import pwd
import shutil
import subprocess
import time

import pytest
from harness import BUILD, JOBMETER, ROOT, need, wait_for
from slurm_bed import Cluster, started_bed

pytestmark = [pytest.mark.slow, pytest.mark.uninstrumented]

DEPLOY = ROOT / "deploy" / "slurm"
USER = pwd.getpwnam("nobody")
# The nodes share one set of ports, so each listens on its own address.
ADDRESSES = {"ctl": "127.0.0.1", "n1": "127.0.1.1", "n2": "127.0.1.2"}


def configure(bed):
    subprocess.run([DEPLOY / "configure", "ctl", bed / "etc"], check=True)
    for path in bed.glob("etc/*/*"):
        if path.suffix in (".yaml", ".conf"):
            path.write_text(path.read_text().replace("/etc/jobmeter", str(path.parent)))
    with (bed / "etc/node/epilog.conf").open("a") as settings:
        settings.write(f"PATH={BUILD}:$PATH\nSETTLE_SECONDS=1\n")
    (bed / "epilog").write_text(
        f"#!/bin/sh\nJOBMETER_EPILOG_SETTINGS={bed}/etc/node/epilog.conf "
        f"exec {bed}/etc/node/epilog\n"
    )
    (bed / "epilog").chmod(0o755)


def start_daemon(bed, node):
    onnode = [bed / "bin/onnode", node]
    subprocess.run([*onnode, "mkdir", "-m", "1777", "/run/jobmeter"], check=True)
    config = bed / "etc" / ("root" if node == "ctl" else "node") / "jobmeter.yaml"
    flags = ["--listen", f"{ADDRESSES[node]}:1337", "--state-dir", "/run/state", "--period", "0.1"]
    with (bed / f"serve-{node}.log").open("w") as log:
        argv = [*onnode, JOBMETER, "serve", "--config", config, *flags]
        return subprocess.Popen(argv, stderr=log, env={"PATH": os.environ["PATH"]})


@pytest.fixture(scope="module")
def bed():
    daemons = []
    with started_bed(2, "Epilog=BED/epilog") as folder:
        configure(folder)
        daemons += [start_daemon(folder, node) for node in ADDRESSES]
        yield folder
    assert [daemon.wait(30) for daemon in daemons] == [0, 0, 0]


class Site(Cluster):
    """Its jobs are an ordinary user's, who may be unable to reach the build."""

    def __init__(self, jm, bed, counter):
        super().__init__(jm, bed)
        self.home = jm.folder = bed / jm.folder.name
        self.home.mkdir()
        for path in [counter, JOBMETER, BUILD / "libjobmeter.so.0", BUILD / "libjobmeter-mpi.so"]:
            shutil.copy(path, self.home)
        os.chown(self.home, USER.pw_uid, USER.pw_gid)
        del jm.env["JOBMETER_STATE_DIR"]
        jm.env |= {"HOME": str(self.home), "LD_LIBRARY_PATH": str(self.home)}

    def submit(self, script, *flags):
        become = [need("setpriv"), f"--reuid={USER.pw_uid}", f"--regid={USER.pw_gid}"]
        submit = ["sbatch", "--parsable", "-o", "%j.out", *flags, "--wrap", script]
        return self.call("onnode", "ctl", *become, "--clear-groups", *submit).strip()

    def ask(self, *words):
        """The root's answer, or None."""
        token = (self.bed / "etc/root/read.token").read_text().strip()
        env = {"JOBMETER_URL": "ctl:1337", "JOBMETER_TOKEN": token}
        onnode = [self.bed / "bin/onnode", "n2"]
        done = self.jm.execute(*onnode, JOBMETER, *words, "--json", env=env, status=None)
        return json.loads(done.stdout) if done.returncode == 0 else None

    def await_total(self, job, total):
        wait_for(lambda: self.ask("report", job)["counters"]["n_total"] == total)
        return self.ask("report", job)

    def await_report(self, path):
        wait_for(lambda: path.is_file() and not path.is_symlink(), seconds=90)
        assert (path.stat().st_uid, path.stat().st_gid) == (USER.pw_uid, USER.pw_gid)
        return path.read_text()


@pytest.fixture
def site(jm, bed, program):
    return Site(jm, bed, program("client_orders.c", client=True))


def test_the_root_shows_every_node(site):
    def nodes():
        found = (site.ask("nodes") or {}).get("nodes", [])
        return {node["name"]: node.get("parent") for node in found if node["up"]}

    wait_for(lambda: nodes() == {"ctl": None, "n1": "ctl", "n2": "ctl"})


def test_each_job_is_at_the_root_and_gets_its_report(site):
    (site.home / "logs of %").mkdir()
    os.chown(site.home / "logs of %", USER.pw_uid, USER.pw_gid)
    wrapped = site.submit("srun ./jobmeter run -- ./client_orders add=1", "-N2", "-n4")
    bare = site.submit("srun ./client_orders add=2", "-N2", "-n4", "-o", "logs of %%/%x-%j")
    for job, folder, total in [(wrapped, ".", 4), (bare, "logs of %", 8)]:
        text = site.await_report(site.home / folder / f"jobmeter-{job}.txt")
        assert text.startswith("jobmeter: ") and "n_total" in text
        report = site.await_total(job, total)
        assert (report["job"]["hosts"], report["job"]["user"]) == (["n1", "n2"], USER.pw_name)
    assert site.output(wrapped).count("Where the time went") == 1
    assert {wrapped, bare} <= {job["id"] for job in site.ask("jobs")["jobs"]}


def test_the_epilog_writes_as_the_user_and_follows_no_link(site):
    target = site.home / "roots-own"
    target.write_text("untouched")
    link = "ln -s roots-own jobmeter-$SLURM_JOB_ID.txt"
    job = site.submit(f"{link}; ./client_orders add=1")
    assert "n_total" in site.await_report(site.home / f"jobmeter-{job}.txt")
    assert target.read_text() == "untouched"


def test_the_epilog_writes_nowhere_that_the_user_cannot(site):
    closed = site.home / "closed"
    closed.mkdir()
    (closed / "out").touch()
    (closed / "out").chmod(0o666)
    job = site.submit("./client_orders add=1", "-o", "closed/out")
    assert "n_total" in site.await_report(site.home / f"jobmeter-{job}.txt")
    assert os.listdir(closed) == ["out"]


def test_the_epilog_never_holds_or_drains_a_node(site):
    """The daemons never hear of this job, so the epilog keeps asking for a minute."""
    job = site.submit("true", "-N2")
    start = time.monotonic()
    site.finish(job)
    wait_for(lambda: site.call("sinfo", "-hN", "-o", "%t").split() == ["idle", "idle"])
    assert time.monotonic() - start < 55
    assert not (site.home / f"jobmeter-{job}.txt").exists()
