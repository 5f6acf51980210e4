"""Finds the files in folders."""

import os
import stat
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tokenwell import InvalidInputError
from tokenwell_server.cli.inputs import STDIN


class File(NamedTuple):
    path: str
    in_folder: bool = False
    """Nobody named it, so it may not be of the kind that is being read."""
    error: str = ""
    """Why it cannot be read, if that is known already."""
    size: int | None = None
    """None for what can be read only once and only here, such as a pipe."""
    changed_ns: int = 0
    text: str | None = None
    """It is no file, but an argument."""
    base: str = ""
    """What `path` is relative to, since a cluster's workers run elsewhere."""

    @property
    def place(self) -> str:
        return self.path if self.size is None else os.path.join(self.base, self.path)

    def has_suffix(self, suffixes: tuple[str, ...]) -> bool:
        return self.path.lower().removesuffix(".gz").endswith(suffixes)


def find(names: list[str], without: Path | None = None) -> Iterator[File]:
    """`without` is a folder that is not read even if it lies in one that is."""
    avoided = os.path.realpath(without) if without else None
    for name in names:
        if name != STDIN and os.path.isdir(name):
            yield from _walk(name, avoided)
        else:
            yield File(name) if name == STDIN else _look_at(name, in_folder=False)


def require_readable(files: list[File]) -> list[File]:
    """So that a mistyped last name does not end a long run."""
    for file in files:
        if file.error:
            raise InvalidInputError(f"{file.path}: {file.error}")
    return files


def _look_at(path: str, in_folder: bool) -> File:
    try:
        found = os.stat(path)
    except OSError as error:
        return File(path, error=f"{error.strerror}.")
    # /dev/stdin can be a regular file, and is another one in each process. /proc gives no sizes.
    if not stat.S_ISREG(found.st_mode) or path.startswith(("/dev/fd/", "/dev/stdin", "/proc/")):
        return File(path, in_folder)
    base = "" if os.path.isabs(path) else sys.intern(os.getcwd())
    return File(path, in_folder, "", found.st_size, found.st_mtime_ns, base=base)


def _walk(folder: str, avoided: str | None) -> Iterator[File]:
    """Leaves out what is hidden, links to folders, and pipes and devices, which may never end."""
    if avoided and os.path.realpath(folder) == avoided:
        return
    try:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
    except OSError as error:
        yield File(folder, error=f"{error.strerror}.")
        return
    for entry in entries:
        if entry.name.startswith("."):
            continue
        if entry.is_dir(follow_symlinks=False):
            yield from _walk(entry.path, avoided)
        elif os.path.isfile(entry.path):
            yield _look_at(entry.path, in_folder=True)
