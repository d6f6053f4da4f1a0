"""What the daemon does with pushes beyond the Pushgateway: sums, merges, expiry and limits."""

import subprocess
import time

import pytest
from harness import JOBMETER, wait_for

HISTOGRAM = """# TYPE wait histogram
wait_bucket{le="1"} 1
wait_bucket{le="+Inf"} 2
wait_sum 3
wait_count 2
"""


def counter(value):
    return f"# TYPE work_total counter\nwork_total {value}\n"


def put(daemon, key, body, status=200, **options):
    return daemon.request("PUT", f"/metrics/job/{key}", body, status=status, **options)


def total(daemon, job):
    return daemon.metrics(f"?job={job}")["work_total"]


def groups(daemon):
    return [group["labels"] for group in daemon.get("/api/v1/metrics").json()["data"]]


def wait_until_forgotten(daemon):
    def left():
        own = daemon.metrics()
        return own["jobmeter_daemon_pushed_jobs"] + own["jobmeter_daemon_pushed_jobs_unsaved"]

    wait_for(lambda: left() == 0)


def test_a_job_sums_its_groups_and_never_falls(serve):
    daemon = serve()
    for rank, value, expected in ((0, 3, 3), (0, 5, 5), (1, 2, 7), (0, 1, 8)):
        put(daemon, f"j/rank/{rank}", counter(value))
        assert total(daemon, "j") == expected
    daemon.request("DELETE", "/metrics/job/j/rank/1", status=202)
    put(daemon, "other", counter(10))
    for restart in (daemon.kill, daemon.stop):
        restart()
        daemon.start()
        assert (total(daemon, "j"), total(daemon, "main")) == (8, 18)
    assert daemon.get("/api/v1/jobs/j").json()["counters"] == {"work_total": 8}


def test_aggregate_adds_deltas(serve):
    daemon = serve()
    for path in ("/aggregate/job/j", "/aggregate/job@base64/ag"):
        body = counter(2) + HISTOGRAM + f"# TYPE loss gauge\nloss {len(path)}\n"
        daemon.request("POST", path, body, status=200)
    refusal = daemon.request("POST", "/aggregate/job/j", counter(2) + "oops\n", status=400)
    assert "line 3" in refusal.json()["error"]
    daemon.kill()
    job = daemon.start().metrics("?job=j")
    assert [job[key] for key in ("work_total", 'wait_bucket{le="1"}', "wait_sum")] == [4, 2, 6]
    assert job["loss"] == len(path)


@pytest.mark.parametrize(
    "body", [counter(4).replace("\n", "\r\n"), "\ufeff" + counter(4), counter(4).rstrip()]
)
def test_an_ordinary_file_is_accepted(serve, body):
    daemon = serve()
    put(daemon, "j", body)
    assert total(daemon, "j") == 4


def test_a_bad_push_names_its_line_and_changes_nothing(serve):
    daemon = serve()
    put(daemon, "j", counter(1))
    put(daemon, "other", "# TYPE loss gauge\nloss 1\n")
    for flaw, reason in [
        ("m one\n", "one"),
        ("m 1 1700000000\n", "timestamp"),
        ("work_total 3\n", "work_total"),
        ("loss 1\n", "gauge"),
    ]:
        refusal = put(daemon, "j", counter(2) + flaw, status=400).text
        assert "line 3" in refusal
        assert reason in refusal
    assert daemon.metrics()['work_total{instance="",job="j"}'] == total(daemon, "j") == 1
    assert daemon.metrics()['jobmeter_daemon_pushes_total{result="invalid"}'] == 4


def test_an_ended_job_is_archived_once_and_then_forgotten(serve, jm):
    daemon = serve("--period", "0.05")
    for value in (5, 2):
        put(daemon, "j", counter(value))
        daemon.request("DELETE", "/metrics/job/j", status=202)
        daemon.kill()
        wait_until_forgotten(daemon.start())
    daemon.kill()
    assert total(daemon.start(), "main") == 7
    assert jm.report("j")["counters"] == {"work_total": 7}
    assert daemon.get("/api/v1/jobs/j").json()["counters"] == {"work_total": 7}


@pytest.mark.slow
def test_deletions_are_slowed_while_the_archive_is_behind(serve, jm):
    jm.state.mkdir()
    (jm.state / "jobs").write_text("a file where the archive should be")
    daemon = serve("--period", "0.05")
    for job in range(1001):
        put(daemon, job, counter(job))
        start = time.monotonic()
        daemon.request("DELETE", f"/metrics/job/{job}", status=202)
    assert time.monotonic() - start > 0.2
    (jm.state / "jobs").unlink()
    wait_until_forgotten(daemon)
    assert jm.report("1000")["counters"] == {"work_total": 1000}


def test_groups_expire_and_stay_in_the_record(serve, jm):
    daemon = serve("--period", "0.05", "--group-expiry", "0.3")
    put(daemon, "j/rank/0", counter(5))

    def only_the_living_is_left():
        put(daemon, "j/rank/1", counter(2))
        return groups(daemon) == [{"job": "j", "rank": "1"}]

    wait_for(only_the_living_is_left)
    wait_until_forgotten(daemon)
    assert daemon.metrics()["jobmeter_daemon_pushed_groups_expired_total"] >= 2
    assert jm.report("j")["counters"]["work_total"] >= 7


def running_job(jm, daemon, job, prefix=()):
    """A job that the daemon has seen, and that lasts until its input is closed."""
    script = f"{JOBMETER} push seen_total 1 && exec cat"
    command = [*prefix, JOBMETER, "run", "-j", job, "--", "sh", "-c", script]
    run = jm.spawn(*command, stdin=subprocess.PIPE)
    wait_for(lambda: "seen_total" in daemon.request("GET", f"/metrics?job={job}").text)
    return run


def test_groups_linger_after_their_job_ends(serve, jm):
    daemon = serve("--period", "0.05", "--group-linger", "0.1")
    put(daemon, "cron", counter(1))
    with running_job(jm, daemon, "j"):
        put(daemon, "j", counter(5))
        assert len(groups(daemon)) == 2
    wait_for(lambda: groups(daemon) == [{"job": "cron"}])
    assert daemon.get("/api/v1/jobs/j").json()["counters"]["work_total"] == 5


def many(count, name="m"):
    return "".join(f'{name}{{n="{n}"}} 1\n' for n in range(count))


def test_limits_name_themselves_and_spare_other_jobs(serve, jm):
    config = jm.folder / "config.yaml"
    config.write_text("max-series-per-job: 100\nmax-series: 200\nmax-push-memory: 100KB\n")
    daemon = serve("--config", config)
    put(daemon, "a/rank/0", many(80))
    assert "max-series-per-job" in put(daemon, "a/rank/1", many(80), status=429).text
    put(daemon, "b", many(80))
    assert "max-series" in put(daemon, "c", many(80), status=429).text
    wide = "".join(f'w{{n="{str(n) * 50000}"}} 1\n' for n in range(3))
    assert "max-push-memory" in put(daemon, "d", wide, status=None).text
    put(daemon, "a/rank/0", many(80))
    assert "128" in put(daemon, "e" + "".join(f"/l{n}/x" for n in range(128)), "", status=413).text
    assert len(groups(daemon)) == 2

    config.write_text("")
    daemon.reload()
    put(daemon, "a/rank/1", many(80))


def test_snappy_is_held_to_the_limit_on_bodies(serve):
    claims_4_gb = b"\xff\xff\xff\xff\x0f"
    refusal = put(serve(), "j", claims_4_gb, status=413, headers={"Content-Encoding": "snappy"})
    assert "max-body-size" in refusal.text


def test_wipe_and_quit_are_off_unless_asked_for(serve):
    daemon = serve("--enable-lifecycle")
    put(daemon, "j", counter(1))
    daemon.request("PUT", "/api/v1/admin/wipe", status=404)
    assert len(groups(daemon)) == 1
    daemon.request("POST", "/-/quit", status=200)
    assert daemon.process.wait(30) == 0
