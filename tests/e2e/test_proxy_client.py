"""libproxyclient and proxy_run, which need no daemon."""

import os
import signal
import subprocess

import pytest
from harness import BUILD, PROGRAMS, need
from proxy_kit import PROXY_RUN, build_client


def test_processes_add_up_and_keep_each_others_gauges(jm, program):
    client = build_client(program)
    done = jm.execute(PROXY_RUN, "-j", "a.b", "--", "sh", "-c", f"{client} 2; {client} 1")
    assert done.stdout == done.stderr == ""
    report = jm.report("a.b")
    counted = {k: v for k, v in report["counters"].items() if not k.startswith("jobmeter_")}
    assert counted == {"items": 3, "_2_odd_name": 2, "has_started": 2, "has_finished": 2}
    assert report["gauges"]["level"] == {"last": 1, "min": 1, "max": 6, "avg": 3}


def test_a_killed_client_loses_nothing_and_its_job_ends(jm, program):
    jm.execute(PROXY_RUN, "--", build_client(program), 7, "kill", status=-signal.SIGKILL)
    report = jm.report()
    assert report["job"]["state"] == "killed"
    assert report["counters"]["items"] == 7 and "has_finished" not in report["counters"]


def test_both_libraries_share_one_segment_and_start_no_thread(jm, program):
    jm.runtime.mkdir()
    client = build_client(program, with_jobmeter=True)
    with jm.spawn(client, 1, "wait", stdin=subprocess.PIPE) as process:
        assert process.stdout.readline() == "counted\n"
        assert len(list(jm.runtime.rglob("*.segment"))) == 1
        assert len(os.listdir(f"/proc/{process.pid}/task")) == 1
    assert jm.measure(client, 1)["counters"]["items"] == 101


def test_with_nobody_reading_it_runs_and_leaves_nothing(jm, program):
    assert jm.execute(build_client(program), 1).stderr == ""
    assert list(jm.folder.iterdir()) == []


def test_installed_and_moved(jm):
    jm.execute(need("cmake"), "--install", BUILD, "--prefix", jm.folder / "installed")
    prefix = (jm.folder / "installed").rename(jm.folder / "moved")
    (pc,) = prefix.rglob("proxyclient.pc")
    ask = [need("pkg-config"), "--cflags", "--libs", "proxyclient"]
    flags = jm.execute(*ask, env={"PKG_CONFIG_PATH": str(pc.parent)}).stdout.split()
    jm.execute(need("cc"), "-Wall", "-pedantic", "-Werror", PROGRAMS / "proxy_client.c", *flags)
    jm.execute(prefix / "bin/proxy_run", "--", "./a.out", 5)
    assert jm.report()["counters"]["items"] == 5


@pytest.mark.parametrize(
    ("flags", "env", "job"),
    [
        (["--jobid=flag"], {"PROXY_JOB_ID": "no", "JOBMETER_JOB": "no"}, "flag"),
        ([], {"PROXY_JOB_ID": "../mine", "SLURM_JOB_ID": "7", "PMIX_ID": "no.0"}, "../mine"),
        ([], {"SLURM_JOBID": "7", "PMIX_ID": "no.0"}, "7"),
        ([], {"PMIX_ID": "4242.3"}, "4242"),
    ],
)
def test_job_ids(jm, flags, env, job):
    jm.execute(PROXY_RUN, *flags, "--", "true", env=env)
    assert jm.report()["job"]["id"] == job


def test_the_command_keeps_its_words_status_and_variables(jm):
    script = "echo $PROXY_PATH $PROXY_PERIOD $METRIC_PROXY_LAUNCHER_PPID; exit 3"
    flags = ["-u", "/no/socket", "-S", "250"]
    done = jm.execute(PROXY_RUN, *flags, "--", "sh", "-c", script, "--n", "5", status=3)
    assert done.stdout == f"/no/socket 250 {os.getpid()}\n"
    assert jm.report()["job"]["command"] == f"sh -c '{script}' --n 5"


@pytest.mark.uninstrumented
@pytest.mark.parametrize(
    ("flags", "wrapped"), [([], True), (["-e", "strace,mpi"], True), (["-e", "strace"], False)]
)
def test_exporters_add_to_the_users_preload(jm, flags, wrapped):
    env = {"LD_PRELOAD": "libm.so.6"}
    preload = jm.execute(PROXY_RUN, *flags, "--", "printenv", "LD_PRELOAD", env=env).stdout
    assert preload.endswith("libm.so.6\n") and ("libjobmeter-mpi" in preload) == wrapped


def test_listing_and_misuse(jm):
    assert jm.execute(PROXY_RUN, "-l").stdout == " - mpi\n - strace\n"
    assert "no command" in jm.execute(PROXY_RUN, "-j", "x", status=1).stderr
    assert "not cuda" in jm.execute(PROXY_RUN, "-e", "cuda", "--", "true", status=1).stderr
    assert "not soon" in jm.execute(PROXY_RUN, "-S", "soon", "--", "true", status=2).stderr
    assert "--what" in jm.execute(PROXY_RUN, "--what", "--", "true", status=2).stderr
    assert not jm.state.exists()
    assert "not counted" in jm.execute(PROXY_RUN, "-e", "finstrument", "--", "true").stderr
