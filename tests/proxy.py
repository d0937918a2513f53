"""Stands in for kubectl proxy: serves a sidecar under a prefix, and notes what is asked."""

import json
import select
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness import Client

PREFIX = "/api/v1/namespaces/ml/pods/bert-0:7655/proxy"
PASSED_ON = ("Host", "Origin", "If-None-Match", "X-Rollcall-Token")


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, body=b"", headers=()):
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        proxy = self.server
        if not self.path.startswith(PREFIX):
            return self.reply(404)
        path = "/" + self.path.removeprefix(PREFIX).removeprefix("/")
        proxy.requests.append(path)
        if path.startswith("/v1/roster") and proxy.roster:
            return self.reply(200, json.dumps(proxy.roster).encode())
        if path.startswith("/v1/diagnosis") and proxy.diagnosis:
            return self.reply(200, json.dumps(proxy.diagnosis).encode())
        try:
            self.forward(path)
        except OSError:
            self.reply(502, b"error trying to reach service")

    def forward(self, path):
        headers = {name: self.headers[name] for name in PASSED_ON if name in self.headers}
        receive = self.server.sidecar.send("GET", path, headers=headers, source=self.server.source)
        ready, _, _ = select.select([self.connection, receive.connection.sock], [], [])
        if self.connection in ready:  # the browser gave up on a held request
            return receive.connection.close()
        answer = receive()
        self.reply(answer.status, answer.body, answer.headers.items())


class Proxy(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, port, source="127.0.0.1", roster=None, diagnosis=None):
        """`source` is the address that the sidecar sees. The rest replace the sidecar's own."""
        super().__init__(("127.0.0.1", 0), Handler)
        self.sidecar = Client(port)
        self.source = source
        self.roster = roster
        self.diagnosis = diagnosis
        self.requests = []
        self.url = f"http://127.0.0.1:{self.server_port}{PREFIX}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def handle_error(self, request, client_address):
        """A browser may hang up at any moment."""

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
