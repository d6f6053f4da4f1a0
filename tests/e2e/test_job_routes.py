"""The routes about one job or node: reports, traces, goodput and posted events."""

import json
import shutil
import signal
import subprocess
import time
from urllib.parse import quote

import pytest
from harness import JOBMETER, ROOT, need, need_root, wait_for

CASES = ROOT / "tests" / "goodput" / "cases"
FAST = ("--period", "0.05")
GOODPUT = "jobmeter_goodput_seconds_total"


def job(name, rest=""):
    return f"/api/v1/jobs/{quote(name, safe='')}{rest}"


def post(daemon, name, body, status=200):
    return daemon.request("POST", job(name, "/events"), body, status=status).json()


def push(daemon, name, body, method="PUT"):
    assert daemon.request(method, f"/metrics/job/{name}", body).status in (200, 202)


def count(daemon, name, total):
    push(daemon, name, f"# TYPE n_total counter\nn_total {total}\n")


def steps(*numbers, start=1000):
    entries = ({"step_count": n, "step_start_time": start + 10 * n} for n in numbers)
    return "".join(json.dumps(entry) + "\n" for entry in entries)


def traced(daemon, path, metric="n_total"):
    points = daemon.get(f"{path}metric={quote(metric)}").json()["points"]
    return [value for _, value in points if value is not None]


def test_past_runs_are_served_as_the_commands_print_them(jm, serve):
    name = "a b/ü?"
    jm("run", "-j", name, "--", "jobmeter", "push", "n_total", "3")
    daemon = serve()
    assert daemon.get(job(name)).json() == jm.report(name)
    assert daemon.get(job(name, "/series")).text == jm("trace", name, "--json").stdout
    trace = daemon.get(job(name, "/trace?metric=n_total"))
    assert trace.text == jm("trace", name, "--metric", "n_total", "--json").stdout
    assert trace.json()["points"][-1][1] == 3

    assert "logged no steps" in daemon.get(job(name, "/goodput"), 404).json()["error"]
    assert "other" in daemon.get(job(name, "/trace?metric=other"), 404).json()["error"]
    assert "metric" in daemon.get(job(name, "/trace"), 400).json()["error"]
    for rest in ("", "/series", "/trace?metric=n_total", "/goodput"):
        for absent in ("absent", ".."):
            assert absent in daemon.get(job(absent, rest), 404).json()["error"]


@pytest.mark.threads
def test_a_running_job_has_a_report_and_then_its_end(jm, serve):
    daemon = serve(*FAST)
    command = ["sh", "-c", "jobmeter push n_total 3; cat; exit 4"]
    with jm.spawn(JOBMETER, "run", "-j", "live", "--", *command, stdin=subprocess.PIPE) as run:
        wait_for(
            lambda: daemon.request("GET", job("live")).json().get("counters", {}).get("n_total")
        )
        assert daemon.get(job("live")).json()["job"]["state"] == "running"
        run.communicate()
    report = daemon.get(job("live")).json()
    assert (report["job"]["exit_code"], report["counters"]["n_total"]) == (4, 3)
    assert report == jm.report("live")


@pytest.mark.threads
def test_a_pushed_job_is_live_between_ticks(serve):
    daemon = serve("--period", "1h")
    for total in (3, 5):
        count(daemon, "p", total)
        assert daemon.get(job("p")).json()["counters"]["n_total"] == total
        assert traced(daemon, job("p", "/trace?"))[-1] == total
        assert traced(daemon, job("main", "/trace?"))[-1] == total


def test_a_job_called_main_is_one_of_the_sum(serve):
    daemon = serve(*FAST)
    assert daemon.get(job("main", "/series")).json() == {"series": []}
    count(daemon, "main", 2)
    count(daemon, "other", 5)
    assert daemon.metrics("?job=main")["n_total"] == 7
    assert traced(daemon, job("main", "/trace?"))[-1] == 7
    assert traced(daemon, job("main", "/trace?literal&"))[-1] == 2
    assert daemon.get(job("main")).json()["counters"]["n_total"] == 2


def test_an_id_that_is_used_again_continues_its_job(jm, serve):
    daemon = serve(*FAST, "--job-linger", "0")
    count(daemon, "again", 3)
    push(daemon, "again", None, "DELETE")
    wait_for(lambda: daemon.metrics()['jobmeter_daemon_jobs{state="live"}'] == 0)
    daemon.stop()
    daemon.start()
    count(daemon, "again", 4)
    assert daemon.metrics("?job=again")["n_total"] == 7
    assert traced(daemon, job("again", "/trace?"))[-1] == 7
    assert traced(daemon, job("main", "/trace?"))[-1] == 7
    assert [key for key in daemon.metrics() if 'jobid="again"' in key] == []
    daemon.stop()
    assert jm.report("again")["counters"]["n_total"] == 7


def test_an_ended_job_lingers_and_labels_can_be_dropped(jm, serve):
    config = jm.folder / "config.yaml"
    config.write_text("drop-labels: [rank, pid]\n")
    daemon = serve(*FAST, "--config", config)
    script = """jobmeter push 'n_total{rank="0"}' 3; jobmeter push 'n_total{rank="1"}' 4"""
    jm("run", "-j", "ranks", "--", "sh", "-c", script)
    wait_for(lambda: daemon.metrics()['jobmeter_daemon_jobs{state="lingering"}'] == 1)
    assert daemon.metrics()['n_total{jobid="ranks"}'] == 7
    assert daemon.metrics("?job=main")["n_total"] == 7

    config.write_text("job-linger: 0\n")
    daemon.reload()
    wait_for(lambda: not any("jobid" in key for key in daemon.metrics()))
    assert daemon.metrics("?job=ranks")['n_total{rank="1"}'] == 4


def test_the_nodes_trace_goes_on_across_restarts(serve):
    daemon = serve(*FAST, "--name", "rack 1/n1")
    (node,) = daemon.get("/api/v1/nodes").json()["nodes"]
    assert node.pop("last_seen") == pytest.approx(time.time(), abs=60)
    assert (node["name"], node["parent"], node["up"]) == ("rack 1/n1", None, True)
    path, metric = "/api/v1/nodes/rack%201%2Fn1", "jobmeter_node_cpu_seconds_total"
    names = daemon.get(path + "/series").json()["series"]
    assert {"name": "jobmeter_node_load1", "kind": "gauge"} in names
    daemon.get("/api/v1/nodes/other/series", 404)

    before = wait_for(lambda: traced(daemon, path + "/trace?", metric)[-1])
    daemon.kill()
    daemon.start()
    wait_for(lambda: traced(daemon, path + "/trace?", metric)[-1] > before)
    totals = traced(daemon, path + "/trace?", metric)
    assert totals == sorted(totals) and totals[0] < before


@pytest.mark.threads
def test_posted_entries_give_the_goodput_of_their_file(jm, serve):
    daemon = serve()
    for path in sorted(CASES.glob("*.jsonl")):
        lines = path.read_text().splitlines(keepends=True)
        expected = json.loads(jm("goodput", path, "--json").stdout)
        if expected["damaged_lines"]:
            post(daemon, path.stem, "".join(lines), 400)
            continue
        post(daemon, path.stem, "".join(lines[: len(lines) // 2]))
        post(daemon, path.stem, "".join(lines[len(lines) // 2 :]))
        goodput = daemon.get(job(path.stem, "/goodput")).json()
        assert goodput == daemon.get(job(path.stem)).json()["goodput"]
        for key in ("elapsed_seconds", "productive_seconds", "badput_seconds", "disruptions"):
            assert goodput[key] == expected[key], (path.stem, key)
        # Jobs that log one job_name share a ledger.
        shutil.rmtree(jm.state / "jobs" / path.stem)


def test_goodput_is_in_the_series_and_has_intervals(jm, serve):
    daemon = serve(*FAST)
    assert post(daemon, "t", steps(*range(11))) == {"accepted": 11}
    wait_for(lambda: daemon.metrics().get(GOODPUT + '{jobid="t"}') == 100)
    assert daemon.metrics("?job=t")['jobmeter_badput_seconds_total{source="other"}'] == 0
    for query, seconds in [
        ("from=1020&to=1050", 30),
        ("window=25s&from=", 25),
        ("from=1970-01-01T00:17:40Z", 40),
        ("from=1970-01-01T01:17:40%2B01:00", 40),
    ]:
        assert daemon.get(job("t", "/goodput?" + query)).json()["elapsed_seconds"] == seconds
    for query in ("from=soon", "window=0", "window=1h&from=1", "from=2&to=1"):
        assert query.split("=")[0] in daemon.get(job("t", "/goodput?" + query), 400).json()["error"]


def test_a_job_that_posts_fresh_entries_is_running(jm, serve):
    daemon = serve()
    start = time.time() - 60
    post(daemon, "old", steps(0, 1))
    post(daemon, "fresh", steps(0, 1, start=start))
    listed = json.loads(jm("jobs", "--json").stdout)["jobs"]
    assert {one["id"]: one["state"] for one in listed} == {"old": "killed", "fresh": "running"}
    post(daemon, "fresh", json.dumps({"job_end_time": start + 20}))
    assert daemon.get(job("fresh")).json()["job"]["state"] == "completed"


def test_a_post_is_all_or_nothing_and_outlasts_the_daemon(jm, serve):
    daemon = serve()
    for bad, status, words in [
        ('{"step_count": 3', 400, "line 3: it is not a whole JSON object"),
        ('{"step_count": -1, "step_start_time": 1}', 400, "line 3: its step"),
        ('{"jobmeter_events": 2}', 400, "line 3: the event log has version 2"),
        (json.dumps({"label": "x" * 70000}), 413, "line 3: it is longer than the limit"),
    ]:
        assert words in post(daemon, "t", steps(0, 1) + bad, status)["error"]
    assert "no line" in post(daemon, "t", '{"loss": 1}\n', 400)["error"]
    daemon.get(job("t"), 404)

    windows = "\ufeff" + steps(0, 1, 2).replace("\n", "\r\n\r\n").rstrip()
    assert post(daemon, "t", windows) == {"accepted": 3}
    daemon.kill()
    (log,) = (jm.state / "jobs" / "t").glob("*.events")
    log.write_text(log.read_text() + '{"step_count": 3, "step_st')
    daemon.start()
    post(daemon, "t", steps(2, 3))
    goodput = jm.report("t")["goodput"]
    assert (goodput["productive_seconds"], goodput["damaged_lines"]) == (30, 1)


def test_a_user_cannot_post_into_anothers_job(jm, serve):
    need_root()
    jm("run", "-j", "roots", "--", "true")
    daemon = serve()

    def post_as(uid, name):
        command = [need("setpriv"), f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]
        command += [need("curl"), "-q", "-so", "/dev/null", "-w", "%{http_code}", "--noproxy", "*"]
        url = daemon.url + job(name, "/events")
        return jm.execute(*command, "--data-binary", steps(0, 1), url).stdout

    assert post_as(61001, "roots") == "403"
    assert [post_as(uid, "mine") for uid in (61001, 61002, 61001)] == ["200", "403", "200"]
    assert "goodput" not in jm.report("roots")


def test_a_full_disk_refuses_a_post_and_keeps_the_rest(jm, serve, mounts):
    jobs = jm.state / "jobs"
    mounts.full(jobs)
    daemon = serve(prefix=mounts.enter)
    assert "No space" in post(daemon, "t", steps(0, 1), 507)["error"]
    mounts.execute("rm", jobs / "fill")
    post(daemon, "t", steps(0, 1))
    post(daemon, "t", steps(*range(2, 5000)), 507)
    goodput = daemon.get(job("t", "/goodput")).json()
    assert (goodput["productive_seconds"], goodput["damaged_lines"]) == (10, 0)


@pytest.mark.slow
@pytest.mark.threads
def test_a_hung_archive_holds_up_only_those_who_read_it(jm, serve, mounts):
    jm.state.mkdir()
    server = mounts.fuse(jm.state / "jobs")
    daemon = serve(*FAST, prefix=mounts.enter)
    count(daemon, "p", 1)
    daemon.get(job("p"))
    server.send_signal(signal.SIGSTOP)
    try:
        count(daemon, "p", 3)
        assert "archive" in daemon.get(job("p"), 503).json()["error"]
        count(daemon, "p", 5)
        assert daemon.metrics("?job=main")["n_total"] == 5
        push(daemon, "p", None, "DELETE")
        assert daemon.metrics()["jobmeter_daemon_unsaved_ends"] == 1
    finally:
        server.send_signal(signal.SIGCONT)
    wait_for(lambda: daemon.metrics()["jobmeter_daemon_unsaved_ends"] == 0)
    daemon.stop()
    report = json.loads(mounts.execute(JOBMETER, "report", "p", "--json").stdout)
    assert report["counters"]["n_total"] == 5


def test_nothing_is_posted_to_a_newer_log(jm, serve):
    daemon = serve()
    post(daemon, "t", steps(0))
    (log,) = (jm.state / "jobs" / "t").glob("*.events")
    log.write_text(newer := '{"jobmeter_events":2}\n')
    assert "newer jobmeter" in post(daemon, "t", steps(1), 503)["error"]
    assert log.read_text() == newer
