"""The HTTP port: /metrics for Prometheus, and /healthz for probes that do not speak gRPC."""

import socket
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

from prometheus_client.exposition import choose_encoder
from prometheus_client.registry import Collector


class HttpServer(ThreadingTCPServer):
    daemon_threads = True

    def __init__(
        self, listener: socket.socket, metrics: Collector, is_serving: Callable[[], bool]
    ) -> None:
        super().__init__(listener.getsockname(), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        self.metrics = metrics
        self.is_serving = is_serving

    def handle_error(self, request: object, client_address: object) -> None:
        """A peer that hangs up or sends nonsense is no news."""


class _Handler(BaseHTTPRequestHandler):
    server: HttpServer
    timeout = 10

    def do_GET(self) -> None:
        match self.path.partition("?")[0]:
            case "/metrics":
                encode, content_type = choose_encoder(self.headers.get("Accept", ""))
                self._reply(HTTPStatus.OK, encode(self.server.metrics), content_type)
            case "/healthz" if self.server.is_serving():
                self._reply(HTTPStatus.OK, b"ok\n")
            case "/healthz":
                self._reply(HTTPStatus.SERVICE_UNAVAILABLE, b"not serving\n")
            case _:
                self._reply(HTTPStatus.NOT_FOUND, b"This port serves /metrics and /healthz.\n")

    def do_HEAD(self) -> None:
        self.do_GET()

    def log_message(self, format: str, *args: object) -> None:
        """Scrapes and probes would drown the log."""

    def _reply(self, status: HTTPStatus, body: bytes, content_type: str = "text/plain") -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)
