"""The Python engine: the readable definition of every result."""

from tokenwell.engines.python.decoder import Decoder
from tokenwell.engines.python.encoder import Encoder
from tokenwell.engines.python.ranks import derive_merges
from tokenwell.engines.python.split import Splitter
from tokenwell.engines.python.train import Corpus
from tokenwell.model import Model

__all__ = ["NAME", "corpus", "decoder", "derive_merges", "encoder", "splitter"]

NAME = "python"


def splitter(split: str) -> Splitter:
    return Splitter(split)


def encoder(model: Model, cache_bytes: int) -> Encoder:
    return Encoder(model, cache_bytes)


def decoder(model: Model) -> Decoder:
    return Decoder(model.decoded)


def corpus(split: str, max_bytes: int) -> Corpus:
    return Corpus(Splitter(split), max_bytes)
