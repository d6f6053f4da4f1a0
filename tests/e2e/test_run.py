"""The job cannot tell that it runs under jobmeter."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import processes
import pytest
from harness import BUILD, JOBMETER, need, need_root, wait_for


def test_streams_are_the_jobs_own(jm):
    done = jm("run", "--quiet", "--", "sh", "-c", "cat; echo oops >&2", input="a\0b\udcff")
    assert (done.stdout, done.stderr) == ("a\0b\udcff", "oops\n")


def test_the_report_goes_to_standard_error(jm):
    done = jm("run", "echo", "--quiet")
    assert done.stdout == "--quiet\n"
    assert done.stderr.startswith("jobmeter: echo --quiet completed")


@pytest.mark.parametrize(("code", "state"), [(0, "completed"), (3, "failed"), (255, "failed")])
def test_exit_code_is_kept(jm, code, state):
    job = jm.measure("sh", "-c", f"exit {code}", status=code)["job"]
    assert (job["state"], job["exit_code"]) == (state, code)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSEGV, signal.SIGTERM, signal.SIGPIPE])
def test_run_dies_of_the_jobs_signal(jm, number):
    job = jm.measure("sh", "-c", f"kill -{number} $$", status=-number)["job"]
    assert (job["state"], job["signal"]) == ("killed", number)


def test_a_command_that_cannot_start(jm):
    assert jm("run", "--", "no-such", status=127).stderr == "jobmeter: no-such: command not found\n"
    jm("run", "--", "./no-such", status=127)
    (jm.folder / "data").write_text("echo from a script")
    assert "Permission denied" in jm("run", "--", "./data", status=126).stderr
    (jm.folder / "data").chmod(0o755)
    assert jm("run", "--", "./data").stdout == "from a script\n"


@pytest.mark.parametrize(
    "args",
    [[], ["--"], ["--nope", "true"], ["-j"], ["-e", "nope", "true"], ["--param", "n", "true"]],
)
def test_wrong_use(jm, args):
    assert "Usage: jobmeter run" in jm("run", *args, status=2).stderr


SELF_PORTRAIT = """
grep -E '^(Sig(Blk|Ign|Pnd)|ShdPnd|Umask|Cpus_allowed)' /proc/self/status
cat /proc/self/limits; ls /proc/self/fd; pwd; nice
env | grep -vE '^(JOBMETER_|LD_PRELOAD=|_=)' | sort
"""


@pytest.mark.uninstrumented
def test_the_job_inherits_what_it_would_have(jm):
    def odd_start():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])
        resource.setrlimit(resource.RLIMIT_NOFILE, (77, 500))
        os.umask(0o027)
        os.dup2(1, 9)
        os.close(0)

    job = ["bash", "-c", SELF_PORTRAIT]
    options = {"preexec_fn": odd_start, "close_fds": False}
    assert jm("run", "--", *job, **options).stdout == jm.execute(*job, **options).stdout


def test_an_ignored_sigchld_is_kept_and_loses_no_status(jm):
    job = "import signal as s; exit(7 if s.getsignal(s.SIGCHLD) == s.SIG_IGN else 1)"
    ignore = lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # noqa: E731
    jm("run", "--", sys.executable, "-c", job, status=7, preexec_fn=ignore)


def test_closed_standard_streams(jm):
    jm.execute("sh", "-c", "jobmeter run -- sh -c 'test ! -e /proc/$$/fd/2' <&- >&- 2>&-")
    assert jm.report()["job"]["state"] == "completed"


def test_the_reader_notices_when_the_job_closes_its_output(jm):
    job = jm.spawn(JOBMETER, "run", "sh", "-c", "exec >&-; read line", stdin=subprocess.PIPE)
    assert job.stdout.read() == ""
    assert job.poll() is None
    job.communicate("\n")
    assert job.returncode == 0


def test_a_closed_pipe_on_standard_error_keeps_the_status(jm):
    reader, writer = os.pipe()
    os.close(reader)
    jm("run", "--", "sh", "-c", "exit 5", stderr=writer, status=5)
    os.close(writer)


@pytest.mark.uninstrumented
def test_the_users_preload_is_kept(jm):
    job = ["sh", "-c", "echo $LD_PRELOAD; grep -c libanl /proc/$$/maps"]
    env = {"LD_PRELOAD": "libanl.so.1"}
    preload, mapped = jm("run", "--", *job, env=env).stdout.split()
    assert preload == f"{BUILD}/libjobmeter-mpi.so:libanl.so.1"
    assert int(mapped) > 0
    assert jm("run", "-e", "none", "--", *job, env=env).stdout.split()[0] == "libanl.so.1"


@pytest.mark.uninstrumented
def test_a_program_on_another_c_library_gets_no_preload(jm):
    # A library by musl's name is what tells such a program.
    jm.execute("cc", "-shared", "-x", "c", "/dev/null", "-o", "libc.musl-test.so.1")
    source = '#include <stdlib.h>\nint main(void) { return getenv("LD_PRELOAD") != 0; }'
    link = ["-L.", "-Wl,--no-as-needed,-rpath,$ORIGIN", "-l:libc.musl-test.so.1"]
    jm.execute("cc", "-x", "c", "-", "-o", "foreign", *link, input=source)
    assert "C library" in json.dumps(jm.measure("./foreign")["unchecked"])


def test_e_none_is_named_where_there_are_ranks(jm, mpi):
    report = jm.measure(*mpi.launch(2), "sleep", "0.3", flags=["-e", "none"])
    assert {"what": "MPI calls", "why": "turned off by -e none"} in report["unchecked"]
    assert "MPI" not in jm.measure("true", flags=["-e", "none"])["_text"]


def test_installed_under_a_path_with_a_space(jm):
    home = jm.folder / "my tools"
    home.mkdir()
    for name in ("jobmeter", "libjobmeter-mpi.so"):
        shutil.copy(BUILD / name, home)
    done = jm.execute(home / "jobmeter", "run", "-q", "grep", "libjobmeter-mpi", "/proc/self/maps")
    assert done.stderr == ""


def test_run_ends_with_the_job_and_leaves_only_the_jobs_own_daemon(jm):
    script = "sleep 60 >/dev/null 2>&1 & echo $!; read line"
    run = jm.spawn(JOBMETER, "run", "sh", "-c", script, stdin=subprocess.PIPE)
    daemon = int(run.stdout.readline())
    others = set(processes.tree(run.pid)) - {daemon}
    run.communicate("\n", timeout=30)
    assert all(processes.state(pid) is None for pid in others)
    assert not processes.has_ended(daemon)
    os.kill(daemon, signal.SIGKILL)
    assert list(jm.runtime.iterdir()) == []


def test_the_report_file_is_the_archives_report(jm):
    written = jm.measure("jobmeter", "push", "n", "2", flags=["--param", "mesh=a=b"])
    assert {k: v for k, v in written.items() if k[0] != "_"} == jm.report()
    assert "a=b" in json.dumps(written)


def test_the_report_can_go_to_a_stream(jm):
    with open(jm.folder / "out", "w") as out:
        jm("run", "--report", "/dev/stdout", "--", "echo", "first", stdout=out)
    first, _, report = (jm.folder / "out").read_text().partition("\n")
    assert (first, json.loads(report)["format"]) == ("first", 1)


def test_secrets_are_not_stored(jm):
    jm("run", "--", "true", "--api-key", "hunter2", "HF_TOKEN=hunter2", "ftp://me:hunter2@host/")
    stored = b"".join(p.read_bytes() for p in jm.state.rglob("*") if p.is_file())
    assert b"--api-key" in stored
    assert b"hunter2" not in stored


def test_a_running_job_has_a_report(jm):
    script = "jobmeter push n 4; read line"
    run = jm.spawn(JOBMETER, "run", "-j", "live", "sh", "-c", script, stdin=subprocess.PIPE)
    wait_for(lambda: '"n"' in jm("report", "live", "--json", status=None).stdout)
    assert jm.report("live")["job"]["state"] == "running"
    run.communicate("\n")


@pytest.mark.uninstrumented
def test_an_ordinary_user_with_no_settings(jm):
    need_root()
    user = 54321
    with tempfile.TemporaryDirectory() as home:
        for name in ("jobmeter", "libjobmeter-mpi.so"):
            shutil.copy(BUILD / name, home)
        os.chown(home, user, user)
        become = [need("setpriv"), f"--reuid={user}", f"--regid={user}", "--clear-groups"]
        become += ["env", "-i", f"HOME={home}", f"PATH=/root:{home}:/usr/bin:/bin", "jobmeter"]
        script = "head -c 3000000 /dev/zero >file; jobmeter push n 2"
        done = jm.execute(*become, "run", "--", "sh", "-c", script, cwd=home)
        assert "warning:" not in done.stderr
        report = json.loads(jm.execute(*become, "report", "--json", cwd=home).stdout)
        assert report["counters"]["n"] == 2
        assert report["resources"]["written_bytes"] == pytest.approx(3e6, rel=0.01)
        assert Path(home, ".local/state/jobmeter/jobs").is_dir()
        jm.execute(*become, "run", "--", "no-such", cwd=home, status=127)
    assert not Path(f"/dev/shm/jobmeter-{user}").exists()
