"""The two calls that every dialect is made of."""

from collections.abc import Iterable, Sequence
from typing import Any

from tokenwell.text import to_utf8
from tokenwell_client.v1 import tokenizer_pb2 as pb
from tokenwell_server.http.bodies import Fields
from tokenwell_server.rpc import wire
from tokenwell_server.rpc.call import Call
from tokenwell_server.rpc.servicer import Servicer
from tokenwell_server.rpc.status import Status


def model_of(body: Fields) -> str:
    """Empty is the default."""
    return to_utf8(body.get("model", "")).decode()


def message_of(status: Status) -> str:
    """For a request with one item, whose caller knows nothing of our batches."""
    return status.details.removeprefix(f"{status.detail.field}[0]: " if status.detail else "")


def encode(
    servicer: Servicer, call: Call, model: str, texts: Iterable[str], allow: bool, **options: Any
) -> Sequence[pb.Encoding]:
    request = wire.twin(pb.EncodeRequest.DESCRIPTOR)(
        model=model,
        texts=map(to_utf8, texts),
        special={"mode": pb.SPECIAL_MODE_ALLOW if allow else pb.SPECIAL_MODE_TEXT},
        **options,
    )
    response: pb.EncodeResponse = wire.untwinned(servicer.encode(request, call))
    return response.encodings


def decode(servicer: Servicer, call: Call, model: str, sequences: Iterable[list[int]]) -> list[str]:
    request = pb.DecodeRequest(model=model)
    for ids in call.paced(sequences):
        request.sequences.add(ids=ids)
    return list(servicer.decode(request, call).texts)
