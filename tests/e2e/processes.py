"""Finding and ending the processes that a test started."""

import os
import signal
from pathlib import Path

from harness import wait_for


def children(pid):
    try:
        files = list(Path(f"/proc/{pid}/task").glob("*/children"))
        return [int(child) for file in files for child in file.read_text().split()]
    except OSError:
        return []


def tree(pid):
    """The process and all below it, parents first."""
    return [pid] + [below for child in children(pid) for below in tree(child)]


def name(pid):
    """None for a process that is gone."""
    try:
        return Path(f"/proc/{pid}/comm").read_text().strip()
    except OSError:
        return None


def state(pid):
    """The letter from ps, or None for a process that is gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except OSError:
        return None


def has_ended(pid):
    return state(pid) in (None, "Z")


def recorder_of(run_pid):
    return next((p for p in children(run_pid) if name(p) == "jm-recorder"), None)


def kill_everything(run):
    """Children go first: the kernel wakes a stopped group once it has lost its parent."""
    pids = tree(run.pid)
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    for pid in reversed(pids):
        os.kill(pid, signal.SIGKILL)
    run.communicate()
    wait_for(lambda: all(map(has_ended, pids)))
