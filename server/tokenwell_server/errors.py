"""What the server raises on purpose, beyond the library's errors."""

from typing import Literal, Self, TypeAlias

from tokenwell import LimitError, TokenwellError

Shortage: TypeAlias = Literal["calls", "large_calls", "bytes", "uploads", "streams", "trains"]


class StartError(TokenwellError):
    """The server cannot start as it was told to."""


class StillLoadingError(TokenwellError):
    """The model is on its way, and the call is worth trying again."""


class StoppingError(TokenwellError):
    """The worker takes no more calls."""


class OverloadedError(LimitError):
    """A sound call that there is no room for now."""

    def __init__(self, message: str, shortage: Shortage) -> None:
        super().__init__(message)
        self.shortage = shortage

    def at(self, field: str, index: int) -> Self:
        """It is no item's fault, whichever was being worked on."""
        return self


class UnknownCallerError(TokenwellError):
    """The call has no token, or one that is not in the token file."""


class NotAllowedError(TokenwellError):
    """The caller lacks the right to this RPC."""


class TrainKilledError(TokenwellError):
    """A Train's process ended before its work did."""
