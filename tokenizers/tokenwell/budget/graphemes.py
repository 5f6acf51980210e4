"""Grapheme clusters: what a reader takes for one character, such as 🇫🇷, é or CR LF.

Whether two flag letters pair up depends on all those before them. So a caller that asks many
times uses `floor` and `ceiling`. They read nothing before `origin`, a known boundary.
"""

from bisect import bisect_left

import regex

# Matched from inside a cluster, it still heeds what came before, and so ends where that one does.
_CLUSTER = regex.compile(r"\X")


def after(text: str, at: int) -> int:
    """The first boundary after `at`.

    >>> after("a🇫🇷🇩🇪", 1), after("a🇫🇷🇩🇪", 2)
    (3, 3)
    """
    return _after(text, at, len(text))


def before(text: str, at: int) -> int:
    """The last boundary before `at`.

    >>> [before("a🇫🇷🇩🇪", at) for at in range(1, 6)]
    [0, 1, 1, 3, 3]
    """

    def is_in_last_cluster(place: int) -> bool:
        return _after(text, place, at) == at

    # `regex` cannot match a cluster backwards, so this gallops back and then bisects.
    back = 2
    while back <= at and is_in_last_cluster(at - back):
        back *= 2
    return bisect_left(
        range(at), True, max(0, at - back + 1), at - back // 2, key=is_in_last_cluster
    )


def floor(text: str, at: int, origin: int) -> int:
    """`at` if it is a boundary, or else the one before."""
    if _is_plainly_a_boundary(text, at, origin):
        return at
    part, place = text[origin : at + 1], at - origin
    return at if _after(part, place - 1, place + 1) == place else origin + before(part, place)


def ceiling(text: str, at: int, origin: int) -> int:
    """`at` if it is a boundary, or else the one after."""
    if _is_plainly_a_boundary(text, at, origin):
        return at
    width = 16
    while (found := origin + after(text[origin : at + width], at - origin - 1)) == at + width:
        width *= 4
    return found


def _after(text: str, at: int, limit: int) -> int:
    found = _CLUSTER.match(text, at, limit)
    return found.end() if found else limit


def _is_plainly_a_boundary(text: str, at: int, origin: int) -> bool:
    pair = text[at - 1 : at + 1]
    return at <= origin or at >= len(text) or (pair.isascii() and pair != "\r\n")
