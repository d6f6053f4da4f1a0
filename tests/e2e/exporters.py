"""An exporter on loopback that serves whatever a test gives it."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        exporter = self.server
        exporter.requests.append((self.path, self.headers))
        exporter.answering.wait()
        body = exporter.body
        body = body.encode() if isinstance(body, str) else body
        self.send_response(exporter.status)
        self.send_header("Content-Type", exporter.content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Exporter(ThreadingHTTPServer):
    def __init__(self, body=""):
        super().__init__(("127.0.0.1", 0), Handler)
        self.body, self.status, self.content_type = body, 200, "text/plain"
        self.port = self.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}/metrics"
        self.requests = []
        self.answering = threading.Event()
        self.answering.set()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.answering.set()
        self.shutdown()
        self.server_close()
