"""`jobmeter goodput FILE` on the logs that users already have."""

import gzip
import json
import struct
import subprocess
from datetime import UTC, datetime

import pytest
from harness import SHARED, ml_python
from pytest import approx

REAL = SHARED / "public" / "training"
T0 = 1_700_000_000


@pytest.fixture
def goodput(jm):
    def run(log, *flags):
        if isinstance(log, str | bytes):
            (jm.folder / "log").write_bytes(log.encode() if isinstance(log, str) else log)
            log = jm.folder / "log"
        done = jm("goodput", log, "--json", *flags, env={"TZ": "UTC"}, status=None)
        if done.returncode:
            return {"status": done.returncode, "stderr": done.stderr}
        value = json.loads(done.stdout)
        return value | value.get("badput_seconds", {}) | {"stderr": done.stderr}

    return run


def check(value, **expected):
    assert {key: value.get(key) for key in expected} == approx(expected, abs=0.01), value


def real(name):
    if not REAL.exists():
        pytest.skip("the public sample logs are not beside the project")
    return REAL / name


def date(seconds, form="%Y-%m-%d %H:%M:%S"):
    return datetime.fromtimestamp(T0 + seconds, UTC).strftime(form)


def entries(name="a"):
    """30 s: ten steps, a load that ends as the first starts, and a save with no start."""
    log = [{"job_start_time": T0}, {"data_loading_start_time": T0 + 1}]
    log += [{"data_loading_end_time": T0 + 10}]
    log += [{"step_count": n, "step_start_time": T0 + 10 + 2 * n} for n in range(10)]
    save = {"event_type": "save", "step": 1, "checkpoint_manager_blocking_start_time": None}
    log.insert(6, save | {"checkpoint_manager_blocking_duration_secs": 0.5})
    return [{"job_name": name} | entry for entry in [*log, {"job_end_time": T0 + 30}]]


def lines(log):
    return "".join(json.dumps(entry) + "\n" for entry in log)


def exported():
    return [{"jsonPayload": e, "labels": {"x": '"}{'}} for e in reversed(entries())]


WHOLE = {"elapsed_seconds": 30, "data_loading_sync": 9, "checkpoint_save": 0.5, "other": 1}
TEXT = lines(entries())
SAVED_AS = {
    "gzip": gzip.compress(TEXT.encode()),
    "gzip without its end": gzip.compress(TEXT.encode())[:-6],
    "utf-16": TEXT.encode("utf-16"),
    "utf-16-be": ("\ufeff" + TEXT).encode("utf-16-be"),
    "utf-8 mark": TEXT.encode("utf-8-sig"),
    "crlf and blanks": TEXT.replace("\n", "\r\n \r\n"),
    "cr": TEXT.replace("\n", "\r"),
    "no last newline": TEXT.strip(),
    "torn": TEXT + '{"job_name": "a", "job_start_time": 17',
    "nul runs": "\0" * 50 + TEXT.replace("\n", "\n\0\0\0"),
    "export as lines": lines(exported()),
    "export on one line": json.dumps(exported()),
    "export indented": json.dumps(exported(), indent=2),
    "objects indented": "\n".join(json.dumps(entry, indent=2) for entry in entries()),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_entries_however_saved(goodput, form):
    check(goodput(SAVED_AS[form]), **WHOLE, damaged_lines=0, stderr="")


def test_an_export_gives_orbax_the_time_of_the_entry_before(goodput):
    value = goodput(SAVED_AS["export indented"], "--from", str(T0 + 14), "--to", str(T0 + 15))
    check(value, checkpoint_save=0.5)


def test_damaged_lines_are_named_and_counted(goodput):
    rows = TEXT.splitlines()
    rows[8] = rows[8][:30]
    rows[-1] = '{"job_name": "a", "step_co' + rows[-1]
    value = goodput("\n".join(["noise", *rows, ""]))
    check(value, **WHOLE, damaged_lines=3)
    assert all(f"line {n}:" in value["stderr"] for n in (1, 10, 16))


def test_an_indented_export_loses_only_the_damaged_entry(goodput):
    text = SAVED_AS["export indented"].replace('"step_count": 7,', '"step_count: {{7,')
    check(goodput(text), **WHOLE, damaged_lines=1)


def test_a_line_over_the_limit_is_skipped(goodput):
    value = goodput(gzip.compress(b"x" * (65 << 20) + b"\n" + TEXT.encode(), 1))
    check(value, **WHOLE, damaged_lines=1)
    assert "line 1: it is longer than 64 MiB" in value["stderr"]


def test_times_in_milliseconds_are_named_as_the_fault(goodput):
    value = goodput(lines([{"job_start_time": 1000 * T0}]))
    assert "line 1: its time is missing, or not in Unix seconds" in value["stderr"]


def test_jobs_are_not_blended(goodput):
    text = TEXT + lines([{"job_name": "b", "job_start_time": T0 + 50}])
    assert "'a', 'b'" in goodput(text)["stderr"]
    assert "no steps of the job 'c'" in goodput(text, "--job-name", "c")["stderr"]
    check(goodput(text, "--job-name", "a"), **WHOLE)


@pytest.mark.parametrize("text", ["", "hello\n", '{"a": 1}\n', b"\x89PNG\0\0\0\1"])
def test_no_steps_names_the_formats(goodput, text):
    value = goodput(text)
    assert value["status"] == 1
    assert all(word in value["stderr"] for word in ("TensorBoard", "Megatron", "--pattern"))


@pytest.mark.parametrize("pattern", ["(", "step"])
def test_a_wrong_pattern_is_wrong_use(goodput, pattern):
    value = goodput("step 1\n", "--pattern", pattern)
    assert value["status"] == 2 and "pattern" in value["stderr"]


@pytest.mark.parametrize(
    "line, pattern",
    [
        ("{date} it#{n}", r"it#(\d+)"),
        ("{date} it#{n}", r"^(.*?) it#([0-9]+)"),
        ("it#{n} {unix}", r"it#(\d+) (\d+)"),
        ("it#{n} @{unix}.0", r"it#(?P<step>\d+) @(?P<time>[\d.]+)"),
        ("it#{n} @{t}", r"(?:it)#(?<step>\d+) @(?<elapsed>\S+)"),
        ("it#{n} @{t}000", r"it#(?P<step>\d+) @(?P<elapsed_ms>\d+)"),
        ("it#{n} @{t}000ms", r"it#(?P<step>\d+) @(?P<time>\d+)ms"),
        ("it#{n} @2000", r"it#(?P<step>\d+) @(?P<duration_ms>\d+)"),
        ("{date} e{epoch} b{batch}", r"e(?P<epoch>\d+) b(?P<step>\d+)"),
        ("{date} INFO step={n} loss=2.0", None),
        ("{date} step\xa0{n} loss=2.0 val_loss=2.1", None),
        ("\033[32m{date}\033[0m | Epoch {epoch}, Step {batch}/25, Loss: 1", None),
        ("I1114 {clock}.0 12 train.py:5] completed step: {n}, seconds: 2.0", None),
        ("iter {n}: loss 4.2, time 2000.00ms, mfu 1%", None),
        ("Step {n:,} | loss 4.2 | time {t}s", None),
        ('{{"step": {n}, "loss": 1.5, "timestamp": {unix}}}', None),
    ],
)
def test_text_logs(goodput, line, pattern):
    """100 steps of 2 s. A date alone does not show when the first began."""
    text = ""
    for n in range(1, 101):
        t = 2 * n
        clock = date(t + 6300, "%H:%M:%S")  # Across midnight.
        counts = {"n": n, "epoch": (n - 1) // 25, "batch": (n - 1) % 25 + 1}
        text += line.format(**counts, t=t, date=date(t), unix=T0 + t, clock=clock) + "\n"
    value = goodput(text, *(["--pattern", pattern] if pattern else []))
    check(value, goodput_percent=100, ideal_step_seconds=2, max_productive_step=100, disruptions=0)
    dated = any(word in line for word in ("date", "unix", "clock"))
    check(value, elapsed_seconds=198 if dated else 200, damaged_lines=0)
    assert value["attempts"][0]["ended_cleanly"]


def test_steps_without_times_have_no_goodput(goodput):
    value = goodput("n1\nn2\nn3\nn2\nn3\nn4\n", "--pattern", r"n(\d+)")
    check(value, max_productive_step=4, disruptions=1, goodput_percent=None)


def steps(first, last, start):
    """Steps of 2 s, the first of which starts at `start`."""
    return "".join(
        f"{date(start + 2 * (n - first + 1))} step {n}\n" for n in range(first, last + 1)
    )


def test_a_rollback_wastes_exactly_the_steps_done_again(goodput):
    value = goodput(steps(1, 212, 0) + steps(201, 300, 500))
    check(value, disruptions=1, wasted_progress=24, infrastructure_recovery=76)


@pytest.mark.parametrize("flags", [[], ["--pattern", r"step (\d+)"]])
def test_a_resume_that_repeats_no_step_is_seen_by_its_words(goodput, flags):
    resumes = f"{date(400)} Resuming from step 50\n"
    value = goodput(steps(1, 50, 0) + resumes + steps(51, 60, 410), *flags)
    check(value, disruptions=1, wasted_progress=0, infrastructure_recovery=300, other=10)


def test_a_clock_set_back_costs_nothing(goodput):
    value = goodput(steps(1, 50, 0) + steps(51, 100, -3500))
    check(value, elapsed_seconds=198, goodput_percent=100, disruptions=0)


def test_ranks_out_of_turn_and_a_torn_number_are_no_restart(goodput):
    text = steps(1, 50, 0) + f"{date(100)} step 49\n" + steps(51, 60, 100) + f"{date(122)} step 6"
    check(goodput(text), disruptions=0, max_productive_step=60)


def test_validation_and_saves_between_steps(goodput):
    pauses = f"{date(130)} step 50 val_loss 2\n{date(135)} saved checkpoint at step 50\n"
    value = goodput(steps(1, 50, 0) + pauses + steps(51, 100, 135))
    check(value, disruptions=0, custom=30, checkpoint_save=5, productive_seconds=198)


def megatron(start, done, last):
    text = "time to initialize megatron (seconds): 20.0\n"
    text += f"[after megatron is initialized] datetime: {date(start + 20)}\n"
    if done:
        text += f"  successfully loaded checkpoint from c [ t 0, p 0 ] at iteration {done}\n"
        text += "    load-checkpoint ....: (3000.00, 4000.00)\n"
    text += f"[before the start of training step] datetime: {date(start + 30)}\n"
    for n in range(done + 10, last + 1, 10):
        text += f" iteration {n}/ 100 | consumed samples: 1 |"
        text += " elapsed time per iteration (ms): 1000.0 |\n"
        if n == 50:
            text += "    save-checkpoint ....: (5000.00, 6000.00)\n"
    return text


def test_megatron_requeued(goodput):
    cancelled = f"slurmstepd: error: *** JOB 1 ON n CANCELLED AT {date(110, '%FT%T')} ***\n"
    value = goodput(megatron(0, 0, 70) + cancelled + megatron(200, 50, 100))
    check(value, elapsed_seconds=280, productive_seconds=100, infrastructure_recovery=90)
    check(value, wasted_progress=24, checkpoint_save=6, checkpoint_restore=4, training_prep=16)
    check(value, accelerator_initialization=40, disruptions=1, max_productive_step=100)


def test_megatron_damaged_step_line(goodput):
    value = goodput(megatron(0, 0, 40).replace("iteration 30/", "iteration ?/"))
    check(value, damaged_lines=1, productive_seconds=40)


def test_trainer_log_resumed(goodput):
    rows = [(n, n) for n in range(10, 51, 10)] + [(n, n - 30) for n in range(40, 81, 10)]
    log = [{"current_steps": n, "total_steps": 80, "elapsed_time": f"0:{t}:00"} for n, t in rows]
    value = goodput('{"curr\n' + lines(log))
    check(value, disruptions=1, wasted_progress=1200, productive_seconds=4800, damaged_lines=1)
    assert "start_time" not in value
    assert "infrastructure_recovery" not in value["badput_seconds"]


def test_trainer_console(goodput):
    text = "Map: 100%|##| 900/900 [00:07<00:00, 9 examples/s]\n  0%| | 0/400 [00:00<?, ?it/s]"
    for n in range(1, 401):
        t = n // 4 + (10 if n > 200 else 0)
        text += f"\r{n // 4:3}%|\u2588 | {n}/400 [{t // 60:02}:{t % 60:02}<00:01, 4.00it/s]"
        if n == 200:
            text += "\r{'loss': 1.0}\n\n 50%|# | 4/8 [00:05<00:05]\033[A\r{'eval_runtime': 10.0}\n"
    value = goodput(text)
    check(value, elapsed_seconds=110, custom=10, max_productive_step=400, disruptions=0)
    assert value["ideal_step_seconds"] == approx(0.25, rel=0.05)


@pytest.mark.slow
@pytest.mark.uninstrumented
def test_files_of_the_real_tensorboard_writer(goodput, tmp_path):
    script = f"""
import sys
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter
for start, steps in ({T0}, range(10, 101, 10)), ({T0} + 200, range(60, 151, 10)):
    with open(f"{{sys.argv[1]}}/events.out.tfevents.{{start}}.h", "wb") as file:
        writer = RecordWriter(file)
        writer.write(Event(wall_time=start, file_version="brain.Event:2").SerializeToString())
        for i, n in enumerate(steps):
            for tag, step in ("loss", n), ("loss vs samples", 64 * n), ("epoch_mean", n // 50):
                event = Event(wall_time=start + 15 + 10 * i, step=step)
                event.summary.value.add(tag=tag, simple_value=1)
                writer.write(event.SerializeToString())
        file.truncate(file.tell() - 3)
"""
    folder = tmp_path / "runs" / "version_0"
    folder.mkdir(parents=True)
    subprocess.run([ml_python(), "-c", script, folder], check=True)
    expected = {"disruptions": 1, "wasted_progress": 50, "productive_seconds": 150}
    check(goodput(folder.parent), **expected, infrastructure_recovery=95, damaged_lines=0)

    first = min(folder.iterdir())
    data = bytearray(first.read_bytes())
    data[data.index(struct.pack("<d", T0 + 45))] ^= 1
    first.write_bytes(data)
    check(goodput(folder), **expected, damaged_lines=1)


@pytest.mark.parametrize("flags", [[], ["--pattern", r"step:(\d+)/\d+ .*?time:(?P<time>\d+)ms"]])
def test_real_nanogpt(goodput, flags):
    value = goodput(real("logs/nanogpt-20344-steps.log"), *flags)
    check(value, elapsed_seconds=97.257 + 34640.282, max_productive_step=20344, disruptions=0)
    check(value, ideal_step_seconds=1.7, program_startup=81.991 - 1.7035)


@pytest.mark.parametrize("flags", [[], ["--pattern", r"Train: \[\d+/30\]\[(\d+)/"]])
def test_real_video(goodput, flags):
    log = real("logs/video-multi-attempt.log")
    value = goodput(log, *flags)
    check(value, disruptions=10, earlier_runs=1, elapsed_seconds=17540)
    check(value, max_productive_step=5 * 1819 + 1800)
    assert value["attempts"][9]["redone_steps"] == 3 * 1819 + 951

    text = log.read_text()
    first_run = goodput(text[: text.index("[2025-10-26")], *flags)
    check(first_run, disruptions=0, wasted_progress=0, max_productive_step=29 * 1819 + 1800)


@pytest.mark.parametrize(
    "name, step, pace, elapsed",
    [
        ("meg_ds_3d_gpt2_perf_n16-ds-off", 62, 126.5, 7938.03),
        ("meg_gpt2_base_n16_dp1_tp4_pp16-1809577", 90, 2.74, 298.899),
        ("meg_gpt2_base_n4_dp1_tp4_pp4-1809579", 200, 1.38, 293.398),
        ("meg_gpt2_base_n8_dp1_tp4_pp8-1809562", 200, 1.62, 356),
    ],
)
def test_real_megatron(goodput, name, step, pace, elapsed):
    value = goodput(real(f"logs/megatron/{name}.out"))
    check(value, max_productive_step=step, elapsed_seconds=elapsed, disruptions=0, damaged_lines=0)
    assert value["ideal_step_seconds"] == approx(pace, rel=0.01)
    assert "data_loading_sync" in value["unknown"]


def test_real_hugging_face(goodput):
    value = goodput(real("logs/hf-trainer_log.jsonl"))
    check(value, elapsed_seconds=857595, max_productive_step=2178, disruptions=0)
    assert value["ideal_step_seconds"] == approx(857595 / 2178, rel=0.001)
    state = goodput(real("logs/hf-trainer_state.json"))
    check(state, max_productive_step=2178, goodput_percent=None, ideal_step_seconds=None)


def test_real_tensorboard(goodput):
    value = goodput(real("tensorboard/lightning"))
    check(value, elapsed_seconds=101.986, max_productive_step=13599, disruptions=0)
    check(goodput(real("tensorboard/repeated-steps")), max_productive_step=199, disruptions=1)
    assert "several runs" in goodput(real("tensorboard"))["stderr"]
