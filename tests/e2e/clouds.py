"""Strict stand-ins, on loopback, for Google Cloud Monitoring with its token service, and Dynatrace.

Whatever the real service would refuse is refused and noted in `faults`, and closing a stand-in
fails the test if any is left there.
"""

import base64
import json
import math
import re
import ssl
import subprocess
import threading
import time
import urllib.parse
from dataclasses import dataclass
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness import need

# Failures to put in `script`, beside a status or a (status, headers).
LOSE_REQUEST = "closes the connection and takes nothing"
LOSE_REPLY = "takes the request and closes the connection"
HANG = "never answers"


class Refusal(Exception):
    pass


def require(condition, why, status=400):
    if not condition:
        raise Refusal(status, why)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        with self.server.lock:
            reply = self.server.answer(self.path, self.headers, body)
        if reply == HANG:
            self.server.closing.wait()
        if isinstance(reply, str):
            self.close_connection = True
            return
        status, headers, value = reply
        text = json.dumps(value).encode()
        self.send_response(status)
        for name, content in (headers | {"Content-Length": len(text)}).items():
            self.send_header(name, content)
        self.end_headers()
        self.wfile.write(text)

    def log_message(self, *_):
        pass


class StandIn(ThreadingHTTPServer):
    """`script` holds the failures of the next requests; None lets one pass."""

    tls = None

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.lock, self.closing = threading.Lock(), threading.Event()
        self.script, self.faults, self.arrivals = [], [], []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def use_tls(self, key, certificate):
        """Before the first request. Writes a certificate for its address, if there is none."""
        names = "-subj", "/CN=stand-in", "-addext", "subjectAltName=IP:127.0.0.1"
        if not certificate.exists():
            openssl("req", "-x509", "-key", key, *names, "-out", certificate).check_returncode()
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(certificate, key)
        self.url = self.url.replace("http:", "https:")

    def finish_request(self, request, address):
        with self.tls.wrap_socket(request, server_side=True) if self.tls else request as link:
            super().finish_request(link, address)

    def answer(self, path, headers, body):
        self.arrivals.append(time.monotonic())
        failure = self.script.pop(0) if self.script else None
        if failure in (LOSE_REQUEST, HANG):
            return failure
        if failure and failure != LOSE_REPLY:
            status, more = failure if isinstance(failure, tuple) else (failure, {})
            return status, more, {"error": {"code": status, "message": "as scripted"}}
        try:
            status, value = self.take(path, headers, body)
        except Refusal as refusal:
            status, why = refusal.args
            value = {"error": {"code": status, "message": why}}
            self.faults.append(why)
        except (ValueError, LookupError, TypeError) as error:
            status, value = 400, {}
            self.faults.append(repr(error))
        return failure or (status, {}, value)

    def take_faults(self):
        with self.lock:
            faults, self.faults = self.faults, []
        return faults

    def handle_error(self, request, address):
        """A client that is stopped resets its connection."""

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()
        assert self.faults == []


def unpadded(text):
    require(re.fullmatch(r"[\w-]+", text, re.ASCII), "not base64url")
    return base64.urlsafe_b64decode(text + "==")


def openssl(*args, **options):
    return subprocess.run([need("openssl"), *args], capture_output=True, check=False, **options)


class GoogleTokens(StandIn):
    """Trades a signed assertion for a token. The `openssl` command checks the signature."""

    EMAIL = "writer@demo.example"

    def __init__(self, folder, private_key):
        super().__init__()
        self.folder, self.private_key = folder, private_key
        self.lifetime, self.issued, self.valid = 3599, 0, {}

    def key_file(self, **changes):
        key = {
            "type": "service_account",
            "project_id": "demo",
            "private_key_id": "k1",
            "private_key": self.private_key.read_text(),
            "client_email": self.EMAIL,
            "token_uri": f"{self.url}/token",
        }
        path = self.folder / "key.json"
        path.write_text(json.dumps(key | changes, indent=2))
        return path

    def take(self, path, headers, body):
        require(path == "/token", f"no {path}", 404)
        require(headers["Content-Type"] == "application/x-www-form-urlencoded", "not a form")
        form = dict(urllib.parse.parse_qsl(body.decode(), strict_parsing=True))
        require(form["grant_type"] == "urn:ietf:params:oauth:grant-type:jwt-bearer", "grant_type")
        head, claims, signature = form["assertion"].split(".")
        (self.folder / "signature").write_bytes(unpadded(signature))
        check = ["-prverify", self.private_key, "-signature", self.folder / "signature"]
        verdict = openssl("dgst", "-sha256", *check, input=f"{head}.{claims}".encode())
        require(verdict.returncode == 0, "Invalid JWT Signature.")
        require(json.loads(unpadded(head)) == {"alg": "RS256", "typ": "JWT", "kid": "k1"}, head)
        claims = json.loads(unpadded(claims))
        start, end = claims.pop("iat"), claims.pop("exp")
        require(type(start) is type(end) is int, "times are whole numbers")
        require(start <= time.time() < end <= start + 3600, "not a short-lived token")
        expected = {
            "iss": self.EMAIL,
            "scope": "https://www.googleapis.com/auth/monitoring.write",
            "aud": "https://oauth2.googleapis.com/token",
        }
        require(claims == expected, f"claims {claims}")
        self.issued += 1
        token = f"ya29.{self.issued}"
        self.valid[token] = time.time() + self.lifetime
        return 200, {"access_token": token, "expires_in": self.lifetime, "token_type": "Bearer"}


@dataclass
class Point:
    name: str
    labels: dict
    value: float
    time: float
    resource: dict = None
    start: float = None


def rfc3339(text):
    require(re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,9})?Z", text), text)
    return datetime.fromisoformat(text[:-1] + "+00:00").timestamp()


class Google(StandIn):
    """Cloud Monitoring, with the project `demo`. `types` holds each metric's kind and type."""

    RESOURCES = (("generic_task", {"job", "task_id"}), ("generic_node", {"node_id"}))

    def __init__(self, tokens):
        super().__init__()
        self.tokens, self.points, self.sizes, self.types, self.latest = tokens, [], [], {}, {}

    def values(self, name, **labels):
        return [
            point.value
            for point in self.points
            if point.name == name and labels.items() <= (point.labels | point.resource).items()
        ]

    def take(self, path, headers, body):
        scheme, _, token = headers.get("Authorization", "").partition(" ")
        require(scheme == "Bearer" and self.tokens.valid.get(token, 0) > time.time(), "token", 401)
        require(path == "/v3/projects/demo/timeSeries", f"Permission denied on {path}", 403)
        require(headers["Content-Type"].startswith("application/json"), "not JSON")
        request = json.loads(body.decode(), parse_constant=lambda text: require(False, text))
        require(set(request) == {"timeSeries"}, "unknown field")
        total = len(request["timeSeries"])
        require(1 <= total <= 200, f"{total} series")
        self.sizes.append(total)
        refusals = []
        for series in request["timeSeries"]:
            try:
                self.points.append(self.point_of(series))
            except Refusal as refusal:
                refusals.append(refusal.args)
        if not refusals:
            return 200, {}
        self.faults += [why for _, why in refusals]
        status, why = refusals[0]
        summary = {
            "@type": "type.googleapis.com/google.monitoring.v3.CreateTimeSeriesSummary",
            "totalPointCount": total,
        }
        if len(refusals) < total:
            summary["successPointCount"] = total - len(refusals)
        message = f"One or more TimeSeries could not be written: {why}"
        return status, {"error": {"code": status, "message": message, "details": [summary]}}

    def check_names(self, metric, resource):
        require(metric["type"].startswith("custom.googleapis.com/"), "reserved domain", 403)
        require(re.fullmatch(r"[A-Za-z0-9_./]{1,200}", metric["type"]), metric["type"])
        labels, place = metric.get("labels", {}), resource["labels"]
        require(len(labels) <= 30, "too many labels")
        for key, value in (labels | place).items():
            require(re.fullmatch(r"[a-z][a-z0-9_]{0,99}", key), f"label {key}")
            require(isinstance(value, str) and len(value.encode()) <= 1024, f"value of {key}")
        own = dict(self.RESOURCES)[resource["type"]]
        require(set(place) == own | {"project_id", "location", "namespace"}, f"resource {place}")
        require(place["project_id"] == "demo", "another project")
        require(place["location"] in ("global", "us-central1", "us-central1-a"), "location", 404)

    def point_of(self, series):
        require(set(series) == {"metric", "resource", "metricKind", "valueType", "points"}, "field")
        metric, resource = series["metric"], series["resource"]
        self.check_names(metric, resource)
        kind = series["metricKind"], series["valueType"]
        require(kind[0] in ("GAUGE", "CUMULATIVE"), "kind")
        require(self.types.setdefault(metric["type"], kind) == kind, f"type of {metric['type']}")
        (point,) = series["points"]
        value = point["value"][{"DOUBLE": "doubleValue", "INT64": "int64Value"}[kind[1]]]
        require(isinstance(value, str) == (kind[1] == "INT64"), "int64Value is a string")
        value = int(value) if kind[1] == "INT64" else value
        end = rfc3339(point["interval"]["endTime"])
        start = rfc3339(point["interval"].get("startTime", point["interval"]["endTime"]))
        require(start < end if kind[0] == "CUMULATIVE" else start == end, "interval")
        require(-86400 <= end - time.time() <= 300, "too old or too new")
        identity = json.dumps([metric, resource], sort_keys=True)
        if last := self.latest.get(identity):
            require(end - last.time >= 5, f"less than 5 s after the last point of {identity}")
            if kind[0] == "CUMULATIVE" and start <= last.time:
                require(start == last.start and value >= last.value, "a reset needs a new start")
        name = metric["type"].removeprefix("custom.googleapis.com/jobmeter/")
        point = Point(name, metric.get("labels", {}), value, end, resource["labels"], start)
        self.latest[identity] = point
        return point


NUMBER = r"-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?"
DIMENSION = r',([a-z_][a-z0-9_.:-]{0,99})="((?:[^"\\\x00-\x1f\x7f-\x9f]|\\["\\])+)"'
LINE = re.compile(
    rf"(?P<key>[A-Za-z_][\w-]*(?:\.\w[\w-]*)*)(?P<dimensions>(?:{DIMENSION})*)"
    rf" (?P<kind>gauge,|count,delta=)(?P<value>{NUMBER}) (?P<ms>\d+)",
    re.ASCII,
)


class Dynatrace(StandIn):
    """A OneAgent, or with a token the API. It calls the keys in `blocked` invalid."""

    def __init__(self, token=None):
        super().__init__()
        self.token, self.points, self.sizes, self.blocked = token, [], [], set()
        self.path = "/api/v2/metrics/ingest" if token else "/metrics/ingest"

    def values(self, name, **labels):
        points = (point for point in self.points if point.name == name)
        return [point.value for point in points if labels.items() <= point.labels.items()]

    def take(self, path, headers, body):
        require(path == self.path, f"no {path}", 404)
        expected = self.token and f"Api-Token {self.token}"
        require(headers["Authorization"] == expected, "Token Authentication failed", 401)
        require(headers["Content-Type"] == "text/plain; charset=utf-8", "not text", 415)
        lines = body.decode().removesuffix("\n").split("\n")
        require(len(lines) <= 1000 and len(body) <= 1_000_000, "too large", 413)
        self.sizes.append((len(lines), len(body)))
        invalid = []
        for number, line in enumerate(lines, 1):
            try:
                self.points.append(self.point_of(line))
            except Refusal as refusal:
                invalid.append({"line": number, "error": refusal.args[1]})
                self.faults.append(refusal.args[1])
        error = {"code": 400, "message": f"{len(invalid)} invalid lines", "invalidLines": invalid}
        counts = {"linesOk": len(lines) - len(invalid), "linesInvalid": len(invalid)}
        return (400, counts | {"error": error}) if invalid else (202, counts | {"error": None})

    def point_of(self, line):
        require(found := LINE.fullmatch(line), f"syntax of {line}")
        key = found["key"]
        if found["kind"] != "gauge," and not key.endswith((".count", "_count")):
            key += ".count"
        require(3 <= len(key) <= 250 and not key.startswith("dt."), f"key {key}")
        require(key not in self.blocked, f"blocked {key}")
        pairs = re.findall(DIMENSION, found["dimensions"])
        labels = {name: re.sub(r"\\(.)", r"\1", value) for name, value in pairs}
        require(len(labels) == len(pairs) <= 50, f"dimensions of {key}")
        require(all(len(value) <= 250 for value in labels.values()), f"a long value in {key}")
        value, moment = float(found["value"]), int(found["ms"]) / 1000
        require(math.isfinite(value) and (found["kind"] == "gauge," or value >= 0), line)
        require(-3600 <= moment - time.time() <= 600, "too old or too new")
        return Point(key, labels, value, moment)
