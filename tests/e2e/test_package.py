"""The ways to install the Python package, each used from outside the checkout."""

import os
import shutil
import sys
import venv
from importlib import metadata

import pytest
from harness import BUILD, ROOT, missing, need

pytestmark = pytest.mark.uninstrumented

COUNT = "import jobmeter; jobmeter.counter('n_total').add(2); print(jobmeter.__file__)"


@pytest.fixture(autouse=True)
def built(jm):
    if not (BUILD / "python/shim").exists():
        missing("Python.h")
    jm.env.pop("PYTHONPATH", None)


def environment(folder):
    venv.create(folder, symlinks=True)
    return folder / "bin/python"


def copy_in_use(jm, command, python, *flags):
    """Counts under `command`, and returns the file that the package was imported from."""
    done = jm.execute(command, "run", *flags, "--", python, "-c", COUNT)
    report = jm.report()
    assert report["counters"]["n_total"] == 2
    assert "libjobmeter-mpi" not in str(report.get("unchecked"))
    return done.stdout.strip()


def pip(jm, python, *args, **options):
    return jm.execute(sys.executable, "-m", "pip", "--python", python, *args, **options)


def test_an_installed_command_lends_its_package(jm):
    jm.execute(need("cmake"), "--install", BUILD, "--prefix", jm.folder / "first")
    prefix = (jm.folder / "first").rename(jm.folder / "moved here")
    python = environment(jm.folder / "bare")
    used = copy_in_use(jm, prefix / "bin/jobmeter", python, "-e", "goodput")
    assert used.startswith(f"{prefix}/lib")


def test_a_build_is_linked_into_an_environment(jm):
    python = environment(jm.folder / "env")
    command = python.with_name("jobmeter")
    for _ in range(2):
        jm.execute(python, ROOT / "scripts/link_package.py", BUILD)
    assert copy_in_use(jm, command, python) == f"{BUILD}/python/jobmeter/__init__.py"
    pip(jm, python, "uninstall", "-y", "jobmeter")
    jm.execute(python, "-c", "import jobmeter", status=1)
    assert (BUILD / "jobmeter").exists()
    assert not os.path.lexists(command) or metadata.version("pip").startswith("23.0")


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_pip_installs_the_package_and_the_command(jm):
    wheels = ROOT / ".venv/wheels"
    if not wheels.exists():
        missing(".venv/wheels (made by scripts/setup)")
    source, prefix = jm.folder / "source", jm.folder / "env"
    shutil.copytree(
        ROOT, source, ignore=shutil.ignore_patterns("build", ".*", "tests", "node_modules")
    )
    git = [need("git"), "-C", source, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for words in (["init"], ["add", "."], ["commit", "-m", "All"]):
        jm.execute(*git, *words)
    python = environment(prefix)
    pip(jm, python, "install", "--no-index", "--find-links", wheels, f"git+file://{source}")
    shutil.rmtree(source)

    command = prefix / "bin/jobmeter"
    assert command.read_bytes().startswith(b"\x7fELF")
    preloaded = jm.execute(command, "run", "--", "printenv", "LD_PRELOAD").stdout
    assert preloaded.startswith(f"{prefix}/lib/jobmeter/libjobmeter-mpi.so")
    assert "/site-packages/" in copy_in_use(jm, command, python, "-e", "goodput")
    lent = copy_in_use(jm, command, environment(jm.folder / "bare"), "-e", "torch")
    assert lent.startswith(f"{prefix}/lib/jobmeter/")
    code = "import jobmeter.compat; print(jobmeter.report()['counters']['n_total'])"
    assert jm.execute(python, "-c", code).stdout == "2\n"

    (jm.folder / "typed.py").write_text("import jobmeter\njobmeter.gauge('loss').set('high')\n")
    mypy = [sys.executable, "-m", "mypy", "--strict", "--python-executable", python, "typed.py"]
    [error, _summary] = jm.execute(*mypy, status=1).stdout.splitlines()
    assert error.startswith("typed.py:2: error") and error.endswith("[arg-type]")

    env = {"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"}
    flags = jm.execute(need("pkg-config"), "--cflags", "--libs", "jobmeter", env=env).stdout.split()
    jm.execute(need("cc"), ROOT / "examples/counters.c", *flags, f"-Wl,-rpath,{prefix}/lib")
    jm.execute(jm.folder / "a.out")
