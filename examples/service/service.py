"""A small service that computes on a GPU, and what disturbs it.

service.py back PORT              computes heat diffusion for each request
service.py front PORT BACK_PORT   a proxy; GET /delay/SECONDS makes it dawdle
service.py load URL               asks now and then, for ever
service.py saturate               keeps the GPU busy
service.py fill                   takes the GPU's memory
"""

import contextlib
import http.client
import importlib
import json
import os
import random
import signal
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import ModuleType
from urllib.parse import urlsplit


def gpu() -> ModuleType:
    if (folder := os.environ.get("HEAT_DEVICE_FOLDER")) and folder not in sys.path:
        sys.path.insert(0, folder)
    return importlib.import_module("device")


def get(host: str, path: str) -> tuple[int, bytes]:
    try:
        with contextlib.closing(http.client.HTTPConnection(host, timeout=60)) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read()
    except (OSError, http.client.HTTPException) as error:
        return 502, f"{host}: {error}".encode()


class Handler(BaseHTTPRequestHandler):
    def reply(self, status: int, body: bytes) -> None:
        with contextlib.suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_: object, **__: object) -> None:
        pass


class Back(Handler):
    turn = threading.Lock()

    def do_GET(self) -> None:
        try:
            with self.turn:
                self.reply(200, json.dumps({"temperature": gpu().diffuse()}).encode())
        except RuntimeError as error:
            self.reply(500, str(error).encode())


class Front(Handler):
    back = ""
    delay_seconds = 0.0

    def do_GET(self) -> None:
        if self.path.startswith("/delay/"):
            Front.delay_seconds = float(self.path.removeprefix("/delay/"))
            self.reply(200, b"ok")
            return
        time.sleep(self.delay_seconds)
        status, body = get(self.back, self.path)
        # As proxies do, it keeps the back end's errors to itself.
        self.reply(*((200, body) if status == 200 else (502, b"Bad gateway")))


def main(role: str, *args: str) -> None:
    # Otherwise each is called python3 in jobmeter's findings.
    Path("/proc/self/comm").write_text(f"heat-{role}")
    if role == "back":
        gpu().open_device()
        ThreadingHTTPServer(("127.0.0.1", int(args[0])), Back).serve_forever()
    elif role == "front":
        Front.back = f"127.0.0.1:{args[1]}"
        ThreadingHTTPServer(("127.0.0.1", int(args[0])), Front).serve_forever()
    elif role == "load":
        url = urlsplit(args[0])
        while True:
            get(url.netloc, url.path or "/")
            time.sleep(random.uniform(0.5, 1.5))
    elif role == "saturate":
        gpu().saturate()
    elif role == "fill":
        held = gpu().fill()  # noqa: F841
        signal.pause()
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main(*sys.argv[1:] or ["help"])
