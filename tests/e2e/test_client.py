"""libjobmeter in real programs, under `jobmeter run` and installed."""

import random
import re
import shlex
import signal
import subprocess

import pytest
from harness import BUILD, JOBMETER, PROGRAMS, ROOT, need, need_root, wait_for

LIBRARY = BUILD / "libjobmeter.so"
EXAMPLE = ROOT / "examples" / "counters.c"


@pytest.fixture
def lifetime(program):
    return program("client_lifetime.c", client=True)


def reasons(report):
    return str(report.get("unchecked"))


def check_example(report):
    halved, tripled, peaks = 0, 0, []
    for n in range(1, 1001):
        peaks.append(n)
        while n != 1:
            halved, tripled = halved + 1 - n % 2, tripled + n % 2
            n = 3 * n + 1 if n % 2 else n // 2
            peaks[-1] = max(peaks[-1], n)
    assert report["counters"]['collatz_steps_total{kind="halve"}'] == halved
    assert report["counters"]['collatz_steps_total{kind="triple"}'] == tripled
    expected = {"last": peaks[-1], "min": 1, "max": max(peaks), "avg": sum(peaks) / 1000}
    assert report["gauges"]["collatz_peak"] == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    ("way", "total", "status"),
    [
        ("threads", 1100 * 1000, 0),
        ("forks", 5 + 8 * 1_000_000, 0),
        ("handlers", 1 + 3 + 2, 0),
        ("execs", 7 + 1000, -signal.SIGKILL),
        ("killed", 1000, -signal.SIGKILL),
        ("daemonize", 3, 0),
    ],
)
def test_totals_are_exact(jm, lifetime, way, total, status):
    report = jm.measure(lifetime, way, status=status)
    assert report["counters"]["n_total"] == total
    assert "segment" not in reasons(report)


@pytest.mark.parametrize("spare_static_tls", [512, 0])
def test_opened_and_closed_as_a_plugin(jm, program, spare_static_tls):
    tunables = f"GLIBC_TUNABLES=glibc.rtld.optional_static_tls={spare_static_tls}"
    host = program("client_plugin.c", f"-I{ROOT}/include", "-ldl")
    report = jm.measure("env", tunables, host, LIBRARY)
    assert report["counters"]["n_total"] == 4 * 100_000 * 2.5


def test_cpp_constructors_and_destructors(jm, program):
    flags = ("-std=c++11", "-Wall", "-Wextra", "-pedantic", "-Werror")
    report = jm.measure(program("client_objects.cpp", *flags, compiler="c++", client=True))
    assert report["counters"]["n_total"] == 22


def test_without_a_runtime_folder_nothing_is_left(jm, lifetime):
    done = jm.execute(lifetime, "forks")
    assert (done.stdout, done.stderr, list(jm.folder.iterdir())) == ("", "", [])


def test_a_small_process_has_a_small_segment(jm, program):
    jm.runtime.mkdir()
    jm.execute(program(EXAMPLE, client=True))
    (segment,) = jm.runtime.iterdir()
    assert segment.stat().st_size <= 4096


def test_counts_add_up_over_many_processes(jm, lifetime):
    script = f"for i in $(seq 200); do {lifetime} killed & done 2>/dev/null; wait"
    assert jm.measure("sh", "-c", script)["counters"]["n_total"] == 200 * 1000


@pytest.mark.parametrize("damage", ["scribble", "truncate"])
def test_damage_is_named_and_the_job_goes_on(jm, lifetime, damage):
    waits = "import ctypes, sys; c = ctypes.CDLL(sys.argv[1]); c.jobmeter_counter_get(b'v', None)"
    script = f'/usr/bin/python3 -c "{waits}; input()" {LIBRARY}; {lifetime} forks'
    job = jm.spawn(JOBMETER, "run", "--", "sh", "-c", script, stdin=subprocess.PIPE)
    (segment,) = wait_for(lambda: list(jm.runtime.glob("*/*.segment")))
    wait_for(lambda: b"v\0" in segment.read_bytes()[128:])
    with segment.open("r+b") as file:
        if damage == "scribble":
            file.write(random.Random(1).randbytes(2000))
        else:
            file.truncate(10)
    job.communicate("\n", timeout=60)
    assert job.returncode == 0
    report = jm.report()
    assert report["counters"]["n_total"] == 8_000_005
    assert segment.name in reasons(report)


def in_own_mounts(jm, setup, *command, **options):
    need_root()
    if jm.execute(need("unshare"), "-m", "sh", "-ec", setup, status=None).returncode:
        pytest.skip("cannot mount here")
    script = f"{setup}; {shlex.join(map(str, command))}"
    return jm.execute("unshare", "-m", "sh", "-ec", script, **options)


def test_a_full_runtime_folder_does_not_kill(jm, lifetime):
    jm.runtime.mkdir()
    setup = "mount -t tmpfs -o size=8k none runtime; head -c 8192 /dev/zero >runtime/filler"
    done = in_own_mounts(jm, setup, "sh", "-c", f"{lifetime} forks && ls -A runtime")
    assert done.stdout == "filler\n"


def test_overlayfs_where_a_mapping_holds_no_lock(jm, lifetime):
    jm.runtime.mkdir()
    (jm.folder / "layers").mkdir()
    setup = (
        "mount -t tmpfs none layers; mkdir layers/l layers/u layers/w; "
        "mount -t overlay -o lowerdir=layers/l,upperdir=layers/u,workdir=layers/w none runtime"
    )
    in_own_mounts(jm, setup, JOBMETER, "run", "--", lifetime, "daemonize")
    assert jm.report()["counters"]["n_total"] == 3


def test_it_exports_the_header_and_needs_only_libc(jm):
    declared = set(re.findall(r"\b(jobmeter_\w+)\(", (ROOT / "include/jobmeter.h").read_text()))
    symbols = jm.execute(need("nm"), "-D", "--defined-only", "-j", LIBRARY).stdout.split()
    names = {symbol.partition("@@")[0] for symbol in symbols}
    assert names == declared | {"JOBMETER_0.1"}
    assert {"jobmeter_counter_add@@JOBMETER_0.1", "jobmeter_step@@JOBMETER_0.1"} <= set(symbols)
    dynamic = jm.execute(need("readelf"), "-d", LIBRARY).stdout
    needed = re.findall(r"NEEDED.*\[(.*)\]", dynamic)
    assert needed and all(name.startswith(("libc.so", "ld-linux")) for name in needed)
    assert "[libjobmeter.so.0]" in dynamic
    assert "STATIC_TLS" not in dynamic


@pytest.fixture
def pkg_config(jm):
    """Installs, moves the installed tree, and asks its pkg-config file."""
    jm.execute(need("cmake"), "--install", BUILD, "--prefix", jm.folder / "installed")
    prefix = (jm.folder / "installed").rename(jm.folder / "moved")
    (pc,) = prefix.rglob("jobmeter.pc")
    jm.env |= {"PKG_CONFIG_PATH": str(pc.parent), "LD_LIBRARY_PATH": str(pc.parents[1])}
    return lambda *flags: jm.execute(need("pkg-config"), *flags, "jobmeter").stdout.split()


def test_installed_for_c(jm, pkg_config):
    flags = pkg_config("--cflags", "--libs")
    jm.execute(need("cc"), "-std=c99", "-Wall", "-pedantic", "-Werror", EXAMPLE, *flags)
    jm.execute("moved/bin/jobmeter", "run", "--", "./a.out")
    check_example(jm.report())


def test_installed_for_fortran(jm, pkg_config):
    sources = [*pkg_config("--variable=fortran_source"), PROGRAMS / "client_fortran.f90"]
    jm.execute(need("gfortran"), "-std=f2008", "-Wall", "-Werror", *sources, *pkg_config("--libs"))
    report = jm.measure("./a.out")
    assert report["counters"]['n_total{a="1",b="2"}'] == 5_000_000_001.75
    assert report["gauges"]["level"] == {"last": 3, "min": 1, "max": 8, "avg": 4}
    assert report["counters"]['size_bucket{le="10"}'] == 3
    assert report["counters"]["size_sum"] == 46
