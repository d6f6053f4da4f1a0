"""Signals reach the job once, and a killed job or jobmeter loses next to nothing."""

import os
import pty
import select
import signal
import subprocess
import termios
import time
from fcntl import ioctl

import processes
import pytest
from harness import JOBMETER, need, need_root, wait_for

pytestmark = pytest.mark.alone

SIGNALS = [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2]
# Several times as long as `run` holds a signal back.
SETTLE_SECONDS = 0.5


def to_run(run, number):
    os.kill(run, number)


def to_group(run, number):
    os.killpg(os.getpgid(run), number)


def to_all(run, number):
    for pid in processes.tree(run):
        os.kill(pid, number)


def to_all_children_first(run, number):
    for pid in reversed(processes.tree(run)):
        os.kill(pid, number)


def to_all_one_command_each(run, number):
    pids = " ".join(map(str, processes.tree(run)))
    subprocess.run(["sh", "-c", f"for pid in {pids}; do (kill -{number} $pid); done"], check=True)


def start(jm, *argv):
    process = jm.spawn(*argv, stdin=subprocess.PIPE, start_new_session=True)
    assert process.stdout.readline().startswith("ready")
    return process


def check_each_arrives_once(process, run, send):
    for number in SIGNALS:
        send(run, number)
    first = [int(process.stdout.readline()) for _ in SIGNALS]
    time.sleep(SETTLE_SECONDS)
    process.stdin.close()
    assert (sorted(first), process.stdout.read()) == (sorted(SIGNALS), "")
    assert process.wait() == 0


@pytest.mark.parametrize(
    "send", [to_run, to_group, to_all, to_all_children_first, to_all_one_command_each]
)
@pytest.mark.parametrize("moves_to", [[], ["group"], ["session"]])
def test_each_signal_arrives_once(jm, program, send, moves_to):
    process = start(jm, JOBMETER, "run", "--", program("count_signals.c"), *moves_to)
    check_each_arrives_once(process, process.pid, send)


@pytest.mark.parametrize("send", [to_run, to_all])
@pytest.mark.parametrize("own_proc", [["--mount-proc"], []])
def test_as_pid_1(jm, program, send, own_proc):
    need_root()
    unshare = [need("unshare"), "--pid", "--fork", *own_proc]
    process = start(jm, *unshare, JOBMETER, "run", "--", program("count_signals.c"))
    check_each_arrives_once(process, processes.children(process.pid)[0], send)
    assert jm.report()["job"]["state"] == "completed"


def test_pid_1_reaps_orphans_and_ends_as_a_shell_would(jm):
    need_root()
    script = "(true &); sleep 0.3; grep -l 'Z (zombie)' /proc/*/status; kill -TERM $$"
    unshare = [need("unshare"), "--pid", "--fork", "--mount-proc"]
    assert jm.execute(*unshare, JOBMETER, "run", "sh", "-c", script, status=143).stdout == ""


def test_the_same_signal_to_the_group_and_later_to_run(jm, program):
    process = start(jm, JOBMETER, "run", "--", program("count_signals.c"))
    for send in (to_group, to_run, to_run, to_group):
        send(process.pid, signal.SIGUSR1)
        assert int(process.stdout.readline()) == signal.SIGUSR1
        time.sleep(SETTLE_SECONDS)
    assert process.communicate("")[0] == ""


@pytest.mark.parametrize("pattern", [["-x", "jobmeter"], ["-f", "jobmeter run"], ["-f", "count_s"]])
def test_pkill(jm, program, pattern):
    def pkill(run, number):
        jm.execute(need("pkill"), f"-{number}", "--session", run, *pattern)

    process = start(jm, JOBMETER, "run", "--", program("count_signals.c"))
    check_each_arrives_once(process, process.pid, pkill)


class Terminal:
    def __init__(self, jm, *argv):
        self.fd, inner = pty.openpty()
        self.process = jm.spawn(
            *argv,
            **dict.fromkeys(("stdin", "stdout", "stderr"), inner),
            start_new_session=True,
            preexec_fn=lambda: ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(inner)
        self.screen = ""

    def type(self, keys):
        os.write(self.fd, keys.encode())

    def expect(self, text):
        """Returns what came before the text."""
        while text not in self.screen:
            assert select.select([self.fd], [], [], 20)[0], self.screen
            self.screen += os.read(self.fd, 4096).decode()
        before, _, self.screen = self.screen.partition(text)
        return before


def test_ctrl_c_at_a_terminal(jm, program):
    terminal = Terminal(jm, JOBMETER, "run", "--", program("count_signals.c"))
    terminal.expect("ready")
    terminal.expect("\n")
    terminal.type("\x03")
    time.sleep(SETTLE_SECONDS)
    terminal.type("\x04")
    assert terminal.expect("jobmeter:").count("02") == 1
    assert terminal.process.wait() == 0


def test_a_hangup_reaches_the_job(jm):
    terminal = Terminal(jm, JOBMETER, "run", "sh", "-c", "echo ready; exec sleep 60")
    terminal.expect("ready")
    os.close(terminal.fd)
    assert terminal.process.wait(30) == -signal.SIGHUP
    assert jm.report()["job"]["signal"] == signal.SIGHUP


def test_ctrl_z_and_fg(jm):
    terminal = Terminal(jm, "bash", "--norc", "+o", "history", "-i")
    terminal.type("jobmeter run -q sh -c 'test -t 1 && echo re\"\"ady; read x; exit $x'\n")
    terminal.expect("ready")
    terminal.type("\x1a")
    terminal.expect("Stopped")
    terminal.type("fg; exit\n")
    terminal.expect("fg; exit")
    run = processes.children(terminal.process.pid)[0]
    wait_for(lambda: all(processes.state(pid) != "T" for pid in processes.tree(run)))
    terminal.type("9\n")
    assert terminal.process.wait(30) == 9


def test_a_job_stopped_by_its_own_pid_does_not_stop_run(jm):
    process = start(jm, JOBMETER, "run", "sh", "-c", "echo ready; kill -STOP $$")
    stopped = lambda: [p for p in processes.tree(process.pid) if processes.state(p) == "T"]  # noqa: E731
    (job,) = wait_for(stopped)
    os.kill(job, signal.SIGCONT)
    assert process.wait(30) == 0


COUNTING_JOB = ["run", "-j", "j", "sh", "-c", "jobmeter push n 3; echo ready; read x; echo went on"]


def test_term_to_every_process_still_gives_a_report(jm):
    process = start(jm, JOBMETER, *COUNTING_JOB)
    to_all(process.pid, signal.SIGTERM)
    assert process.wait(30) == -signal.SIGTERM
    assert "killed" in process.stderr.readline()
    assert jm.report()["counters"]["n"] == 3


def test_the_job_outlives_a_killed_jobmeter(jm):
    process = start(jm, JOBMETER, *COUNTING_JOB)
    own = [p for p in processes.tree(process.pid) if processes.name(p) != "sh"]
    process.kill()
    wait_for(lambda: all(processes.has_ended(pid) for pid in own))
    assert process.communicate("\n")[0] == "went on\n"
    report = jm.report()
    assert (report["job"]["state"], report["counters"]["n"]) == ("killed", 3)
    assert list(jm.runtime.iterdir()) == []


def test_a_killed_recorder_is_replaced(jm):
    script = "jobmeter push n 3; echo ready; read x; jobmeter push n 4"
    process = start(jm, JOBMETER, "run", "sh", "-c", script)
    wait_for(lambda: '"n"' in jm("report", "--json", status=None).stdout)
    os.kill(processes.recorder_of(process.pid), signal.SIGKILL)
    assert "completed" in process.communicate("\n")[1]
    assert jm.report()["counters"]["n"] == 7


def test_kill_to_every_process_keeps_what_was_saved_and_the_next_run_adds_the_rest(jm):
    script = "jobmeter push n 3; echo ready; read x; jobmeter push n 4; echo pushed; read x"
    process = start(jm, JOBMETER, "run", "-j", "j", "sh", "-c", script)
    wait_for(lambda: '"n"' in jm("report", "--json", status=None).stdout)
    os.kill(processes.recorder_of(process.pid), signal.SIGSTOP)
    print(file=process.stdin, flush=True)
    process.stdout.readline()
    victims = processes.tree(process.pid)
    to_all(process.pid, signal.SIGKILL)
    process.wait()
    wait_for(lambda: all(processes.has_ended(pid) for pid in victims))
    report = jm.report("j")
    assert (report["job"]["state"], report["counters"]["n"]) == ("killed", 3)

    jm("run", "-j", "another", "true")
    report = jm.report("j")
    assert (report["job"]["state"], report["counters"]["n"]) == ("killed", 7)
    assert list(jm.runtime.iterdir()) == []
