"""The daemon's list of jobs, and retention."""

import contextlib
import getpass
import json
import shutil
import sqlite3
import subprocess
import time
from datetime import datetime, timedelta, timezone
from urllib.parse import quote, urlencode

import pytest
from harness import JOBMETER, wait_for
from observing import FAST, await_value, finish, hold

pytestmark = pytest.mark.threads

VERSION_1 = """
DROP TABLE jobs;
CREATE TABLE jobs (id TEXT PRIMARY KEY, command TEXT, user TEXT, state TEXT, start_time REAL,
    last_start_time REAL, last_time REAL, written_time REAL, bytes REAL, json TEXT);
CREATE INDEX jobs_by_start ON jobs (last_start_time DESC, id);
CREATE INDEX jobs_by_age ON jobs (last_time);
UPDATE versions SET version = 1 WHERE owner = 'catalogue';
"""


def listed(daemon, **query):
    return [job["id"] for job in daemon.get(f"/api/v1/jobs?{urlencode(query)}").json()["jobs"]]


def archived(jm):
    return {job["id"] for job in json.loads(jm("jobs", "--json").stdout)["jobs"]}


def test_an_empty_archive_has_no_jobs(serve):
    assert serve().get("/api/v1/jobs").json() == {"jobs": []}


def test_past_runs_are_listed_by_command_user_state_and_time(jm, serve):
    jm("run", "-j", "old", "--", "echo", "100%_'sure'")
    between = time.time()
    jm("run", "-j", "new", "--", "false", status=1)
    daemon = serve()
    assert (
        daemon.get("/api/v1/jobs").json()["jobs"] == json.loads(jm("jobs", "--json").stdout)["jobs"]
    )
    assert listed(daemon, command="", user=getpass.getuser()) == ["new", "old"]
    assert listed(daemon, command="0%_") == ["old"]
    assert listed(daemon, command="e%o") == []
    assert listed(daemon, user="' OR 1 --") == []
    assert listed(daemon, state="failed") == ["new"]
    assert listed(daemon, state="finished") == ["new", "old"]
    assert listed(daemon, **{"from": between}) == ["new"]
    assert listed(daemon, to=between) == ["old"]
    assert listed(daemon, to="2001-01-01T00:00:00Z") == []
    unescaped = datetime.fromtimestamp(between, timezone(timedelta(hours=2))).isoformat()
    assert [job["id"] for job in daemon.get(f"/api/v1/jobs?to={unescaped}").json()["jobs"]] == [
        "old"
    ]


@pytest.mark.parametrize(
    "query",
    [
        "from=soon",
        "limit=0",
        "limit=x",
        "state=lost",
        "after=x",
        "sort=x",
        "order=up",
        "offset=-1",
        "after=1.5_&sort=lost",
    ],
)
def test_a_wrong_parameter_is_named(serve, query):
    error = serve().get(f"/api/v1/jobs?{query}", status=400).json()["error"]
    assert error.startswith(query.split("=")[0])


def test_pages_give_each_job_once_while_more_arrive(jm, serve):
    daemon = serve()
    ids = [f"a&b {i}/é" for i in range(5)]
    for job in ids:
        jm("run", "-j", job, "--", "true")
    seen, page = [], {"next": ""}
    while "next" in page:
        page = daemon.get(f"/api/v1/jobs?limit=2&after={quote(page['next'])}").json()
        seen += [job["id"] for job in page["jobs"]]
        jm("run", "--", "true")
    assert seen == ids[::-1]


def test_what_the_page_fetches_is_bounded_for_a_long_command_and_many_series(jm, serve):
    jm("run", "--quiet", "-j", "long", "--", "true", *["é" * 50_000] * 12)
    daemon = serve(*FAST)
    text = "".join(f'cells{{rank="{rank}",pad="{"x" * 300}"}} 1\n' for rank in range(4000))
    daemon.request("PUT", "/metrics/job/wide", text + "zones 1\n", status=200)
    wait_for(lambda: len(daemon.get("/api/v1/jobs/wide/series").json()["series"]) > 4000)
    paths = "jobs commands jobs/long/view compare?a=long&b=wide&cut jobs/wide/series?cut"
    replies = [daemon.get(f"/api/v1/{path}") for path in paths.split()]
    assert max(len(reply.text) for reply in replies) < 300_000
    assert replies[2].json()["job"]["command"].endswith("é...")
    series = replies[-1].json()["series"]
    assert sum(1 + it.get("more", 0) for it in series if it["name"].startswith("cells")) == 4000
    assert any(it["name"].startswith("zones") for it in series)


def test_the_list_follows_the_archive(jm, serve):
    daemon = serve()
    job = jm.spawn(JOBMETER, "run", "-j", "a", "--", "cat", stdin=subprocess.PIPE)
    wait_for(lambda: listed(daemon, state="running") == ["a"])
    job.communicate()
    wait_for(lambda: listed(daemon, state="completed") == ["a"])
    jm("prune", "--older-than", "0s")
    wait_for(lambda: listed(daemon) == [])


def test_a_pushed_job_is_listed_at_once(serve):
    daemon = serve("--period", "60")
    daemon.request("PUT", "/metrics/job/pushed", "a_total 1\n", status=200)
    assert listed(daemon) == ["pushed"]


@pytest.mark.parametrize("kind", ["pushed", "program"])
def test_a_job_without_run_is_running_then_completed_then_removed(jm, serve, program, kind):
    config = jm.folder / "config.yaml"
    config.write_text("")
    daemon = serve(*FAST, "--config", config)
    if kind == "pushed":
        daemon.request("PUT", "/metrics/job/a", "# TYPE n_total counter\nn_total 1\n", status=200)
    else:
        orders = program("client_orders.c", client=True)
        process = hold(jm, orders, "add=1", "wait", env={"JOBMETER_JOB": "a"})
    await_value(daemon, "a", 1)
    job = daemon.get("/api/v1/jobs/a").json()["job"]
    assert job["state"] == "running" and "end_time" not in job
    assert (listed(daemon, state="running"), listed(daemon, state="finished")) == (["a"], [])
    if kind == "pushed":
        daemon.request("DELETE", "/metrics/job/a", status=202)
    else:
        finish(process)
    wait_for(lambda: listed(daemon, state="finished") == listed(daemon, state="completed") == ["a"])
    job = jm.report("a")["job"]
    assert job["state"] == "completed" and "exit_code" not in job
    assert job["end_time"] >= job["start_time"]
    config.write_text("retention-age: 0.01\n")
    daemon.reload()
    wait_for(lambda: listed(daemon) == [])


@pytest.mark.parametrize("damage", ["garbage", "gone", "version 1"])
def test_the_catalogue_is_rebuilt(jm, serve, damage):
    jm("run", "-j", "a", "--", "true")
    daemon = serve("--name", "n")
    assert listed(daemon) == ["a"]
    daemon.stop()
    path = jm.state / "nodes" / "n" / "catalogue.db"
    if damage == "gone":
        shutil.rmtree(jm.state / "nodes")
    elif damage == "garbage":
        path.write_bytes(b"x" * 5000)
    else:
        with contextlib.closing(sqlite3.connect(path)) as database:
            database.executescript(VERSION_1)
    assert listed(daemon.start()) == ["a"]


def test_retention_by_age_spares_running_jobs(jm, serve):
    job = jm.spawn(JOBMETER, "run", "-j", "long", "--", "cat", stdin=subprocess.PIPE)
    jm("run", "-j", "short", "--", "true")
    wait_for(lambda: archived(jm) == {"long", "short"})
    daemon = serve("--period", "0.05", "--retention-age", "0.2")
    wait_for(lambda: daemon.metrics()["jobmeter_daemon_retention_removed_jobs_total"] == 1)
    assert archived(jm) == {"long"}
    assert listed(daemon) == ["long"]
    job.communicate()


def test_retention_by_size_takes_the_oldest_first(jm, serve):
    for job in "abcd":
        jm("run", "-j", job, "--", "true")
    config = jm.folder / "config.yaml"
    config.write_text("retention-size: 1GB\nretention-age: 1d\n")
    daemon = serve("--period", "0.05", "--config", config)
    size = wait_for(lambda: daemon.metrics().get("jobmeter_daemon_archive_bytes"))
    assert archived(jm) == set("abcd")
    config.write_text(f"retention-size: {size * 0.6}\n")
    daemon.reload()
    wait_for(lambda: daemon.metrics()["jobmeter_daemon_archive_bytes"] < size)
    assert archived(jm) == set("cd")
