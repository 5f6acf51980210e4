"""Training. `engines/python/train.py` has the rule that picks each merge."""

from tokenwell.training.methods import DEFAULT_VOCAB_SIZE
from tokenwell.training.report import LearntMerge, TrainReport
from tokenwell.training.trainer import CorpusCounts, Document, Trainer, train

__all__ = [
    "DEFAULT_VOCAB_SIZE",
    "CorpusCounts",
    "Document",
    "LearntMerge",
    "TrainReport",
    "Trainer",
    "train",
]
