"""Who may join a tree, and how it is shown and shaped."""

import json
import ssl
import urllib.request

import pytest
from clouds import openssl
from harness import wait_for

SECRET = "the-trees-own-token"


@pytest.fixture
def token(jm):
    path = jm.folder / "tokens"
    path.write_text(f"a-token-for-reading read\n{SECRET}\n")
    path.chmod(0o600)
    return ("--token-file", path)


def bearer(text):
    return {"Authorization": f"Bearer {text}"}


def test_links_need_the_full_token(tree, token):
    root = tree.grow(0, *token)
    root.headers = bearer(SECRET)
    for name, env in (("none", {}), ("weak", {"JOBMETER_TOKEN": "a-token-for-reading"})):
        node = tree.start(name, "--join", root.url, env=env)
        wait_for(lambda node=node: "the root's full token" in node.log)
    lender = tree.join("n1", env={"JOBMETER_TOKEN": SECRET})
    for name in ("n2", "n3"):
        tree.join(name, *token).headers = bearer(SECRET)
    assert tree.parents() == {"root": None, "n1": "root", "n2": "root", "n3": "n1"}
    tree.add()
    tree.await_exact()
    lender.request("POST", "/api/v1/tree/sums", b"JT", status=401)
    root.get(f"/join?to=127.0.0.1:{lender.port}", 403, bearer("a-token-for-reading"))


def test_links_over_tls(jm, tree, token):
    certificate, key = jm.folder / "cert.pem", jm.folder / "key.pem"
    make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = "subjectAltName=IP:127.0.0.1"
    files = ("-out", certificate, "-keyout", key)
    openssl(*make.split(), "-addext", names, *files).check_returncode()
    tls, trust = ("--tls-cert", certificate, "--tls-key", key), ("--tls-ca", certificate)
    url = f"https://127.0.0.1:{tree.grow(0, *tls, *token).port}"
    doubter = tree.start("doubter", "--join", url, *token)
    wait_for(lambda: "certificate" in doubter.log)
    tree.join("plain", *trust, *token, url=url)
    tree.join("inner", *tls, *trust, *token, url=url)
    leaf = tree.join("leaf", *trust, *token, url=url)
    assert "under inner" in leaf.log
    leaf.headers = bearer(SECRET)
    leaf.add(4)
    request = urllib.request.Request(f"{url}/metrics?job=main", headers=bearer(SECRET))
    context = ssl.create_default_context(cafile=certificate)

    def page():
        with urllib.request.urlopen(request, context=context) as reply:
            return reply.read()

    wait_for(lambda: b"\nn_total 4\n" in page())


def test_a_join_sent_to_a_member_is_followed_and_a_name_is_had_once(jm, tree):
    root = tree.grow(1)
    tree.join("n2", url=tree.members["n1"].url, shared=True)
    assert tree.parents()["n2"] == "root"
    for name in ("n1", "root"):
        twin = tree.start(name, "--join", root.url, shared=True)
        wait_for(lambda twin=twin: "give this one its own --name" in twin.log)
    for flags in (["--join", "ftp://a"], ["--fan-out", "1"], ["--tls-ca", "absent.pem"]):
        assert flags[0] in jm("serve", *flags, status=2).stderr


def test_a_nodes_address_for_children(tree):
    root = tree.grow(0)
    named = tree.join("named", "--advertise", "localhost")
    tree.join("proxied", "--advertise", "https://localhost:8443/jobmeter/")
    assert tree.nodes()["named"]["url"] == f"http://localhost:{named.port}"
    assert tree.nodes()["proxied"]["url"] == "https://localhost:8443/jobmeter"
    root.request("POST", "/api/v1/tree/join?any-host", join(b"http://name:7"), status=200)
    assert tree.nodes()["x"]["url"] == "http://127.0.0.1:7"


def join(address, version=1):
    texts = b"".join(bytes([len(text) + 1]) + text + b"\0" for text in (b"x", address, b""))
    return b"JT" + bytes([version]) + b"J\x07" + texts + b"\x7f"


def test_bad_messages_are_refused_and_harm_nothing(tree):
    root = tree.grow(3)
    for node in (root, tree.members["n1"]):
        for route in ("sums", "notes"):
            path = f"/api/v1/tree/{route}"
            for body in (b"", b"{}", b"JT\x01B", b"JT\x01B\x00\x02\x01\x01\xff\xff", join(b"")):
                node.request("POST", path, body, status=400)
            assert "version 9" in node.request("POST", path, b"JT\x09B", status=400).text
        node.request("POST", "/api/v1/tree/sums", b"JT\x01B" + bytes(16 << 20), status=413)
    for body in (join(b"", version=2), join(b"")[:-3], join(b"file:///etc"), join(b"u:p@a:1")):
        root.request("POST", "/api/v1/tree/join", body, status=400)
    tree.add()
    tree.await_exact()
    assert len(tree.nodes()) == 4


def test_the_root_shows_each_nodes_series_and_history(jm, tree, exporter):
    root = tree.grow(2)
    node = tree.join("rack 1/n3", "--scrape", exporter("fan_rpm 900\n").url, shared=True)
    wait_for(lambda: "fan_rpm" in node.get("/metrics").text)
    root.stop()
    root.start()
    page = "/metrics?node=rack%201/n3"
    wait_for(lambda: "\nfan_rpm" in root.request("GET", page).text)
    root.get("/metrics?node=n9", 404)
    size = node.metrics()["jobmeter_node_memory_size_bytes"]
    assert tree.nodes()["rack 1/n3"]["memory_size_bytes"] == size
    path = "/api/v1/nodes/rack%201%2Fn3"
    assert {"name": "jobmeter_node_load1", "kind": "gauge"} in root.get(path + "/series").json()[
        "series"
    ]
    curve = root.get(path + "/trace?metric=jobmeter_node_memory_size_bytes").json()
    assert curve["points"][-1][1] == pytest.approx(size)
    root.get(path + "/trace?metric=fan_rpm", 404)
    assert root.url in jm("nodes", "--url", node.url).stdout


def drawn(text):
    return [line[:8].rstrip() for line in text.splitlines()[1:-1]]


def test_nodes_draws_the_tree_from_a_daemon_or_from_the_state_folder(jm, tree):
    assert "No daemon" in jm("nodes").stdout
    root = tree.grow(3, shared=True)
    tree.start("on its own", shared=True)
    assert drawn(jm("nodes", "--url", root.url).stdout) == ["root", "  n1", "    n3", "  n2"]
    wait_for(lambda: drawn(jm("nodes").stdout) == ["on its o", "root", "  n1", "    n3", "  n2"])
    assert "5 of 5 nodes up" in jm("nodes").stdout
    root.kill()
    nodes = json.loads(jm("nodes", "--json").stdout)["nodes"]
    assert [node["name"] for node in nodes if node["up"]] == ["on its own"]
    (jm.state / "nodes/root/nodes.json").write_text("{")
    assert "nodes.json is damaged" in jm("nodes", status=1).stderr
    root.start()
    wait_for(lambda: len(tree.parents()) == 4)


def test_a_new_fan_out_reshapes_the_tree(jm, tree):
    config = jm.folder / "root.yaml"
    config.write_text("fan-out: 3\n")
    root = tree.root = tree.start("root", "--config", config)
    for name in ("n1", "n2", "n3"):
        tree.join(name)
    assert list(tree.parents().values()).count("root") == 3
    config.write_text("fan-out: 2\n")
    root.reload()
    wait_for(lambda: any("under n" in node.log for node in tree.members.values()))
    tree.add()
    tree.await_exact()


def test_the_metric_proxys_routes(tree, exporter):
    root = tree.grow(0)
    here = f"127.0.0.1:{root.port}"
    assert root.get("/topo").json() == [[here, here]]
    assert root.get("/pivot?from=a:1").json() == {"operation": here, "success": True}
    n1, n2, n3 = (tree.join(name) for name in ("n1", "n2", "n3"))
    a1, a2, a3 = (f"127.0.0.1:{node.port}" for node in (n1, n2, n3))
    assert root.get("/topo").json() == [[here, a1], [here, a2], [a1, a3]]
    assert root.get("/pivot?from=a:1").json()["operation"] == a1

    assert n2.get(f"/join?to={a3}").json()["success"]
    wait_for(lambda: "under n2" in n3.log)
    assert "ancestor" in n3.get(f"/join?to={a2}", 400).json()["operation"]
    tree.add()
    tree.await_exact()

    other = exporter("fan_rpm 900\n")
    root.get(f"/join?to=127.0.0.1:{other.port}")
    n1.get(f"/join?to=127.0.0.1:{other.port}&period=250")
    wait_for(lambda: "fan_rpm" in n1.get("/metrics").text)
    targets = root.get("/join/list").json()
    assert [target["ttype"] for target in targets] == ["Proxy"] * 2 + ["Prometheus"]
    assert (targets[2]["target_url"], targets[2]["period"]) == (other.url, 1000)
    assert n1.get("/join/list").json()[0]["period"] == 250
    target = f"to=127.0.0.1:{other.port}"
    for query in ("", f"to={other.url}", f"{target}/x", f"to={here}", f"{target}&period=soon"):
        assert root.get(f"/join?{query}", 400).json()["success"] is False
    root.get(f"/join?{target}", 403, {"Sec-Fetch-Site": "cross-site"})
    root.get("/join?to=n3")
    wait_for(lambda: "under root" in n3.log)
