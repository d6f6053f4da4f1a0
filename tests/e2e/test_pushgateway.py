"""The daemon beside Debian's Pushgateway: the same requests must give the same answers."""

import base64
import gzip
import os
import random
import re
import subprocess
from datetime import datetime
from pathlib import Path
from urllib.parse import quote

import prometheus_client
import pytest
from harness import BUILD, PROGRAMS, missing, need
from prometheus_client.parser import text_string_to_metric_families

TIMES = ("push_time_seconds", "push_failure_time_seconds")
DEBIAN_GOPATH = Path("/usr/share/gocode")


@pytest.fixture
def both(serve, peer):
    flags = ["--web.listen-address=127.0.0.1:PORT", "--persistence.file=", "--web.enable-admin-api"]
    return serve("--enable-admin-api"), peer("prometheus-pushgateway", *flags)


def shown(server):
    """The pushed series of /metrics, with a time as only whether it is set."""
    found = {}
    for family in text_string_to_metric_families(server.get("/metrics").text):
        for name, labels, value, *_ in family.samples:
            if "job" in labels:
                key = (family.type, name, frozenset(labels.items()))
                assert key not in found
                found[key] = value > 0 if name in TIMES else repr(float(value))
    return found


def listed(server):
    """/api/v1/metrics without its times and its order."""
    reply = server.get("/api/v1/metrics").json()
    assert reply["status"] == "success"
    groups = {}
    for group in reply["data"]:
        groups[frozenset(group.pop("labels").items())] = group
        for name in group.keys() - {"last_push_successful"}:
            assert datetime.fromisoformat(group[name].pop("time_stamp")).year > 2020
            group[name]["metrics"].sort(key=lambda metric: sorted(metric["labels"].items()))
            if name in TIMES:
                del group[name]["help"]
                group[name]["metrics"][0]["value"] = group[name]["metrics"][0]["value"] != "0"
    return groups


def send(both, method, path, body=None, headers=None):
    ours, theirs = (server.request(method, path, body, headers) for server in both)
    assert ours.status == theirs.status, (method, path, body, ours.body, theirs.body)
    if ours.status < 300:
        assert ours.body == theirs.body
    if ours.status == 301:
        assert ours.headers["Location"] == theirs.headers["Location"]
    return ours.status


def settle(theirs):
    """The Pushgateway queues a deletion, and answers a push only after what is queued."""
    theirs.request("PUT", "/metrics/job/settling", "", status=200)


def compare(both):
    for server in both:
        settle(server)
    ours, theirs = both
    assert shown(ours) == shown(theirs)
    assert listed(ours) == listed(theirs)


class Pusher:
    """Makes requests from few enough names that they replace and clash with each other."""

    TYPES = ("counter", "gauge", "untyped", "histogram", "summary")
    VALUES = ("0", "1", "-2.5", "1e6", "123456789", "1e-7", "0.1", "NaN", "+Inf", "-Inf", "1e+300")
    FLAWS = (
        "m0 one\n",
        "1m 1\n",
        'm9{a="1" 1\n',
        "m9 1 1700000000\n",
        "m9 1\nm9 2\n",
        "# TYPE m9 x\n",
    )

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.last = ("PUT", "/metrics/job/a", [])

    def segment(self, name, value):
        if "/" in value or not value or self.random.random() < 0.2:
            encoded = base64.urlsafe_b64encode(value.encode()).decode()
            encoded = self.random.choice([encoded, encoded.rstrip("=")])
            return f"/{name}@base64/{encoded or '='}"
        return f"/{name}/{quote(value)}"

    def path(self):
        pick = self.random.choice
        job = pick(["a", "a", "b/c", 'é "d"'])
        # In all of a job's groups or in none: the Pushgateway jams on keys that differ only by one.
        path = "/metrics" + self.segment("job", job) + self.segment("empty", "") * (job == "b/c")
        for name in self.random.sample(["instance", "rank"], pick([0, 1, 1, 2])):
            path += self.segment(name, pick(["0", "0", "x\\y\n"]))
        return path

    def metric(self, name, kind, labels):
        """Lines with VALUE or COUNT for each number."""

        def line(suffix, value, *more):
            inside = ",".join([*labels, *more])
            return (
                f"{name}{suffix}{{{inside}}} {value}\n" if inside else f"{name}{suffix} {value}\n"
            )

        if kind == "histogram":
            points = [line("_bucket", "COUNT", f'le="{le}"') for le in ("0.5", "1e6", "+Inf")]
        elif kind == "summary":
            points = [line("", "VALUE", f'quantile="{q}"') for q in ("0.5", "0.99")]
        else:
            return [line("", "VALUE")]
        return [*points, line("_sum", "VALUE"), line("_count", "COUNT")]

    def family(self, number):
        name, pick = f"m{number}", self.random.choice
        kind = self.TYPES[number] if self.random.random() < 0.95 else pick(self.TYPES)
        lines = [f"# HELP {name} About \\\\ {name}.\n"] * pick([0, 1])
        if kind != "untyped" or pick([0, 1]):
            lines.append(f"# TYPE {name} {kind}\n")
        choices = [[], ['k="1"'], ['k="a\\"b"', 'c="ü"'], ['rank="0"'], ['job="z"', 'instance="i"']]
        for labels in self.random.sample(choices, pick([1, 1, 2, 3])):
            lines += self.metric(name, kind, labels)
        return lines

    def request(self):
        """Often the last one again with other values, as real clients send."""
        pick = self.random.choice
        if self.random.random() < 0.7:
            numbers = self.random.sample(range(len(self.TYPES)), pick([0, 1, 1, 2, 3]))
            lines = [line for number in numbers for line in self.family(number)]
            self.last = (pick(["PUT", "PUT", "POST", "POST", "DELETE"]), self.path(), lines)
        method, path, lines = self.last
        body = "".join(lines).replace("COUNT", str(self.random.randrange(10**7)))
        body = re.sub("VALUE", lambda _: pick(self.VALUES), body)
        if self.random.random() < 0.08:
            body += pick(self.FLAWS)
        if self.random.random() < 0.1:
            return method, path, gzip.compress(body.encode()), {"Content-Encoding": "gzip"}
        return method, path, body


@pytest.mark.parametrize("seed", range(int(os.environ.get("JOBMETER_SEEDS", "2"))))
def test_random_requests(both, seed):
    pusher, statuses = Pusher(seed), set()
    for _ in range(12):
        statuses |= {send(both, *pusher.request()) for _ in range(20)}
        compare(both)
    assert statuses == {200, 202, 400}

    ours, _ = both
    before = ours.get("/api/v1/metrics").json()["data"]
    ours.kill()
    after = ours.start().get("/api/v1/metrics").json()["data"]
    assert sorted(after, key=str) == sorted(before, key=str)


PATHS = [
    *("t", "t/", "t/a/", "t/a", "t/a/b/", "t/a/1/a/2", "t/job/other", "t/a/b+c", "t/a/b%2Fc"),
    *("t%2Fa%2Fb", "t/a/%C3%A9%20", "t/__a/b", "t/1a/b", "t/a-b/c", "t/a@base64/=", "t/a@base64/!"),
    *("t/a@base64/YQ==", "t/a@base64/Y", "t/@base64/YQ", "t//a/b", "t/a/./b", "t/x/../a/b/"),
    *("t?a=b", "main"),
]


def test_paths_and_methods(both):
    paths = [f"/metrics/job/{path}" for path in PATHS]
    paths += [f"/metrics/job@base64/{job}" for job in ("dA", "dA==/a/b", "=", "!")]
    for method in ("PUT", "POST", "DELETE"):
        for path in paths:
            send(both, method, path, f'm{{by="{method}"}} 1\n')
        compare(both)
    assert send(both, "GET", "/metrics/job/t") == 405
    assert send(both, "POST", "/metrics", "m 1\n") == 405
    assert send(both, "PUT", "/metrics/job", "m 1\n") == 404


def test_bodies_and_headers(both):
    protobuf = "application/vnd.google.protobuf; proto=io.prometheus.client.MetricFamily"
    cases = [
        (200, "", {}),
        (200, "# only a comment\n\n", {}),
        (200, "push_time_seconds 1\n", {}),
        (200, "a 1\n", {"Content-Type": "application/x-www-form-urlencoded"}),
        (200, "a 1\n", {"Content-Encoding": "unheard-of"}),
        (200, "a 1\n", {"Content-Type": protobuf}),
        (
            200,
            "# TYPE c counter\nc_total 1\n# EOF\n",
            {"Content-Type": "application/openmetrics-text"},
        ),
        (400, "a 1\n", {"Content-Type": protobuf + "; encoding=delimited"}),
        (400, "a 1\n", {"Content-Encoding": "gzip"}),
        (400, "a 1\n", {"Content-Encoding": "snappy"}),
        (400, 'a 1 # {trace="1"} 1\n', {}),
        (400, 'a{__b="1"} 1\n', {}),
        (400, b'a{b="\xff"} 1\n', {}),
        (400, "# TYPE a gauge\n# TYPE a gauge\na 1\n", {}),
    ]
    for number, (status, body, headers) in enumerate(cases):
        path = f"/metrics/job/{number}"
        # Debian's is older than its support for snappy.
        servers = both[:1] * 2 if "snappy" in headers.values() else both
        assert send(servers, "PUT", path, body, headers) == status
        if status == 400:
            send(both, "DELETE", path)
    compare(both)


def test_status_and_wipe(both):
    ours, theirs = (server.get("/api/v1/status").json() for server in both)
    assert ours["status"] == theirs["status"]
    assert ours["data"].keys() == theirs["data"].keys()
    assert ours["data"]["build_information"].keys() == theirs["data"]["build_information"].keys()
    assert ours["data"]["flags"].keys() <= theirs["data"]["flags"].keys()
    assert datetime.fromisoformat(ours["data"]["start_time"]) <= datetime.now().astimezone()
    assert send(both, "POST", "/-/quit") == 403
    assert send(both, "GET", "/-/quit") == 405
    send(both, "PUT", "/metrics/job/a", "m 1\n")
    assert send(both, "PUT", "/api/v1/admin/wipe") == 202
    compare(both)
    assert len(listed(both[0])) == 1


def test_the_official_python_client(both):
    registry = prometheus_client.CollectorRegistry()
    prometheus_client.Counter("rows", "Rows.", ["table"], registry=registry).labels('a "b"').inc(3)
    prometheus_client.Histogram("wait_seconds", "Waits.", registry=registry).observe(0.3)
    prometheus_client.Summary("size_bytes", "Sizes.", registry=registry).observe(1e9)
    prometheus_client.Info("build", "Build.", registry=registry).info({"version": "1"})
    prometheus_client.Enum("state", "State.", states=["a", "b"], registry=registry)
    key = {"path": "/var/tmp", "empty": "", "words": "a b"}
    for server in both:
        prometheus_client.push_to_gateway(server.url, "etl/1", registry, key)
        prometheus_client.pushadd_to_gateway(server.url, "etl/1", prometheus_client.REGISTRY, {})
    ours, theirs = both
    assert shown(ours).keys() == shown(theirs).keys()
    for view in (ours.metrics("?job=etl%2F1"), ours.metrics("?job=main")):
        assert view['rows_total{table="a \\"b\\""}'] == 3
        assert not [series for series in view if "_created" in series]
    for server in both:
        prometheus_client.delete_from_gateway(server.url, "etl/1")
    compare(both)


@pytest.mark.parametrize("compression", ["gzip", "snappy"])
def test_the_python_client_compresses(serve, compression):
    daemon, registry = serve(), prometheus_client.CollectorRegistry()
    gauge = prometheus_client.Gauge("loss", "Loss.", ["layer"], registry=registry)
    for layer in range(5000):
        gauge.labels(layer).set(layer)
    prometheus_client.push_to_gateway(daemon.url, "j", registry, compression=compression)
    assert daemon.metrics("?job=j")['loss{layer="4999"}'] == 4999


@pytest.mark.slow
def test_the_official_go_client(both, jm):
    if not (DEBIAN_GOPATH / "src/github.com/prometheus/client_golang").exists():
        missing("golang-github-prometheus-client-golang-dev")
    client = jm.folder / "push_client"
    offline = {"GO111MODULE": "off", "GOPATH": str(DEBIAN_GOPATH), "GOROOT": ""}
    # Debian's own compiler comes with the standard library built.
    command = [
        need("/usr/bin/go"),
        "build",
        "-ldflags=-s",
        "-o",
        client,
        PROGRAMS / "push_client.go",
    ]
    subprocess.run(command, env=os.environ | offline | {"GOCACHE": f"{BUILD}/go"}, check=True)
    for verb, families in (("push", 3), ("add", 4), ("push", 3), ("delete", 0)):
        for server in both:
            jm.execute(client, server.url, verb)
        compare(both)
        names = {name for group in listed(both[0]).values() for name in group}
        assert len(names - {"last_push_successful", *TIMES}) == families
