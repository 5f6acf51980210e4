"""Makes a tokenizer cheap to send with each of an engine's many tasks.

A pickle holds the whole model, so that a worker needs no files and no network. The sender packs it
once, and each receiving process unpacks it once.
"""

import hashlib
import os
import pickle
import threading
import zlib
from collections import OrderedDict
from typing import TYPE_CHECKING, Any

from tokenwell.kinds.base import AnyModel

if TYPE_CHECKING:
    from tokenwell.tokenizer import Tokenizer

_MOST_KEPT = 8

_kept: "OrderedDict[tuple[object, ...], Tokenizer]" = OrderedDict()
_lock = threading.Lock()


def pack(model: AnyModel) -> tuple[bytes, bytes]:
    """A digest, and the data."""
    data = zlib.compress(pickle.dumps(model), 1)
    return hashlib.sha256(data).digest(), data


def unpack(digest: bytes, data: bytes, options: dict[str, Any]) -> "Tokenizer":
    """Pickles name this function, so it keeps its place and its arguments."""
    from tokenwell.tokenizer import Tokenizer

    key = digest, *options.items()
    with _lock:
        if key not in _kept:
            _kept[key] = Tokenizer(pickle.loads(zlib.decompress(data)), **options)
            if len(_kept) > _MOST_KEPT:
                _kept.popitem(last=False)
        _kept.move_to_end(key)
        return _kept[key]


def _renew_lock() -> None:
    global _lock
    _lock = threading.Lock()


if hasattr(os, "register_at_fork"):  # Another thread may hold it as the process forks.
    os.register_at_fork(after_in_child=_renew_lock)
