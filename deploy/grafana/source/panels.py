"""The parts of a dashboard, in Grafana's JSON model."""

from typing import Any

Json = dict[str, Any]
Query = tuple[str, str]  # Its legend, or its column's heading; and PromQL.

SOURCE = {"type": "prometheus", "uid": "${datasource}"}
COLUMNS = 24
SCHEMA_VERSION = 39


def steps(*levels: str | float) -> Json:
    """Colours with the values between them: steps("red", 0.5, "green")."""
    pairs = zip((None, *levels[1::2]), levels[::2], strict=True)
    return {"mode": "absolute", "steps": [{"value": at, "color": color} for at, color in pairs]}


def _panel(
    kind: str, title: str, about: str, size: tuple[int, int], queries: list[Query], **field: Any
) -> Json:
    instant = kind != "timeseries"
    targets = [
        {
            "refId": chr(ord("A") + index),
            "datasource": SOURCE,
            "expr": expression,
            "legendFormat": legend,
            "instant": instant,
            "range": not instant,
        }
        for index, (legend, expression) in enumerate(queries)
    ]
    if field["unit"] == "percentunit":
        field = {"min": 0, "max": 1} | field
    return {
        "type": kind,
        "title": title,
        "description": about,
        "gridPos": {"w": size[0], "h": size[1]},
        "datasource": SOURCE,
        "targets": targets,
        "fieldConfig": {"defaults": field, "overrides": []},
    }


def stat(
    title: str, about: str, query: str, unit: str = "short", levels: Json | None = None
) -> Json:
    thresholds = levels or steps("text")
    panel = _panel("stat", title, about, (4, 4), [(title, query)], unit=unit, thresholds=thresholds)
    options = {"colorMode": "value", "graphMode": "none", "textMode": "value"}
    return panel | {"options": options | {"reduceOptions": {"calcs": ["lastNotNull"]}}}


def chart(
    title: str, about: str, unit: str, *queries: Query, stacked: bool = False, width: int = 12
) -> Json:
    custom = {
        "fillOpacity": 60 if stacked else 8,
        "showPoints": "never",
        "spanNulls": False,
        "stacking": {"mode": "normal" if stacked else "none", "group": "A"},
    }
    field = {"unit": unit, "min": 0, "color": {"mode": "palette-classic"}, "custom": custom}
    return _panel("timeseries", title, about, (width, 8), list(queries), **field) | {
        "options": {
            "legend": {
                "showLegend": True,
                "displayMode": "list",
                "placement": "bottom",
                "calcs": [],
            },
            "tooltip": {"mode": "multi", "sort": "desc"},
        }
    }


def bars(title: str, about: str, unit: str, query: Query, empty: str = "None") -> Json:
    legend, expression = query
    field: Json = {"unit": unit, "min": 0, "noValue": empty}
    labels = legend.replace("{{", "${__field.labels.").replace("}}", "}")
    # With a single series, Grafana shows a name only if the field has one.
    field |= {"displayName": labels, "color": {"mode": "fixed", "fixedColor": "blue"}}
    ranked = [(legend, f"sort_desc(topk(15, {expression}))")]
    options = {"orientation": "horizontal", "displayMode": "basic", "showUnfilled": False}
    return _panel("bargauge", title, about, (12, 8), ranked, **field) | {
        "options": options | {"reduceOptions": {"calcs": ["lastNotNull"]}}
    }


def table(title: str, about: str, keys: dict[str, str], *columns: tuple[str, str, str]) -> Json:
    """A row for each value of the labels in `keys`. A column is a heading, a unit and a query."""
    queries = [(heading, expression) for heading, _, expression in columns]
    panel = _panel("table", title, about, (COLUMNS, 8), queries, unit="short")
    names = dict(keys)
    for target, (heading, unit, _) in zip(panel["targets"], columns, strict=True):
        target["format"] = "table"
        names[f"Value #{target['refId']}"] = heading
        # Grafana's name for it when no other query has an answer.
        names.setdefault("Value", heading)
        panel["fieldConfig"]["overrides"].append(
            {
                "matcher": {"id": "byName", "options": heading},
                "properties": [{"id": "unit", "value": unit}],
            }
        )
    order = {name: index for index, name in enumerate(names)}
    organize = {"excludeByName": {"Time": True}, "indexByName": order, "renameByName": names}
    return panel | {
        "options": {"showHeader": True},
        "transformations": [
            {"id": "merge", "options": {}},
            {"id": "organize", "options": organize},
        ],
    }


def variable(name: str, label: str, series: str) -> Json:
    return {
        "type": "query",
        "name": name,
        "label": label,
        "datasource": SOURCE,
        "query": f"label_values({series}, {name})",
        "refresh": 2,  # Whenever the time range changes.
        "sort": 1,
        "multi": True,
        "includeAll": True,
        "allValue": ".+",
        "current": {"text": "All", "value": "$__all"},
    }


def dashboard(uid: str, title: str, about: str, variables: list[Json], *panels: Json) -> Json:
    """Panels flow from left to right."""
    x = y = bottom = 0
    for number, panel in enumerate(panels, 1):
        box = panel["gridPos"]
        if x + box["w"] > COLUMNS:
            x, y = 0, bottom
        panel["id"] = number
        box |= {"x": x, "y": y}
        x, bottom = x + box["w"], max(bottom, y + box["h"])
    source = {"type": "datasource", "name": "datasource", "label": "Source", "query": "prometheus"}
    link = {"type": "dashboards", "title": "jobmeter", "tags": ["jobmeter"], "asDropdown": False}
    link |= {"icon": "dashboard", "tooltip": "", "targetBlank": False}
    return {
        "uid": f"jobmeter-{uid}",
        "title": f"jobmeter: {title}",
        "description": about,
        "tags": ["jobmeter"],
        "schemaVersion": SCHEMA_VERSION,
        "editable": True,
        "graphTooltip": 1,  # One cursor for all charts.
        "refresh": "30s",
        "time": {"from": "now-6h", "to": "now"},
        "links": [link | {"keepTime": True, "includeVars": False}],
        "templating": {"list": [source, *variables]},
        "panels": list(panels),
    }
