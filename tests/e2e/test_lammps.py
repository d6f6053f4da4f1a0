"""A real MPI job, against its own timing table and the kernel's rusage."""

import os
import re
import subprocess

import pytest
from harness import JOBMETER, ROOT, Mpi, need

pytestmark = pytest.mark.alone

STEPS = 1500


def thermo_rows(output):
    return re.findall(r"^ +\d+(?: +-?[\d.]+){5} *$", output, re.MULTILINE)


def mean_section_seconds(output):
    rows = re.findall(r"^(\w+) +\| +[\d.e-]* +\| +([\d.e-]+) +\|", output, re.MULTILINE)
    return {name: float(seconds) for name, seconds in rows}


@pytest.mark.slow
@pytest.mark.uninstrumented
@pytest.mark.parametrize("inside", [False, True])
def test_the_report_agrees_with_lammps(jm, inside):
    launch = Mpi("openmpi").launch(2)
    lammps = [need("lmp"), "-in", ROOT / "examples/in.melt", "-var", "steps", STEPS]
    run = [JOBMETER, "run", "--"]
    command = [*launch, *run, *lammps] if inside else [*run, *launch, *lammps]
    process = jm.spawn(*command, stderr=subprocess.DEVNULL)
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    report = jm.report()

    plain = jm.execute(*launch, *lammps).stdout
    assert thermo_rows(output) == thermo_rows(plain) != []

    # Inside the launcher, mpirun's own CPU is not the job's.
    kernel_cpu = usage.ru_utime + usage.ru_stime
    assert kernel_cpu * 0.9 <= report["resources"]["cpu_seconds"] <= kernel_cpu

    sections = mean_section_seconds(output)
    loop = float(re.search(r"Loop time of ([\d.]+)", output)[1])
    time = report["time"]
    wall = report["resources"]["wall_seconds"]
    assert sum(time.values()) == pytest.approx(wall, abs=0.01)
    work = sections["Pair"] + sections["Neigh"] + sections["Modify"]
    assert work * 0.95 <= time["compute"] + time["cpu_wait"] <= wall - time["mpi"] + 0.01

    pattern = re.compile(r'jobmeter_mpi_seconds_total\{function="(\w+)"\}')
    by_function = {
        match[1]: seconds / 2
        for key, seconds in report["counters"].items()
        if (match := pattern.fullmatch(key))
    }
    assert sum(by_function.values()) == pytest.approx(time["mpi"], rel=0.01)
    exchange = sum(by_function[f"MPI_{name}"] for name in ("Send", "Irecv", "Wait", "Sendrecv"))
    # LAMMPS's Comm is these calls, and the packing of their buffers.
    assert sections["Comm"] - 0.1 * loop <= exchange <= sections["Comm"] + 0.05 * loop

    calls = report["counters"]['jobmeter_mpi_calls_total{function="MPI_Send"}']
    assert calls == report["counters"]['jobmeter_mpi_calls_total{function="MPI_Wait"}'] > STEPS
