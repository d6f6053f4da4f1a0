"""The HTTP client, mostly through --url, against servers that answer in odd ways."""

import gzip
import socket

import pytest
from harness import JOBMETER, wait_for

JOBS = b'{"jobs": []}'
ZIPPED = gzip.compress(JOBS)
OK = b"HTTP/1.1 200 OK\r\n"


def ask(jm, reply, user=""):
    """Returns the request that `jobmeter jobs` sent, its exit status and its standard error."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(30)
        port = server.getsockname()[1]
        command = jm.spawn(JOBMETER, "jobs", "--url", f"{user}localhost:{port}/prefix/")
        with server.accept()[0] as client, client.makefile("rb") as lines:
            request = b"".join(iter(lines.readline, b"\r\n")).decode()
            client.sendall(reply.replace(b"PORT", b"%d" % port))
        error = command.communicate(timeout=60)[1]
    return request, command.returncode, error


@pytest.mark.parametrize(
    "reply",
    [
        b"HTTP/1.0 200 OK\r\n\r\n" + JOBS,
        OK + b"Transfer-Encoding: chunked\r\n\r\nc\r\n" + JOBS + b"\r\n0\r\n\r\n",
        OK + b"Content-Encoding: gzip\r\nContent-Length: %d\r\n\r\n" % len(ZIPPED) + ZIPPED,
    ],
    ids=["until closed", "chunked", "zipped"],
)
def test_every_framing_is_read(jm, reply):
    request, status, error = ask(jm, reply, "me:p%40ss@")
    assert status == 0, error
    assert request.startswith("GET /prefix/api/v1/jobs?")
    assert "Authorization: Basic bWU6cEBzcw==\r\n" in request


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (b"", "ended before"),
        (b"SSH-2.0-OpenSSH\r\n", "not HTTP"),
        (OK + b"Content-Length: 99\r\n\r\n" + JOBS, "ended before"),
        (OK + b"Content-Length: 9999999999\r\n\r\nx", "larger than"),
        (OK + b"Content-Encoding: gzip\r\nContent-Length: 12\r\n\r\n" + JOBS, "gzip"),
        (b"HTTP/1.0 302 Found\r\nLocation: http://127.0.0.1:PORT/\r\n\r\n", "302"),
    ],
    ids=["none", "other protocol", "cut", "huge", "bad gzip", "redirect"],
)
def test_a_bad_reply_is_named(jm, reply, cause):
    _, status, error = ask(jm, reply)
    assert status == 1 and cause in error


def test_a_request_is_sent_once_more_if_its_kept_connection_is_closed(serve):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(30)
        target = f"127.0.0.1:{server.getsockname()[1]}"
        daemon = serve("--period", "0.05", "--scrape-period", "0.05", "--scrape", target)
        for _ in range(3):
            with server.accept()[0] as client:
                client.recv(9999)
                client.sendall(OK + b"Content-Length: 4\r\n\r\na 1\n")
                assert client.recv(9999).startswith(b"GET /metrics")
        with server.accept()[0]:
            assert "connection ended" not in daemon.log
        wait_for(lambda: "connection ended" in daemon.log)
