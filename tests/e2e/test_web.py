"""Every page in Chromium, against a real daemon with real jobs. Any console error fails a test.

WEB_SHOTS=FOLDER keeps a picture of each page.
"""

import contextlib
import os
import re
import subprocess
import sys
from urllib.parse import urlencode

import pytest
from browsers import MARKUP, Scene, Tab
from harness import BUILD, Mpi, missing, need, wait_for
from kube_bed import POD_SPEC, condition, started_bed
from playwright.sync_api import expect, sync_playwright

pytestmark = [pytest.mark.slow, pytest.mark.uninstrumented]

PAGES = {
    "overview": ([], ""),
    "jobs": (["jobs"], ""),
    "training": (["jobs", "gpt"], ""),
    "mpi": (["jobs", "uneven"], ""),
    "gpu": (["jobs", "on-gpu"], ""),
    "markup": (["jobs", MARKUP], ""),
    "traces": (["traces"], "job=gpt"),
    "profiles": (["profiles"], ""),
    "runs": (["profiles"], urlencode({"command": "sh -c 'sleep $DELAY'"})),
    "compare": (["compare"], "a=uneven&b=gpt"),
    "nodes": (["nodes"], ""),
    "node": (["nodes", "head"], ""),
    "problems": (["problems"], ""),
    "kubernetes": (["kubernetes"], ""),
    "api": (["api"], ""),
}
LOOKS = {"dark-narrow": {"viewport": {"width": 375, "height": 740}, "color_scheme": "dark"}}
# The other tests see each page light and wide.
LOOKS |= {"light": {}} if os.environ.get("WEB_SHOTS") else {}


@pytest.fixture(scope="module")
def browser():
    if not (BUILD / "web/page.html").exists():
        missing("the web page (it needs Node.js)")
    path = need("chromium")
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])
        with contextlib.closing(launched):
            yield launched


@pytest.fixture(scope="module")
def scene(browser, tmp_path_factory, program):
    ranks = program("uneven_ranks.c", compiler=Mpi("openmpi").tool("mpicc"))
    with contextlib.closing(Scene(tmp_path_factory.mktemp("scene"), ranks)) as made:
        yield made.start()


@pytest.fixture
def open_tab(browser):
    tabs = []
    yield lambda url, **options: tabs.append(Tab(browser, url, **options)) or tabs[-1]
    for tab in tabs:
        errors = list(tab.errors)
        tab.context.close()
        assert errors == []


@pytest.fixture
def tab(open_tab, scene):
    return open_tab(scene.daemon.url + "/")


def rows(card):
    return card.locator("tbody tr")


def drag(page, plot, start, end):
    plot.scroll_into_view_if_needed()
    box = plot.locator(".u-over").bounding_box()
    page.mouse.move(box["x"] + start * box["width"], box["y"] + 20)
    page.mouse.down()
    page.mouse.move(box["x"] + end * box["width"], box["y"] + 20, steps=3)
    page.mouse.up()


def painted(plot, colour):
    """For each column of a chart's pixels, whether any has that colour."""
    code = """(canvas, [r, g, b]) => {
        const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
        const columns = Array(canvas.width).fill(false);
        for (let i = 0; i < data.length; i += 4)
            if (data[i + 3] > 16 && [r, g, b].every((c, k) => Math.abs(data[i + k] - c) < 14))
                columns[(i / 4) % canvas.width] = true;
        return columns;
    }"""
    return plot.locator("canvas").evaluate(code, list(bytes.fromhex(colour)))


@pytest.mark.parametrize("look", LOOKS)
def test_every_page_loads_and_fits(open_tab, scene, look):
    tab = open_tab(scene.daemon.url + "/", **LOOKS[look])
    for name, (path, query) in PAGES.items():
        page = tab.go(*path, query=query)
        tab.settle(f"{name}-{look}")
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), name
        assert not re.search(r"\b(NaN|undefined|null)\b", page.text_content("main")), name
    expect(page.locator("html")).to_have_attribute("data-theme", look.split("-")[0])
    assert all(url.startswith(tab.url) for url in tab.requests)


def test_the_overview_shows_the_machine_and_the_lost_time(tab):
    page = tab.go()
    expect(page.locator(".stat", has_text="Nodes up")).to_contain_text("2of 2")
    expect(tab.card("Where the last day's lost time went")).to_contain_text("Steps redone")
    expect(rows(tab.card("GPUs")).first).to_contain_text("80%")
    tab.card("Costliest jobs").get_by_role("link", name="gpt").click()
    expect(page).to_have_title("gpt · jobmeter")


def test_jobs_are_searched_and_sorted_by_keyboard_and_the_url_keeps_it(tab):
    page = tab.go("jobs")
    expect(rows(page).filter(has_text="gpt")).to_contain_text(re.compile(r"\d%"))
    page.keyboard.press("/")
    page.keyboard.type("SWEEP")
    expect(rows(page)).to_have_count(5)
    page.get_by_role("button", name="Started").press("Enter")
    page.reload()
    expect(rows(page).get_by_role("link")).to_have_text([f"sweep-{n}" for n in range(1, 6)])
    page.get_by_role("button", name="Failed").click()
    expect(page.get_by_text("No job matches")).to_be_visible()


def test_a_training_job_shows_its_ledger_and_a_findings_evidence(tab, scene):
    report = scene.daemon.get("/api/v1/jobs/gpt").json()
    page = tab.go("jobs", "gpt")
    expect(page.locator(".stat").first).to_contain_text(
        f"{round(report['goodput']['goodput_percent'], 1):g}%"
    )
    expect(page.locator("main section").first).to_have_attribute("aria-label", "Findings")
    expect(rows(tab.card("Attempts"))).to_contain_text(["signal 9", "completed"])
    redone = wait_for(lambda: sum(painted(tab.card("Timeline"), "d55e00")))
    assert redone > 20
    for title in ("Goodput", "Step times", "loss"):
        wait_for(lambda title=title: any(painted(tab.card(title), "2f7fd9")))

    finding = page.locator(".finding", has_text="data_loading")
    advice = next(f["advice"] for f in report["findings"] if f["cause"] == "data_loading")
    expect(finding).to_contain_text(advice)
    finding.get_by_role("button", name="Show evidence").click()
    page.reload()
    expect(tab.card("Timeline")).to_have_class("card marked")
    expect(page.locator(".breakdown .marked")).to_contain_text("Waiting for data")
    tab.settle("evidence")

    for name, text in [("JSON", '"findings"'), ("Prometheus", "tokens_total")]:
        link = page.get_by_role("link", name=name, exact=True).get_attribute("href")
        assert text in scene.daemon.get("/" + link).text


def test_an_mpi_job_shows_its_ranks_and_calls_and_a_gpu_job_its_gpu(tab, scene):
    page = tab.go("jobs", "uneven")
    expect(rows(tab.card("MPI calls")).filter(has_text="MPI_Barrier")).to_have_count(1)
    wait_for(lambda: sum(painted(tab.card("Timeline"), "e69f00")) > 100)
    heat = page.get_by_role("group", name="Heat map")
    heat.press("Home")
    heat.press("ArrowRight")
    expect(tab.card("Ranks")).to_contain_text("Rank 1 on head")
    expect(heat.locator("b").first).to_have_text(re.compile(r"1\.\d+ s"))
    tab.go("jobs", "on-gpu")
    expect(rows(tab.card("GPUs"))).to_contain_text([scene.gpus[1].name])


def test_periodic_phases_are_shaded(tab):
    tab.go("jobs", "bursts")
    expect(tab.card("I/O phases")).to_contain_text(re.compile(r"Periodic, every (2\.[89]|3)"))
    wait_for(lambda: any(painted(tab.card("I/O phases"), "e69f00")))
    tab.settle("phases")
    page = tab.go("traces", query="job=gpt&series=loss")
    page.get_by_role("button", name="Find period").click()
    expect(tab.card("loss")).to_contain_text("Not periodic")


def test_a_jobs_text_is_only_text(tab):
    page = tab.go("jobs")
    page.get_by_role("link", name=MARKUP).click()
    expect(page.locator("h1")).to_have_text(MARKUP)
    page.get_by_role("button", name=f'Chart n_total{{a="{MARKUP}"}}').click()
    expect(tab.card(f'n_total{{a="{MARKUP}"}}').last).to_contain_text("Remove")
    tab.settle()
    expect(page.locator("img")).to_have_count(0)


def test_traces_share_a_cursor_and_a_zoom(tab):
    page = tab.go("traces", query="job=gpt&series=loss")
    page.get_by_role("checkbox", name="tokens_total").check()
    loss, tokens = tab.card("loss"), tab.card("tokens_total")
    expect(tokens.locator(".legend b")).to_contain_text("/s")
    tokens.get_by_role("button", name="Value").click()
    expect(tokens.locator(".legend b")).to_have_text(f"{(85 + 60) * 4096:,}")

    loss.locator(".plot").press("ArrowLeft")
    expect(loss.locator(".at")).not_to_be_empty()
    expect(tokens.locator(".at")).to_have_text(loss.locator(".at").inner_text())
    with page.expect_request(re.compile("tokens_total&from=")):
        drag(page, loss, 0.3, 0.6)
    expect(page).to_have_url(re.compile("from=.*&to="))
    loss.locator(".plot").press("0")
    expect(page).not_to_have_url(re.compile("from="))


def test_a_running_job_is_live_and_a_pause_between_attempts_is_a_gap(tab, scene):
    scene.run("on-gpu", "sleep", 0)
    job = scene.spawn("on-gpu", "cat", stdin=subprocess.PIPE)
    try:
        page = tab.go("jobs", "on-gpu")
        expect(page.locator(".heading .badge")).to_have_text("running")
    finally:
        job.communicate()
    expect(page.locator(".heading .badge")).to_have_text("completed")
    columns = painted(tab.card("Memory"), "2f7fd9")
    drawn = [place for place, has in enumerate(columns) if has]
    assert not any(columns[len(columns) // 2 :][:20]) and drawn[0] < len(columns) // 2 < drawn[-1]


def test_two_runs_of_a_command_are_compared(tab):
    page = tab.go("profiles")
    page.get_by_role("link", name="sleep $DELAY").click()
    page.get_by_label("Compare sweep-1").check()
    page.get_by_label("Compare sweep-5").check()
    page.get_by_role("button", name="Compare").click()
    expect(rows(tab.card("Parameters")).locator("td")).to_contain_text(["ranks", "1", "5"])


def test_a_comparison_says_how_many_rows_it_left_out(jm, serve, open_tab):
    count = "import jobmeter\nfor n in range(3000): jobmeter.counter(f'n_{n}').add(1)"
    for job in "ab":
        python = ["env", f"PYTHONPATH={BUILD / 'python'}", sys.executable]
        jm("run", "--quiet", "-j", job, "--", *python, "-c", count)
    daemon = serve()
    shown = len(daemon.get("/api/v1/compare?a=a&b=b&cut").json()["counters"])
    tab = open_tab(daemon.url + "/")
    tab.go("compare", query="a=a&b=b")
    expect(tab.card("Counters")).to_contain_text(f"{3000 - shown:,} more are in the JSON")


def test_a_sweep_is_plotted_with_its_fit(tab, scene):
    [model] = scene.daemon.get("/api/v1/model?job=sweep-5").json()["models"]
    tab.go(*PAGES["runs"][0], query=PAGES["runs"][1])
    expect(tab.card("Scaling")).to_contain_text(model["formula"])
    dots = "".join(" #"[has] for has in painted(tab.card("Scaling"), "d55e00"))
    assert len(dots.split()) == 5
    assert sum(painted(tab.card("Scaling"), "2f7fd9")) > len(dots) / 2
    advice = scene.daemon.get("/api/v1/advice?job=sweep-5").json()
    fastest = rows(tab.card("How many ranks to ask for")).filter(has_text="fastest")
    expect(fastest.locator("b")).to_have_text(str(advice["fastest"]["ranks"]))


def test_a_watched_cluster_shows_its_jobs_and_pools(open_tab, serve):
    with started_bed() as kube:
        pool = {"cloud.google.com/gke-nodepool": "a3"}
        kube.create("Node", "n1", labels=pool, status={"conditions": [condition("Ready")]})
        spec = {"suspend": True, "template": {"spec": POD_SPEC}}
        kube.create("Job", "resnet", "default", spec=spec)
        daemon = serve("--kubeconfig", kube.kubeconfig, "--kubernetes-lease", "none")
        tab = open_tab(daemon.url + "/")
        page = tab.go("kubernetes")
        expect(rows(tab.card("Node pools"))).to_contain_text([re.compile("a3.*available.*1 of 1")])
        expect(rows(tab.card("Jobs"))).to_contain_text([re.compile("default/resnet.*suspended")])
        tab.settle("cluster")
        wait_for(lambda: daemon.get("/api/v1/jobs/default%2Fresnet", None).status == 200)
        page.get_by_role("link", name="default/resnet").click()
        expect(tab.card("Details")).to_be_visible()
        tab.settle("cluster-job")


def test_the_tree_its_scrapes_and_a_members_gpus(tab, scene):
    page = tab.go("nodes")
    expect(rows(tab.card("Scrapes"))).to_contain_text([re.compile(f"{scene.exporter.url}.*up")])
    scene.exporter.status = 500
    expect(rows(tab.card("Scrapes"))).to_contain_text([re.compile("500.*down.*(ago|now)")])
    page.get_by_role("button", name="Last day").click()
    page.get_by_label("Search nodes").fill("down")
    expect(tab.card("The tree")).to_contain_text(re.compile("2 of 2 nodes up.*No node matches"))
    page.get_by_label("Search nodes").fill("")
    tab.settle()
    page.locator(".tree ul").get_by_role("link", name="n1").click()
    expect(rows(tab.card("Processes on GPUs"))).to_contain_text(["9.44 GB"])
    expect(tab.card("CPU busy").locator("canvas")).to_be_visible()
    tab.settle("member")


def test_a_rule_is_added_opens_a_problem_and_is_removed(tab):
    page = tab.go("problems")
    page.get_by_role("button", name="New rule").click()
    for label, value in [("Name", "Loaded"), ("Series", "jobmeter_node_load1"), ("Threshold", "x")]:
        page.get_by_label(label, exact=True).fill(value)
    page.get_by_label("Scope").select_option("node")
    page.get_by_role("button", name="Add rule").click()
    expect(page.get_by_role("alert")).to_contain_text(re.compile("above", re.I))
    tab.forgive("400")
    page.get_by_label("Threshold").fill("-1")
    page.keyboard.press("Enter")
    expect(tab.card("Open")).to_contain_text("jobmeter_node_load1 > -1")
    page.get_by_role("button", name="Remove Loaded").click()
    page.get_by_role("button", name="Really remove Loaded").click()
    expect(tab.card("Closed")).to_contain_text("rule removed")


def test_a_failing_probe_shows_its_chain_of_causes(tab, scene):
    page = tab.go("problems")
    scene.service.close()
    problem = tab.card("Open").locator(".problem", has_text="ProbeFailing")
    expect(problem.get_by_role("list", name="Chain of causes")).to_contain_text(
        str(scene.service.port)
    )
    expect(page.get_by_role("region", name="Probe ").locator(".badge")).to_have_text("failing")
    tab.settle("probe")


def test_the_api_page_lists_every_route(tab, scene):
    paths = scene.daemon.get("/api/v1/openapi.json").json()["paths"]
    page = tab.go("api")
    tab.settle()
    assert set(page.locator("summary code").all_inner_texts()) == paths.keys()


def test_a_saved_report_opens_with_no_network(open_tab, scene):
    for job, card in [("gpt", "Timeline"), ("bursts", "I/O phases"), (MARKUP, "Details")]:
        path = scene.jm.folder / f"{len(job)}.html"
        scene.jm("report", "--html", path, "--", job)
        tab = open_tab(path.as_uri(), offline=True)
        page = tab.go()
        expect(page.locator("h1")).to_have_text(job)
        expect(tab.card(card)).to_be_visible()
        if job == "gpt":
            drag(page, tab.card("Timeline"), 0.1, 0.9)
            expect(page.get_by_role("button", name="Reset zoom")).to_be_visible()
            page.get_by_label("Search series").fill("load1")
            page.get_by_role("button", name="Chart jobmeter_node_load1", exact=True).click()
            wait_for(lambda tab=tab: any(painted(tab.card("jobmeter_node_load1"), "2f7fd9")))
            with page.expect_download() as download:
                page.get_by_role("button", name="JSON").click()
            assert '"goodput"' in download.value.path().read_text()
            tab.settle("saved")
        assert all(url.startswith(("file:", "blob:")) for url in tab.requests)


def test_an_empty_daemon_says_what_to_do_and_a_dead_one_that_it_is(open_tab, serve):
    daemon = serve()
    tab = open_tab(daemon.url + "/")
    for path, text in [
        ([], "No job ran in the last day"),
        (["profiles"], "No jobs yet"),
        (["nodes"], "Nothing is scraped"),
        (["problems"], "No probes"),
        (["kubernetes"], "No cluster is watched"),
        (["nowhere"], "This link leads nowhere"),
        (["jobs"], "jobmeter run --"),
    ]:
        page = tab.go(*path)
        expect(page.locator("main")).to_contain_text(text)
        tab.settle(f"empty-{''.join(path)}")
    daemon.stop()
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    daemon.start()
    tab.settle()
    tab.forgive("net::ERR_")
    tab.go("jobs", "nothing")
    expect(page.get_by_role("alert")).to_contain_text('no job "nothing"')
    tab.forgive("404")


def test_the_page_asks_for_the_token(open_tab, jm, serve):
    jm("run", "-j", "private", "--", "true")
    (jm.folder / "tokens").write_text("reader read\n")
    tab = open_tab(serve("--token-file", jm.folder / "tokens").url + "/")
    page = tab.go("jobs", "private")
    field = page.get_by_label("Token", exact=True)
    field.fill("wrong")
    tab.settle("token")
    field.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("does not know that token")
    field.fill("reader")
    field.press("Enter")
    page.reload()
    page.get_by_role("link", name="JSON").click()
    expect(page.locator("body")).to_contain_text('"id": "private"')
    page.go_back()
    page.get_by_role("button", name="Forget the token").click()
    expect(field).to_be_visible()
    assert not any("reader" in url for url in tab.requests)
    tab.forgive("401")
