"""Models of stored runs, advice, and their routes."""

import json
import math
import re
from urllib.parse import urlencode

import pytest
from harness import ROOT, Mpi, need, peer, wait_for
from proxy_kit import START_MS, counter, store, stored

SIZES = (2, 4, 8, 16, 32)


def seconds(ranks):
    return 5 + 1024 / ranks + ranks


def ask(jm, *args, **options):
    return json.loads(jm(*args, "--json", **options).stdout)


def get(daemon, path, status=200, **query):
    return daemon.get(f"{path}?{urlencode(query)}", status)


@pytest.fixture
def sweep(jm):
    """Profiles of a solver whose MPI_Alltoall grows. The proxy's counters sum over the ranks."""
    profiles = [
        stored(
            f"run-{ranks}",
            [
                counter("mpi___time___mpi_alltoall", ranks * ranks),
                counter("mpi___time___mpi_bcast", ranks * 2),
                counter("items", 3 + 10 * math.log2(ranks)),
                *([counter("rare", 1)] if ranks == 2 else []),
            ],
            size=ranks,
            command=f"mpirun -np {ranks} ./solver --n 5",
            end_time=START_MS + round(1000 * seconds(ranks)),
        )
        for ranks in SIZES
    ]
    jm("import", store(jm, *profiles, stored("other", command="./solver --n 50")))


def test_advice_on_a_known_law(jm, sweep):
    advice = ask(jm, "advise", "--command", "-np", "--deadline", "90s")
    assert [size["ranks"] for size in advice["sizes"]] == [*SIZES, 64, 128]
    for size in advice["sizes"]:
        ranks = size["ranks"]
        assert size["seconds"] == pytest.approx(seconds(ranks), rel=1e-3)
        assert size["efficiency"] == pytest.approx(2 * seconds(2) / ranks / seconds(ranks), 1e-3)
        assert size["core_hours"] == pytest.approx(ranks * seconds(ranks) / 3600, rel=1e-3)
        assert size["runs"] == (ranks in SIZES) and "energy_joules" not in size
    chosen = [advice[key]["ranks"] for key in ("fastest", "largest_efficient", "cheapest_in_time")]
    assert chosen == [32, 16, 16]
    assert advice["bottleneck"]["function"] == "MPI_Alltoall"
    assert advice["bottleneck"]["share"] == pytest.approx(128 / seconds(128), rel=1e-3)

    text = jm("advise", "--command", "-np", "--deadline", "1m", "--efficiency", "90%").stdout
    assert "Efficient  8 ranks" in text and "no size ends within" in text
    assert "MPI_Alltoall will stop the scaling" in text
    assert max(map(len, text.splitlines())) <= 80
    assert "count as repeats" in jm("model", "--command", "solver").stdout
    lone = jm("advise", "--command", "--n 50", status=1).stderr
    assert "Run next: ranks=8 ranks=16 ranks=32 ranks=64" in lone
    assert "no job has" in jm("advise", "--command", "nothing", status=1).stderr
    assert "deadline" in jm("advise", "--command", "-np", "--deadline", "soon", status=2).stderr


def test_parameters_of_runs(jm):
    def run(job, n, *params, status=0):
        flags = [word for param in (f"n={n}", *params) for word in ("--param", param)]
        script = f"jobmeter push cells {n**3}; exit {status}"
        jm("run", "-q", "-j", job, *flags, "--", "sh", "-c", script, status=status)

    for n in (2, 4, 6, 8):
        run(f"cg-{n}", n, "solver=cg")
    run("failed", 3, "solver=cg", status=3)
    run("odd", 5)
    flags = ["--command", "cells", "--metric", "cells", "--predict", "n=20,ranks=1"]
    answer = ask(jm, "model", *flags)
    assert answer["models"][0]["formula"] == "1 * n^3"
    assert answer["models"][0]["predictions"][0]["value"] == pytest.approx(8000)
    assert answer["fixed"] == {"ranks": "1", "solver": "cg"} and answer["next_runs"] == [{"n": 10}]
    assert "job failed" in answer["notes"][0] and "odd lacks --param solver" in answer["notes"][1]
    assert "every run has ranks=1" in jm("model", *flags, "--predict", "ranks=2", status=2).stderr
    run("lu", 7, "solver=lu")
    assert "--where solver=lu" in jm("model", *flags, status=1).stderr
    assert ask(jm, "model", *flags, "--where", "solver=cg")["runs"] == 4
    assert ask(jm, "model", *flags, "--params", "ranks,n")["runs"] == 6
    assert "no parameter m" in jm("model", *flags, "--params", "n,m", status=1).stderr


def listed(daemon):
    wait_for(lambda: len(daemon.get("/api/v1/jobs").json()["jobs"]) == len(SIZES) + 1)
    return daemon


@pytest.mark.threads
def test_the_routes_answer_as_the_commands(jm, sweep, serve):
    daemon = listed(serve())
    advice = get(daemon, "/api/v1/advice", command="-np", deadline="90", sizes="8,24,48").json()
    flags = ["--command", "-np", "--deadline", "90s", "--sizes", "8,24,48"]
    assert advice == ask(jm, "advise", *flags) == ask(jm, "advise", *flags, "--url", daemon.url)
    assert advice["cheapest_in_time"]["ranks"] == 24

    answer = get(daemon, "/api/v1/model", job="run-8", predict="ranks=64;ranks=256").json()
    assert (answer["command"], answer["runs"]) == ("./solver --n 5", len(SIZES))
    model = answer["models"][0]
    assert [p["value"] for p in model["predictions"]] == pytest.approx([85, 265], rel=1e-3)
    assert sorted(p["at"]["ranks"] for p in model["points"]) == list(SIZES)
    for ranks, value, low, high in model["curve"]["points"]:
        assert low <= value <= high and value == pytest.approx(seconds(ranks), rel=1e-3)

    few = get(daemon, "/api/v1/model", job="other").json()
    assert few["models"] == [] and few["why"] and few["next_runs"][0] == {"ranks": 8}
    assert "no job" in get(daemon, "/api/v1/advice", 404, job="gone").json()["error"]
    get(daemon, "/api/v1/model", 404, command="nothing")
    get(daemon, "/api/v1/model", 400)
    get(daemon, "/api/v1/advice", 400, command="-np", sizes="1,x")


def test_the_proxys_models(jm, sweep, serve):
    daemon = listed(serve())
    points = get(daemon, "/profiles/points", jobid="run-8").json()
    assert points["mpi___time___mpi_alltoall"] == [[ranks, ranks * ranks] for ranks in SIZES]
    models = {row[0]: row[1:] for row in get(daemon, "/model/get", jobid="run-8").json()}
    assert re.fullmatch(r"[\d.]+ \+ [\d.]+ \* \(ln\(size\)/ln\(2\)\)\^\(1\)", models["items"][0])
    assert "rare" not in models and models["items"][1] < 1e-9
    query = {"jobid": "run-8", "metric": "items", "start": 0, "end": 128, "step": 64}
    plotted = get(daemon, "/model/plot", **query).json()
    assert plotted == [[0, None], [64, pytest.approx(63)]]
    assert daemon.request("POST", "/model/plot", query).json() == plotted
    for wrong in ({"end": 1e12}, {"step": 0}, {"metric": "none"}, {"jobid": "gone"}):
        assert get(daemon, "/model/plot", 400, **(query | wrong)).json()["success"] is False


@pytest.mark.slow
def test_the_real_extrap_reads_both_exports(jm, sweep, serve):
    daemon = listed(serve())
    export = get(daemon, "/profiles/extrap", jobid="run-8").text
    assert export == get(daemon, "/model/download", jobid="run-8").text
    native = jm("model", "--command", "-np", "--export").stdout
    for text, callpath, term in (
        (export, "mpi->time->mpi_alltoall", "size^(2)"),
        (native, "job->MPI_Alltoall", "ranks^(1)"),
    ):
        (path := jm.folder / "export.jsonl").write_text(text)
        printed = jm.execute(peer("extrap"), "--json", path).stdout
        section = printed.split(f"Callpath: {callpath}\n")[1].split("Callpath: ")[0]
        assert term in section


@pytest.mark.slow
@pytest.mark.alone
@pytest.mark.uninstrumented
def test_a_lammps_sweep_predicts_a_larger_problem(jm):
    def run(ranks, cells):
        lammps = [need("lmp"), "-in", ROOT / "examples/in.melt", "-log", "none", "-screen", "none"]
        sizes = ["-var", "steps", 80, "-var", "cells", cells]
        command = [*Mpi("openmpi").launch(ranks), *lammps, *sizes]
        return jm.measure(*command, flags=["--param", f"cells={cells}"])

    for ranks in (1, 2):
        for cells in (6, 8, 10, 12, 14):
            run(ranks, cells)
    flags = ["--command", "in.melt", "--predict", "ranks=2,cells=17", "--metric", "all"]
    predicted = {
        (model["callpath"], model["metric"]): model["predictions"][0].get("value")
        for model in ask(jm, "model", *flags)["models"]
    }
    advice = ask(jm, "advise", "--command", "in.melt", "--at", "cells=17")
    assert (
        advice["sizes"][1]["low"] <= predicted["job", "wall_seconds"] <= advice["sizes"][1]["high"]
    )
    assert advice["bottleneck"]["function"].startswith("MPI_")

    # Times depend on what else the machine does, and bytes do not.
    report = run(2, 17)
    assert 1 / 3 < predicted["job", "compute_seconds"] / report["time"]["compute"] < 3
    sent = report["mpi"]["functions"]["MPI_Send"]["bytes"]
    assert predicted["job->MPI_Send", "mpi_bytes"] == pytest.approx(sent, rel=0.15)
