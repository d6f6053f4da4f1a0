"""--remote-write, against a strict receiver and both real servers."""

import contextlib
import math
import re
import shutil
import signal
import threading
import time
from urllib.parse import quote

import pytest
from daemons import Peer
from harness import JOBMETER, ROOT, wait_for
from observing import await_idle
from remote_write import STALE, Receiver, decode
from trees import Tree

UP = "jobmeter_daemon_build_info"


@pytest.fixture
def receiver():
    server = Receiver()
    yield server
    server.close()


def flags(url, *more, period="0.05", wait="20s"):
    own = ("--name", "n1", "--period", "0.05", "--state-dir", "state")
    times = ("--remote-write-period", period, "--remote-write-stop-wait", wait)
    return (*own, "--remote-write", url, *times, *more)


def queue_folder(jm):
    return jm.folder / "state/nodes/n1/sinks/remote-write"


def queued(jm):
    return sorted(queue_folder(jm).glob("*.request"))


def stat(daemon, name):
    return daemon.metrics()[f'jobmeter_daemon_sink_{name}{{sink="remote-write"}}']


def drops(daemon):
    pattern = r'sink_dropped_samples_total{reason="(\w+)",sink="remote-write"} ([1-9].*)'
    return {why: float(count) for why, count in re.findall(pattern, daemon.get("/metrics").text)}


def push(daemon, text, group="job/j"):
    daemon.request("PUT", f"/metrics/{group}", text + "\n", status=200)


def wait_for_a_sample(daemon):
    """While nothing is sent."""
    before = stat(daemon, "queued_requests")
    wait_for(lambda: stat(daemon, "queued_requests") >= before + 2)


@pytest.mark.threads
def test_ships_what_metrics_shows(serve, receiver):
    extra = ("--remote-write-label", "Zone=a=b", "--remote-write-label", "site=x")
    daemon = serve(*flags(receiver.url, *extra))
    push(
        daemon,
        'odd{path="C:\\\\ \\"é\\"\\n} 1",site="own",empty=""} -Inf\nunknown NaN\n'
        '# TYPE wait histogram\nwait_bucket{le="0.5"} 1\nwait_bucket{le="+Inf"} 3\n'
        "wait_sum 7\nwait_count 3",
    )
    push(daemon, "theirs 2", "job/j/instance/elsewhere")
    receiver.wait_for(2, "theirs", instance="elsewhere")
    [labels] = receiver.find("odd")
    assert dict(labels) == {
        "Zone": "a=b",
        "__name__": "odd",
        "instance": "n1",
        "job": "j",
        "path": 'C:\\ "é"\n} 1',
        "site": "own",
    }
    assert receiver.values("odd")[0] == -math.inf
    assert math.isnan(receiver.values("unknown")[0])
    assert receiver.values("wait_bucket", le="+Inf")[0] == 3
    [[(time_ms, value), *_]] = receiver.find(UP, job="jobmeter", instance="n1", site="x").values()
    assert value == 1 and abs(time_ms / 1000 - time.time()) < 60
    for name in {series.split("{")[0] for series in daemon.metrics()}:
        wait_for(lambda name=name: receiver.find(name))
    assert receiver.path == "/api/v1/write" and drops(daemon) == {}


def test_marks_what_has_gone_and_everything_at_shutdown(serve, receiver):
    daemon = serve(*flags(receiver.url))
    push(daemon, "gone 1")
    receiver.wait_for(1, "gone")
    push(daemon, "stays 1")
    receiver.wait_for(STALE, "gone")
    push(daemon, "stays 2")
    daemon.stop()
    assert receiver.values("gone").count(STALE) == 1
    assert receiver.values("stays")[-2:] == [2, STALE]
    assert all(points[-1][1] == STALE for points in receiver.series.values())


def test_a_job_that_came_and_went_between_samples_is_shipped(jm, serve, receiver):
    daemon = serve(*flags(receiver.url, "--job-linger", "0", period="1h"))
    receiver.wait_for(1, UP)
    jm("run", "--state-dir", "state", "-j", "brief", "--", JOBMETER, "push", "loss", "4")
    await_idle(daemon, jm.runtime)
    wait_for(lambda: 'jobid="brief"' not in daemon.get("/metrics").text)
    daemon.stop()
    assert receiver.values("loss", jobid="brief") == [4, STALE]


def test_a_root_ships_each_jobs_sum_and_its_nodes(jm, receiver):
    with contextlib.closing(Tree(jm)) as tree:
        times = ("--remote-write-period", "0.05", "--remote-write-label", "scope=cluster")
        tree.root = tree.start("root", "--remote-write", receiver.url, *times)
        for name in ("n1", "n2"):
            tree.join(name)
        tree.add(amount=3)
        receiver.wait_for(6, "n_total", jobid="a", instance="root", scope="cluster")
        receiver.wait_for(1, "jobmeter_node_up", node="n2")
        tree.root.kill()
        tree.add(amount=2)
        tree.root.start()
        receiver.wait_for(10, "n_total", jobid="a")
        [points] = receiver.find("n_total").values()
        assert [value for _, value in points] == sorted(value for _, value in points)
        assert drops(tree.root) == {}


def test_series_that_cannot_be_told_apart_or_are_too_long_are_counted(serve, receiver):
    daemon = serve(*flags(receiver.url))
    push(daemon, f'twin 1\ntwin{{instance="n1"}} 2\nlong{{a="{"x" * 9000}"}} 1\nfine 3')
    receiver.wait_for(3, "fine")
    assert len(set(receiver.values("twin"))) == 1 and not receiver.find("long")
    assert set(drops(daemon)) == {"invalid"}


def test_a_large_sample_is_split(serve, receiver):
    daemon = serve(*flags(receiver.url, period="1h"))
    receiver.wait_for(1, UP)
    lines = [f'wide{{i="{i}",pad="{"x" * 3000}"}} 1' for i in range(400)]
    push(daemon, "\n".join(lines + [f'many{{i="{i}"}} {i}' for i in range(2500)]))
    daemon.stop()
    assert receiver.values("wide").count(STALE) == 400
    assert set(receiver.values("many")) >= set(range(2500))


def test_the_token_file_is_read_for_each_request(jm, serve, receiver):
    token = jm.folder / "token"
    token.write_bytes(b"\xef\xbb\xbffirst\r\n")
    daemon = serve(*flags(receiver.url + "/own/path?a=1", "--remote-write-token-file", token))
    receiver.wait_for(1, UP)
    assert (receiver.path, receiver.authorization) == ("/own/path?a=1", "Bearer first")
    token.write_text("two words")
    wait_for(lambda: stat(daemon, "failures_total"))
    token.write_text("second")
    wait_for(lambda: receiver.authorization == "Bearer second")
    assert drops(daemon) == {} and "words" not in daemon.log


@pytest.mark.parametrize(
    ("more", "status", "message"),
    [
        (["--remote-write", "ftp://127.0.0.1:1"], 2, "--remote-write: "),
        (["--remote-write-label", "no-dash=1"], 2, "is not a label"),
        (["--remote-write-label", "__name__=x"], 2, "is not a label"),
        (["--remote-write-label", "a=1", "--remote-write-label", "a=2"], 2, "a is given twice"),
        (["--remote-write-period", "0"], 2, "--remote-write-period: "),
        (["--remote-write-token-file", "absent"], 1, "absent"),
    ],
)
def test_bad_settings_are_refused(jm, receiver, more, status, message):
    given = ("--listen", "127.0.0.1:0", "--remote-write", receiver.url, *more)
    assert message in jm("serve", *given, status=status).stderr


@pytest.mark.threads
@pytest.mark.parametrize("status", [429, 500, 503])
def test_an_outage_loses_nothing(serve, receiver, status):
    receiver.answer = lambda samples: status
    daemon = serve(*flags(receiver.url))
    for value in range(3):
        push(daemon, f"level {value}")
        wait_for_a_sample(daemon)
    # A later request that passed first would put the blame for a 500 on the oldest.
    oldest = decode(receiver.tries[0][0])
    receiver.answer = lambda samples: 204 if samples == oldest else status
    receiver.wait_for(1, UP)
    receiver.answer = lambda samples: 204
    receiver.wait_for(2, "level")
    assert set(receiver.values("level")) == {0, 1, 2} and drops(daemon) == {}


@pytest.mark.parametrize(("status", "reason"), [(400, "refused"), (500, "poisoned")])
def test_a_bad_request_is_dropped_and_counted(serve, receiver, status, reason):
    seen = []

    def answer(samples):
        seen.append(samples)
        return status if samples == seen[0] else 204

    receiver.answer = answer
    daemon = serve(*flags(receiver.url))
    wait_for(lambda: drops(daemon))
    assert drops(daemon) == {reason: len(seen[0])}
    assert (seen.count(seen[0]) == 1) == (status == 400)
    push(daemon, "after 1")
    receiver.wait_for(1, "after")


def test_a_full_queue_drops_the_oldest(jm, serve, receiver):
    receiver.answer = lambda samples: 503
    daemon = serve(*flags(receiver.url, "--remote-write-queue-size", "30kB", period="0.01"))
    wait_for(lambda: drops(daemon))
    daemon.stop()
    assert 15_000 < sum(path.stat().st_size for path in queued(jm)) <= 30_000
    # The very first is spared while it is being tried.
    assert int(queued(jm)[1].name.split("-")[0]) > 2


def test_a_receiver_that_hangs_does_not_hold_up_shutdown(jm, serve, receiver):
    release = threading.Event()
    receiver.answer = lambda samples: release.wait() and 503
    daemon = serve(*flags(receiver.url, wait="0"))
    push(daemon, "last 5")
    daemon.stop()
    assert "keeping the samples" not in daemon.log
    receiver.answer = lambda samples: 204
    release.set()
    daemon.start()
    receiver.wait_for(STALE, "last")
    assert 5 in receiver.values("last")


def test_opens_a_queue_of_version_1_and_keeps_time_rising(jm, serve, receiver):
    folder = shutil.copytree(ROOT / "tests/fixtures/backlog-1", queue_folder(jm))
    newer, damaged = folder / "000000000000-7.request", folder / "000000000009-5.request"
    newer.write_text("jobmeter-request 2 unknown")
    damaged.write_bytes(queued(jm)[1].read_bytes()[:-1])
    (folder / ".0123.tmp").write_text("half")
    daemon = serve(*flags(receiver.url))
    receiver.wait_for(1, UP)
    assert receiver.values("loss", job="train") == [0.25, STALE]
    # The fixture's clock stands in the year 2100.
    assert all(points[0][0] > 4102444800000 for points in receiver.find(UP).values())
    assert drops(daemon) == {"disk": 12} and "is from a newer jobmeter" in daemon.log
    daemon.stop()
    assert newer.exists() and not damaged.exists() and not list(folder.glob(".*"))
    daemon.start()
    push(daemon, "again 1")
    receiver.wait_for(1, "again")


@pytest.mark.parametrize("trouble", ["full", "hung"])
def test_shipping_goes_on_without_a_disk(jm, mounts, serve, receiver, trouble):
    folder = queue_folder(jm).parent
    folder.parent.mkdir(parents=True)
    server = mounts.fuse(folder) if trouble == "hung" else mounts.full(folder)
    daemon = serve(*flags(receiver.url), prefix=mounts.enter)
    try:
        if server:
            server.send_signal(signal.SIGSTOP)
            busy = 'jobmeter_daemon_queue_busy_seconds{queue="remote-write-disk"}'
            wait_for(lambda: daemon.metrics()[busy] > 0.2)
        receiver.answer = lambda samples: 503
        push(daemon, "level 1")
        wait_for_a_sample(daemon)
        push(daemon, "level 2")
        receiver.answer = lambda samples: 204
        receiver.wait_for(2, "level")
        assert 1 in receiver.values("level") and drops(daemon) == {}
        assert server or stat(daemon, "disk_failures_total") > 0
    finally:
        if server:
            server.send_signal(signal.SIGCONT)


class Database(Peer):
    def query(self, expression):
        if "victoria" in self.argv[0]:
            self.get("/internal/force_flush")
        reply = self.get(f"/api/v1/query?nocache=1&query={quote(expression)}")
        return reply.json()["data"]["result"]


@pytest.fixture(params=["prometheus", "victoria-metrics"])
def database(jm, request):
    data, config = jm.folder / "data", jm.folder / "empty.yml"
    config.touch()
    if request.param == "prometheus":
        listen = ("--web.listen-address=127.0.0.1:PORT", "--web.enable-remote-write-receiver")
        server = Database(
            jm, request.param, f"--config.file={config}", f"--storage.tsdb.path={data}", *listen
        )
    else:
        own = ("-httpListenAddr=127.0.0.1:PORT", "-search.latencyOffset=0s")
        server = Database(jm, request.param, f"-storageDataPath={data}", *own, ready="/health")
    yield server.start()
    server.close()


@pytest.mark.slow
def test_a_real_server_gets_every_value_through_an_outage_and_a_kill(jm, serve, database):
    def levels():
        found = database.query('level{instance="n1",job="j"}[10m]')
        return {value for series in found for _, value in series["values"]}

    daemon = serve(*flags(database.url))
    push(daemon, "level 1")
    wait_for(lambda: levels() == {"1"})
    database.process.terminate()
    database.process.wait()
    for value in (2, 3):
        push(daemon, f"level {value}")
        wait_for_a_sample(daemon)
    waiting = stat(daemon, "queued_requests")
    wait_for(lambda: len(queued(jm)) >= waiting)
    daemon.kill()
    daemon.start()
    push(daemon, "level 4")
    database.start()
    wait_for(lambda: levels() == {"1", "2", "3", "4"} and database.query("level"))
    daemon.request("DELETE", "/metrics/job/j", status=202)
    wait_for(lambda: not database.query("level"))
    assert drops(daemon) == {} and database.query(UP)
    daemon.stop()
    wait_for(lambda: not database.query(UP))


def test_a_newer_clock_is_named_and_left_alone(jm, serve, receiver):
    queue_folder(jm).mkdir(parents=True)
    (clock := queue_folder(jm) / "clock").write_text("jobmeter-clock 2 unknown")
    daemon = serve(*flags(receiver.url))
    receiver.wait_for(1, UP)
    daemon.stop()
    assert "newer jobmeter" in daemon.log and clock.read_text() == "jobmeter-clock 2 unknown"
