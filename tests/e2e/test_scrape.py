"""`serve --scrape`: other exporters in the node's view."""

import pytest
from daemons import samples
from harness import wait_for

FAST = ("--period", "0.05", "--scrape-period", "0.05", "--name", "n1")


def node(daemon):
    return daemon.metrics("?node=n1")


def health(daemon, target, name):
    return node(daemon).get(f'jobmeter_scrape_{name}{{scrape_target="{target.url}"}}')


def shows(daemon, key, value):
    wait_for(lambda: node(daemon).get(key) == value)


def counter(value):
    return f"# TYPE jobs_total counter\njobs_total {value}\n"


def test_counters_are_not_added_again_and_outlast_a_reset(serve, exporter):
    target = exporter(counter(10) + "depth 3\n")
    daemon = serve(*FAST, "--scrape", f"me:secret@127.0.0.1:{target.port}")
    wait_for(lambda: len(target.requests) > 3)
    assert (daemon.metrics()["jobs_total"], node(daemon)["depth"]) == (10, 3)
    path, headers = target.requests[0]
    assert (path, headers["Authorization"]) == ("/metrics", "Basic bWU6c2VjcmV0")
    target.body = counter(2)
    shows(daemon, "jobs_total", 12)
    assert "depth" not in node(daemon)
    assert "jobs_total" not in daemon.metrics("?job=main")
    assert health(daemon, target, "up") == 1
    assert "secret" not in daemon.get("/metrics").text + daemon.log


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (lambda target: setattr(target, "body", "a 1\n<html>"), "line 2: expected a metric name"),
        (lambda target: setattr(target, "status", 503), "status 503"),
        (lambda target: setattr(target, "body", "a 1\nb 1\nc 1\nd 1"), "limit of 3"),
        (lambda target: setattr(target, "body", "#" * 2000), "1000"),
        (lambda target: target.answering.clear(), "no reply within 1 s"),
    ],
    ids=["garbage", "status", "series", "size", "hang"],
)
def test_a_failing_target_keeps_its_totals_and_harms_no_other(serve, exporter, fault, reason):
    good = counter(5) + "depth 3\n"
    target, other = exporter(good), exporter("other 1\n")
    limits = ("--max-scrape-series", "3", "--max-scrape-size", "1000", "--scrape-timeout", "1")
    daemon = serve(*FAST, *limits, "--scrape", target.url, "--scrape", other.url)
    shows(daemon, "depth", 3)
    fault(target)
    other.body = "other 2\n"
    shows(daemon, "other", 2)
    wait_for(lambda: health(daemon, target, "up") == 0)
    assert f"cannot scrape {target.url}: " in daemon.log
    assert reason in daemon.log
    view, last_success = node(daemon), health(daemon, target, "last_success_time_seconds")
    assert view["jobs_total"] == 5
    assert not {"depth", "a"} & view.keys()

    target.body, target.status = counter(6), 200
    target.answering.set()
    shows(daemon, "jobs_total", 6)
    assert health(daemon, target, "last_success_time_seconds") > last_success
    assert health(daemon, target, "failures_total") > 0


def test_a_reload_changes_the_targets_and_keeps_totals(jm, serve, exporter):
    first, second = exporter(counter(10)), exporter("# TYPE jobs counter\njobs_total 4\n# EOF\n")
    second.content_type = "application/openmetrics-text; version=1.0.0"
    config = jm.folder / "serve.yml"
    config.write_text(f"scrape: [{first.url}]\n")
    daemon = serve(*FAST, "--config", config)
    shows(daemon, "jobs_total", 10)
    first.body = counter(1)
    shows(daemon, "jobs_total", 11)

    config.write_text(f"scrape: [{second.url}, {first.url}, {first.url}]\n")
    daemon.reload()
    shows(daemon, f'jobs_total{{scrape_target="{second.url}"}}', 4)
    assert node(daemon)[f'jobs_total{{scrape_target="{first.url}"}}'] == 11

    config.write_text(f"scrape:\n  - {second.url}\n  - ftp://127.0.0.1/\n")
    assert "line 3" in daemon.reload()
    config.write_text(f"scrape: [{second.url}]\n")
    daemon.reload()
    assert (node(daemon)["jobs_total"], health(daemon, first, "up")) == (4, None)


def test_a_real_exporter_arrives_whole(serve, peer):
    gateway = peer(
        "prometheus-pushgateway", "--web.listen-address=127.0.0.1:PORT", "--persistence.file="
    )
    body = '# TYPE h histogram\nh_bucket{le="1e6"} 1\nh_bucket{le="+Inf"} 2\nh_sum 3\nh_count 2\n'
    gateway.request("PUT", "/metrics/job/a/instance/i", body, status=200)
    theirs = samples(gateway.get("/metrics").text)
    daemon = serve("--period", "0.05", "--name", "n1", "--scrape", gateway.url)
    shows(daemon, 'h_bucket{instance="i",job="a",le="1e+06"}', 1)
    names = {key.split("{")[0] for key in node(daemon)}
    assert {key.split("{")[0] for key in theirs} <= names
