"""`jobmeter import`, on profiles written as the Metric Proxy's source lays them out."""

import json

import pytest
from proxy_kit import START_MS, counter, gauge, store, stored

COUNTERS = [
    counter("mpi___hits___mpi_allreduce", 400),
    counter("mpi___time___mpi_allreduce", 6.0),
    counter("mpi___size___mpi_allreduce", 3200),
    counter("total___mpi___hits___total", 400),
    counter("total___mpi___time___total", 7.0),
    counter("total___strace___size___write", 4096),
    counter("func__f(int)_a.out", 3),
    counter("é", 1),
    counter("è", 2),
    counter("balance", -2),
    counter("unknown", None),
    gauge('level{z="1",a="2"}', 1, 9, 4, 20),
    gauge("never_set", 0, 0, 0, 0),
]


def files(jm):
    return {p: (p.stat().st_ino, p.read_bytes()) for p in jm.state.rglob("*") if p.is_file()}


def job_ids(jm):
    return sorted(job["id"] for job in json.loads(jm("jobs", "--json").stdout)["jobs"])


def test_a_profile_becomes_a_job(jm):
    assert jm("import", store(jm, stored("4711-0", COUNTERS))).stdout == "Imported 1 profile.\n"
    report = jm.report("4711-0")
    assert report["job"] == {
        "id": "4711-0",
        "command": "./solver --n 5",
        "state": "completed",
        "end_reason": "completed",
        "start_time": 1_700_000_000.25,
        "end_time": 1_700_000_012.75,
        "wall_seconds": 12.5,
        "attempts": 1,
        "size": 4,
        "measured_ranks": 0,
        "hosts": ["gpu7", "n01", "n02", "n03"],
        "partition": "batch",
        "cluster": "tier2",
        "run_dir": "/scratch/run",
    }
    assert report["counters"] == {
        'jobmeter_mpi_calls_total{function="MPI_Allreduce"}': 400,
        'jobmeter_mpi_seconds_total{function="MPI_Allreduce"}': 6,
        'jobmeter_mpi_bytes_total{function="MPI_Allreduce"}': 3200,
        "total___mpi___time___total": 7,
        "total___strace___size___write": 4096,
        "jobmeter_written_bytes_total": 4096,
        "func__f_int__a_out": 3,
        "_c3_a9": 1,
        "_c3_a8": 2,
        "balance": -2,
    }
    assert report["gauges"] == {'level{a="2",z="1"}': {"last": 5, "min": 1, "max": 9, "avg": 5}}
    per_rank = {"calls": 100, "seconds": 1.5, "bytes": 800}
    assert report["mpi"]["functions"] == {"MPI_Allreduce": per_rank}
    assert "cpu_seconds" not in report["resources"] and "ranks" not in report
    text = jm("report", "4711-0").stdout
    assert "MPI_Allreduce" in text and "imported" in text and "Incomplete" not in text


def test_importing_again_changes_nothing(jm):
    prefix = store(jm, stored("a", COUNTERS), stored("b", nodelist=""))
    jm("import", prefix)
    before = files(jm)
    assert jm("import", prefix / "profiles").stdout.endswith("; 2 already in the archive.\n")
    jm("import", prefix / "profiles/0.profile")
    assert files(jm) == before


def test_a_reused_id_keeps_both_runs(jm):
    later = {"start_time": START_MS + 60_000, "end_time": START_MS + 70_000}
    runs = stored("a", [counter("n", 2)]), stored("a", [counter("n", 3)], **later)
    jm("import", store(jm, *runs))
    report = jm.report("a")
    assert report["job"]["attempts"] == 2 and report["counters"]["n"] == 5


def test_two_files_of_one_run_count_once(jm):
    prefix = store(jm, *(stored("a", [counter("n", n)]) for n in (2, 2, 3)))
    assert "0.profile has other figures" in jm("import", prefix, status=1).stderr
    assert jm.report("a")["counters"]["n"] == 2


@pytest.mark.parametrize(
    ("times", "wall"),
    [
        ({"start_time": 1_700_000_000, "end_time": 1_700_000_030}, 30),
        ({"end_time": 0}, 8),
        ({"end_time": START_MS - 1}, 8),
    ],
)
def test_seconds_and_missing_ends(jm, times, wall):
    jm("import", store(jm, stored("a", [counter("n", 1, ts=(START_MS + 8000) * 1000)], **times)))
    job = jm.report("a")["job"]
    assert (int(job["start_time"]), job["wall_seconds"]) == (1_700_000_000, wall)


def test_a_run_that_did_not_finish_is_not_called_completed(jm):
    jm("import", store(jm, stored("a", [counter("has_started", 4), counter("has_finished", 3)])))
    report = jm.report("a")
    assert "state" not in report["job"] and "fewer processes" in str(report["unchecked"])


def test_bad_files_are_named_and_the_others_come_in(jm):
    prefix = store(jm, stored("good"))
    whole = json.dumps(stored("x", COUNTERS), indent=1)
    bad = {
        "cut": (whole[: whole.index('"size"')], "line 5, column 3: it ends too soon"),
        "empty": ("", "it is empty"),
        "syntax": ('{\n"desc": ?}', "line 2, column 9"),
        "twice": (whole + whole, "text follows"),
        "deep": ("[" * 1000, "nesting too deep"),
        "other": ("[1]", "desc is missing"),
        "size": (json.dumps(stored("x", size="four")), "desc.size"),
        "value": (json.dumps(stored("x", [counter("n", "1")])), 'counters[0] ("n"): value'),
    }
    for name, (text, _) in bad.items():
        (prefix / f"profiles/{name}.profile").write_text(text)
    windows = "\ufeff" + json.dumps(stored("windows"), indent=1).replace("\n", "\r\n") + "\r\n\r\n"
    (prefix / "profiles/w.profile").write_bytes(windows.encode())
    (prefix / "profiles/model.jsonl").write_text("no profile")
    done = jm("import", prefix, status=1)
    assert done.stdout == f"Imported 2 profiles; {len(bad)} refused.\n"
    for line, (name, (_, why)) in zip(done.stderr.splitlines(), sorted(bad.items())):
        assert f"/{name}.profile: " in line and why in line
    assert job_ids(jm) == ["good", "windows"]


def test_ids_stay_in_the_archive_and_secrets_are_masked(jm):
    jm("import", store(jm, stored("../../out", command="train --token hunter2", nodelist="n[1-")))
    assert sorted(p.name for p in jm.folder.iterdir()) == ["prefix", "state"]
    job = jm.report("../../out")["job"]
    assert job["command"] == "train --token '***'" and job["hosts"] == ["n[1-"]


def test_nothing_to_import(jm):
    assert "No such file" in jm("import", "absent", status=1).stderr
    assert "no *.profile" in jm("import", ".", status=1).stderr
