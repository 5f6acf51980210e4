"""The models in memory. Each loads on first use, once, and stays."""

import threading
import time
from copy import copy
from dataclasses import dataclass, field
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

# A caller who waits for a load holds a thread. Any may wait for a quick load, and only a few for
# a slow one, such as a stalled download. That leaves threads for the models that are ready.
_QUICK_LOAD_SECONDS = 2.0
_PATIENT_CALLERS = 12


class StillLoadingError(TokenwellError):
    """The model is on its way, and the call is worth trying again."""


@dataclass
class _Loading:
    lock: threading.Lock = field(default_factory=threading.Lock)
    slow_after: float = field(default_factory=lambda: time.monotonic() + _QUICK_LOAD_SECONDS)
    failure: TokenwellError | None = None
    retry_after: float = 0.0


class Registry:
    def __init__(self, settings: Settings) -> None:
        self.catalog = settings.catalog
        self.default_model = settings.default_model
        self.engine = engines.select(settings.engine).NAME
        self._cache_bytes = settings.cache_bytes
        # Resolving looks at the disk. A name that fails is not kept, so it can be trained later.
        self._resolve = lru_cache(maxsize=1024)(self.catalog.resolve)
        self._loaded: dict[Entry, Tokenizer] = {}
        self._loading: dict[Entry, _Loading] = {}
        self._patience = threading.Semaphore(_PATIENT_CALLERS)

    def resolve(self, name: str) -> Entry:
        return self._resolve(name or self.default_model)

    def loaded(self) -> dict[Entry, Tokenizer]:
        return self._loaded.copy()

    def tokenizer(self, entry: Entry) -> Tokenizer:
        if entry not in self._loaded:
            loading = self._loading.setdefault(entry, _Loading())
            self._wait_for_turn(entry, loading)
            try:
                if entry not in self._loaded:
                    self._loaded[entry] = self._load(entry, loading)
            finally:
                loading.lock.release()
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

    def _wait_for_turn(self, entry: Entry, loading: _Loading) -> None:
        if not loading.lock.acquire(timeout=max(0.05, loading.slow_after - time.monotonic())):
            if not self._patience.acquire(blocking=False):
                raise StillLoadingError(f"{entry.name} is still loading. Try again shortly.")
            loading.lock.acquire()
            self._patience.release()

    def _load(self, entry: Entry, loading: _Loading) -> Tokenizer:
        if loading.failure and time.monotonic() < loading.retry_after:
            raise copy(loading.failure)
        try:
            return self.catalog.load(entry.name, engine=self.engine, cache_bytes=self._cache_bytes)
        except (ModelUnavailableError, DamagedModelError) as error:
            # A copy has no traceback, which would keep the whole request in memory.
            loading.failure = copy(error)
            loading.retry_after = time.monotonic() + _REMEMBER_FAILURE_SECONDS
            raise
