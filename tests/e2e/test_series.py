"""docs/series.md against what daemons serve, and against the names in the source."""

import re
import sys

import pytest
from harness import JOBMETER, PROGRAMS, ROOT, Mpi, wait_for
from torch_jobs import WITH_PACKAGE

pytestmark = [pytest.mark.slow, pytest.mark.uninstrumented]

# Labels and keys of files that only look like series.
NO_SERIES = {"jobmeter_checkpoints", "jobmeter_duplicate", "jobmeter_events", "jobmeter_proxy_keys"}


def documented():
    """{name: type}."""
    page = (ROOT / "docs/series.md").read_text()
    return dict(re.findall(r"^\| `(jobmeter_\w+)` \| (\w+) \|", page, re.M))


def served(daemon):
    page = daemon.get("/metrics").text
    helps = dict(re.findall(r"^# HELP (jobmeter_\w+) (.*)", page, re.M))
    types = re.findall(r"^# TYPE (jobmeter_\w+) (\w+)", page, re.M)
    return {name: (kind, helps.get(name, "")) for name, kind in types}


def source_text():
    paths = [*(ROOT / "src").rglob("*.[ch]"), *(ROOT / "python").rglob("*.py")]
    return "".join(path.read_text() for path in paths)


@pytest.fixture
def everything(jm, tree, nvml, exporter, program):
    """What a root and a member serve, with all kinds of sources and a sink."""
    nvml.node(1)
    nvml.write()
    url = exporter("up 1\n").url
    root = tree.grow(0)
    member = tree.join("n1", "--scrape", url, "--probe", url, "--remote-write", url)
    tree.add()
    ranks = program(ROOT / "bench/programs/ranks.c", compiler="mpicc.openmpi")
    commands = [
        [*Mpi("openmpi").launch(2), ranks, "work=sleep", "steps=9999", "late=1", "extra=3"],
        [sys.executable, PROGRAMS / "hang_steps.py", "sleep"],
    ]
    env = member.env | WITH_PACKAGE
    jobs = [jm.spawn(JOBMETER, "run", "-e", "io", "--", *each, env=env) for each in commands]
    late = {"jobmeter_finding_lost_seconds", "jobmeter_goodput_seconds_total"}
    try:
        wait_for(lambda: late <= set(served(member)), 60)
        return served(root) | served(member)
    finally:
        for job in jobs:
            job.terminate()
            job.communicate()


def test_the_reference_has_every_series_and_no_other(everything):
    listed, text = documented(), source_text()
    source = set(re.findall(r'"(jobmeter_\w+)', text))
    rows = [
        f"| `{name}` | {kind} | {meaning} |"
        for name, (kind, meaning) in sorted(everything.items())
        if listed.get(name) != kind
    ]
    assert not rows, "docs/series.md lacks:\n" + "\n".join(rows)
    assert {name for name in source - NO_SERIES if not name.endswith("_")} - set(listed) == set()

    # Some names are put together from a prefix and a word.
    prefixes = [name for name in source if name.endswith("_")]
    for name in set(listed) - source - set(everything):
        words = [name.removeprefix(prefix) for prefix in prefixes if name.startswith(prefix)]
        words = [word.removesuffix("_seconds_total") for word in words]
        assert any(f'"{word}' in text for word in words), f"nothing makes {name}"
