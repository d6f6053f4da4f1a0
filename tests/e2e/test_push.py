import pytest
from harness import JOBMETER


def test_counters_add_and_gauges_keep_their_range(jm):
    script = """
        for i in 1 2 3; do jobmeter push 'files_total{b="2",a="1"}' $i & done; wait
        jobmeter push 'files_total{a="1",b="2"}' ' 0.5\r'
        for value in 1 -5 7 3; do jobmeter push heat $value --gauge; done
    """
    report = jm.measure("sh", "-ec", script)
    assert report["counters"]['files_total{a="1",b="2"}'] == 6.5
    assert report["gauges"]["heat"] == {"last": 3, "min": -5, "max": 7, "avg": 1.5}


@pytest.mark.parametrize("variable", ["JOBMETER_JOB", "SLURM_JOB_ID"])
def test_outside_a_run(jm, variable):
    env = {variable: "12"}
    pushes = [jm.spawn(JOBMETER, "push", "n", "1", env=env) for _ in range(20)]
    assert [push.wait() for push in pushes] == [0] * 20
    jm("push", "--gauge", "level", "-2", env=env)
    jm("run", "jobmeter", "push", "n", "100", env=env)
    report = jm.report("12")
    assert (report["counters"]["n"], report["gauges"]["level"]["last"]) == (120, -2)
    assert report["job"]["attempts"] == 1
    assert list(jm.runtime.iterdir()) == []


def test_without_a_job(jm):
    assert "no current job" in jm("push", "n", "1", status=1).stderr


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["n", "many"], '"many" is not a number'),
        (["n", "1,5"], '"1,5" is not a number'),
        (["n", "nan"], "not a number"),
        (["n", "-1"], "use --gauge"),
        (["two words", "1"], "two words"),
        (["n"], "missing"),
    ],
)
def test_bad_input_is_named(jm, args, cause):
    assert cause in jm("push", *args, status=2, env={"JOBMETER_JOB": "j"}).stderr
    assert not jm.state.exists()
