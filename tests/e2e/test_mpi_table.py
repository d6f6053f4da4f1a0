"""The wrapper's table of functions, against the headers and libraries of both MPIs."""

import re
import subprocess
from collections import namedtuple

import pytest
from harness import BUILD, ROOT, Mpi, need

Row = namedtuple("Row", "name lower c fortran forms kind rule positions")
ROW = re.compile(r"^X\((\w+), (\w+), (\d+), (\d+), (\w+), (\w+), (\w+)(?:\((.*)\))?\)$", re.M)
TABLE = [
    Row(name, lower, int(c), int(fortran), forms, kind, rule, positions.split(", "))
    for name, lower, c, fortran, forms, kind, rule, positions in ROW.findall(
        (ROOT / "src/intercept/mpi_table.h").read_text()
    )
]

UNWRAPPED = {"Initialized"}
REMOVED_IN_MPI_3 = {"Address", "Errhandler_create", "Errhandler_get", "Errhandler_set"} | {
    f"Type_{name}" for name in ("extent", "hindexed", "hvector", "lb", "struct", "ub")
}

# What each of a rule's numbers must point at; None is a word of the rule's own.
COUNT, TYPE, RANK, COMM = (
    r"int \w*counts?\b|^int$",
    "MPI_Datatype",
    r"int (dest|root|target_rank)",
    "MPI_Comm",
)
RULES = {
    "NONE": [None],
    "FLAG": [r"int \*(flag|outcount)"],
    "DATA": [COUNT, TYPE],
    "TO_PEER": [COUNT, TYPE, RANK],
    "SPREAD": [None, None, COUNT, TYPE, COMM],
    "FROM_ROOT": [None, None, "int (send)?count", TYPE, "int root", COMM],
    "GATHER": [None, "int recvcount", "MPI_Datatype recvtype", "int root", COMM],
    "ALL_TO_ALL": [None, "MPI_Datatype sendtype", "int recvcount", "MPI_Datatype recvtype", COMM],
}


def output(*command):
    return subprocess.run(command, check=True, text=True, capture_output=True).stdout


def prototypes(mpi, folder):
    (folder / "include.c").write_text("#include <mpi.h>\n")
    text = output(mpi.tool("mpicc"), "-E", "-P", folder / "include.c")
    return {
        name: [] if given == "void" else [" ".join(one.split()) for one in given.split(",")]
        for name, given in re.findall(r"\bPMPI_(\w+)\s*\(([^()]*)\)", text)
    }


def exports(library):
    lines = output(need("nm"), "-D", "--defined-only", library).splitlines()
    return {line.split()[-1].split("@")[0] for line in lines}


def test_the_table_has_all_of_mpi_3_1(tmp_path):
    open_mpi, mpich = (set(prototypes(Mpi(name), tmp_path)) for name in ("openmpi", "mpich"))
    names = {row.name for row in TABLE}
    assert names <= open_mpi | mpich
    assert all(row.lower == row.name.lower() for row in TABLE)
    if "Session_init" in open_mpi:
        pytest.skip("this Open MPI goes beyond MPI 3.1")
    assert open_mpi - names - REMOVED_IN_MPI_3 == UNWRAPPED


def test_arguments_are_where_the_header_has_them(mpi, tmp_path):
    declared = prototypes(mpi, tmp_path)
    rows = [row for row in TABLE if row.name in declared and row.name != "Pcontrol"]
    assert len(rows) > 380
    for row in rows:
        arguments = declared[row.name]
        assert row.c == len(arguments), row
        if "L" in row.forms and f"{row.name}_c" in declared:
            assert row.c == len(declared[f"{row.name}_c"]), row
        if row.forms != "C" and not re.match("Init|Wti|Aint", row.name):
            assert row.fortran == row.c + 1 + sum("char" in one for one in arguments), row
        for pattern, position in zip(RULES[row.rule], row.positions):
            if pattern and position != "NO":
                assert re.search(pattern, arguments[int(position)]), (row, position)
        if row.rule in ("SPREAD", "FROM_ROOT"):
            shape, count, kind = row.positions[1:4]
            assert ("[]" in arguments[int(count)]) == (shape != "ONE"), row
            assert ("[]" in arguments[int(kind)]) == (shape == "TYPES"), row
        assert (row.kind == "FILE") == row.name.startswith("File_"), row


def test_every_symbol_that_leads_to_a_function_is_wrapped(mpi, program):
    flags = ("-DF08", "-ffree-line-length-none", "-Wl,--no-as-needed")
    built = program("mpi_fortran.F90", *flags, compiler=mpi.tool("mpifort"))
    libraries = re.findall(r"libmpi\S* => (\S+)", output(need("ldd"), built))
    theirs = set().union(*map(exports, libraries))
    forms = ("_", "_f08_", "_f08ts_", "_cptr_")
    wanted = {f"mpi_{row.lower}{form}" for row in TABLE for form in forms}
    wanted |= {f"MPI_{row.name}{form}" for row in TABLE for form in ("", "_c")}
    assert len(wanted & theirs) > 1000
    # These two take more arguments than their MPI 3 forms.
    others = {"MPI_Type_get_contents_c", "MPI_Type_get_envelope_c"}
    assert wanted & theirs - others <= exports(BUILD / "libjobmeter-mpi.so")
