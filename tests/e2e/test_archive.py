"""The archive through the real commands: odd ids, damage, stored fixtures and `prune`."""

import json
import os
import random
import shutil
import stat
import subprocess
import time

import pytest
from harness import JOBMETER, ROOT, need, wait_for

FIXTURE = ROOT / "tests" / "fixtures" / "archive-1"
DAY = 86400


def record(body):
    """A line of a profile, with its checksum worked out apart from the product's code."""

    def mix(state, word):
        state = (state ^ word) * 0x9E3779B97F4A7C15 % 2**64
        return state ^ state >> 29

    data = body.encode()
    state = mix(0x2545F4914F6CDD1D, len(data))
    for at in range(0, len(data) + 1, 8):
        state = mix(state, int.from_bytes(data[at : at + 8], "little"))
    return f"@{mix(state, 0) % 2**32:08x} {body}\n"


def plant(jm, job, days_ago, version=1):
    """Writes a finished job by the documented format, and returns its folder."""
    end = time.time() - days_ago * DAY
    lines = [
        f"jobmeter-profile\tversion={version}",
        f"job\tid={job}\tattempt=1",
        f"part\tnode=n01\tstart_time={end - 5}\tbeat_time={end}",
        f"run\tpid=1\tstart_time={end - 5}\tend_time={end}\tend=exited",
        f"end\tversion={version}\trecords=3",
    ]
    folder = jm.state / "jobs" / job
    folder.mkdir(parents=True)
    (folder / "00000000000000aa.n01.0123abcd.profile").write_text("".join(map(record, lines)))
    return folder


def folders(jm):
    return sorted(os.listdir(jm.state / "jobs"))


def listed(jm):
    jobs = json.loads(jm("jobs", "--json").stdout)
    return [job["id"] for job in (jobs["jobs"] if isinstance(jobs, dict) else jobs)]


def without_privilege():
    """A prefix under which permissions bind root too."""
    return [need("setpriv"), "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []


@pytest.fixture
def stored(jm):
    """The profile of a copy of the fixture."""
    shutil.copytree(FIXTURE, jm.state)
    (profile,) = jm.state.glob("jobs/*/*.profile")
    return profile


@pytest.mark.parametrize(
    "job",
    ["..", "../../out", "/", "-n", "a\nb\x1b[2J", "caf\u00e9 %41", "x" * 5000, "\udcff\udcfe"],
    ids=["dots", "escape", "slash", "dash", "controls", "percent", "long", "not-utf8"],
)
def test_any_text_is_a_job_id(jm, job):
    jm("run", "--quiet", "--", "sh", "-c", "exit 3", env={"JOBMETER_JOB": job}, status=3)
    shown = os.fsencode(job).decode(errors="replace")
    assert jm.report(job)["job"]["exit_code"] == 3
    assert jm.report()["job"]["id"] == shown
    assert listed(jm) == [shown]
    assert {p.parent.parent for p in jm.folder.rglob("*.trace")} == {jm.state / "jobs"}
    output = jm("prune", "--older-than", "0s").stdout
    assert len(output.splitlines()) == 2 and "\x1b" not in output
    assert folders(jm) == []


def test_long_ids_that_differ_only_at_the_end_are_two_jobs(jm):
    jobs = ["x" * 300 + end for end in "ab"]
    for job in jobs:
        jm("run", "--quiet", "-j", job, "--", "true")
    assert sorted(listed(jm)) == jobs


def test_a_new_state_folder_is_private_and_the_rest_follows_the_umask(jm):
    assert jm("run", "--quiet", "-j", "j", "--", "true", umask=0o027).stderr == ""
    (profile,) = jm.state.glob("jobs/j/*.profile")
    modes = [stat.S_IMODE(p.stat().st_mode) for p in (jm.state, profile.parent, profile)]
    assert modes == [0o700, 0o750, 0o640]


def check_facts(report):
    job = report["job"]
    assert (job["id"], job["state"], job["exit_code"]) == ("fixture", "completed", 0)
    assert (job["command"], job["hosts"], job["size"]) == ("mpirun -np 2 ./ring", ["n01"], 2)
    assert sum(report["time"].values()) == pytest.approx(report["resources"]["wall_seconds"], 1e-3)


def damage_of(report, profile):
    return [gap["why"] for gap in report.get("unchecked", []) if profile.name in str(gap)]


def test_the_archive_of_version_1_opens(jm, stored):
    report = jm.report("fixture")
    check_facts(report)
    assert damage_of(report, stored) == []
    assert report["counters"]["laps_total"] == 60
    assert report["counters"]['jobmeter_mpi_calls_total{function="MPI_Allreduce"}'] == 60
    assert report["counters"]['jobmeter_mpi_bytes_total{function="MPI_Allreduce"}'] == 480
    assert report["gauges"]["residual"]["last"] == 0.25
    assert [rank["rank"] for rank in report["ranks"]] == [0, 1]
    trace = json.loads(jm("trace", "--json", "--metric", "laps_total", "fixture").stdout)
    assert len(trace["points"]) >= 3


def test_a_profile_saved_on_windows_reads_the_same(jm, stored):
    clean = jm.report()
    stored.write_bytes(b"\xef\xbb\xbf" + stored.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert jm.report() == clean


def test_a_scribbled_line_is_named_and_costs_only_its_series(jm, stored):
    clean = jm.report()
    text = stored.read_text()
    line = text[: text.index("key=laps_total")].count("\n") + 1
    stored.write_text(text.replace("key=laps_total", "key=caps_total"))
    report = jm.report()
    assert damage_of(report, stored) == [f"damaged at line {line}"]
    del clean["counters"]["laps_total"], clean["unchecked"], report["unchecked"]
    assert report == clean
    assert stored.name in jm("report").stdout


@pytest.mark.parametrize("harm", ["zeroes", "noise", "cut"])
def test_the_job_survives_a_lost_block_anywhere(jm, stored, harm):
    clean, whole = jm.report(), stored.read_bytes()
    noise = random.Random(1).randbytes(4096)
    for at in range(len(whole) // 3 if harm == "cut" else 0, len(whole) - 1, len(whole) // 12):
        block = {"zeroes": bytes(4096), "noise": noise, "cut": b""}[harm]
        stored.write_bytes(whole[:at] + block + (whole[at + 4096 :] if block else b""))
        report = jm.report("fixture")
        check_facts(report)
        assert len(damage_of(report, stored)) == 1
        assert report.get("counters", {}).items() <= clean["counters"].items()


@pytest.mark.parametrize("size", [0, 20, 150, 400, 700])
def test_a_job_with_next_to_nothing_left_is_named_and_hides_no_other(jm, stored, size):
    plant(jm, "other", 1)
    os.truncate(stored, size)
    done = jm("report", "fixture", status=None)
    assert done.returncode in (0, 1) and stored.name in done.stdout + done.stderr
    assert sorted(listed(jm)) == ["fixture", "other"]


def test_an_unreadable_profile_is_named_and_costs_only_its_part(jm):
    for name in ("a_total", "b_total"):
        jm("run", "--quiet", "-j", "j", "--", JOBMETER, "push", name, "2")
    (profile,) = (p for p in jm.state.glob("jobs/j/*.profile") if "a_total" in p.read_text())
    profile.chmod(0)
    report = json.loads(jm.execute(*without_privilege(), JOBMETER, "report", "--json").stdout)
    assert report["counters"]["b_total"] == 2 and "a_total" not in report["counters"]
    assert profile.name in json.dumps(report["unchecked"])
    assert "Permission denied" in json.dumps(report["unchecked"])


def test_a_newer_profile_is_named_and_left_alone(jm):
    (profile,) = plant(jm, "future", 100, version=2).iterdir()
    before = profile.read_bytes()
    done = jm("report", "future", status=None)
    assert "newer jobmeter" in " ".join((done.stdout + done.stderr).split())
    assert "newer jobmeter" in jm("prune", "--older-than", "0s").stderr
    assert profile.read_bytes() == before


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("a.events", '{"jobmeter_events":VERSION}'),
        ("a.checkpoints", '{"jobmeter_checkpoints": VERSION}'),
        ("a.hang", "jobmeter-hang VERSION"),
    ],
)
def test_prune_keeps_a_job_with_any_newer_file(jm, name, start):
    for version in "12":
        (plant(jm, version, 100) / name).write_text(start.replace("VERSION", version) + "\n")
    assert "job 2 is kept: a newer jobmeter" in jm("prune").stderr
    assert folders(jm) == ["2"]


def test_prune_waits_for_a_root_to_finish_with_a_job(jm):
    (profile,) = plant(jm, "relayed", 100).iterdir()
    summary = profile.rename(profile.with_suffix(".summary"))
    jm("prune")
    assert folders(jm) == ["relayed"]
    os.utime(summary, (time.time() - 60,) * 2)
    jm("prune")
    assert folders(jm) == []


def test_prune_goes_by_recorded_age_and_defaults_to_30_days(jm):
    for job, days in {"old": 31, "month": 29, "week": 7.01, "new": 0.05, "ahead": -1}.items():
        plant(jm, job, days)
    assert "Removed old (" in jm("prune").stdout
    assert folders(jm) == ["ahead", "month", "new", "week"]
    assert "Removed 2 of 4 jobs" in jm("prune", "--older-than", "7d").stdout
    jm("prune", "--older-than", "1h30m")
    assert folders(jm) == ["ahead", "new"]
    jm("prune", "--older-than=0s")
    assert folders(jm) == []


def test_a_dry_run_removes_nothing_and_foretells_the_space(jm):
    folder = plant(jm, "old", 40)
    (folder / "a.trace").write_bytes(os.urandom(3_200_000))
    used = int(subprocess.check_output(["du", "-sB1", folder]).split()[0])
    foretold = jm("prune", "--dry-run").stdout
    assert f"Would remove old ({used / 1e6:.1f} MB)" in foretold
    assert len(list(folder.iterdir())) == 2
    assert jm("prune").stdout == foretold.replace("Would remove", "Removed")
    assert not folder.exists()


def test_prune_of_no_archive_makes_none(jm):
    assert "Removed 0 of 0 jobs" in jm("prune").stdout
    assert not jm.state.exists()


@pytest.mark.parametrize("age", ["7", "-1d", "soon", "1M"])
def test_a_bad_duration_is_wrong_use(jm, age):
    plant(jm, "old", 400)
    assert f'"{age}"' in jm("prune", "--older-than", age, status=2).stderr
    assert folders(jm) == ["old"]


def test_a_ruined_job_is_as_old_as_its_files(jm):
    for job, days in {"old": 40, "new": 1}.items():
        (profile,) = plant(jm, job, 400).iterdir()
        profile.write_bytes(bytes(100))
        os.utime(profile, (time.time() - days * DAY,) * 2)
    jm("prune")
    assert folders(jm) == ["new"]


def test_prune_keeps_a_running_job_until_it_ends(jm):
    command = (JOBMETER, "run", "-j", "live", "--", "cat")
    with jm.spawn(*command, stdin=subprocess.PIPE) as run:
        wait_for(lambda: list(jm.state.glob("jobs/live/*.profile")))
        assert "1 still running" in jm("prune", "--older-than", "0s").stdout
        assert folders(jm) == ["live"]
        run.communicate("")
    jm("prune", "--older-than", "0s")
    assert folders(jm) == []


def test_prune_follows_no_link_and_spares_what_is_no_job(jm):
    outside = jm.folder / "outside"
    plant(jm, "moved", 40).rename(outside)
    (jm.state / "jobs" / "moved").symlink_to(outside)
    folder = plant(jm, "old", 40)
    (folder / "deep").mkdir()
    (folder / "deep" / "link").symlink_to(outside)
    (folder / "a.trace").symlink_to(next(outside.iterdir()))
    os.mkfifo(folder / "fifo")
    (jm.state / "jobs" / "notes").mkdir()
    (jm.state / "jobs" / "notes" / "README").touch()
    jm("prune")
    assert folders(jm) == ["notes"]
    assert len(list(outside.iterdir())) == 1


def test_a_job_that_cannot_be_removed_stays_whole_and_the_others_go(jm):
    plant(jm, "locked", 50).chmod(0o555)
    plant(jm, "old", 40)
    done = jm.execute(*without_privilege(), JOBMETER, "prune", status=1)
    assert "jobs/locked: Permission denied" in done.stderr
    assert folders(jm) == listed(jm) == ["locked"]


def test_a_half_removed_job_is_gone_and_the_next_prune_finishes(jm):
    inner = plant(jm, "old", 40) / "inner"
    inner.mkdir()
    (inner / "file").touch()
    inner.chmod(0o555)
    done = jm.execute(*without_privilege(), JOBMETER, "prune", status=1)
    assert "inner/file: Permission denied" in done.stderr
    assert listed(jm) == []
    (left,) = jm.state.glob("jobs/.pruned-*/inner")
    left.chmod(0o755)
    jm("prune")
    assert folders(jm) == []
