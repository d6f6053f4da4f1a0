"""The daemon's HTTP, and its limits on clients."""

import contextlib
import gzip
import http.client
import resource
import select
import socket
from pathlib import Path

import pytest
from daemons import samples
from harness import wait_for

GROUP = "/metrics/job/a"
ZIPPED = {"Content-Encoding": "gzip"}


@pytest.fixture
def connect():
    """connect(daemon, text) opens a connection and sends that much."""
    with contextlib.ExitStack() as opened:

        def connect_to(daemon, text=""):
            client = opened.enter_context(socket.create_connection(("127.0.0.1", daemon.port), 30))
            client.sendall(text.encode())
            return client

        yield connect_to


def head(method, path, *headers):
    return "\r\n".join([f"{method} {path} HTTP/1.1", "Host: localhost", *headers, "", ""])


def reply_on(client):
    with http.client.HTTPResponse(client) as response:
        response.begin()
        return response.status, response.read().decode()


def assert_refused(client, status, limit):
    got, text = reply_on(client)
    assert got == status and limit in text


def start_push(connect, daemon):
    """A connection on which the daemon waits for 4 bytes of body."""
    client = connect(daemon, head("PUT", GROUP, "Content-Length: 4", "Expect: 100-continue"))
    assert client.recv(99).startswith(b"HTTP/1.1 100")
    return client


def own(daemon, name):
    return daemon.metrics()[f"jobmeter_daemon_http_{name}"]


def many_series(count):
    return "".join(f'm{{n="{n}",padding="{"x" * 200}"}} {n}\n' for n in range(count))


def test_wrong_requests_get_json_errors(serve):
    daemon = serve()
    assert "/nothing" in daemon.get("/nothing", 404).json()["error"]
    refusal = daemon.request("PATCH", "/-/ready", "x", status=405)
    assert refusal.headers["Allow"] == "GET, HEAD" and "PATCH" in refusal.json()["error"]
    for path in ("/api/v1/jobs/%zz", "/api/v1/jobs/a%00", "/metrics?job=a%00"):
        assert "escape" in daemon.get(path, 400).json()["error"]
    daemon.get("/-/ready", 200, {"Cookie": "x" * 10000})
    daemon.get("/-/ready", 431, {"X-Padding": "x" * 24500})
    assert own(daemon, 'requests_total{code="400"}') == 3


def test_one_connection_carries_every_kind_of_request(serve, connect):
    daemon = serve()
    client = connect(daemon, head("PUT", GROUP, "Expect: 100-continue", "Content-Length: 4"))
    assert client.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
    for text, status in [
        ("a 1\n", 200),
        (head("PUT", "/nothing", "Content-Length: 2") + "no", 404),
        (head("GET", "/api/v1/jobs/answered-later"), 404),
        (
            head("POST", GROUP, "Transfer-Encoding: chunked") + "2\r\nb \r\n2\r\n2\n\r\n0\r\n\r\n",
            200,
        ),
    ]:
        client.sendall(text.encode())
        assert reply_on(client)[0] == status
    assert daemon.metrics("?job=a").items() >= {("a", 1), ("b", 2)}
    only_head = daemon.request("HEAD", "/-/ready", status=200)
    assert (only_head.headers["Content-Length"], only_head.body) == ("2", b"")


def test_gzip_both_ways(serve):
    daemon = serve()
    body = gzip.compress(many_series(3000).encode())
    daemon.request("PUT", GROUP, body, ZIPPED, status=200)
    assert "gzip" in daemon.request("PUT", GROUP, body[:-9], ZIPPED, status=400).text
    zipped = daemon.get("/metrics?job=a", headers={"Accept-Encoding": "br, gzip;q=0.5"})
    plain = daemon.get("/metrics?job=a", headers={"Accept-Encoding": "gzip;q=0"})
    assert zipped.headers["Content-Encoding"] == "gzip"
    assert samples(gzip.decompress(zipped.body).decode()) == samples(plain.text)
    assert plain.text.count("padding") == 3000
    assert own(daemon, "buffered_bytes") == 0


def test_a_large_body_is_refused_however_it_comes(serve, connect):
    daemon = serve("--max-body-size", "100000")
    daemon.request("PUT", GROUP, "\n" * 100000, status=200)
    announced = connect(daemon, head("PUT", GROUP, "Content-Length: 99999999999"))
    assert_refused(announced, 413, "max-body-size")
    for body, headers in [
        (b"\n" * 100001, {}),
        (b"\n" * 30_000_000, {}),
        (iter([b"\n" * 30_000] * 1000), {}),
        (gzip.compress(b"\n" * 100001), ZIPPED),
    ]:
        assert "max-body-size" in daemon.request("PUT", GROUP, body, headers, 413).json()["error"]
    assert own(daemon, 'refused_total{limit="max-body-size"}') == 5
    assert own(daemon, "buffered_bytes") == 0


def test_large_bodies_share_a_budget_that_small_ones_do_not_need(serve, connect):
    daemon = serve("--max-buffered-size", "150000")
    holder = connect(daemon, head("PUT", GROUP, "Content-Length: 200000") + "\n" * 190000)
    wait_for(lambda: own(daemon, "buffered_bytes") == 190000)
    assert "max-buffered-size" in daemon.request("PUT", GROUP, "\n" * 70000, status=429).text
    daemon.request("PUT", GROUP, "a 1\n", status=200)
    holder.close()
    wait_for(lambda: daemon.request("PUT", GROUP, "\n" * 70000).status == 200)


def test_json_is_limited_and_its_mistakes_are_placed(serve):
    daemon = serve()
    assert "max-json-depth" in daemon.request("POST", "/api/v1/rules", "[" * 9999, status=413).text
    mistake = daemon.request("POST", "/api/v1/rules", '{\n "name": }', status=400)
    assert "line 2, column 10" in mistake.text


@pytest.mark.slow
def test_thousands_of_connections_are_normal(serve, connect):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if hard < 4096:
        pytest.skip("needs ulimit -Hn 4096")
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    daemon = serve(prefix=["prlimit", "--nofile=256:"])
    clients = [connect(daemon, head("GET", "/-/ready")) for _ in range(3000)]
    assert {reply_on(client) for client in clients} == {(200, "OK")}
    assert own(daemon, "connections") == 3001


def test_connections_past_the_limit_are_told_so(serve, connect):
    daemon = serve("--max-connections", "2")
    first, second = (start_push(connect, daemon) for _ in range(2))
    assert_refused(connect(daemon, head("GET", "/-/ready")), 429, "max-connections")
    first.sendall(b"a 1\n")
    assert reply_on(first)[0] == 200
    second.close()
    wait_for(lambda: daemon.request("GET", "/-/ready").status == 200)


@pytest.mark.parametrize("sent", ["", "GET / HTTP/1.1\r\n", head("HEAD", "/-/ready")])
def test_idle_connections_give_way_to_new_ones(serve, connect, sent):
    daemon = serve("--max-connections", "2", "--client-timeout", "1h")
    busy, idle = start_push(connect, daemon), connect(daemon, sent)
    wait_for(lambda: daemon.request("GET", "/-/ready").status == 200)
    assert (b"max-connections" in idle.makefile("rb").read()) == sent.startswith("GET")
    busy.sendall(b"a 1\n")
    assert reply_on(busy)[0] == 200


def test_a_crowd_of_idle_clients_locks_nobody_out(serve, connect):
    daemon = serve("--max-connections", "100", "--client-timeout", "1h")
    for _ in range(250):
        connect(daemon)
    wait_for(lambda: daemon.request("GET", "/-/ready").status == 200)


def test_slow_senders_are_dropped(serve, connect):
    daemon = serve("--client-timeout", "0.5", "--idle-timeout", "0.5")
    silent, idle = connect(daemon), connect(daemon, head("GET", "/-/ready"))
    for start in (head("PUT", GROUP, "Content-Length: 9999"), "GET / HTTP/1.1\r\nCookie: "):
        dripping = connect(daemon, start)
        with contextlib.suppress(ConnectionError):
            wait_for(lambda c=dripping: c.send(b"x") and select.select([c], [], [], 0.05)[0])
        assert_refused(dripping, 429, "client-timeout")
    assert reply_on(idle) == (200, "OK")
    assert silent.recv(1) == idle.recv(1) == b""


@pytest.mark.slow
def test_a_client_that_does_not_read_gives_its_reply_up(serve, connect):
    daemon = serve("--client-timeout", "1")
    daemon.request("PUT", GROUP, many_series(40000), status=200)
    stalled = connect(daemon, head("GET", "/metrics"))
    assert stalled.recv(12) == b"HTTP/1.1 200"
    daemon.get("/-/ready")
    wait_for(lambda: own(daemon, 'refused_total{limit="client-timeout"}') >= 1)
    wait_for(lambda: own(daemon, "buffered_bytes") == 0)


def test_it_stops_cleanly_amid_requests(serve, connect):
    daemon = serve()
    connect(daemon, head("PUT", GROUP, "Content-Length: 100") + "a")
    clients = [connect(daemon, head("GET", "/api/v1/jobs/answered-later")) for _ in range(30)]
    assert reply_on(clients[0])[0] == 404
    daemon.stop()


@pytest.mark.uninstrumented
def test_a_crowd_that_leaves_takes_its_memory_along(serve, connect):
    daemon = serve("--period", "0.05")

    def resident():
        return int(Path(f"/proc/{daemon.process.pid}/statm").read_text().split()[1])

    before = resident()
    clients = [connect(daemon, head("GET", "/-/ready")) for _ in range(500)]
    assert {reply_on(client) for client in clients} == {(200, "OK")}
    stays, grown = connect(daemon, head("GET", "/-/ready")), resident() - before
    assert reply_on(stays) == (200, "OK")
    for client in clients:
        client.close()
    wait_for(lambda: resident() - before < grown / 2)
