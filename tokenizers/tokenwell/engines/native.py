"""The Rust kernel as an engine. Importing this fails where the kernel was not built."""

from collections.abc import Sequence
from functools import cache

from tokenwell._kernel import Corpus, Decoder, Encoder, Learner, Splitter, derive_merges
from tokenwell.checkpoints import checkpoint
from tokenwell.engines.protocol import Weighted
from tokenwell.model import Model
from tokenwell.split.classes import classes_for

__all__ = ["NAME", "corpus", "decoder", "derive_merges", "encoder", "learner", "splitter"]

NAME = "native"


@cache
def splitter(split: str) -> Splitter:
    return Splitter(split, classes_for(split))


def encoder(model: Model, split: str, cache_bytes: int) -> Encoder:
    return Encoder(
        splitter(split),
        model.tokens,
        model.byte_ids,
        model.merges.tobytes(),
        model.whole_pieces,
        cache_bytes,
        checkpoint,
    )


def decoder(tokens: Sequence[bytes]) -> Decoder:
    return Decoder(tokens)


def corpus(split: str, max_bytes: int) -> Corpus:
    return Corpus(splitter(split), max_bytes)


def learner(pieces: Weighted, alphabet: int, max_length: int) -> Learner:
    return Learner(pieces, alphabet, max_length)
