"""Seams: places where a text can be cut with no change to its tokens.

No pattern in `SPLITS` looks back, and each looks ahead only from whitespace. So if a piece ends
at some place whatever follows, the two sides have the same pieces apart as together. The classes
here are narrower than they could be, so that they mean the same in every version of Unicode.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import cache

SPLITS = ("gpt2", "cl100k", "o200k")

_LETTER = (
    r"A-Za-z\xc0-\xd6\xd8-\xf6\xf8-\u024f\u03a3-\u03ce\u0400-\u0481\u05d0-\u05ea\u0621-\u064a"
    r"\u0905-\u0939\u0e01-\u0e30\u3041-\u3096\u30a1-\u30fa\u4e00-\u9fff\uac00-\ud7a3"
)
# Never an apostrophe or a mark, which can go on a word.
_AFTER_WORD = r"\t\n\r!-&(-/:-@\u3001\u3002\uff01\uff0c\uff1f"

_SEAM = "|".join(
    (
        r"(?<=\S)(?= )",  # A space only ever starts a piece, or follows whitespace.
        rf"(?<=[0-9{_LETTER}])(?=[{_AFTER_WORD}])",
        r"(?<=\S\n)(?=[^\s/])",  # o200k keeps slashes with the newline before them.
    )
)
_LAST_SEAM = f"(?s).*(?:{_SEAM})"

_compiled = cache(re.compile)  # On first use, since most programs never look for a seam.


def first(text: str, start: int, end: int) -> int | None:
    found = _compiled(_SEAM).search(text, start, end)
    return found.end() if found else None


def last(text: str, start: int, end: int) -> int | None:
    """
    >>> last("one two  three", 0, 14), last("onetwo", 0, 6)
    (7, None)
    """
    found = _compiled(_LAST_SEAM).match(text, start, end)
    return found.end() if found else None


def regroup(blocks: Iterable[str], whole: Collection[str] = ()) -> Iterator[str]:
    """The same text, cut only at seams, and never inside one of the strings `whole`.

    >>> list(regroup(["one tw", "o", " three"]))
    ['one', ' two', ' three']
    """
    margin = max(map(len, whole), default=0)
    held: list[str] = []
    edge = ""  # The end of what is held, which a seam or a string may span.
    for block in blocks:
        text = edge + block
        start, end = max(0, len(edge) - margin), len(text) - margin
        while (at := last(text, start, end)) is not None and _is_inside(text, at, whole):
            end = at
        if at:
            yield "".join([*held, text[:at]])
            held, text = [], text[at:]
        keep = max(0, len(text) - 2 * margin - 2)
        held.append(text[:keep])
        edge = text[keep:]
    yield "".join([*held, edge])


def _is_inside(text: str, at: int, strings: Collection[str]) -> bool:
    return any(s in text[max(0, at - len(s) + 1) : at + len(s) - 1] for s in strings)
