"""jobmeter when NVML is missing, incomplete, failing, hung or crashing."""

import json
import re
import signal
import subprocess
import time

import processes
import pytest
from gpu_daemons import QUICK, eventually, listed, readers, shown, state, tenants
from gpus import (
    CRASH,
    EXIT,
    FORBIDDEN,
    HANG,
    LOST,
    MISMATCH,
    NO_DRIVER,
    NOT_SUPPORTED,
    RESET_REQUIRED,
    UNINITIALIZED,
    UNKNOWN,
)
from harness import JOBMETER, need, wait_for
from test_nvml_declarations import FUNCTIONS

ALERTING = (*QUICK, "--gpu-mean-interval", "0.1")
# Without one of these there is no GPU to speak of.
ESSENTIAL = ("Init", "DeviceGetCount", "DeviceGetHandleByIndex")


def problems(daemon):
    return daemon.get("/api/v1/problems").json()["problems"]


def names(daemon):
    return [problem["name"] for problem in problems(daemon)]


def gpu_gaps(report):
    return [gap["why"] for gap in report.get("unchecked", []) if gap["what"] == "GPUs"]


@pytest.mark.uninstrumented
def test_with_no_gpu_nothing_is_said_started_or_loaded(jm, serve):
    trace = jm.folder / "trace"
    watched = [need("strace"), "-f", "-e", "execve,openat", "-o", trace]
    done = jm.execute(*watched, JOBMETER, "run", "--", "true")
    assert "GPU" not in done.stderr and "gpus" not in jm.report()
    assert "execve" in trace.read_text()
    assert "jm-gpu" not in trace.read_text() and "libnvidia" not in trace.read_text()
    daemon = serve(*QUICK)
    assert "gpu_" not in daemon.get("/metrics").text.lower() and "GPU" not in daemon.log
    assert readers(daemon.process.pid) == []


@pytest.mark.slow
def test_a_library_with_no_driver_is_silent(jm, nvml, serve):
    jm.env |= nvml.log_calls()
    daemon = serve(*ALERTING)
    wait_for(lambda: len(nvml.calls()) >= 2)  # It has looked again.
    assert "gpu_" not in daemon.get("/metrics").text.lower() and "GPU" not in daemon.log
    report = jm.measure("true")
    assert "GPU" not in report["_text"] and not gpu_gaps(report) and not problems(daemon)
    (gpu,) = nvml.node(1)
    wait_for(lambda: gpu.uuid in listed(daemon))


def test_the_library_is_found_on_the_library_path(jm, nvml, serve):
    (gpu,) = nvml.node(1)
    del jm.env["JOBMETER_NVML_LIBRARY"]
    jm.env["LD_LIBRARY_PATH"] = f"/nowhere:{nvml.folder}"
    daemon = serve(*QUICK)
    wait_for(lambda: gpu.uuid in listed(daemon))


def test_any_one_symbol_may_be_missing(jm, nvml):
    nvml.node(1)[0].values["sm_active_ratio"] = 0.5
    nvml.write()
    for name in FUNCTIONS:
        nvml.lack(name)
        said = jm("doctor", status=None).stdout
        assert "crashed" not in said and " ok: " in said.partition("GPU 0")[2], name


def test_an_old_library_gives_the_same_through_its_older_calls(nvml, serve):
    (gpu,) = nvml.node(1)
    gpu.load(7001)
    nvml.write()
    newer = [name for name in FUNCTIONS if name.endswith(("_v2", "_v3")) or "Gpm" in name]
    nvml.lack(*newer, "DeviceGetCurrentClocksEventReasons", "DeviceGetTemperature")
    daemon = serve(*QUICK)
    found = wait_for(lambda: shown(daemon, gpu.uuid))
    taken = gpu.values["memory_used_bytes"] + gpu.values["memory_reserved_bytes"]
    assert found["memory_used_bytes"] == taken and "memory_reserved_bytes" not in found
    assert found["temperature_celsius"] == gpu.values["temperature_celsius"]
    assert (found["slowed"], list(tenants(daemon, gpu))) == (0, [7001])


@pytest.mark.parametrize("how", ["missing", NOT_SUPPORTED, FORBIDDEN, 10, 25])
def test_a_gpu_that_tells_nothing_has_no_values_and_raises_no_alert(jm, nvml, serve, how):
    (gpu,) = nvml.node(1)
    others = [name for name in FUNCTIONS if not name.startswith((*ESSENTIAL, "DeviceGetUUID"))]
    gpu.load(7001, 0)
    if how == "missing":
        nvml.lack(*others)
    else:
        nvml.faults = [(None, name, how) for name in others]
    nvml.write()
    daemon = serve(*ALERTING, "--gpu-idle-after", "0.01", "--gpu-mean-samples", "1")
    assert wait_for(lambda: shown(daemon, gpu.uuid)) == {"lost": 0}
    time.sleep(0.3)  # For an alert that must not come.
    assert not [key for key in daemon.metrics() if key.startswith("gpu_")]
    assert not problems(daemon) and "trouble" not in state(daemon)


@pytest.mark.parametrize("code", [LOST, RESET_REQUIRED, UNKNOWN])
def test_one_lost_gpu_does_not_hide_the_other_seven(nvml, serve, code):
    gpus = list(nvml.node(8))
    daemon = serve(*ALERTING)
    wait_for(lambda: listed(daemon))
    lost = gpus.pop(2)
    nvml.fail(code, gpu=lost)
    (problem,) = wait_for(lambda: problems(daemon))
    assert problem["name"] == "GpuLost" and lost.uuid in json.dumps(problem)
    assert shown(daemon, lost.uuid) == {"lost": 1}
    for gpu in gpus:
        gpu.values["temperature_celsius"] = 77
    nvml.write()
    eventually(lambda: [shown(daemon, gpu.uuid)["temperature_celsius"] for gpu in gpus], [77] * 7)
    nvml.recover()
    wait_for(lambda: shown(daemon, lost.uuid).keys() >= {"power_limit_watts", "power_watts"})


def test_a_forbidden_gpu_is_left_out_and_one_lost_from_the_start_is_not(nvml, serve):
    forbidden, lost, sound = nvml.node(3)
    nvml.fail(FORBIDDEN, gpu=forbidden)
    nvml.fail(LOST, gpu=lost)
    daemon = serve(*QUICK)
    found = wait_for(lambda: state(daemon)["gpus"])
    assert [(gpu["index"], gpu["lost"]) for gpu in found] == [(1, True), (2, False)]
    nvml.recover()
    eventually(lambda: list(listed(daemon)), [lost.uuid, sound.uuid])


@pytest.mark.parametrize(
    ("how", "call", "said"),
    [
        (CRASH, "Init", "crashed"),
        (MISMATCH, "Init", "different versions"),
        (CRASH, "DeviceGetPowerUsage", "crashed"),
        (EXIT, "DeviceGetPowerUsage", "crashed"),
        (NO_DRIVER, "*", "went away"),
        (UNINITIALIZED, "DeviceGetMemoryInfo", "went away"),
    ],
)
def test_the_daemon_tells_of_a_failing_library_and_recovers(nvml, serve, how, call, said):
    (gpu,) = nvml.node(1)
    if call == "Init":
        nvml.fail(how, call)
    daemon = serve(*ALERTING)
    if call != "Init":
        wait_for(lambda: listed(daemon))
        nvml.fail(how, call)
    wait_for(lambda: "GpuDriverUnresponsive" in names(daemon), 10)
    assert said in daemon.log
    nvml.recover()
    wait_for(lambda: "trouble" not in state(daemon) and "power_watts" in shown(daemon, gpu.uuid))


@pytest.mark.slow
def test_a_hang_shows_within_ten_seconds_while_all_else_goes_on(jm, nvml, serve):
    """With the default periods: in a daemon and a job that had GPUs, and a daemon that starts."""
    (gpu,) = nvml.node(1)
    daemon = serve()
    job = jm.spawn(JOBMETER, "run", "-j", "hung", "--", "cat", stdin=subprocess.PIPE)
    wait_for(lambda: listed(daemon) and readers(job.pid))
    nvml.fail(HANG)
    deadline = time.monotonic() + 10
    late = serve(env={f"JOBMETER_{k}_DIR": str(jm.folder / k) for k in ("STATE", "RUNTIME")})
    for each in (daemon, late):
        wait_for(lambda d=each: names(d) == ["GpuDriverUnresponsive"], deadline - time.monotonic())
        assert "unresponsive" in state(each)["trouble"]
    daemon.request("PUT", "/metrics/job/alive", "answer 42\n")
    assert 42 in daemon.metrics().values()
    wait_for(lambda: not shown(daemon, gpu.uuid))
    stuck = readers(job.pid) + readers(late.process.pid)
    assert "unresponsive" in job.communicate("", 20)[1] and job.returncode == 0
    late.stop()
    wait_for(lambda: all(map(processes.has_ended, stuck)))
    nvml.recover()
    wait_for(lambda: "trouble" not in state(daemon) and shown(daemon, gpu.uuid))


@pytest.mark.parametrize("call", ["Init", "DeviceGetUUID", "EventSetWait"])
@pytest.mark.parametrize(
    ("how", "said"), [(HANG, "had not answered|unresponsive"), (CRASH, "crashed")]
)
def test_run_exits_as_its_job_does_and_leaves_no_process(jm, nvml, how, said, call):
    nvml.node(1)
    nvml.fail(how, call)
    script = f"until grep -q {call} {nvml.folder}/calls; do sleep 0.02; done; echo out; exit 7"
    report = jm.measure("sh", "-c", script, status=7, env=nvml.log_calls(), timeout=20)
    assert report["_stdout"] == "out\n" and "cpu_seconds" in report["resources"]
    assert re.search(said, "".join(gpu_gaps(report)))
    wait_for(lambda: all(processes.has_ended(pid) for pid, _, _ in nvml.calls()))


@pytest.mark.slow
def test_a_hang_shortly_before_a_jobs_end_is_told(jm, nvml):
    nvml.node(1)
    job = jm.spawn(JOBMETER, "run", "--", "cat", stdin=subprocess.PIPE, env=nvml.log_calls())
    wait_for(lambda: sum(call.startswith("EventSetWait") for *_, call in nvml.calls()) >= 2)
    nvml.fail(HANG)
    time.sleep(3.5)  # Less than it takes to be called unresponsive.
    job.communicate("", 20)
    assert job.returncode == 0 and gpu_gaps(jm.report())


def test_a_hung_reader_ends_with_a_daemon_that_is_killed(jm, nvml, serve):
    nvml.node(1)
    nvml.fail(HANG, "Init")
    jm.env |= nvml.log_calls()
    daemon = serve(*QUICK)
    ((reader, _, _),) = wait_for(nvml.calls)
    daemon.process.send_signal(signal.SIGKILL)
    daemon.process.wait()
    wait_for(lambda: processes.has_ended(reader))


def test_a_reader_holds_none_of_the_descriptors_that_jobmeter_inherited(jm, nvml, serve):
    nvml.node(1)
    with (jm.folder / "passed-on").open("w") as file:
        daemon = serve(*QUICK, pass_fds=[file.fileno()])
    wait_for(lambda: listed(daemon))
    (reader,) = readers(daemon.process.pid)
    assert "passed-on" not in jm.execute("ls", "-l", f"/proc/{reader}/fd").stdout
