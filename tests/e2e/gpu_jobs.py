"""A job under `run` that tells its pid, and ends when told."""

import json
import subprocess

from harness import JOBMETER, wait_for


class Job:
    def __init__(self, jm, env=None, name="job", prefix=()):
        self.jm, self.name = jm, name
        argv = [*prefix, JOBMETER, "run", "-j", name, "--", "sh", "-c", "echo $$; read -r x || :"]
        self.process = jm.spawn(*argv, env=env, stdin=subprocess.PIPE)
        self.pid = int(self.process.stdout.readline())

    def gpus(self):
        done = self.jm("report", self.name, "--json", status=None)
        return json.loads(done.stdout or "{}").get("gpus", [])

    def wait_until(self, holds):
        """`holds` is given the GPUs of its report."""
        wait_for(lambda: (gpus := self.gpus()) and holds(gpus))

    def finish(self):
        """Returns the report, with its text in "_text" as one line."""
        text = self.process.communicate()[1]
        assert self.process.returncode == 0, text
        return self.jm.report(self.name) | {"_text": " ".join(text.split())}


def has_worked(gpus):
    return any(gpu.get("used_seconds", 0) > 0 for gpu in gpus)
