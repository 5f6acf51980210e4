"""Lets a call in or turns it away, by its headers alone and before its request is read.

This runs on the one thread on which gRPC accepts calls, so nothing here may wait.
"""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import grpc

from tokenwell import TokenwellError
from tokenwell_server.access.tokens import Guard
from tokenwell_server.admission.lanes import Lane
from tokenwell_server.admission.large import LargeCalls, Share
from tokenwell_server.admission.pools import InPlace
from tokenwell_server.metrics.worker import Metrics
from tokenwell_server.rpc.call import Call
from tokenwell_server.rpc.record import Record


class Route(NamedTuple):
    name: str
    lane: Lane
    answer: Callable[[Call, Iterator[bytes], grpc.ServicerContext], bytes | Iterator[bytes]]
    is_stream: bool
    changes_store: bool = False


class Door(grpc.GenericRpcHandler):
    def __init__(
        self, routes: Mapping[str, Route], guard: Guard, large: LargeCalls, metrics: Metrics
    ) -> None:
        self._routes = routes
        self._guard = guard
        self._large = large
        self._metrics = metrics
        self._in_place = InPlace()

    def service(self, details: grpc.HandlerCallDetails) -> "grpc.RpcMethodHandler[Any, Any] | None":
        if not (route := self._routes.get(details.method)):
            return None
        headers: Any = details.invocation_metadata
        record = Record(route.name, route.changes_store, headers, self._metrics)
        try:
            caller = self._guard.identify([v for name, v in headers if name == "authorization"])
            record.caller = caller.name
            if route.changes_store:
                self._guard.require_right_to_train(caller)
            call = Call(record, route.lane.enter(), Share(self._large), route.is_stream)
        except TokenwellError as refusal:
            return _handler(partial(_refuse, record, refusal.with_traceback(None)), self._in_place)
        return _handler(partial(route.answer, call), route.lane.pool, route.is_stream)


def _refuse(record: Record, refusal: Exception, _: object, context: grpc.ServicerContext) -> None:
    context.abort_with_status(record.failed(refusal, context))


def _handler(
    answer: Any, pool: ThreadPoolExecutor, is_stream: bool = False
) -> "grpc.RpcMethodHandler[Any, Any]":
    """A unary call is taken as a stream of one request, which is the same on the wire.

    Otherwise gRPC would read the whole request before any of this code ran.
    """
    answer.experimental_thread_pool = pool
    if is_stream:
        return grpc.stream_stream_rpc_method_handler(answer)
    return grpc.stream_unary_rpc_method_handler(answer)
