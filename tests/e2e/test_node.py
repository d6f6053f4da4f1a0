"""Node and cgroup series in a real run's report, beside the kernel's own figures."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from harness import JOBMETER, PROGRAMS, missing, need, need_root
from test_archive import without_privilege

pytestmark = pytest.mark.alone


def total(report, prefix):
    return sum(value for key, value in report["counters"].items() if key.startswith(prefix))


def node_cpu_seconds():
    ticks = Path("/proc/stat").read_text().split()[1:9]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def in_private_mounts(jm, *command):
    need_root()
    unshare = [need("unshare"), "--mount", "--propagation", "private"]
    if subprocess.run([*unshare, "true"], check=False).returncode != 0:
        pytest.skip("needs a mount namespace")
    return jm.execute(*unshare, *command)


def run_over_fixtures(jm, setup, job):
    """Runs a shell job after `setup`, whose mounts nothing else can see."""
    script = f'set -e; {setup}; exec "$@"'
    in_private_mounts(jm, "sh", "-c", script, "sh", JOBMETER, "run", "--", "sh", "-ec", job)
    return jm.report()


def test_node_series_agree_with_the_kernel(jm):
    before = node_cpu_seconds()
    report = jm.measure("sleep", "1.5")
    around = node_cpu_seconds() - before
    # The first sample may come a little after the job's start.
    assert 0.5 * os.cpu_count() <= total(report, "jobmeter_node_cpu_seconds_total") <= around + 0.1

    gauges = report["gauges"]
    memory_kib = int(Path("/proc/meminfo").read_text().split()[1])
    assert gauges["jobmeter_node_memory_size_bytes"]["last"] == memory_kib * 1024
    shm = os.statvfs("/dev/shm")
    size = gauges['jobmeter_node_filesystem_size_bytes{mountpoint="/dev/shm",type="tmpfs"}']
    assert size["last"] == shm.f_blocks * shm.f_frsize


def test_an_excluded_collector_has_no_series(jm):
    gauges = jm.measure("true", env={"JOBMETER_EXCLUDE": "load"})["gauges"]
    assert "jobmeter_node_memory_size_bytes" in gauges
    assert "jobmeter_node_load1" not in gauges


ZONE = "/sys/class/powercap/intel-rapl:0"
RAPL = f"""mount -t tmpfs fixture /sys/class; mkdir -p {ZONE}; echo package-0 >{ZONE}/name
    echo 1000000000 >{ZONE}/max_energy_range_uj; echo 990000000 >{ZONE}/energy_uj"""


def test_energy_reaches_the_report_across_a_wrap(jm):
    # Written in place and at the same length, so that no sample finds the file empty.
    report = run_over_fixtures(jm, RAPL, f"sleep 2; echo 032000000 1<>{ZONE}/energy_uj")
    assert report["resources"]["energy_joules"] == pytest.approx(42)


def test_a_garbled_source_is_named_and_not_given_as_zero(jm):
    report = run_over_fixtures(jm, f"{RAPL}; echo oops >{ZONE}/energy_uj", "true")
    assert "energy_joules" not in report["resources"]
    assert "garbled" in json.dumps(report["unchecked"])


@pytest.mark.slow
def test_a_hung_mount_holds_up_neither_sampling_nor_the_end(jm):
    if not os.path.exists("/dev/fuse"):
        missing("/dev/fuse")
    point, log = jm.folder / "scratch", jm.folder / "requests"
    point.mkdir()
    job = f"until [ -s {log} ]; do sleep 0.2; done; sleep 7"
    server = [sys.executable, PROGRAMS / "hung_statfs.py", point, log]
    in_private_mounts(jm, *server, JOBMETER, "run", "--", "sh", "-c", job)
    report = jm.report()
    assert report["job"]["state"] == "completed"
    assert log.read_text() == "statfs\n"
    assert "does not answer" in json.dumps(report["unchecked"])
    assert total(report, "jobmeter_node_cpu_seconds_total") >= 10 * os.cpu_count()


def test_a_source_that_may_not_be_read_is_named(jm):
    script = f'set -e; {RAPL}; chmod 0 {ZONE}/energy_uj; exec "$@"'
    in_private_mounts(jm, "sh", "-c", script, "sh", *without_privilege(), JOBMETER, "run", "true")
    report = jm.report()
    assert "energy_joules" not in report["resources"]
    assert {"what": "energy", "why": "no permission"} in report["unchecked"]
