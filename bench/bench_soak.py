"""Half an hour of jobs, pushes and scrapes on a tree, while daemons are killed and stopped, a disk
fills and clocks step. SOAK_MINUTES=2 makes it shorter."""

from __future__ import annotations

import contextlib
import ctypes
import http.client
import itertools
import os
import random
import re
import signal
import statistics
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import JOBMETER, Result, connect, environment, free_port

MEMBERS = 6
FAULT_EVERY_SECONDS = 4
CLONE_NEWNS = 0x20000
PUSH = "# TYPE pushed_total counter\npushed_total 1\n"


def ask(port: int, path: str, body: str | None = None) -> tuple[int, str]:
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as link:
        link.request("POST" if body else "GET", path, body)
        reply = link.getresponse()
        return reply.status, reply.read().decode()


class Node:
    def __init__(self, scratch: Path, name: str, *flags: str) -> None:
        self.folder, self.port = scratch / name, free_port()
        (self.folder / "state").mkdir(parents=True)
        self.flags = ["--listen", f"127.0.0.1:{self.port}", *flags]
        self.env = environment(self.folder) | {"JOBMETER_NODE": name}
        self.set_clock(0)

    def set_clock(self, offset_seconds: int) -> None:
        (self.folder / "next").write_text(f"{offset_seconds:+d}\n")
        (self.folder / "next").rename(self.folder / "clock")

    def start(self) -> None:
        clock = {
            "LD_PRELOAD": str(next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))),
            "FAKETIME_TIMESTAMP_FILE": str(self.folder / "clock"),
            "FAKETIME_CACHE_DURATION": "1",
            "DONT_FAKE_MONOTONIC": "1",
            "NO_FAKE_STAT": "1",
        }
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                [JOBMETER, "serve", *self.flags], env=self.env | clock, stderr=log
            )
        connect(self.port).close()

    def kill(self) -> None:
        if self.process.poll() is not None:
            raise SystemExit(f"bench: a daemon died:\n{(self.folder / 'log').read_text()[-2000:]}")
        self.process.kill()
        self.process.wait()

    def size(self) -> tuple[int, int]:
        """Its private memory in kB, and its open descriptors."""
        proc = Path(f"/proc/{self.process.pid}")
        memory = re.findall(r"RssAnon:\s+(\d+)", (proc / "status").read_text())
        return int(memory[0]), len(list((proc / "fd").iterdir()))


def mount_small_disk(folder: Path, stack: contextlib.ExitStack) -> bool:
    """In a mount namespace of this process's own."""
    if ctypes.CDLL(None).unshare(CLONE_NEWNS) != 0:
        print("  without the right to make a mount namespace, no disk fills")
        return False
    subprocess.run(["mount", "--make-rprivate", "/"], check=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "small", folder], check=True)
    stack.callback(subprocess.call, ["umount", "-l", str(folder)])
    return True


class Soak:
    def __init__(self, scratch: Path, stack: contextlib.ExitStack) -> None:
        self.root = Node(scratch, "root", "--fan-out", "2")
        url = f"127.0.0.1:{self.root.port}"
        flags = ("--join", url, "--scrape", f"http://{url}/metrics?node=root")
        self.members = [Node(scratch, f"n{number}", *flags) for number in range(MEMBERS)]
        self.has_small_disk = mount_small_disk(self.members[-1].folder / "state", stack)
        for node in (self.root, *self.members):
            node.start()
            stack.callback(node.kill)
        self.random, self.ended = random.Random(1), threading.Event()
        self.pushes = [Counter[str]() for _ in self.members]
        self.faults: Counter[str] = Counter()
        self.shown = {"pushed_total": 0, "ran_total": 0}
        self.jobs = self.falls = 0

    def push(self, number: int) -> None:
        while not self.ended.wait(0.05):
            try:
                status, _ = ask(self.members[number].port, f"/aggregate/job/p{number % 2}", PUSH)
                outcome = "acknowledged" if status == 200 else "refused"
            except ConnectionRefusedError:
                outcome = "refused"
            except (OSError, http.client.HTTPException):
                outcome = "unanswered"
            self.pushes[number][outcome] += 1

    def run_jobs(self) -> None:
        for node in itertools.cycle(self.members):
            if self.ended.wait(0.5):
                return
            job = [JOBMETER, "run", "-q", "--state-dir", str(node.folder / "users"), "--"]
            subprocess.run([*job, JOBMETER, "push", "ran_total", "1"], env=node.env, check=True)
            self.jobs += 1

    def look(self) -> None:
        status, page = ask(self.root.port, "/metrics?job=main")
        for name, before in self.shown.items() if status == 200 else ():
            self.shown[name] = int(float([0, *re.findall(rf"^{name} (\S+)$", page, re.M)][-1]))
            self.falls += self.shown[name] < before

    def scrape(self) -> None:
        for node in itertools.cycle([self.root, *self.members]):
            if self.ended.wait(0.25):
                return
            with contextlib.suppress(OSError, http.client.HTTPException):
                self.look()
                ask(node.port, "/metrics")

    def kill(self, node: Node) -> None:
        node.kill()
        time.sleep(self.random.uniform(0, 5))
        node.start()

    def stop(self, node: Node) -> None:
        node.process.send_signal(signal.SIGSTOP)
        time.sleep(self.random.uniform(1, 8))
        node.process.send_signal(signal.SIGCONT)

    def step_clock(self, node: Node) -> None:
        node.set_clock(self.random.randint(-7200, 7200))

    def fill_disk(self, _: Node) -> None:
        ballast = self.members[-1].folder / "state" / "ballast"
        with contextlib.suppress(OSError), ballast.open("wb", buffering=0) as file:
            while True:
                file.write(bytes(1 << 16))
        time.sleep(self.random.uniform(3, 12))
        ballast.unlink()

    def disturb(self, spared: list[Node]) -> None:
        faults: list[Callable[[Node], None]] = [self.kill, self.stop, self.step_clock]
        fault = self.random.choice(faults + [self.fill_disk] * self.has_small_disk)
        nodes = [self.root, *self.members]
        fault(self.random.choice([n for n in nodes if fault != self.kill or n not in spared]))
        self.faults[fault.__name__] += 1


def run(scratch: Path) -> Iterator[Result]:
    seconds = 60 * float(os.environ.get("SOAK_MINUTES", "30"))
    with contextlib.ExitStack() as stack:
        soak = Soak(scratch, stack)
        # Growth shows only in daemons that last. The root is killed in the first third alone.
        lasting = {"the root": soak.root, "a member": soak.members[0]}
        sizes: dict[str, list[tuple[int, int]]] = {name: [] for name in lasting}
        with ThreadPoolExecutor(MEMBERS + 2) as pool:
            loads = [pool.submit(soak.run_jobs), pool.submit(soak.scrape)]
            loads += [pool.submit(soak.push, number) for number in range(MEMBERS)]
            start = time.monotonic()
            try:
                while (share := (time.monotonic() - start) / seconds) < 1:
                    soak.disturb([*lasting.values()] if share > 1 / 3 else soak.members[:1])
                    time.sleep(FAULT_EVERY_SECONDS)
                    for name, node in lasting.items() if share > 1 / 2 else ():
                        sizes[name].append(node.size())
            finally:
                soak.ended.set()
        for load in loads:
            load.result()
        time.sleep(20)
        soak.look()

        pushes = sum(soak.pushes, Counter())
        print(f"  faults: {dict(soak.faults)}\n  pushes: {dict(pushes)}")
        sure, extra = pushes["acknowledged"], soak.shown["pushed_total"] - pushes["acknowledged"]
        wrong = max(0, -extra, extra - pushes["unanswered"])
        yield Result("pushes lost or doubled", wrong, "those acknowledged", sure, "", 0)
        wrong = abs(soak.shown["ran_total"] - soak.jobs)
        yield Result("jobs' counts lost or doubled", wrong, "all jobs", soak.jobs, "", 0)
        yield Result("times that a total fell", soak.falls, "once", 1, "", 0)
        for name, seen in sizes.items():
            quarter = max(1, len(seen) // 4)
            for index, (what, unit) in enumerate((("memory", "kB"), ("descriptors", ""))):
                early = statistics.median(size[index] for size in seen[:quarter])
                late = statistics.median(size[index] for size in seen[-quarter:])
                yield Result(f"{name}'s {what} at the end", late, "halfway", early, unit, 1.15)
