"""One Train, from its first document to its stored model. It runs as a `Child`."""

import os
import sys
import time
from collections.abc import Iterator
from typing import NamedTuple

from tokenwell import InvalidInputError, Trainer
from tokenwell_server.processes import machine
from tokenwell_server.settings import Settings

_SECONDS_BETWEEN_REPORTS = 0.1


class Progress(NamedTuple):
    """The fields of the proto's `TrainProgress`."""

    merges_done: int
    merges_wanted: int
    token_count: int


class Stored(NamedTuple):
    fingerprint: str
    vocab_size: int
    special_tokens: dict[str, int]
    corpus_bytes: int
    token_count: int
    stopped_early: bool


class TrainJob:
    def __init__(
        self, settings: Settings, vocab_size: int, kind: str, split: str, special_tokens: list[str]
    ) -> None:
        machine.limit_memory(settings.limits.max_train_memory_bytes)
        # Rust reports a failed allocation there in plain words. The log has its own descriptor.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
        self._catalog = settings.catalog
        self._trainer = Trainer(
            vocab_size,
            kind,
            split,
            special_tokens,
            engine=settings.engine,
            max_piece_bytes=settings.limits.max_piece_bytes,
        )
        self._document = bytearray()
        self._reports = self._learn()

    def add(self, texts: list[bytes], continues: bool) -> None:
        """Joins each document that is continued from one request to the next."""
        for place, text in enumerate(texts, 1):
            self._document += text
            if place < len(texts) or not continues:
                document, self._document = bytes(self._document), bytearray()
                self._trainer.add(document)

    def learn_more(self) -> Progress | None:
        """None once there is no more to learn."""
        return next(self._reports, None)

    def store(self, name: str) -> Stored:
        trainer, tokenizer = self._trainer, self._trainer.tokenizer(name, cache_bytes=0)
        stored = Stored(
            tokenizer.fingerprint,
            tokenizer.vocab_size,
            dict(tokenizer.special_tokens),
            trainer.corpus_bytes,
            trainer.token_count,
            trainer.stopped_early,
        )
        self._catalog.add(name, tokenizer)  # Last, so that little can fail once it is there.
        return stored

    def _learn(self) -> Iterator[Progress]:
        if self._document:
            raise InvalidInputError("the last text continues, but none follows. Send the rest.")
        trainer, due = self._trainer, 0.0
        for done in trainer.learn():
            if time.monotonic() >= due or done == trainer.merges_wanted:
                yield Progress(done, trainer.merges_wanted, trainer.token_count)
                due = time.monotonic() + _SECONDS_BETWEEN_REPORTS
