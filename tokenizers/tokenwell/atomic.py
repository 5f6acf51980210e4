"""Writes a file so that it appears whole or not at all, even across a crash."""

import os
import secrets
from contextlib import suppress
from pathlib import Path


def write(path: Path, data: bytes, *, overwrite: bool = True) -> None:
    """Without `overwrite`, raises `FileExistsError`, and of two writers that race, one wins."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if overwrite:
            draft.replace(path)
        else:
            os.link(draft, path)  # Unlike a rename, this fails where the name is taken.
    finally:
        draft.unlink(missing_ok=True)
    # The new name survives a power cut once its folder is synced. Not every system can do that.
    with suppress(OSError):
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
