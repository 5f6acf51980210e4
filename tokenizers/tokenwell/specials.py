"""Special tokens in callers' text: plain text, unless the call allows or rejects them."""

import re
from array import array
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import groupby, islice
from typing import Literal, TypeAlias

from tokenwell.batch import EncodedBatch
from tokenwell.errors import InvalidInputError, listed, quote
from tokenwell.text import to_utf8

Special: TypeAlias = Literal["text", "allow", "reject"] | Collection[str]
"""What to do with special-token text: one mode for all, or the tokens to allow."""


class SpecialTokens:
    """A set of special tokens to look for. Where two start at one place, the longest wins."""

    def __init__(self, ids: Mapping[str, int]) -> None:
        self._ids = {token.encode(): id for token, id in ids.items()}
        self._pattern = _compile(frozenset(self._ids))

    def cut(self, text: bytes) -> list[bytes]:
        """Plain text at the even places, and the special tokens between at the odd ones."""
        return self._pattern.split(text)

    def refuse(self, texts: list[bytes]) -> None:
        for index, text in enumerate(texts):
            if found := self._pattern.search(text):
                raise InvalidInputError(
                    f"the special token {quote(found[0].decode())} at byte {found.start()} is "
                    "refused. Remove it, allow it, or encode it as text."
                ).at("texts", index)

    def encode(
        self, texts: list[bytes], encode: Callable[[list[bytes]], EncodedBatch]
    ) -> EncodedBatch:
        """Encodes all the plain text in one call, and puts the special ids in between."""
        cuts = [self.cut(text) for text in texts]
        plain = encode([part for parts in cuts for part in parts[::2]])
        if len(plain) == len(texts):
            return plain
        views = (plain.view(index).cast("B") for index in range(len(plain)))
        ids, offsets = array("I"), [0]
        for parts in cuts:
            ids.frombytes(next(views))
            for token in parts[1::2]:
                ids.append(self._ids[token])
                ids.frombytes(next(views))
            offsets.append(len(ids))
        return EncodedBatch(ids.tobytes(), offsets)

    def count(self, texts: list[bytes], count: Callable[[list[bytes]], list[int]]) -> list[int]:
        plain = [self.cut(text)[::2] for text in texts]
        counts = iter(count([part for parts in plain for part in parts]))
        return [sum(islice(counts, len(parts))) + len(parts) - 1 for parts in plain]

    def ends(self, text: bytes, ends: Callable[[bytes], bytes]) -> bytes:
        """As an encoder's `ends`, with each special token as one."""
        joined = array("I")
        for place, part in enumerate(self.cut(text)):
            start = joined[-1] if joined else 0
            own = [len(part.decode())] if place % 2 else memoryview(ends(part)).cast("I")
            joined.extend(start + end for end in own)
        return joined.tobytes()


def choose(tokens: Collection[str], known: Mapping[str, int]) -> SpecialTokens:
    """The special tokens that a call lists as allowed."""
    if isinstance(tokens, str) or not isinstance(tokens, Iterable):
        raise InvalidInputError(
            f"special is {quote(tokens)}; use text, allow, reject, or a list of tokens to allow."
        )
    tokens = list(tokens)
    for token in tokens:
        if token not in known:
            raise InvalidInputError(
                f"{quote(token)} is not one of this model's special tokens ({listed(known, 5)})."
            )
    return SpecialTokens({token: known[token] for token in tokens})


def check_new(tokens: Sequence[str], max_count: int = 4096, max_bytes: int = 256) -> None:
    """Refuses special tokens that a new model cannot have."""
    if isinstance(tokens, str) or not isinstance(tokens, Sequence):
        raise TypeError("special_tokens is a list of strings, whose order gives their ids")
    if len(tokens) > max_count:
        raise InvalidInputError(
            f"there are {len(tokens)} special tokens; the limit is {max_count}."
        )
    seen = set()
    for token in tokens:
        utf8 = to_utf8(token)
        if not 0 < len(utf8) <= max_bytes or utf8.decode() != token:
            raise InvalidInputError(
                f"the special token {quote(token)} is not 1 to {max_bytes} bytes of UTF-8."
            )
        if token in seen:
            raise InvalidInputError(f"the special token {quote(token)} is listed twice.")
        seen.add(token)


@lru_cache(maxsize=64)
def _compile(tokens: frozenset[bytes]) -> re.Pattern[bytes]:
    return re.compile(b"(%b)" % _trie(sorted(tokens)) if tokens else b"(?!)")


def _trie(tokens: list[bytes]) -> bytes:
    """A pattern with shared prefixes factored out, so that 1,000 tokens cost little more than 1.

    >>> _trie([b"ab", b"abc", b"ad"])
    b'a(?:b(?:c|)|d)'
    """
    if len(tokens) == 1:
        return re.escape(tokens[0])
    branches = [
        re.escape(head) + _trie([token[1:] for token in group])
        for head, group in groupby(tokens, lambda token: token[:1])
    ]
    if not tokens[0]:
        branches.append(branches.pop(0))  # Stopping here is the last resort.
    return branches[0] if len(branches) == 1 else b"(?:%b)" % b"|".join(branches)
