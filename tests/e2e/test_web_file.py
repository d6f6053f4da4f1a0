"""The web page as bytes: how it is built, served and saved. test_web.py looks at it."""

import base64
import gzip
import hashlib
import json
import re
import shutil

import pytest
from harness import BUILD, ROOT, missing, need


@pytest.fixture
def page():
    path = BUILD / "web/page.html"
    return path.read_text() if path.exists() else missing("the web page (it needs Node.js)")


def saved_view(html):
    return json.loads(re.search('id="saved">(.*?)</script>', html)[1])


def test_the_page_is_small_and_only_its_own_code_may_run(serve, page):
    daemon = serve()
    zipped = daemon.get("/", headers={"Accept-Encoding": "gzip"})
    assert len(zipped.body) <= 150_000
    assert gzip.decompress(zipped.body).decode() == daemon.get("/").text == page
    policy = zipped.headers["Content-Security-Policy"]
    for tag in ("script", "style"):
        code = re.search(f"<{tag}>(.*?)</{tag}>", page, re.S)[1]
        digest = base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()
        assert f"{tag}-src 'sha256-{digest}';" in policy
    assert policy.startswith("default-src 'none'") and "unsafe" not in policy
    assert "frame-ancestors 'none'" in policy
    assert daemon.get("/", 304, {"If-None-Match": zipped.headers["ETag"]}).body == b""


def test_without_a_token_the_page_is_the_body_of_the_refusal(jm, serve, page):
    (jm.folder / "tokens").write_text("reader read\npusher push\n")
    daemon = serve("--token-file", jm.folder / "tokens")
    for token, status in [("", 401), ("pusher", 401), ("reader", 200)]:
        reply = daemon.get("/", status, {"Authorization": f"Bearer {token}"})
        assert reply.text == page and "Basic" not in str(reply.headers)
    assert "Basic" not in str(daemon.get("/metrics", 401, {"X-Requested-With": "x"}).headers)


def test_another_site_may_link_to_the_page_and_to_nothing_else(serve, page):
    daemon = serve()
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert daemon.get("/", 200, link).text == page
    daemon.get("/api/v1/jobs", 403, link)
    daemon.get("/", 403, link | {"Sec-Fetch-Dest": "iframe"})
    daemon.get("/", 403, link | {"Host": "other.example"})


def test_a_saved_report_is_the_same_from_the_archive_and_from_a_daemon(jm, serve, page):
    job = "</script>a/b"
    jm("run", "-j", job, "--", "jobmeter", "push", "n_total", "3")
    jm("report", "--html", "here.html")
    here = (jm.folder / "here.html").read_text()
    there = jm("report", job, "--html", "-", "--url", serve().url).stdout
    assert here.count("</script>") == page.count("</script>")
    local, remote = saved_view(here), saved_view(there)
    assert local["job"]["id"] == job and local["counters"]["n_total"] == 3
    assert {series["name"] for series in local["series"]} >= local["traces"].keys() - {
        "jobmeter_cpu_seconds_total"
    }
    assert local["traces"].keys() == remote["traces"].keys()
    assert local["traces"]["n_total"] == remote["traces"]["n_total"]


def test_a_report_that_cannot_be_saved_says_why(jm, page):
    jm("run", "--", "true")
    assert "No such file" in jm("report", "--html", "gone/a.html", status=1).stderr
    assert "No space" in jm("report", "--html", "/dev/full", status=1).stderr
    assert "no job" in jm("report", "nothing", "--html", "a.html", status=1).stderr
    assert not (jm.folder / "a.html").exists()
    jm("report", "--html", "a.html", "--json", status=2)


@pytest.mark.uninstrumented
def test_the_pure_functions(jm):
    if not (ROOT / "web/node_modules").exists():
        missing("web/node_modules (made by scripts/setup)")
    done = jm.execute(need("node"), "test.mjs", cwd=ROOT / "web", status=None)
    assert done.returncode == 0 and re.search(r"pass [1-9]", done.stdout), done.stdout


@pytest.mark.uninstrumented
def test_a_build_whose_npm_fails_goes_on_and_says_how_to_get_the_page(jm):
    need("node")
    options = ["-S", ROOT, "-B", "build", f"-DNPM_PROGRAM={shutil.which('false')}"]
    said = jm.execute(need("cmake"), *options).stderr
    assert "the web page and `report --html` are left out: npm could not" in said
    assert "JM_HAS_PAGE" not in (jm.folder / "build/compile_commands.json").read_text()
