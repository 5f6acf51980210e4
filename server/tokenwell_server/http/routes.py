"""Gives each unary RPC in the proto its JSON route, and adds the routes of other servers."""

import sys
from collections.abc import Callable, Collection, Iterator
from difflib import get_close_matches
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import Message

from tokenwell.errors import quote
from tokenwell_server.admission.lanes import Lanes
from tokenwell_server.admission.uploads import Uploads
from tokenwell_server.http import bodies, failures, reading, writing
from tokenwell_server.http.dialects import llamacpp, tei, vllm
from tokenwell_server.rpc import wire
from tokenwell_server.rpc.call import Call
from tokenwell_server.rpc.context import Context
from tokenwell_server.rpc.door import Route
from tokenwell_server.rpc.routes import SERVICE
from tokenwell_server.rpc.servicer import Servicer
from tokenwell_server.settings import Limits

_Read: TypeAlias = Callable[[dict[str, Any], Call], Any]
_Handle: TypeAlias = Callable[[Any, Call], object]


class Endpoint(NamedTuple):
    route: Route
    describe_error: failures.Describe = failures.describe


def json_routes(
    servicer: Servicer, lanes: Lanes, uploads: Uploads, limits: Limits
) -> dict[str, Endpoint]:
    """By path."""

    def route(rpc: str, read: _Read, handle: _Handle) -> Route:
        lane = lanes.trains if rpc == "Train" else lanes.unary
        # A Train has stored its model by then, and the bound on a vocabulary is one on its reply.
        max_reply = sys.maxsize if rpc == "Train" else limits.max_decoded_bytes
        return Route(rpc, lane, partial(_answer, uploads, max_reply, read, handle), False)

    found = {}
    for method in SERVICE.methods:
        if handle := _handler(servicer, method):
            read = partial(reading.to_message, method.input_type)
            found[f"/v1/{method.name}"] = Endpoint(route(method.name, read, handle))
    for path, rpc, translate, describe in (
        ("/vllm/tokenize", "Encode", vllm.tokenize, vllm.describe),
        ("/vllm/detokenize", "Decode", vllm.detokenize, vllm.describe),
        ("/llamacpp/tokenize", "Encode", llamacpp.tokenize, llamacpp.describe),
        ("/llamacpp/detokenize", "Decode", llamacpp.detokenize, llamacpp.describe),
        ("/tei/tokenize", "Encode", tei.tokenize, tei.describe),
        ("/tei/decode", "Decode", tei.decode, tei.describe),
    ):
        handle = partial(translate, servicer)
        found[path] = Endpoint(route(rpc, lambda body, _: bodies.Fields(body), handle), describe)
    return found


def simplified(path: str) -> str:
    """
    >>> {simplified(path) for path in ("/v1/CountChat", "/v1/count_chat", "/v1/count-chat/")}
    {'/v1/countchat'}
    """
    return path.lower().replace("_", "").replace("-", "").rstrip("/")


def why_unknown(path: str, known: Collection[str]) -> str:
    if simplified(path) in (simplified(f"/v1/{method.name}") for method in SERVICE.methods):
        return f"{quote(path)} is a stream, which only gRPC has. Send batches to its unary form."
    near = get_close_matches(path[:100], known, 3)
    hint = f"Did you mean {' or '.join(near)}?" if near else "Calls go to paths such as /v1/Count."
    return f"there is nothing at {quote(path)}. {hint}"


def _handler(servicer: Servicer, method: MethodDescriptor) -> _Handle | None:
    if method.name == "Train":
        return partial(_train, servicer)
    return None if method.client_streaming else servicer.handler_of(method.name)


def _train(servicer: Servicer, request: Any, call: Call) -> Message:
    """The whole corpus in one request, and the result alone in reply."""
    call.rest()  # The work is another process's, under limits of its own.
    for response in servicer.train(iter([request]), call):
        call.require_wanted()
        result = response.result
    call.begin_work()
    return result


def _answer(
    uploads: Uploads,
    max_reply_bytes: int,
    read: _Read,
    handle: _Handle,
    call: Call,
    requests: Iterator[bytes],
    context: Context,
) -> bytes:
    with call.running(context):
        reply = handle(_opened(read, uploads.read(requests, context), call), call)
        if isinstance(reply, Message):
            reply = wire.untwinned(reply)
        data = writing.to_json(reply, call, max_reply_bytes)
        call.end_request(len(data))
        return data


def _opened(read: _Read, body: bytes, call: Call) -> Any:
    """Unlike protobuf, JSON is slow enough to parse that it waits its turn."""
    call.begin_request(len(body))
    call.begin_work()
    request = read(bodies.parse(body, call), call)
    call.end_work()
    return request
