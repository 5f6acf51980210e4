"""Gives each RPC in the proto its handler and its lane, and the same parsing and accounts."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeAlias

from google.protobuf.message import Message
from grpc_health.v1 import health
from grpc_reflection.v1alpha import reflection, reflection_pb2

from tokenwell_client.v1 import tokenizer_pb2 as pb
from tokenwell_server.admission.lanes import Lanes
from tokenwell_server.admission.uploads import Uploads
from tokenwell_server.rpc import wire
from tokenwell_server.rpc.call import Call
from tokenwell_server.rpc.context import Context
from tokenwell_server.rpc.door import Route
from tokenwell_server.rpc.servicer import Servicer
from tokenwell_server.settings import MB, Limits

SERVICE = pb.DESCRIPTOR.services_by_name["TokenizerService"]

_Parse: TypeAlias = Callable[[bytes], Message]
_Stream: TypeAlias = Callable[[Iterator[Any], Call], Iterator[Message]]


def routes(servicer: Servicer, lanes: Lanes, uploads: Uploads, limits: Limits) -> dict[str, Route]:
    """By path. Health is not among them: it needs no token, and must never wait behind them."""
    found = {f"/{reflection.SERVICE_NAME}/ServerReflectionInfo": _reflection(lanes)}
    for method in SERVICE.methods:
        name = method.name
        handle = servicer.handler_of(name)
        parse = wire.parser(method.input_type, limits.max_request_bytes)
        if name == "Train":
            route = Route(name, lanes.trains, partial(_job, parse, handle), True)
        elif method.client_streaming:
            route = Route(name, lanes.streams, partial(_stream, parse, handle), True)
        else:
            route = Route(name, lanes.unary, partial(_unary, uploads, parse, handle), False)
        found[f"/{SERVICE.full_name}/{name}"] = route
    return found


def _reflection(lanes: Lanes) -> Route:
    names = [SERVICE.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME]
    handle: Any = reflection.ReflectionServicer(names).ServerReflectionInfo
    request: Any = reflection_pb2.ServerReflectionRequest.DESCRIPTOR
    parse = wire.parser(request, MB)
    return Route("ServerReflectionInfo", lanes.reflection, partial(_stream, parse, handle), True)


def _unary(
    uploads: Uploads,
    parse: _Parse,
    handle: Callable[[Message, Call], Message],
    call: Call,
    requests: Iterator[bytes],
    context: Context,
) -> bytes:
    with call.running(context):
        return _packed(call, handle(_opened(call, parse, uploads.read(requests, context)), call))


def _stream(
    parse: _Parse,
    handle: _Stream,
    call: Call,
    requests: Iterator[bytes],
    context: Context,
) -> Iterator[bytes]:
    """No variable here names a message, or an idle stream would keep its last one in memory."""
    with call.running(context):
        opened = map(partial(_opened, call, parse), iter(partial(_next, call, requests), None))
        yield from map(partial(_packed, call), handle(opened, call))


def _job(
    parse: _Parse,
    handle: _Stream,
    call: Call,
    requests: Iterator[bytes],
    context: Context,
) -> Iterator[bytes]:
    """Its work is another process's, under limits of its own, so it takes no turns here."""
    with call.running(context):
        for response in handle(map(parse, iter(partial(_next, call, requests), None)), call):
            yield response.SerializeToString()


def _next(call: Call, requests: Iterator[bytes]) -> bytes | None:
    """gRPC ends a cancelled stream like a finished one, and marks it cancelled a moment later.

    Reading once more lets that moment pass, so that the call is not taken for a success.
    """
    call.rest()
    request = next(requests, None)
    return next(requests, None) if request is None else request


def _opened(call: Call, parse: _Parse, request: bytes) -> Message:
    call.begin_request(len(request))
    return parse(request)


def _packed(call: Call, response: Message) -> bytes:
    data = response.SerializeToString()
    call.end_request(len(data))
    return data
