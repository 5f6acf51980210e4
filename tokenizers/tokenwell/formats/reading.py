"""How every format reads a file, and reports one that is damaged."""

import codecs
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tokenwell.errors import DamagedModelError, ModelUnavailableError


def read(path: Path, size: int = -1) -> bytes:
    """The file's bytes, less any byte order mark that an editor put in."""
    try:
        with path.open("rb") as file:
            return file.read(size).removeprefix(codecs.BOM_UTF8)
    except OSError as error:
        raise ModelUnavailableError(f"cannot read {path}: {error.strerror}.") from None


def numbered_lines(path: Path) -> Iterator[tuple[int, bytes]]:
    """The lines that are not blank, whichever way they end."""
    return ((n, line) for n, line in enumerate(read(path).splitlines(), 1) if line.strip())


def damaged(path: Path, cause: str, line: int | None = None) -> DamagedModelError:
    place = f"{path}, line {line}" if line else path
    return DamagedModelError(f"{place}: {cause}. Replace the file with a good copy.")


@contextmanager
def contents_of(path: Path) -> Iterator[None]:
    """Names the file in a complaint from `Model`, which does not know where it came from."""
    try:
        yield
    except DamagedModelError as error:
        raise damaged(path, str(error)) from None
