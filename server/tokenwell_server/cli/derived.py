"""`tokenwell shrink` and `export`."""

import json
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

import tokenwell
from tokenwell import Catalog
from tokenwell.formats import exporting
from tokenwell_server.cli import destination, options
from tokenwell_server.cli.backend import connect, open_tokenizers
from tokenwell_server.cli.output import note, printable

Source = Annotated[str, typer.Argument(help="A name, or (without --server) a path or hf:org/repo.")]


class Format(StrEnum):
    TOKENWELL = "tokenwell"
    TIKTOKEN = "tiktoken"
    GPT2 = "gpt2"
    HF = "hf"
    MINBPE = "minbpe"


_BY_SUFFIX = {
    ".tokenwell": Format.TOKENWELL,
    ".tiktoken": Format.TIKTOKEN,
    ".json": Format.HF,
    ".model": Format.MINBPE,
}


def shrink(
    model: Source,
    name: Annotated[str, typer.Argument(help=destination.HELP)],
    vocab_size: Annotated[int, typer.Option(help="Includes the special tokens.")],
    server: options.Server = None,
    models: options.Models = None,
    store: options.Store = None,
    cache_dir: options.CacheDir = None,
    offline: options.Offline = False,
) -> None:
    """Store a copy of a model with a smaller vocabulary, without training."""
    if server:
        with connect(server) as client:
            size, place = client.shrink_model(model, name, vocab_size).vocab_size, f"on {server}"
    else:
        catalog = Catalog(models, store, cache_dir, offline)
        target = destination.Destination(name, catalog)
        smaller = tokenwell.load(model, catalog=catalog).shrink(vocab_size)
        size, place = smaller.vocab_size, target.put(smaller)
    print(printable(f"Stored {name} {place}, with {size:,} tokens."))


def export(
    model: Source,
    path: Annotated[Path, typer.Argument(help="A folder for gpt2, and for hf unless it is .json.")],
    format: Annotated[Format | None, typer.Option(show_default="by the path's suffix")] = None,
    split: Annotated[
        str | None, typer.Option(help="The split or pattern of a rank file that you export from.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace files that exist.")] = False,
    server: options.Server = None,
    models: options.Models = None,
    store: options.Store = None,
    cache_dir: options.CacheDir = None,
    offline: options.Offline = False,
) -> None:
    """Write a model's files, for Tokenwell or for another library."""
    if not (format := format or _BY_SUFFIX.get(path.suffix)):
        raise typer.BadParameter(f"give --format, or a path that ends in {', '.join(_BY_SUFFIX)}.")
    if split and server:
        raise typer.BadParameter("--split is for a file, and a server's models have their own.")
    catalog = partial(Catalog, models, store, cache_dir, offline)
    with open_tokenizers([model], server, catalog, split) as [tokenizer]:
        files = tokenizer.export(format.value)
    for file in (written := exporting.write(files, path, format.value, overwrite=force)):
        print(printable(f"Wrote {file}"))
    is_whole = format == Format.TOKENWELL or (format == Format.HF and len(written) > 1)
    if tokenizer.has_chat_template and not is_whole:
        note("that has no chat template. A folder in the hf format keeps it.")
    if format == Format.TIKTOKEN:
        print("A rank file holds only tokens. Give tiktoken these beside it:")
        print(printable(f"pat_str={tokenizer.pattern!r}"))
        print(f"special_tokens={json.dumps(dict(tokenizer.special_tokens))}")
