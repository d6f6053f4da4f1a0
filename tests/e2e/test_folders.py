"""Whatever is wrong with jobmeter's folders, the job runs on, with one warning."""

import json
import os
import resource
import signal
import subprocess

import pytest
from harness import JOBMETER, need, need_root, wait_for

JOB = ["sh", "-ec", "jobmeter push n 2; echo out; exit 3"]


def check_runs_on(done, cause):
    warnings = [line for line in done.stderr.splitlines() if "warning:" in line]
    assert (done.returncode, done.stdout, len(warnings)) == (3, "out\n", 1), done.stderr
    assert cause in warnings[0]


def counted(jm):
    return json.loads((jm.folder / "report.json").read_text()).get("counters", {}).get("n")


class Mounts:
    """A private mount namespace, held by a process of its own, with its own /dev/shm."""

    def __init__(self, jm):
        self.jm = jm
        script = "mount -t tmpfs shm /dev/shm && echo && exec cat"
        self.holder = jm.spawn(need("unshare"), "-m", "sh", "-c", script, stdin=subprocess.PIPE)
        assert self.holder.stdout.readline() == "\n"
        self.enter = [need("nsenter"), "-t", self.holder.pid, "-m", f"--wdns={jm.folder}"]
        self.servers = []

    def execute(self, *argv, **options):
        return self.jm.execute(*self.enter, *argv, **options)

    def run(self, *job):
        return self.execute(JOBMETER, "run", "--report", "report.json", *job, status=None)

    def full(self, path):
        script = 'mkdir -p "$0" && mount -t tmpfs -o size=64k full "$0"; cat /dev/zero >"$0/fill"'
        self.execute("sh", "-c", script, path, status=1)

    def fuse(self, path):
        """Returns the server, which hangs the folder when it is stopped."""
        path.mkdir()
        backing = path.with_suffix(".backing")
        backing.mkdir()
        server = self.jm.spawn(*self.enter, need("bindfs"), "-f", backing, path)
        self.servers.append(server)
        wait_for(lambda: str(path) in self.execute("cat", "/proc/mounts").stdout)
        return server

    def close(self):
        for process in [*self.servers, self.holder]:
            process.kill()
            process.communicate()


@pytest.fixture
def mounts(jm):
    need_root()
    namespace = Mounts(jm)
    yield namespace
    namespace.close()


@pytest.mark.parametrize("broken", [["state"], ["runtime"], ["state", "runtime"]])
def test_a_file_where_a_folder_should_be(jm, broken):
    for name in broken:
        (jm.folder / name).write_text("")
    done = jm("run", "--report", "report.json", *JOB, status=None)
    check_runs_on(done, "Not a directory")
    assert counted(jm) == 2


def test_a_report_file_that_cannot_be_written(jm):
    check_runs_on(jm("run", "--report", "no/such.json", *JOB, status=None), "no/such.json")


def test_a_file_size_limit(jm):
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))  # noqa: E731
    check_runs_on(jm("run", *JOB, status=None, preexec_fn=limit), "File too large")


def test_one_warning_for_all_ranks(jm, mpi):
    jm.state.write_text("")
    done = jm.execute(*mpi.launch(3), JOBMETER, "run", "--report", "report.json", *JOB[:2], "true")
    assert done.stderr.count("warning:") == 1
    assert len(json.loads((jm.folder / "report.json").read_text())["ranks"]) == 3


@pytest.mark.parametrize(("name", "cause"), [("state", "No space left"), ("runtime", "is full")])
def test_a_full_folder(jm, mounts, name, cause):
    mounts.full(jm.folder / name)
    check_runs_on(mounts.run(*JOB), cause)
    assert counted(jm) == 2


def test_no_runtime_folder_anywhere(jm, mounts):
    for path in (jm.runtime, "/dev/shm", f"/tmp/jobmeter-{os.geteuid()}"):
        mounts.full(path)
    done = mounts.run(*JOB)
    os.rmdir(f"/tmp/jobmeter-{os.geteuid()}")
    check_runs_on(done, "are not measured")
    assert jm.report()["job"]["exit_code"] == 3


def test_a_default_runtime_folder_planted_by_another_user(jm, mounts):
    del jm.env["JOBMETER_RUNTIME_DIR"]
    mounts.execute("install", "-d", "-o", "54321", "-m", "777", f"/dev/shm/jobmeter-{os.geteuid()}")
    check_runs_on(mounts.run(*JOB), "belongs to another user")


@pytest.mark.slow
@pytest.mark.threads
@pytest.mark.parametrize("name", ["state", "runtime"])
def test_a_hung_folder(jm, mounts, name):
    mounts.fuse(jm.folder / name).send_signal(signal.SIGSTOP)
    check_runs_on(mounts.run(*JOB), "does not answer")
    assert counted(jm) == 2


@pytest.mark.slow
@pytest.mark.threads
def test_sampling_goes_on_while_the_archive_hangs(jm, mounts):
    server = mounts.fuse(jm.state)
    script = f"kill -STOP {server.pid}; sleep 5; kill -CONT {server.pid}"
    assert "warning:" not in mounts.run("sh", "-c", script).stderr
    trace = mounts.execute(JOBMETER, "trace", "--metric", "jobmeter_rss_bytes", "--json").stdout
    assert len([value for _, value in json.loads(trace)["points"] if value is not None]) >= 5
