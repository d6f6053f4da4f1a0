"""A receiver of remote write that holds a sender to every rule of the specification."""

import re
import struct
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import snappy
from harness import wait_for

STALE = "stale"
HEADERS = {
    "Content-Encoding": "snappy",
    "Content-Type": "application/x-protobuf",
    "X-Prometheus-Remote-Write-Version": "0.1.0",
}


def varint(data, at):
    number = shift = 0
    while data[at] & 0x80:
        number, shift, at = number | (data[at] & 0x7F) << shift, shift + 7, at + 1
    return number | data[at] << shift, at + 1


def fields(data):
    """A protobuf message as (tag, value) pairs."""
    at = 0
    while at < len(data):
        tag, at = varint(data, at)
        number, at = (8, at) if tag & 7 == 1 else varint(data, at)
        if tag & 7 == 0:
            yield tag, number
        else:
            assert at + number <= len(data)
            yield tag, data[at : at + number]
            at += number


def decode_series(data):
    *labels, (tag, sample) = fields(data)
    assert tag == 0x12 and {tag for tag, _ in labels} == {0x0A}
    pairs = [dict(fields(label)) for _, label in labels]
    assert all(list(pair) == [0x0A, 0x12] for pair in pairs)
    names, values = ([pair[tag].decode() for pair in pairs] for tag in (0x0A, 0x12))
    assert names == sorted(set(names)) and all(values), names
    assert all(re.fullmatch(r"[a-zA-Z_]\w*", name, re.ASCII) for name in names), names
    assert re.fullmatch(r"[a-zA-Z_:][\w:]*", values[names.index("__name__")], re.ASCII)
    (value_tag, bits), (time_tag, time_ms) = fields(sample)
    assert (value_tag, time_tag) == (0x09, 0x10)
    stale = bits == struct.pack("<Q", 0x7FF0000000000002)
    value = STALE if stale else struct.unpack("<d", bits)[0]
    return tuple(zip(names, values, strict=True)), time_ms, value


def decode(body):
    """A request as (labels, milliseconds, value) triples."""
    message = snappy.uncompress(body)
    assert len(message) <= 1_000_000
    series = list(fields(message))
    assert {tag for tag, _ in series} == {0x0A} and len(series) <= 2000
    return [decode_series(data) for _, data in series]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(size := int(self.headers["Content-Length"]))
        if len(body) < size:
            return
        try:
            status = self.server.take(self, body)
        except Exception as fault:
            self.server.faults.append(fault)
            status = 400
        self.send_response(status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *args):
        pass


class Receiver(ThreadingHTTPServer):
    """`answer` gives a request's status. Those answered with 204 are stored."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.answer = lambda samples: 204
        self.series, self.tries, self.faults = defaultdict(list), [], []
        self.lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def handle_error(self, request, client_address):
        """A sender that is killed resets its connection."""

    def take(self, request, body):
        assert all(request.headers[name] == value for name, value in HEADERS.items())
        assert request.headers["User-Agent"].startswith("jobmeter/")
        samples = decode(body)
        assert len({labels for labels, _, _ in samples}) == len(samples)
        status = self.answer(samples)
        with self.lock:
            self.path, self.authorization = request.path, request.headers["Authorization"]
            repeated = (body, 204) in self.tries
            self.tries.append((body, status))
            for labels, time_ms, value in samples if status == 204 and not repeated else ():
                points = self.series[labels]
                assert not points or points[-1][0] < time_ms, (labels, points[-1], time_ms)
                points.append((time_ms, value))
        return status

    def find(self, name, **labels):
        """{labels: [(milliseconds, value)]} of the series that match."""
        assert not self.faults
        wanted = {("__name__", name), *labels.items()}
        with self.lock:
            return {key: list(points) for key, points in self.series.items() if wanted <= set(key)}

    def values(self, name, **labels):
        return [value for points in self.find(name, **labels).values() for _, value in points]

    def wait_for(self, value, name, **labels):
        wait_for(lambda: value in self.values(name, **labels))

    def close(self):
        self.shutdown()
        self.server_close()
        assert not self.faults
