"""Finding the processes that a test started."""

from pathlib import Path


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
