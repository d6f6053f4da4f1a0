"""What the tests of the PyTorch hooks share."""

import json

from harness import BUILD, PROGRAMS

SOURCES = PROGRAMS / "torch"
QUIET = {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo", "HF_HUB_OFFLINE": "1"}
WITH_PACKAGE = QUIET | {"PYTHONPATH": str(BUILD / "python")}


class Log:
    """A job's events, from all its attempts."""

    def __init__(self, jm, job):
        files = (jm.state / "jobs" / job).glob("*.events")
        # A killed process leaves the room that it had reserved.
        lines = [line for file in files for line in file.read_text().rstrip("\0").splitlines()]
        self.entries = [json.loads(line) for line in lines if line.strip()]

    def times(self, key):
        return sorted(entry[key] for entry in self.entries if key in entry)

    @property
    def steps(self):
        found = [entry for entry in self.entries if "step_count" in entry]
        return [entry["step_count"] for entry in sorted(found, key=lambda e: e["step_start_time"])]

    def spans(self, name):
        """The seconds of each."""
        starts, ends = self.times(f"{name}_start_time"), self.times(f"{name}_end_time")
        assert len(starts) == len(ends)
        return [end - start for start, end in zip(starts, ends)]

    def mentions(self, word):
        return [entry for entry in self.entries if any(word in key for key in entry)]


def seconds(report, kind, rank=0):
    return report["counters"].get(f'jobmeter_step_{kind}_seconds_total{{rank="{rank}"}}')
