"""`run -e torch,goodput`, for a Python that has no jobmeter installed."""

import shutil
import sys
import venv

import pytest
from harness import BUILD, JOBMETER, missing

BOTH = ["-e", "torch,goodput"]


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    if not (BUILD / "python/shim").exists():
        missing("Python.h")
    folder = tmp_path_factory.mktemp("bare")
    venv.create(folder, symlinks=True)
    return folder / "bin/python"


def install(jm, files):
    """Puts modules on the user's own PYTHONPATH."""
    for name, text in files.items():
        path = jm.folder / "site" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    jm.env["PYTHONPATH"] = str(jm.folder / "site")


def run(jm, flags, python, code):
    done = jm("run", "--quiet", *flags, "--", python, "-c", code)
    assert done.stderr == ""
    return done.stdout


@pytest.mark.parametrize("flags", [[], ["-e", "torch,none"]])
def test_nothing_is_added_unasked(jm, flags):
    jm.env.pop("PYTHONPATH", None)
    assert (
        "PYTHON"
        not in jm("run", *flags, "--", "sh", "-c", "env | grep -E '^(JOBM|PYTHONPATH)'").stdout
    )


@pytest.mark.parametrize(
    "own", [None, "print('mine')", "import not_there", "raise ValueError('mine')"]
)
def test_python_starts_as_it_would_have(jm, python, own):
    install(jm, {"sitecustomize.py": own} if own else {})
    code = "import sys; print(sys.path, [m for m in ('jobmeter', 'typing') if m in sys.modules])"
    for each in filter(None, [python, shutil.which("python3", path="/usr/bin")]):
        plain = jm.execute(each, "-c", code)
        hooked = jm("run", "--quiet", *BOTH, "--", each, "-c", code)
        assert (hooked.stdout, hooked.stderr) == (plain.stdout, plain.stderr)


def test_the_package_is_lent_despite_a_folder_of_its_name(jm, python):
    (jm.folder / "jobmeter").mkdir()
    code = "import jobmeter; jobmeter.counter('n_total').add(2)"
    assert jm.measure(python, "-c", code, flags=BOTH)["counters"]["n_total"] == 2


@pytest.mark.parametrize(
    "statement",
    [
        "import ml_goodput_measurement.src.goodput as found",
        "from ml_goodput_measurement import goodput as found",
        "import importlib.util; assert importlib.util.find_spec('ml_goodput_measurement');"
        "from ml_goodput_measurement.src import goodput as found",
    ],
)
def test_googles_name_wins_over_an_installed_copy(jm, python, statement):
    install(jm, {"ml_goodput_measurement/__init__.py": "print('real')"})
    code = f"{statement}; from jobmeter.compat import goodput; print(found is goodput)"
    assert run(jm, ["-e", "goodput"], python, code) == "True\n"
    assert run(jm, ["-e", "torch"], python, "import ml_goodput_measurement") == "real\n"


def own_copies(hook):
    return {
        "torch/__init__.py": "from . import nn; print('torch')",
        "torch/nn.py": "import torch",
        "jobmeter/__init__.py": "",
        "jobmeter/torch.py": f"def install(): {hook}",
    }


def test_the_jobs_own_jobmeter_hooks_torch_once_it_is_imported(jm, python):
    install(jm, own_copies("import torch; print('hooked', torch.nn.__name__)"))
    code = (
        "import importlib.util; print(importlib.util.find_spec('torch').name, 'found');"
        "import torch.nn, torch; print(type(torch.__spec__.loader).__name__)"
    )
    hooked = "torch found\ntorch\nhooked torch.nn\nSourceFileLoader\n"
    inner = [*BOTH, "--", JOBMETER, "run", "--quiet", "-e"]
    assert run(jm, BOTH, python, code) == hooked
    assert run(jm, [*inner, "torch"], python, code) == hooked
    assert "hooked" not in run(jm, [*inner, "none"], python, code)
    assert "hooked" not in run(jm, ["-e", "goodput"], python, code)


def test_a_hook_that_fails_leaves_the_job_alone(jm, python):
    install(jm, own_copies("1 / 0") | {"ml_goodput_measurement.py": "print('real')"})
    code = "import torch, ml_goodput_measurement"
    assert run(jm, BOTH, python, code) == "torch\nreal\n"
    assert "ZeroDivisionError" in jm("run", *BOTH, "--", python, "-vc", code).stderr


def test_a_missing_torch_stays_missing(jm, python):
    done = jm("run", *BOTH, "--", python, "-c", "import torch", status=1)
    assert "ModuleNotFoundError: No module named 'torch'" in done.stderr


def test_a_command_without_the_package_says_so(jm):
    alone = shutil.copy(JOBMETER, jm.folder)
    jm.execute(alone, "run", "-e", "torch", "--", sys.executable, "-c", "pass")
    assert "has no Python package" in str(jm.report()["unchecked"])
