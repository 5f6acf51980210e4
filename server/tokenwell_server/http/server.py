"""A worker's side of the HTTP port: it takes the connections that the supervisor hands over."""

import logging
import socket
import threading
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING

from tokenwell_server import logs
from tokenwell_server.access.tls import Certificates
from tokenwell_server.http.routes import Endpoint
from tokenwell_server.processes import machine
from tokenwell_server.rpc.door import Door
from tokenwell_server.settings import Settings

if TYPE_CHECKING:
    from tokenwell_server.http.site import Site

_MAX_CONNECTIONS = 4096
_TLS_HANDSHAKE = b"\x16"
_SECONDS_BETWEEN_LOOKS = 0.02


class HttpServer:
    def __init__(
        self,
        handover: int,
        endpoints: Mapping[str, Endpoint],
        door: Door,
        certificates: Certificates | None,
        settings: Settings,
    ) -> None:
        self._handover = socket.socket(fileno=handover)
        self._parts = endpoints, door, settings
        self._certificates = certificates
        self._site: Site | None = None
        self._connections: list[socket.socket] = []
        self._stopping = threading.Event()
        threading.Thread(target=self._receive, name="tokenwell-handover", daemon=True).start()

    def stop(self, grace_seconds: float) -> None:
        """Refuses new calls, and waits for the open ones."""
        self._stopping.set()
        deadline = time.monotonic() + grace_seconds
        while self._site and self._site.open_calls and time.monotonic() < deadline:
            time.sleep(_SECONDS_BETWEEN_LOOKS)

    def _receive(self) -> None:
        while True:
            self._wait_for_room()
            try:
                first_byte, files, *_ = socket.recv_fds(self._handover, 1, 1)
                for file in files:  # None comes if this process can open no more.
                    self._adopt(socket.socket(fileno=file), first_byte)
            except Exception as bug:
                logs.write(logging.ERROR, "bug", bug)
                time.sleep(1)

    def _wait_for_room(self) -> None:
        """Meanwhile the other workers get the connections. Half of the files are left to gRPC."""
        most = min(_MAX_CONNECTIONS, machine.max_open_files() // 2)
        while len(self._connections) >= most:
            self._connections = [held for held in self._connections if held.fileno() >= 0]
            if len(self._connections) >= most:
                time.sleep(_SECONDS_BETWEEN_LOOKS)

    def _adopt(self, connection: socket.socket, first_byte: bytes) -> None:
        if not self._site:
            from tokenwell_server.http.site import Site  # Only now: aiohttp takes 0.2 s and 16 MB.

            self._site = Site(*self._parts, self._stopping)
        self._connections.append(connection)
        tls = self._certificates if first_byte == _TLS_HANDSHAKE else None
        self._site.serve(connection, tls.for_http() if tls else None)
