"""`jobmeter model` on files, against the real Extra-P and against known laws."""

import json
import math
import re
import statistics
import sys

import pytest
from harness import ROOT, SHARED, missing, peer

sys.path.append(str(ROOT / "tests" / "scaling"))
import families


def point(at, names="pnm"):
    return ",".join(f"{name}={value}" for name, value in zip(names, at, strict=False))


def models(jm, path, *flags):
    return json.loads(jm("model", path, "--json", *flags).stdout)["models"]


def terms(formula):
    """Without the coefficients."""
    return [term.split(" * ")[1:] for term in formula.split(" + ") if " * " in term]


def public():
    folder = SHARED / "public" / "models"
    return folder if folder.exists() else missing("../shared/public/models")


@pytest.mark.slow
def test_the_extrap_mode_picks_what_extrap_does(jm):
    studies = [{}, {}, {}, {}]
    for family in families.ONE:
        studies[0] |= families.study(family, (1, 2, 4, 8, 16), 3, seed=7)
        # Such values make NumPy drop the constant.
        studies[1] |= families.study(family, (1e4, 1e5, 1e6, 1e7, 1e8), 1, seed=7)
    for family in families.TWO:
        studies[2] |= families.study(family, (32, 64, 128, 256, 512), 5, seed=7)
    # Two lines of points, and one more.
    studies[3] = {
        name: {at: v for at, v in points.items() if at[0] == 32 or at[1] == 1 or at == (64, 2)}
        for name, points in studies[2].items()
    }
    questions = [
        {"path": str(families.write(jm.folder / f"{i}.jsonl", study)), "at": at}
        for i, (study, at) in enumerate(
            zip(studies, ([64], [1e9], [999, 7], [999, 7]), strict=True)
        )
    ]
    script = ROOT / "tests" / "scaling" / "ask_extrap.py"
    answers = json.loads(jm.execute(peer(), script, input=json.dumps(questions)).stdout)
    for question, answer in zip(questions, answers, strict=True):
        ours = models(jm, question["path"], "--extrap", "--predict", point(question["at"]))
        assert len(ours) == len(answer["models"]) > 0
        for model in ours:
            theirs = answer["models"][model["callpath"]]
            assert terms(model["formula"]) == terms(theirs["formula"]), model["callpath"]
            assert model["smape"] == pytest.approx(theirs["smape"], rel=1e-3)
            assert model["predictions"][0]["value"] == pytest.approx(theirs["value"], rel=1e-3)


def test_the_extrap_mode_gives_its_recorded_answers(jm):
    paths = sorted(public().glob("s*.expected.json"))
    assert len(paths) >= 8
    for path in paths:
        expected = json.loads(path.read_text())
        mode = "extrap-negative" if "negative" in expected["options"] else "extrap"
        found = models(jm, path.parent / expected["input"], "--mode", mode)
        ours = {(model["callpath"], model["metric"]): model for model in found}
        assert len(ours) == len(expected["series"])
        for series in expected["series"]:
            model = ours[series["callpath"], series["metric"]]
            assert terms(model["formula"]) == terms(series["model"])
            assert model["smape"] == pytest.approx(series["smape"], rel=1e-3, abs=1e-9)


def check_left_out(jm, studies):
    """Extra-P's errors are those of the mode that the tests above hold against it."""
    errors, inside = {"default": [], "extrap": []}, []
    for study in studies:
        rest, corner, truth = families.without_largest(study)
        path = families.write(jm.folder / "rest.jsonl", rest)
        for mode, found in errors.items():
            for model in models(jm, path, "--mode", mode, "--predict", point(corner)):
                predicted, measured = model["predictions"][0], truth[model["callpath"]]
                found += [abs(predicted["value"] / measured - 1)] if measured else []
                if mode == "default":
                    assert 0 <= predicted["low"] <= predicted["value"] <= predicted["high"]
                    inside += (
                        [predicted["low"] <= measured <= predicted["high"]] if measured else []
                    )
    assert statistics.median(errors["default"]) < statistics.median(errors["extrap"])
    assert max(errors["default"]) <= max(errors["extrap"]) / 2
    assert 0.80 <= statistics.mean(inside) <= 0.97


def test_it_beats_extrap_on_made_up_laws(jm):
    def study(kinds, grid, count):
        return {k: v for f in kinds for k, v in families.study(f, grid, count, seed=2).items()}

    check_left_out(jm, [study(families.ONE, grid, 12) for grid in families.GRIDS])
    check_left_out(jm, [study(families.TWO, grid, 12) for grid in families.GRIDS[:3]])


def test_it_beats_extrap_on_measurements(jm):
    studies = []
    for path in sorted(public().glob("scale_*")):
        if path.suffix == ".txt":
            (exported := jm.folder / "all.jsonl").write_text(jm("model", path, "--export").stdout)
            studies.append(families.read(exported))
        elif path.suffix == ".jsonl":
            studies.append(families.read(path))
    assert len(studies) >= 4
    check_left_out(jm, studies)


def test_a_spreadsheet_that_falls_and_rises(jm):
    rows = "".join(f"{p};{5 + 1000 / p + p / 2}\r\n" for p in (4, 8, 16, 32, 64, 128))
    sheet = jm.folder / "times.csv"
    sheet.write_text("Runs of March;\r\n\r\nranks;time\r\n" + rows.replace(".", ","), "utf-16")
    assert jm("model", sheet, "--predict", "ranks=512").stdout.splitlines() == [
        "time ~ 5 + 1000 / ranks + 0.5 * ranks (SMAPE 0.0%)",
        "  at ranks=512: 263 (90% between 262.9 and 263)",
    ]
    model = models(jm, sheet, "--curve", "ranks")[0]
    assert [p["at"] for p in model["points"]][:2] == [{"ranks": 4}, {"ranks": 8}]
    best = min(model["curve"]["points"], key=lambda row: row[1])
    assert best[0] == pytest.approx(math.sqrt(2000), rel=0.05)


def test_too_few_points_and_mistakes(jm):
    few = jm("model", "-", input="p,time\n2,8\n4,4.2\n8,2.3\n").stdout
    assert few.endswith("Run next: p=16 p=32\n")
    lone = jm("model", "-", input="p,time\n4,1\n4,1.1\n", status=1)
    assert re.search(r"line 2: .*only one point, p=4\n.*\nRun next: p=8 p=16", lone.stderr)
    table = "p,time\n2,8\n4,4\n"
    for flags, words in (
        (["--predict", "q=3"], "no parameter q, only p"),
        (["--predict", "p"], "not like NAME=VALUE"),
        (["--predict", "p=0"], "more than 0"),
        (["--mode", "best"], "default, extrap"),
        (["--command", "x"], "either a file or --command"),
    ):
        assert words in jm("model", "-", *flags, input=table, status=2).stderr
    assert "no metric bytes" in jm("model", "-", "--metric", "bytes", input=table, status=1).stderr
    assert "gone.csv: No such file" in jm("model", "gone.csv", status=1).stderr
    evil = jm("model", "-", input="region,p,time\n\x1b[2J,2,8\n\x1b[2J,4,4\n").stdout
    assert "\\x1b[2J: time" in evil and "\x1b" not in evil
