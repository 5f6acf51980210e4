"""llama.cpp's /tokenize and /detokenize."""

from array import array
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from tokenwell import Tokenizer
from tokenwell_server.http import failures
from tokenwell_server.http.bodies import Fields, expect, ids, whole_number
from tokenwell_server.http.dialects import calls
from tokenwell_server.rpc.call import Call
from tokenwell_server.rpc.servicer import Servicer
from tokenwell_server.rpc.status import Status

_ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    429: "unavailable_error",
    500: "server_error",
    503: "unavailable_error",
}


def tokenize(servicer: Servicer, body: Fields, call: Call) -> object:
    model, with_pieces = calls.model_of(body), body.get("with_pieces", False)
    tokenizer, _ = servicer.model(model, call)
    content = body["content"] if "content" in body else []  # noqa: SIM401
    parts = content if isinstance(content, list) else [expect(content, str, "content")]
    texts = [part for part in parts if isinstance(part, str)]
    encodings = iter(calls.encode(servicer, call, model, texts, body.get("parse_special", True)))
    tokens, wraps = array("I"), body.get("add_special", False)
    for index, part in enumerate(call.paced(parts)):
        if isinstance(part, str):  # As there, only a first text gets a BOS and an EOS.
            before, after = tokenizer.added_ids if wraps and not index else ((), ())
            tokens.extend(chain(before, next(encodings).ids, after))
        else:
            tokens.append(whole_number(part, f"content[{index}]"))
    return {"tokens": _with_pieces(tokenizer, tokens) if with_pieces else iter(tokens)}


def detokenize(servicer: Servicer, body: Fields, call: Call) -> object:
    tokens = ids(body.get("tokens", []), "tokens")
    [content] = calls.decode(servicer, call, calls.model_of(body), [tokens])
    return {"content": content}


def describe(status: Status) -> dict[str, Any]:
    error = failures.describe(status)["error"] | {"message": calls.message_of(status)}
    return {"error": error | {"type": _ERROR_TYPES.get(error["code"], "invalid_request_error")}}


def _with_pieces(tokenizer: Tokenizer, tokens: Sequence[int]) -> Iterator[dict[str, object]]:
    """llama.cpp's piece is what a token adds in the middle of a text."""
    decoder = tokenizer.stream_decoder()
    decoder.bytes_of(tokens[:1])  # Some decoders drop the space before the first token.
    for id in tokens:
        data = decoder.bytes_of([id])
        try:
            piece: object = data.decode()
        except UnicodeDecodeError:
            piece = list(data)
        yield {"id": id, "piece": piece}
