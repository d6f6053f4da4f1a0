"""`jobmeter goodput`, and goodput in reports, lists and comparisons."""

import json
import re
import signal
import subprocess
import time
from datetime import UTC, datetime

import pytest
from harness import ROOT, wait_for

CASES = ROOT / "tests" / "goodput" / "cases"
NAMES = sorted(path.stem for path in CASES.glob("*.jsonl"))
START = 1_700_000_000
NINE = {
    *("goodput_time", "badput_time", "total_elapsed_time", "interval_goodput", "interval_badput"),
    *("disruptions", "step_time_deviation", "performance", "max_productive_steps"),
}


def goodput(jm, *args, **options):
    return json.loads(jm("goodput", *args, "--json", **options).stdout)


def expected(name):
    return json.loads((CASES / f"{name}.expected.json").read_text())


def assert_truth(got, truth):
    for key, value in truth.items():
        assert got[key] == pytest.approx(value, abs=0.001), key


def assert_one_screen(text):
    lines = text.splitlines()
    assert len(lines) <= 32 and max(map(len, lines)) <= 80, text


def bars(text):
    """The breakdown, as {row: percent}."""
    rows = re.findall(
        r"^  (\S.*?)  +\S+(?: m?s)? +<?([\d.]+)%  [#.]+(?:  \(see .*)?$", text, re.MULTILINE
    )
    return {name: float(share) for name, share in rows}


def as_lines(*entries):
    return "".join(json.dumps(entry) + "\n" for entry in entries)


def steps(numbers, start, seconds=1):
    return [
        {"step_count": n, "step_start_time": start + i * seconds} for i, n in enumerate(numbers)
    ]


def archive(jm, job, text):
    """Makes a job that has events and no profile."""
    folder = jm.state / "jobs" / job
    folder.mkdir(parents=True)
    (folder / "a.events").write_text('{"jobmeter_events":1}\n' + text)


def archive_case(jm, name):
    archive(jm, name, (CASES / f"{name}.jsonl").read_text())


def last_values(report):
    return {key: gauge["last"] for key, gauge in report["gauges"].items()}


@pytest.fixture
def trainer(program):
    return program("resumable.c", client=True)


@pytest.mark.parametrize("name", NAMES)
def test_every_case_gives_its_truth(jm, name):
    log, case = CASES / f"{name}.jsonl", expected(name)
    assert_truth(goodput(jm, log), case["truth"])
    if interval := case.get("interval"):
        window = ("--from", interval["from"], "--to", interval["to"])
        assert_truth(goodput(jm, log, *window), interval["truth"])
    text = jm("goodput", log).stdout
    assert_one_screen(text)
    assert sum(bars(text).values()) == pytest.approx(100, abs=0.5)
    assert bars(text)["training"] == pytest.approx(case["truth"]["goodput_percent"], abs=0.051)

    archive_case(jm, name)
    report = jm.report(name)
    assert_truth(report["goodput"], case["truth"])
    assert report["goodput"] == goodput(jm, name)
    text = jm("report", name).stdout
    assert_one_screen(text)
    assert sum(bars(text).values()) == pytest.approx(100, abs=0.5)


def test_a_window_is_the_interval_before_the_end(jm):
    log = CASES / "one_disruption.jsonl"
    end = goodput(jm, log)["end_time"]
    start = datetime.fromtimestamp(end - 90, UTC).isoformat()
    window = goodput(jm, log, "--window", "90s")
    assert window["elapsed_seconds"] == 90
    assert_truth(goodput(jm, log, "--from", start), {"badput_seconds": window["badput_seconds"]})
    assert goodput(jm, log, "--window", "1m", "--to", end - 30)["start_time"] == end - 90


def test_an_interval_outside_the_run_has_no_percentage(jm):
    done = jm("goodput", CASES / "clean.jsonl", "--from", 1, "--to", 2, "--json")
    assert "outside the run" in done.stderr
    assert "goodput_percent" not in json.loads(done.stdout)


def test_standard_input_and_an_ideal_step(jm):
    log = as_lines({"job_start_time": START}, *steps(range(9), START, 3))
    got = goodput(jm, "-", "--ideal-step", "2s", input=log)
    assert (got["ideal_step_seconds"], got["step_time_deviation_seconds"]) == (2, 1)


def test_one_job_of_several(jm):
    log = (CASES / "clean.jsonl").read_text() + (CASES / "evals.jsonl").read_text()
    got = goodput(jm, "-", "--job-name", "evals", input=log)
    assert_truth(got, expected("evals")["truth"])
    assert got["custom_seconds"] == {"EVAL": 60, "SDC_CHECK": 60}


def test_damaged_lines_are_named_and_counted(jm):
    lines = (CASES / "clean.jsonl").read_text().splitlines(keepends=True)
    log = "".join([*lines[:20], *['{"step_count": oops\n'] * 25, *lines[20:], '{"step_co'])
    done = jm("goodput", "-", "--json", input=log)
    assert re.findall(r"line (\d+)", done.stderr) == [str(n) for n in range(21, 31)]
    assert "15 more damaged lines" in done.stderr
    assert_truth(json.loads(done.stdout), expected("clean")["truth"] | {"damaged_lines": 25})

    archive(jm, "torn", log)
    report = jm.report("torn")
    assert report["goodput"]["damaged_lines"] == 25
    assert "line 22" in report["unchecked"][0]["why"] and len(report["unchecked"]) == 5
    assert_one_screen(jm("report", "torn").stdout)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--from", "yesterday"], "--from"),
        (["--window", "5"], "--window"),
        (["--window", "0"], "longer than 0"),
        (["--from", "2", "--to", "1"], "before --to"),
        (["--from", "1", "--window", "1h"], "either"),
        (["--pattern", "(step"], "pattern"),
    ],
)
def test_wrong_use(jm, flags, message):
    done = jm("goodput", CASES / "clean.jsonl", *flags, status=2)
    assert message in done.stderr.splitlines()[0] and not done.stdout


def test_nothing_to_read(jm):
    assert "no jobs" in jm("goodput", status=1).stderr
    assert 'no file "absent", and no such job' in jm("goodput", "absent", status=1).stderr
    assert "tried" in jm("goodput", "-", input="hello\n", status=1).stderr
    report = jm.measure("true", flags=["-j", "plain"])
    assert "goodput" not in report and "progress" not in report
    assert "logged no training steps" in jm("goodput", "plain", status=1).stderr


def test_what_a_log_cannot_show_is_unknown(jm):
    line = " iteration {:8}/     100 | elapsed time per iteration (ms): 2000.0 | lm loss: 9.1 |\n"
    log = "".join(line.format(n) for n in range(1, 11))
    got = goodput(jm, "-", input=log)
    assert "data_loading_sync" in got["unknown"]
    assert not set(got["unknown"]) & set(got["badput_seconds"])
    assert len(got["unknown"]) + len(got["badput_seconds"]) == 10
    assert "start_time" not in got and got["progress"]["total_steps"] == 100
    text = jm("goodput", "-", input=log).stdout
    assert "Goodput 100%, as far as the log shows" in text
    restarted = log + "".join(line.format(n) for n in range(6, 16))
    assert "Goodput at most 75%" in jm("goodput", "-", input=restarted).stdout
    assert re.search("Unknown:.*waiting for data", text, re.DOTALL)
    assert "no dates" in jm("goodput", "-", "--from", 5, input=log, status=1).stderr


def test_a_log_without_times_has_steps_and_no_percentage(jm):
    history = [{"step": n, "loss": 1.0} for n in (10, 20, 30)]
    history.append({"step": 30, "train_runtime": 90.5})
    log = json.dumps({"global_step": 30, "log_history": history, "max_steps": 120}, indent=2)
    got = goodput(jm, "-", input=log)
    assert got["progress"] == {"step": 30, "total_steps": 120, "percent": 25}
    assert "goodput_percent" in got["unknown"] and got["runtime_seconds"] == 90.5
    assert not {"goodput_percent", "elapsed_seconds", "badput_seconds"} & set(got)
    assert "Goodput is unknown" in jm("goodput", "-", input=log).stdout


def test_names_stay_text(jm):
    entries = [{"job_start_time": START}, *steps(range(40), START, 10)]
    for i in range(30):
        kind = {"custom_badput_event_type": f'\x1b[2J"{i}\n' + "é" * 100}
        entries.append(kind | {"custom_badput_event_start_time": START + 10 * i + 1})
        entries.append(kind | {"custom_badput_event_end_time": START + 10 * i + 6})
    archive(jm, "odd", as_lines(*entries))
    for command in ("goodput", "report"):
        text = jm(command, "odd").stdout
        assert_one_screen(text)
        assert "\x1b" not in text and "other phases" in text
    assert sum('\\"7\\n' in key for key in jm.report("odd")["gauges"]) == 5


def test_the_series(jm):
    archive_case(jm, "evals")
    report = jm.report("evals")
    gauges = last_values(report)
    assert {key.partition("{")[0] for key in gauges} == NINE
    of = '{accelerator_type="UNKNOWN"'
    assert gauges[f'goodput_time{of},goodput_source="TOTAL"}}'] == 120
    assert gauges[f'badput_time{of},badput_source="CUSTOM_BADPUT_EVENTS.EVAL"}}'] == 60
    assert gauges[f'badput_time{of},badput_source="TPU_INITIALIZATION"}}'] == 12
    assert gauges[f'total_elapsed_time{of},window_type="cumulative"}}'] == 310
    assert gauges[f'disruptions{of},window_type="cumulative"}}'] == 0
    assert gauges[f"max_productive_steps{of}}}"] == 59
    assert gauges["performance"] == 2
    assert report["counters"] == {"jobmeter_goodput_seconds_total": 120} | {
        f'jobmeter_badput_seconds_total{{source="{source}"}}': seconds
        for source, seconds in expected("evals")["truth"]["badput_seconds"].items()
    }
    assert "Your metrics" not in jm("report", "evals").stdout


def test_elastic_time_is_in_the_series_once(jm):
    archive_case(jm, "elastic_slice_down")
    report = jm.report("elastic_slice_down")
    times = {k: v for k, v in last_values(report).items() if re.match("(good|bad)put_time", k)}
    assert any("ELASTIC_SLICE_DOWN" in key for key in times)
    assert sum(times.values()) == pytest.approx(report["goodput"]["elapsed_seconds"])


def test_rolling_windows(jm):
    begin, end = START + 3600, START + 7200
    entries = [{"job_start_time": START}, *steps(range(60), begin, 60), {"job_end_time": end}]
    archive(jm, "late", as_lines(*entries))
    gauges = last_values(jm.report("late"))
    for seconds, percent in {3600: 100, 86400: 50, 259200: 50, 432000: 50}.items():
        window = {k: v for k, v in gauges.items() if f'rolling_window_size="{seconds}"' in k}
        assert [v for k, v in window.items() if k.startswith("interval_goodput")] == [percent]
        assert sum(window.values()) == pytest.approx(100)


def test_a_users_gauge_named_performance_stays_theirs(jm, trainer):
    report = jm.measure("sh", "-c", f"jobmeter push performance 7 --gauge; {trainer} 0 5 -1")
    assert report["gauges"]["performance"]["max"] == report["gauges"]["performance"]["min"] == 7
    assert re.search(r"Your metrics\n  performance +last 7\n\n", report["_text"])


def test_a_job_that_was_killed_and_resumed(jm, trainer):
    for first, die in [(0, 7), (5, 13), (10, 16)]:
        jm("run", "-j", "gpt", "--", trainer, first, 20, die, status=-signal.SIGKILL)
    report = jm.measure(trainer, 15, 20, -1, flags=["-j", "gpt"])
    got, text = report["goodput"], report["_text"]
    assert got == goodput(jm) == goodput(jm, "gpt")
    assert (got["disruptions"], got["max_productive_step"]) == (3, 19)
    assert [attempt["redone_steps"] for attempt in got["attempts"]] == [3, 4, 2, 0]
    accounted = got["productive_seconds"] + sum(got["badput_seconds"].values())
    assert accounted == pytest.approx(report["resources"]["wall_seconds"], abs=0.001)
    assert report["progress"] == {"step": 19}

    assert_one_screen(text)
    assert "(20 steps" in text.splitlines()[0]
    assert text.splitlines()[1].startswith("Goodput ")
    assert {"training", "steps redone", "waiting to restart", "4 checkpoints"} <= set(bars(text))
    assert "1 earlier attempt, with 3 steps redone" in text
    assert re.search(r"Attempt 2 .* steps 5-13 +SIGKILL, 4 redone\n", text)
    assert re.search(r"Attempt 4 .* steps 15-19 +completed\n", text)
    assert "\nMachine  " in text and "\nCPU  " in text and " -j " not in text
    full = jm("report", "gpt", "--full").stdout
    assert "Attempt 1 " in full and "Where the machine's time went" in full


def test_a_start_in_mid_training_suggests_a_name(jm, trainer):
    text = " ".join(jm.measure(trainer, 500, 503, -1)["_text"].split())
    assert "resumed at step 500" in text and "jobmeter run -j NAME" in text


@pytest.mark.parametrize("every", [1, 2, 10])
@pytest.mark.parametrize("before", [0, 500])
def test_only_a_resumed_log_is_said_to_be(jm, every, before):
    numbers = range(before + every, before + 101, every)
    text = "".join(f"{START + 2 * n} step {n}\n" for n in numbers)
    (jm.folder / "train.log").write_text(text)
    assert goodput(jm, "train.log").get("starts_mid_training", False) == (before > 0)


def test_the_best_step_so_far_is_no_restart(jm):
    lines = [f"{START + 2 * n} step {n} loss 1\n" for n in range(1, 101)]
    lines.insert(50, f"{START + 101} Best so far: step 20 loss 0.3\n")
    (jm.folder / "train.log").write_text("".join(lines))
    got = goodput(jm, "train.log")
    assert (got["disruptions"], got["goodput_percent"]) == (0, 100)


def test_a_job_that_is_dead_has_no_eta(jm):
    entries = [{"job_start_time": START}, {"total_steps": 100, "time": START}]
    text = as_lines(*entries, *steps(range(50), START))
    archive(jm, "dead", text)
    report = jm.report("dead")
    assert report["job"]["state"] == "killed" and "eta_seconds" not in report["progress"]
    assert goodput(jm, "dead") == report["goodput"]
    (jm.folder / "growing.jsonl").write_text(text)
    assert goodput(jm, "growing.jsonl")["progress"]["eta_seconds"] == 51


def test_attempts_outside_run_are_explained(jm, trainer):
    archive(jm, "mixed", as_lines({"job_start_time": START}, *steps(range(9), START)))
    report = jm.measure(trainer, 5, 12, -1, flags=["-j", "mixed"])
    assert (report["job"]["attempts"], len(report["goodput"]["attempts"])) == (1, 2)
    assert "or outside jobmeter run" in " ".join(report["_text"].split())


def test_unknown_step_numbers_are_said(jm):
    entries = [{"job_start_time": START}, *steps(range(5), START), {"job_start_time": START + 9}]
    entries += [{"steps_unknown": True, "time": START + 9}, *steps(range(5), START + 10)]
    archive(jm, "blind", as_lines(*entries))
    assert goodput(jm, "blind")["steps_unknown"] is True
    assert "could not know which step" in jm("report", "blind").stdout


def test_a_resume_from_an_unknown_step_is_given_no_number(jm):
    entries = [{"job_start_time": START}, {"steps_unknown": True, "time": START}]
    archive(jm, "blind", as_lines(*entries, *steps(range(5), START + 1)))
    text = " ".join(jm("report", "blind").stdout.split())
    assert "Training resumed from a checkpoint" in text and "-j NAME" in text


def test_a_job_recorded_outside_run(jm, trainer):
    jm("run", "-j", "older", "--", "true")
    jm.execute(trainer, 0, 5, -1, env={"JOBMETER_JOB": "bare"})
    report = jm.report()
    assert (report["job"]["id"], report["job"]["state"]) == ("bare", "completed")
    listed = json.loads(jm("jobs", "--json").stdout)["jobs"]
    assert [job["id"] for job in listed] == ["bare", "older"] and listed[0] == report["job"]
    assert jm("report").stdout.startswith("jobmeter: bare completed in ")
    (jm.folder / "bare").mkdir()
    assert goodput(jm, "bare") == report["goodput"]


def test_a_long_job_is_listed_from_the_ends_of_its_log(jm):
    entries = [{"job_start_time": START}, *steps(range(20000), START)]
    archive(jm, "long", as_lines(*entries, {"job_end_time": START + 20000}))
    (listed,) = json.loads(jm("jobs", "--json").stdout)["jobs"]
    assert listed == jm.report("long")["job"] and listed["wall_seconds"] == 20000


def test_a_running_job_tells_its_progress(jm):
    with jm.spawn("jobmeter", "run", "-j", "live", "--", "cat", stdin=subprocess.PIPE) as run:
        wait_for(lambda: list(jm.state.glob("jobs/live/*.profile")))
        entries = [{"total_steps": 10**6, "time": time.time()}]
        entries += steps(range(20), time.time(), 0.01)
        time.sleep(0.2)
        (profile,) = jm.state.glob("jobs/live/*.profile")
        profile.with_suffix(".events").write_text('{"jobmeter_events":1}\n' + as_lines(*entries))
        report, text = jm.report("live"), jm("report", "live").stdout
        run.communicate("")
    assert report["job"]["state"] == "running"
    assert report["progress"] == {
        "step": 19,
        "total_steps": 10**6,
        "percent": 0.0019,
        "eta_seconds": pytest.approx(10_000, rel=0.1),
    }
    assert re.search(r"Progress step 19 of 1,000,000 \(<1%\), about .* to go", text)


def test_each_ranks_time_in_steps(jm, trainer):
    push = 'jobmeter push "jobmeter_step_{}_seconds_total{{rank=\\"$RANK\\"}}" {}'
    rank = [push.format("compute", "$((8 + 2 * RANK))"), push.format("data", 1)]
    rank += [push.format("wait", "$((3 - 2 * RANK))"), f"{trainer} 0 5 -1", "sleep 1"]
    launch = 'for r in 0 1; do RANK=$r LOCAL_RANK=$r WORLD_SIZE=2 sh -c "$0" & done; wait'
    report = jm.measure("sh", "-c", launch, ";".join(rank), env={"TORCHELASTIC_RUN_ID": "x"})
    keys = ("step_compute_seconds", "step_wait_seconds", "step_data_seconds")
    assert [[rank[key] for key in keys] for rank in report["ranks"]] == [[8, 3, 1], [10, 1, 1]]
    assert "8.00 s (rank 0) to 10.0 s (rank 1), 20% apart" in report["_text"]
    assert "3.00 s and 1.00 s" in report["_text"] and "Your metrics" not in report["_text"]


def test_a_crowded_report_fits_one_screen(jm, trainer):
    log = (CASES / "same_checkpoint_twice.jsonl").read_text()
    archive(jm, "full", "{oops\n" * 3 + log.rpartition('{"job_name"')[0])
    pushes = [f"jobmeter push things_{i}_total 1" for i in range(9)]
    pushes += [
        f"""jobmeter push 'jobmeter_step_compute_seconds_total{{rank="{r}"}}' 1""" for r in "01"
    ]
    script = ";".join([*pushes, f"{trainer} 50 55 -1"])
    # The years between the log and this run would leave the other rows empty.
    events = jm.state / "jobs" / "full" / "a.events"
    shift = time.time() - START - 700
    events.write_text(
        re.sub(r"17000\d{5}\.\d+", lambda m: str(float(m[0]) + shift), events.read_text())
    )
    text = jm.measure("sh", "-c", script, flags=["-j", "full", "--param", "lr=1"])["_text"]
    assert_one_screen(text)
    assert len(bars(text)) >= 7 and "Attempt 4" in text and "3 damaged lines" in text


def test_compare(jm):
    names = ("clean", "one_disruption")
    for name in names:
        archive_case(jm, name)
    comparison = json.loads(jm("compare", *names, "--json").stdout)
    rows = {row["name"]: row for row in comparison["goodput"] + comparison["training_time"]}
    for name, side in zip(names, "ab", strict=True):
        truth = expected(name)["truth"]
        assert rows["goodput_percent"][side] == pytest.approx(truth["goodput_percent"])
        assert rows["wasted_progress"][side] == truth["badput_seconds"]["wasted_progress"]
    assert "gauges" not in comparison
    text = jm("compare", *names).stdout
    assert "steps redone" in text and "rise is in waiting to restart" in " ".join(text.split())
