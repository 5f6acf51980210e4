"""The Rust kernel as an engine. Importing this fails where the kernel was not built."""

from functools import cache

from tokenwell._kernel import Corpus, Decoder, Encoder, Splitter, derive_merges
from tokenwell.checkpoints import checkpoint
from tokenwell.model import Model
from tokenwell.split.classes import class_table

__all__ = ["NAME", "corpus", "decoder", "derive_merges", "encoder", "splitter"]

NAME = "native"


@cache
def splitter(split: str) -> Splitter:
    return Splitter(split, class_table())


def encoder(model: Model, cache_bytes: int) -> Encoder:
    return Encoder(
        splitter(model.split),
        model.tokens,
        model.byte_ids,
        model.merges.tobytes(),
        model.whole_pieces,
        cache_bytes,
        checkpoint,
    )


def decoder(model: Model) -> Decoder:
    return Decoder(model.decoded)


def corpus(split: str, max_bytes: int) -> Corpus:
    return Corpus(splitter(split), max_bytes)
