"""Starts `jobmeter serve` and its peers on loopback, and talks to them."""

import http.client
import json
import re
import signal
import socket
import subprocess
from dataclasses import dataclass

from harness import JOBMETER, need, wait_for


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def samples(text):
    """Prometheus text as {series: value}."""
    lines = (line.rsplit(" ", 1) for line in text.split("\n") if line and line[0] != "#")
    return {series: float(value) for series, value in lines}


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self):
        return self.body.decode()

    def json(self):
        return json.loads(self.body)


class Server:
    """A process that serves HTTP on a port of loopback, with its output in a file."""

    def __init__(self, jm, port):
        self.jm, self.port, self.process, self.headers = jm, port, None, {}
        self.log_path = jm.folder / f"server-{len(list(jm.folder.glob('server-*.log')))}.log"

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    def spawn(self, argv, **options):
        with self.log_path.open("w") as log:
            self.process = self.jm.spawn(*argv, stdout=log, stderr=subprocess.STDOUT, **options)

    def request(self, method, path, body=None, headers=None, status=None):
        """A body that is a dict or a list is sent as JSON. Checks the status if one is given."""
        headers = self.headers | (headers or {})
        if isinstance(body, (dict, list)):
            body, headers = json.dumps(body), {"Content-Type": "application/json"} | headers
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)
        try:
            connection.request(
                method, path, body.encode() if isinstance(body, str) else body, headers
            )
            response = connection.getresponse()
            reply = Reply(response.status, response.headers, response.read())
        finally:
            connection.close()
        assert status is None or reply.status == status, reply.body
        return reply

    def get(self, path, status=200, headers=None):
        return self.request("GET", path, headers=headers, status=status)

    def metrics(self, query=""):
        return samples(self.get("/metrics" + query).text)

    def kill(self):
        self.process.kill()
        self.process.wait()


class Peer(Server):
    """Another maker's server. PORT in its arguments stands for its port."""

    def __init__(self, jm, program, *args, ready="/-/ready", port=None):
        super().__init__(jm, port or free_port())
        self.argv = [need(program), *(str(arg).replace("PORT", str(self.port)) for arg in args)]
        self.ready = ready

    def start(self):
        self.spawn(self.argv)
        wait_for(self._answers)
        return self

    def _answers(self):
        assert self.process.poll() is None, self.log
        try:
            return self.request("GET", self.ready).status == 200
        except OSError:
            return False

    def close(self):
        if self.process:
            self.kill()


class Daemon(Server):
    """`jobmeter serve`. It keeps its port when it is started again."""

    def __init__(self, jm, *flags, prefix=(), **options):
        super().__init__(jm, 0)
        self.flags, self.prefix, self.options = flags, prefix, options

    def start(self):
        argv = [*self.prefix, JOBMETER, "serve", "--listen", f"127.0.0.1:{self.port}", *self.flags]
        self.spawn(argv, **self.options)
        self.port = wait_for(self._announced_port)
        return self

    def _announced_port(self):
        assert self.process.poll() is None, self.log
        found = re.search(r"listening on https?://\S+:(\d+)", self.log)
        return found and int(found[1])

    def stop(self):
        self.process.terminate()
        assert self.process.wait(30) == 0, self.log

    def reload(self):
        """Returns what it logged about that."""
        before = len(self.log)
        self.process.send_signal(signal.SIGHUP)
        wait_for(lambda: re.search("reloaded|kept the old settings", self.log[before:]))
        return self.log[before:]

    def close(self):
        """Fails if it has crashed, or cannot stop cleanly."""
        if self.process and self.process.returncode is None:
            try:
                self.process.send_signal(signal.SIGCONT)
                self.stop()
            finally:
                self.kill()
