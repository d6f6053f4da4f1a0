"""What a real API server does too seldom to wait for, from a scripted stand-in."""

import contextlib
import json
import queue
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest
from clouds import openssl
from harness import wait_for

pytestmark = pytest.mark.threads


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        url = urlsplit(self.path)
        self.query = dict(parse_qsl(url.query))
        if url.path == "/apis/batch/v1/jobs":
            answered = self.answered = threading.Event()
            self.server.asked.put(self)
            answered.wait(60)
        else:
            self.send(404, {})

    def send(self, status, body, **headers):
        text = json.dumps(body).encode()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(text)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text)

    def reply(self, *args, **headers):
        self.send(*args, **headers)
        self.answered.set()

    def page(self, version, *items, **more):
        self.reply(200, {"metadata": {"resourceVersion": version, **more}, "items": items})

    def stream(self, *events, cut=b""):
        """Sends them in pieces of a few bytes. With `cut`, the connection then breaks."""
        text = b"".join(json.dumps({"type": t, "object": o}).encode() + b"\n" for t, o in events)
        text += cut
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        pieces = [text[i : i + 7] for i in range(0, len(text), 7)] + ([] if cut else [b""])
        self.close_connection = bool(cut)
        with contextlib.suppress(OSError):
            for piece in pieces:
                self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
        self.answered.set()

    def log_message(self, *_):
        pass


@pytest.fixture
def api(jm):
    """The test answers each request for batch Jobs. Nothing else is installed."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.block_on_close = queue.Queue(), False
        server.handle_error = lambda *_: None
        server.next = lambda: server.asked.get(timeout=30)
        (jm.folder / "token").write_text("first")
        (jm.folder / "kubeconfig").write_text(
            f"clusters: [{{name: c, cluster: {{server: 'http://127.0.0.1:{server.server_port}'}}}}]\n"
            "users: [{name: u, user: {tokenFile: token}}]\n"
            "contexts: [{name: x, context: {cluster: c, user: u}}]\n"
        )
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def daemon(api, serve):
    return serve("--kubeconfig", "kubeconfig", "--kubernetes-lease", "none")


def job(name, version="1"):
    return {"metadata": {"uid": name, "name": name, "namespace": "n", "resourceVersion": version}}


def counts(daemon):
    labels = '_jobs_total{kind="Job",namespace="n"}'
    return [daemon.metrics().get(name + labels) for name in ("created", "deleted")]


def test_pages_bookmarks_and_versions_that_expire(api, daemon):
    api.next().page("5", job("a"), **{"continue": "x/y=="})
    second = api.next()
    assert second.query["continue"] == "x/y=="
    second.reply(410, {"message": "the continue token is too old"})
    again = api.next()
    assert set(again.query) == {"limit"}
    again.page("6", job("a"), job("b"))
    watch = api.next()
    assert (watch.query["resourceVersion"], watch.query["allowWatchBookmarks"]) == ("6", "true")
    bookmark = {"metadata": {"resourceVersion": "9"}}
    watch.stream(("ADDED", job("c", "7")), ("BOOKMARK", bookmark), cut=b'{"type":"DELETED","obj')
    watch = api.next()
    assert (watch.query["resourceVersion"], counts(daemon)) == ("9", [1, 0])
    watch.stream(("ERROR", {"kind": "Status", "code": 410}))
    api.next().page("20", job("a"), job("c"), job("d"))
    for _ in range(3):
        watch = api.next()
        assert watch.query["resourceVersion"] == "20"
        watch.stream()
    assert "watch" not in api.next().query
    assert counts(daemon) == [2, 1]
    daemon.get("/-/ready")


def test_an_expired_version_after_other_failures_is_no_trouble(api, daemon):
    api.next().page("5")
    for status in (429, 429, 410):
        api.next().reply(status, {})
    assert "watch" not in api.next().query
    assert "cannot watch" not in daemon.log


def test_it_waits_as_told_and_takes_a_new_token(api, daemon, jm):
    first, told = api.next(), time.monotonic()
    first.reply(429, {}, **{"Retry-After": 2})
    second = api.next()
    assert time.monotonic() - told >= 2
    (jm.folder / "token").write_text("second\n")
    while second.headers["Authorization"] != "Bearer second":
        second.reply(401, {})
        second = api.next()
    told = time.monotonic()
    second.reply(200, {"not": "a list"})
    wait_for(lambda: "cannot list jobs.batch: the reply is not the API's JSON" in daemon.log)
    assert api.next() and time.monotonic() - told >= 1
    assert "first" not in daemon.log and "second" not in daemon.log


def test_it_takes_each_new_certificate(api, jm, serve):
    names, folder = ["first", "second", "third"], jm.folder
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.verify_mode = ssl.CERT_REQUIRED
    for name in ["server", *names]:
        new = ("req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", f"/CN={name}")
        files = ("-keyout", folder / f"{name}.key", "-out", folder / f"{name}.crt")
        openssl(*new, "-addext", "subjectAltName=IP:127.0.0.1", *files).check_returncode()
        context.load_verify_locations(folder / f"{name}.crt")
    context.load_cert_chain(folder / "server.crt", folder / "server.key")
    accept = api.get_request
    api.get_request = lambda: (context.wrap_socket(accept()[0], server_side=True), None)
    config = (folder / "kubeconfig").read_text()
    config = config.replace("server: 'http:", "certificate-authority: server.crt, server: 'https:")

    for name in names:
        user = f"client-certificate: {name}.crt, client-key: {name}.key"
        (folder / "draft").write_text(config.replace("tokenFile: token", user))
        (folder / "draft").replace(folder / "kubeconfig")
        if name == "first":
            serve("--kubeconfig", "kubeconfig", "--kubernetes-lease", "none")
        shown = None
        while shown != ((("commonName", name),),):
            request = api.next()
            shown = request.connection.getpeercert()["subject"]
            request.reply(401, {})


def test_a_watcher_that_cannot_start_says_why(jm, serve):
    jm.env.pop("KUBERNETES_SERVICE_HOST", None)
    listen = ("serve", "--listen", "127.0.0.1:0")
    assert "gone" in jm(*listen, "--kubeconfig", "gone", status=1).stderr
    assert "this is no pod" in jm(*listen, "--kubernetes", status=1).stderr
    assert "NAMESPACE/NAME" in jm(*listen, "--kubernetes-lease", "a b", status=2).stderr
    assert serve().get("/api/v1/kubernetes").json()["enabled"] is False
