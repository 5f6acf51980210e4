"""The Python engine: the readable definition of every result."""

from collections.abc import Sequence

from tokenwell.engines.protocol import Weighted
from tokenwell.engines.python.decoder import Decoder
from tokenwell.engines.python.encoder import Encoder
from tokenwell.engines.python.ranks import derive_merges
from tokenwell.engines.python.split import Splitter
from tokenwell.engines.python.train import Corpus, Learner
from tokenwell.engines.python.varints import to_varints
from tokenwell.model import Model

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

NAME = "python"


def splitter(split: str) -> Splitter:
    return Splitter(split)


def encoder(model: Model, split: str, cache_bytes: int) -> Encoder:
    return Encoder(model, Splitter(split), cache_bytes)


def decoder(tokens: Sequence[bytes]) -> Decoder:
    return Decoder(tokens)


def corpus(split: str, max_bytes: int) -> Corpus:
    return Corpus(Splitter(split), max_bytes)


def learner(pieces: Weighted, alphabet: int, max_length: int) -> Learner:
    return Learner(pieces, alphabet, max_length)
