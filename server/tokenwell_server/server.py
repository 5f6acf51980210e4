"""Puts the parts together, and starts and stops them in order."""

import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from tokenwell_server import ports
from tokenwell_server.http import HttpServer
from tokenwell_server.metrics import Metrics
from tokenwell_server.registry import Registry
from tokenwell_server.rpc import wire
from tokenwell_server.rpc.routes import SERVICE, Routes
from tokenwell_server.rpc.servicer import Servicer
from tokenwell_server.settings import Settings

_GRACE_SECONDS = 10.0
_HEALTH_AND_REFLECTION_THREADS = 16


class Server:
    """Holds its two ports from the moment that it is made. A port of 0 picks a free one."""

    def __init__(self, settings: Settings) -> None:
        self.models = Registry(settings)
        self._serving = False
        metrics = Metrics(self.models)
        routes = Routes(Servicer(self.models, settings.limits), metrics, settings.limits)
        self._health = health.HealthServicer()
        pool = ThreadPoolExecutor(_HEALTH_AND_REFLECTION_THREADS, "tokenwell-health")
        self._grpc = grpc.server(pool, options=_grpc_options(settings))
        routes.add_to(self._grpc)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._grpc)
        names = [SERVICE.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME]
        reflection.enable_server_reflection(names, self._grpc)

        listener = ports.listen(settings.host, settings.http_port, "--http-port")
        try:
            self.port = self._bind(settings.host, settings.port)
        except ports.PortError:
            listener.close()
            raise
        self.http_port: int = listener.getsockname()[1]
        self._http = HttpServer(listener, metrics, lambda: self._serving)

    def start(self) -> None:
        self._health.set(SERVICE.full_name, health_pb2.HealthCheckResponse.SERVING)
        self._grpc.start()
        self._serving = True
        threading.Thread(target=self._http.serve_forever, args=[0.1], daemon=True).start()

    def stop(self) -> None:
        """Takes no new calls, and gives those in flight some time to end."""
        self._serving = False
        self._health.enter_graceful_shutdown()
        self._grpc.stop(_GRACE_SECONDS).wait()
        self._http.shutdown()
        self._http.server_close()

    def _bind(self, host: str, port: int) -> int:
        ports.listen(host, port, "--port").close()  # gRPC does not say why it cannot bind.
        try:
            return self._grpc.add_insecure_port(ports.address(host, port))
        except RuntimeError:
            raise ports.refusal(host, port, "--port", "gRPC cannot bind it") from None


def _grpc_options(settings: Settings) -> list[tuple[str, int]]:
    return [
        # By default a second server shares a taken port, in silence.
        ("grpc.so_reuseport", 0),
        (
            "grpc.max_receive_message_length",
            wire.transport_limit(settings.limits.max_request_bytes),
        ),
        # By default the server hangs up on clients that ping as often as ours does.
        ("grpc.http2.min_ping_interval_without_data_ms", 10_000),
        ("grpc.keepalive_permit_without_calls", 1),
        # A caller that vanished would otherwise hold its stream's slot for two hours.
        ("grpc.keepalive_time_ms", 60_000),
    ]
