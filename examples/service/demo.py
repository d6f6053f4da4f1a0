"""Disturbs the service in three ways, and prints what jobmeter makes of each.

With a GPU and PyTorch:  python examples/service/demo.py
With neither:            python tests/e2e/shared_gpu.py examples/service/demo.py
"""

import contextlib
import json
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from service import get

HERE = Path(__file__).resolve().parent
JOBMETER = shutil.which("jobmeter") or str(HERE.parents[1] / "build" / "jobmeter")


def free_port() -> int:
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        return int(spare.getsockname()[1])


@contextlib.contextmanager
def running(*argv: object) -> Iterator[None]:
    with subprocess.Popen([str(word) for word in argv]) as process:
        try:
            yield
        finally:
            process.terminate()


def role(*args: object) -> contextlib.AbstractContextManager[None]:
    return running(sys.executable, HERE / "service.py", *args)


def wait_for(what: str, condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"gave up waiting for {what}")
        time.sleep(0.2)


@contextlib.contextmanager
def watched(title: str, front: str) -> Iterator[Callable[[], None]]:
    """A daemon that has learnt the service's baseline. Yields a way to show its first problem."""
    print(f"\n{title}\n", flush=True)
    daemon = f"127.0.0.1:{free_port()}"

    def ask(what: str) -> Any:
        status, body = get(daemon, f"/api/v1/{what}")
        return json.loads(body) if status == 200 else {}

    def show() -> None:
        wait_for("a problem", lambda: "problem" in ask("probes")["probes"][0])
        subprocess.run([JOBMETER, "problems", "--url", daemon], check=True)

    wait_for("the service", lambda: get(front, "/")[0] == 200)
    with tempfile.TemporaryDirectory() as state:
        flags = ["--listen", daemon, "--state-dir", state, "--disable-alert", "all"]
        with running(JOBMETER, "serve", "--probe", f"http://{front}/heat", *flags):
            wait_for(
                "a baseline", lambda: ask("probes").get("probes", [{}])[0].get("checks", 0) > 15
            )
            yield show


def main() -> None:
    port, back = free_port(), free_port()
    front = f"127.0.0.1:{port}"
    with role("back", back), role("front", port, back), role("load", f"http://{front}/heat"):
        with watched("1. Another process saturates the GPU", front) as show, role("saturate"):
            show()
        with watched("2. Another process fills the GPU's memory", front) as show, role("fill"):
            show()
        with role("saturate"):
            time.sleep(10)
            with watched("3. The GPU is as busy as ever, and the proxy dawdles", front) as show:
                get(front, "/delay/2")
                show()


if __name__ == "__main__":
    main()
