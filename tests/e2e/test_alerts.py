"""Rules, problems and their delivery, on a real daemon and a real Alertmanager."""

import contextlib
import http.server
import json
import shutil
import sqlite3
import subprocess
import threading
from datetime import datetime
from pathlib import Path

import pytest
from daemons import free_port
from harness import JOBMETER, ROOT, wait_for

FAST = ("--period", "0.05", "--name", "n1")
HOT = {"name": "Hot", "series": "heat", "above": 10}
NASTY = "a'\"; DROP TABLE problems; \x1b[31m\u202e%s/\\ é"


def push(daemon, value, job="j", series="heat"):
    body = f"# TYPE {series.split('{')[0]} gauge\n{series} {value}\n"
    daemon.request("PUT", f"/metrics/job/{job}", body, status=200)


def add(daemon, rule, status=201):
    return daemon.request("POST", "/api/v1/rules", rule, status=status).json()


def rules(daemon):
    return daemon.get("/api/v1/rules").json()["rules"]


def problems(daemon, query=""):
    return daemon.get("/api/v1/problems" + query).json()["problems"]


def wait_open(daemon, count=1):
    wait_for(lambda: len(problems(daemon, "?state=open")) == count)
    return problems(daemon, "?state=open")


def flap(daemon, times=1):
    for _ in range(times):
        push(daemon, 11)
        wait_open(daemon)
        push(daemon, 0)
        wait_open(daemon, 0)


def configure(jm, text):
    (jm.folder / "config.yaml").write_text(text)
    return "--config", jm.folder / "config.yaml"


@contextlib.contextmanager
def running_job(jm, job, script):
    """Runs the script under jobmeter, and then waits until the block is left."""
    command = [JOBMETER, "run", "--quiet", "-j", job, "--", "sh", "-c", script + "; read _ || :"]
    with jm.spawn(*command, stdin=subprocess.PIPE) as process:
        yield process


class Hook(http.server.ThreadingHTTPServer):
    """A user's webhook, which answers with `status`."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status = self.server.status
            (self.server.taken if status == 200 else self.server.refused).append(body)
            self.send_response(status)
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    def __init__(self):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.status, self.taken, self.refused = 200, [], []
        self.url = f"http://127.0.0.1:{self.server_port}/hook"


@pytest.fixture
def hook():
    with Hook() as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_rule_opens_and_closes_a_problem_for_each_job(jm, serve):
    daemon = serve(*FAST)
    push(daemon, 11, "before")
    add(daemon, HOT | {"breaches": 3, "samples": 5, "summary": "Too hot"})
    push(daemon, 12, "after")
    push(daemon, 10, "cool")
    assert {p["job"]: p["value"] for p in wait_open(daemon, 2)} == {"before": 11, "after": 12}

    push(daemon, 9, "before")
    (still,) = wait_open(daemon)
    (closed,) = problems(daemon, "?job=before")
    assert (closed["state"], closed["end_reason"]) == ("closed", "cleared")
    assert closed["start_time"] < closed["end_time"]
    assert (still["name"], still["node"], still["findings"]) == ("Hot", "n1", [])
    assert "end_time" not in still
    assert daemon.metrics()["jobmeter_daemon_open_problems"] == 1

    for flags in ([], ["--url", daemon.url]):
        assert json.loads(jm("problems", "--json", *flags).stdout) == {"problems": [still, closed]}
        text = jm("problems", *flags).stdout
        assert text.startswith("Open\n  Hot (warning) in job after, seen on n1\n    Too hot\n")
        assert "heat > 10, at 12" in text and "\nClosed\n" in text

    daemon.request("DELETE", "/metrics/job/after", status=202)
    wait_open(daemon, 0)
    assert problems(daemon, "?job=after")[0]["end_reason"] == "job_ended"


def test_a_stalled_job_is_a_problem_until_it_ends(jm, serve):
    daemon = serve(*FAST)
    add(daemon, {"name": "Stalled", "series": "steps_total", "rate": True, "below": 1, "job": "a"})
    with running_job(jm, "a", "jobmeter push steps_total 5"):
        assert wait_open(daemon)[0]["value"] == 0
    wait_open(daemon, 0)
    assert daemon.reload()  # Which stirs the job that has ended.
    add(daemon, {"name": "Node", "scope": "node", "series": "jobmeter_node_load1", "above": -1})
    add(daemon, {"name": "All", "job": "main", "series": "steps_total", "equals": 5})
    assert {p["scope"] for p in wait_open(daemon, 2)} == {"node", "main"}
    assert [p["end_reason"] for p in problems(daemon, "?name=Stalled")] == ["job_ended"]


@pytest.mark.threads
def test_rules_and_problems_survive_a_kill(jm, serve):
    daemon = serve(*FAST)
    add(daemon, HOT)
    add(daemon, HOT | {"name": "Gone", "above": 99})
    daemon.request("DELETE", "/api/v1/rules/Gone", status=204)
    flap(daemon)
    push(daemon, 11)
    wait_open(daemon)
    before = rules(daemon), problems(daemon)
    first = daemon.get("/api/v1/problems?limit=1").json()
    assert first == {"problems": before[1][:1], "left_out": len(before[1]) - 1}
    daemon.kill()
    assert json.loads(jm("problems", "--json").stdout)["problems"] == before[1]

    daemon.start()
    assert (rules(daemon), problems(daemon)) == before
    push(daemon, 0)
    wait_open(daemon, 0)
    assert [p["start_time"] for p in problems(daemon)] == [p["start_time"] for p in before[1]]


def test_the_api_refuses_mistakes(serve):
    daemon = serve(*FAST)
    assert "above must be a number" in add(daemon, HOT | {"above": "x"}, 400)["error"]
    add(daemon, "{", 400)
    add(daemon, [HOT], 400)
    for job in "ab":
        add(daemon, HOT | {"job": job})
    add(daemon, HOT, 409)
    daemon.request("DELETE", "/api/v1/rules/Hot", status=409)
    daemon.request("DELETE", "/api/v1/rules/Hot?job=c", status=404)
    daemon.request("DELETE", "/api/v1/rules/Hot?job=a", status=204)
    assert [rule["job"] for rule in rules(daemon)] == ["b"]
    daemon.get("/api/v1/problems?state=firing", 400)


def test_the_config_is_reloaded_and_its_mistakes_have_lines(jm, serve):
    hot = "alerts:\n  - name: Hot\n    series: heat\n    above: 10\n"
    flags = configure(jm, hot + "    sample: 3\n")
    assert "line 5: alerts: a rule has no key sample" in jm("serve", *flags, status=None).stderr
    configure(jm, hot)
    daemon = serve(*FAST, *flags)
    push(daemon, 11)
    (first,) = wait_open(daemon)
    daemon.request("DELETE", "/api/v1/rules/Hot", status=409)

    configure(jm, hot + "  - {name: Hot, series: x, above: 1}\n")
    assert "line 5: alerts: there is already a rule named Hot" in daemon.reload()
    configure(jm, hot + "    clean: 2\n  - {name: Warm, series: heat, above: 5}\n")
    daemon.reload()
    assert first in wait_open(daemon, 2)

    configure(jm, "alerts:\n")
    daemon.reload()
    assert [p["end_reason"] for p in problems(daemon)] == ["rule_removed"] * 2
    assert rules(daemon) == []


def test_history_is_bounded(serve):
    daemon = serve(*FAST, "--problem-history", "2")
    add(daemon, HOT)
    flap(daemon, 4)
    daemon.stop()
    daemon.flags = FAST
    assert [p["id"] for p in problems(daemon.start())] == [7, 5]


def test_a_daemon_without_rules_does_not_load_sqlite(jm, serve):
    daemon = serve(*FAST)
    assert problems(daemon) == rules(daemon) == []
    assert "sqlite" not in Path(f"/proc/{daemon.process.pid}/maps").read_text()
    assert jm("problems").stdout == "No problem is open.\n"


def test_the_files_of_version_1_open(jm, serve):
    shutil.copytree(ROOT / "tests/fixtures/alerts-1", jm.state)
    stored = json.loads(jm("problems", "--json").stdout)["problems"]
    assert [(p["name"], p["state"]) for p in stored] == [("Busy", "open"), ("Hot", "closed")]
    daemon = serve(*FAST)
    assert problems(daemon) == stored
    assert [rule["name"] for rule in rules(daemon)] == ["Hot", "Busy"]


@pytest.mark.parametrize("fault", ["newer", "damaged"])
def test_files_that_cannot_be_read_are_left_alone(jm, serve, fault):
    shutil.copytree(ROOT / "tests/fixtures/alerts-1", jm.state)
    database, copy = jm.state / "nodes/n1/alerts.db", jm.state / "nodes/n1/problems.json"
    if fault == "newer":
        with contextlib.closing(sqlite3.connect(database)) as connection, connection:
            connection.execute("UPDATE versions SET version = 99")
        copy.write_text('{"format": 99}')
    else:
        database.write_text("no database" * 100)
        copy.write_text('{"format": 1, "prob')
    done = jm("problems", status=1)
    assert fault in done.stderr and done.stdout == ""

    before = database.read_bytes()
    daemon = serve(*FAST, *configure(jm, json.dumps({"alerts": [HOT]})))
    assert "alerts.db" in add(daemon, HOT | {"name": "New"}, 500)["error"]
    assert [rule["name"] for rule in rules(daemon)] == ["Hot"]
    flap(daemon)
    daemon.stop()
    assert database.read_bytes() == before


def test_a_full_disk_refuses_rules_and_hides_no_problem(jm, serve, mounts):
    jm.state.mkdir()
    mounts.execute("mount", "-t", "tmpfs", "-o", "size=16m", "small", jm.state)
    daemon = serve(*FAST, prefix=mounts.enter)
    add(daemon, HOT)
    with running_job(jm, "a", "until [ -e go ]; do sleep 0.02; done; jobmeter push heat 11"):
        mounts.execute("sh", "-c", 'cat /dev/zero >"$0/fill"', jm.state, status=1)
        (jm.folder / "go").touch()
        add(daemon, HOT | {"name": "Refused", "above": 99}, 507)
        assert [rule["name"] for rule in rules(daemon)] == ["Hot"]
        wait_open(daemon)
        mounts.execute("rm", jm.state / "fill")
        before = problems(daemon)
        daemon.kill()
        assert problems(daemon.start()) == before
        assert [rule["name"] for rule in rules(daemon)] == ["Hot"]


def test_users_text_stays_text(jm, serve, hook):
    daemon = serve(*FAST, "--webhook", hook.url)
    add(daemon, HOT | {"name": NASTY, "summary": NASTY + "\n"})
    push(daemon, 11)
    assert wait_open(daemon)[0]["name"] == NASTY
    assert wait_for(lambda: hook.taken)[0]["problem"]["summary"] == NASTY + "\n"
    daemon.stop()
    text = jm("problems").stdout
    assert "DROP TABLE" in text and "\x1b" not in text and "\u202e" not in text
    assert rules(daemon.start())[0]["name"] == NASTY


def test_the_webhook_gets_all_in_order_through_an_outage_and_a_kill(serve, hook):
    hook.status = 503
    daemon = serve(*FAST, "--webhook", hook.url)
    add(daemon, HOT)
    flap(daemon, 2)
    wait_for(lambda: len(hook.refused) >= 2)
    daemon.kill()
    hook.status = 200
    daemon.start()
    wait_for(lambda: hook.taken and hook.taken[-1]["sequence"] == 4)
    # What the killed daemon had under way may have arrived too.
    got = {m["sequence"]: (m["event"], m["problem"]["state"]) for m in hook.taken}
    assert list(got.items()) == list(enumerate([("opened", "open"), ("closed", "closed")] * 2, 1))
    assert "end_time" not in hook.taken[0]["problem"]

    daemon.stop()
    hook.taken.clear()
    flap(daemon.start())
    wait_for(lambda: hook.taken and hook.taken[-1]["sequence"] == 6)
    assert hook.taken[0]["sequence"] >= 4


def test_what_the_webhook_misses_is_counted(serve, hook):
    dropped = 'jobmeter_daemon_notifications_dropped_total{receiver="webhook"}'
    hook.status = 400
    daemon = serve(*FAST, "--webhook", hook.url, "--problem-history", "1")
    add(daemon, HOT)
    flap(daemon)
    wait_for(lambda: daemon.metrics()[dropped] == 2)
    hook.status = 500
    flap(daemon, 3)
    hook.status = 200
    wait_for(lambda: len(hook.taken) == 2)
    assert [message["sequence"] for message in hook.taken] == [7, 8]
    assert daemon.metrics()[dropped] == 6


def test_alertmanager_follows_through_outages(jm, serve, peer):
    port = free_port()
    config = jm.folder / "alertmanager.yaml"
    config.write_text("route: {receiver: none}\nreceivers: [{name: none}]\n")
    flags = ("--alertmanager", f"http://127.0.0.1:{port}", "--alertmanager-resend", "0.2")
    daemon = serve(*FAST, *flags)
    add(daemon, HOT | {"name": NASTY, "severity": "info"})
    push(daemon, 11, series='heat{a="b"}')
    (problem,) = wait_open(daemon)
    wait_for(lambda: "cannot reach Alertmanager" in daemon.log)

    manager = peer(
        "prometheus-alertmanager",
        f"--config.file={config}",
        f"--storage.path={jm.folder / 'alertmanager'}",
        "--web.listen-address=127.0.0.1:PORT",
        "--cluster.listen-address=",
        port=port,
    )

    def alerts():
        return manager.get("/api/v2/alerts").json()

    (alert,) = wait_for(alerts)
    labels = {"alertname": NASTY, "severity": "info", "node": "n1", "scope": "job", "jobid": "j"}
    assert alert["labels"] == labels | {"series": problem["series"]}
    assert alert["annotations"]["value"] == "11"
    start = datetime.fromisoformat(alert["startsAt"]).timestamp()
    assert start == pytest.approx(problem["start_time"], abs=0.002)
    wait_for(lambda: alerts()[0]["endsAt"] > alert["endsAt"])

    manager.kill()
    manager.start()
    assert wait_for(alerts)[0]["startsAt"] == alert["startsAt"]
    push(daemon, 0, series='heat{a="b"}')
    wait_for(lambda: alerts() == [])


def alarm(daemon, name, target, metric, operation, value, status=200):
    body = {"name": name, "target": target, "metric": metric, "operation": operation}
    reply = daemon.request("POST", "/alarms/add", body | {"value": value}, status=status).json()
    assert reply["success"] == (status == 200)
    return reply["operation"]


def test_the_proxys_alarms(serve):
    daemon = serve(*FAST)
    push(daemon, 0, series="level")
    alarm(daemon, "high", "main", "level", ">", 5.5)
    assert "already" in alarm(daemon, "high", "main", "level", ">", 1, 400)
    assert "no job" in alarm(daemon, "a", "nobody", "level", ">", 1, 400)
    assert "no metric" in alarm(daemon, "a", "main", "nothing", ">", 1, 400)
    assert "operation" in alarm(daemon, "a", "main", "level", ">=", 1, 400)
    assert daemon.get("/alarms").json() == {"main": [], "Node: n1": [], "j": []}

    push(daemon, 7, series="level")
    shown = {"name": "high", "metric": "level", "operator": {"More": 5.5}, "current": 7}
    shown |= {"active": True, "pretty": "high : level > 5.5"}
    assert daemon.get("/alarms").json()["main"] == [shown]
    before = wait_open(daemon)
    daemon.kill()
    assert daemon.start().get("/alarms/list").json()["main"] == [shown]
    assert problems(daemon) == before

    assert daemon.get("/alarms/del?targetjob=main&name=high").json()["success"]
    daemon.request("POST", "/alarms/del", {"target": "main", "name": "high"}, status=400)
    assert problems(daemon)[0]["state"] == "closed"


def test_alarms_know_the_proxys_names_and_go_with_their_job(serve):
    daemon = serve(*FAST)
    alarm(daemon, "memory", "Node: n1", "proxy_memory_used_percent", "<", 101)
    alarm(daemon, "cpu", "Node: n1", "proxy_cpu_load_average_percent", ">", -1)
    name = "jobmeter_mpi_calls_total"
    body = f'# TYPE {name} counter\n{name}{{function="MPI_Send"}} 3\n'
    daemon.request("PUT", "/metrics/job/a", body, status=200)
    alarm(daemon, "sends", "a", "mpi___hits___mpi_send", "=", 3)
    assert daemon.get("/alarms").json()["a"][0]["operator"] == {"Equal": 3}
    wait_open(daemon, 3)
    daemon.request("DELETE", "/metrics/job/a", status=202)
    wait_for(lambda: len(rules(daemon)) == 2)
    assert problems(daemon, "?job=a")[0]["end_reason"] == "job_ended"
