"""The one place where an error becomes a gRPC status."""

import logging

import grpc
from google.rpc import status_pb2  # type: ignore[import-untyped]
from grpc_status import rpc_status

import tokenwell
from tokenwell_client.v1 import tokenizer_pb2 as pb
from tokenwell_server.registry import StillLoadingError

_CODES = {
    tokenwell.InvalidInputError: grpc.StatusCode.INVALID_ARGUMENT,
    tokenwell.LimitError: grpc.StatusCode.RESOURCE_EXHAUSTED,
    tokenwell.UnknownModelError: grpc.StatusCode.NOT_FOUND,
    tokenwell.ModelExistsError: grpc.StatusCode.ALREADY_EXISTS,
    StillLoadingError: grpc.StatusCode.UNAVAILABLE,
    # Not UNAVAILABLE, which clients retry: these need an operator.
    tokenwell.ModelUnavailableError: grpc.StatusCode.FAILED_PRECONDITION,
    tokenwell.DamagedModelError: grpc.StatusCode.DATA_LOSS,
}

# A status travels in headers. If they are too long, the caller sees RESOURCE_EXHAUSTED instead.
_MAX_MESSAGE_BYTES = 1500

_log = logging.getLogger(__name__)


def status_of(error: Exception) -> grpc.Status:
    code = next((code for kind, code in _CODES.items() if isinstance(error, kind)), None)
    if code is None or not isinstance(error, tokenwell.TokenwellError):
        _log.error("a call hit a bug", exc_info=error)
        return _status(grpc.StatusCode.INTERNAL, "the server hit a bug. Its log has the details.")
    item = pb.ErrorDetail(field=error.field, index=error.index or 0) if error.field else None
    if item and isinstance(error, tokenwell.OverBudgetError):
        item.excess_tokens = min(error.excess, 2**32 - 1)
    return _status(code, str(error), item)


def _status(code: grpc.StatusCode, message: str, item: pb.ErrorDetail | None = None) -> grpc.Status:
    message = message.encode(errors="replace")[:_MAX_MESSAGE_BYTES].decode(errors="ignore")
    status = status_pb2.Status(code=code.value[0], message=message)
    if item is not None:
        status.details.add().Pack(item)
    return rpc_status.to_status(status)
