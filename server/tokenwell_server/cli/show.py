"""`tokenwell show`."""

import os
import sys
from enum import StrEnum
from functools import partial
from typing import Annotated, cast

import typer

from tokenwell import Catalog, InvalidInputError
from tokenwell.specials import Special
from tokenwell_server.cli import colouring, options
from tokenwell_server.cli.backend import open_tokenizers
from tokenwell_server.cli.inputs import STDIN, argument_text, blocks
from tokenwell_server.cli.output import failing_on, printable, write

MAX_CHARACTERS = 1_000_000


class When(StrEnum):
    AUTO = "auto"
    ALWAYS = "always"
    NEVER = "never"


def show(
    text: Annotated[str | None, typer.Argument(help="By default, standard input.")] = None,
    file: Annotated[
        str | None, typer.Option("--file", "-f", metavar="FILE", help="Show this file's text.")
    ] = None,
    model: options.ModelList = None,
    special: options.Special = options.SpecialMode.TEXT,
    add_special_tokens: options.AddSpecialTokens = False,
    ids: Annotated[
        bool, typer.Option("--ids", help="List each token on a line, with its id and bytes.")
    ] = False,
    color: Annotated[
        When, typer.Option(help="Without colour, bars part the tokens. NO_COLOR turns it off too.")
    ] = When.AUTO,
    server: options.Server = None,
    models: options.Models = None,
    store: options.Store = None,
    cache_dir: options.CacheDir = None,
    offline: options.Offline = False,
) -> None:
    """Colour the tokens of a text."""
    if file is not None and text is not None:
        raise typer.BadParameter("give a text or --file, not both.")
    catalog = partial(Catalog, models, store, cache_dir, offline)
    has_colour = _wants_colour(color)
    with open_tokenizers(model or [""], server, catalog) as tokenizers, failing_on(file):
        text = _read(file or STDIN) if text in (None, STDIN) else argument_text(text, "the text")
        for index, tokenizer in enumerate(tokenizers):
            tokens = tokenizer.tokenize(
                text, special=cast(Special, special.value), add_special_tokens=add_special_tokens
            )
            heading = _heading(tokenizer.name, len(tokens.ids), len(text.encode()))
            if ids:
                drawn = colouring.as_list(tokens, has_colour)
            else:
                specials = set(tokenizer.special_tokens.values())
                drawn = colouring.as_text(text, tokens, specials, has_colour)
            lines = [""] * (index > 0) + [heading, *drawn]
            write("".join(f"{line}\n" for line in lines).encode())


def _read(name: str) -> str:
    text = ""
    for block in blocks(name):
        if len(text := text + block) > MAX_CHARACTERS:
            raise InvalidInputError(
                f"the text has over {MAX_CHARACTERS:,} characters. Show a part, or use `count`."
            )
    return text


def _heading(model: str, tokens: int, size: int) -> str:
    counted = f"{printable(model)}: {tokens:,} token{'s' * (tokens != 1)}"
    return f"{counted}, {size / tokens:.2f} bytes per token" if tokens else counted


def _wants_colour(when: When) -> bool:
    is_refused = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return when is When.ALWAYS or (when is When.AUTO and sys.stdout.isatty() and not is_refused)
