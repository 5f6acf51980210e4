"""Lets a call in or turns it away, by its headers alone and before its request is read.

This runs on the threads that accept calls, one for gRPC and one for HTTP, so nothing here may wait.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import grpc

from tokenwell import TokenwellError
from tokenwell_server.access.tokens import Guard
from tokenwell_server.admission.lanes import Lane
from tokenwell_server.admission.large import LargeCalls, Share
from tokenwell_server.admission.pools import InPlace
from tokenwell_server.metrics.worker import Metrics
from tokenwell_server.rpc.call import Call
from tokenwell_server.rpc.context import Context
from tokenwell_server.rpc.record import Record

Answer: TypeAlias = Callable[[Iterator[bytes], Context], Any]


class Route(NamedTuple):
    name: str
    lane: Lane
    answer: Callable[[Call, Iterator[bytes], Context], bytes | Iterator[bytes]]
    is_stream: bool

    @property
    def changes_store(self) -> bool:
        return self.name in ("Train", "ShrinkModel", "DeleteModel")


class Door:
    def __init__(self, guard: Guard, large: LargeCalls, metrics: Metrics) -> None:
        self._guard = guard
        self._large = large
        self._metrics = metrics
        self._in_place = InPlace()

    def admit(
        self,
        route: Route,
        headers: Sequence[tuple[str, str]],
        screen: Callable[[], None] | None = None,
    ) -> tuple[Answer, ThreadPoolExecutor]:
        """Gives what answers or refuses the call, and where to run that.

        `screen` raises if the transport has a reason of its own to refuse.
        """
        record = Record(route.name, route.changes_store, headers, self._metrics)
        try:
            if screen:
                screen()
            caller = self._guard.identify([v for name, v in headers if name == "authorization"])
            record.caller = caller.name
            if route.changes_store:
                self._guard.require_right_to_train(caller)
            call = Call(record, route.lane.enter(), Share(self._large), route.is_stream)
        except TokenwellError as refusal:
            return partial(_refuse, record, refusal.with_traceback(None)), self._in_place
        return partial(route.answer, call), route.lane.pool


class GrpcHandler(grpc.GenericRpcHandler):
    def __init__(self, routes: Mapping[str, Route], door: Door) -> None:
        self._routes = routes
        self._door = door

    def service(self, details: grpc.HandlerCallDetails) -> "grpc.RpcMethodHandler[Any, Any] | None":
        """A unary call is taken as a stream of one request, which is the same on the wire.

        Otherwise gRPC would read the whole request before any of this code ran.
        """
        if not (route := self._routes.get(details.method)):
            return None
        headers: Any = details.invocation_metadata
        answer: Any
        answer, pool = self._door.admit(route, headers)
        answer.experimental_thread_pool = pool
        if route.is_stream and not isinstance(pool, InPlace):
            return grpc.stream_stream_rpc_method_handler(answer)
        return grpc.stream_unary_rpc_method_handler(answer)


def _refuse(record: Record, refusal: Exception, _: object, context: Context) -> None:
    context.abort_with_status(record.failed(refusal, context))
