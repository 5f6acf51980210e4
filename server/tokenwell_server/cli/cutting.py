"""`tokenwell truncate` and `chunk`."""

from enum import StrEnum
from functools import partial
from typing import Annotated, cast

import typer

from tokenwell import Catalog
from tokenwell.specials import Special
from tokenwell_server.cli import options
from tokenwell_server.cli.backend import open_tokenizers
from tokenwell_server.cli.inputs import file_or_text, sources
from tokenwell_server.cli.output import failing_on, write, write_json


class End(StrEnum):
    HEAD = "head"
    TAIL = "tail"
    BOTH = "both"


def truncate(
    max_tokens: Annotated[
        int, typer.Option("--max-tokens", "-n", min=0, help="The most tokens to keep.")
    ],
    file: options.File = None,
    text: options.Text = None,
    keep: Annotated[End, typer.Option(help="Which end stays.")] = End.HEAD,
    marker: Annotated[
        str | None,
        typer.Option(help="Stands for what is cut.", show_default="… for both, or else none"),
    ] = None,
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
    """Print as much of a text as fits a number of tokens."""
    [name] = sources([] if file is None else [file], text)
    catalog = partial(Catalog, models, store, cache_dir, offline)
    with open_tokenizers([model], server, catalog) as [tokenizer], failing_on(file):
        kept = tokenizer.truncate(
            file_or_text(name, text),
            max_tokens,
            keep=keep.value,
            marker=marker,
            special=cast(Special, special.value),
            add_special_tokens=add_special_tokens,
        )
    if as_json:
        write_json({"text": kept.text, "token_count": kept.token_count, "cut": kept.cut})
    else:
        write(kept.text.encode())


def chunk(
    max_tokens: Annotated[
        int, typer.Option("--max-tokens", "-n", min=1, help="The most tokens in a chunk.")
    ],
    files: options.Files = None,
    text: options.Text = None,
    overlap: Annotated[
        int, typer.Option(min=0, help="The most tokens that a chunk repeats from the one before.")
    ] = 0,
    model: options.Model = "",
    special: options.Special = options.SpecialMode.TEXT,
    add_special_tokens: options.AddSpecialTokens = False,
    server: options.Server = None,
    models: options.Models = None,
    store: options.Store = None,
    cache_dir: options.CacheDir = None,
    offline: options.Offline = False,
) -> None:
    """Cut texts into parts that fit a number of tokens, and print them as JSON Lines."""
    if overlap >= max_tokens:
        raise typer.BadParameter("--overlap must be less than --max-tokens.")
    names = sources(files or [], text)
    catalog = partial(Catalog, models, store, cache_dir, offline)
    with open_tokenizers([model], server, catalog) as [tokenizer]:
        for name in names:
            with failing_on(name if files else None):
                chunks = tokenizer.chunk(
                    file_or_text(name, text),
                    max_tokens,
                    overlap=overlap,
                    special=cast(Special, special.value),
                    add_special_tokens=add_special_tokens,
                )
            for index, part in enumerate(chunks):
                place = {"path": name, "index": index, "start": part.start, "end": part.end}
                write_json({**place, "token_count": part.token_count, "text": part.text})
