"""Google's recorder and calculator."""

import json
import sys

import pytest
from compat_harness import script, shown
from harness import ROOT
from pytest import approx

CASES = ROOT / "tests" / "goodput" / "cases"
TYPES = {
    "accelerator_initialization": "TPU_INITIALIZATION",
    "training_prep": "TRAINING_PREP",
    "program_startup": "PROGRAM_STARTUP",
    "data_loading_sync": "DATA_LOADING_SYNC",
    "checkpoint_save": "UNPRODUCTIVE_CHECKPOINT_SAVE_TIME",
    "checkpoint_restore": "UNPRODUCTIVE_CHECKPOINT_RESTORE_TIME",
    "wasted_progress": "WASTED_PROGRESS_FROM_DISRUPTION",
    "infrastructure_recovery": "INFRASTRUCTURE_RECOVERY_FROM_DISRUPTION",
    "custom": "CUSTOM_BADPUT_EVENTS",
    "other": "OTHER",
}
RECOVERY = TYPES["infrastructure_recovery"]
# 12 s productive, 2 initialising, 2 evaluating, 1 wasted and 3 down.
STORY = "J@0 tpu_init@0-2 s0@2 s1@4 eval@6-8 s2@8 s3@10 s4@11 J@14 s3@14 s4@16 s5@18 E@20"


@pytest.mark.parametrize("store", ["None", "MemoryLogger()"])
def test_every_case_gives_its_truth(jm, store):
    logs = sorted(CASES.glob("*.jsonl"))
    results = shown(
        jm,
        f"""
        for path in {[str(log) for log in logs]}:
            entries = [json.loads(line) for line in open(path)]
            name, store = entries[0]["job_name"], {store}
            if store or os.fork() == 0:
                to = recorder(name, store)
                for entry in entries:
                    replay(to, entry)
                assert not store or store.entries == entries
                store or os._exit(0)
            store or os.wait()
            calculator = goodput.GoodputCalculator(name, "log", store)
            show([calculator.get_job_goodput(True), calculator.get_job_goodput_details()])
        """,
    )
    assert len(results) == len(logs) > 20
    for log, ((percent, breakdown, step), details) in zip(logs, results):
        truth = json.loads(log.with_suffix(".expected.json").read_text())["truth"]
        elapsed = truth["elapsed_seconds"]
        assert percent == approx(truth["goodput_percent"], abs=1e-3), log
        assert step == details["max_productive_step"] == truth["max_productive_step"], log
        assert details["total_elapsed_time"] == approx(elapsed, abs=1e-3), log
        assert details["goodput_time"] == approx({"TOTAL": truth["productive_seconds"]}, abs=1e-3)
        assert details["disruption_count"] == truth["disruptions"], log
        assert set(breakdown) == {*TYPES.values(), "DATA_LOADING_ASYNC"}
        for bucket, kind in TYPES.items():
            seconds, share = details["badput_time"][kind], breakdown[kind]
            if bucket == "custom":
                seconds, share = sum(seconds.values()), sum(share.values())
            assert seconds == approx(truth["badput_seconds"][bucket], abs=1e-3), (log, kind)
            assert share == approx(100 * seconds / elapsed, abs=1e-3), (log, kind)


def test_intervals_exclusions_and_deviations(jm):
    empty, whole, interval, sized, cut, details, gone, deviations, configured = shown(
        jm,
        f"""
        play(recorder(), "{STORY}")
        calculator = goodput.GoodputCalculator("j", "log")
        show(calculator.get_job_goodput_details())
        show(calculator.get_job_goodput())
        show(calculator.get_job_goodput_interval(at(5), at(15)))
        show(calculator.get_interval_metric_details(at(16), at(26)))
        spans = [(at(12), at(14)), (at(7), at(8)), (at(11), at(13)), (at(90), at(99))]
        show(calculator.get_job_goodput_with_exclusions(spans, True))
        show(calculator.get_job_goodput_details())
        show(calculator.get_job_goodput_with_exclusions([(at(-5), at(99))], True))
        show(calculator.get_step_deviation())
        show(calculator.get_step_deviation(1.5))
        """,
    )
    assert empty["goodput_time"] == {} and empty["total_elapsed_time"] == 0
    assert whole == [approx(60), {}, 5]
    percent, badput, *rest = interval
    assert (percent, rest) == (approx(40), [2, 10, 1])
    assert badput[RECOVERY] == approx(30) and badput[TYPES["custom"]] == approx({"EVAL": 20})
    assert sized["interval_goodput"] == approx({"TOTAL": 100}) and sized["interval_size"] == 10
    percent, badput, *rest = cut
    assert (percent, rest) == (approx(75), [5, 4])
    assert badput[RECOVERY] == 0 and badput[TYPES["custom"]] == approx({"EVAL": 6.25})
    assert (details["total_elapsed_time"], details["total_excluded_time"]) == (16, 4)
    assert details["ideal_step_time"] == 2 and details["step_time_deviation"] == deviations
    assert gone == [0, {}, 5, 20]
    assert set(deviations) == {"0", "1", "2", "3", "4"}
    assert (deviations["0"], configured["0"], configured["3"]) == (0, 0.5, 0.5)


def test_the_ideal_step_time_leaves_out_slow_steps(jm):
    code = "show([goodput_utils.compute_ideal_step_time(t) for t in ([2, 30, 2.5, 1.5], [])])"
    assert shown(jm, code) == [[approx(2), None]]


def test_a_query_with_no_answer_raises_value_error(jm):
    (messages, details), warnings = script(
        jm,
        """
        def refusal(name, method, *args, store=None):
            try:
                getattr(goodput.GoodputCalculator(name, "log", store), method)(*args)
            except ValueError as error:
                return str(error)
        play(recorder(), "J@0 s0@0 E@5")
        show([
            refusal("absent", "get_job_goodput"),
            refusal("j", "get_job_goodput", store=MemoryLogger()),
            refusal("j", "get_job_goodput_interval", at(6), at(9)),
            refusal("j", "get_job_goodput_interval", at(3), at(3)),
            refusal("j", "get_step_deviation"),
        ])
        show(goodput.GoodputCalculator("j", "log").get_interval_metric_details(at(6), at(9)))
        """,
    )
    assert all(messages) and '"absent"' in messages[0] and str(jm.state) in messages[0]
    assert details == {"interval_goodput": {}, "interval_badput": {}, "interval_size": 3}
    assert "did not run between" in warnings


def test_the_elastic_calculator_splits_recovery(jm):
    plain, elastic = shown(
        jm,
        """
        to = recorder()
        play(to, "J@0 s0@0 s1@1 slice_down@2-5 elastic_reinit@5-6 s2@6 scale_up@7-9 s3@9 E@10")
        to.record_elastic_slice_counts(4, 4, 4, at(0))
        to.record_elastic_slice_counts(2, 4, 3, at(5))
        for kind in goodput.GoodputCalculator, goodput_elastic.ElasticGoodputCalculator:
            calculator = kind("j", "log")
            calculator.get_job_goodput()
            show(calculator.get_job_goodput_details())
        """,
    )
    assert plain["badput_time"][RECOVERY] == 6 and "stepping_slice_efficiency" not in plain
    parts = RECOVERY, "ELASTIC_SLICE_DOWN", "ELASTIC_SCALE_UP", "ELASTIC_REINITIALIZATION"
    assert [elastic["badput_time"][part] for part in parts] == [0, 3, 2, 1]
    assert elastic["stepping_slice_efficiency"] == approx(0.75)
    assert elastic["available_slice_efficiency"] == approx(0.875)


def test_a_cloud_logger_is_read_once_and_alone(jm):
    ((step, handed_out, written),), warnings = script(
        jm,
        """
        store = MemoryLogger()
        to, calculator = recorder("j", store), goodput.GoodputCalculator("j", "log", store)
        play(to, "J@0")
        for step in range(100):
            play(to, f"s{step}@{step}")
            calculator.get_job_goodput()
        store.entries.append({"step_count": "many", "step_start_time": EPOCH + 99})
        play(to, "E@99")
        to.flush()
        show([calculator.get_job_goodput()[2], store.handed_out, len(store.entries)])
        """,
    )
    assert step == 99 and handed_out <= 2 * written
    assert "damaged entries skipped: 1" in warnings and "many" in warnings
    assert not jm.state.exists()


@pytest.mark.parametrize("run", [None, []], ids=["alone", "under run"])
def test_a_calculator_sees_what_was_just_recorded(jm, run):
    (seen,) = shown(
        jm,
        """
        to, other = recorder("my job/1"), recorder("other")
        calculator = goodput.GoodputCalculator("my job/1", "log")
        to.record_job_start_time()
        seen = []
        for step in range(150):
            to.record_step_start_time(step)
            other.record_step_start_time(1000 - step)
            time.sleep(0.01)
            highest = calculator.get_job_goodput()[2]
            seen.append([highest, calculator.get_job_goodput_details()["disruption_count"]])
        show(seen)
        """,
        run=run,
        env={"JOBMETER_JOB": "batch"},
    )
    assert seen[1:] == [[step, 0] for step in range(149)]


@pytest.mark.parametrize("run", [None, []], ids=["alone", "under run"])
def test_later_jobs_of_one_name_share_its_ledger(jm, run):
    attempt = """
        to = recorder()
        to.record_job_start_time()
        for step in range({}, {}):
            to.record_step_start_time(step)
            time.sleep(0.01)
        """
    shown(jm, attempt.format(0, 6) + "os.kill(os.getpid(), 9)", run=run, status=None)
    shown(jm, attempt.format(3, 8) + "to.record_job_end_time()", run=run)
    (details,) = shown(
        jm,
        """
        calculator = goodput.GoodputCalculator("j", "log")
        calculator.get_job_goodput()
        show(calculator.get_job_goodput_details())
        """,
    )
    assert (details["disruption_count"], details["max_productive_step"]) == (1, 7)
    assert details["badput_time"][TYPES["wasted_progress"]] > 0.015
    assert details["badput_time"][RECOVERY] > 0


def test_times_far_in_the_past_work_under_run(jm):
    query = 'show(goodput.GoodputCalculator("j", "log").get_job_goodput())'
    record = f'play(recorder(), "{STORY}")'
    during = shown(jm, f"{record}\n{query}\ntime.sleep(1.5)\n{query}", run=[])
    assert during + shown(jm, query) == [[approx(60), {}, 5]] * 3


@pytest.mark.parametrize("clock", ["now()", "now(datetime.timezone.utc).replace(tzinfo=None)"])
def test_naive_times_agree_with_none(jm, clock):
    (entries,) = shown(
        jm,
        f"""
        store = MemoryLogger()
        to = recorder("j", store)
        to.record_job_start_time(datetime.datetime.{clock})
        to.record_job_end_time(None)
        show(store.entries)
        """,
        env={"TZ": "XXX-5:30"},
    )
    assert entries[0]["job_start_time"] == approx(entries[1]["job_end_time"], abs=100)


def test_recording_never_raises(jm):
    (step,), warnings = script(
        jm,
        """
        import warnings
        warnings.simplefilter("error")
        class Broken:
            def write_cloud_logging_entry(self, entry): raise OSError("no quota")
            def flush(self): raise OSError("no quota")
        for store in None, Broken():
            to = recorder("j", store)
            for bad in "x", None, -1, float("nan"), 2**80:
                to.record_step_start_time(bad)
                to.record_elastic_slice_counts(bad, "y", bad)
                to.record_job_start_time([bad])
                to.log_entry(bad)
                to.log_entry({"event_type": "save", "step": bad})
                OrbaxLogger("k").log_entry(bad)
            with measurement.GoodputRecorder("j", "log", True, store).record_event("nonsense"):
                play(to, "J@0 s0@0 s1@1 \\udc80\\0@1-2 E@3")
            to.flush()
        show(goodput.GoodputCalculator("j", "log").get_job_goodput()[2])
        """,
    )
    assert step == 1
    assert warnings.count("could not record a step") == 1 and "no quota" in warnings


def test_a_disabled_recorder_and_monitor_do_nothing(jm):
    shown(
        jm,
        """
        store = MemoryLogger()
        for kept_in in None, store:
            play(goodput.GoodputRecorder("j", "log", cloud_logger=kept_in), "J@0 s0@0")
        assert not store.entries
        monitor = monitoring.GoodputMonitor("j", "log", "gs://b", 1)
        monitor.start_goodput_uploader()
        monitor.stop_goodput_uploader()
        """,
    )
    assert list(jm.folder.iterdir()) == []


def test_record_event_writes_no_job_end_after_an_exception(jm):
    failed, exited, details = shown(
        jm,
        """
        from jobmeter.compat.measurement import Event
        def train(store, error):
            to = measurement.GoodputRecorder("j", "log", True, store)
            try:
                with to.record_event(Event.JOB):
                    for event in Event.ACCELERATOR_INIT, Event.TRAINING_PREP, Event.DATA_LOADING:
                        with to.record_event(event): pass
                    with to.record_event(Event.STEP, 7): pass
                    with to.record_event(Event.CUSTOM, "eval"): raise error
            except BaseException as caught:
                assert caught is error
            return store and store.entries
        show(train(MemoryLogger(), KeyError()))
        show(train(MemoryLogger(), SystemExit(0)))
        train(None, KeyError())
        train(None, SystemExit())
        calculator = goodput.GoodputCalculator("j", "log")
        calculator.get_job_goodput()
        show(calculator.get_job_goodput_details())
        """,
    )
    spans = "tpu_init", "training_prep", "data_loading"
    keys = ["job_start_time", *(f"{s}_{edge}_time" for s in spans for edge in ("start", "end"))]
    keys += ["step_start_time", "custom_badput_event_start_time", "custom_badput_event_end_time"]
    assert [list(entry)[-1] for entry in failed] == keys
    assert [list(entry)[-1] for entry in exited] == [*keys, "job_end_time"]
    assert failed[-3]["step_count"] == 7 and failed[-1]["custom_badput_event_type"] == "eval"
    assert details["disruption_count"] == 1


@pytest.mark.parametrize("rank, saved", [("0", 2), ("1", 0)])
def test_the_orbax_logger_works_beside_the_native_api(jm, rank, saved):
    shown(
        jm,
        """
        from jobmeter import _client
        now = time.time()
        for step in range(3):
            _client.record(_client.STEP, step=step, time=now + 5 * step, job_name="j")
        OrbaxLogger().log_entry({
            "event_type": "save", "step": 0, "directory": None,
            "checkpoint_manager_blocking_start_time": now + 3,
            "checkpoint_manager_blocking_duration_secs": 2,
        })
        """,
        env={"RANK": rank, "WORLD_SIZE": "2"},
    )
    (details,) = shown(
        jm,
        """
        calculator = goodput.GoodputCalculator("j", "log")
        calculator.get_job_goodput()
        show(calculator.get_job_goodput_details())
        """,
    )
    assert details["badput_time"][TYPES["checkpoint_save"]] == approx(saved, abs=1e-3)


def test_an_unmodified_script_runs_under_the_hook(jm):
    decoy = jm.folder / "ml_goodput_measurement"
    decoy.mkdir()
    (decoy / "__init__.py").write_text("raise SystemExit('the real one was imported')")
    (jm.folder / "train.py").write_text(
        """
import importlib.util, time
import ml_goodput_measurement.src.goodput_elastic
from ml_goodput_measurement import goodput, measurement, monitoring
from ml_goodput_measurement.goodput_utils import BadputType
from ml_goodput_measurement.src.monitoring_elastic import GCPOptions

assert importlib.util.find_spec("ml_goodput_measurement")
assert goodput.BadputType is BadputType and monitoring.GCPOptions is GCPOptions
recorder = goodput.GoodputRecorder("llm", "goodput_llm", True)
assert not hasattr(recorder, "record_step_end_time")
recorder.record_job_start_time()
for step in range(5):
    recorder.record_step_start_time(step)
    time.sleep(0.02)
recorder.record_job_end_time()
print(goodput.GoodputCalculator("llm", "goodput_llm").get_job_goodput()[2])
"""
    )
    report = jm.measure(sys.executable, "train.py", flags=["-e", "goodput"])
    assert report["_stdout"] == "4\n"
    assert report["goodput"]["max_productive_step"] == 4 and report["goodput"]["disruptions"] == 0
