"""`jobmeter doctor`: what it says must be what is so, and it must change nothing."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import JOBMETER, missing, need, need_root


def doctor(jm, *command, **options):
    """The output on one line, so that a phrase can be found wherever it was wrapped."""
    return " ".join(jm("doctor", "--", *command, **options).stdout.split())


def in_mount_namespace(jm, script, status):
    need_root()
    if jm.execute("unshare", "-m", "true", status=None).returncode:
        pytest.skip("needs a mount namespace")
    return jm.execute("unshare", "-m", "sh", "-ec", script, status=status, timeout=60).stdout


def test_fits_80_columns_and_leaves_nothing_behind(jm):
    text = jm("doctor").stdout
    assert text.startswith(jm("--version").stdout)
    assert str(jm.state) in text and str(jm.runtime) in text
    assert [line for line in text.splitlines() if len(line) > 80 and " " in line.strip()] == []
    assert list(jm.folder.iterdir()) == []


@pytest.mark.parametrize(
    "label, path",
    [
        ("wait for a CPU", "/proc/self/schedstat"),
        ("I/O bytes", "/proc/self/io"),
        ("load", "/proc/loadavg"),
        ("InfiniBand", "/sys/class/infiniband/*"),
    ],
)
def test_agrees_with_the_kernel(jm, label, path):
    there = any(Path("/").glob(path[1:]))
    assert re.search(rf"^  {label} +{'ok' if there else 'no: .+'}$", jm("doctor").stdout, re.M)


def test_says_why_a_collector_is_left_out(jm):
    text = in_mount_namespace(jm, "mount --bind /dev/null /proc/loadavg; jobmeter doctor", 0)
    assert re.search(r"^  load +no: .+\n +.*/proc/loadavg", text, re.M)


def test_shows_the_identity_that_run_would_use(jm):
    env = {"SLURM_JOB_ID": "77", "SLURM_JOB_PARTITION": "big", "SLURM_CPUS_ON_NODE": "12"}
    text = doctor(jm, env=env | {"OMPI_COMM_WORLD_RANK": "2", "OMPI_COMM_WORLD_SIZE": "8"})
    for phrase in ["id 77 (from slurm)", "partition big", "rank 2 of 8", "CPUs: 12"]:
        assert phrase in text
    assert "\x1b" not in doctor(jm, "echo", "\x1b[2J", env={"JOBMETER_JOB": "\x1b[2J"})


@pytest.mark.parametrize("variable", ["JOBMETER_STATE_DIR", "JOBMETER_RUNTIME_DIR"])
def test_an_unusable_folder_fails(jm, variable):
    (jm.folder / "file").touch()
    (jm.folder / "link").symlink_to("nowhere")
    for path, why in [("file/below", "is not a folder"), ("link", "cannot follow the link")]:
        text = doctor(jm, env={variable: path}, status=1)
        assert why in text and f"Set {variable}" in text


def test_a_full_folder_fails(jm):
    jm.state.mkdir()
    script = "mount -t tmpfs -o size=4k full state; echo x >state/filler; jobmeter doctor"
    assert "No space left" in " ".join(in_mount_namespace(jm, script, 1).split())


def test_a_hung_folder_is_named(jm):
    if not os.path.exists("/dev/fuse"):
        pytest.skip("needs /dev/fuse")
    jm.state.mkdir()
    # A FUSE mount whose server never answers.
    mount = "mount -i -t fuse -o fd=3,rootmode=40000,user_id=0,group_id=0 hung state"
    text = in_mount_namespace(jm, f"exec 3<>/dev/fuse; {mount}; jobmeter doctor", 1)
    assert re.search(rf"{re.escape(str(jm.state))}\s+FAILED: hung", text)
    assert "Node and cgroup" in text


def test_a_missing_command_fails(jm, mpi):
    (jm.folder / "data").touch()
    assert "absent: not found" in doctor(jm, "absent", status=1)
    assert "not an executable file" in doctor(jm, "./data", status=1)
    assert "absent: not found" in doctor(jm, *mpi.launch(2), "absent", status=1)


def test_never_starts_the_command(jm):
    assert "none is linked" in doctor(jm, "touch", "mark")
    assert not (jm.folder / "mark").exists()


@pytest.mark.parametrize("language", ["c", "fortran"])
def test_names_the_mpi_that_the_loader_picks(jm, mpi, program, language):
    if language == "c":
        path = program("linger.c", "-DWITH_MPI", compiler=f"mpicc.{mpi.name}")
    else:
        path = jm.folder / "a.out"
        (jm.folder / "a.f90").write_text("use mpi\ncall mpi_init(i)\ncall mpi_finalize(i)\nend\n")
        jm.execute(mpi.tool("mpifort"), "a.f90")
    loaded = re.search(r"libmpi(?:ch)?\.so\S* => (\S+)", jm.execute("ldd", path).stdout)[1]
    text = doctor(jm, *mpi.launch(3), path)
    assert {"openmpi": "Open MPI ABI", "mpich": "MPICH ABI"}[mpi.name] in text
    assert loaded in text and "3 ranks" in text
    assert "unknown" not in text and "not measured" not in text


@pytest.mark.parametrize("tags", ["--enable-new-dtags", "--disable-new-dtags"])
def test_follows_the_loaders_order_to_an_unknown_mpi(jm, program, tags):
    library = program("odd_mpi.c", "-DLIBRARY", "-shared", "-fPIC", "-Wl,-soname,libodd.so")
    link = f"-Wl,{tags},-rpath,$ORIGIN/../beside"
    for folder in ["bin", "beside", "elsewhere"]:
        (jm.folder / folder).mkdir()
    app = shutil.copy(program("odd_mpi.c", "-DPROGRAM", library, link), jm.folder / "bin")
    assert "libodd.so is not found" in doctor(jm, app)
    for folder in ["beside", "elsewhere"]:
        shutil.copy(library, jm.folder / folder / "libodd.so")
    for env in [{}, {"LD_LIBRARY_PATH": f"/absent:{jm.folder}/elsewhere"}]:
        loaded = re.search(r"libodd.so => (\S+)", jm.execute("ldd", app, env=env).stdout)[1]
        text = doctor(jm, app, env=env)
        assert "unknown MPI" in text and loaded in text


def test_finds_the_mpi_behind_mpi4py(jm):
    python = "/usr/bin/python3"
    if subprocess.run([need(python), "-c", "import mpi4py"]).returncode:
        missing("mpi4py")
    script = jm.folder / "train.py"
    script.write_text(f"#!/usr/bin/env {python}\n")
    script.chmod(0o755)
    for command in [[python, "train.py"], ["./train.py"]]:
        assert re.search(r"mpi4py (Open MPI|MPICH) ABI", doctor(jm, *command))


def test_foretells_what_run_would_miss(jm, program):
    static = program("linger.c", "-static")
    text = doctor(jm, static)
    assert "statically linked" in text and f"jobmeter run -- {static}" in text
    text = doctor(jm, need("srun"), "-n", "8", "true")
    assert "ranks on other nodes" in text and "srun -n 8 jobmeter run -- true" in text
    assert f"srun {JOBMETER} run" in doctor(jm, need("srun"), "true", env={"PATH": "/usr/bin"})


def test_a_program_for_another_word_size(jm):
    image = bytearray(Path(need("true")).read_bytes())
    image[4] ^= 3
    (jm.folder / "other").write_bytes(image)
    (jm.folder / "other").chmod(0o755)
    assert "MPI calls: other is built for another word size" in doctor(jm, "./other")


def test_a_setuid_program_counts_only_if_it_changes_the_user(jm):
    need_root()
    if os.statvfs(jm.folder).f_flag & os.ST_NOSUID:
        pytest.skip("needs a file system that honours setuid")
    path = shutil.copy(need("true"), jm.folder / "raised")
    for owner in [0, 65534]:
        os.chown(path, owner, 0)
        os.chmod(path, 0o4700)
        assert ("MPI calls: raised is setuid" in doctor(jm, path)) == (owner != 0)
