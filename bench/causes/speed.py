"""What analysing a large job costs, and how soon a live finding shows."""

from __future__ import annotations

import resource
import subprocess
import time
from collections.abc import Iterator

from harness import BUILD, JOBMETER, ROOT, Result, compile_program, connect, free_port

from causes import Bed
from causes._jobs import mpirun, ranks

PERIOD_SECONDS = 0.5
LAYERS = ("store", "loop", "analysis", "formats", "metrics", "segment", "job", "base")
# No rule judges a running job's ranks sooner.
EVIDENCE_SECONDS = 3


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def large_job(bed: Bed) -> Iterator[Result]:
    libraries = [*(f"-ljm_{layer}" for layer in LAYERS), "-ljson-c", "-lz", "-lm"]
    program = compile_program(bed.folder, "large_job.c", f"-I{ROOT}/src", f"-L{BUILD}", *libraries)
    subprocess.run([program, bed.env["JOBMETER_STATE_DIR"]], check=True)
    start = children_cpu()
    text = subprocess.check_output([JOBMETER, "report", "large"], env=bed.env, text=True)
    if "1. Rank 7777 on n972 held up the other 9,999" not in text:
        raise SystemExit(f"bench: the straggler among 10,000 ranks was not found:\n{text}")
    what = "reading and analysing 10,000 ranks"
    yield Result(what, children_cpu() - start, "one period", PERIOD_SECONDS, "s", 1)


def live(bed: Bed) -> Iterator[Result]:
    """The job runs on a member with a state folder of its own, and the root is asked."""
    root, member = (f"127.0.0.1:{free_port()}" for _ in range(2))
    apart = ["env", "JOBMETER_STATE_DIR=root-state", f"JOBMETER_RUNTIME_DIR={bed.folder}/root-run"]
    serve = [JOBMETER, "serve", "--listen"]
    job = mpirun(2, *ranks(bed, work="sleep", steps=600, late=2, extra=1))
    with (
        bed.beside(*apart, *serve, root, "--name", "root"),
        bed.beside(*serve, member, "--name", "member", "--join", f"http://{root}"),
    ):
        waiting = {"its node": member, "a tree's root": root}
        links = {name: connect(int(at.split(":")[1])) for name, at in waiting.items()}
        with bed.beside(JOBMETER, "run", "--", *job):
            start = time.monotonic() + EVIDENCE_SECONDS
            while links:
                time.sleep(0.25)
                for name, link in list(links.items()):
                    link.request("GET", "/metrics")
                    late = time.monotonic() - start
                    if b'cause="straggler"' in link.getresponse().read() or late > 20:
                        del links[name]
                        yield Result(f"a live finding on {name}", late, "the goal", 10, "s", 1)


def trials(bed: Bed) -> Iterator[Result]:
    yield from bed.each(large_job(bed), live(bed))
