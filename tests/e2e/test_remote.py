"""The commands that read, asking a daemon."""

import json
import sys

import pytest
from daemons import free_port

JOB = "a b/c?d%"
ENTRIES = [{"job_start_time": 1000}]
ENTRIES += [{"step_count": n, "step_start_time": 1000 + 10 * n} for n in range(6)]
ENTRIES += [{"job_end_time": 1060}]


@pytest.fixture
def elsewhere(jm):
    """The environment of a user who has no archive."""
    return {"JOBMETER_STATE_DIR": str(jm.folder / "empty")}


def test_a_daemon_gives_what_its_archive_does(jm, serve, elsewhere):
    jm("run", "-j", "first", "--", "true")
    jm("run", "-j", JOB, "--", sys.executable, "-c", "sum(range(10**6))")
    daemon = serve()
    cpu = ("--metric", "jobmeter_cpu_seconds_total")
    for command in [
        ("jobs",),
        ("jobs", "--csv"),
        ("jobs", "--json"),
        ("report", JOB, "--full"),
        ("compare", "first", JOB),
        ("trace",),
        ("trace", JOB, *cpu),
        ("trace", JOB, *cpu, "--json"),
    ]:
        asked = jm(*command, "--url", f"localhost:{daemon.port}", env=elsewhere)
        assert asked.stdout == jm(*command).stdout != "", command
    brief = jm("report", "--url", daemon.url.replace("//", "//me:s3cret@"), env=elsewhere).stdout
    assert brief.split("More: ")[0] == jm("report").stdout.split("More: ")[0]
    assert daemon.url in brief.split("More: ")[1]


def test_goodput_with_its_interval(jm, serve, elsewhere):
    daemon = serve()
    lines = "".join(json.dumps({"job_name": "llama"} | entry) + "\n" for entry in ENTRIES)
    daemon.request("POST", "/api/v1/jobs/llama/events", lines, status=200)
    env = elsewhere | {"JOBMETER_URL": daemon.url + "/"}
    assert jm("goodput", env=env).stdout == jm("goodput").stdout
    part = jm("goodput", "llama", "--from", "1970-01-01T00:17:00+00:00", "--json", env=env)
    assert json.loads(part.stdout)["elapsed_seconds"] == 40


def test_the_token_and_failures(jm, serve):
    tokens = jm.folder / "tokens"
    tokens.write_text("s3cret read\n")
    daemon = serve("--token-file", tokens)
    env = {"JOBMETER_URL": daemon.url}
    assert "set JOBMETER_TOKEN" in jm("jobs", env=env, status=1).stderr
    assert "no jobs in /" in jm("jobs", "--state-dir", jm.state, env=env).stderr
    env["JOBMETER_TOKEN"] = "s3cret"
    assert "has no jobs" in jm("report", env=env, status=1).stderr
    assert "nothing" in jm("report", "nothing", env=env, status=1).stderr
    jm("jobs", "--url", f"http://me:s3cret@127.0.0.1:{daemon.port}")
    refusal = jm("jobs", "--url", f"http://me:s3cret@127.0.0.1:{free_port()}", status=1).stderr
    assert "cannot connect" in refusal and "s3cret" not in refusal
    assert "URL" in jm("jobs", "--url", "ftp://127.0.0.1", status=1).stderr
