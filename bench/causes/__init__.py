"""Groups of trials for bench_causes.py.

A group is a module here, whose name does not start with `_`, with

    def trials(bed: Bed) -> Iterator[Trial]

It draws each fault's strength and place from `bed.random`, and takes a minute or so. It may also
yield a harness.Result, for a goal of its own.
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
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness import JOBMETER, ROOT, environment

Json = dict[str, Any]

ML_PYTHON = str(ROOT / ".venv-ml" / "bin" / "python")
PUBLIC = ROOT.parent / "shared" / "public"
# The two that every trial keeps to, so that a fault weighs the same on any machine.
CPUS = sorted(os.sched_getaffinity(0))[:2]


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


class Bed(contextlib.ExitStack):
    """Folders and chance for one group."""

    def __init__(self, folder: Path, seed: str) -> None:
        super().__init__()
        folder.mkdir()
        self.folder = folder
        self.random = random.Random(seed)
        self.env = environment(folder) | {"UCX_TLS": "self,sm", "HYDRA_IFACE": "lo"}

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
        done = subprocess.run(
            [*around, *run, *map(str, command)],
            cwd=self.folder,
            env=self.env | dict(env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
        if (done.returncode and not may_fail) or not path.exists():
            raise SystemExit(f"bench: {command} ended with {done.returncode}\n{done.stderr}")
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
