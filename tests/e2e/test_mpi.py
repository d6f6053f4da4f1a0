"""Counts and bytes, against programs that know what they called."""

import re
import subprocess
import sys
from collections import Counter
from importlib.util import find_spec

import pytest
from harness import PROGRAMS, Mpi, missing

STUB_OUTPUT = "41 123456789abc 2.5\n"


def series(report, name):
    """A series' totals by function, without the zeroes."""
    pattern = re.compile(rf'jobmeter_mpi_{name}_total\{{function="(\w+)"\}}')
    found = ((pattern.fullmatch(key), total) for key, total in report.get("counters", {}).items())
    return {match[1]: total for match, total in found if match and total}


def stub_user(program, *flags):
    stub = program("mpi_stub.c", "-shared", "-fPIC")
    return program("mpi_stub_user.c", str(stub), *flags)


@pytest.fixture
def case(jm, mpi, program):
    """Measures one case of mpi_cases.c."""

    def measure(name, ranks=1, **options):
        built = program("mpi_cases.c", compiler=mpi.tool("mpicc"))
        return jm.measure(*mpi.launch(ranks), built, name, **options)

    return measure


@pytest.mark.slow
def test_every_kind_of_traffic_is_counted_and_arrives_unchanged(jm, mpi, program):
    command = [*mpi.launch(3), program("mpi_traffic.c", compiler=mpi.tool("mpicc"))]
    env = {"OMPI_MCA_io": "^ompio"}
    plain = jm.execute(*command, env=env).stdout
    report = jm.measure(*command, env=env)

    calls, sent = Counter(), Counter()
    for rank in range(3):
        for line in (jm.folder / f"expected.{rank}").read_text().splitlines():
            function, size = line.split()
            calls[function] += 1
            sent[function] += int(size)
    assert len(calls) > 80
    assert series(report, "calls") == calls
    assert series(report, "bytes") == +sent
    assert sorted(report["_stdout"].split()) == sorted(plain.split())
    assert [rank["rank"] for rank in report["ranks"]] == [0, 1, 2]


@pytest.mark.parametrize("interface", ["HEADER", "MODULE", "F08"])
def test_fortran_calls_count_once_under_their_c_names(jm, mpi, program, interface):
    flags = (f"-D{interface}", "-fallow-argument-mismatch", "-ffree-line-length-none", "-w")
    built = program("mpi_fortran.F90", *flags, compiler=mpi.tool("mpifort"))
    report = jm.measure(*mpi.launch(2), built)

    source = (PROGRAMS / "mpi_fortran.F90").read_text()
    each = Counter(re.findall(r"call (MPI_\w+)", source))
    each.update(MPI_Irecv=9, MPI_Send=9, MPI_Wait=9, MPI_Iprobe=999, MPI_Wtime=2)
    each.update(MPI_Allreduce=2, MPI_Allgather=2, MPI_Bcast=2, MPI_Alltoallw=2)
    assert series(report, "calls") == each + each
    assert series(report, "bytes") == {
        "MPI_Send": 2 * 10 * 80,
        "MPI_Sendrecv": 2 * 28,
        "MPI_Start": 2 * 36,
        "MPI_Allreduce": 2 * 3 * 24,
        "MPI_Allgather": 2 * 3 * 20,
        "MPI_Bcast": 3 * 24,
        "MPI_Alltoallw": 2 * 3 * 16,
        "MPI_File_write_at": 2 * 80,
    }
    assert report["_stdout"].split() == ["deep", "blue", "101", "3", "T"]
    assert (jm.folder / "fortran data").stat().st_size == 160
    assert report["_stdout"] == jm.execute(*mpi.launch(2), built).stdout


def check_python(report):
    calls, sent = series(report, "calls"), series(report, "bytes")
    assert (calls["MPI_Allreduce"], calls["MPI_Send"], calls["MPI_Recv"]) == (50, 25, 25)
    assert sent == {"MPI_Allreduce": 50 * 128, "MPI_Send": 25 * 128}
    assert report["_stdout"].endswith("3.0 2 True\n")


def test_debians_mpi4py(jm):
    if subprocess.run(["/usr/bin/python3", "-c", "import mpi4py"], check=False).returncode:
        missing("python3-mpi4py")
    launch = Mpi("openmpi").launch(2)
    check_python(jm.measure(*launch, "/usr/bin/python3", PROGRAMS / "mpi_python.py"))


def test_mpi4py_wheel_finds_its_mpi_beside_a_plugin_with_a_stub(jm, mpi, program):
    if not find_spec("mpi4py"):
        missing("mpi4py")
    # The wheel wants MPICH under the name that MPICH gives it, which Debian changes.
    linked = jm.execute("ldd", program("mpi_cases.c", compiler=mpi.tool("mpicc"))).stdout
    library = re.search(r"libmpi(?:ch)?\.so\S* => (\S+)", linked)[1]
    if mpi.name == "mpich":
        (jm.folder / "libmpi.so.12").symlink_to(library)
    env = {"MPI4PY_LIBMPI": library, "LD_LIBRARY_PATH": str(jm.folder)}
    plugin = stub_user(program, "-shared", "-fPIC")
    report = jm.measure(*mpi.launch(2), sys.executable, PROGRAMS / "mpi_python.py", plugin, env=env)
    check_python(report)
    assert report["_stdout"].startswith(STUB_OUTPUT)
    assert "MPI_Sendrecv" not in series(report, "calls")


def test_threads_are_counted_exactly(case):
    calls = series(case("threads"), "calls")
    for function in ("MPI_Send", "MPI_Test", "MPI_Type_size", "MPI_Get_version", "MPI_Wtime"):
        assert calls[function] == 600 * 500


def test_a_forked_child_counts_only_its_own_calls(case):
    assert series(case("forks"), "calls")["MPI_Get_version"] == 10 + 2 * 1000


def test_errno_is_kept(case):
    assert series(case("keep_errno"), "calls")["MPI_Send"] == 2000


@pytest.mark.parametrize("end", ["killed", "aborted"])
def test_counts_survive_a_sudden_end(case, end):
    report = case(end, status=None)
    calls = series(report, "calls")
    assert report["job"]["state"] != "completed"
    assert (calls["MPI_Send"], calls["MPI_Test"]) == (777, 777)
    assert calls.get("MPI_Abort") == (1 if end == "aborted" else None)


def test_counting_goes_on_after_an_error_handler_jumps_out(case):
    calls = series(case("jumps"), "calls")
    assert (calls["MPI_Comm_set_errhandler"], calls["MPI_Send"]) == (2, 5)


def test_binding_at_start_works(case):
    assert series(case("keep_errno", env={"LD_BIND_NOW": "1"}), "calls")["MPI_Send"] == 2000


@pytest.mark.uninstrumented
def test_a_users_own_tool_still_runs(jm, mpi, program):
    tool = program("mpi_tool.c", "-shared", "-fPIC", compiler=mpi.tool("mpicc"))
    built = program("mpi_cases.c", compiler=mpi.tool("mpicc"))
    inside = ["env", f"LD_PRELOAD={tool}", "jobmeter", "run", "--", built, "keep_errno"]
    assert jm.execute(*mpi.launch(1), *inside).stdout == "the tool saw 2000 2000\n"
    assert series(jm.report(), "calls")["MPI_Send"] == 2000


def test_an_unknown_mpi_is_left_alone_and_named(jm, program):
    report = jm.measure(stub_user(program))
    assert report["_stdout"] == STUB_OUTPUT
    assert series(report, "calls") == {}
    assert "mpi_stub" in str(report["unchecked"])


@pytest.mark.parametrize("flags", [(), ("-Wl,-z,now",), ("-Wl,-z,norelro",), ("-fPIC", "-no-pie")])
def test_a_program_without_mpi_finds_none(jm, program, flags):
    report = jm.measure(program("mpi_probe.c", *flags, "-ldl"))
    assert report["_stdout"] == ""
    assert "MPI" not in str(report.get("unchecked")) + str(report.get("counters"))


def test_a_program_with_mpi_finds_what_it_would_have(jm, mpi, program):
    probe = program("mpi_probe.c", "-Wl,--no-as-needed", "-ldl", compiler=mpi.tool("mpicc"))
    plain = jm.execute(probe).stdout
    assert "weak MPI_Init\n" in plain
    assert jm.measure(probe)["_stdout"] == plain


def test_a_process_that_calls_no_mpi_makes_no_segment(jm):
    script = 'grep -q libjobmeter-mpi /proc/self/maps && find "$JOBMETER_RUNTIME_DIR" -type f'
    assert ".segment" not in jm.measure("sh", "-c", script)["_stdout"]


def test_a_job_built_with_address_sanitizer_starts(jm, program):
    built = program("mpi_probe.c", "-fsanitize=address", "-ldl")
    assert jm.measure(built, env={"ASAN_OPTIONS": "detect_leaks=0"})["job"]["exit_code"] == 0
