"""`jobmeter period` on recorded signals and on a real job, and FTIO's client against the daemon."""

import gzip
import json
import sys
import time
from datetime import datetime, timedelta
from subprocess import PIPE

import pytest
from harness import JOBMETER, PROGRAMS, SHARED, missing, peer, wait_for

MODELS = SHARED / "public" / "models"
BURSTS = [(10 * (i // 2) + i % 2 / 2, 1.5 * (1 - i % 2)) for i in range(16)]
CLEAN = "seconds,value\n" + "".join(f"{time},{value}\n" for time, value in BURSTS)


def period(jm, *args, **options):
    return json.loads(jm("period", "--json", *args, **options).stdout)


def recorded(name):
    if not MODELS.exists():
        missing(MODELS)
    return json.loads((MODELS / f"{name}.expected.json").read_text())["reference"]


@pytest.mark.parametrize("name", ["gekkofs_write", "tmio8_read", "tmio8_write", "proxy_cpu"])
def test_recorded_signals_come_out_as_their_reference(jm, name):
    reference = recorded(f"io_{name}")
    found = period(jm, MODELS / f"io_{name}.csv")
    assert found["periodic"] == reference["periodic"]
    assert (found["period_seconds"] or 0) == pytest.approx(
        reference.get("mean_spacing_s", 0), rel=0.03
    )
    starts = reference.get("phase_starts_s", [])
    assert [start for start, _ in found["phases"]] == pytest.approx(starts, abs=0.05)


@pytest.mark.parametrize(("flags", "name"), [([], "write"), (["--metric", "read_sync"], "read")])
def test_ftios_own_file(jm, flags, name):
    spacing = recorded(f"io_tmio8_{name}")["mean_spacing_s"]
    found = period(jm, MODELS / "io_tmio8.tmio.jsonl", *flags)
    assert found["period_seconds"] == pytest.approx(spacing, rel=0.03)


def test_ordinary_files_read_like_a_clean_one(jm):
    expected = period(jm, "-", input=CLEAN)
    assert expected["period_seconds"] == pytest.approx(10, rel=0.001)
    european = "Run 7\n" + CLEAN.replace(",", ";").replace(".", ",").replace("\n", "\r\n")
    for data in (
        european.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        gzip.compress(CLEAN.encode()),
    ):
        (jm.folder / "signal").write_bytes(data)
        assert period(jm, "signal") == expected
    assert "every 10 s" in jm("period", "signal").stdout


def dated(spell, start=datetime(2024, 5, 12, 23)):
    times = (start + timedelta(minutes=minute) for minute in range(200))
    return "date,value\n" + "".join(f"{spell(t)},{int(t.minute % 10 < 2)}\n" for t in times)


@pytest.mark.parametrize(
    "spell",
    [
        "{:%d/%m/%Y %H:%M}".format,
        "{:%-m/%-d/%Y %-I:%M:%S %p}".format,
        "{:%d.%m.%Y %H:%M:%S}".format,
        "{:%d.%m.%y %H:%M}".format,
        "{:%Y/%-m/%-d %-H:%M}".format,
        lambda time: f"{time:%-m/%-d/%y %I:%M %p}".lower(),
        "{:%Y/%m/%d %H:%M:%S}".format,
        "{:%d %b %Y %H:%M:%S}".format,
        '"{:%B %d, %Y %H:%M}"'.format,
        lambda time: f"{(time - datetime(1899, 12, 30)) / timedelta(days=1):.10f}",
    ],
)
def test_dates_as_spreadsheets_save_them(jm, spell):
    zone = {"TZ": "CET-1CEST,M3.5.0,M10.5.0"}
    clean = period(jm, "-", input=dated(datetime.isoformat), env=zone)
    assert (clean["period_seconds"], clean["start_time"]) == (600, 1715547600)
    assert period(jm, "-", input=dated(spell), env=zone) == clean


def test_a_day_beside_its_time_and_seconds_that_only_look_like_days(jm):
    apart = dated("{:%d/%m/%Y,%H:%M}".format).replace("date,", "Date,Time,")
    assert period(jm, "-", input=apart) == period(jm, "-", input=dated(datetime.isoformat))
    seconds = "datetime,value\n" + "".join(f"{600 * n},{int(n % 10 < 2)}\n" for n in range(200))
    assert period(jm, "-", input=seconds)["period_seconds"] == 6000


@pytest.mark.parametrize("spell", ["{:%H:%M:%S}", "{:%-I:%M:%S %p}", "{:%H:%M:%S.000}"])
def test_times_of_day_alone_run_on_past_midnight(jm, spell):
    header, *rows = dated(spell.format, datetime(2024, 5, 1, 23)).splitlines(keepends=True)
    found = period(jm, "-", input=header + "".join(rows))
    assert (found["period_seconds"], found["start_time"]) == (600, 23 * 3600)
    assert period(jm, "-", input=header + "".join(reversed(rows)))["period_seconds"] == 600
    assert period(jm, "-", input="".join(rows))["start_time"] == 23 * 3600
    for odd in ("7", "12:30", "2024-05-01 12:00"):
        said = jm("period", "-", input=f"{header}{rows[0]}{odd},1\n", status=1).stderr
        assert "line 3" in said and "not a time like" in said


def test_a_date_that_could_be_either_way_round_is_not_guessed(jm):
    text = dated("{:%d/%m/%Y %H:%M}".format, datetime(2024, 2, 1))
    said = jm("period", "-", input=text, status=1).stderr
    assert "line 2" in said and "'01/02/2024 00:00' has its day or its month first" in said


def test_refusals_name_the_file_and_line(jm):
    (jm.folder / "bad.csv").write_text(CLEAN + "90,NaN\n")
    assert "bad.csv: line 18" in jm("period", "bad.csv", status=1).stderr
    assert "no file gone.csv" in jm("period", "gone.csv", status=1).stderr


@pytest.fixture
def ftio(jm):
    """Started early, since its imports take as long as the job."""
    command, env = [peer(), PROGRAMS / "ftio_client.py"], {"no_proxy": "127.0.0.1"}
    with jm.spawn(*command, env=env, stdin=PIPE, stdout=PIPE, text=True) as client:
        yield client
        client.kill()


@pytest.mark.slow
def test_a_running_job_from_the_archive_the_daemon_and_ftio(jm, serve, ftio):
    def found():
        time.sleep(1)
        asked = jm("period", "--json", "j", status=None)
        return (
            asked.returncode == 0
            and len((value := json.loads(asked.stdout))["phases"]) > 5
            and value
        )

    command = [sys.executable, "-S", PROGRAMS / "phases.py"]
    with jm.spawn(JOBMETER, "run", "-q", "-e", "io", "-j", "j", "--", *command):
        try:
            live = wait_for(found, 90)
        finally:
            (jm.folder / "stop").touch()
    assert live["period_seconds"] == pytest.approx(3, rel=0.1)
    assert 0 < live["next_phase_time"] - live["end_time"] <= 3.3

    daemon = serve()
    metric = ["--metric", "jobmeter_written_bytes_total"]
    ended = period(jm, "j", *metric)
    assert ended["periodic"] and period(jm, "j", *metric, "--url", daemon.url) == ended
    daemon.get("/api/v1/jobs/j/period?metric=nothing", status=404)

    name = "strace___size___pwrite64"
    model = daemon.get(f"/trace/ftio?jobid=j&metricid={name}&derivate=deriv__").json()
    assert model["dominant_freq"] == [pytest.approx(1 / 3, rel=0.1)]
    assert model["metric"] == f"deriv__{name}" and len(model["wave_names"]) == 1
    assert daemon.get("/trace/ftio?jobid=j&metricid=nothing", status=400).json()["success"] is False

    printed, _ = ftio.communicate(f"{daemon.url} {name}\n", timeout=120)
    theirs = json.loads(printed.splitlines()[-1])
    assert theirs["model"] == model
    assert theirs["frequency"] == pytest.approx(1 / 3, rel=0.2)
