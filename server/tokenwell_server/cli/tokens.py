"""`tokenwell count`, `encode` and `decode`."""

import json
import os
import re
import sys
from functools import partial
from typing import Annotated, cast

import typer

from tokenwell import Catalog, InvalidInputError
from tokenwell.errors import quote
from tokenwell.specials import Special
from tokenwell_server.cli import options
from tokenwell_server.cli.backend import open_tokenizer
from tokenwell_server.cli.inputs import STDIN, argument_text, read_text
from tokenwell_server.cli.output import complain, printable


def count(
    files: Annotated[list[str] | None, typer.Argument(help="By default, standard input.")] = None,
    text: options.Text = None,
    model: options.Model = "",
    special: options.Special = options.SpecialMode.TEXT,
    as_json: options.Json = False,
    server: options.Server = None,
    models: options.Models = None,
    store: options.Store = None,
    cache_dir: options.CacheDir = None,
    offline: options.Offline = False,
) -> None:
    """Count the tokens in files, as wc counts words."""
    names = _sources(files or [], text)
    counted: list[tuple[str, int]] = []
    failed: list[str] = []
    catalog = partial(Catalog, models, store, cache_dir, offline)
    with open_tokenizer(model, server, catalog) as tokenizer:
        for name in names:
            try:
                tokens = tokenizer.count(_read(name, text), cast(Special, special.value))
                counted.append((name, tokens))
            except InvalidInputError as error:
                complain(error, name if files else None)
                failed.append(name)
    if failed and not files:
        raise typer.Exit(1)

    total = sum(tokens for _, tokens in counted)
    if as_json:
        listed = [{"path": name, "tokens": tokens} for name, tokens in counted if files]
        print(
            json.dumps(
                {"model": tokenizer.name, "files": listed, "failed": failed, "total_tokens": total}
            )
        )
    elif files:
        for name, tokens in counted + [("total", total)] * (len(files) > 1):
            print(f"{tokens:>{len(str(total))}} {printable(name)}")
    else:
        print(total)
    if failed:
        raise typer.Exit(1)


def encode(
    file: Annotated[str | None, typer.Argument(help="By default, standard input.")] = None,
    text: options.Text = None,
    model: options.Model = "",
    special: options.Special = options.SpecialMode.TEXT,
    as_json: options.Json = False,
    server: options.Server = None,
    models: options.Models = None,
    store: options.Store = None,
    cache_dir: options.CacheDir = None,
    offline: options.Offline = False,
) -> None:
    """Print the ids of a text."""
    [name] = _sources([] if file is None else [file], text)
    catalog = partial(Catalog, models, store, cache_dir, offline)
    with open_tokenizer(model, server, catalog) as tokenizer:
        try:
            ids = tokenizer.encode(_read(name, text), cast(Special, special.value))
        except InvalidInputError as error:
            complain(error, file)
            raise typer.Exit(1) from None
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
    with open_tokenizer(model, server, catalog) as tokenizer:
        if as_bytes:
            data = tokenizer.decode_bytes(numbers)
        else:
            data = tokenizer.decode(numbers, "strict" if strict else "replace").encode()
    # A pipe gets the text exactly. A terminal gets its prompt back on a new line.
    sys.stdout.buffer.write(data + b"\n" * (sys.stdout.isatty() and not data.endswith(b"\n")))
    sys.stdout.buffer.flush()


def _sources(files: list[str], text: str | None) -> list[str]:
    if files and text is not None:
        raise typer.BadParameter("give files or --text, not both.")
    return files or [STDIN]


def _read(name: str, text: str | None) -> str:
    if text is not None:
        return argument_text(text)
    if name != STDIN and not os.path.lexists(name):
        raise InvalidInputError("there is no such file. To give the text itself, use --text.")
    return read_text(name)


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
