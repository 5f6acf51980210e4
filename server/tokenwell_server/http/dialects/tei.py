"""text-embeddings-inference's /tokenize and /decode."""

import re
from collections.abc import Iterator
from typing import Any

from tokenwell import Tokenizer
from tokenwell.text import to_utf8
from tokenwell.tokenization import to_bytes
from tokenwell_client.v1 import tokenizer_pb2 as pb
from tokenwell_server.http import failures
from tokenwell_server.http.bodies import Fields, expect, ids
from tokenwell_server.http.dialects import calls
from tokenwell_server.rpc.call import Call
from tokenwell_server.rpc.servicer import Servicer
from tokenwell_server.rpc.status import Status

_ERROR_TYPES = {429: "Overloaded", 500: "Backend", 503: "Unhealthy"}


def tokenize(servicer: Servicer, body: Fields, call: Call) -> object:
    body.refuse("prompt_name")
    model, wraps = calls.model_of(body), body.get("add_special_tokens", True)
    if isinstance(inputs := body["inputs"], list):
        texts = [expect(text, str, f"inputs[{index}]") for index, text in enumerate(inputs)]
    else:
        texts = [expect(inputs, str, "inputs")]
    tokenizer, _ = servicer.model(model, call)
    # In characters, since its offsets are in bytes but never inside a character.
    places = {"offset_unit": pb.OFFSET_UNIT_CHAR, "trim_offsets": tokenizer.trims_offsets}
    encodings = calls.encode(servicer, call, model, texts, True, add_special_tokens=wraps, **places)
    return [_tokens(tokenizer, *pair, wraps) for pair in zip(texts, encodings, strict=True)]


def decode(servicer: Servicer, body: Fields, call: Call) -> object:
    model, given = calls.model_of(body), expect(body["ids"], list, "ids")
    tokenizer, _ = servicer.model(model, call)
    if given and isinstance(given[0], list):
        sequences = [ids(item, f"ids[{index}]") for index, item in call.paced(enumerate(given))]
    else:
        sequences = [ids(given, "ids")]
    if body.get("skip_special_tokens", True):
        special = set(tokenizer.special_tokens.values())
        sequences = [[id for id in sequence if id not in special] for sequence in sequences]
    return calls.decode(servicer, call, model, sequences)


def describe(status: Status) -> dict[str, Any]:
    kind = _ERROR_TYPES.get(failures.http_status(status), "Validation")
    message = re.sub(r"^texts(?=\[)", "inputs", re.sub(r"^sequences(?=\[)", "ids", status.details))
    return {"error": message, "error_type": kind}


def _tokens(
    tokenizer: Tokenizer, text: str, encoding: pb.Encoding, wraps: bool
) -> Iterator[dict[str, object]]:
    """It calls special only what was put around the text, and not what was found in it."""
    data = to_utf8(text)
    starts, stops = to_bytes(data.decode(), encoding.starts, encoding.ends)
    before, after = tokenizer.added_ids if wraps else ((), ())
    own = range(len(before), len(encoding.ids) - len(after))
    for place, (id, start, stop) in enumerate(zip(encoding.ids, starts, stops, strict=True)):
        if place in own:
            source = data[start:stop].decode()
            yield {"id": id, "text": source, "special": False, "start": start, "stop": stop}
        else:
            [name] = tokenizer.token_names([id])
            yield {"id": id, "text": name, "special": True, "start": None, "stop": None}
