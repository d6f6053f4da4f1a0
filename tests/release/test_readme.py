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


@pytest.fixture(params=["root", "user"])
def user(request, debian):
    if request.param == "user":
        debian.install("sudo")
        debian.sh("chown -R user /home/user; echo 'user ALL=NOPASSWD: ALL' >/etc/sudoers.d/user")
    return request.param


def test_the_demo_sets_itself_up(debian, user):
    said = debian.sh("/home/user/jobmeter/scripts/demo 2>&1", user=user, online=True)
    assert "completed in" in said and "MPI_Send" in said


@pytest.mark.timeout(5400)
def test_the_tests_set_themselves_up(debian, user):
    """With neither micromamba nor ../shared, so the tests that need those skip."""
    said = debian.sh("/home/user/jobmeter/scripts/test 2>&1 | tee test.log", user=user, online=True)
    assert "== passed" in said, said[-6000:]
