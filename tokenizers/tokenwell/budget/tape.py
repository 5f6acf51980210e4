"""A whole text, encoded once, so that any span of it is cheap to measure."""

from bisect import bisect_left, bisect_right

from tokenwell.budget.ruler import Ruler
from tokenwell.split import seams
from tokenwell.text import to_utf8

# How far into a span to look for a seam, and the length under which encoding it is quicker.
_SEAM_SEARCH = 80
_SHORT = 300


class Tape:
    def __init__(self, ruler: Ruler, text: str) -> None:
        self.clusters = ruler.clusters
        self._ruler = ruler
        self._ends = ruler.ends(text)
        # Two surrogates that make a pair are encoded as the one character that they stand for.
        self.text = to_utf8(text).decode() if sum(self._ends[-1:]) < len(text) else text

    def ahead(self, start: int, tokens: int) -> int:
        """Where the first `tokens` from `start` end, as the whole text has them. At least one."""
        last = bisect_right(self._ends, start) + tokens - 1
        return self._ends[last] if last < len(self._ends) - 1 else len(self.text)

    def behind(self, end: int, tokens: int) -> int:
        """Where the last `tokens` up to `end` start, as the whole text has them."""
        before = bisect_left(self._ends, end) - tokens
        if before >= len(self._ends):  # No token stands for what lies past the last.
            return end
        return self._ends[before] if before >= 0 else 0

    def count(self, start: int, end: int) -> int:
        """The exact count of `text[start:end]` on its own.

        Between two seams it has the whole text's tokens, so only its two edges are encoded again.
        """
        text, count = self.text, self._ruler.count
        if end - start > _SHORT and self._ruler.has_seams:
            first = seams.first(text, start, start + _SEAM_SEARCH)
            last = seams.last(text, end - _SEAM_SEARCH, end)
            if first is not None and last is not None:
                inside = bisect_right(self._ends, last) - bisect_right(self._ends, first)
                return count(text[start:first]) + inside + count(text[last:end])
        return count(text[start:end])
