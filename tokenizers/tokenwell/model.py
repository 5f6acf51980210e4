"""A byte-level BPE model: the data that decides ids, with no code that encodes."""

import hashlib
import json
import sys
from array import array
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeAlias

from tokenwell.errors import DamagedModelError, quote
from tokenwell.split.patterns import PATTERNS

Pair: TypeAlias = tuple[int, int]

MAX_IDS = 2_000_000
"""The kernel packs an id into 21 bits."""


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Checked once, when it is made, so that the engines can trust it."""

    tokens: Sequence[bytes]
    """The bytes of each id. An id that the vocabulary skips, or gives to a special, is empty."""

    merges: "array[int]"
    """Left id, right id and product of each merge, end to end, earliest first.

    A merge's place is its priority. That need not follow the ids, and a part may come later
    than the token that it is a part of.
    """

    split: str
    special_tokens: Mapping[str, int]

    whole_pieces: bool = False
    """Whether a piece that is a token is taken as it stands, even if no merge reaches it."""

    @classmethod
    def from_pairs(cls, pairs: Sequence[Pair], split: str, specials: Sequence[str] = ()) -> Self:
        """Bytes are ids 0 to 255, pair `i` makes id `256 + i`, and special tokens come last."""
        tokens = [bytes([byte]) for byte in range(256)]
        merges = array("I")
        for left, right in pairs:
            merges.extend((left, right, len(tokens)))
            tokens.append(tokens[left] + tokens[right])
        return cls(tokens, merges, split, {s: id for id, s in enumerate(specials, len(tokens))})

    def __post_init__(self) -> None:
        if self.split not in PATTERNS:
            raise DamagedModelError(f"the split {quote(self.split)} is unknown")
        if max(self.vocab_size, len(self.merges) // 3) > MAX_IDS:
            raise DamagedModelError(f"there are over {MAX_IDS:,} ids or merges")
        self._check_tokens()
        self._check_merges()

    def rules(self) -> Iterator[tuple[int, int, int]]:
        """The merges, as (left, right, product)."""
        ids = iter(self.merges)
        return zip(ids, ids, ids, strict=True)

    @cached_property
    def vocab_size(self) -> int:
        return max(len(self.tokens), max(self.special_tokens.values(), default=-1) + 1)

    @cached_property
    def byte_ids(self) -> list[int]:
        return find_byte_ids(self.tokens)

    @cached_property
    def decoded(self) -> list[bytes]:
        """What each id decodes to. Of two special tokens with one id, the first has it."""
        decoded = [*self.tokens, *[b""] * (self.vocab_size - len(self.tokens))]
        for special, id in reversed(list(self.special_tokens.items())):
            decoded[id] = special.encode()
        return decoded

    @cached_property
    def fingerprint(self) -> str:
        """The same for any two models that give the same ids, whatever their names or files."""
        header = {
            "merges": len(self.merges) // 3,
            "pattern": PATTERNS[self.split],
            "special_tokens": dict(self.special_tokens),
            "tokens": len(self.tokens),
            "whole_pieces": self.whole_pieces,
        }
        digest = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
        numbers = array("I", map(len, self.tokens)) + self.merges
        if sys.byteorder == "big":
            numbers.byteswap()
        digest.update(numbers)
        digest.update(b"".join(self.tokens))
        return f"v1:{digest.hexdigest()}"

    def _check_tokens(self) -> None:
        present = [token for token in self.tokens if token]
        if len(set(present)) < len(present):
            raise DamagedModelError("two ids have the same bytes")
        _ = self.byte_ids
        for special, id in self.special_tokens.items():
            if not special or id < 0 or (id < len(self.tokens) and self.tokens[id]):
                raise DamagedModelError(f"the special token {quote(special)} cannot have id {id}")

    def _check_merges(self) -> None:
        tokens = self.tokens
        if len(self.merges) % 3 or max(self.merges, default=0) >= len(tokens):
            raise DamagedModelError("a merge names an id that is not in the vocabulary")
        for left, right, product in self.rules():
            first, second = tokens[left], tokens[right]
            if not (first and second and first + second == tokens[product]):
                raise DamagedModelError(f"ids {left} and {right} do not join into id {product}")
        if len({left * MAX_IDS + right for left, right, _ in self.rules()}) * 3 < len(self.merges):
            raise DamagedModelError("a merge is listed twice")


def find_byte_ids(tokens: Sequence[bytes]) -> list[int]:
    """The id of each byte. With all 256, any text can be encoded."""
    ids = {token[0]: id for id, token in enumerate(tokens) if len(token) == 1}
    try:
        return [ids[byte] for byte in range(256)]
    except KeyError as error:
        raise DamagedModelError(f"there is no token for the byte {error.args[0]:#04x}") from None
