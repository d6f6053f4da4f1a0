"""Seconds inside MPI, against the clocks of the program itself."""

import os
import signal
import time

import pytest
from harness import JOBMETER, wait_for
from test_mpi import case, series  # noqa: F401

pytestmark = pytest.mark.alone

# ruff: noqa: F811


def waited(report):
    """The wall and CPU seconds for which rank 0 says that it waited."""
    rows = [[float(word) for word in line.split()] for line in report["_stdout"].splitlines()]
    return [sum(column) for column in zip(*rows)]


def test_a_blocking_call_takes_as_long_as_the_program_saw(case):
    report = case("blocks", ranks=2)
    wall, _ = waited(report)
    assert series(report, "seconds")["MPI_Recv"] == pytest.approx(wall, rel=0.05)


@pytest.mark.parametrize("yielding", ["0", "1"])
def test_a_loop_of_polls_shows_about_its_real_time(case, yielding):
    report = case("spins", ranks=2, env={"OMPI_MCA_mpi_yield_when_idle": yielding})
    # The two agree on a free core. Time off a busy one shows only if it fell in a timed poll.
    wall, spun = waited(report)
    assert 0.7 * spun < series(report, "seconds")["MPI_Iprobe"] < 1.05 * wall


@pytest.mark.parametrize("waiting", ["blocks", "spins"])
def test_spinning_is_told_from_computing(case, waiting):
    report = case(waiting, ranks=2, env={"OMPI_MCA_mpi_yield_when_idle": "0"})
    _, spun = waited(report)
    # Rank 0 computes for 0.2 s of CPU time and rank 1 for none; each takes a little to load.
    assert 0.15 < 2 * report["time"]["compute"] < 0.35 + 0.3 * spun


def test_work_between_polls_is_not_mpi(case):
    report = case("overlaps", ranks=2, env={"OMPI_MCA_mpi_yield_when_idle": "0"})
    wall, _ = waited(report)
    assert 0 < series(report, "seconds")["MPI_Iprobe"] < 0.2 * wall


def test_watching_the_clock_is_not_mpi(case):
    report = case("watch_clock")
    assert series(report, "calls")["MPI_Wtime"] > 1
    assert "MPI_Wtime" not in series(report, "seconds")


def test_file_functions_are_io(case):
    report = case("writes")
    wall = float(report["_stdout"])
    seconds = series(report, "seconds")
    in_files = sum(total for name, total in seconds.items() if name.startswith("MPI_File_"))
    assert in_files == pytest.approx(wall, rel=0.1)
    assert report["ranks"][0]["mpi_seconds"] <= sum(seconds.values()) - in_files + 0.01


@pytest.mark.slow
def test_a_rank_killed_in_a_call_shows_its_time_there(jm, mpi, program):
    built = program("mpi_cases.c", compiler=mpi.tool("mpicc"))
    stuck = jm.folder / "stuck"
    with jm.spawn(JOBMETER, "run", "--", *mpi.launch(2), built, "hangs") as job:
        try:
            pid = int(wait_for(lambda: stuck.exists() and stuck.read_text(), seconds=60))
            began = time.monotonic()
            time.sleep(2.5)
            os.kill(pid, signal.SIGKILL)
            lasted = time.monotonic() - began
            job.communicate(timeout=60)
        finally:
            job.terminate()
    # The end is known only to within a sample.
    assert series(jm.report(), "seconds")["MPI_Barrier"] == pytest.approx(lasted, abs=1.2)
