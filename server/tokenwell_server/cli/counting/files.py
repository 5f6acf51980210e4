"""Finds the files in folders."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from tokenwell_server.cli.inputs import STDIN


class File(NamedTuple):
    path: str
    in_folder: bool = False
    """Nobody named it, so it may not be of the kind that is being counted."""
    error: OSError | None = None
    """It is a folder that cannot be listed."""

    def has_suffix(self, suffixes: tuple[str, ...]) -> bool:
        return self.path.lower().removesuffix(".gz").endswith(suffixes)


def find(names: list[str]) -> Iterator[File]:
    for name in names:
        if name != STDIN and os.path.isdir(name):
            yield from _walk(name)
        else:
            yield File(name)


def _walk(folder: str) -> Iterator[File]:
    """Leaves out what is hidden, links to folders, and pipes and devices, which may never end."""
    try:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
    except OSError as error:
        yield File(folder, error=error)
        return
    for entry in entries:
        if entry.name.startswith("."):
            continue
        if entry.is_dir(follow_symlinks=False):
            yield from _walk(entry.path)
        elif os.path.isfile(entry.path):
            yield File(entry.path, in_folder=True)
