"""The README's first steps, from a clone on a bare Debian."""

import subprocess

import pytest
from harness import ROOT

pytestmark = pytest.mark.timeout(1800)


@pytest.fixture
def debian(bare):
    debian = bare()
    subprocess.run(["git", "clone", "-q", ROOT, debian.root / "home/user/jobmeter"], check=True)
    return debian


@pytest.mark.parametrize("user", ["root", "user"])
def test_the_demo_sets_itself_up(debian, user):
    if user == "user":
        debian.install("sudo")
        debian.sh("chown -R user /home/user; echo 'user ALL=NOPASSWD: ALL' >/etc/sudoers.d/user")
    said = debian.sh("/home/user/jobmeter/scripts/demo 2>&1", user=user, online=True)
    assert "completed in" in said and "MPI_Send" in said
