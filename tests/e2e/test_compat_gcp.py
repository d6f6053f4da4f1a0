"""`GCPOptions`, against a stand-in for Cloud Monitoring."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from clouds import HANG, LOSE_REQUEST
from compat_harness import script, shown
from harness import wait_for
from test_compat_monitor import MONITOR

# 20 s: 2 of preparation, 3 steps of 5, and one of 3.
JOB = f"""{MONITOR}
        to = recorder()
        at = lambda seconds: datetime.datetime.fromtimestamp(1.7e9 + seconds, datetime.timezone.utc)
        to.record_job_start_time(at(0))
        to.record_training_preparation_start_time(at(0))
        to.record_training_preparation_end_time(at(2))
        for step in range(4):
            to.record_step_start_time(step, at(2 + 5 * step))
        to.record_job_end_time(at(20))
        def cloud(interval=100, logdir="tb", more={{}}, **fields):
            options = monitoring.GCPOptions(**{{"project_id": "demo"}} | fields)
            return monitor(interval, logdir, gcp_options=options, **more)
"""
ONCE = JOB + "        cloud().stop_goodput_uploader()"


@pytest.fixture
def env(google):
    return {
        "GOOGLE_APPLICATION_CREDENTIALS": str(google.tokens.key_file()),
        "JOBMETER_GOOGLE_ENDPOINT": google.url,
    }


def names(google):
    return {point.name for point in google.points}


def test_every_field_is_honoured(jm, google, env):
    code = """
        it = cloud(
            more={"configured_ideal_step_time": 4},
            location="us-central1-a", replica_id=7, acc_type='h100 "é"', cluster_name="blue",
        )
        it.start_rolling_window_goodput_uploader([10, 3600])
        it.stop_goodput_uploader()
        it.stop_rolling_window_goodput_uploader()
        show(sorted(scalars("tb")))
    """
    (tags,) = shown(jm, JOB + code, env=env)
    assert "goodput/goodput" in tags
    assert google.values("goodput_time", goodput_source="TOTAL") == [18]
    assert google.values("badput_time", badput_source="TRAINING_PREP") == [2]
    assert google.values("total_elapsed_time", window_type="cumulative") == [20]
    assert google.values("interval_goodput", rolling_window_size="10") == [100]
    assert google.values("interval_goodput", rolling_window_size="3600") == [90]
    assert google.values("max_productive_steps") == [3]
    assert google.values("disruptions") == [0]
    assert google.values("performance") == [4]
    assert len(names(google)) == 9
    assert google.types["custom.googleapis.com/jobmeter/disruptions"] == ("GAUGE", "INT64")
    place = {"project_id": "demo", "location": "us-central1-a", "namespace": "jobmeter"}
    for point in google.points:
        assert point.resource == place | {"job": "j", "task_id": "7"}
        common = {"accelerator_type": 'h100 "é"', "cluster_name": "blue"}
        assert (common.items() <= point.labels.items()) == (point.name != "performance")
    assert google.tokens.issued == 1


@pytest.mark.parametrize("goodput", [False, True])
@pytest.mark.parametrize("deviation", [False, True])
def test_the_two_switches(jm, google, env, goodput, deviation):
    code = f"""
        it = cloud(
            more={{"include_step_deviation": True, "configured_ideal_step_time": 4}},
            enable_gcp_goodput_metrics={goodput},
            enable_gcp_step_deviation_metrics={deviation},
        )
        it.stop_goodput_uploader()
        it.stop_step_deviation_uploader()
    """
    shown(jm, JOB + code, env=env)
    assert ("goodput_time" in names(google)) == goodput
    assert ("step_time_deviation" in names(google)) == deviation
    assert bool(google.tokens.arrivals) == (goodput or deviation)


def test_the_environment_alone_configures_it_even_without_tensorboard(jm, google, env):
    google.tokens.valid["mine"] = time.time() + 600
    (jm.folder / "token").write_text("mine\r\n")
    env |= {
        "JOBMETER_GOOGLE_PROJECT": "demo",
        "JOBMETER_GOOGLE_LOCATION": "us-central1",
        "JOBMETER_GOOGLE_TOKEN_FILE": "token",
    }
    code = """
        it = monitor(100, "gs://bucket/tb")
        os.chdir("/")
        it.start_goodput_uploader()
        it.stop_goodput_uploader()
    """
    _, warnings = script(jm, JOB + code, env=env)
    assert len(warnings.splitlines()) == 1 and "TensorBoard" in warnings
    assert google.values("goodput_time", location="us-central1", task_id="0") == [18]
    assert google.tokens.arrivals == []


def test_slice_efficiency(jm, google, env):
    code = """
        goodput_elastic.ElasticGoodputRecorder("j", "", True).record_elastic_slice_counts(
            1, 4, 2, at(0)
        )
        kind = monitoring_elastic.ElasticGoodputMonitor
        cloud(more={"kind": kind, "include_slice_efficiency": True}).stop_goodput_uploader()
    """
    shown(jm, JOB + code, env=env)
    assert google.values("stepping_slice_efficiency", window_type="CUMULATIVE") == [0.25]
    assert google.values("available_slice_efficiency") == [0.5]


def test_points_keep_their_distance_and_the_last_is_sent_at_once(jm, google, env):
    code = """
        it = cloud(0.01)
        it.start_goodput_uploader()
        until(lambda: len(scalars("tb").get("goodput/goodput", [])) >= 5)
        it.stop_goodput_uploader()
    """
    shown(jm, JOB + code, env=env)
    assert 2 <= len(google.values("goodput_time")) < 5


def test_many_series_go_in_batches_even_if_some_are_refused(jm, google, env):
    google.types["custom.googleapis.com/jobmeter/interval_badput"] = "GAUGE", "BOOL"
    code = """
        it = cloud()
        it.start_rolling_window_goodput_uploader(range(1, 33))
        it.stop_rolling_window_goodput_uploader()
    """
    _, warnings = script(jm, JOB + code, env=env)
    assert google.take_faults() and "could not be written" in warnings
    assert google.sizes[0] == 200 and len(google.values("interval_goodput")) == 32


def test_what_is_missing_is_said_once_and_nothing_is_contacted(jm, google, env):
    code = JOB + "        for _ in range(2): cloud(project_id=PROJECT).stop_goodput_uploader()"
    _, warnings = script(jm, code.replace("PROJECT", "None"), env=env)
    assert len(warnings.splitlines()) == 1 and "JOBMETER_GOOGLE_PROJECT" in warnings
    # Credentials may be there for another purpose.
    shown(jm, JOB + "        monitor(100).stop_goodput_uploader()", env=env)
    del env["GOOGLE_APPLICATION_CREDENTIALS"]
    _, warnings = script(jm, code.replace("PROJECT", "'demo'"), env=env)
    assert len(warnings.splitlines()) == 1 and "GOOGLE_APPLICATION_CREDENTIALS" in warnings
    assert google.arrivals == google.tokens.arrivals == []


@pytest.mark.parametrize("failure", [401, 429, 503, LOSE_REQUEST])
def test_a_passing_failure_is_tried_again(jm, google, env, failure):
    google.script = [failure]
    shown(jm, ONCE, env=env)
    assert google.values("goodput_time") == [18]
    assert google.tokens.issued == 1 + (failure == 401)


@pytest.mark.parametrize("failure", [400, 403, 404, (429, {"Retry-After": 100})], ids=str)
def test_a_refusal_is_one_warning(jm, google, env, failure):
    google.script = [failure]
    _, warnings = script(jm, ONCE, env=env)
    assert len(warnings.splitlines()) == 1 and "Google Cloud Monitoring" in warnings
    assert "as scripted" in warnings and len(google.arrivals) == 1


def test_a_bad_key_is_a_warning_and_tensorboard_is_still_written(jm, google, env):
    google.tokens.key_file(private_key="secret")
    (tags,), warnings = script(jm, ONCE + '; show(sorted(scalars("tb")))', env=env)
    assert "key.json: the private key is not" in warnings and "secret" not in warnings
    assert "goodput/goodput" in tags


def test_certificates_are_verified(jm, google, env, rsa_key):
    google.use_tls(rsa_key, jm.folder / "ca.pem")
    env["JOBMETER_GOOGLE_ENDPOINT"] = google.url
    _, warnings = script(jm, ONCE, env=env)
    assert "certificate" in warnings and google.arrivals == []
    code = JOB + "        import ssl; cloud().stop_goodput_uploader()"
    shown(jm, code, env=env | {"SSL_CERT_FILE": "ca.pem"})
    assert google.values("goodput_time")


def test_a_service_that_hangs_holds_up_no_step_fork_or_exit(jm, google, env):
    google.script = [HANG]
    code = """
        cloud(0.01, more={"skip_final_flush": True}).start_goodput_uploader()
        until(lambda: os.path.exists("hanging"))
        to.record_step_start_time(4)
        if (child := os.fork()) == 0:
            cloud(replica_id="child").stop_goodput_uploader()
            sys.exit(0)
        show(os.waitpid(child, 0)[1])
    """
    with ThreadPoolExecutor() as pool:
        statuses = pool.submit(shown, jm, JOB + code, env=env | {"PYTHONWARNINGS": "ignore"})
        wait_for(lambda: google.arrivals)
        (jm.folder / "hanging").touch()
        assert statuses.result() == [0]
    assert {point.resource["task_id"] for point in google.points} == {"child"}
