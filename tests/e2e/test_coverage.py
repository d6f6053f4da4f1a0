"""What `run` cannot see, it names; and the command that it prints does see it."""

import os
import shlex

import pytest
from harness import JOBMETER, need, need_root

BARRIERS = 'jobmeter_mpi_calls_total{function="MPI_Barrier"}'


def blind_spots(report):
    """The gaps about the job, not those about this machine's sensors."""
    words = ("MPI", "rank", "container", "elsewhere")
    return [g for g in report.get("unchecked", []) if any(word in g["what"] for word in words)]


def the_gap(report):
    (gap,) = blind_spots(report)
    return gap


def paste(jm, command, **options):
    jm.execute("bash", "-c", command, **options)
    return jm.report()


def script(jm, name, text):
    path = jm.folder / name
    path.write_text(f"#!/bin/bash\n{text}\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def mpi_program(program, mpi):
    return program("linger.c", "-DWITH_MPI", compiler=f"mpicc.{mpi.name}")


@pytest.mark.parametrize("flag", ["-static", "-static-pie"])
def test_a_static_program(jm, program, flag):
    path = program("linger.c", flag)
    report = jm.measure("nice", path)
    assert "linger is statically linked" in the_gap(report)["why"]
    assert the_gap(report)["command"] == f"jobmeter run -- nice {path}"
    assert "cpu_seconds" in report["resources"]
    assert blind_spots(jm.measure(path, flags=["-e", "none"])) == []


@pytest.mark.slow
def test_a_static_program_behind_a_script(jm, program):
    tool = program("linger.c", "-static")
    solver = program("odd_mpi.c", "-static", "-DLIBRARY", "-DPROGRAM")
    assert blind_spots(jm.measure(script(jm, "tool.sh", f"{tool} 1500; true"))) == []
    for line in [f"exec {tool} 1500", f"{solver} long; true", f"PMI_RANK=0 {tool} 1500; true"]:
        assert "statically linked" in the_gap(jm.measure(script(jm, "job.sh", line)))["why"]


def test_plain_local_jobs_have_no_gap(jm, mpi, mpi_program):
    assert blind_spots(jm.measure("env", "-i", "sleep", "0.3")) == []
    assert blind_spots(jm.measure(mpi.tool("mpirun"), "--version")) == []
    assert blind_spots(jm.measure(*mpi.launch(1), "true")) == []
    assert blind_spots(jm.measure(*mpi.launch(2), mpi_program)) == []


@pytest.mark.uninstrumented
@pytest.mark.parametrize("in_script", [False, True])
def test_a_launcher_that_replaces_the_preload(jm, mpi, mpi_program, in_script):
    flag = {
        "openmpi": ["-x", "LD_PRELOAD=libm.so.6"],
        "mpich": ["-genv", "LD_PRELOAD", "libm.so.6"],
    }
    command = [*mpi.launch(2), *flag[mpi.name], str(mpi_program), "1200"]
    if in_script:
        command = [script(jm, "job.sh", f"{shlex.join(command)}; true")]
    report = jm.measure(*command)
    assert "LD_PRELOAD" in the_gap(report)["why"]
    again = paste(jm, the_gap(report)["command"])
    assert again["counters"][BARRIERS] == 4 and blind_spots(again) == []


@pytest.mark.uninstrumented
@pytest.mark.parametrize("in_script", [False, True])
def test_an_emptied_environment(jm, program, in_script):
    path = program("linger.c", "-DWITH_MPI", compiler="mpicc.mpich")
    command = ["env", "-i", "UCX_TLS=self", f"JOBMETER_RUNTIME_DIR={jm.runtime}", str(path), "1200"]
    if in_script:
        command = [script(jm, "job.sh", f"{shlex.join(command)}; true")]
    gap = the_gap(jm.measure(*command))
    assert "LD_PRELOAD" in gap["why"]
    assert paste(jm, gap["command"])["counters"][BARRIERS] == 2


def test_mpi_linked_into_a_dynamic_program(jm, mpi, program):
    path = program("odd_mpi.c", "-DLIBRARY", "-DPROGRAM")
    assert "MPI is statically linked into" in the_gap(jm.measure(*mpi.launch(1), path))["why"]


@pytest.mark.uninstrumented
def test_doctor_and_run_agree_on_an_unknown_mpi(jm, program):
    library = program("odd_mpi.c", "-DLIBRARY", "-shared", "-fPIC")
    path = program("odd_mpi.c", "-DPROGRAM", library)
    assert "unknown MPI" in jm("doctor", "--", path).stdout
    report = jm.measure(path)
    assert report["_stdout"] == "41\n" and the_gap(report)["what"] == "MPI calls"


# Stands in for an engine: the command gets none of the caller's variables, and is refused if it
# names jobmeter or the state folder without their being mounted.
ENGINE = r"""
mounts=()
while [ "$1" != image ]; do
    case $1 in --volume | --bind | --mount) mounts+=("${2#*:}") ;; esac
    shift
done
shift
for word; do
    case $word in */jobmeter | */state) [[ " ${mounts[*]} " = *" $word "* ]] || exit 125 ;; esac
done
env -i PATH=/usr/bin:/bin UCX_TLS=self JOBMETER_RUNTIME_DIR="$PWD/inside" "$@"
"""


@pytest.mark.uninstrumented
@pytest.mark.parametrize("engine", ["docker run --rm", "apptainer exec --writable", "enroot start"])
def test_a_container(jm, program, engine):
    name, *words = engine.split()
    path = program("linger.c", "-DWITH_MPI", compiler="mpicc.mpich")
    gap = the_gap(jm.measure(script(jm, name, ENGINE), *words, "image", path))
    assert "container" in gap["what"] and "libjobmeter-mpi.so" in gap["command"]
    assert paste(jm, gap["command"])["counters"][BARRIERS] == 2


def test_a_container_started_by_a_script(jm):
    job = script(jm, "job.sh", f"{script(jm, 'docker', ENGINE)} run image sleep 1.5; true")
    assert the_gap(jm.measure(job))["command"].endswith("-- sleep 1.5")


@pytest.mark.uninstrumented
def test_a_container_made_by_hand(jm, program):
    need_root()
    if jm.execute("unshare", "-m", "true", status=None).returncode:
        pytest.skip("needs a mount namespace")
    path = program("linger.c")
    assert blind_spots(jm.measure("unshare", "-m", path, "1200")) == []
    inside = f"mount -t tmpfs private {jm.runtime}; {path} 1200"
    gap = the_gap(jm.measure("unshare", "-m", "sh", "-ec", inside))
    assert "container" in gap["what"] and f"{path} 1200" in gap["command"]


def test_ssh_keeps_its_remote_script_whole(jm):
    ssh = script(jm, "ssh", 'shift; env -i JOBMETER_RUNTIME_DIR="$PWD/far" sh -c "$*"')
    gap = the_gap(jm.measure(ssh, "host", "echo 'a  b';", "exit", "3", status=3))
    assert jm.execute("bash", "-c", gap["command"], status=3).stdout == "a  b\n"
    assert jm.report()["job"]["command"].startswith("sh -c")


@pytest.mark.parametrize("size, what", [(["-n", "8"], "8 of 8 ranks"), ([], "ranks")])
def test_a_launcher_whose_ranks_never_show(jm, size, what):
    gap = the_gap(jm.measure(script(jm, "srun", "true"), *size, "true"))
    assert what in gap["what"] and gap["command"].endswith(" jobmeter run -- true")


def test_the_advice_keeps_this_jobmeter_and_its_state_folder(jm):
    srun = script(jm, "srun", "true")
    env = {"PATH": os.path.dirname(need("true"))}
    report = jm.measure(srun, "true", flags=["--state-dir", "other"], env=env)
    assert the_gap(report)["command"] == (
        f"{srun} {JOBMETER} run --state-dir {jm.folder}/other -- true"
    )
