"""Google's monitor, and the real TensorBoard and Orbax."""

import json
import re
import subprocess
import urllib.parse
import urllib.request

import pytest
from compat_harness import script, shown
from harness import PROGRAMS, ROOT, ml_python, wait_for
from pytest import approx
from test_compat import STORY, TYPES

MONITOR = """
        def monitor(interval, logdir="tb", name="j", kind=monitoring.GoodputMonitor, **options):
            return kind(name, "log", logdir, interval, True, **options)
        def threads():
            return os.listdir("/proc/self/task")
        def until(condition):
            while not condition():
                time.sleep(0.01)
"""

# JAX and Google's authentication library ask a metadata server unless they are told not to.
OFFLINE = {"JAX_PLATFORMS": "cpu", "NO_GCE_CHECK": "true"}

ACCUMULATE = """
import json, sys
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
events = EventAccumulator(sys.argv[1]).Reload()
tags = events.Tags()["scalars"]
print(json.dumps({tag: [[e.step, e.value] for e in events.Scalars(tag)] for tag in tags}))
"""


def accumulated(jm):
    return json.loads(jm.execute(ml_python(), "-c", ACCUMULATE, "tb/goodput", env=OFFLINE).stdout)


@pytest.mark.parametrize("run", [None, []], ids=["alone", "under run"])
def test_scalars_appear_while_the_gil_is_held(jm, run):
    ((start, end, points),) = shown(
        jm,
        MONITOR
        + """
        to = recorder()
        to.record_job_start_time()
        for step in range(3):
            to.record_step_start_time(step)
        sys.setswitchinterval(1000)
        monitor(0.02).start_goodput_uploader()
        start = time.time()
        # Calls through PyDLL keep the GIL. This one ends once the file has seven points.
        ctypes.PyDLL(None).system(
            b'until [ "$(cat tb/goodput/* 2>&- | grep -ao goodput/goodput | wc -l)" -ge 7 ];'
            b"do sleep 0.05; done"
        )
        show([start, time.time(), scalars("tb")["goodput/goodput"]])
        """,
        run=run,
        timeout=60,
    )
    during = [value for step, value, wall in points if start < wall < end and step == 1]
    assert len(during) >= 5
    assert during[-1] < during[0]


def test_stopping_uploads_once_more_and_ends_the_thread(jm):
    masks, skipped, stopped, never_started = shown(
        jm,
        MONITOR
        + f"""
        play(recorder(), "{STORY}")
        it = monitor(3600, include_step_deviation=True)
        it.start_goodput_uploader()
        it.start_step_deviation_uploader()
        status = [open(f"/proc/self/task/{{t}}/status").read() for t in sorted(threads(), key=int)]
        show([text.split("SigBlk:")[1].split()[0] for text in status])
        it.stop_step_deviation_uploader(skip_final_flush=True)
        show(scalars("tb"))
        it.stop_goodput_uploader()
        show(scalars("tb"))
        monitor(3600, "late").stop_goodput_uploader()
        show(scalars("late"))
        until(lambda: len(threads()) == 1)
        """,
        timeout=60,
    )
    main, native = sorted(int(mask, 16) for mask in masks)
    catchable = sum(1 << (number - 1) for number in range(1, 32) if number not in (9, 19))
    assert main == 0 and native & catchable == catchable
    assert skipped == {}
    for tags in stopped, never_started:
        assert list(tags) == ["goodput/goodput"]
        assert [point[:2] for point in tags["goodput/goodput"]] == [[5, 60]]


def test_steps_never_fall_after_a_rollback(jm):
    (tags,) = shown(
        jm,
        MONITOR
        + """
        to, it = recorder(), monitor(3600, include_step_deviation=True)
        for story in "J@0", "s0@0 s1@1 s2@2 s3@3 s4@4", "J@5 s1@5 s2@6", "s3@7 s4@8 s5@9 E@10":
            play(to, story)
            it.stop_goodput_uploader()
            it.stop_step_deviation_uploader()
        show(scalars("tb"))
        """,
    )
    assert [point[0] for point in tags["goodput/goodput"]] == [3, 3, 5]
    assert [point[0] for point in tags["step_deviation"]] == [0, 1, 2, 3, 4]


def test_exit_uploads_once_more_and_a_fork_changes_nothing(jm):
    shown(
        jm,
        MONITOR
        + f"""
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        play(recorder(), "{STORY}")
        monitor(3600).start_goodput_uploader()
        busy = monitor(0, "busy")
        busy.start_goodput_uploader()
        for _ in range(10):
            if os.fork() == 0:
                busy.stop_goodput_uploader()
                own = monitor(3600, "child")
                own.start_goodput_uploader()
                sys.exit(3)
            assert os.waitstatus_to_exitcode(os.wait()[1]) == 3
        """,
        timeout=60,
    )
    counts = 'show([len(scalars(d)["goodput/goodput"]) for d in ("tb", "child")])'
    assert shown(jm, counts) == [[1, 10]]
    assert len(list(jm.folder.glob("busy/goodput/*"))) == 1


def test_a_stuck_upload_holds_up_neither_stop_nor_exit(jm):
    (waited,), warnings = script(
        jm,
        MONITOR
        + """
        import glob
        to, it = recorder(), monitor(0, final_flush_timeout_seconds=0.2)
        play(to, "J@0 s0@0 s1@1")
        it.stop_goodput_uploader()
        until(lambda: scalars("tb") and len(threads()) == 1)
        # A full pipe that nobody reads blocks a write, as a hung mount does.
        (path,) = glob.glob("tb/goodput/*")
        os.unlink(path)
        os.mkfifo(path)
        pipe = os.open(path, os.O_RDWR | os.O_NONBLOCK)
        os.write(pipe, bytes(1 << 20))
        it.start_goodput_uploader()
        start = time.monotonic()
        it.stop_goodput_uploader()
        show(time.monotonic() - start)
        it.start_goodput_uploader()
        """,
        timeout=60,
    )
    assert waited >= 0.2
    assert warnings.count("gave up waiting for the last upload") >= 2


def test_what_cannot_work_gets_one_warning(jm):
    (jm.folder / "file").touch()
    _, warnings = script(
        jm,
        MONITOR
        + f"""
        play(recorder(), "{STORY}")
        from pathlib import Path
        options = monitoring.GCPOptions(project_id="p")
        for it in (
            monitor(1, "gs://bucket/tb", gcp_options=options),
            monitor(1, "gs://bucket/tb", gcp_options=options),
            monitor(1, Path("s3://bucket")),
            monitor(1, "file/tb"),
            monitor(1, name="absent"),
            monitor("soon"),
        ):
            it.start_goodput_uploader()
            it.stop_goodput_uploader()
        """,
    )
    causes = "gs://bucket/tb is", "Google Cloud", "s3:", "file/tb", '"absent"', "could not start"
    assert len(warnings.splitlines()) == len(causes)
    assert all(cause in line for cause, line in zip(causes, warnings.splitlines()))
    assert not (jm.folder / "gs:").exists()


def served(jm):
    """What TensorBoard's server gives for the run "goodput"."""
    log = jm.folder / "tensorboard.log"
    command = [ml_python(), "-m", "tensorboard.main", "--logdir=tb", "--host=127.0.0.1", "--port=0"]
    with log.open("w") as out:
        # The fast loader is a second process, which looks for Google's credentials.
        server = jm.spawn(
            *command, "--load_fast=false", env=OFFLINE, stdout=out, stderr=subprocess.STDOUT
        )
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def get(route, **query):
        with opener.open(f"{url}data/plugin/scalars/{route}?{urllib.parse.urlencode(query)}") as r:
            return json.load(r)

    try:
        url = wait_for(lambda: re.search(r"http://127.0.0.1:\d+/", log.read_text()), 120)[0]
        while True:
            tags = wait_for(lambda: get("tags").get("goodput"), 60)
            yield {t: [point[1:] for point in get("scalars", run="goodput", tag=t)] for t in tags}
    finally:
        server.kill()
        server.wait()


@pytest.mark.slow
@pytest.mark.uninstrumented
def test_tensorboard_reads_the_scalars(jm):
    long_name = "é" + "x" * 200
    shown(
        jm,
        MONITOR
        + f"""
        to = recorder()
        it = monitor(
            3600, kind=monitoring_elastic.ElasticGoodputMonitor, include_badput_breakdown=True,
            include_step_deviation=True, include_slice_efficiency=True, configured_ideal_step_time=1
        )
        to.record_elastic_slice_counts(3, 4, 4, at(0))
        play(to, "J@0 tpu_init@0-2 s70000@2 s70001@4 Eval@6-8 s70002@8 E@10")
        it.stop_goodput_uploader()
        play(to, "J@14 s70003@14 {long_name}@16-17 slice_down@17-18 s70004@18 E@20")
        it.stop_goodput_uploader()
        it.stop_step_deviation_uploader()
        it.start_rolling_window_goodput_uploader([5])
        it.stop_rolling_window_goodput_uploader()
        """,
    )
    tags = accumulated(jm)
    assert tags["goodput/goodput"] == [[70002, 60], [70004, 50]]
    kinds = {*TYPES.values(), "DATA_LOADING_ASYNC"} - {TYPES["custom"]}
    kinds |= {"ELASTIC_SLICE_DOWN", "ELASTIC_SCALE_UP", "ELASTIC_REINITIALIZATION"}
    expected = {f"badput/{kind.lower()}": 0 for kind in kinds} | {
        "badput/tpu_initialization": 10,
        "badput/infrastructure_recovery_from_disruption": 20,
        "badput/elastic_slice_down": 5,
        "badput/custom_badput_events/eval": 10,
        f"badput/custom_badput_events/{long_name}": 5,
    }
    assert {t: points[-1][1] for t, points in tags.items() if t.startswith("badput/")} == expected
    assert [step for step, _ in tags["step_deviation"]] == [70000, 70001, 70003]
    assert tags["step_deviation"][0][1] == 1
    assert tags["interval_goodput/5s"] == [[70004, 60]]
    assert tags["interval_badput/5s/elastic_slice_down"] == [[70004, 20]]
    assert tags["slice_efficiency/stepping"][-1] == [70004, 0.75]

    answers = served(jm)
    try:
        wait_for(lambda: next(answers) == tags, 60)
    finally:
        answers.close()


@pytest.mark.slow
@pytest.mark.uninstrumented
def test_orbax_saves_and_restores_are_booked_across_a_kill(jm):
    train = [ml_python(), PROGRAMS / "compat_orbax.py", jm.folder]
    options = {"flags": ["-e", "goodput"], "env": OFFLINE}
    killed = jm.measure(*train, 6, status=-9, **options)
    resumed = jm.measure(*train, -1, **options)

    calls = [json.loads(line) for line in (killed["_stdout"] + resumed["_stdout"]).splitlines()]
    assert [call["event_type"] for call in calls] == ["save", "restore", "save", "save"]
    goodput = resumed["goodput"]
    assert (goodput["disruptions"], goodput["max_productive_step"]) == (1, 11)
    assert goodput["badput_seconds"]["wasted_progress"] >= 0.1
    for kind, pair in ("save", "checkpoint_manager_blocking"), ("restore", "checkpoint_manager"):
        seconds = sum(call.get(f"{pair}_duration_secs", 0) for call in calls)
        assert goodput["badput_seconds"][f"checkpoint_{kind}"] == approx(seconds, abs=0.002)
        assert seconds > 0.002

    tags = accumulated(jm)
    assert tags["goodput/goodput"][-1][0] == 11
    assert tags["badput/unproductive_checkpoint_restore_time"][-1][1] > 0
    assert sum(points[-1][1] for points in tags.values()) == approx(100, abs=0.01)


@pytest.mark.slow
@pytest.mark.uninstrumented
def test_the_command_writes_the_same_scalars(jm):
    case = ROOT / "tests/goodput/cases/one_disruption"
    truth = json.loads(case.with_suffix(".expected.json").read_text())["truth"]
    jm("goodput", case.with_suffix(".jsonl"), "--tensorboard", "tb")
    scalars = accumulated(jm)
    ((step, percent),) = scalars["goodput/goodput"]
    assert (step, percent) == (truth["max_productive_step"], approx(truth["goodput_percent"]))
    assert len(scalars["step_deviation"]) > 10
