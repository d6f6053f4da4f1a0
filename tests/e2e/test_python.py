"""The Python package's API, as staged in the build folder."""

import json
import signal
import sys
import textwrap

import pytest
from harness import BUILD, JOBMETER, missing, ml_python


@pytest.fixture(autouse=True)
def staged(jm):
    if not (BUILD / "python/jobmeter/_client.abi3.so").exists():
        missing("Python.h")
    jm.env["PYTHONPATH"] = str(BUILD / "python")
    for name in ("RANK", "WORLD_SIZE", "PYTHONWARNINGS"):
        jm.env.pop(name, None)


def script(jm, text, *options, python=sys.executable):
    path = jm.folder / "job.py"
    path.write_text("import jobmeter\n" + textwrap.dedent(text))
    return [python, *options, path]


def logs(jm):
    """Each process's entries, without the header and the padding of a log that was not closed."""
    files = [path.read_text().rstrip("\0 \n") for path in jm.state.glob("jobs/*/*.events")]
    return [[json.loads(line) for line in text.splitlines()[1:]] for text in files]


def entries(jm):
    """What the script itself logged, with True for each time."""
    return [
        {key: key.endswith("time") or value for key, value in entry.items()}
        for log in logs(jm)
        for entry in log
        if not next(iter(entry)).startswith("process_")
    ]


def steps(jm):
    return [entry["step_count"] for entry in entries(jm) if "step_count" in entry]


def span(name, **members):
    return [{f"{name}_{edge}_time": True, **members} for edge in ("start", "end")]


def custom(label):
    return span("custom_badput_event", custom_badput_event_type=label)


def test_importing_starts_nothing(jm):
    code = (
        "import os, sys\n"
        "def look(): return set(sys.modules), os.listdir('/proc/self/task'), "
        "os.listdir('/proc/self/fd')\n"
        "before = look()\n"
        "import jobmeter\n"
        "after = look()\n"
        "assert after[1:] == before[1:]\n"
        "print(jobmeter.__version__, *sorted(after[0] - before[0] - {'__future__'}))"
    )
    version, *modules = jm.execute(sys.executable, "-S", "-c", code).stdout.split()
    assert modules == ["jobmeter", "jobmeter._client", "jobmeter._phase"]
    assert jm("--version").stdout == f"jobmeter {version}\n"
    assert not jm.state.exists() and not jm.runtime.exists()


def test_series_reach_the_report(jm):
    code = """
        from decimal import Decimal
        from fractions import Fraction

        for _ in range(3):
            jobmeter.counter("tokens_total", "Tokens trained on").add(4096)
        jobmeter.counter(name='reads_total{kind="é"}', help=None).add()
        jobmeter.counter('reads_total{ kind="é" }').add(amount=Fraction(1, 2))
        for value in (Decimal(4), -1, True, 2.0):
            jobmeter.gauge("loss").set(value)
        for value in (0.5, 1, 7):
            jobmeter.histogram("size", buckets=(n for n in (1, 2))).observe(value)
    """
    report = jm.measure(*script(jm, code, "-Werror"))
    counters = report["counters"]
    assert counters["tokens_total"] == 3 * 4096
    assert counters['reads_total{kind="é"}'] == 1.5
    assert report["gauges"]["loss"] == {"last": 2, "min": -1, "max": 4, "avg": 1.5}
    assert [counters[f'size_bucket{{le="{le}"}}'] for le in (1, 2, "+Inf")] == [2, 2, 3]
    assert "Warning" not in report["_text"]


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_counts_are_exact_across_threads_and_processes(jm, method):
    code = f"""
        import copy, multiprocessing, threading

        def count(counter):
            for _ in range(10_000):
                counter.add(1)

        def work(counter, gauge, histogram):
            threads = [threading.Thread(target=count, args=[counter]) for _ in range(4)]
            for thread in threads: thread.start()
            for thread in threads: thread.join()
            gauge.set(3)
            histogram.observe(4)

        if __name__ == "__main__":
            handles = jobmeter.counter("n_total"), jobmeter.gauge("g"), jobmeter.histogram(
                "h", buckets=[5])
            work(*copy.deepcopy(handles))
            context = multiprocessing.get_context("{method}")
            workers = [context.Process(target=work, args=handles) for _ in range(2)]
            for worker in workers: worker.start()
            for worker in workers: worker.join()
    """
    report = jm.measure(*script(jm, code))
    assert report["counters"]["n_total"] == 3 * 4 * 10_000
    assert report["counters"]['h_bucket{le="5"}'] == 3
    assert report["gauges"]["g"]["avg"] == 3


@pytest.mark.parametrize(("action", "warnings"), [("always", 1), ("error", 0)])
def test_recording_never_raises(jm, action, warnings):
    code = r"""
        import itertools, pickle

        class Hostile:
            def refuse(self, *_):
                raise ValueError
            __str__ = __repr__ = __float__ = __index__ = __bool__ = __hash__ = __iter__ = refuse

        bad = [None, "7", b"7", "\ud800", "a\0b", "x" * 100_000, float("nan"), float("inf"),
               10**400, -(10**400), 1j, [1], {}, Hostile(), itertools.count()]
        counter, gauge = jobmeter.counter("good_total"), jobmeter.gauge("good")
        histogram = jobmeter.histogram("sizes")
        for value in bad:
            counter.add(value), gauge.set(value), histogram.observe(value)
            for series in (jobmeter.counter(value, value), jobmeter.gauge("good_total", value),
                           jobmeter.histogram("h", value, value)):
                repr(pickle.loads(pickle.dumps(series)))
            with jobmeter.phase(value), jobmeter.phase("custom", value, blocking=value):
                pass
        for value in [*bad, -1, 1.5, 2**53 + 1, 2**64]:
            jobmeter.total_steps(value)
            with jobmeter.step(value):
                pass
        counter.add(-1), counter.add(1, 2), gauge.set(), jobmeter.step(), jobmeter.counter()
        jobmeter.counter("not a name").add(1)
        counter.add(2), gauge.set(5), jobmeter.step(3.0), jobmeter.step(2**53)
    """
    report = jm.measure(*script(jm, code, f"-W{action}"))
    assert report["counters"]["good_total"] == 2
    assert report["gauges"]["good"]["avg"] == 5
    assert report["_text"].count("RuntimeWarning") == warnings
    assert steps(jm) == [3, 2**53]
    labels = {entry.get("custom_badput_event_type") for entry in entries(jm)}
    assert {"\\ud800", "a\\x00b"} <= labels


def test_the_job_keeps_its_exceptions(jm):
    code = """
        class Interrupted:
            def __float__(self):
                raise KeyboardInterrupt

        for mark in (jobmeter.step(1), jobmeter.phase("eval")):
            try:
                with mark:
                    raise KeyError
            except KeyError:
                print("passed")
        for call in (jobmeter.counter("n").add, jobmeter.step):
            try:
                call(Interrupted())
            except KeyboardInterrupt:
                print("passed")
    """
    assert jm.execute(*script(jm, code)).stdout == "passed\n" * 4
    assert entries(jm)[1:] == custom("eval")


def test_recording_leaks_nothing(jm):
    code = """
        import sys, warnings
        warnings.simplefilter("ignore")

        def record(times):
            for n in range(times):
                jobmeter.counter(name="n", help="h").add(n), jobmeter.gauge("?").set("bad")
                jobmeter.histogram(name="h", buckets=[1.5]).observe(n)
                with jobmeter.step(n), jobmeter.phase("a\\0"):
                    pass
            return sys.getallocatedblocks(), sys.getrefcount(None)

        before, after = record(1000), record(10_000)
        assert all(abs(a - b) < 1000 for a, b in zip(before, after)), (before, after)
    """
    jm.execute(*script(jm, code))


@pytest.mark.parametrize("launcher", [[], [JOBMETER, "run", "--"]], ids=["alone", "under run"])
def test_steps_and_phases_are_logged_once(jm, launcher):
    code = """
        import asyncio, enum

        class Name(str, enum.Enum):
            PREP = "training_prep"

        @jobmeter.phase("checkpoint_save")
        def save(value):
            return value

        @jobmeter.phase("eval")
        async def evaluate():
            jobmeter.step(9)

        jobmeter.total_steps(10)
        for name in ("accelerator_init", "accelerator_initialization", Name.PREP,
                     "checkpoint_restore", "data_loading", "data_loading_sync", "process"):
            with jobmeter.phase(name): pass
        with jobmeter.phase("data_loading", blocking=False): pass
        with jobmeter.phase("custom", "sdc check"): pass
        with jobmeter.step(7): pass
        jobmeter.step(8)
        assert (save(5), save.__name__) == (5, "save")
        asyncio.run(evaluate())
    """
    jm.execute(*launcher, *script(jm, code))
    step = [{"step_count": n, "step_start_time": True} for n in (7, 8, 9)]
    assert entries(jm) == [
        {"total_steps": 10, "time": True},
        *span("tpu_init") * 2,
        *span("training_prep"),
        *span("checkpoint_restore"),
        *span("data_loading"),
        *span("data_loading", blocking=True),
        *custom("process"),
        *span("data_loading", blocking=False),
        *custom("sdc check"),
        *step[:2],
        *span("checkpoint_save"),
        custom("eval")[0],
        step[2],
        custom("eval")[1],
    ]


@pytest.mark.parametrize(
    ("ending", "status"),
    [("pass", 0), ("raise SystemExit", 0), ("raise SystemExit(3)", 3), ("1 / 0", 1)],
)
def test_a_failure_is_no_job_end(jm, ending, status):
    code = f"""
        with jobmeter.phase("job"), jobmeter.step(0):
            {ending}
    """
    jm.execute(*script(jm, code), status=status)
    [[*_, job, process]] = logs(jm)
    assert "job_end_time" in job and "process_end_time" in process
    assert job.get("failed", False) == process.get("failed", False) == (status != 0)


def test_an_interrupt_is_no_job_end(jm):
    code = """
        with jobmeter.phase("job"), jobmeter.step(0):
            raise KeyboardInterrupt
    """
    jm.execute(*script(jm, code), status=-signal.SIGINT)
    ends = [entry for entry in logs(jm)[0] if next(iter(entry)).endswith("_end_time")]
    assert ends and all(entry["failed"] for entry in ends)


def test_a_forked_child_does_not_end_its_parents_phase(jm):
    code = """
        import os
        with jobmeter.phase("job"):
            if os.fork():
                os.wait()
    """
    jm.execute(*script(jm, code))
    assert entries(jm) == span("job")


@pytest.mark.parametrize(("rank", "ranks", "count"), [(0, "", 4), (1, "", 0), (1, "all", 4)])
def test_only_rank_0_logs_by_default(jm, rank, ranks, count):
    code = """
        jobmeter.total_steps(1)
        with jobmeter.step(0), jobmeter.phase("eval"): pass
    """
    env = {"RANK": str(rank), "WORLD_SIZE": "2", "JOBMETER_LOG_RANKS": ranks}
    jm.execute(*script(jm, code), env=env)
    assert len(entries(jm)) == count


def test_report_is_the_commands(jm):
    for job in ("7", "newest é"):
        jm("run", "-j", job, "--", "true")
    code = """
        import json
        try:
            jobmeter.report("nothing")
        except FileNotFoundError as error:
            print(json.dumps([jobmeter.report(7), jobmeter.report(), str(error)]))
    """
    command = script(jm, code)
    named, newest, error = json.loads(jm.execute(*command).stdout)
    assert (named, newest) == (jm.report("7"), jm.report("newest é"))
    assert f'there is no job "nothing" in {jm.state}' in error
    assert json.loads(jm.execute(*command, env={"JOBMETER_JOB": "7"}).stdout)[1] == named


@pytest.mark.slow
@pytest.mark.uninstrumented
def test_tensors_and_workers_that_the_script_spawns(jm):
    code = """
        import copy, os, numpy, torch, torch.distributed as dist

        def train(rank, model):
            dist.init_process_group(
                "gloo", f"file://{os.getcwd()}/meeting", rank=rank, world_size=2)
            model.tokens.add(numpy.float32(0.5)), model.tokens.add(torch.tensor([2]))
            model.tokens.add(torch.ones(2)), model.tokens.add(numpy.ones(2))
            with jobmeter.step(numpy.int64(rank)), jobmeter.step(torch.tensor(10 + rank)):
                jobmeter.gauge("loss").set(model.weight.sum() * 0 + 3)
            dist.barrier()
            dist.destroy_process_group()

        if __name__ == "__main__":
            model = torch.nn.Linear(1, 1)
            model.tokens = jobmeter.counter("tokens_total")
            torch.multiprocessing.spawn(train, [copy.deepcopy(model)], nprocs=2)
    """
    report = jm.measure(*script(jm, code, python=ml_python()), env={"GLOO_SOCKET_IFNAME": "lo"})
    assert report["counters"]["tokens_total"] == 5
    assert report["gauges"]["loss"]["avg"] == 3
    assert steps(jm) == [0, 10]


@pytest.mark.parametrize("launcher", [[], [JOBMETER, "run", "--"]], ids=["alone", "under run"])
def test_a_crash_and_its_resumption_are_one_job(jm, launcher):
    code = """
        import sys, time
        first = int(sys.argv[1])
        for n in range(first, 6):
            with jobmeter.step(n):
                time.sleep(0.02)
            if n == 4 and not first:
                raise RuntimeError
    """
    command, env = [*launcher, *script(jm, code)], {"JOBMETER_JOB": "resumed"}
    jm.execute(*command, 0, env=env, status=1)
    jm.execute(*command, 2, env=env)
    read = "import jobmeter, json; print(json.dumps(jobmeter.report('resumed')['goodput']))"
    goodput = json.loads(jm.execute(sys.executable, "-c", read).stdout)
    assert (goodput["disruptions"], goodput["max_productive_step"]) == (1, 5)
    assert goodput["badput_seconds"]["wasted_progress"] >= 2 * 0.02
