"""`tokenwell encode` and `decode`."""

import json
import re
from functools import partial
from typing import Annotated, cast

import typer

from tokenwell import Catalog, InvalidInputError
from tokenwell.errors import quote
from tokenwell.specials import Special
from tokenwell_server.cli import options
from tokenwell_server.cli.backend import open_tokenizers
from tokenwell_server.cli.inputs import STDIN, file_or_text, read_text, sources
from tokenwell_server.cli.output import failing_on, write


def encode(
    file: options.File = None,
    text: options.Text = None,
    model: options.Model = "",
    special: options.Special = options.SpecialMode.TEXT,
    add_special_tokens: options.AddSpecialTokens = False,
    as_json: options.Json = False,
    server: options.Server = None,
    models: options.Models = None,
    store: options.Store = None,
    cache_dir: options.CacheDir = None,
    offline: options.Offline = False,
) -> None:
    """Print the ids of a text."""
    [name] = sources([] if file is None else [file], text)
    catalog = partial(Catalog, models, store, cache_dir, offline)
    with open_tokenizers([model], server, catalog) as [tokenizer], failing_on(file):
        ids = tokenizer.encode(
            file_or_text(name, text),
            special=cast(Special, special.value),
            add_special_tokens=add_special_tokens,
        )
    print(json.dumps(ids) if as_json else " ".join(map(str, ids)))


def decode(
    ids: Annotated[
        list[str] | None,
        typer.Argument(help="Numbers, or a JSON list. By default, from standard input."),
    ] = None,
    model: options.Model = "",
    as_bytes: Annotated[
        bool, typer.Option("--bytes", help="Write the exact bytes, even if they are not UTF-8.")
    ] = False,
    strict: Annotated[
        bool, typer.Option("--strict", help="Fail on invalid UTF-8 instead of writing U+FFFD.")
    ] = False,
    server: options.Server = None,
    models: options.Models = None,
    store: options.Store = None,
    cache_dir: options.CacheDir = None,
    offline: options.Offline = False,
) -> None:
    """Print the text of some ids."""
    numbers = _parse_ids(" ".join(ids) if ids and ids != [STDIN] else read_text(STDIN))
    catalog = partial(Catalog, models, store, cache_dir, offline)
    with open_tokenizers([model], server, catalog) as [tokenizer]:
        if as_bytes:
            data = tokenizer.decode_bytes(numbers)
        else:
            data = tokenizer.decode(numbers, errors="strict" if strict else "replace").encode()
    write(data)


def _parse_ids(listing: str) -> list[int]:
    """
    >>> _parse_ids("[15496, 11]"), _parse_ids("15496 11")
    ([15496, 11], [15496, 11])
    """
    words = listing.strip().removeprefix("[").removesuffix("]").replace(",", " ").split()
    for word in words:
        if not re.fullmatch(r"[0-9]{1,10}", word):
            raise InvalidInputError(f"{quote(word)} is not an id. Give numbers, such as 15496 11.")
    return [int(word) for word in words]
