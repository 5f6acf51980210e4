"""`tokenwell train`."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from tokenwell import Catalog, InvalidInputError, Trainer, TrainReport
from tokenwell.formats.tokenwell import SUFFIX
from tokenwell.training import LearntMerge
from tokenwell_server.cli import destination, options, train_report
from tokenwell_server.cli.backend import connect, note_missing_kernel
from tokenwell_server.cli.inputs import STDIN, blocks
from tokenwell_server.cli.output import note, printable, write_json
from tokenwell_server.cli.progress import training_progress


def train(
    name: Annotated[str, typer.Argument(help=destination.HELP)],
    files: Annotated[
        list[str] | None, typer.Argument(help="One document each. By default, standard input.")
    ] = None,
    vocab_size: Annotated[
        int | None,
        typer.Option(
            help="Includes the alphabet and the special tokens.",
            show_default="4096, or every character or word",
        ),
    ] = None,
    kind: Annotated[str, typer.Option(help="bpe (on bytes), char, word or classic.")] = "bpe",
    split: Annotated[
        str,
        typer.Option(
            help="For bpe: cl100k, gpt2, o200k, llama3, qwen, smollm, none, or a pattern."
        ),
    ] = "cl100k",
    special_token: Annotated[
        list[str] | None, typer.Option(help="A special token. Repeat it for more.")
    ] = None,
    min_frequency: Annotated[
        int, typer.Option(help="What occurs less often gets no token.", min=0)
    ] = 1,
    max_token_length: Annotated[
        int | None, typer.Option(help="In bytes for bpe, or else in characters.", min=1)
    ] = None,
    plot: Annotated[
        Path | None,
        typer.Option(
            help="Draw tokens against vocabulary size, as PNG, SVG or PDF.", metavar="FILE"
        ),
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the whole report as JSON.")
    ] = False,
    server: options.Server = None,
    models: options.Models = None,
    store: options.Store = None,
) -> None:
    """Train a tokenizer on files, store it, and report on it."""
    if os.path.isfile(name) and not name.endswith(SUFFIX):
        raise typer.BadParameter(f"{name} is a file. Give the new model's name first, then files.")
    if plot:
        train_report.check_chart(plot)
    files = files or [STDIN]
    settings = {
        "vocab_size": vocab_size,
        "kind": kind,
        "split": split,
        "special_tokens": special_token or [],
        "min_frequency": min_frequency,
        "max_token_length": max_token_length,
    }
    if server:
        size, place, report = _train_there(server, name, files, settings)
    else:
        size, place, report = _train_here(Catalog(models, store), name, files, settings)

    if report.stopped_early:
        wanted = f" of {vocab_size:,}" if vocab_size else ""
        note(f"the corpus ran out of pairs at {size:,}{wanted} tokens.")
    if as_json:
        write_json({"name": name, "kind": kind, "vocab_size": size, **train_report.as_json(report)})
    else:
        print(printable(f"Stored {name} {place}, with {size:,} tokens."))
        train_report.print_summary(report)
    if plot:
        train_report.draw_chart(report, plot)


def _train_here(
    catalog: Catalog, name: str, files: list[str], settings: dict[str, Any]
) -> tuple[int, str, TrainReport]:
    """Gives the vocabulary's size, where the model is, and the report."""
    note_missing_kernel()
    trainer, target = Trainer(**settings), destination.Destination(name, catalog)
    with training_progress(files) as (read, merged):
        for file in files:
            trainer.add_document(_document(file, read))
        for done in trainer.learn():
            merged(done, trainer.merges_wanted)
    tokenizer = trainer.tokenizer(cache_bytes=0)
    assert tokenizer.report
    return tokenizer.vocab_size, target.put(tokenizer), tokenizer.report


def _train_there(
    server: str, name: str, files: list[str], settings: dict[str, Any]
) -> tuple[int, str, TrainReport]:
    with connect(server) as client, training_progress(files) as (read, merged):
        model = client.train(
            name,
            (_document(file, read) for file in files),
            on_progress=lambda progress: merged(progress.merges_done, progress.merges_wanted),
            **settings,
        )
    merges = [LearntMerge(*merge) for merge in model.learnt]
    found = model.corpus_bytes, model.token_count, model.stopped_early, model.curve, merges
    return model.vocab_size, f"on {server}", TrainReport(*found)


def _document(file: str, read: Callable[[int], object]) -> Iterator[str]:
    try:
        yield from blocks(file, read)
    except InvalidInputError as error:
        raise InvalidInputError(f"{file}: {error}") from None
