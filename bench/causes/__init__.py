"""Groups of trials for bench_causes.py.

A group is a module here, whose name does not start with `_`, with

    def trials(bed: Bed) -> Iterator[Trial]

It draws each fault's strength and place from `bed.random`, and takes a minute or so. It may also
yield a harness.Result, for a goal of its own. Its parts go through `bed.each`, so that one that
breaks takes no other with it.
"""

from __future__ import annotations

import contextlib
import json
import os
import random
import shutil
import signal
import subprocess
import tempfile
import traceback
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from harness import JOBMETER, ROOT, environment

Json = dict[str, Any]
T = TypeVar("T")

ML_PYTHON = str(ROOT / ".venv-ml" / "bin" / "python")
PUBLIC = ROOT.parent / "shared" / "public"
# The two that every trial keeps to, so that a fault weighs the same on any machine.
CPUS = sorted(os.sched_getaffinity(0))[:2]
JOB_SECONDS_MAX = 60
PART_SECONDS_MAX = 180


@dataclass(frozen=True)
class Trial:
    """One job, what was wrong with it, and what jobmeter said."""

    name: str
    findings: list[Json]
    wall_seconds: float
    cause: str | None = None  # None is a healthy job.
    # Members that the finding must have, or with None must lack; "pid" is its process's.
    place: Mapping[str, object] = field(default_factory=dict)
    lost_seconds: float | None = None  # Measured against a clean run; None where there is none.
    stand_in: bool = False  # Its signals were recorded or stood in for.
    also: Sequence[str] = ()  # Other causes that are true of it, and count neither way.

    @classmethod
    def of(
        cls,
        name: str,
        report: Json,
        cause: str | None = None,
        *,
        clean: Json | None = None,
        stand_in: bool = False,
        also: Sequence[str] = (),
        **place: object,
    ) -> Trial:
        """From a job's report, and that of the same job without the fault."""
        lost = None if clean is None else wall(report) - wall(clean)
        return cls(name, report["findings"], wall(report), cause, place, lost, stand_in, also)

    def hit(self) -> Json | None:
        for finding in self.findings:
            facts = finding | {"pid": finding.get("process", {}).get("pid")}
            if finding["cause"] == self.cause and all(
                facts.get(key) == value for key, value in self.place.items()
            ):
                return finding
        return None


def wall(report: Json) -> float:
    return float(report["job"]["wall_seconds"])


def give_up(*_: object) -> None:
    raise TimeoutError(f"no end after {PART_SECONDS_MAX} s")


class Bed(contextlib.ExitStack):
    """Folders and chance for one group."""

    def __init__(self, folder: Path, seed: str) -> None:
        super().__init__()
        folder.mkdir()
        self.folder = folder
        self.random = random.Random(seed)
        self.env = environment(folder) | {"UCX_TLS": "self,sm", "HYDRA_IFACE": "lo"}
        self.breakages = 0

    def broke(self, why: str) -> None:
        self.breakages += 1
        print(f"    BROKEN {why.rstrip()}", flush=True)

    def each(self, *parts: Iterable[T]) -> Iterator[T]:
        """What the parts yield, each until it ends, fails or overruns."""
        signal.signal(signal.SIGALRM, give_up)
        for part in parts:
            signal.alarm(PART_SECONDS_MAX)
            try:
                yield from part
            except (Exception, SystemExit):
                self.broke(traceback.format_exc(limit=-3))
            finally:
                signal.alarm(0)

    def disk_folder(self) -> Path:
        """One on a real disk, which `folder` is not. It is removed with the bed."""
        path = tempfile.mkdtemp(prefix="bench-causes-", dir=ROOT / "build")
        self.callback(shutil.rmtree, path)
        return Path(path)

    def run(
        self,
        *command: object,
        flags: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
        around: Sequence[str] = (),
        may_fail: bool = False,
    ) -> Json:
        """The report of `AROUND jobmeter run FLAGS -- COMMAND`."""
        path = self.folder / "report.json"
        path.unlink(missing_ok=True)
        run = [JOBMETER, "run", "--quiet", "--report", str(path), *flags, "--"]
        with subprocess.Popen(
            [*around, *run, *map(str, command)],
            cwd=self.folder,
            env=self.env | dict(env or {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            process_group=0,
        ) as job:
            try:
                said, _ = job.communicate(timeout=JOB_SECONDS_MAX)
            except BaseException:
                # A launcher's ranks are in groups of their own, and it needs a moment to end them.
                os.killpg(job.pid, signal.SIGTERM)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    job.wait(5)
                job.kill()
                raise
        if (job.returncode and not may_fail) or not path.exists():
            self.broke(f"{command} ended with {job.returncode}\n{said[-2000:]}")
        report: Json = json.loads(path.read_text())
        return report

    def report(self, job: str) -> Json:
        asked = [JOBMETER, "report", "--json", job]
        report: Json = json.loads(subprocess.check_output(asked, env=self.env))
        return report

    @contextlib.contextmanager
    def beside(self, *command: object) -> Iterator[subprocess.Popen[bytes]]:
        """A process that is no part of any job, for as long as the block lasts."""
        # It keeps this session: the kernel may share CPUs out by session first.
        with subprocess.Popen(
            list(map(str, command)),
            cwd=self.folder,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            process_group=0,
        ) as process:
            try:
                yield process
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
