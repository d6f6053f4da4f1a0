"""The sinks for Google Cloud Monitoring and Dynatrace, against strict stand-ins."""

import codecs
import json
import sys
import time

import pytest
from clouds import LOSE_REPLY, LOSE_REQUEST, openssl
from compat_harness import ENV
from harness import wait_for

GPU_SERIES = (
    "gpu_mem_total",
    "gpu_mem_used",
    "gpu_mem_used_by_pgi",
    "gpu_mem_percentage_used",
    "gpu_utilization",
    "gpu_memory_controller_utilization",
    "gpu_processes_count",
)
HOSTILE = 'a "b" \\ c,d=e\ngauge,1 é\x1b'


def push(daemon, text, group="g"):
    daemon.request("PUT", f"/metrics/job/{group}", text + "\n", status=200)


def line(name, value=1, **labels):
    escaped = {k: v.translate({92: "\\\\", 34: '\\"', 10: "\\n"}) for k, v in labels.items()}
    return name + "{" + ",".join(f'{k}="{v}"' for k, v in escaped.items()) + f"}} {value}"


def many_labels(count):
    return {f"l{number}": "v" for number in range(count)}


def own(daemon, name):
    """One of the sink's own series, by the end of its name."""
    prefix = f"jobmeter_daemon_sink_{name}"
    return sum(value for key, value in daemon.metrics().items() if key.startswith(prefix))


def google_flags(google, *flags):
    key = [] if "--google-token-file" in flags else ["--google-key-file", google.tokens.key_file()]
    place = "--name", "n1", "--google-project", "demo", "--google-endpoint", google.url
    return *place, "--google-stop-wait", "20s", *key, *flags


def test_google_gets_the_goodput_of_a_job(jm, serve, google):
    daemon = serve("--period", "0.05", *google_flags(google, "--google-location", "us-central1"))
    code = "import jobmeter, time\nfor n in range(3):\n with jobmeter.step(n): time.sleep(0.02)"
    jm("run", "-j", "llm", "--", sys.executable, "-c", code, env=ENV)
    push(daemon, "other 1")
    wait_for(lambda: any(k.startswith("max_p") and v == 2 for k, v in daemon.metrics().items()))
    daemon.stop()
    place = {"location": "us-central1", "namespace": "jobmeter", "job": "llm", "task_id": "n1"}
    assert google.values("max_productive_steps", **place)[-1] == 2
    assert google.values("goodput_time", goodput_source="TOTAL", **place)[-1] >= 0.06
    assert google.values("interval_goodput", rolling_window_size="3600")
    assert all(point.name != "other" and "jobid" not in point.labels for point in google.points)


def test_google_batches_and_names(serve, google):
    daemon = serve(*google_flags(google, "--google-series", "x*, a:b"))
    lines = [line("x", n, n=str(n)) for n in range(450)]
    lines += [line("a:b", 2, UUID=HOSTILE, uuid="u", _x="y"), line("x" * 300), "x_nan NaN"]
    lines += [line("x_long", v="é" * 600 + end, **{"k" * 200: "v"}) for end in "ab"]
    # The group adds `job`.
    lines += [line("x_full", **many_labels(29)), line("x_over", **many_labels(30))]
    push(daemon, "\n".join(lines))
    daemon.stop()
    assert {google.values("x", n=str(n), node_id="n1")[-1] for n in range(450)} == set(range(450))
    assert google.sizes[-3:] == [200, 200, 55]
    labels = next(point.labels for point in google.points if point.name == "a_b")
    assert sorted(labels.values()) == sorted([HOSTILE, "u", "y", "g"]) and labels["uuid"] == "u"
    assert len({point.labels["v"] for point in google.points if point.name == "x_long"}) == 2
    assert google.values("x_full") and "leaving out 1 series" in daemon.log


def test_google_counters_and_spacing_across_a_restart(serve, google):
    daemon = serve(*google_flags(google, "--google-series", "c_total"))
    push(daemon, "# TYPE c_total counter\nc_total 5")
    daemon.stop()
    daemon.start()
    push(daemon, "# TYPE c_total counter\nc_total 2")
    daemon.stop()
    assert google.types == {"custom.googleapis.com/jobmeter/c_total": ("CUMULATIVE", "DOUBLE")}
    assert (google.points[0].value, google.points[-1].value) == (5, 2)


ALWAYS = "--google-series", "jobmeter_daemon_sink_queued_*"  # Two series.


def test_google_is_tried_until_it_takes_the_points(serve, google):
    google.tokens.script = [503]
    google.script = [401, LOSE_REQUEST]
    daemon = serve(*google_flags(google, *ALWAYS, "--google-period", "5s"))
    wait_for(lambda: own(daemon, "sent") >= 2)
    assert google.tokens.issued == 2 and own(daemon, "dropped") == 0
    assert "Google answered 503 to the key in" in daemon.log and "ya29" not in daemon.log


@pytest.mark.parametrize(("status", "lost"), [(400, 2), (403, 2), (429, 0), (503, 0)])
def test_google_statuses(serve, google, status, lost):
    google.script = [status]
    daemon = serve(*google_flags(google, *ALWAYS))
    wait_for(lambda: own(daemon, "sent") + own(daemon, "dropped") == 2)
    assert own(daemon, "dropped") == lost == 2 - len(google.points)
    assert f"answered {status}" in daemon.log


def test_google_writes_part_of_a_request_and_tokens_expire(serve, google):
    metric = "custom.googleapis.com/jobmeter/jobmeter_daemon_sink_queued_bytes"
    google.types[metric] = "GAUGE", "BOOL"
    google.tokens.lifetime = 1
    daemon = serve(*google_flags(google, *ALWAYS))
    wait_for(lambda: own(daemon, "dropped"))
    assert (own(daemon, "sent"), own(daemon, "dropped")) == (1, 1)
    wait_for(lambda: time.time() > max(google.tokens.valid.values()))
    google.tokens.lifetime, issued = 3599, google.tokens.issued
    daemon.stop()
    assert google.tokens.issued == issued + 1
    assert google.take_faults().count(f"type of {metric}") == 2


def test_google_token_file_is_read_for_each_request(jm, serve, google):
    google.tokens.valid["new"] = time.time() + 600
    (jm.folder / "token").write_text("old")
    serve(*google_flags(google, *ALWAYS, "--google-token-file", "token"))
    wait_for(lambda: google.faults)
    (jm.folder / "next").write_text("new\n")
    (jm.folder / "next").rename(jm.folder / "token")
    wait_for(lambda: google.points)
    assert set(google.take_faults()) == {"token"} and google.tokens.arrivals == []


def test_a_key_file_from_windows_and_tls(jm, serve, google, rsa_key):
    for service in google, google.tokens:
        service.use_tls(rsa_key, jm.folder / "ca.pem")
    flags = google_flags(google, *ALWAYS, "--google-ca-file", "ca.pem")
    path = google.tokens.key_file()
    path.write_bytes(codecs.BOM_UTF8 + path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n\r\n")
    serve(*flags)
    wait_for(lambda: google.points)


def test_wrong_settings_end_the_daemon_with_the_cause(jm, google):
    def error(*flags):
        return jm("serve", "--listen", "127.0.0.1:0", *flags, status=None).stderr

    flags = google_flags(google)
    assert "either google-key-file or google-token-file" in error(*flags[:-2])
    assert "google-period" in error(*flags, "--google-period", "4s")
    assert "between commas" in error(*flags, "--google-series", "{a}")
    assert "absent" in error("--dynatrace", google.url, "--dynatrace-token-file", "absent")
    curve = openssl("genpkey", "-algorithm", "ED25519").stdout.decode()
    locked = openssl("pkey", "-in", google.tokens.private_key, "-aes128", "-passout", "pass:word")
    for key in "secret", curve, locked.stdout.decode():
        google.tokens.key_file(private_key=key)
        assert "key.json: the private key is not an RSA key" in error(*flags)
    path = google.tokens.key_file()
    path.write_text(json.dumps({"type": "authorized_user"}))
    assert 'key.json: it has no "client_email"' in error(*flags)
    path.write_text("{")
    assert "key.json: it is not a service account's key" in error(*flags)
    assert google.arrivals == google.tokens.arrivals == []


def dynatrace_flags(to, *flags):
    times = "--dynatrace-period", "0.05", "--dynatrace-stop-wait", "20s"
    return "--name", "n1", "--dynatrace", to.url, *times, *flags


def test_a_oneagent_gets_the_gpu_series(serve, dynatrace, exporter):
    agent = dynatrace()
    lines = (f"# TYPE {name} gauge\n{name} {n}.5\n" for n, name in enumerate(GPU_SERIES))
    gpus = exporter("".join(lines) + "other 1\n")
    serve("--period", "0.05", "--scrape", gpus.url, *dynatrace_flags(agent))
    wait_for(lambda: len(agent.points) >= 7)
    got = {(point.name, point.value, point.labels["node"]) for point in agent.points}
    assert got == {(name, n + 0.5, "n1") for n, name in enumerate(GPU_SERIES)}


def test_dynatrace_limits_and_names(serve, dynatrace):
    agent = dynatrace()
    wanted = "--dynatrace-series", "x*,a:b"
    daemon = serve("--dynatrace", agent.url, "--dynatrace-period", "2s", *wanted)
    wide = dict.fromkeys(many_labels(12), "w" * 250)
    lines = [line("x", n, n=str(n)) for n in range(2100)]
    lines += [line("x_wide", n=str(n), **wide) for n in range(700)]
    lines += [line("a:b", UUID=HOSTILE, node="theirs"), line("x" * 300), "x_nan NaN", "x_inf +Inf"]
    lines += [line("x_long", v="é" * 600 + end) for end in "ab"]
    # The group adds `job`, and the sink `node`.
    lines += [line("x_full", **many_labels(47)), line("x_over", **many_labels(48))]
    push(daemon, "\n".join(lines))
    wait_for(lambda: "leaving out 2 series" in daemon.log and own(daemon, "sent") >= 2805)
    assert set(agent.values("metric_x")) == set(range(2100))
    assert len({point.labels["n"] for point in agent.points if point.name == "x_wide"}) == 700
    assert max(agent.sizes)[0] == 1000 and max(size for _, size in agent.sizes) > 980_000
    assert agent.values("a_b", uuid='a "b" \\ c,d=e\\ngauge,1 é\\x1b', node="theirs")
    assert len({point.labels["v"] for point in agent.points if point.name == "x_long"}) == 2
    assert agent.values("x_full")


class Counter:
    """A pushed counter, and what Dynatrace has of it."""

    def __init__(self, serve, to, *flags):
        self.to = to
        series = "--dynatrace-series", "c_total,mark"
        self.daemon = serve(*dynatrace_flags(to, *series, *flags))
        self.marks = 0
        self.settle()

    def set(self, value):
        push(self.daemon, f"# TYPE c_total counter\nc_total {value}")

    def settle(self):
        """Waits for a sample from after this call, and returns the sum of the deltas."""
        self.marks += 1
        push(self.daemon, f"mark {self.marks}", "marks")
        wait_for(lambda: self.marks in self.to.values("mark"))
        return sum(self.to.values("c_total.count"))


def test_deltas_add_up_through_resets_absences_and_restarts(serve, dynatrace):
    counter = Counter(serve, dynatrace())
    for value, total in (5, 5), (12, 12), (3, 15):
        counter.set(value)
        assert counter.settle() == total
    counter.daemon.request("DELETE", "/metrics/job/g", status=202)
    counter.settle()
    counter.set(4)
    assert counter.settle() == 16
    counter.set(10)
    counter.daemon.stop()
    counter.daemon.start()
    assert counter.settle() == 22


def test_deltas_add_up_through_every_failure(jm, serve, dynatrace):
    api = dynatrace("dt0c01.A")
    (jm.folder / "token").write_text("dt0c01.A\n")
    counter = Counter(serve, api, "--dynatrace-token-file", "token")
    for number, failure in enumerate((429, 500, 503, 401, 403, LOSE_REQUEST), 1):
        api.script = [failure] * 3
        counter.set(number)
        assert counter.settle() == number
    api.script = [503] * 10_000
    counter.set(100)
    counter.daemon.stop()
    api.script = []
    counter.daemon.start()
    assert counter.settle() == 100
    assert own(counter.daemon, "dropped") == 0 and "dt0c01" not in counter.daemon.log


def test_a_request_whose_reply_was_lost_is_repeated_as_it_was(serve, dynatrace):
    agent = dynatrace()
    agent.script = [LOSE_REPLY]
    daemon = serve(*dynatrace_flags(agent))
    push(daemon, "gpu_utilization 7")
    wait_for(lambda: len(agent.points) >= 3)
    assert agent.points[0] == agent.points[1] != agent.points[2]


def test_invalid_lines_are_counted_and_the_others_not_repeated(serve, dynatrace):
    agent = dynatrace()
    agent.blocked = {"gpu_a"}
    daemon = serve(*dynatrace_flags(agent))
    push(daemon, "gpu_a 1\ngpu_b 1\ngpu_c 1")
    wait_for(lambda: len(agent.points) >= 4)
    daemon.request("DELETE", "/metrics/job/g", status=202)
    wait_for(lambda: 2 * own(daemon, "dropped") == own(daemon, "sent") == len(agent.points))
    daemon.stop()
    assert len({(point.name, point.time) for point in agent.points}) == len(agent.points)
    assert set(agent.take_faults()) == {"blocked gpu_a"} and "invalid lines" in daemon.log
