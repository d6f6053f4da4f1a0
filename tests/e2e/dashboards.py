"""Runs the queries and rules of deploy/grafana on a real Prometheus."""

import json
import math
import re
import time
from urllib.parse import urlencode

from harness import ROOT, wait_for

GRAFANA = ROOT / "deploy/grafana"
RULES = GRAFANA / "alerts.yaml"
THRESHOLD = re.compile(r" (?:[<>]=?|==) [\d.]+$")


class Prometheus:
    def __init__(self, jm, peer, *ports):
        targets = [{"targets": [f"127.0.0.1:{port}" for port in ports]}]
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(RULES)],
            "scrape_configs": [{"job_name": "jobmeter", "static_configs": targets}],
        }
        (jm.folder / "prometheus.yml").write_text(json.dumps(config))
        flags = ["--config.file=prometheus.yml", "--web.listen-address=127.0.0.1:PORT"]
        flags.append("--storage.tsdb.path=tsdb")
        self.server, self.start = peer("prometheus", *flags), time.time()

    def ask(self, path, **params):
        return self.server.get(f"/api/v1/{path}?{urlencode(params)}").json()["data"]

    def values(self, query, instant=True):
        """The numbers that Grafana would show, with its variables at All."""
        query = re.sub(r"\$__(rate_interval|range)", "5m", query)
        query = re.sub(r'=~"\$\w+"', '=~".+"', query)
        if instant:
            points = [row["value"] for row in self.ask("query", query=query)["result"]]
        else:
            times = {"start": self.start, "end": time.time(), "step": 1}
            rows = self.ask("query_range", query=query, **times)["result"]
            points = [point for row in rows for point in row["values"]]
        return [float(value) for _, value in points if math.isfinite(float(value))]

    def rules(self):
        return [(group["name"], r) for group in self.ask("rules")["groups"] for r in group["rules"]]

    def empty_queries(self, name):
        board = json.loads((GRAFANA / "dashboards" / f"{name}.json").read_text())
        for variable in board["templating"]["list"][1:]:
            series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            if not self.ask(f"label/{label}/values", **{"match[]": series}):
                yield f"{name}: ${label}"
        for panel in board["panels"]:
            for target in panel["targets"]:
                query, legend = target["expr"], target["legendFormat"]
                # What stands in for no series would hide a wrong name.
                if not self.values(query.removesuffix(" or vector(0)"), target["instant"]):
                    yield f"{name}: {panel['title']}: {legend}"

    def await_everything(self, *boards):
        """A rule's expression must give something once its threshold is taken away."""

        def lacking():
            return [gap for name in boards for gap in self.empty_queries(name)] + [
                rule["name"]
                for group, rule in self.rules()
                if (group == "jobmeter-kubernetes") == ("kubernetes" in boards)
                and not (rule["health"] == "ok" and self.values(THRESHOLD.sub("", rule["query"])))
            ]

        deadline = time.monotonic() + 90
        while (gaps := lacking()) and time.monotonic() < deadline:
            time.sleep(1)
        assert not gaps, gaps

    def await_alerts(self, *names):
        def alerts():
            return {it["labels"]["alertname"]: it for it in self.ask("alerts")["alerts"]}

        wait_for(lambda: alerts().keys() >= set(names), 60)
        for alert in alerts().values():
            assert not re.search(r"<no value>|error expanding|  ", str(alert["annotations"])), alert
        return alerts()
