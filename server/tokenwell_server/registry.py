"""The models in memory. Each loads on first use, once, and stays."""

import threading
import time
from copy import copy
from functools import lru_cache

from tokenwell import (
    DamagedModelError,
    ModelExistsError,
    ModelUnavailableError,
    Tokenizer,
    TokenwellError,
    Trainer,
    engines,
)
from tokenwell.catalog import Entry
from tokenwell_server.settings import Settings

# So that the callers who queued behind a failed download do not each wait for their own.
_REMEMBER_FAILURE_SECONDS = 5.0


class Registry:
    def __init__(self, settings: Settings) -> None:
        self.catalog = settings.catalog
        self.default_model = settings.default_model
        self.engine = engines.select(settings.engine).NAME
        self._cache_bytes = settings.cache_bytes
        # Resolving looks at the disk. A name that fails is not kept, so it can be trained later.
        self._resolve = lru_cache(maxsize=1024)(self.catalog.resolve)
        self._loaded: dict[Entry, Tokenizer] = {}
        self._locks: dict[Entry, threading.Lock] = {}
        self._failures: dict[Entry, tuple[float, TokenwellError]] = {}

    def resolve(self, name: str) -> Entry:
        return self._resolve(name or self.default_model)

    def loaded(self) -> dict[Entry, Tokenizer]:
        return self._loaded.copy()

    def tokenizer(self, entry: Entry) -> Tokenizer:
        """Callers of one model wait for its load; callers of the others do not."""
        if entry not in self._loaded:
            with self._locks.setdefault(entry, threading.Lock()):
                if entry not in self._loaded:
                    self._loaded[entry] = self._load(entry)
        return self._loaded[entry]

    def check_free(self, name: str) -> None:
        self.catalog.check_free(name)
        if any(entry.name == name for entry in self.loaded()):
            raise ModelExistsError(
                f"the name {name!r} is taken by a model in memory, whose file is gone. Choose "
                "another, or restart the server."
            )

    def add(self, name: str, trainer: Trainer) -> tuple[Entry, Tokenizer]:
        """Stores a trained model. It is on disk before anyone can use it."""
        tokenizer = trainer.tokenizer(name, cache_bytes=self._cache_bytes)
        entry = self.catalog.add(name, tokenizer)
        return entry, self._loaded.setdefault(entry, tokenizer)

    def _load(self, entry: Entry) -> Tokenizer:
        failure = self._failures.get(entry)
        if failure and time.monotonic() < failure[0]:
            raise copy(failure[1])
        try:
            return self.catalog.load(entry.name, engine=self.engine, cache_bytes=self._cache_bytes)
        except (ModelUnavailableError, DamagedModelError) as error:
            # A copy has no traceback, which would keep the whole request in memory.
            self._failures[entry] = time.monotonic() + _REMEMBER_FAILURE_SECONDS, copy(error)
            raise
