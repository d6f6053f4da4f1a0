"""`jobmeter run -- apptainer ...`, with real Apptainer in a user namespace, as users run it."""

import json
from pathlib import Path

import pytest
from containers import apptainer, make_image
from harness import Mpi

pytestmark = [pytest.mark.slow, pytest.mark.uninstrumented]

BARRIERS = 'jobmeter_mpi_calls_total{function="MPI_Barrier"}'
WRAPPER = "/.jobmeter/lib/libjobmeter-mpi.so"


def enter(verb, *flags, name="apptainer"):
    return [Path(apptainer()).with_name(name), verb, "--userns", "-B", "/usr", *flags]


def variables(text):
    return dict(line.split("=", 1) for line in text.splitlines() if "=" in line)


@pytest.fixture
def app(program):
    return program("linger.c", "-DWITH_MPI", compiler="mpicc.mpich")


@pytest.mark.parametrize(
    "name, verb, flags",
    [
        ("apptainer", "exec", []),
        ("apptainer", "exec", ["--containall"]),
        ("apptainer", "shell", ["--cleanenv"]),
        ("singularity", "run", ["--compat"]),
    ],
)
def test_mpi_calls_inside_are_counted(jm, app, name, verb, flags):
    image = make_image(jm.folder, "")
    line = [*enter(verb, *flags, "-B", f"{app},/etc/alternatives", name=name), image]
    job = "a $(job) `id` \\"
    options = {"flags": ["-j", job], "env": {"APPTAINERENV_UCX_TLS": "self"}}
    if verb == "shell":
        report = jm.measure(*line, input=f"{app}\n", **options)
    else:
        report = jm.measure(*line, app, **options)
    assert report["counters"][BARRIERS] == 2 and report["job"]["id"] == job
    assert "container" not in json.dumps(report.get("unchecked", []))
    assert "--bind" not in report["job"]["command"]
    assert report["_text"].startswith("jobmeter: ")


def test_the_io_wrapper_goes_inside_too(jm):
    line = [*enter("exec"), make_image(jm.folder, ""), "sh", "-c", "echo $LD_PRELOAD"]
    report = jm.measure(*line, flags=["-e", "io"])
    assert report["_stdout"].strip() == f"{WRAPPER}:{WRAPPER.replace('mpi', 'io')}"


def test_behind_mpirun(jm, app):
    line = enter("exec", "-B", f"{app},/etc/alternatives", make_image(jm.folder, ""), app)
    report = jm.measure(*Mpi("mpich").launch(2), *line, env={"UCX_TLS": "self,tcp"})
    assert report["counters"][BARRIERS] == 4 and len(report["ranks"]) == 2


def test_python_hooks_and_steps(jm, mounts):
    # The usual one is in /dev/shm, which --containall replaces.
    del jm.env["JOBMETER_RUNTIME_DIR"]
    script = "import jobmeter\nfor n in range(3):\n  with jobmeter.step(n): pass"
    line = enter("exec", "--containall", make_image(jm.folder, ""), "python3", "-c", script)
    mounts.run("-e", "torch", "--", *line)
    assert jm.report()["goodput"]["max_productive_step"] == 2


OWN = "export LD_PRELOAD=libm.so.6 PYTHONPATH=/image"
HOST = {"LD_PRELOAD": "libz.so.1", "PYTHONPATH": "/host"}


@pytest.mark.parametrize(
    "environment, flags, env",
    [
        ("", [], HOST),
        ("", ["-e"], HOST),
        ("", ["--env", "MINE=1"], HOST),
        (OWN, [], HOST),
        (OWN, ["--env", "LD_PRELOAD=libz.so.1"], {"APPTAINERENV_PYTHONPATH": "/given"}),
        (None, ["-C", "--env", "MINE=1"], {"APPTAINER_BIND": "/opt:/mine"}),
    ],
)
def test_the_users_own_settings_stay(jm, environment, flags, env):
    show = "env; echo BOUND=$(ls -d /mine 2>&1)"
    line = enter("exec", *flags, make_image(jm.folder, environment), "sh", "-c", show)
    plain = jm.execute(*line, env=env)
    job = "a $(job) `id` \\ \"'"
    measured = jm("run", "-q", "-e", "torch", "-j", job, "--", *line, env=env)
    before, after = variables(plain.stdout), variables(measured.stdout)
    for name, own in [("LD_PRELOAD", WRAPPER), ("PYTHONPATH", "/.jobmeter/lib/python/shim")]:
        assert after.pop(name) == ":".join(filter(None, [own, before.pop(name, "")]))
    assert after["JOBMETER_JOB"] == job and measured.stderr == plain.stderr
    for name in before.keys() | after.keys():
        if not name.startswith("JOBMETER_") and not name.endswith("_BIND"):
            assert before.get(name) == after.get(name), name


def test_an_image_that_cannot_load_the_wrapper_runs_without_it(jm):
    (jm.folder / "unloadable").write_text("not for this C library")
    image = make_image(jm.folder, "")
    # The user's binds come after jobmeter's, and so cover them.
    line = enter("exec", "-B", f"{jm.folder}/unloadable:{WRAPPER}", image)
    done = jm("run", "-q", "--", *line, "sh", "-c", 'echo "[$LD_PRELOAD]"')
    assert (done.stdout, done.stderr) == ("[]\n", "")


def test_an_unusable_state_folder_is_left_outside(jm):
    jm.state.touch()
    done = jm("run", "--", *enter("exec", make_image(jm.folder, ""), "echo", "ran"))
    assert done.stdout == "ran\n"
