"""Who may talk to the daemon: addresses, tokens, web pages and TLS."""

import base64
import http.client
import re
import ssl

import pytest
from harness import need

PUSH = ("PUT", "/metrics/job/a", "up 1\n")
METRICS = ("GET", "/metrics", None)
READ = ("GET", "/api/v1/jobs", None)
CHANGE = ("DELETE", "/api/v1/rules/none", None)


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def statuses(daemon, headers):
    return [daemon.request(*asked, headers).status for asked in (PUSH, METRICS, READ, CHANGE)]


@pytest.fixture
def tokens(jm):
    path = jm.folder / "tokens"
    path.touch(0o600)
    path.write_bytes(b"\xef\xbb\xbffull\r\n\r\nreader read # dashboards\r\npusher push")
    return path


def test_an_address_beyond_loopback_needs_a_token_or_insecure(jm, serve, tokens):
    for address in ("0.0.0.0:0", ":0", "[::]:0"):
        assert "--insecure" in jm("serve", "--listen", address, status=2).stderr
    serve("--listen", "0.0.0.0:0", "--name", "a", "--insecure").get("/metrics")
    serve("--listen", ":0", "--name", "b", "--token-file", tokens).get("/metrics", 401)


def test_bad_settings_are_named(jm, serve, tokens):
    for flags, cause in [
        (["--listen", "localhost"], "HOST:PORT"),
        (["--listen", "::1:80"], "brackets"),
        (["--anonymous", "all"], "push, metrics or read"),
        (["--tls-cert", tokens], "--tls-key"),
    ]:
        assert cause in jm("serve", *flags, status=2).stderr
    for flags, cause in [
        (["--token-file", "absent"], "absent"),
        (["--token-file", "/dev/null"], "/dev/null"),
        (["--tls-cert", tokens, "--tls-key", tokens], "PEM"),
        (["--listen", f"127.0.0.1:{serve('--name', 'first').port}"], "in use"),
    ]:
        assert cause in jm("serve", "--listen", "127.0.0.1:0", *flags, status=1).stderr


def test_a_token_does_only_what_it_may(serve, tokens):
    daemon = serve("--token-file", tokens)
    assert statuses(daemon, {}) == statuses(daemon, bearer("ful")) == [401] * 4
    assert statuses(daemon, bearer("full")) == [200, 200, 200, 404]
    assert statuses(daemon, bearer("reader")) == [403, 200, 200, 403]
    assert statuses(daemon, bearer("pusher")) == [200, 403, 403, 403]
    password = {"Authorization": "Basic " + base64.b64encode(b"anyone:reader").decode()}
    assert statuses(daemon, password) == [403, 200, 200, 403]
    assert "Basic" in str(daemon.get("/nothing", 401).headers.get_all("WWW-Authenticate"))


def test_every_route_but_health_needs_the_token(serve, tokens):
    daemon = serve("--token-file", tokens)
    paths = daemon.get("/api/v1/openapi.json", headers=bearer("full")).json()["paths"]
    answered = {
        path
        for path in paths
        for method in ("GET", "PUT", "POST", "DELETE")
        if daemon.request(method, re.sub(r"\{.*?\}", "x", path)).status != 401
    }
    assert answered == {"/-/healthy", "/-/ready"}


def test_anonymous_opens_just_those_routes(serve, tokens):
    daemon = serve("--token-file", tokens, "--anonymous", "push,metrics")
    assert statuses(daemon, {}) == [200, 200, 401, 401]


def test_a_reload_takes_new_tokens_unless_they_are_bad(serve, tokens):
    daemon = serve("--token-file", tokens)
    tokens.write_text("second\n")
    daemon.reload()
    daemon.get("/metrics", 401, bearer("full"))
    tokens.write_text("third\nmy secret\n")
    log = daemon.reload()
    assert "line 2" in log and "secret" not in log
    daemon.get("/metrics", 200, bearer("second"))
    daemon.get("/metrics", 401, bearer("third"))


def test_a_reload_cannot_open_a_public_daemon(jm, serve, tokens):
    config = jm.folder / "config.yaml"
    config.write_text(f"token-file: {tokens}\n")
    daemon = serve("--listen", "0.0.0.0:0", "--config", config)
    config.write_text("idle-timeout: 1m\n")
    assert "--insecure" in daemon.reload()
    daemon.get("/metrics", 401)


def test_a_page_of_another_site_is_refused(serve):
    daemon = serve("--allow-host", "proxy.example")
    for name, value in [
        ("Origin", "https://other.example"),
        ("Origin", "null"),
        ("Origin", "http://127.0.0.1:1"),
        ("Sec-Fetch-Site", "cross-site"),
        ("Sec-Fetch-Site", "same-site"),
        ("Host", f"other.example:{daemon.port}"),
        ("Host", "localhost.other.example"),
        ("Host", "127.0.0.1.other.example"),
    ]:
        assert statuses(daemon, {name: value}) == [403] * 4
        assert name in daemon.get("/metrics", 403, {name: value}).json()["error"]
    assert 'job="a"' not in daemon.get("/metrics").text
    for headers in [
        {"Origin": daemon.url, "Sec-Fetch-Site": "same-origin"},
        {"Sec-Fetch-Site": "none", "Host": "localhost:8080"},
        {"Host": "[::1]:1337"},
        {"Host": "proxy.example", "Origin": "https://proxy.example"},
    ]:
        daemon.get("/metrics", 200, headers)


def test_tls_from_both_ends(jm, serve):
    certificate, key = jm.folder / "cert.pem", jm.folder / "key.pem"
    make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = "subjectAltName=DNS:localhost"
    jm.execute(
        need("openssl"), *make.split(), "-addext", names, "-out", certificate, "-keyout", key
    )
    daemon = serve("--tls-cert", certificate, "--tls-key", key, "--max-body-size", "1000")
    url, trusting = f"https://localhost:{daemon.port}", {"SSL_CERT_FILE": str(certificate)}
    jm("jobs", "--url", url, env=trusting)
    assert "certificate" in jm("jobs", "--url", url, status=1).stderr
    other_name = f"https://127.0.0.1:{daemon.port}"
    assert "certificate" in jm("jobs", "--url", other_name, env=trusting, status=1).stderr
    jm("jobs", "--url", daemon.url, status=1)

    context = ssl.create_default_context(cafile=certificate)
    connection = http.client.HTTPSConnection("localhost", daemon.port, context=context)
    connection.request("PUT", "/metrics/job/a", iter([b"\n" * 2000]))
    assert b"max-body-size" in connection.getresponse().read()
    connection.close()
