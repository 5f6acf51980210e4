"""Caps how many calls of a kind are open."""

import fcntl
import threading
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

Release: TypeAlias = Callable[[], object]


class Slots:
    """Counts within one worker."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._free = list(range(count))

    def take(self) -> Release | None:
        """None if all are taken."""
        try:
            return partial(self._free.append, self._free.pop())
        except IndexError:
            return None


class SharedSlots:
    """Counts over all workers. A slot is a lock on one byte of a file, so a death frees it."""

    def __init__(self, count: int, file: int) -> None:
        self.count = count
        self._file = file
        self._own: set[int] = set()  # A process's locks do not exclude its own threads.
        self._lock = threading.Lock()

    def take(self) -> Release | None:
        with self._lock:
            for slot in range(self.count):
                if slot not in self._own:
                    try:
                        fcntl.lockf(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, slot)
                    except OSError:
                        continue
                    self._own.add(slot)
                    return partial(self._release, slot)
        return None

    def _release(self, slot: int) -> None:
        with self._lock:
            fcntl.lockf(self._file, fcntl.LOCK_UN, 1, slot)
            self._own.remove(slot)
