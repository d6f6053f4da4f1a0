"""Runs a small load on a GPU under jobmeter, and compares what jobmeter says with nvidia-smi.

The load goes to CUDA's first GPU, which CUDA_VISIBLE_DEVICES chooses; nothing else should be using
it. The exit status is 0 if all agrees, 1 if not, and 3 if there is no GPU to check.
"""

import argparse
import contextlib
import http.client
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import smi
from gpu_captures import SOURCES
from gpus import HARDWARE_THERMAL, MIB, POWER_BRAKE, ROOT, SOFTWARE_THERMAL

HERE = Path(__file__).parent
NO_GPU = 3
TORCH_STEPS = 40
SLOWING = SOFTWARE_THERMAL | HARDWARE_THERMAL | POWER_BRAKE

# How far outside nvidia-smi's readings a value may lie, by a word of its name: so much, plus this
# share. The two look at different moments, and nvidia-smi rounds. All else must be equal.
SLACK = {
    "memory_total": (MIB, 0),
    "memory_reserved": (MIB, 0),
    "memory_used": (8 * MIB, 0),
    "ratio": (0.1, 0),
    "clock_max": (0, 0),
    "hertz": (0, 0.1),
    "power_limit": (0.01, 0),
    "watts": (5, 0.1),
    "celsius": (3, 0),
    "per_second": (50 * MIB, 0.5),
    "nvlink": (MIB, 0.01),
}


class Verdicts:
    def __init__(self):
        self.count = self.failures = 0

    def add(self, passed, what, ours, expected):
        self.count += 1
        self.failures += not passed
        print(f"  {'ok  ' if passed else 'FAIL'} {what}: {ours}; expected {expected}", flush=True)

    def equal(self, what, ours, theirs):
        self.add(ours == theirs, what, ours, theirs)

    def between(self, what, ours, low, high):
        passed = ours is not None and low <= ours <= high
        shown = "absent" if ours is None else f"{ours:.6g}"
        self.add(passed, what, shown, f"{low:.6g}" + (f" to {high:.6g}" if high > low else ""))

    def like(self, name, ours, readings):
        known = [reading for reading in readings if reading is not None]
        if not known:
            return self.equal(name, "absent" if ours is None else ours, "absent")
        amount, share = next((slack for word, slack in SLACK.items() if word in name), (0, 0))
        low, high = max(0, min(known) * (1 - share) - amount), max(known) * (1 + share) + amount
        self.between(name, ours, low, high)


def find_jobmeter():
    """This tree's, built from what is installed; or else the one on the PATH."""
    build = ROOT / "build"
    steps = [
        ["cmake", "-S", ROOT, "-B", build, "--log-level=WARNING"],
        ["cmake", "--build", build, "--parallel", str(os.cpu_count())],
    ]
    if not (build / "CMakeCache.txt").exists():
        steps[0] += ["-DJOBMETER_TESTS=OFF", "-DJOBMETER_WERROR=OFF"]
    print("Building jobmeter", flush=True)
    if shutil.which("cmake") and not any(
        subprocess.call(s, stdout=subprocess.DEVNULL) for s in steps
    ):
        return build / "jobmeter"
    taken = shutil.which("jobmeter", path=f"{build}:{os.environ['PATH']}")
    return taken or sys.exit("check-gpu: jobmeter cannot be built here; name one with --jobmeter")


@contextlib.contextmanager
def running(*command, **options):
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def port_of(daemon):
    said = ""
    for line in daemon.stdout:
        said += line
        if found := re.search(r"listening on http://\S+:(\d+)", line):
            return int(found[1])
    sys.exit(f"check-gpu: jobmeter serve did not start:\n{said}")


def scrape(port):
    """[(name without jobmeter_gpu_, labels, value)]."""
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as daemon:
        daemon.request("GET", "/metrics")
        lines = re.findall(
            r"(?m)^jobmeter_gpu_(\w+)\{(.*)\} (\S+)$", daemon.getresponse().read().decode()
        )
    return [(n, dict(re.findall(r'(\w+)="([^"]*)"', text)), float(v)) for n, text, v in lines]


def pick(series, name, **labels):
    found = (value for n, own, value in series if n == name and labels.items() <= own.items())
    return next(found, None)


def compare_device(verdicts, series, uuid, readings, extras):
    gpu = readings[-1]
    print(f"{gpu.name} ({uuid})")
    labels = {k: v for _, own, _ in series if own.get("uuid") == uuid for k, v in own.items()}
    verdicts.equal("listed", bool(labels), True)
    if gpu.instance is None:
        verdicts.equal("name", labels.get("name"), gpu.name)
        verdicts.equal("driver", labels.get("driver"), gpu.driver)
        verdicts.equal("CUDA", labels.get("cuda"), gpu.cuda)
        masks = [reading.throttles for reading in readings if reading.throttles is not None]
        verdicts.like(
            "slowed", pick(series, "slowed", uuid=uuid), [bool(m & SLOWING) for m in masks]
        )
    for name in SOURCES:
        ours, theirs = pick(series, name, uuid=uuid), [r.values.get(name) for r in readings]
        # With GPM jobmeter has traffic where nvidia-smi has none; without, it looks in turn.
        if "per_second" in name and (ours is None or set(theirs) == {None}):
            print(f"  --   {name}: not compared, as only one of the two has it yet")
        else:
            verdicts.like(name, ours, theirs)
    for name in (*smi.PROFILED.values(), "nvlink_sent_bytes_total", "nvlink_received_bytes_total"):
        if name in extras:
            verdicts.like(name, pick(series, name, uuid=uuid), [extras[name]])
        elif pick(series, name, uuid=uuid) is not None:
            print(f"  --   {name}: not compared, as nvidia-smi did not give it")


def compare_load(verdicts, series, uuid, readings, pid, memory):
    """Returns the most memory that nvidia-smi saw the load hold, if it could tell."""
    print(f"The load (pid {pid})")
    own = [p for reading in readings for p in reading.processes if p.pid == pid and p.memory]
    if not own:
        print(
            "  --   its memory: not compared, as nvidia-smi does not list it (a container, or WSL)"
        )
        return None
    most = max(process.memory for process in own)
    verdicts.between("its memory, by nvidia-smi", most, memory, memory + 2048 * MIB)
    ours = pick(series, "process_memory_bytes", uuid=uuid, pid=str(pid))
    verdicts.between("process_memory_bytes", ours, most - 8 * MIB, most + 8 * MIB)
    return most


def compare_report(verdicts, report, uuid, readings, held_memory, seconds):
    print("The job's report")
    gpus = {gpu["uuid"]: gpu for gpu in report.get("gpus", []) if gpu.get("used_seconds") != 0}
    verdicts.equal("GPUs used", list(gpus), [uuid])
    gpu, slack = gpus.get(uuid, {}), 0.1 * seconds + 1.2  # A sample a second.
    wall = report["job"]["wall_seconds"]
    verdicts.between("held_seconds", gpu.get("held_seconds"), 1.5 * seconds - slack, wall + 0.5)
    if "utilization_ratio" in readings[-1].values:
        verdicts.between("used_seconds", gpu.get("used_seconds"), seconds - slack, seconds + slack)
    if held_memory:
        verdicts.like("peak_memory_used", gpu.get("peak_memory_bytes"), [held_memory])
    if watts := [r.values["power_watts"] for r in readings if "power_watts" in r.values]:
        low, high = 0.7 * min(watts) * (seconds - 1), 1.2 * max(watts) * wall
        verdicts.between("energy_joules", gpu.get("energy_joules"), low, high)


def run_command(options, report, *flags):
    return [options.jobmeter, "run", "--report", report, *flags, "--"]


def check_load(verdicts, options, listing, port):
    seconds, report = options.seconds, options.scratch / "load.json"
    load = [sys.executable, HERE / "load.py", *map(str, (options.memory, seconds, seconds / 2))]
    with running(*run_command(options, report), *load, stdout=subprocess.PIPE) as job:
        pid, identity = job.stdout.readline().split() or sys.exit("check-gpu: the load failed")
        readings = smi.watch(listing, 0.1 * seconds)[-1:] + smi.watch(listing, 0.3 * seconds)
        series = scrape(port)
        readings.append(smi.read(listing))
        uuid = next((each for each in readings[-1] if each.endswith(identity)), None)
        extras = smi.profile(uuid) | smi.nvlink(uuid) if uuid and uuid in dict(listing) else {}
        status = job.wait()
    if not uuid:
        sys.exit(f"check-gpu: nvidia-smi does not list the load's GPU, {identity}")
    history = {each: [r[each] for r in readings if each in r] for each in readings[-1]}
    for each, own in history.items():
        compare_device(verdicts, series, each, own, extras if each == uuid else {})
    held = compare_load(verdicts, series, uuid, history[uuid], int(pid), options.memory * MIB)
    verdicts.equal("exit status", status, 0)
    compare_report(verdicts, json.loads(report.read_text()), uuid, history[uuid], held, seconds)
    return history[uuid][-1].name, readings[-1][listing[0][0]].driver


def check_torch(verdicts, options):
    python, device = options.python, options.torch_device
    test = f"import torch; torch.zeros(1, device='{device}')"
    if subprocess.run([python, "-c", test], capture_output=True).returncode:
        print(f"-e torch: not checked, as {python} has no PyTorch that runs on {device}")
        return False
    print(f"-e torch on {device}", flush=True)
    path = options.scratch / "torch.json"
    train = [python, HERE / "train.py", device, str(TORCH_STEPS)]
    done = subprocess.run(
        [*run_command(options, path, "-e", "torch"), *train], stdout=subprocess.PIPE
    )
    verdicts.equal("exit status", done.returncode, 0)
    if done.returncode == 0:
        report, took = json.loads(path.read_text()), float(done.stdout)
        last = report.get("goodput", {}).get("max_productive_step")
        verdicts.equal("the last step", last, TORCH_STEPS - 1)
        counters = report["counters"]
        compute = counters.get('jobmeter_step_compute_seconds_total{rank="0"}')
        verdicts.between("seconds of compute", compute, 0.8 * took, 1.1 * took + 0.2)
        untimed = counters.get('jobmeter_step_untimed_seconds_total{rank="0"}', 0)
        verdicts.between("seconds untimed", untimed, 0, 0.05 * took)
        if device == "cuda":
            verdicts.equal("the job has a GPU", bool(report.get("gpus")), True)
    return True


def parse_options():
    parser = argparse.ArgumentParser("scripts/check-gpu", description=__doc__)
    add = parser.add_argument
    add("--jobmeter", metavar="PATH", help="take this one, rather than build it")
    add("--memory", metavar="MIB", type=int, default=1024, help="for the load to hold (1024)")
    add(
        "--seconds",
        type=float,
        default=20,
        help="to keep the GPU busy; half as many idle follow (20)",
    )
    add("--python", metavar="PATH", default=sys.executable, help="one that has PyTorch")
    add("--torch-device", metavar="NAME", default="cuda", help="to train on (cuda)")
    options = parser.parse_args()
    if options.memory < 1 or not options.seconds >= 1:
        parser.error("--memory and --seconds must be at least 1")
    for program in (options.jobmeter, options.python):
        if program and not shutil.which(program):
            parser.error(f"{program} is not a program")
    return options


def main():
    options, verdicts, listing = parse_options(), Verdicts(), smi.list_gpus()
    if not listing:
        print("No GPU: nvidia-smi is missing or lists none. Nothing was checked.")
        return NO_GPU
    options.jobmeter = options.jobmeter or find_jobmeter()
    print(f"Checking {options.jobmeter}", flush=True)
    with tempfile.TemporaryDirectory(prefix="check-gpu-") as scratch:
        options.scratch = Path(scratch)
        os.environ.update(
            JOBMETER_STATE_DIR=f"{scratch}/state", JOBMETER_RUNTIME_DIR=f"{scratch}/runtime"
        )
        serve = [
            options.jobmeter,
            "serve",
            "--listen",
            "127.0.0.1:0",
            "--period",
            "0.1",
            "--gpu-period",
            "0.1",
        ]
        with running(*serve, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as daemon:
            name, driver = check_load(verdicts, options, listing, port_of(daemon))
        torch = (
            f"with -e torch on {options.torch_device}"
            if check_torch(verdicts, options)
            else "without PyTorch"
        )
    outcome = f"FAILED {verdicts.failures} of" if verdicts.failures else "PASSED all"
    print(f"{outcome} {verdicts.count} checks on {name}, driver {driver}, {torch}")
    return int(verdicts.failures > 0)


if __name__ == "__main__":
    sys.exit(main())
