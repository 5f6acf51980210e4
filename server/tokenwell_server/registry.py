"""One worker's models in memory. Each loads on first use, once, and stays until it is deleted.

Other workers and replicas change the store, and tell nobody. So each call for a trained model
looks at its file, and only the version that is there now is served.
"""

import logging
import threading
import time
from copy import copy
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from tokenwell import DamagedModelError, ModelUnavailableError, Tokenizer, TokenwellError
from tokenwell.catalog import Entry
from tokenwell.tokenizer import CacheStats
from tokenwell_server import logs
from tokenwell_server.errors import StillLoadingError
from tokenwell_server.settings import Settings

# So that the callers who queued behind a failed download do not each wait for their own.
_REMEMBER_FAILURE_SECONDS = 5.0

# A caller who waits for a load holds a thread. Any may wait for a quick load, and only a few for
# a slow one, such as a stalled download. That leaves threads for the models that are ready.
_QUICK_LOAD_SECONDS = 2.0
_PATIENT_CALLERS = 12


class _Version(NamedTuple):
    entry: Entry
    stamp: tuple[int, ...]

    @staticmethod
    def of(entry: Entry) -> "_Version":
        if entry.origin != "trained" or not entry.path:
            return _Version(entry, ())
        try:
            file = entry.path.stat()
        except OSError:
            return _Version(entry, ())
        return _Version(entry, (file.st_ino, file.st_mtime_ns, file.st_size))


@dataclass
class _Place:
    tokenizer: Tokenizer | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)
    slow_after: float = field(default_factory=lambda: time.monotonic() + _QUICK_LOAD_SECONDS)
    failure: TokenwellError | None = None
    retry_after: float = 0.0


class Registry:
    def __init__(self, settings: Settings) -> None:
        self.catalog = settings.catalog
        self.dropped_caches = CacheStats(0, 0, 0, 0)
        """What the caches of deleted models had counted."""
        self._settings = settings
        # Resolving looks at the disk. A name that fails is not kept, so it can be trained later.
        self._resolve = lru_cache(maxsize=1024)(self.catalog.resolve)
        self._places: dict[_Version, _Place] = {}
        self._patience = threading.Semaphore(_PATIENT_CALLERS)

    def resolve(self, name: str) -> Entry:
        entry = self._resolve(name or self._settings.default_model)
        return self.catalog.resolve(entry.name) if entry.origin == "trained" else entry

    def loaded(self) -> dict[Entry, Tokenizer]:
        places = self._places.copy().items()
        return {version.entry: place.tokenizer for version, place in places if place.tokenizer}

    def tokenizer(self, entry: Entry) -> Tokenizer:
        version = _Version.of(entry)
        place = self._places.get(version) or self._places.setdefault(version, _Place())
        if not place.tokenizer:
            self._wait_for_turn(entry, place)
            try:
                place.tokenizer = place.tokenizer or self._load(entry, place)
            finally:
                place.lock.release()
        return place.tokenizer

    def drop_deleted(self) -> None:
        """For one thread only."""
        for version in self._places.copy():
            if version.entry.origin != "trained":
                continue
            if version.stamp and version == _Version.of(version.entry):
                continue
            if tokenizer := self._places.pop(version).tokenizer:
                pairs = zip(self.dropped_caches, tokenizer.cache_stats(), strict=True)
                self.dropped_caches = CacheStats(*map(sum, pairs))._replace(size_bytes=0)

    def _wait_for_turn(self, entry: Entry, place: _Place) -> None:
        if not place.lock.acquire(timeout=max(0.05, place.slow_after - time.monotonic())):
            if not self._patience.acquire(blocking=False):
                raise StillLoadingError(f"{entry.name} is still loading. Try again shortly.")
            place.lock.acquire()
            self._patience.release()

    def _load(self, entry: Entry, place: _Place) -> Tokenizer:
        if place.failure and time.monotonic() < place.retry_after:
            raise copy(place.failure)
        engine, cache_bytes = self._settings.engine, self._settings.cache_bytes
        try:
            return self.catalog.load(entry.name, engine=engine, cache_bytes=cache_bytes)
        except (ModelUnavailableError, DamagedModelError) as error:
            logs.write(logging.ERROR, "model_unavailable", model=entry.name, detail=str(error))
            # A copy has no traceback, which would keep the whole request in memory.
            place.failure = copy(error)
            place.retry_after = time.monotonic() + _REMEMBER_FAILURE_SECONDS
            raise
