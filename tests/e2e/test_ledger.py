"""The ledger, through `jobmeter goodput FILE`, against truth that never passed through a log."""

import dataclasses
import io
import json
import random
import statistics
import sys

import pytest
from harness import ROOT

sys.path.insert(0, str(ROOT / "tests" / "goodput"))
from simulate_goodput import Config, Crash, simulate  # noqa: E402

CASES = sorted((ROOT / "tests" / "goodput" / "cases").glob("*.jsonl"))
KINDS = ("kill", "kill_in_eval", "exception", "preempt", "pause", "rollback", "elastic")


@pytest.fixture
def account(jm, tmp_path):
    def run(lines, window=None):
        path = tmp_path / "log.jsonl"
        path.write_text("".join(line + "\n" for line in lines))
        flags = ["--from", repr(window["from"]), "--to", repr(window["to"])] if window else []
        return json.loads(jm("goodput", path, "--json", *flags).stdout)

    return run


def assert_truth(got, truth):
    for key in ("elapsed_seconds", "productive_seconds", "disruptions", "max_productive_step"):
        assert got[key] == pytest.approx(truth[key], abs=0.001), key
    assert got["badput_seconds"] == pytest.approx(truth["badput_seconds"], abs=0.001)


def assert_expected(account, lines, expected):
    assert_truth(account(lines), expected["truth"])
    if window := expected.get("interval"):
        assert_truth(account(lines, window), window["truth"])


def play(config):
    log = io.StringIO()
    expected = simulate(config, log)
    return log.getvalue().splitlines(), expected


def random_crashes(chance, steps, log_every, log_checkpoints):
    crashes, resume = [], 0
    for _ in range(chance.randrange(5)):
        if resume + 2 * log_every >= steps - 2:
            break
        step = chance.randrange(resume + 2 * log_every, steps - 2)
        kind = chance.choice(KINDS)
        # The ledger takes a process to die at its last entry, so let it.
        if kind == "kill":
            step -= step % log_every
        if kind == "preempt" and not log_checkpoints:
            kind = "pause"
        if kind in ("preempt", "pause"):
            resume = step + 1
        else:
            # Below the last logged step, so that a rollback shows even if no restore is logged.
            resume = chance.randrange(1, step - step % log_every)
        failures = chance.choice([(), (), ("init",), ("prep", "init")])
        crashes.append(Crash(step, resume, kind, round(chance.uniform(1, 300), 3), failures))
    return tuple(crashes)


def random_config(seed):
    chance = random.Random(seed)

    def seconds(low, high):
        return round(chance.uniform(low, high), 3)

    steps, step_time = chance.randrange(12, 150), seconds(0.2, 5)
    log_every, log_checkpoints = chance.choice([1, 1, 1, 5]), chance.random() < 0.8
    fields = {
        "steps": steps,
        "seed": seed,
        "job_name": f"job {seed}",
        "start": seconds(1.6e9, 1.8e9),
        "step_time": step_time,
        "jitter": chance.choice([0, 0.02, 0.2]),
        "compile_time": chance.choice([0, seconds(1, 60)]),
        "launch_time": seconds(0, 5),
        "init_time": chance.choice([0, seconds(1, 20)]),
        "prep_time": 2 * seconds(0.5, 10),
        "first_load_time": seconds(0.1, 5),
        # A log cannot show that a load in the middle of a sparse entry blocked.
        "data_loading": chance.choice(["first", "async", "blocking"])
        if log_every == 1
        else "first",
        "load_time": round(step_time / 4, 3),
        "checkpoint_interval": chance.choice([0, 7, 20]),
        "async_checkpoints": chance.random() < 0.5,
        "save_time": seconds(0.5, 9),
        "restore_time": seconds(0.5, 9),
        "restore_in_prep": chance.random() < 0.5,
        "log_checkpoints": log_checkpoints,
        "hosts": chance.choice([1, 3, 4]),
        "eval_interval": chance.choice([0, 13]),
        "eval_time": seconds(1, 20),
        "eval_names": chance.choice([("eval",), ("eval", "sdc_check")]),
        "log_every": log_every,
        "failed_starts": chance.choice([(), (), ("init", "prep")]),
        "crashes": random_crashes(chance, steps, log_every, log_checkpoints),
        "window": (low := seconds(0, steps * step_time), low + seconds(1, 500)),
    }
    assert fields.keys() == {field.name for field in dataclasses.fields(Config)}
    return Config(**fields)


@pytest.mark.parametrize("case", CASES, ids=lambda path: path.stem)
def test_case_gives_its_truth(account, case):
    expected = json.loads(case.with_suffix(".expected.json").read_text())
    assert_expected(account, case.read_text().splitlines(), expected)


def test_simulated_jobs_give_their_truth(account):
    configs = [random_config(seed) for seed in range(80)]
    assert {crash.kind for config in configs for crash in config.crashes} == set(KINDS)
    for config in configs:
        print(config)
        assert_expected(account, *play(config))


def test_entries_delivered_twice_change_nothing(account):
    for seed in range(20):
        lines, expected = play(random_config(seed))
        again = random.Random(seed).sample(lines, len(lines) // 2)
        assert_expected(account, lines + again + lines, expected)


def test_buckets_sum_to_elapsed_time_in_spoilt_logs(account):
    for seed in range(40):
        chance = random.Random(seed)
        entries = [json.loads(line) for line in play(random_config(seed))[0]]
        shift = 0
        for entry in entries:
            if chance.random() < 0.02:
                shift = chance.uniform(-500, 500)
            entry.update({key: entry[key] + shift for key in entry if key.endswith("_time")})
        if seed % 2:
            chance.shuffle(entries)
        got = account([json.dumps(entry) for entry in entries if chance.random() < 0.9])
        parts = [got["productive_seconds"], *got["badput_seconds"].values()]
        assert min(parts) >= 0
        assert sum(parts) == pytest.approx(got["elapsed_seconds"], abs=0.001)


@pytest.mark.parametrize("steps", [40, 500, 3000])
def test_ideal_and_deviation_follow_googles_definition(account, steps):
    lines, _ = play(Config(steps=steps, step_time=0.4, jitter=0.1, checkpoint_interval=30))
    starts = [e["step_start_time"] for e in map(json.loads, lines) if "step_count" in e]
    times = [round(end - start, 3) for start, end in zip(starts, starts[1:])]
    median = statistics.median(times)
    limit = median + 3 * statistics.median(abs(time - median) for time in times)
    ideal = statistics.mean(time for time in times if time <= limit + 1e-9)
    apart = [abs(time - ideal) for time in times]
    deviation = statistics.mean(apart)
    if len(apart) >= 100:
        deviation = statistics.quantiles(apart[-100:], n=10, method="inclusive")[-1]
    if len(apart) >= 1100:
        deviation -= statistics.median(apart[-1100:-100])
    got = account(lines)
    assert got["ideal_step_seconds"] == pytest.approx(ideal, abs=1e-5)
    assert got["step_time_deviation_seconds"] == pytest.approx(deviation, abs=1e-5)
