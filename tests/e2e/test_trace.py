"""The trace of real jobs, against their reports and what they are known to have done."""

import csv
import json
import os
import shutil
import signal
from itertools import pairwise

import pytest
from harness import JOBMETER, ROOT, wait_for

FIXTURE = ROOT / "tests" / "fixtures" / "trace-1"

STEPS = """
jobmeter push --gauge level 5
for i in 1 2 3; do jobmeter push 'steps_total{kind="a"}' 2; sleep 1; done
jobmeter push 'steps_total{kind="b"}' 10
jobmeter push --gauge level 90
jobmeter push --gauge level 4
"""


def trace(jm, metric, *job):
    return json.loads(jm("trace", *job, "--metric", metric, "--json").stdout)


def known(points):
    return [value for _, value in points if value is not None]


@pytest.fixture
def stored(jm):
    """The file of an archived job, for which tests/unit/store/trace_read_test.c has the truth."""
    shutil.copytree(FIXTURE, jm.state)
    return next(jm.state.glob("jobs/job/*.trace"))


def test_a_trace_spans_the_job_and_ends_at_its_totals(jm):
    report = jm.measure("sh", "-c", STEPS)
    steps = trace(jm, "steps_total")
    times = [time for time, _ in steps["points"]]
    assert steps["period_seconds"] == 1
    assert times[0] == pytest.approx(report["job"]["start_time"], abs=1)
    assert times[-1] == pytest.approx(report["job"]["end_time"], abs=1)
    assert all(b - a == pytest.approx(round(b - a), abs=1e-3) for a, b in pairwise(times[:-1]))
    totals = known(steps["points"])
    assert totals == sorted(totals) and totals[-1] == 16 and len(set(totals)) >= 3

    level = trace(jm, "level")
    assert (min(known(level["min"])), max(known(level["max"]))) == (4, 90)
    cpu = trace(jm, "jobmeter_cpu_seconds_total")["points"][-1][1]
    assert cpu == pytest.approx(report["resources"]["cpu_seconds"], abs=0.001)
    names = {series["name"] for series in json.loads(jm("trace", "--json").stdout)["series"]}
    assert {'steps_total{kind="b"}', "jobmeter_rss_bytes"} <= names
    assert any(name.startswith("jobmeter_node_") for name in names)


def test_a_job_id_used_again_continues_the_trace(jm):
    for amount in (3, 4):
        jm("run", "-j", "again", "--quiet", "--", "jobmeter", "push", "n_total", amount)
    assert trace(jm, "n_total", "again")["points"][-1][1] == 7


def test_a_running_job_can_be_read_and_a_killed_one_keeps_its_trace(jm):
    command = ("sh", "-c", "jobmeter push n_total 5; exec sleep 60")
    run = jm.spawn(JOBMETER, "run", "-j", "j", "--", *command, start_new_session=True)

    def has_total():
        done = jm("trace", "j", "--metric", "n_total", "--csv", status=None)
        return done.stdout.endswith(",5\n")

    try:
        wait_for(has_total)
    finally:
        os.killpg(run.pid, signal.SIGKILL)
        run.communicate()
    assert has_total()


def test_damage_is_named_and_the_total_survives(jm):
    jm("run", "-j", "j", "--quiet", "--", "sh", "-c", "jobmeter push n_total 5; sleep 0.3")
    (path,) = jm.state.glob("jobs/j/*.trace")
    path.write_bytes(bytes(200) + path.read_bytes()[200:])
    done = jm("trace", "j", "--metric", "n_total", "--json")
    assert f"{path}: damaged" in done.stderr
    assert json.loads(done.stdout)["points"][-1][1] == 5
    assert path.name in json.dumps(jm.report("j")["unchecked"])


def test_every_form_shows_the_same(jm, stored):
    level = trace(jm, "level")
    rows = list(csv.DictReader(jm("trace", "--metric", "level", "--csv").stdout.splitlines()))
    for column, member in (("value", "points"), ("min", "min"), ("max", "max")):
        assert [[float(row["time"]), float(row[column])] for row in rows] == level[member]
    lines = jm("trace", "--metric", "work_total").stdout.splitlines()
    assert lines[0].split() == ["seconds", "total", "per", "second"]
    assert lines[-1].split() == ["600.0", "1800", "3"]

    listed = json.loads(jm("trace", "--json").stdout)["series"]
    assert listed[-1] == {"name": 'work_total{kind="a"}', "kind": "counter"}
    assert list(csv.DictReader(jm("trace", "--csv").stdout.splitlines())) == listed
    assert jm("trace").stdout.split() == [s[key] for s in listed for key in ("kind", "name")]


def test_a_gap_is_null_not_zero(jm, stored):
    data = stored.read_bytes()
    stored.write_bytes(data[:1000] + bytes(500) + data[1500:])
    values = [value for _, value in trace(jm, "work_total")["points"]]
    assert values.count(None) == 1 and values.count(0) == 1 and values[-1] == 1800
    assert ",\n" in jm("trace", "--metric", "work_total", "--csv").stdout
    assert "no data" in jm("trace", "--metric", "work_total").stdout


def test_wrong_use_says_what_is_wrong(jm, stored):
    assert "no job nope" in jm("trace", "nope", status=1).stderr
    assert "no series nope" in jm("trace", "--metric", "nope", status=1).stderr
    assert "not both" in jm("trace", "--json", "--csv", status=2).stderr
    assert "no jobs" in jm("trace", "--state-dir", jm.folder / "none", status=1).stderr
    stored.write_bytes(b"something else")
    done = jm("trace", status=1)
    assert stored.name in done.stderr and "no trace that can be read" in done.stderr
