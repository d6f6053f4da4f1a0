"""The daemon as a service: settings, signals, its own series, its description and its unit."""

import re
import signal

import pytest
from harness import JOBMETER, ROOT, need
from openapi_spec_validator import validate

DEPLOY = ROOT / "deploy" / "systemd"


@pytest.mark.threads
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_it_answers_and_stops_cleanly(serve, number):
    daemon = serve()
    daemon.get("/-/healthy")
    daemon.get("/-/ready")
    daemon.process.send_signal(number)
    assert daemon.process.wait(30) == 0


def test_it_describes_itself(jm, serve):
    own = serve().metrics()
    version = jm("--version").stdout.split()[1]
    assert own[f'jobmeter_daemon_build_info{{version="{version}"}}'] == 1
    assert own["jobmeter_daemon_resident_bytes"] > 1e6
    assert own["jobmeter_daemon_cpu_seconds_total"] > 0
    assert own['jobmeter_daemon_queue_refused_total{queue="database"}'] == 0


def test_two_daemons_share_a_state_folder_only_under_two_names(jm, serve):
    serve("--name", "a/../b")
    refusal = jm("serve", "--listen", "127.0.0.1:0", "--name", "a/../b", status=1)
    assert "another daemon uses" in refusal.stderr
    assert serve("--name", "c").get("/api/v1/nodes").json()["nodes"][0]["name"] == "c"
    assert len(list((jm.state / "nodes").iterdir())) == 2


def test_every_flag_is_a_key(jm, serve):
    keys = set(re.findall(r"^  --([a-z-]+)", jm("serve", "--help").stdout, re.M)) - {"config"}
    assert {"listen", "name", "period", "token-file", "scrape", "alertmanager", "state-dir"} < keys
    config = jm.folder / "all.yaml"
    config.write_text("".join(f"{key}:\n" for key in keys))
    serve("--config", config).get("/-/ready")


def test_every_setting_is_in_the_docs(jm):
    docs = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    keys = re.findall(r"^  --([a-z-]+)", jm("serve", "--help").stdout, re.M)
    assert [key for key in keys if not re.search(rf"(`|--){key}\b", docs)] == []


def test_mistakes_are_named(jm):
    config = jm.folder / "bad.yaml"
    config.write_text("period: 1\n\nlisetn: 127.0.0.1:0\n")
    refusal = jm("serve", "--config", config, status=1)
    assert f"{config}: line 3: there is no setting lisetn; did you mean listen?" in refusal.stderr
    assert "nowhere.yaml" in jm("serve", "--config", "nowhere.yaml", status=1).stderr
    assert "--period: " in jm("serve", "--period", "soon", status=2).stderr
    assert not jm.state.exists()


def test_sighup_reloads_and_survives_a_mistake(jm, serve):
    config = jm.folder / "config.yaml"
    config.write_text("name: first\nmax-body-size: 100\n")
    daemon = serve("--config", config)
    body = f"a_total 1\n# {'x' * 200}\n"
    daemon.request("PUT", "/metrics/job/a", body, status=413)

    config.write_text("name: first\nmax-body-size: lots\n")
    assert "line 2: max-body-size" in daemon.reload()
    assert daemon.metrics()["jobmeter_daemon_last_reload_successful"] == 0
    daemon.request("PUT", "/metrics/job/a", body, status=413)

    config.write_text("name: second\nmax-body-size: 1MB\n")
    assert "name keeps its value" in daemon.reload()
    assert daemon.metrics()["jobmeter_daemon_last_reload_successful"] == 1
    daemon.request("PUT", "/metrics/job/a", body, status=200)
    assert daemon.get("/api/v1/nodes").json()["nodes"][0]["name"] == "first"


def test_the_description_is_valid_openapi_and_its_routes_exist(serve):
    daemon = serve()
    description = daemon.get("/api/v1/openapi.json").json()
    validate(description)
    paths = description["paths"]
    assert {"/metrics", "/api/v1/jobs", "/api/v1/jobs/{id}/events", "/api/v1/problems"} < set(paths)
    unknown = daemon.get("/no/such/route", status=404).json()["error"]
    for path, item in paths.items():
        if "get" in item:
            path = re.sub(r"\{\w+\}", "x", path)
            reply = daemon.get(path, status=None)
            assert str(reply.status) in item["get"]["responses"], path
            assert unknown.replace("/no/such/route", path) not in reply.text, path


def test_the_unit_is_valid_and_hardened(jm, serve):
    unit = jm.folder / "jobmeter.service"
    text = (DEPLOY / unit.name).read_text()
    unit.write_text(text.replace("ExecStart=jobmeter", f"ExecStart={JOBMETER}"))
    analyze = need("systemd-analyze")
    assert unit.name not in jm.execute(analyze, "verify", "--man=no", unit).stderr
    jm.execute(analyze, "security", "--offline=true", "--threshold=30", unit)
    serve("--config", DEPLOY / "jobmeter.yaml").get("/-/ready")
