"""The Rust kernel as an engine. Importing this fails where the kernel was not built."""

import os
from collections.abc import Sequence
from functools import cache

from tokenwell._kernel import (
    Corpus,
    Decoder,
    Encoder,
    Learner,
    Splitter,
    derive_merges,
    to_varints,
)
from tokenwell.checkpoints import checkpoint
from tokenwell.engines.protocol import Weighted
from tokenwell.model import Model
from tokenwell.split.classes import classes_for
from tokenwell.text import to_utf8

__all__ = [
    "NAME",
    "corpus",
    "decoder",
    "derive_merges",
    "encoder",
    "learner",
    "splitter",
    "to_varints",
]

NAME = "native"


def splitter(split: str) -> Splitter:
    """TOKENWELL_SIMD=0 chooses the portable code, which other processors run."""
    return _splitter(split, os.environ.get("TOKENWELL_SIMD") != "0")


@cache
def _splitter(split: str, uses_simd: bool) -> Splitter:
    return Splitter(split, classes_for(split), uses_simd)


def encoder(model: Model, split: str, cache_bytes: int) -> Encoder:
    return Encoder(
        splitter(split),
        model.tokens,
        model.byte_ids,
        model.merges.tobytes(),
        model.whole_pieces,
        model.is_derived,
        cache_bytes,
        checkpoint,
        to_utf8,
    )


def decoder(tokens: Sequence[bytes]) -> Decoder:
    return Decoder(tokens)


def corpus(split: str, max_bytes: int) -> Corpus:
    return Corpus(splitter(split), max_bytes)


def learner(pieces: Weighted, alphabet: int, max_length: int) -> Learner:
    return Learner(pieces, alphabet, max_length)
