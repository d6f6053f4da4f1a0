"""The I/O wrapper, against strace and fio."""

import json
import os

import pytest
from harness import need, need_root

IO = ["-e", "io"]
BUILDS = [(), ("-D_FORTIFY_SOURCE=2", "-D_FILE_OFFSET_BITS=64")]


def total(report, family, **labels):
    wanted = [f'{name}="{value}"' for name, value in labels.items()]
    return sum(
        value
        for key, value in report["counters"].items()
        if key.startswith(f"jobmeter_io_{family}_total{{") and all(w in key for w in wanted)
    )


def strace_counts(jm, *command):
    paths = [word for name in "ab" for word in ("-P", jm.folder / name)]
    jm.execute(need("strace"), "-fc", "-o", "counts", *paths, *command)
    rows = [line.split() for line in (jm.folder / "counts").read_text().splitlines()]
    return {row[-1]: int(row[3]) for row in rows if row[3].isdigit()}


@pytest.mark.parametrize("flags", BUILDS)
def test_posix_calls_equal_those_that_strace_counts(jm, program, flags):
    command = program("file_io.c", *flags), "posix"
    report = jm.measure(*command, flags=IO)
    theirs = strace_counts(jm, *command)
    names = "read write pread64 pwrite64 readv writev preadv pwritev lseek fsync fdatasync"
    for name in [*names.split(), "ftruncate", "sendfile", "close"]:
        assert total(report, "syscalls", function=name) == theirs[name], name
    assert total(report, "bytes", operation="write") == 50 * (5000 + 7 + 30 + 30) + 300
    assert total(report, "bytes", operation="read") == 50 * (100 + 100 + 30 + 30) + 300
    assert total(report, "calls", operation="open") == 4
    assert total(report, "calls", mountpoint="unknown") == 1
    assert total(report, "small_requests", operation="write") == 152
    sizes = {k: v for k, v in report["counters"].items() if "_bucket" in k and '"write"' in k}
    assert sorted(set(sizes.values())) == [151, 152, 202]
    assert "File I/O" in report["_text"] and report["findings"] == []


@pytest.mark.parametrize("flags", BUILDS)
def test_streams_count_calls_and_what_reaches_the_kernel(jm, program, flags):
    command = program("file_io.c", *flags), "stdio"
    report = jm.measure(*command, flags=IO)
    assert total(report, "calls", api="stdio", operation="write") == 3020
    assert total(report, "calls", api="stdio", operation="read") == 4001
    assert total(report, "bytes", operation="write") == 111_100
    assert total(report, "bytes", operation="read") == 111_000
    theirs = strace_counts(jm, *command)
    for name in ("read", "write"):
        assert total(report, "syscalls", function=name) == theirs[name], name


@pytest.mark.parametrize(("engine", "size"), [("sync", 4096), ("psync", 65536), ("pvsync", 512)])
def test_totals_equal_those_of_fio(jm, engine, size):
    options = f"--name=j --size=2m --rw=randrw --numjobs=2 --group_reporting --bs={size}"
    command = [need("fio"), *options.split(), f"--ioengine={engine}", "--output-format=json"]
    jm.execute(*command, "--create_only=1")
    report = jm.measure(*command, flags=IO)
    (theirs,) = json.loads(report["_stdout"])["jobs"]
    device = os.stat(jm.folder).st_dev
    for operation in ("read", "write"):
        labels = {"api": "posix", "operation": operation}
        assert total(report, "calls", **labels) == theirs[operation]["total_ios"]
        assert total(report, "bytes", **labels) == theirs[operation]["io_bytes"]
        # fio's clock is around the wrapper's.
        timed = theirs[operation]["lat_ns"]["mean"] * theirs[operation]["total_ios"] / 1e9
        assert 0 < total(report, "seconds", **labels) <= 1.1 * timed
    (written,) = [system for system in report["file_systems"] if "write" in system]
    assert os.stat(written["mountpoint"]).st_dev == device


def test_each_file_system_counts_apart(jm):
    need_root()
    folder = jm.folder / 'odd "name\\'
    folder.mkdir()
    script = 'mount -t tmpfs none "$1" && echo 12345 >"$1/a" && echo 12 >b && echo 1 | cat'
    report = jm.measure(need("unshare"), "-m", "sh", "-c", script, "sh", folder, flags=IO)
    written = {s["mountpoint"]: s for s in report["file_systems"] if "write" in s}
    inner = written.pop(str(folder))
    assert (inner["type"], inner["write"]["bytes"]) == ("tmpfs", 6)
    assert [system["write"]["bytes"] for system in written.values()] == [3]


def test_a_number_that_becomes_a_pipe_is_no_file(jm, program):
    report = jm.measure(program("file_io.c"), "reuse", flags=IO)
    assert total(report, "bytes", operation="write") == 3
    assert total(report, "calls", operation="read") == 0


def test_handlers_threads_and_killed_children_count_exactly(jm, program):
    report = jm.measure(program("file_io.c"), "storm", flags=IO)
    assert total(report, "calls", operation="write") == int(report["_stdout"])


def test_a_thread_can_be_cancelled_in_a_call(jm, program):
    report = jm.measure(program("file_io.c"), "cancel", flags=IO)
    assert total(report, "bytes", operation="write") == 1


@pytest.mark.uninstrumented
def test_the_first_call_fits_a_small_stack(jm, program):
    report = jm.measure(program("file_io.c", "-Wl,-z,now"), "coroutine", flags=IO)
    assert total(report, "bytes", operation="write") == 1


def test_a_sanitized_job_and_one_with_no_runtime_folder_run_unchanged(jm, program):
    jm.measure("env", "JOBMETER_RUNTIME_DIR=/dev/null", program("file_io.c"), "posix", flags=IO)
    jm.measure(program("file_io.c", "-fsanitize=address"), "stdio", flags=["-e", "none,io"])


def test_it_is_off_by_default(jm, program):
    report = jm.measure(program("file_io.c"), "posix")
    assert "file_systems" not in report and total(report, "calls") == 0


def test_the_proxy_has_its_strace_names(jm, program, serve):
    jm.execute("proxy_run", "-j", "p", "--", program("file_io.c"), "posix")
    daemon = serve()
    counters = daemon.get("/profiles/get?jobid=p").json()["counters"]
    values = {
        c["name"]: c["ctype"]["Counter"]["value"] for c in counters if "Counter" in c["ctype"]
    }
    assert values["strace___hits___pwrite64"] == 50 and values["strace___size___pwrite64"] == 350
    assert values["strace___time___fsync"] > 0
    assert daemon.get("/trace/plot?jobid=p&filter=strace___hits___readv").json()[-1][1] == 50
