"""The Metric Proxy's routes. Each of its weaknesses that concerns them has a test here."""

import subprocess
import time
from urllib.parse import urlencode

import pytest
from harness import ROOT, Mpi, wait_for
from observing import await_idle
from proxy_kit import PROXY_RUN, START_MS, build_client, counter, gauge, store, stored

NODE = "Node: n1"
DESC_TYPES = {key: type(value) for key, value in stored("a")["desc"].items()}


@pytest.fixture
def daemon(serve):
    return serve("--period", "0.05", "--name", "n1")


def get(daemon, path, status=200, **query):
    return daemon.get(f"{path}?{urlencode(query)}", status).json()


def refusal(daemon, path, **query):
    reply = get(daemon, path, 400, **query)
    assert set(reply) == {"operation", "success"} and reply["success"] is False
    return reply["operation"]


def check_desc(desc):
    assert {key: type(value) for key, value in desc.items()} == DESC_TYPES
    return desc


def values(profile):
    """Reads a profile as the proxy's clients do."""
    check_desc(profile["desc"])
    found = {}
    for entry in profile["counters"]:
        assert set(entry) == {"name", "doc", "ctype"} and entry["name"] not in found
        [(kind, value)] = entry["ctype"].items()
        if kind == "Counter":
            assert set(value) == {"ts", "value"} and isinstance(value["ts"], int)
            found[entry["name"]] = value["value"]
        else:
            assert kind == "Gauge" and set(value) == {"min", "max", "hits", "total"}
            found[entry["name"]] = value["total"] / value["hits"]
    return found


def view(daemon, job):
    return values(get(daemon, "/job", job=job))


def ids(daemon, path):
    return [check_desc(desc)["jobid"] for desc in get(daemon, path)]


def test_keys_are_declared_set_and_added_to(daemon):
    key = 'files{kind="a"}'
    assert get(daemon, "/push", key=key, doc="Two\nlines") == {"operation": "push", "success": True}
    assert view(daemon, "main")[key] == 0
    assert get(daemon, "/accumulate/", key=key, value=2.5)["operation"] == "inc"
    daemon.request("POST", "/accumulate", {"key": key, "value": "3"}, status=200)
    daemon.request("POST", "/push", {"key": 'files{kind="b"}', "value": "0"}, status=200)
    get(daemon, "/push", key=key)
    assert view(daemon, "main")[key] == 5.5
    assert get(daemon, "/set", key=key, value=1)["operation"] == "set"
    get(daemon, "/accumulate", key=key, value=-3)
    [entry] = (c for c in get(daemon, "/job", job="main")["counters"] if c["name"] == key)
    assert entry["doc"] == "Two\nlines" and entry["ctype"]["Counter"]["value"] == -2
    assert daemon.metrics("?job=main")[key] == -2


def test_an_acknowledged_value_survives_a_kill(daemon):
    get(daemon, "/push", key="n")
    get(daemon, "/accumulate", key="n", value=4)
    daemon.kill()
    get(daemon.start(), "/accumulate", key="n", value=1)
    assert view(daemon, "main")["n"] == 5


def test_keys_make_no_job_and_go_with_their_group(jm, daemon):
    get(daemon, "/push", key="n")
    assert ids(daemon, "/job/list") == ["main", NODE]
    assert daemon.get("/api/v1/jobs").json()["jobs"] == []
    daemon.request("DELETE", "/metrics/job/jobmeter_proxy_keys", status=202)
    daemon.kill()
    assert "n" not in view(daemon.start(), "main")
    wait_for(lambda: daemon.metrics()["jobmeter_daemon_pushed_jobs"] == 0)
    assert list(jm.state.glob("jobs/*")) == []


def test_a_jobs_counter_can_be_added_to_but_not_set(daemon):
    daemon.request("PUT", "/metrics/job/a", "# TYPE n counter\nn 3\n", status=200)
    get(daemon, "/push", key="n")
    get(daemon, "/accumulate", key="n", value=2)
    assert "belongs to jobs" in refusal(daemon, "/set", key="n", value=1)
    assert view(daemon, "main")["n"] == 5 and view(daemon, "a")["n"] == 3


def test_mistakes_get_the_proxys_refusal(jm, daemon):
    get(daemon, "/push", key="n")
    assert "key is missing" in refusal(daemon, "/set")
    assert "value is missing" in refusal(daemon, "/set", key="n")
    assert "no such key" in refusal(daemon, "/accumulate", key="other", value=1)
    for value in ("1x", "nan", "1e999"):
        assert "not a finite number" in refusal(daemon, "/set", key="n", value=value)
    assert daemon.request("POST", "/set", "{", status=400).json()["success"] is False
    assert view(daemon, "main")["n"] == 0
    jm("run", "--state-dir", jm.state / "beside", "-j", "x", "--", "true")
    for path in ("/job", "/profiles/get", "/profiles/points", "/trace/metrics", "/trace/read"):
        assert "../beside" in refusal(
            daemon, path, job="../beside/jobs/x", jobid="../beside/jobs/x"
        )
    for path in ("/profiles/get", "/trace/metrics", "/trace/plot", "/trace/json", "/trace/size"):
        assert "is missing" in refusal(daemon, path)


def test_get_changes_state_only_for_those_who_may_push(jm, serve):
    (jm.folder / "tokens").write_text(
        "0123456789abcdef-reader read\n0123456789abcdef-pusher push\n"
    )
    (jm.folder / "tokens").chmod(0o600)
    daemon = serve("--token-file", "tokens")
    reader, pusher = (
        {"Authorization": f"Bearer 0123456789abcdef-{t}"} for t in ("reader", "pusher")
    )
    for path in ("/push?key=n", "/set?key=n&value=1", "/accumulate?key=n&value=1"):
        daemon.get(path, 401)
        daemon.get(path, 403, reader)
        daemon.get(path, 403, pusher | {"Sec-Fetch-Site": "cross-site"})
        daemon.get(path, 200, pusher)
    daemon.get("/job", 403, pusher)
    assert values(daemon.get("/job?job=main", 200, reader).json())["n"] == 2


def test_the_node_has_the_proxys_system_metrics(daemon):
    assert ids(daemon, "/job/list") == ["main", NODE]
    for query in ("", "?node=n1"):
        assert not any(name.startswith("proxy_") for name in daemon.metrics(query))
    for query in ("?job=main", "?job=Node:%20n1"):
        page = daemon.get("/metrics" + query).text
        assert "\nproxy_memory_used_percent " in page and page.endswith("\n# EOF\n")
    assert get(daemon, "/period")["operation"] == "50"
    wait_for(lambda: "proxy_cpu_load_average_percent" in view(daemon, NODE))
    with open("/proc/meminfo") as meminfo:
        size = int(meminfo.readline().split()[1]) * 1024
    for job in (NODE, "main"):
        node = view(daemon, job)
        assert node["proxy_memory_total_bytes"] == size
        share = 100 * node["proxy_memory_used_bytes"] / size
        assert 0 < node["proxy_memory_used_percent"] == pytest.approx(share)
        name = "proxy_memory_used_percent"
        assert name in get(daemon, "/trace/metrics", job=job)
        points = get(daemon, "/trace/plot", jobid=job, filter=name)
        assert points and all(0 < value < 100 for _, value in points)
        assert name in get(daemon, "/trace/json", jobid=job)["metrics"]
    assert [info["desc"]["jobid"] for info in get(daemon, "/trace/list")] == ["main", NODE]


def test_an_alarm_on_main_sees_the_system_metrics(daemon):
    alarm = {"name": "a", "target": "main", "metric": "proxy_cpu_total", "operation": ">"}
    daemon.request("POST", "/alarms/add", alarm | {"value": 0}, status=200)
    [firing] = wait_for(lambda: get(daemon, "/alarms").get("main"))
    assert firing["current"] >= 1


def test_a_client_is_seen_live_and_then_as_a_profile(jm, daemon, program):
    argv = [build_client(program), 2, "wait"]
    with jm.spawn(*argv, env={"PROXY_JOB_ID": "a/b"}, stdin=subprocess.PIPE) as process:
        process.stdout.readline()
        wait_for(lambda: "a/b" in ids(daemon, "/job/list") and "level" in view(daemon, "a/b"))
        live = {profile["desc"]["jobid"]: profile for profile in get(daemon, "/job")}
        assert list(live) == ["main", NODE, "a/b"] and live["a/b"]["desc"]["end_time"] == 0
        counted = values(live["a/b"])
        assert 0 not in (
            c["ctype"].get("Counter", {}).get("value") for c in live["a/b"]["counters"]
        )
        assert (counted["items"], counted["level"]) == (2, 4)
        assert not any(name.startswith("proxy_") for name in counted)
        assert "still running" in refusal(daemon, "/profiles/get", jobid="a/b")
        assert ids(daemon, "/profiles") == []
        text = daemon.get("/metrics?job=a%2Fb").text
        assert "\nitems 2\n" in text and "# TYPE level gauge\n" in text
    wait_for(lambda: ids(daemon, "/profiles") == ["a/b"])
    assert ids(daemon, "/job/list") == ["main", NODE]
    profile = get(daemon, "/profiles/get", jobid="a/b")
    span = profile["desc"]["end_time"] - profile["desc"]["start_time"]
    assert values(profile)["has_finished"] == 1
    assert 0 <= values(profile)["walltime"] == pytest.approx(span, abs=1)


def test_short_and_killed_jobs_end_and_count_once(jm, daemon, program):
    client = build_client(program)
    jm.execute(client, 1, env={"PROXY_JOB_ID": "short"})
    jm.execute(client, 10, "kill", env={"PROXY_JOB_ID": "killed"}, status=-9)
    for _ in range(2):
        jm.execute(PROXY_RUN, "-j", "reused", "--", client, 100)
    wait_for(lambda: sorted(ids(daemon, "/profiles")) == ["killed", "reused", "short"])
    wait_for(lambda: view(daemon, "main").get("items") == 211)
    await_idle(daemon, jm.runtime)
    assert values(get(daemon, "/profiles/get", jobid="reused"))["items"] == 200
    assert get(daemon, "/trace/plot", jobid="reused", filter="items")[-1][1] == 200


def test_imported_profiles_come_back_as_they_were(jm, daemon):
    def run(size):
        counters = [
            counter("mpi___time___mpi_send", size / 2),
            counter("total___mpi___time___total", size / 2),
            gauge("proxy_memory_used_percent", 0, 9, 2, 12),
        ]
        return stored(f"job-{size}", counters, size=size, nodelist="n[01-03]")

    other = stored("other", command="./other", start_time=START_MS + 1000, end_time=0)
    jm("import", store(jm, run(8), run(2), other))
    wait_for(lambda: len(get(daemon, "/profiles")) == 3)
    assert run(8)["desc"] in get(daemon, "/profiles")
    by_command = get(daemon, "/profiles/percmd")
    assert {command: len(runs) for command, runs in by_command.items()} == {
        "./solver --n 5": 2,
        "./other": 1,
    }
    profile = get(daemon, "/profiles/get", jobid="job-8")
    assert profile["desc"] == run(8)["desc"]
    assert values(profile) == values(run(8)) | {"walltime": 12_500}
    assert values(get(daemon, "/profiles/get", jobid="other")) == {"walltime": 0}
    points = get(daemon, "/profiles/points", jobid="job-8")
    assert points["mpi___time___mpi_send"] == [[2, 1], [8, 4]]


def test_traces(jm, daemon):
    before = time.time()
    script = "jobmeter push n 3; jobmeter push level 5 --gauge; sleep 1.2; jobmeter push n 4"
    jm.execute(PROXY_RUN, "-j", "t", "--", "sh", "-c", script)
    names = get(daemon, "/trace/metrics/", job="t")
    assert {"n", "level", "total___strace___size___read"} <= set(names)

    points = get(daemon, "/trace/plot/", jobid="t", filter="n")
    assert before - 1 <= points[0][0] < points[-1][0] <= time.time() and points[-1][1] == 7
    slopes = [0] + [(b[1] - a[1]) / (b[0] - a[0]) for a, b in zip(points, points[1:])]
    derived = get(daemon, "/trace/plot", jobid="t", filter="n", derivate=1)
    assert [value for _, value in derived] == pytest.approx(slopes)
    for derivate, expected in ((True, derived), (False, points)):
        body = {"jobid": "t", "filter": "n", "derivate": derivate}
        assert daemon.request("POST", "/trace/plot", body, status=200).json() == expected
    assert "no metric" in refusal(daemon, "/trace/plot", jobid="t", filter="absent")

    whole = get(daemon, "/trace/json", jobid="t")
    assert set(whole["metrics"]) == {prefix + name for name in names for prefix in ("", "deriv__")}
    assert whole["metrics"]["n"] == [[round(t - points[0][0], 3), value] for t, value in points]
    assert [value for _, value in whole["metrics"]["deriv__n"]] == pytest.approx(slopes)
    info = whole["infos"]
    size = sum(path.stat().st_size for path in jm.state.glob("jobs/t/*.trace"))
    assert check_desc(info["desc"])["jobid"] == "t" and info["lastwrite"] >= int(before) - 1
    assert get(daemon, "/trace/size", jobid="t") == [info["size"], 32_000_000] == [size, 32_000_000]
    wait_for(lambda: info in get(daemon, "/trace/list"))

    assert get(daemon, "/trace/read", job="t") == {"info": info, "time_serie": []}
    last = get(daemon, "/trace/read", job="t", filter="level")["time_serie"][-1]
    assert last[1] == {"Gauge": {"min": 5, "max": 5, "hits": 1, "total": 5}}
    last = get(daemon, "/trace/read", job="t", filter="n")["time_serie"][-1]
    assert last[1] == {"Counter": {"ts": pytest.approx(last[0] * 1e6, abs=1), "value": 7}}


@pytest.mark.slow
def test_mpi_has_the_proxys_names(jm, serve):
    daemon = serve("--period", "0.05", "--name", "n1", "--proxy-names")
    mpi = Mpi("mpich")
    jm.execute(mpi.tool("mpicc"), ROOT / "tests/programs/proxy_mpi.c", "-o", "app")
    jm.execute(*mpi.launch(2), PROXY_RUN, "-j", "m", "--", "./app")
    wait_for(lambda: "m" in ids(daemon, "/profiles"))
    profile = get(daemon, "/profiles/get", jobid="m")
    counted = values(profile)
    assert profile["desc"]["size"] == 2
    assert counted["mpi___hits___mpi_allreduce"] == 10
    assert counted["mpi___size___mpi_allreduce"] == counted["total___mpi___size_total"] == 80
    calls = sum(value for name, value in counted.items() if name.startswith("mpi___hits___"))
    assert counted["total___mpi___hits___total"] == calls
    plot = get(daemon, "/trace/plot", jobid="m", filter="total___mpi___hits___total")
    assert plot[-1][1] == calls
    native = 'jobmeter_mpi_calls_total{function="MPI_Allreduce"}'
    wait_for(lambda: daemon.metrics("?job=main").get(native) == 10)
    for query in ("", "?job=main", "?job=m"):
        page = daemon.metrics(query)
        assert page["mpi___hits___mpi_allreduce"] == 10
        assert ("proxy_memory_used_percent" in page) == (query != "?job=m")
    assert daemon.metrics("?job=m")[native] == 10
