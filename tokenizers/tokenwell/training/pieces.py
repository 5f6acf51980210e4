"""A corpus reduced to its distinct pieces, for the splits that no engine has."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

_AT_A_TIME = 10_000


class PieceCounts:
    def __init__(self, runs: Callable[[bytes], Iterable[Iterable[str]]], max_bytes: int) -> None:
        self.counts: Counter[str] = Counter()
        """In order of first occurrence, which decides ties."""
        self._runs, self._room = runs, max_bytes

    def add(self, text: bytes) -> bool:
        """False once the distinct pieces no longer fit."""
        for run in self._runs(text):
            before = len(self.counts)
            self.counts.update(run)
            fresh = islice(reversed(self.counts), len(self.counts) - before)
            self._room -= sum(len(piece.encode()) for piece in fresh)
            if self._room < 0:
                return False
        return True


def matches(pattern: re.Pattern[str], text: bytes) -> Iterator[list[str]]:
    found = map(re.Match.group, pattern.finditer(text.decode()))
    while run := list(islice(found, _AT_A_TIME)):
        yield run
