"""The README's first command, in a copy of the project that has not been built."""

import os
import shutil
from pathlib import Path

import pytest
from harness import ROOT, need

pytestmark = [pytest.mark.slow, pytest.mark.uninstrumented, pytest.mark.timeout(900)]


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    at_root = ["build", ".git", *(venv.name for venv in ROOT.glob(".venv*"))]
    path = tmp_path_factory.mktemp("demo") / "jobmeter"
    shutil.copytree(
        ROOT, path, ignore=lambda at, _: at_root if Path(at) == ROOT else ["node_modules"]
    )
    return path


def test_runs_lammps(jm, checkout):
    need("lmp")
    done = jm.execute(checkout / "scripts/demo")
    assert "Loop time of" in done.stdout
    assert "MPI_Send" in done.stderr
    assert (jm.report()["job"]["state"], jm.report()["job"]["size"]) == ("completed", 2)


def test_without_lammps_runs_the_bundled_example_and_says_so(jm, checkout):
    tools = jm.folder / "bin"
    tools.mkdir()
    for path in Path("/usr/bin").iterdir():
        if path.name not in ("lmp", "apt-get"):
            os.symlink(path, tools / path.name)
    done = jm.execute(checkout / "scripts/demo", env={"PATH": str(tools)})
    assert "the bundled example runs instead" in done.stderr
    assert jm.report()["counters"]["sweeps_total"] == 3000
