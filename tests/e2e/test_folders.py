"""Whatever is wrong with jobmeter's folders, the job runs on, with one warning."""

import json
import os
import resource
import signal

import pytest
from harness import JOBMETER

JOB = ["sh", "-ec", "jobmeter push n 2; echo out; exit 3"]


def check_runs_on(done, cause):
    warnings = [line for line in done.stderr.splitlines() if "warning:" in line]
    assert (done.returncode, done.stdout, len(warnings)) == (3, "out\n", 1), done.stderr
    assert cause in warnings[0]


def counted(jm):
    return json.loads((jm.folder / "report.json").read_text()).get("counters", {}).get("n")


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
    # With no archive, nothing holds a rank that has gone before the others come.
    meet = "touch rank.$$; until [ $(ls rank.* | wc -l) = 3 ]; do sleep 0.01; done"
    done = jm.execute(*mpi.launch(3), JOBMETER, "run", "--report", "report.json", *JOB[:2], meet)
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
