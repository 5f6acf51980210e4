"""A failed call, as an exception that says what kind of failure it was."""

from collections.abc import Iterable
from typing import Self, cast

import grpc
from google.protobuf.any_pb2 import Any
from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet

from tokenwell_client.v1 import tokenizer_pb2 as pb


class TokenwellError(Exception):
    """The base class. Where one item of a batch is at fault, `field` and `index` say which."""

    code = grpc.StatusCode.UNKNOWN
    field: str | None = None
    index: int | None = None

    def at(self, field: str, index: int) -> Self:
        self.field, self.index = field, index
        return self

    def shift(self, by: int) -> None:
        """Renumbers the item, from its place in one request to its place in the caller's batch."""
        if self.index is not None:
            old, new = f"{self.field}[{self.index}]", f"{self.field}[{self.index + by}]"
            self.args = (str(self).replace(old, new, 1),)
            self.index += by


class InvalidInputError(TokenwellError, ValueError):
    """A text, an id or an option that cannot be used."""

    code = grpc.StatusCode.INVALID_ARGUMENT


class OverBudgetError(InvalidInputError):
    """What has to be kept is `excess` tokens over the budget."""

    excess = 0


class LimitError(TokenwellError):
    """The call is over one of the limits that `get_server_info` gives."""

    code = grpc.StatusCode.RESOURCE_EXHAUSTED


class UnknownModelError(TokenwellError, LookupError):
    """No model has this name."""

    code = grpc.StatusCode.NOT_FOUND


class ModelExistsError(TokenwellError):
    """Another model has this name."""

    code = grpc.StatusCode.ALREADY_EXISTS


class ModelUnavailableError(TokenwellError):
    """The server cannot fetch, read or store the model, or has it with another fingerprint."""

    code = grpc.StatusCode.FAILED_PRECONDITION


class DamagedModelError(TokenwellError):
    """The server's file of the model is damaged."""

    code = grpc.StatusCode.DATA_LOSS


class UnavailableError(TokenwellError, ConnectionError):
    """No server answered, even after retries."""

    code = grpc.StatusCode.UNAVAILABLE


class DeadlineError(TokenwellError, TimeoutError):
    """The timeout passed."""

    code = grpc.StatusCode.DEADLINE_EXCEEDED


_BY_CODE = {kind.code: kind for kind in TokenwellError.__subclasses__()}

# The number of `details` in google.rpc.Status. Reading it by number spares callers a dependency.
_DETAILS_FIELD = 3


def typed(failure: grpc.RpcError, address: str) -> TokenwellError:
    code, message = failure.code(), failure.details() or failure.code().name
    if code is UnavailableError.code:
        message = f"{address} is unavailable. Is `tokenwell serve` up and ready there? ({message})"
    elif code is DeadlineError.code:
        message = f"{address} did not answer in time. If it is up, raise `timeout` or send less."
    error, item = _BY_CODE.get(code, TokenwellError)(message), _detail(failure)
    if item.excess_tokens:
        error = OverBudgetError(message)
        error.excess = item.excess_tokens
    error.code = code
    return error.at(item.field, item.index) if item.field else error


def _detail(failure: grpc.RpcError) -> pb.ErrorDetail:
    """Empty if the status has none."""
    item = pb.ErrorDetail()
    metadata = dict(iter(cast("Iterable[tuple[str, bytes]]", failure.trailing_metadata() or ())))
    status = UnknownFieldSet(Empty.FromString(metadata.get("grpc-status-details-bin", b"")))
    for field in (status[place] for place in range(len(status))):
        if field.field_number == _DETAILS_FIELD:
            Any.FromString(field.data).Unpack(item)
    return item
