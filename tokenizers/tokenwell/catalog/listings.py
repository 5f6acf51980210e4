"""`models.toml`: the operator's models, aliases and context lengths."""

import errno
import os
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tokenwell.catalog import hub
from tokenwell.catalog.encodings import ENCODINGS
from tokenwell.catalog.names import BYTES, MAX_LENGTH, OWN_NAME
from tokenwell.errors import InvalidInputError, TokenwellError, quote
from tokenwell.formats import reading
from tokenwell.split import custom

FILE_NAME = "models.toml"

_KEYS = {
    "source": "a path or hf:org/repo",
    "split": "a split's name or a pattern",
    "special_tokens": "a table of tokens and their ids",
    "aliases": "a list of names",
    "context_length": "a number of tokens",
}


@dataclass(frozen=True)
class Listing:
    source: Path | str | None = None
    """A string is a hub repository. With none, it tells more of a model that is known already."""
    split: str | None = None
    special_tokens: Mapping[str, int] | None = None
    aliases: Sequence[str] = ()
    context_length: int | None = None


def read(file: Path) -> dict[str, Listing]:
    try:
        fields = tomllib.loads(reading.read(file).decode())
    except (ValueError, RecursionError) as error:
        raise InvalidInputError(f"{file} is not TOML: {error}.") from None
    tables = fields.pop("models", {})
    if fields or not isinstance(tables, dict):
        key = next(iter(fields), "models")
        raise InvalidInputError(f"{file} has {quote(key)}; it takes only [models.NAME] tables.")

    listings, taken = {}, {BYTES, *ENCODINGS, *tables}
    for name, table in tables.items():
        try:
            listings[name] = listing = _listing(name, table, file.parent.absolute())
            for alias in listing.aliases:
                if alias in taken or not 0 < len(alias) <= MAX_LENGTH:
                    raise InvalidInputError(
                        f"the alias {quote(alias)} is taken, empty or too long."
                    )
                taken.add(alias)
        except TokenwellError as error:
            raise InvalidInputError(f"{file}, in the model {quote(name)}: {error}") from None
    return listings


def _listing(name: str, table: Any, folder: Path) -> Listing:
    if not isinstance(table, dict):
        raise InvalidInputError(f"it must be a table, with any of {', '.join(_KEYS)}.")
    for key, value in table.items():
        if key not in _KEYS:
            hint = " A name with a dot needs quotes." if isinstance(value, dict) else ""
            raise InvalidInputError(f"{quote(key)} is not one of {', '.join(_KEYS)}.{hint}")
        if not _is_sound(key, value):
            raise InvalidInputError(f"{key} is {quote(value)}; it must be {_KEYS[key]}.")

    listing = Listing(**table)
    if not isinstance(source := listing.source, str):
        if listing.split is not None or listing.special_tokens is not None:
            raise InvalidInputError("split and special_tokens need a source.")
        return listing
    if name == BYTES or name in ENCODINGS or not OWN_NAME.fullmatch(name):
        raise InvalidInputError(
            "it needs a name that is not built in, of up to 64 letters, digits, dots, dashes and "
            "underscores. An alias can be anything."
        )
    if listing.split is not None:
        custom.resolve(listing.split)
    if source.startswith(hub.PREFIX):
        hub.parse(source)
        return listing
    path = folder / os.path.expanduser(source)
    if _is_too_long(path):
        raise InvalidInputError(f"source is {quote(source)}, which is too long for a path.")
    return replace(listing, source=path)


def _is_too_long(path: Path) -> bool:
    """A file that is only absent may come later, and is reported when its model is asked for."""
    try:
        path.stat()
    except OSError as error:
        return error.errno == errno.ENAMETOOLONG
    return False


def _is_sound(key: str, value: object) -> bool:
    match key, value:
        case "source" | "split", str(text):
            return bool(text) and "\0" not in text
        case "special_tokens", dict(ids):
            return all(type(id) is int for id in ids.values())
        case "aliases", list(names):
            return all(isinstance(name, str) for name in names)
        case "context_length", int(length):
            return length is not True and 0 < length < 2**32
    return False
