"""Lets only some of the special tokens in a text become their ids."""

from collections.abc import Callable, Mapping

from tokenwell.codecs.protocol import NONE, Codec, Tokens


def tokens_where(
    codec: Codec, specials: Mapping[str, int], text: bytes, keeps: Callable[[int, int, int], bool]
) -> Tokens:
    """`keeps` is given the id, start and end of each. If it refuses one, that stays text."""
    every, special_ids = codec.tokens(text, frozenset(specials)), set(specials.values())
    found = [
        (id, every.starts[place], every.ends[place])
        for place, id in enumerate(every.ids)
        if id in special_ids
    ]
    kept = [special for special in found if keeps(*special)]
    if len(kept) == len(found):
        return every
    tokens, done, after = Tokens(), 0, None
    for id, start, end in kept:
        tokens.follow_with(codec.tokens(text[done:start], NONE, after), done)
        tokens.add(id, start, end)
        done, after = end, id
    tokens.follow_with(codec.tokens(text[done:], NONE, after), done)
    return tokens
