"""The system's Chromium, and a daemon with real jobs for it to look at."""

import contextlib
import os
import sys
from pathlib import Path
from urllib.parse import quote

from daemons import Daemon
from exporters import Exporter
from gpu_captures import CAPTURES
from gpus import MIB, Nvml, build_library
from harness import BUILD, JOBMETER, PROGRAMS, Jobmeter, Mpi, missing, wait_for
from playwright.sync_api import expect
from trees import Node

expect.set_options(timeout=20_000)

# Would run, or end the report's data, if it were ever taken for markup.
MARKUP = "</script><!--<img src=x onerror=console.error(1)>"
SWEEP = ["sh", "-c", "sleep $DELAY"]
BURSTS = """import time
start = time.monotonic()
for burst in range(1, 7):
    with open("burst", "wb") as file:
        file.write(bytes(1 << 20))
    time.sleep(max(0, start + 3 * burst - time.monotonic()))
"""


class Tab:
    """A tab that keeps every console error and uncaught exception."""

    def __init__(self, browser, url, **options):
        options = {"viewport": {"width": 1360, "height": 900}} | options
        self.context = browser.new_context(**options)
        self.page, self.url, self.errors, self.requests = self.context.new_page(), url, [], []
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("console", self._on_message)
        self.page.on("request", lambda request: self.requests.append(request.url))

    def _on_message(self, message):
        if message.type == "error":
            self.errors.append(f"{message.text} {message.location['url']}")

    def go(self, *path, query=""):
        fragment = "/".join(quote(part, safe="") for part in path) + (query and f"?{query}")
        self.page.goto(f"{self.url}#/{fragment}")
        return self.page

    def card(self, title):
        return self.page.get_by_role("region", name=title, exact=True)

    def settle(self, name=None):
        """Waits until all has loaded without failing. WEB_SHOTS names a folder for a picture."""
        expect(self.page.locator("h1")).to_be_visible()
        expect(self.page.locator(".loading")).to_have_count(0)
        expect(self.page.get_by_role("alert")).to_have_count(0)
        if name and (folder := os.environ.get("WEB_SHOTS")):
            self.page.wait_for_timeout(500)
            self.page.screenshot(path=Path(folder) / f"{name}.png", full_page=True)

    def forgive(self, text):
        """For an error that the test has caused on purpose, and that must have come."""
        assert any(text in error for error in self.errors), self.errors
        self.errors[:] = [error for error in self.errors if text not in error]


class Scene:
    """A root `head` with two stand-in GPUs, a member `n1`, and the jobs that the tests look for."""

    def __init__(self, folder, uneven_ranks):
        if not (BUILD / "python/jobmeter/_client.abi3.so").exists():
            missing("Python.h")
        if not CAPTURES.exists():
            missing(CAPTURES)
        self.jm, self.started = Jobmeter(folder), contextlib.ExitStack()
        self.jm.env |= {"JOBMETER_NODE": "head", "PYTHONPATH": str(BUILD / "python")}
        self.uneven_ranks = uneven_ranks

    def _keep(self, thing):
        return self.started.enter_context(contextlib.closing(thing))

    def run(self, job, *command, flags=(), **options):
        return self.jm("run", "-q", "-j", job, *flags, "--", *command, **options)

    def train(self, job, env=None):
        trainer = [sys.executable, PROGRAMS / "web_trainer.py"]
        self.run(job, *trainer, 0, 85, status=None, env=env)
        self.run(job, *trainer, 60, env=env)

    def start(self):
        jm = self.jm
        nvml = Nvml(jm.folder / "nvml", build_library(jm.folder))
        self.gpus = nvml.node(2)
        self.gpus[0].load(os.getpid(), 0.8, 9000 * MIB)
        nvml.write()
        self.exporter, self.service = self._keep(Exporter("up_here 1\n")), self._keep(Exporter())
        flags = ["--scrape", self.exporter.url, "--probe", self.service.url]
        self.daemon = self._keep(Daemon(jm, *flags, env=nvml.env)).start()
        member = Node(jm, "n1", "--join", self.daemon.url, "--period", "0.5", env=nvml.env)
        self.member = self._keep(member).start()

        bursts = self.spawn("bursts", sys.executable, "-c", BURSTS)
        held = nvml.env | {"CUDA_VISIBLE_DEVICES": self.gpus[1].uuid}
        self.run("uneven", *Mpi("openmpi").launch(3), self.uneven_ranks)
        self.train("gpt")
        self.run("on-gpu", "sleep", 2, env=held)
        self.run(
            MARKUP, "sh", "-c", 'jobmeter push "n_total{a=\\"$0\\"}" 1; exit 3', MARKUP, status=3
        )
        for size in (1, 2, 3, 4, 5):
            options = {
                "flags": ["--param", f"ranks={size}"],
                "env": {"DELAY": str(0.1 + 0.6 / size)},
            }
            self.run(f"sweep-{size}", *SWEEP, **options)
        bursts.communicate()
        wait_for(lambda: len(self.daemon.get("/api/v1/jobs?state=finished").json()["jobs"]) == 10)
        return self

    def spawn(self, job, *command, **options):
        return self.jm.spawn(JOBMETER, "run", "-q", "-j", job, "--", *command, **options)

    def close(self):
        self.started.close()
