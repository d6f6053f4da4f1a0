"""GET /metrics, judged by promtool, the Python client's parsers and a real Prometheus."""

import contextlib
import gzip
import json
import urllib.parse

import prometheus_client
import pytest
from daemons import samples
from harness import Mpi, need, wait_for
from prometheus_client.openmetrics import parser as openmetrics

OPENMETRICS = {"Accept": "application/openmetrics-text; version=1.0.0"}
PROTOBUF = (
    "application/vnd.google.protobuf; proto=io.prometheus.client.MetricFamily; encoding=delimited"
)
# The histogram h: 3 observations in two native buckets of schema 3.
NATIVE = bytes.fromhex("200a0168180422193a17 0803 110000000000000040 2806 620408001002 6a020202")
ODD = 'a "b"\\\n# é}'


def push_with_python(daemon):
    registry = prometheus_client.CollectorRegistry()
    prometheus_client.Counter("tokens", ODD, ["kind"], registry=registry).labels(ODD).inc(3)
    prometheus_client.Histogram("step_seconds", "Steps.", registry=registry).observe(0.3)
    prometheus_client.Summary("read_bytes", "Reads.", registry=registry).observe(9)
    prometheus_client.Gauge("loss", "Loss.", registry=registry).set(2.5)
    prometheus_client.push_to_gateway(daemon.url, "train", registry)


def run_pushing(jm, job, *args):
    jm("run", "--quiet", "-j", job, "--", "jobmeter", "push", *args)


def test_everything_once_and_each_sum(jm, serve):
    daemon = serve("--period", "0.05", "--name", "n1")
    daemon.request("PUT", "/metrics/job/p", "# TYPE rows_total counter\nrows_total 3\n", status=200)
    run_pushing(jm, "r", "rows_total", "4")
    wait_for(lambda: daemon.metrics().get('rows_total{jobid="r"}') == 4)
    wait_for(lambda: "jobmeter_node_load1" in daemon.metrics("?node=n1"))

    everything = daemon.metrics()
    assert {key: value for key, value in everything.items() if key.startswith("rows_")} == {
        'rows_total{instance="",job="p"}': 3,
        'rows_total{jobid="r"}': 4,
    }
    assert {"jobmeter_node_load1", "jobmeter_daemon_cpu_seconds_total"} <= everything.keys()
    assert daemon.metrics("?job=main")["rows_total"] == 7
    assert daemon.metrics("?job=p")["rows_total"] == 3
    assert daemon.metrics("?job=r")["rows_total"] == 4


def test_a_finished_job_comes_from_the_archive(jm, serve):
    run_pushing(jm, "old one", "loss", "1.5", "--gauge")
    daemon = serve()
    assert daemon.metrics("?job=old+one")["loss"] == 1.5
    assert "no job has the id ../x" in daemon.get("/metrics?job=../x", 404).json()["error"]
    daemon.get("/metrics?node=elsewhere", 404)
    daemon.get("/metrics?job=", 400)
    daemon.get("/metrics?job=a&node=b", 400)


def test_forms_and_gzip(serve):
    daemon = serve()
    push_with_python(daemon)
    plain = daemon.get("/metrics", headers={"Accept-Encoding": "gzip"})
    assert plain.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    assert samples(gzip.decompress(plain.body).decode())['loss{instance="",job="train"}'] == 2.5

    reply = daemon.get("/metrics", headers=OPENMETRICS)
    assert reply.headers["Content-Type"].startswith("application/openmetrics-text")
    families = {
        family.name: family for family in openmetrics.text_string_to_metric_families(reply.text)
    }
    tokens = families["tokens"]
    assert (tokens.type, tokens.documentation) == ("counter", ODD)
    assert [(sample.name, sample.labels["kind"]) for sample in tokens.samples] == [
        ("tokens_total", ODD),
        ("tokens_created", ODD),
    ]
    assert families["step_seconds"].type == "histogram"
    assert daemon.get("/metrics", headers={"Accept": PROTOBUF}).headers["Content-Type"] == PROTOBUF


@pytest.mark.slow
@pytest.mark.uninstrumented
def test_promtool_accepts_the_native_series(jm, serve, program, exporter):
    daemon = serve("--period", "0.05", "--name", "n1", "--scrape", exporter().url)
    mpi = Mpi("mpich")
    ranks = program("uneven_ranks.c", compiler=mpi.tool("mpicc"))
    jm("run", "--quiet", "-j", "mpi", "--", *mpi.launch(2), ranks)
    trainer = [program("events.c", client=True), "pace=1000", "steps=5", "await=done"]
    with jm.spawn("jobmeter", "run", "-j", "ml", "--", *trainer), contextlib.ExitStack() as end:
        end.callback((jm.folder / "done").touch)
        for name in ("mpi_calls_total", "goodput_seconds_total", "cpu_seconds", "scrape_up"):
            wait_for(lambda name=name: f"\njobmeter_{name}" in daemon.get("/metrics").text)
        pages = [
            daemon.get("/metrics" + query).text
            for query in ("", "?job=main", "?job=mpi", "?job=ml", "?node=n1")
        ]
    for page in pages:
        jm.execute(need("promtool"), "check", "metrics", input=page)


@pytest.mark.slow
def test_prometheus_scrapes_every_form(jm, serve, peer, exporter):
    daemon = serve("--period", "0.05")
    push_with_python(daemon)
    daemon.request("PUT", "/metrics/job/native", NATIVE, {"Content-Type": PROTOBUF}, status=200)
    run_pushing(jm, "r", "loss", "4")
    wait_for(lambda: 'loss{jobid="r"}' in daemon.metrics())
    # Prometheus cannot be told which form to ask for, so it also gets a copy in each.
    ports = {}
    for name, accept in {
        "text": "text/plain",
        "open": OPENMETRICS["Accept"],
        "proto": PROTOBUF,
    }.items():
        relay = exporter()
        reply = daemon.get("/metrics", headers={"Accept": accept})
        relay.body, relay.content_type = reply.body, reply.headers["Content-Type"]
        ports[name] = relay.port
    ports["direct"] = daemon.port
    config = jm.folder / "prometheus.yml"
    targets = [
        {"targets": [f"127.0.0.1:{port}"], "labels": {"form": name}} for name, port in ports.items()
    ]
    scrape = {"job_name": "jobmeter", "honor_labels": True, "static_configs": targets}
    config.write_text(json.dumps({"global": {"scrape_interval": "1s"}, "scrape_configs": [scrape]}))
    prometheus = peer(
        "prometheus",
        f"--config.file={config}",
        f"--storage.tsdb.path={jm.folder / 'tsdb'}",
        "--web.listen-address=127.0.0.1:PORT",
        "--enable-feature=native-histograms",
    )

    def by_form(query):
        path = "/api/v1/query?" + urllib.parse.urlencode({"query": f"sum by (form) ({query})"})
        rows = prometheus.get(path).json()["data"]["result"]
        return {row["metric"]["form"]: float(row["value"][1]) for row in rows}

    wait_for(lambda: by_form("up") == dict.fromkeys(ports, 1), seconds=60)
    for query, value in {
        f'tokens_total{{job="train",kind={json.dumps(ODD)}}}': 3,
        "loss": 6.5,
        'step_seconds_bucket{le="0.5"}': 1,
        "read_bytes_sum": 9,
        "tokens_created > bool 0": 1,
        "jobmeter_daemon_start_time_seconds > bool 0": 1,
    }.items():
        assert by_form(query) == dict.fromkeys(ports, value), query
    assert by_form("histogram_count(h)") == {"proto": 3, "direct": 3}
    assert "duplicate" not in prometheus.log.lower()
