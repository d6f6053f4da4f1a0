"""What the tests of the daemon's observer share."""

import subprocess

from daemons import samples
from harness import wait_for

FAST = ("--period", "0.05")


def sums(daemon, job):
    """A job's series; none if the daemon does not know it."""
    reply = daemon.request("GET", f"/metrics?job={job}")
    return samples(reply.text) if reply.status == 200 else {}


def await_value(daemon, job, value, series="n_total"):
    """Fails at once if the series passes the value."""

    def arrived():
        found = sums(daemon, job).get(series, 0)
        assert found <= value
        return found == value

    wait_for(arrived)


def await_idle(daemon, runtime):
    """Waits until all that ran has left the runtime folder and the observer."""
    wait_for(lambda: {path.name for path in runtime.iterdir()} <= {"member"})
    wait_for(lambda: daemon.metrics()["jobmeter_daemon_observed_parts"] == 0)


def hold(jm, *argv, **options):
    """Starts a program whose `wait` orders last until proceed() or finish()."""
    return jm.spawn(*argv, stdin=subprocess.PIPE, **options)


def proceed(process):
    process.stdin.write("\n")
    process.stdin.flush()


def finish(process):
    _, errors = process.communicate()
    assert process.returncode == 0, errors
