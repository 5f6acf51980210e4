"""The one place where an error becomes a gRPC status."""

from typing import NamedTuple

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
    errors.StoppingError: grpc.StatusCode.UNAVAILABLE,
    # Not UNAVAILABLE, which clients retry: these need an operator.
    tokenwell.ModelUnavailableError: grpc.StatusCode.FAILED_PRECONDITION,
    tokenwell.DamagedModelError: grpc.StatusCode.DATA_LOSS,
}

# A status travels in headers. If they are too long, the caller sees RESOURCE_EXHAUSTED instead.
_MAX_MESSAGE_BYTES = 1500


class Status(NamedTuple):
    """It serves as a `grpc.Status`."""

    code: grpc.StatusCode
    details: str
    request_id: str
    detail: pb.ErrorDetail | None = None

    @property
    def trailing_metadata(self) -> tuple[tuple[str, str | bytes], ...]:
        status = status_pb2.Status(code=self.code.value[0], message=self.details)
        if self.detail:
            status.details.add().Pack(self.detail)
        return (*rpc_status.to_status(status).trailing_metadata, (REQUEST_ID, self.request_id))


def status_of(error: Exception, request_id: str) -> Status:
    code = next((code for kind, code in _CODES.items() if isinstance(error, kind)), None)
    if code is None:
        code = grpc.StatusCode.INTERNAL
        message = f"the server hit a bug. Its log has the details, under the id {request_id}."
    else:
        message = str(error).encode(errors="replace")[:_MAX_MESSAGE_BYTES].decode(errors="ignore")
    return Status(code, message, request_id, _detail(error))


def _detail(error: Exception) -> pb.ErrorDetail | None:
    if isinstance(error, errors.OverloadedError):
        return pb.ErrorDetail(overloaded=True)
    if not isinstance(error, tokenwell.TokenwellError) or not error.field:
        return None
    excess = min(error.excess, 2**32 - 1) if isinstance(error, tokenwell.OverBudgetError) else 0
    return pb.ErrorDetail(field=error.field, index=error.index or 0, excess_tokens=excess)
