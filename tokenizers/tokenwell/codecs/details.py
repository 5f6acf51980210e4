"""Turns a codec's tokens into what a caller sees: their spellings, and offsets in any unit."""

from array import array

from tokenwell.codecs.protocol import Allowed, Codec, Tokens
from tokenwell.kinds.base import AnyModel
from tokenwell.split.classes import WHITESPACE
from tokenwell.tokenization import Tokenization, Unit, to_unit


def tokenize(
    model: AnyModel,
    codec: Codec,
    text: bytes,
    allowed: Allowed,
    *,
    unit: Unit,
    wraps: bool,
    trims: bool,
) -> Tokenization:
    tokens = codec.tokens(text, allowed)
    spellings = list(map(model.spellings.__getitem__, tokens.ids))
    if allowed:
        # Two special tokens can share an id, so only the text says which one stood there.
        special_ids = set(model.special_tokens.values())
        for place in (place for place, id in enumerate(tokens.ids) if id in special_ids):
            source = text[tokens.starts[place] : tokens.ends[place]]
            if model.special_tokens.get(source.decode(errors="replace")) == tokens.ids[place]:
                spellings[place] = source
    if trims:
        tokens = _trimmed(model, text, tokens)
    offsets = list(zip(*to_unit(text, tokens.starts, tokens.ends, unit), strict=True))

    before, after = (model.prefix, model.suffix) if wraps else ((), ())
    spelt = model.spellings.__getitem__
    return Tokenization(
        [*before, *tokens.ids, *after],
        [*map(spelt, before), *spellings, *map(spelt, after)],
        codec.pieces(text, allowed),
        [(0, 0)] * len(before) + offsets + [(0, 0)] * len(after),
    )


def _trimmed(model: AnyModel, text: bytes, tokens: Tokens) -> Tokens:
    """Spaces leave each span's ends, and any whitespace those of an added token, as in RoBERTa."""
    added = {*model.special_tokens.values(), *(token.id for token in model.added)}
    trimmed = Tokens(tokens.ids, array("q"), array("q"))
    for id, start, end in zip(tokens.ids, tokens.starts, tokens.ends, strict=True):
        blank = WHITESPACE if id in added else " "
        source = text[start:end].decode(errors="surrogateescape")
        lead = len(source[: len(source) - len(source.lstrip(blank))].encode())
        trail = len(source[len(source.rstrip(blank)) :].encode())
        if start == 0 and lead == 1 and model.trim == "not_first":
            lead = 0
        trimmed.starts.append(start + lead)
        trimmed.ends.append(max(start + lead, end - trail))
    return trimmed
