"""A counter add beside prometheus_client's, and a step beside a logging call to a file."""

from __future__ import annotations

import json
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import BUILD, JOBMETER, ROOT, SOURCES, Result, environment


def run(scratch: Path) -> Iterator[Result]:
    # The archive and the peer's log are on a disk, as they are for users.
    with tempfile.TemporaryDirectory(dir=BUILD) as disk:
        env = environment(scratch) | {
            "PYTHONPATH": str(BUILD / "python"),
            "JOBMETER_STATE_DIR": f"{disk}/state",
        }
        program = [str(ROOT / ".venv/bin/python"), str(SOURCES / "record.py"), f"{disk}/log"]
        for where, launcher in (("in", [JOBMETER, "run", "--quiet", "--"]), ("outside", [])):
            ns = json.loads(subprocess.check_output([*launcher, *program], env=env))
            yield Result(
                f"counter add {where} run", ns["add"], "prometheus_client", ns["inc"], "ns", 1 / 6
            )
            yield Result(
                f"a step {where} run", ns["step"], "a logging call to a file", ns["log"], "ns", 0.1
            )
