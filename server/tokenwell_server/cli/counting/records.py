"""What the readers of JSON Lines and of tables have in common."""

import unicodedata
from collections.abc import Mapping
from typing import Any, NamedTuple

from tokenwell import InvalidInputError
from tokenwell.errors import listed, quote


class Record(NamedTuple):
    """Its count is the sum of those of its texts and chats."""

    line: int
    size: int
    """Roughly, in characters."""
    texts: list[str]
    chats: list[Mapping[str, Any]]


def find(name: str, names: list[str]) -> int | None:
    """The place of `name`. Case and outer spaces matter only where they tell two names apart."""
    found = [at for at, other in enumerate(names) if other == name] or [
        at for at, other in enumerate(names) if folded(other) == folded(name)
    ]
    if len(found) > 1:
        raise InvalidInputError(f"{quote(name)} could be {listed(names[at] for at in found)}.")
    return found[0] if found else None


def folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name.lstrip("\ufeff")).strip().casefold()


def on_line(line: int, error: object) -> InvalidInputError:
    return InvalidInputError(f"line {line}: {error}")
