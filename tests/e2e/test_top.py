"""`jobmeter top`, on a pseudo-terminal and without one."""

import fcntl
import os
import re
import select
import signal
import socket
import struct
import termios

import pytest
from gpu_jobs import Job, has_worked
from harness import JOBMETER, wait_for

ENTER, LEAVE = b"\x1b[?1049h", b"\x1b[?25h\x1b[?1049l"


class Top:
    def __init__(self, jm, *flags):
        self.master, self.slave = os.openpty()
        self.resize(24, 80)
        self.settings = termios.tcgetattr(self.slave)
        self.output = b""
        self.process = jm.spawn(
            JOBMETER,
            "top",
            *flags,
            stdin=self.slave,
            stdout=self.slave,
            env={"TERM": "xterm"},
            process_group=0,
        )

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def read(self):
        while select.select([self.master], [], [], 0)[0]:
            self.output += os.read(self.master, 65536)
        return self.output

    def lines(self):
        """Of the latest frame, without the sequences that top may send."""
        frame = self.read().rsplit(b"\x1b[H", 1)[-1].decode(errors="replace")
        return re.sub(r"\x1b\[(2K|[17]?m)|\r", "", frame).split("\n")

    def shows(self, pattern):
        return wait_for(lambda: re.search(pattern, "\n".join(self.lines()), re.MULTILINE))

    def press(self, keys):
        os.write(self.master, keys)

    def is_restored(self):
        return self.read().endswith(LEAVE) and termios.tcgetattr(self.slave) == self.settings

    def close(self):
        self.process.kill()
        self.process.communicate()
        os.close(self.master)
        os.close(self.slave)


@pytest.fixture
def top(jm):
    started = []
    yield lambda *flags: started.append(Top(jm, *flags)) or started[-1]
    for one in started:
        one.close()


def test_one_frame_without_a_terminal(jm, serve):
    assert "No jobs yet" in jm("top").stdout
    jm("run", "-q", "-j", "a\x1b]0;x\x07", "--", "sh", "-c", "exit 3 # \x1b[2J", status=3)
    daemon = serve()
    wait_for(lambda: daemon.get("/api/v1/jobs").json()["jobs"])
    for flags in ((), ("--url", daemon.url)):
        text = jm("top", *flags).stdout
        assert "\x1b" not in text
        assert re.search(r"> a\\x1b\]0;x\\x07 +exit 3", text)
        assert "Ranks over the whole job" in text
    daemon.kill()
    assert daemon.url in jm("top", "--url", daemon.url, status=1).stderr


def test_keys_move_and_a_resize_redraws(jm, top):
    for name in ("first", "second"):
        jm("run", "-q", "-j", name, "--", "true")
    view = top()
    view.shows(r"^second on ")
    view.press(b"\x1b[B")
    view.shows(r"^first on ")
    jm("run", "-q", "-j", "third", "--", "true")
    view.shows(r"^  third .*\n  second .*\n> first ")
    for rows, columns in ((3, 2), (50, 200), (10, 40)):
        view.resize(rows, columns)
        view.process.send_signal(signal.SIGWINCH)
        wait_for(lambda rows=rows: len(view.lines()) == rows)
        assert max(map(len, view.lines())) <= columns
    view.press(b"\tG")
    view.shows(r"^ +0 .*\nq quit")
    view.press(b"q")
    assert view.process.wait(20) == 0
    assert view.is_restored()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT])
def test_a_signal_restores_the_terminal(top, number):
    view = top()
    view.shows("No jobs yet")
    assert termios.tcgetattr(view.slave) != view.settings
    view.process.send_signal(number)
    assert view.process.wait(20) == (0 if number == signal.SIGINT else -number)
    assert view.is_restored()


def test_it_gives_the_terminal_back_while_stopped(top):
    view = top()
    view.shows("No jobs yet")
    view.process.send_signal(signal.SIGTSTP)
    assert os.WIFSTOPPED(os.waitpid(view.process.pid, os.WUNTRACED)[1])
    wait_for(view.is_restored)
    view.process.send_signal(signal.SIGCONT)
    wait_for(lambda: view.read().rfind(ENTER) > view.output.rfind(LEAVE))
    view.press(b"q")
    assert view.process.wait(20) == 0
    assert view.is_restored()


def test_a_silent_daemon_holds_up_no_key(top):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        view = top("--url", f"http://127.0.0.1:{silent.getsockname()[1]}")
        view.shows("Reading")
        view.press(b"q")
        assert view.process.wait(20) == 0
    assert view.is_restored()


@pytest.mark.slow
def test_a_running_job_with_its_gpu(jm, nvml, top):
    (gpu,) = nvml.node(1)
    job = Job(jm)
    gpu.load(job.pid, 0.8, 2**31)
    nvml.write()
    job.wait_until(has_worked)
    view = top()
    view.shows(r"> job +running")
    view.shows(rf"^ +0 +\S+ +80% +\d+% +2.1 GB .*{gpu.name[:10]}")
    view.shows("Ranks just now")
    job.finish()
