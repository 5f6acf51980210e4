"""`tokenwell train`."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

from tokenwell import Catalog, Trainer, TrainReport
from tokenwell.formats.tokenwell import SUFFIX
from tokenwell.training import LearntMerge
from tokenwell_server.cli import destination, options, train_report
from tokenwell_server.cli.backend import connect, note_missing_kernel
from tokenwell_server.cli.corpus.cluster import cluster
from tokenwell_server.cli.corpus.documents import PieceCounter, documents
from tokenwell_server.cli.corpus.files import File, find, require_readable
from tokenwell_server.cli.corpus.outcomes import Ledger
from tokenwell_server.cli.corpus.reader import Reader
from tokenwell_server.cli.inputs import STDIN, Advance
from tokenwell_server.cli.output import note, printable, write_json
from tokenwell_server.cli.progress import training_progress


def train(
    name: Annotated[str, typer.Argument(help=destination.HELP)],
    files: options.Corpus = None,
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
    field: options.Field = None,
    column: options.Column = None,
    no_quotes: options.NoQuotes = False,
    skip_bad: options.SkipBad = False,
    dask: options.Dask = None,
    task_mb: options.TaskMb = None,
    server: options.Server = None,
    models: options.Models = None,
    store: options.Store = None,
) -> None:
    """Train a tokenizer on files, store it, and report on it."""
    if os.path.isfile(name) and not name.endswith(SUFFIX):
        raise typer.BadParameter(f"{name} is a file. Give the new model's name first, then files.")
    if plot:
        train_report.check_chart(plot)
    options.check_dask(dask, server)
    reader = Reader(
        field or [], False, column or [], not no_quotes, skip_bad, checks_first=skip_bad
    )
    ledger = Ledger(reader)
    corpus = _Corpus(require_readable(ledger.select(find(files or [STDIN]))), reader, ledger)
    settings = {
        "vocab_size": vocab_size,
        "kind": kind,
        "split": split,
        "special_tokens": special_token or [],
        "min_frequency": min_frequency,
        "max_token_length": max_token_length,
    }
    if server:
        size, place, report = _train_there(server, name, corpus, settings)
    else:
        catalog = Catalog(models, store)
        size, place, report = _train_here(catalog, name, corpus, settings, dask, task_mb)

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


class _Corpus(NamedTuple):
    files: list[File]
    reader: Reader
    ledger: Ledger

    def progress(self) -> AbstractContextManager[tuple[Advance, Callable[[int, int], None]]]:
        return training_progress(file.size for file in self.files)


def _train_here(
    catalog: Catalog,
    name: str,
    corpus: _Corpus,
    settings: dict[str, Any],
    dask: str | None,
    task_mb: float | None,
) -> tuple[int, str, TrainReport]:
    """Gives the vocabulary's size, where the model is, and the report."""
    note_missing_kernel()
    trainer, target = Trainer(**settings), destination.Destination(name, catalog)
    with corpus.progress() as (read, merged):
        if dask:
            _count_on_cluster(trainer, corpus, settings, dask, task_mb, read)
        else:
            for document in documents(*corpus, read):
                trainer.add_document(document)
        corpus.ledger.report()
        for done in trainer.learn():
            merged(done, trainer.merges_wanted)
    tokenizer = trainer.tokenizer(cache_bytes=0)
    assert tokenizer.report
    return tokenizer.vocab_size, target.put(tokenizer), tokenizer.report


def _count_on_cluster(
    trainer: Trainer,
    corpus: _Corpus,
    settings: dict[str, Any],
    address: str,
    task_mb: float | None,
    read: Advance,
) -> None:
    files, reader, ledger = corpus
    # A bad text is skipped whole, so then none is shared between tasks.
    has_seams = trainer.has_seams and not reader.skips_bad
    reader = replace(reader, has_seams=has_seams, uncut=frozenset(settings["special_tokens"]))
    with cluster(PieceCounter(reader, settings), address, task_mb) as pool:
        for task, (counts, outcomes) in pool.results(files, reader, read):
            for part, outcome in zip(task, outcomes, strict=True):
                ledger.accept_or_stop(part, outcome)
            assert counts
            trainer.add_counts(counts)


def _train_there(
    server: str, name: str, corpus: _Corpus, settings: dict[str, Any]
) -> tuple[int, str, TrainReport]:
    with connect(server) as client, corpus.progress() as (read, merged):
        model = client.train(
            name,
            documents(*corpus, read),
            on_progress=lambda progress: merged(progress.merges_done, progress.merges_wanted),
            **settings,
        )
    corpus.ledger.report()
    merges = [LearntMerge(*merge) for merge in model.learnt]
    found = model.corpus_bytes, model.token_count, model.stopped_early, model.curve, merges
    return model.vocab_size, f"on {server}", TrainReport(*found)
