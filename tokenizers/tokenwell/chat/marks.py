"""Tells a control token that a template wrote from the same text inside a caller's message.

A mark goes into the caller's strings, after each character at which a special token could start.
It comes through the template with them, and is then taken out again.
"""

import re
from collections.abc import Collection
from functools import cached_property
from typing import Any

from tokenwell import specials
from tokenwell.errors import InvalidInputError
from tokenwell.text import to_utf8

# Rare ideographs: they print as themselves, have no case, and are not whitespace.
_CANDIDATES = range(0x20000, 0x2A6D0)


def unused_mark(*texts: str) -> str:
    if not any(chr(_CANDIDATES[0]) in text for text in texts):
        return chr(_CANDIDATES[0])
    used = set().union(*texts)
    for mark in map(chr, _CANDIDATES):
        if mark not in used:
            return mark
    raise InvalidInputError("the chat holds every character of CJK Extension B. Leave one out.")


class Marker:
    def __init__(self, tokens: Collection[str]) -> None:
        self._tokens = frozenset(map(str.encode, tokens))

    def marked(self, value: Any, mark: str) -> Any:
        """A copy of a JSON value."""
        if isinstance(value, str):
            return self._marked_string(to_utf8(value), mark.encode()).decode()
        if isinstance(value, dict):
            return {self.marked(key, mark): self.marked(item, mark) for key, item in value.items()}
        return [self.marked(item, mark) for item in value] if isinstance(value, list) else value

    def _marked_string(self, text: bytes, mark: bytes) -> bytes:
        """A string that ends in the start of a token could be finished by the next one."""
        starts = {found.start() for found in self._starts.finditer(text)}
        for end in {len(text), len(text.decode().rstrip().encode())}:
            tails = range(max(0, end - self._longest), end)
            starts.update(at for at in tails if text[at:end] in self._beginnings)
        marked, done = bytearray(), 0
        for start in sorted(starts):
            after = start + len(text[start : start + 4].decode(errors="ignore")[:1].encode())
            marked += text[done:after] + mark
            done = after
        return bytes(marked) + text[done:]

    @cached_property
    def _starts(self) -> re.Pattern[bytes]:
        return re.compile(b"(?=%b)" % specials.pattern(self._tokens).pattern)

    @cached_property
    def _beginnings(self) -> frozenset[bytes]:
        return frozenset(t[:length] for t in self._tokens for length in range(1, len(t)))

    @cached_property
    def _longest(self) -> int:
        return max(map(len, self._tokens), default=0)


def without(text: bytes, mark: str) -> tuple[bytes, set[int]]:
    """The text as it would have been, and the bytes at which a marked character ends."""
    parts, ends, at = text.split(mark.encode()), set(), 0
    for part in parts[:-1]:
        ends.add(at := at + len(part))
    return b"".join(parts), ends
