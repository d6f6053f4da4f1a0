"""Each view of the web page in Chromium, on a large archive beside a small one."""

from __future__ import annotations

import contextlib
import json
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from harness import BUILD, JOBMETER, ROOT, Result, compile_program, connect, free_port, need
from playwright.sync_api import Browser, sync_playwright

# Jobs, ranks of the job "wide", and seconds in the trace of the job "job".
SMALL, LARGE = (100, 8, 600), (100_000, 10_000, 30 * 86_400)
ROUNDS = 5
VIEWS = {
    "the overview of 100,000 jobs": "",
    "their list": "jobs",
    "sorted by lost time": "jobs?sort=lost",
    "a search that finds one": "jobs?q=wide",
    "their profiles": "profiles",
    "the nodes": "nodes",
    "a job of 10,000 ranks": "jobs/wide",
    "a job of 30 days": "jobs/job",
    "its traces": "traces?job=job",
    "those two side by side": "compare?a=wide&b=job",
}

# Resolves once nothing has been loading for two frames.
SHOWN = """async () => {
    const frame = () => new Promise(requestAnimationFrame);
    for (let calm = 0; calm < 3; await frame())
        calm = document.querySelector("h1") && !document.querySelector(".loading") ? calm + 1 : 0;
    const fetched = ["navigation", "resource"].flatMap(kind => performance.getEntriesByType(kind));
    const failed = document.querySelector("[role=alert]")?.textContent;
    return [performance.now(), fetched.reduce((sum, each) => sum + each.transferSize, 0), failed];
}"""


def build_generator(scratch: Path) -> Path:
    support = [str(ROOT / f"tests/support/{name}.c") for name in ("made_job", "traces", "testing")]
    layers = ("report", "store", "loop", "analysis", "formats", "metrics", "segment", "job", "base")
    json_c = subprocess.check_output(["pkg-config", "--cflags", "--libs", "json-c"], text=True)
    flags = [*support, *(f"-I{ROOT}/{folder}" for folder in ("src", "tests", "include"))]
    flags += [f"-L{BUILD}", *(f"-ljm_{layer}" for layer in layers), *json_c.split()]
    return compile_program(scratch, "archives.c", *flags, "-lz", "-lcmocka", "-lm", "-ldl")


@contextlib.contextmanager
def serving(generator: Path, state: Path, size: tuple[int, int, int]) -> Iterator[str]:
    """Gives the URL once the daemon has indexed and judged every job."""
    subprocess.run([generator, state, *map(str, size)], check=True)
    port = free_port()
    command = [JOBMETER, "serve", "--state-dir", str(state), "--listen", f"127.0.0.1:{port}"]
    env = {"JOBMETER_RUNTIME_DIR": str(state / "runtime")}
    with subprocess.Popen(command, env=env, stderr=subprocess.DEVNULL) as daemon:
        try:
            connection, start = connect(port), time.monotonic()
            while True:
                connection.request("GET", "/api/v1/jobs?limit=1")
                page = json.load(connection.getresponse())
                if "jobs" in page and "judging" not in page:
                    break
                time.sleep(0.2)
            print(f"  {size[0]:,} jobs were indexed and judged in {time.monotonic() - start:.1f} s")
            yield f"http://127.0.0.1:{port}/#/"
        finally:
            daemon.terminate()


def load(browser: Browser, url: str) -> tuple[float, float]:
    """Milliseconds and bytes, in a new tab with an empty cache."""
    with contextlib.closing(browser.new_context(bypass_csp=True)) as context:
        page = context.new_page()
        page.goto(url, wait_until="commit")
        milliseconds, size, failure = page.evaluate(SHOWN)
        if failure:
            raise SystemExit(f"bench: {url}: {failure}")
        return milliseconds, size


def run(scratch: Path) -> Iterator[Result]:
    generator = build_generator(scratch)
    with (
        serving(generator, scratch / "small", SMALL) as small,
        serving(generator, scratch / "large", LARGE) as large,
        sync_playwright() as playwright,
    ):
        flags = ["--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=need("chromium"), args=flags)
        most_bytes = 0.0
        for what, view in VIEWS.items():
            rounds = [
                (load(browser, large + view), load(browser, small + view)) for _ in range(ROUNDS)
            ]
            ours, theirs = (statistics.median(each[side][0] for each in rounds) for side in (0, 1))
            most_bytes = max(most_bytes, *(each[0][1] for each in rounds))
            yield Result(what, ours, "the small archive's", theirs, "ms", 2)
        yield Result("the most that a view fetched", most_bytes / 1e3, "the goal", 1000, "kB", 1)
        browser.close()
