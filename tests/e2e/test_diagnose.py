"""`jobmeter diagnose`, on real dumps of NCCL jobs and on ones that PyTorch writes here."""

import json
import os
import pickle
import shutil

import pytest
from daemons import free_port
from harness import PROGRAMS, SHARED, missing, ml_python
from torch_jobs import QUIET

CULPRITS = {"lock_gil_1st": [9, 14], "lock_gil_2nd": [10, 15]}


def real(case):
    folder = SHARED / "public" / "training" / "hangs" / case
    return folder if folder.exists() else missing(folder)


def diagnose(jm, folder):
    return json.loads(jm("diagnose", folder, "--json").stdout)


def blamed(jm, folder):
    findings = diagnose(jm, folder)["findings"]
    assert all(finding["cause"] == "hang" for finding in findings)
    return [finding.get("rank") for finding in findings]


@pytest.mark.parametrize("case", CULPRITS)
def test_real_hangs_as_json_and_as_pickles(jm, case):
    assert blamed(jm, real(case)) == CULPRITS[case]
    assert f"Rank {CULPRITS[case][0]} never entered all_to_all" in jm("diagnose", real(case)).stdout
    for rank, path in enumerate(sorted(real(case).iterdir())):
        dump = pickle.dumps(json.loads(path.read_text()), protocol=rank % 6)
        (jm.folder / f"job7_trace_{rank}{'.pkl' if rank % 2 else ''}").write_bytes(dump)
    assert diagnose(jm, jm.folder) == diagnose(jm, real(case))


def test_a_missing_dump_blames_no_bystander(jm):
    for case, culprits in CULPRITS.items():
        for rank in set(range(16)) - set(culprits):
            folder = shutil.copytree(
                real(case),
                jm.folder / f"{case}-{rank}",
                ignore=lambda *_, r=rank: [f"rank{r:02}.json"],
            )
            assert blamed(jm, folder) == culprits, rank
            assert diagnose(jm, folder)["unchecked"][0]["what"] == f"rank {rank}"


def test_a_culprit_that_left_no_dump_is_named(jm):
    folder = shutil.copytree(
        real("lock_gil_2nd"), jm.folder / "d", ignore=lambda *_: ["rank10.json"]
    )
    assert blamed(jm, folder) == [10, 15]


class Touch:
    def __reduce__(self):
        return os.mkdir, ("ran",)


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (pickle.dumps({"entries": Touch()}), "asks to run Python code"),
        (pickle.dumps({"entries": []})[:-3], "cut short"),
        (b'{"entries": [{"a": 1},\n {]}', "damaged"),
        (b'{"loss": 2}', "no dump"),
        (b"", "empty"),
    ],
)
def test_a_bad_file_is_named_and_never_run(jm, content, complaint):
    (jm.folder / "rank_0").write_bytes(content)
    errors = jm("diagnose", ".", status=1).stderr
    assert "rank_0: " in errors and complaint in errors
    assert not (jm.folder / "ran").exists()


@pytest.mark.slow
def test_dumps_that_pytorch_writes(jm):
    env = QUIET | {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port())}
    jm.execute(ml_python(), PROGRAMS / "torch" / "flight_dumps.py", env=env, timeout=120)
    for form in ("pickle", "json"):
        assert blamed(jm, jm.folder / f"healthy-{form}") == []
        assert blamed(jm, jm.folder / f"timed-out-{form}") == [1]
    assert "flight_dumps.py:" in jm("diagnose", "timed-out-pickle").stdout
