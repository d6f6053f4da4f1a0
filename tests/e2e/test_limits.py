"""The limits that the docs state: at each one and far past it, under a cap on memory.

Limits on what the daemon keeps, rather than on one input, are tested with their services.
"""

import contextlib
import gzip
import http.client
import json
import os
import pickle
import shutil
import socket
import sys
import tempfile

import pytest
from harness import BUILD, JOBMETER, need, need_root, wait_for
from proxy_kit import counter, stored
from test_pods import Host, family

pytestmark = [pytest.mark.slow, pytest.mark.uninstrumented]

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
PUSH = "/metrics/job/j"


def cap(size=GIB):
    """A core file of a process that meets the cap would be as large."""
    return [need("prlimit"), f"--data={size}", "--core=0"]


def repeat(pattern, count, between=""):
    return between.join(pattern.format(n) for n in range(count))


def padded(text, size, filler=" " * 1023 + "\n"):
    """Exactly so many bytes."""
    whole, rest = divmod(size - len(text), len(filler))
    return text + filler * whole + "\n" * rest


def bomb(size, start=""):
    """Gzip data that unpacks to over `size` bytes."""
    return gzip.compress(start.encode()) + gzip.compress(b"\n" * (16 * MIB)) * (size // (16 * MIB))


@pytest.fixture
def path(jm):
    """A large file does not outlive its test."""
    path = jm.folder / "input" / "rank_0"
    path.parent.mkdir()
    yield path
    path.unlink(missing_ok=True)


def read(jm, command, path, status, memory=GIB):
    target = path.parent if command == "diagnose" else path
    done = jm.execute(*cap(memory), JOBMETER, command, target, status=status)
    return done.stdout + done.stderr


SWEEP = "ranks,time\n" + "".join(f"{ranks},{64 / ranks}\n" for ranks in (1, 2, 4, 8, 16))
SIGNAL = "time,value\n" + "".join(f"{n},{int(n % 10 < 2)}\n" for n in range(200))
DUMP = {"version": "2.4", "entries": []}

# A command, its file, the limit on that file's size, how it words that, and what it then prints.
SIZES = [
    ("model", SWEEP, 256 * MIB, "256 MiB", "64"),
    ("period", SIGNAL, GIB, "1024 MiB", "10"),
    ("diagnose", json.dumps(DUMP), 256_000_000, "256000000", "No "),
    ("import", json.dumps(stored("1", [counter("n", 1)])), 64_000_000, "64 MB", "Imported 1"),
]


@pytest.mark.parametrize("case", SIZES, ids=lambda case: case[0])
def test_the_size_of_a_file(jm, path, case):
    command, text, limit, words, result = case
    path.write_text(padded(text, limit))
    assert result in read(jm, command, path, 0, max(GIB, 2 * limit))
    for size in (limit + 1, 100 * limit):
        os.truncate(path, size)
        assert words in read(jm, command, path, 1, 32 * MIB)


@pytest.mark.parametrize("case", SIZES[:2], ids=lambda case: case[0])
def test_the_size_of_a_pipe_or_a_packed_file(jm, path, case):
    command, text, limit, words, _ = case
    memory = 2 * limit + 64 * MIB
    path.write_bytes(bomb(20 * limit, text))
    assert words in read(jm, command, path, 1, memory)
    endless = ["sh", "-c", 'yes 1,2 | "$@"', "sh", *cap(memory), JOBMETER, command, "-"]
    assert words in jm.execute(*endless, status=1).stderr


def series_to_model(count):
    return "region,ranks,time\n" + repeat("r{0},1,1\nr{0},2,1\nr{0},4,1\nr{0},8,1\n", count)


def points_to_model(count):
    return "ranks,time\n" + "".join(f"{n},{n}.5\n" for n in range(1, count + 1))


def columns_to_model(count):
    rows = "".join(f"{ranks}" + f",{64 / ranks}" * (count - 1) + "\n" for ranks in (1, 2, 4, 8))
    return "ranks," + repeat("run{}", count - 1, ",") + "\n" + rows


def values_in_a_dump(count):
    dump = pickle.dumps(DUMP | {"more": [None]}, protocol=2)
    assert dump.count(b"Na") == 1
    return dump.replace(b"Na", b"Na" * (count - 100))


def levels_in_a_dump(count):
    dump = pickle.dumps(DUMP | {"more": [None]}, protocol=2)
    return dump.replace(b"Na", b"]" * (count - 2) + b"a" * (count - 2))


@pytest.mark.parametrize(
    ("command", "make", "limit", "far", "words"),
    [
        ("model", series_to_model, 200_000, 2_000_000, "200,000"),
        ("model", points_to_model, 2000, 2_000_000, "2,000"),
        ("model", columns_to_model, 1024, 1_000_000, "1,024"),
        ("diagnose", values_in_a_dump, 16_000_000, 120_000_000, "16,000,000"),
        ("diagnose", levels_in_a_dump, 32, 1_000_000, "32"),
    ],
)
def test_what_a_file_holds(jm, path, command, make, limit, far, words):
    for count, status in ((limit, 0), (far, 1)):
        content = make(count)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        said = read(jm, command, path, status)
    assert words.replace(",", "") in said.replace(",", "")


def test_a_line_of_a_log(jm, path):
    steps = repeat("2024-05-01 12:00:0{0} step {0}\n", 9)
    for mebibytes in (63, 1024):
        line = gzip.compress(b"x" * MIB) * mebibytes
        path.write_bytes(line + gzip.compress(f"\n{steps}".encode()))
        said = read(jm, "goodput", path, 0, 256 * MIB)
        assert "step 8" in said and ("longer than 64 MiB" in said) == (mebibytes > 64)


def listed(key, pattern):
    return lambda count: f"{key}:\n" + repeat(f"  - {pattern}\n", count)


def window(count):
    return f"alerts: [{{name: a, series: n, above: 1, samples: {count}}}]"


def upstreams(count):
    return "probes: [{url: 'URL', upstreams: [" + repeat("'URL?{}'", count, ",") + "]}]"


@pytest.mark.parametrize(
    ("make", "limit", "far"),
    [
        pytest.param(lambda size: padded("period: 1\n", size), 4 * MIB, 100, id="bytes"),
        pytest.param(listed("scrape", "URL?{}"), 256, 100, id="scrapes"),
        pytest.param(listed("probe", "URL?{}"), 256, 100, id="probes"),
        pytest.param(listed("remote-write-label", "a{}=b"), 32, 1000, id="labels"),
        pytest.param(listed("alerts", "{{name: a{}, series: n, above: 1}}"), 1000, 50, id="rules"),
        pytest.param(window, 64, 10**9, id="samples"),
        pytest.param(upstreams, 16, 1000, id="upstreams"),
    ],
)
def test_the_config(jm, serve, exporter, path, make, limit, far):
    url = exporter("n 1\n").url
    flags = ["--config", path, "--remote-write", url]
    path.write_text(make(limit).replace("URL", url))
    serve(*flags, prefix=cap()).stop()
    for count in (limit + 1, limit * far):
        path.write_text(make(count).replace("URL", url))
        argv = [*cap(), JOBMETER, "serve", "--listen", "127.0.0.1:0", *flags]
        done = jm.execute(*argv, status=None, timeout=20)
        assert done.returncode in (1, 2) and str(limit) in done.stderr.replace(",", "")


def test_a_config_that_nests_or_copies_itself_without_end(jm, path):
    copies = "a0: &a0 [x, x]\n" + "".join(
        f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(28)
    )
    for text, words in (("scrape: " + "[" * 10**6, "32 levels"), (copies, "alias")):
        path.write_text(text)
        argv = [*cap(), JOBMETER, "serve", "--listen", "127.0.0.1:0", "--config", path]
        done = jm.execute(*argv, status=None, timeout=20)
        assert done.returncode in (1, 2) and words in done.stderr


def an_event(size):
    start = '{"job_name": "j", "job_start_time": 1700000000, "more": "'
    return start + "x" * (size - len(start) - 2) + '"}\n'


RULE = '{"name": "a", "series": "n", "above": 1}'

# A route, its body for a size, the limit, a size far past it, and words of the refusal.
BODIES = {
    "body": (PUSH, lambda n: padded("n 1\n", n), 64 * MIB, 640 * MIB, "max-body-size"),
    "series": (PUSH, lambda n: repeat('n{{a="{:x}"}} 1\n', n), 10**6, 4 * 10**6, "1000000"),
    "labels": (PUSH, lambda n: "n{" + repeat('a{}="b"', n, ",") + "} 1\n", 128, 10**6, "128"),
    "name": (PUSH, lambda n: "n" * n + " 1\n", 1024, 60 * MIB, "1024"),
    "label": (PUSH, lambda n: "n{" + "a" * n + '="b"} 1\n', 1024, 60 * MIB, "1024"),
    "value": (PUSH, lambda n: 'n{a="' + "b" * n + '"} 1\n', 65536, 60 * MIB, "65536"),
    "help": (PUSH, lambda n: "# HELP n " + "h" * n + "\nn 1\n", 65536, 60 * MIB, "65536"),
    "json": ("/api/v1/rules", lambda n: padded(RULE, n), MIB, 60 * MIB, "JSON"),
    "event": ("/api/v1/jobs/j/events", an_event, 65535, 60 * MIB, "65535"),
}


def post(daemon, route, body, headers=""):
    """Gives the reply even if the daemon refuses before it has all of the body."""
    head = f"POST {route} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n{headers}"
    if route.endswith("rules"):
        head += "Content-Type: application/json\r\n"
    reply = b""
    with socket.create_connection(("127.0.0.1", daemon.port), timeout=60) as link:
        with contextlib.suppress(ConnectionError):
            link.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n".encode())
            link.sendall(body)
        with contextlib.suppress(ConnectionError):
            while more := link.recv(65536):
                reply += more
    return int(reply.split()[1]), reply.decode().partition("\r\n\r\n")[2].replace(",", "")


@pytest.mark.parametrize("case", BODIES)
def test_a_request(serve, case):
    route, make, limit, far, words = BODIES[case]
    daemon = serve(prefix=cap())
    for size in (far, limit + 1):
        status, said = post(daemon, route, make(size).encode())
        assert status in (400, 413) and words in said
    assert post(daemon, route, make(limit).encode())[0] in (200, 201)


def test_a_daemon_that_runs_out_of_memory_stops_in_time_and_has_lost_nothing(serve):
    daemon = serve(prefix=cap(128 * MIB))
    body = repeat('n{{a="{}"}} 1\n', 100_000).encode()
    replies = [post(daemon, f"{PUSH}{job}", body)[0] for job in range(20)]
    assert replies[0] == 200 and replies[-1] == 503
    daemon.stop()
    text = serve().get("/metrics").text
    assert text.count('\nn{a="99999",') == replies.count(200)


def test_a_packed_request_and_its_headers(serve):
    daemon = serve(prefix=cap(512 * MIB))
    packed = "Content-Encoding: gzip\r\n"
    status, said = post(daemon, PUSH, bomb(20 * GIB), packed)
    assert status == 413 and "max-body-size" in said
    assert post(daemon, PUSH, b"n 1\n", f"X: {'x' * MIB}\r\n")[0] == 431
    assert post(daemon, PUSH + "x" * MIB, b"n 1\n")[0] == 414
    assert post(daemon, PUSH, bomb(48 * MIB, "n 1\n"), packed)[0] == 200
    assert post(daemon, PUSH, b"n 1\n", f"X: {'x' * (10 * KIB - 200)}\r\n")[0] == 200


@pytest.mark.parametrize(
    ("make", "limit", "words"),
    [
        (lambda size: padded("n 1\n", size), 32_000_000, "32000000"),
        (lambda count: repeat('n{{a="{}"}} 1\n', count), 50_000, "50000"),
    ],
    ids=["bytes", "series"],
)
def test_a_scrape(serve, exporter, make, limit, words):
    target = exporter(make(20 * limit).encode())
    daemon = serve("--scrape", target.url, "--scrape-period", "1", prefix=cap(256 * MIB))
    up = f'jobmeter_scrape_up{{scrape_target="{target.url}"}}'
    wait_for(lambda: daemon.metrics().get(up) == 0 and words in daemon.log)
    target.body = make(limit).encode()
    wait_for(lambda: daemon.metrics().get(up) == 1)


def test_a_probes_reply(serve, exporter):
    target = exporter(b"x" * (320 * MIB))
    daemon = serve("--probe", target.url, "--probe-interval", "0.5", prefix=cap(256 * MIB))
    up = f'jobmeter_probe_up{{probe="{target.url}"}}'
    wait_for(lambda: daemon.metrics().get(up) == 0)
    target.body = b"x" * (16 * MIB)
    wait_for(lambda: daemon.metrics().get(up) == 1)


def measure(jm, *command, flags=(), around=(), status=0):
    run = [*around, *cap(), JOBMETER, "run", "--quiet", "--report", "report.json", *flags, "--"]
    jm.execute(*run, *command, status=status)
    return json.loads((jm.folder / "report.json").read_text())


@pytest.mark.parametrize("processes", [2, 8])
def test_the_series_of_a_launch(jm, processes):
    count = "import os, jobmeter\nfor n in range(125_000):"
    count += " jobmeter.counter(f'n_{os.getpid()}_{n}').add(1)"
    jm.env["PYTHONPATH"] = str(BUILD / "python")
    script = f'for n in $(seq {processes}); do "$0" -c "$1"; done'
    report = measure(jm, "sh", "-c", script, sys.executable, count)
    assert sum(key.startswith("n_") for key in report["counters"]) == 250_000
    assert ("250000" in json.dumps(report["unchecked"]).replace(",", "")) == (processes > 2)


def test_the_mounts_of_a_process(jm):
    need_root()
    mount = 'for n in $(seq 200); do mkdir m$n; mount -t tmpfs m m$n; done; exec "$@"'
    around = [need("unshare"), "-m", "sh", "-c", mount, "sh"]
    script = "for n in $(seq 200); do echo 123456 >m$n/file; done"
    counters = measure(jm, "sh", "-c", script, flags=["-e", "io"], around=around)["counters"]
    written = {
        key: total
        for key, total in counters.items()
        if key.startswith("jobmeter_io_bytes_total") and 'operation="write"' in key
    }
    assert sum(written.values()) == 200 * 7
    assert 45 <= sum('mountpoint="unknown"' not in key for key in written) <= 47


def test_the_ranks_that_are_watched(jm):
    place = "RANK=$r LOCAL_RANK=$r WORLD_SIZE=2000"
    start = f"for r in $(seq 1 1999); do {place} sleep 12 & done"
    failing = f"r=0; {place} sh -c 'sleep 8; exit 5' & sleep 1.5"
    report = measure(jm, "sh", "-c", f"{failing}; {start}; wait; exit 1", status=1)
    assert (report["findings"][0]["cause"], report["findings"][0]["rank"]) == ("rank_failed", 0)
    assert len(report["ranks"]) == 2000


def test_the_libraries_of_a_program(jm):
    cc = [need("cc"), "-x", "c", "-", "-o"]
    jm.execute(*cc, "lib.so", "-shared", input="int unused;")
    for number in range(1000):
        os.link(jm.folder / "lib.so", jm.folder / f"lib{number}.so")
    for count, more in ((500, 499), (1000, 510)):
        link = ["-L.", "-Wl,--no-as-needed", *(f"-l{number}" for number in range(count))]
        jm.execute(*cc, "program", *link, input="int main(void) {}")
        said = jm.execute(*cap(), JOBMETER, "doctor", "--", "./program", status=None).stdout
        assert "lib0.so is not found" in said and f"{more} more are not found" in said


def test_containers_past_the_limit_are_left_out(tmp_path, serve):
    host = Host(tmp_path / "host")
    for number in range(8000):
        host.container(0, f"c{number}")
    daemon = serve(*host.flags, "--pod-series", prefix=cap(256 * MIB))
    assert len(wait_for(lambda: family(daemon, "container_cpu_usage_seconds_total"))) == 4096


def test_the_parts_that_wait_for_a_root(tree):
    def push(jobs):
        link = http.client.HTTPConnection("127.0.0.1", member.port, timeout=30)
        with contextlib.closing(link):
            for job in jobs:
                link.request("POST", f"/aggregate/job/{job}", "# TYPE n_total counter\nn_total 1\n")
                reply = link.getresponse()
                said = reply.read()
                assert reply.status == 200, said
                tree.added += 1

    def waiting_and_dropped():
        page = member.metrics()
        return page["jobmeter_daemon_relayed_parts"], page["jobmeter_daemon_relay_drops_total"] > 0

    # A disk would take minutes over so many folders.
    if shutil.disk_usage("/dev/shm").free < GIB:
        pytest.skip("needs 1 GiB in /dev/shm")
    folder = tree.started.enter_context(tempfile.TemporaryDirectory(dir="/dev/shm"))
    root = tree.root = tree.start("root", env={"JOBMETER_STATE_DIR": f"{folder}/root"})
    member = tree.join("n1", env={"JOBMETER_STATE_DIR": f"{folder}/n1"}, prefix=cap())
    root.stop()
    push(range(50_000))
    wait_for(lambda: waiting_and_dropped() == (50_000, False), 60)
    push(range(50_000, 100_000))
    wait_for(lambda: waiting_and_dropped() == (50_000, True), 60)
    assert "too many parts wait for the root" in member.log
    root.start()
    wait_for(lambda: tree.look() == 100_000, 60)
    member.kill()
    root.kill()
