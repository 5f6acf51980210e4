"""Gives each RPC in the proto its handler, and the same parsing, metrics and errors."""

import re
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import grpc
from google.protobuf.message import Message

from tokenwell import LimitError
from tokenwell_client.v1 import tokenizer_pb2 as pb
from tokenwell_server.metrics import Metrics
from tokenwell_server.rpc import wire
from tokenwell_server.rpc.call import Call
from tokenwell_server.rpc.servicer import Servicer
from tokenwell_server.settings import Limits

SERVICE = pb.DESCRIPTOR.services_by_name["TokenizerService"]

_UNARY_THREADS = 32
_REFUSING_THREADS = 4


class _Slots:
    """Caps a kind of stream. Each holds a thread while it is open, so they have their own."""

    def __init__(self, what: str, count: int) -> None:
        self.pool = ThreadPoolExecutor(count + _REFUSING_THREADS, f"tokenwell-{what}")
        self._free = threading.Semaphore(count)
        self._refusal = f"{count} {what} are open, which is the limit. Try again when one ends."

    @contextmanager
    def take(self) -> Iterator[None]:
        if not self._free.acquire(blocking=False):
            raise LimitError(self._refusal)
        try:
            yield
        finally:
            self._free.release()


class Routes:
    def __init__(self, servicer: Servicer, metrics: Metrics, limits: Limits) -> None:
        self._metrics = metrics
        self._unary_pool = ThreadPoolExecutor(_UNARY_THREADS, "tokenwell-unary")
        streams, trains = _Slots("streams", limits.max_streams), _Slots("trains", limits.max_trains)

        self._handlers = {}
        for method in SERVICE.methods:
            handle = getattr(servicer, re.sub(r"\B([A-Z])", r"_\1", method.name).lower())
            parse = wire.parser(method.input_type, limits.max_request_bytes)
            if method.client_streaming:
                slots = trains if method.name == "Train" else streams
                self._handlers[method.name] = self._stream(method.name, handle, parse, slots)
            else:
                self._handlers[method.name] = self._unary(method.name, handle, parse)

    def add_to(self, server: grpc.Server) -> None:
        service = grpc.method_handlers_generic_handler(SERVICE.full_name, self._handlers)
        server.add_generic_rpc_handlers([service])

    def _unary(
        self,
        name: str,
        handle: Callable[[Message, Call], Message],
        parse: Callable[[bytes], Message],
    ) -> "grpc.RpcMethodHandler[Any, Any]":
        def behaviour(data: bytes, context: grpc.ServicerContext) -> bytes:
            call = Call(name, context, self._metrics)
            with call.running():
                return handle(parse(data), call).SerializeToString()

        behaviour.experimental_thread_pool = self._unary_pool  # type: ignore[attr-defined]
        return grpc.unary_unary_rpc_method_handler(behaviour)

    def _stream(
        self,
        name: str,
        handle: Callable[[Iterator[Message], Call], Iterator[Message]],
        parse: Callable[[bytes], Message],
        slots: _Slots,
    ) -> "grpc.RpcMethodHandler[Any, Any]":
        def behaviour(data: Iterator[bytes], context: grpc.ServicerContext) -> Iterator[bytes]:
            call = Call(name, context, self._metrics)
            with call.running(), slots.take():
                for response in handle(map(parse, _to_the_true_end(data)), call):
                    yield response.SerializeToString()

        behaviour.experimental_thread_pool = slots.pool  # type: ignore[attr-defined]
        return grpc.stream_stream_rpc_method_handler(behaviour)


def _to_the_true_end(requests: Iterator[bytes]) -> Iterator[bytes]:
    """gRPC ends a cancelled stream like a finished one, and marks it cancelled a moment later.

    Reading once more lets that moment pass, so that the call is not taken for a success.
    """
    yield from requests
    next(requests, None)
