"""Recovers the merges behind a rank file, which lists only tokens."""

from array import array
from collections.abc import Sequence

from tokenwell.engines.python.merge import merge
from tokenwell.kinds.base import Pair


def derive_merges(tokens: Sequence[bytes], byte_ids: Sequence[int]) -> bytes:
    """A token's merge is the last step of encoding its bytes with all the other tokens.

    Only shorter tokens can form inside it, so going by length has their rules ready in time.
    A token that is left in three parts or more has no merge.
    """
    rules: dict[Pair, tuple[int, int]] = {}
    first_ids = dict(enumerate(byte_ids))
    for id, token in sorted(enumerate(tokens), key=lambda item: len(item[1])):
        match merge(token, first_ids, rules):
            case [left, right]:
                rules[left, right] = (id, id)
    merges = array("I")
    for pair in sorted(rules, key=rules.__getitem__):
        merges.extend((*pair, rules[pair][1]))
    return merges.tobytes()
