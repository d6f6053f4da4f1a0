"""The routes that the web page draws from: search, order, sums, views and zoom."""

import json
import time
from itertools import pairwise
from urllib.parse import urlencode

import pytest
from harness import ROOT, wait_for

pytestmark = pytest.mark.threads


def train(daemon, name, seconds, idle):
    """Posts ten steps of a tenth of `seconds` each, after `idle` seconds of preparing."""
    start = time.time() - 3600
    entries = [{"job_start_time": start}]
    entries += [
        {"step_count": n, "step_start_time": start + idle + n * seconds / 10} for n in range(10)
    ]
    entries += [{"job_end_time": start + idle + seconds}]
    body = "".join(json.dumps(entry) + "\n" for entry in entries)
    daemon.request("POST", f"/api/v1/jobs/{name}/events", body, status=200)


def judged(daemon, path, **query):
    def page():
        value = daemon.get(f"/api/v1/{path}?{urlencode(query)}").json()
        return "judging" not in value and value

    return wait_for(page)


def ids(daemon, **query):
    return [job["id"] for job in judged(daemon, "jobs", **query)["jobs"]]


def test_jobs_are_searched_sorted_and_summed(jm, serve):
    daemon = serve()
    train(daemon, "Good", 90, 10)
    train(daemon, "poor", 50, 150)
    jm("run", "-j", "plain", "--", "echo", "GOOD_%")
    jm("run", "-j", "again", "--", "echo", "GOOD_%")
    jm("run", "-j", "other", "--", "echo")

    jobs = judged(daemon, "jobs", sort="goodput")["jobs"]
    assert [job.get("goodput_percent") for job in jobs[:3]] == pytest.approx([90, 25, None])
    assert ids(daemon, sort="goodput", order="asc")[:2] == ["poor", "Good"]
    assert ids(daemon, sort="duration", limit=1, offset=1) == ["Good"]
    assert ids(daemon, q="gOOd") == ["again", "plain", "Good"]
    assert ids(daemon, q="d_%") == ["again", "plain"]
    assert ids(daemon, **{"exact-command": "echo"}) == ["other"]
    for sort in ("start_time", "duration", "goodput", "lost"):
        seen, page = [], {"next": ""}
        while "next" in page:
            page = judged(daemon, "jobs", sort=sort, order="asc", limit=2, after=page["next"])
            seen += [job["id"] for job in page["jobs"]]
        assert seen == ids(daemon, sort=sort, order="asc") and len(seen) == 5

    commands = daemon.get("/api/v1/commands").json()["commands"]
    assert [command["runs"] for command in commands] == [1, 2]
    assert daemon.get("/api/v1/commands?q=good").json()["commands"] == commands[1:]
    assert daemon.get("/api/v1/commands?limit=1").json()["more"]

    overview = judged(daemon, "overview")
    assert overview["states"] == {"completed": 5}
    assert overview["productive_seconds"] == pytest.approx(140, abs=0.01)
    assert sum(overview["badput_seconds"].values()) == pytest.approx(160, abs=0.01)
    assert judged(daemon, "overview", **{"from": time.time()})["states"] == {}


def test_a_view_is_the_report_and_a_timeline_that_sums_to_its_goodput(serve):
    daemon = serve()
    logs = sorted((ROOT / "tests" / "goodput" / "cases").glob("*.jsonl"))
    assert logs
    for number, log in enumerate(logs):
        path = f"/api/v1/jobs/{number}"
        lines = [json.loads(line) for line in log.read_text().splitlines() if line.endswith("}")]
        body = "".join(json.dumps({**line, "job_name": str(number)}) + "\n" for line in lines)
        daemon.request("POST", f"{path}/events", body, status=200)
        view, report = daemon.get(f"{path}/view").json(), daemon.get(path).json()
        assert {key: view[key] for key in report} == report
        goodput = report["goodput"]
        truth = {"productive": goodput["productive_seconds"], **goodput["badput_seconds"]}
        for bucket, seconds in truth.items():
            drawn = sum(view["timeline"]["seconds"].get(bucket, []))
            assert drawn == pytest.approx(seconds, abs=0.01), (log.name, bucket)
        for rolling in view["rolling_goodput"]:
            query = f"{path}/goodput?window={rolling['window_seconds']}s"
            percent = daemon.get(query).json()["goodput_percent"]
            assert rolling["points"][-1][1] == pytest.approx(percent, abs=0.05)


def test_runs_are_compared_and_traces_zoomed(jm, serve):
    jm("run", "-j", "a", "--", "sh", "-c", "jobmeter push n_total 6; sleep 1.2")
    jm("run", "-j", "b", "--", "true")
    daemon = serve()
    compared = json.loads(jm("compare", "a", "b", "--json").stdout)
    assert daemon.get("/api/v1/compare?a=a&b=b").json() == compared
    assert "absent" in daemon.get("/api/v1/compare?a=a&b=absent", 404).json()["error"]
    daemon.get("/api/v1/compare?a=a", 400)
    daemon.get("/api/v1/jobs/absent/view", 404)

    view = daemon.get("/api/v1/jobs/a/view").json()
    assert {"name": "n_total", "kind": "counter"} in view["series"]
    assert view["traces"]["jobmeter_cpu_seconds_total"]["kind"] == "gauge"
    trace = "/api/v1/jobs/a/trace?metric=n_total"
    start = daemon.get(trace).json()["points"][0][0]
    rates = pairwise([(start, None), *daemon.get(f"{trace}&rate=1").json()["points"]])
    assert sum(rate * (end - last) for (last, _), (end, rate) in rates) == pytest.approx(
        6, rel=0.01
    )
    assert len(daemon.get(f"{trace}&to={start + 0.1}").json()["points"]) == 2
    for query in ("points=1", "points=10001", "rate=x", "from=x", "to=1&from=2"):
        assert daemon.get(f"{trace}&{query}", 400).json()["error"].startswith(query.split("=")[0])
