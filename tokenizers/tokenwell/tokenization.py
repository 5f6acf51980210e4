"""A text's tokens with their content and their places."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

from tokenwell.checkpoints import checkpoint
from tokenwell.errors import require_one_of

Unit: TypeAlias = Literal["byte", "char", "utf16"]

_CONTINUATIONS = bytes(range(0x80, 0xC0))
_FOUR_BYTE_LEADS = bytes(range(0xF0, 0x100))
_TOKENS_BETWEEN_CHECKPOINTS = 5000


@dataclass(frozen=True)
class Tokenization:
    ids: list[int]

    token_bytes: list[bytes]
    """The text that each token stands for. One may hold only part of a character."""

    pieces: list[str]
    """What the split made of the text. A piece is one token or several."""

    offsets: list[tuple[int, int]]
    """Where each token starts and ends in the text, half-open."""


def offsets(token_bytes: Sequence[bytes], unit: Unit) -> list[tuple[int, int]]:
    """In characters and UTF-16 units, a span widens to the whole characters that it touches.

    >>> offsets([b"a", b"\\xf0\\x9f", b"\\xa6\\x89b"], "char")
    [(0, 1), (1, 2), (1, 3)]
    """
    require_one_of("unit", unit, get_args(Unit))
    spans = []
    end = last_width = 0
    for place, token in enumerate(token_bytes):
        if place % _TOKENS_BETWEEN_CHECKPOINTS == 0:
            checkpoint()
        start = end
        if unit == "byte":
            end += len(token)
        else:
            if token[0] in _CONTINUATIONS:
                start -= last_width
            # A character belongs in full to the token that has its first byte.
            if leads := token.translate(None, _CONTINUATIONS):
                end, last_width = end + len(leads), 1
                if unit == "utf16":
                    end += len(leads) - len(leads.translate(None, _FOUR_BYTE_LEADS))
                    last_width += leads[-1] in _FOUR_BYTE_LEADS
        spans.append((start, end))
    return spans
