"""Applies a model. Every kind has the one interface in `protocol.py`."""

from tokenwell.codecs.bpe import BytePairs
from tokenwell.codecs.characters import Characters, Subwords, Words
from tokenwell.codecs.hf import HfCodec
from tokenwell.codecs.own import OwnCodec
from tokenwell.codecs.protocol import Codec
from tokenwell.engines.protocol import Engine
from tokenwell.kinds.base import AnyModel
from tokenwell.kinds.classic import ClassicModel
from tokenwell.kinds.hf import HfModel
from tokenwell.kinds.units import CharModel, WordModel
from tokenwell.model import Model

__all__ = ["Codec", "codec_for"]


def codec_for(model: AnyModel, engine: Engine, cache_bytes: int) -> Codec:
    match model:
        case Model():
            plain = BytePairs(model, engine, cache_bytes)
            return OwnCodec(model, plain, model.nfc, model.leading_space)
        case CharModel():
            return OwnCodec(model, Characters(model))
        case WordModel():
            return OwnCodec(model, Words(model))
        case ClassicModel():
            return OwnCodec(model, Subwords(model, cache_bytes))
        case HfModel():
            return HfCodec(model)
    raise TypeError(f"{type(model).__name__} is not a kind of model")
