"""The one place where an error becomes a gRPC status."""

from typing import NamedTuple, cast

import grpc
from google.rpc import status_pb2  # type: ignore[import-untyped]
from grpc_status import rpc_status

import tokenwell
from tokenwell_client.v1 import tokenizer_pb2 as pb
from tokenwell_server import errors

REQUEST_ID = "x-request-id"

_CODES = {
    tokenwell.InvalidInputError: grpc.StatusCode.INVALID_ARGUMENT,
    tokenwell.LimitError: grpc.StatusCode.RESOURCE_EXHAUSTED,
    tokenwell.UnknownModelError: grpc.StatusCode.NOT_FOUND,
    tokenwell.ModelExistsError: grpc.StatusCode.ALREADY_EXISTS,
    errors.UnknownCallerError: grpc.StatusCode.UNAUTHENTICATED,
    errors.NotAllowedError: grpc.StatusCode.PERMISSION_DENIED,
    errors.TrainKilledError: grpc.StatusCode.ABORTED,
    errors.StillLoadingError: grpc.StatusCode.UNAVAILABLE,
    # Not UNAVAILABLE, which clients retry: these need an operator.
    tokenwell.ModelUnavailableError: grpc.StatusCode.FAILED_PRECONDITION,
    tokenwell.DamagedModelError: grpc.StatusCode.DATA_LOSS,
}

# A status travels in headers. If they are too long, the caller sees RESOURCE_EXHAUSTED instead.
_MAX_MESSAGE_BYTES = 1500


class _Status(NamedTuple):
    code: grpc.StatusCode
    details: str
    trailing_metadata: tuple[tuple[str, str | bytes], ...]


def status_of(error: Exception, request_id: str) -> grpc.Status:
    code = next((code for kind, code in _CODES.items() if isinstance(error, kind)), None)
    if code is None:
        code = grpc.StatusCode.INTERNAL
        message = f"the server hit a bug. Its log has the details, under the id {request_id}."
    else:
        message = str(error).encode(errors="replace")[:_MAX_MESSAGE_BYTES].decode(errors="ignore")
    status = status_pb2.Status(code=code.value[0], message=message)
    if detail := _detail(error):
        status.details.add().Pack(detail)
    trailers = (*rpc_status.to_status(status).trailing_metadata, (REQUEST_ID, request_id))
    return cast("grpc.Status", _Status(code, message, trailers))


def _detail(error: Exception) -> pb.ErrorDetail | None:
    if isinstance(error, errors.OverloadedError):
        return pb.ErrorDetail(overloaded=True)
    if not isinstance(error, tokenwell.TokenwellError) or not error.field:
        return None
    excess = min(error.excess, 2**32 - 1) if isinstance(error, tokenwell.OverBudgetError) else 0
    return pb.ErrorDetail(field=error.field, index=error.index or 0, excess_tokens=excess)
