import subprocess

import pytest
from harness import BUILD, PROGRAMS, ROOT, Jobmeter, Mpi, need


@pytest.fixture
def jm(tmp_path):
    return Jobmeter(tmp_path)


@pytest.fixture(params=["openmpi", "mpich"])
def mpi(request):
    return Mpi(request.param)


@pytest.fixture(scope="session")
def program(tmp_path_factory):
    """Compiles a file of tests/programs, once for each compiler and set of flags."""
    built = {}

    def build(source, *flags, compiler="cc", client=False):
        key = (source, flags, compiler, client)
        if key not in built:
            folder = tmp_path_factory.mktemp("program")
            path = folder / (PROGRAMS / source).stem
            link = [f"-I{ROOT}/include", f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-ljobmeter"]
            command = [need(compiler), "-O2", "-g", "-D_GNU_SOURCE", "-pthread", "-o", path]
            command += [PROGRAMS / source, *flags, *(link if client else [])]
            subprocess.run(command, check=True, cwd=folder)
            built[key] = path
        return built[key]

    return build
