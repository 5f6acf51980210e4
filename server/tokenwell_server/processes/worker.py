"""One server for both ports, with its own models. It runs as a `Child`."""

import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import grpc

from tokenwell import TokenwellError
from tokenwell_server import ports
from tokenwell_server.access.credentials import Credentials
from tokenwell_server.access.tls import Certificates
from tokenwell_server.access.tokens import Guard
from tokenwell_server.admission import uploads
from tokenwell_server.admission.lanes import Lanes, SlotFiles
from tokenwell_server.admission.large import LargeCalls
from tokenwell_server.http.routes import json_routes
from tokenwell_server.http.server import HttpServer
from tokenwell_server.metrics.totals import Report
from tokenwell_server.metrics.worker import Metrics
from tokenwell_server.processes import child, machine
from tokenwell_server.registry import Registry
from tokenwell_server.rpc import health, wire
from tokenwell_server.rpc.door import Door, GrpcHandler
from tokenwell_server.rpc.routes import routes
from tokenwell_server.rpc.servicer import Servicer
from tokenwell_server.settings import MB, Settings

# A small call needs the GIL five times over. By default it would wait 5 ms for each.
_SWITCH_SECONDS = 0.0002
_MAX_UNSEEN_CALLS = 3000
_NEVER = 2**31 - 1
_GROWTH_WORTH_RETURNING = 32 * MB


class Worker:
    """Serves from the moment that it is made, until SIGTERM."""

    def __init__(
        self, settings: Settings, credentials: Credentials, files: SlotFiles, connections: int
    ) -> None:
        sys.setswitchinterval(_SWITCH_SECONDS)
        limits = settings.limits
        self._settings = settings
        self._models = Registry(settings)
        self._guard = Guard(credentials.tokens, settings.access.anyone_may_train)
        self._certificates = credentials.tls and Certificates(credentials.tls)
        self._large = LargeCalls(limits.max_in_flight_bytes, _turns(settings.workers))
        self._metrics = Metrics(self._models, self._large)
        self._health = health.Health(_uploads(settings, health.THREADS // 4))
        self._load_default_model()
        self._memory_when_idle = machine.resident_bytes()

        servicer, lanes = Servicer(self._models, settings), Lanes(limits, files)
        arriving = _uploads(settings, uploads.MAX_STALLED)
        door = Door(self._guard, self._large, self._metrics)
        handler = GrpcHandler(routes(servicer, lanes, arriving, limits), door)
        pool = ThreadPoolExecutor(health.THREADS, "tokenwell-health")
        self._grpc = grpc.server(pool, [handler], options=_grpc_options(settings))
        self._health.add_to(self._grpc)
        self._bind(settings.host, settings.port)
        self._grpc.start()
        paths = json_routes(servicer, lanes, arriving, limits)
        self._http = HttpServer(connections, paths, door, self._certificates, settings)
        signal.signal(signal.SIGTERM, self._on_sigterm)

    def report(self, credentials: Credentials) -> Report:
        """The supervisor calls it every second, so it does the housekeeping too."""
        self._guard.tokens = credentials.tokens
        if self._certificates and credentials.tls:
            self._certificates.latest = credentials.tls
        self._models.tidy()
        self._return_memory()
        names = frozenset(entry.name for entry in self._models.loaded())
        return Report(self._metrics.collect(), names)

    def _return_memory(self) -> None:
        """After a spell of large calls, and after a flood of calls too quick to count as large."""
        is_idle = self._metrics.calls.none_in_flight()
        has_grown = machine.resident_bytes() > self._memory_when_idle + _GROWTH_WORTH_RETURNING
        if self._large.has_just_emptied() or (is_idle and has_grown):
            machine.return_freed_memory()
            if is_idle:
                self._memory_when_idle = machine.resident_bytes()

    def _load_default_model(self) -> None:
        """A download could hold up a worker's return for long, so that waits for a call."""
        with suppress(TokenwellError):
            if self._models.catalog.is_on_disk(entry := self._models.resolve("")):
                self._models.tokenizer(entry)

    def _bind(self, host: str, port: int) -> None:
        try:
            if self._certificates:
                self._grpc.add_secure_port(ports.address(host, port), self._certificates.for_grpc())
            else:
                self._grpc.add_insecure_port(ports.address(host, port))
        except RuntimeError:
            raise ports.refusal(host, port, "--port", "gRPC cannot bind it") from None

    def _on_sigterm(self, *_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        threading.Thread(target=self._stop, name="tokenwell-stop").start()

    def _stop(self) -> None:
        self._health.report_not_serving()
        time.sleep(self._settings.drain_seconds)
        stopped = self._grpc.stop(self._settings.grace_seconds)
        self._health.end_watches()
        self._http.stop(self._settings.grace_seconds)
        stopped.wait()
        child.leave(0)


def _turns(workers: int) -> int:
    """One connection reaches one worker, so each may use half of the cores for large calls."""
    return max(1, machine.usable_cores() // min(workers, 2))


def _uploads(settings: Settings, max_stalled: int) -> uploads.Uploads:
    return uploads.Uploads(max_stalled, settings.limits.max_in_flight_bytes, machine.resident_bytes)


def _grpc_options(settings: Settings) -> list[tuple[str, int]]:
    return [
        ("grpc.so_reuseport", 1),
        (
            "grpc.max_receive_message_length",
            wire.transport_limit(settings.limits.max_request_bytes),
        ),
        # By default gRPC takes in megabytes of each request before anyone has asked to read it.
        ("grpc.http2.bdp_probe", 0),
        # Calls that come faster than Python can even refuse them wait here. The rest are cancelled.
        ("grpc.server.max_pending_requests", _MAX_UNSEEN_CALLS),
        ("grpc.server.max_pending_requests_hard_limit", _MAX_UNSEEN_CALLS),
        # By default the server hangs up on clients that ping as often as ours does.
        ("grpc.http2.min_ping_interval_without_data_ms", 10_000),
        ("grpc.keepalive_permit_without_calls", 1),
        # A connection stays with its worker, so without this a new worker would get no callers.
        ("grpc.max_connection_age_ms", 1000 * settings.renew_seconds or _NEVER),
        # A caller that vanished would otherwise hold its stream's slot for two hours.
        ("grpc.keepalive_time_ms", 60_000),
    ]
