"""What the writers share. Each gives files' contents, or says why its format would change ids."""

from typing import TypeAlias

from tokenwell.errors import quote
from tokenwell.kinds.base import AnyModel
from tokenwell.model import Model

Files: TypeAlias = dict[str, bytes]
"""By name. The first is the main one."""


class CannotHoldError(Exception):
    """Its message is the reason."""


def plain_bpe(model: AnyModel) -> Model:
    """For the formats that hold a byte-level vocabulary, and no steps around it."""
    if not isinstance(model, Model):
        raise CannotHoldError(f"it holds byte-level BPE only, and this is a {model.kind} model")
    if model.lost_bytes:
        raise CannotHoldError(f"it needs all 256 bytes, and {len(model.lost_bytes)} are missing")
    if model.nfc or model.leading_space:
        raise CannotHoldError("it cannot say that text is normalized before it is split")
    for token in model.added:
        if token.text not in model.special_tokens or token.lstrip or token.rstrip:
            raise CannotHoldError(f"it cannot say how the added token {quote(token.text)} is found")
    return model
