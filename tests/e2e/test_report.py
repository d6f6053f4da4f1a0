"""report, jobs and compare, on real jobs."""

import csv
import io
import json
import os
import re
import signal
import sys
import unicodedata

import pytest
from harness import JOBMETER, ROOT, need, wait_for

SPIN = "import time\nwhile time.process_time() < {}: pass"


def check_screen(text):
    lines = text.splitlines()
    assert len(lines) <= 32, text
    for line in lines:
        assert sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in line) <= 80, line
        assert line.isprintable(), line


def check_time(report):
    assert min(report["time"].values()) >= 0
    assert sum(report["time"].values()) == pytest.approx(report["resources"]["wall_seconds"])


def run(jm, job, *command, flags=(), **options):
    return jm("run", "--quiet", "-j", job, *flags, "--", *command, **options)


def test_run_and_report_agree(jm):
    script = "jobmeter push files_total 4; jobmeter push loss 2.5 --gauge; sleep 1.2"
    report = jm.measure("sh", "-c", script, flags=["--param", "n=3"])
    text, _ = report.pop("_text"), report.pop("_stdout")
    assert report == jm.report(report["job"]["id"])
    assert text == jm("report").stdout
    check_screen(text)
    check_time(report)
    assert report["findings"] == []
    assert report["params"] == {"n": "3"}
    assert type(report["counters"]["files_total"]) is int
    assert re.search(r"^  files_total +4 in all", text, re.M)
    assert re.search(r"^  loss +last 2.5$", text, re.M)
    assert re.search(r"^  idle .*#", text, re.M)
    assert "I/O time is" in text
    assert "Nothing to fix" not in text


def test_compute_is_the_cpu_time_of_a_serial_job(jm):
    report = jm.measure(sys.executable, "-c", SPIN.format(1))
    check_time(report)
    assert report["time"]["compute"] == pytest.approx(report["resources"]["cpu_seconds"], abs=0.25)
    assert report["time"]["mpi"] == report["time"]["down"] == 0
    assert [rank["rank"] for rank in report["ranks"]] == [0]


@pytest.mark.parametrize(
    ("script", "status", "outcome", "words"),
    [
        ("exit 3", 3, {"state": "failed", "exit_code": 3}, "failed with exit code 3"),
        ("kill -KILL $$", None, {"state": "killed", "signal": 9}, "was killed by SIGKILL"),
    ],
)
def test_the_first_line_says_how_it_ended(jm, script, status, outcome, words):
    report = jm.measure("sh", "-c", script, status=status)
    assert {k: v for k, v in report["job"].items() if k in ("state", "exit_code", "signal")} == (
        outcome
    )
    assert words in report["_text"].splitlines()[0]


def test_a_running_job_can_be_read(jm):
    job = jm.spawn(JOBMETER, "run", "-j", "live", "--", "sleep", "60")
    try:
        wait_for(lambda: jm("report", "live", status=None).returncode == 0)
        assert jm.report("live")["job"]["state"] == "running"
        assert "has been running for" in jm("report").stdout
    finally:
        job.send_signal(signal.SIGTERM)
        job.communicate()
    assert jm.report("live")["job"]["signal"] == signal.SIGTERM


def test_an_id_used_again_continues_the_job(jm):
    run(jm, "again", "sh", "-c", "jobmeter push n_total 2; exit 1", status=1)
    run(jm, "other", "sleep", "0.3")
    run(jm, "again", "jobmeter", "push", "n_total", "5")
    report = jm.report()
    assert (report["job"]["id"], report["job"]["attempts"]) == ("again", 2)
    assert [attempt["state"] for attempt in report["attempts"]] == ["failed", "completed"]
    assert report["counters"]["n_total"] == 7
    assert report["time"]["down"] >= 0.3
    check_time(report)


@pytest.mark.parametrize(
    "job",
    ["-rf", "it's $(a) `b` *", "計算 " * 30 + "it's", "tab\tand\033[2J'\\" * 9, "x" * 200],
    ids=["dash", "shell", "wide", "control", "long"],
)
def test_the_last_line_can_be_pasted(jm, job):
    elsewhere = ["--state-dir", jm.folder / "another state"]
    text = jm("run", *elsewhere, "-j", job, "--", "true", "first").stderr
    run(jm, "later", "true", flags=elsewhere)
    check_screen(text)
    full = jm.execute(need("bash"), "-c", text.split("\nMore: ")[1]).stdout
    assert re.search(r"^Command +true first$", full, re.M)


def test_ranks_out_of_sight_come_with_a_command_to_paste(jm):
    srun = jm.folder / "srun"
    srun.write_text('#!/bin/sh\nprintf "%s\\n" "$@"; sleep 0.2\n')
    srun.chmod(0o755)
    words = ["./solver", "a b" * 40, *(f"--option-{i}" for i in range(12))]
    env = {"PATH": f"{jm.folder}:{jm.env['PATH']}"}
    report = jm.measure("srun", "-n", "8", *words, env=env)
    check_screen(report["_text"])
    check_time(report)
    assert "measured 0 of 8 ranks" in report["_text"].splitlines()[1]
    assert "idle" not in report["time"]
    command = re.search(r"run:\n((?:.*\\\n)*.*)", report["_text"])[1]
    pasted = jm.execute("sh", "-c", command, env=env).stdout.splitlines()
    assert pasted[-len(words) - 1 :] == ["--", *words]


@pytest.mark.parametrize("suffix", ["profile", "trace"])
def test_a_damaged_file_is_named(jm, suffix):
    run(jm, "torn", "jobmeter", "push", "n_total", "2")
    (victim,) = jm.state.glob(f"jobs/torn/*.{suffix}")
    run(jm, "torn", "jobmeter", "push", "kept_total", "5")
    os.truncate(victim, victim.stat().st_size // 2)
    report = jm.report("torn")
    assert report["counters"]["kept_total"] == 5
    assert [gap["file"] for gap in report["unchecked"] if "file" in gap] == [str(victim)]
    assert victim.name in jm("report", "torn").stdout
    assert "torn" in jm("jobs").stdout


def test_what_is_not_there_is_an_error(jm):
    assert "jobmeter run --" in jm("report", status=1).stderr
    assert json.loads(jm("jobs", "--json").stdout) == {"jobs": []}
    run(jm, "here", "true")
    for args in (["report", "gone"], ["compare", "here", "gone"]):
        done = jm(*args, status=1)
        assert done.stdout == ""
        assert '"gone"' in done.stderr
        assert "jobmeter jobs" in done.stderr
    for args in (["report", "--full", "--json"], ["jobs", "--csv", "--json"], ["compare", "here"]):
        jm(*args, status=2)


def test_jobs_are_listed_newest_first(jm):
    ids = ["plain", '=1+1,"x"\ny', "-" + "long" * 10]
    for job in ids:
        run(jm, job, "true")
    jobs = json.loads(jm("jobs", "--json").stdout)["jobs"]
    assert jobs == [jm.report(job)["job"] for job in reversed(ids)]
    text = jm("jobs").stdout
    check_screen(text)
    assert text.index(ids[2]) < text.index(ids[0])
    raw = jm("jobs", "--csv", text=False, errors=None).stdout.decode()
    assert raw.count("\r\n") == 4
    rows = list(csv.DictReader(io.StringIO(raw, newline="")))
    assert [row["id"] for row in rows] == ["'" + ids[2], "'" + ids[1], "plain"]
    assert float(rows[0]["wall_seconds"]) == jobs[0]["wall_seconds"]
    assert (rows[0]["exit_code"], rows[0]["signal"]) == ("0", "")


def test_compare_puts_the_largest_change_first(jm):
    push = "jobmeter push a_total {}; jobmeter push b_total {}"
    run(jm, "a", "sh", "-c", push.format(100, 2), flags=["--param", "n=1"])
    more = push.format(110, 8) + "; jobmeter push new_total 1; sleep 1"
    run(jm, "b", "sh", "-c", more, flags=["--param", "n=2"])
    comparison = json.loads(jm("compare", "a", "b", "--json").stdout)
    assert comparison["counters"] == [
        {"name": "b_total", "a": 2, "b": 8, "change": 6, "ratio": 4},
        {"name": "a_total", "a": 100, "b": 110, "change": 10, "ratio": 1.1},
        {"name": "new_total", "b": 1},
    ]
    assert comparison["params"] == [{"name": "n", "a": "1", "b": "2"}]
    changes = [abs(row.get("b", 0) - row.get("a", 0)) for row in comparison["time"]]
    assert changes == sorted(changes, reverse=True)
    text = jm("compare", "a", "b").stdout
    assert max(map(len, text.splitlines())) <= 80
    assert re.search(r"^  a_total +100 +110 +\+10 +\+10%$", text, re.M)
    assert re.search(r"^  new_total +- +1$", text, re.M)


@pytest.mark.slow
@pytest.mark.parametrize("inside", [False, True], ids=["around", "inside"])
@pytest.mark.alone
def test_uneven_ranks_show(jm, mpi, program, inside):
    ranks = [program("uneven_ranks.c", compiler=f"mpicc.{mpi.name}")]
    under = [JOBMETER, "run", "--"]
    done = jm.execute(*(mpi.launch(2) + under if inside else under + mpi.launch(2)), *ranks)
    check_screen(done.stderr)
    report = jm.report()
    check_time(report)
    waited = float(done.stdout)
    assert report["ranks"][0]["functions"]["MPI_Barrier"]["seconds"] == pytest.approx(
        waited, rel=0.1, abs=0.2
    )
    assert report["spread"]["most"]["rank"] == 1
    assert report["spread"]["most"]["compute_seconds"] == pytest.approx(1.5, abs=0.5)
    for use in ("compute", "mpi"):
        mean = sum(rank["time"][use] for rank in report["ranks"]) / 2
        assert report["time"][use] == pytest.approx(mean, abs=1e-4)
    assert "would have saved" in done.stderr.splitlines()[1]
    # On a busy machine a second finding takes that table's room on the screen.
    text = done.stderr if len(report["findings"]) == 1 else jm("report", "--full").stdout
    assert re.search(r"^  MPI_Barrier ", text, re.M)
    assert re.search(r"^ +1  \S+ .* [kMG]B$", jm("report", "--full").stdout, re.M)


def test_the_manual_names_every_member(jm):
    run(jm, "all", "jobmeter", "push", "g", "1", "--gauge", flags=["--param", "n=1"])
    run(jm, "all", "false", status=1)
    report = jm.report()
    manual = (ROOT / "docs" / "report.md").read_text()
    parts = [report, report["job"], report["resources"], report["time"], report["machine"]]
    parts += [report[name][0] for name in ("attempts", "steps", "ranks", "hosts")]
    assert [key for part in parts for key in part if not re.search(rf"`{key}\b", manual)] == []
