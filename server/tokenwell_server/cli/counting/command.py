"""The command's options, and the way from each file to its counts."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import groupby
from typing import Annotated, TypeAlias, cast

import typer

from tokenwell import Catalog, InvalidInputError
from tokenwell.specials import Special
from tokenwell_server.cli import inputs, options
from tokenwell_server.cli.backend import open_tokenizers
from tokenwell_server.cli.corpus import parts
from tokenwell_server.cli.corpus.cluster import cluster
from tokenwell_server.cli.corpus.files import File, find
from tokenwell_server.cli.corpus.outcomes import Outcome
from tokenwell_server.cli.corpus.parts import Part, Position
from tokenwell_server.cli.corpus.pools import Pool
from tokenwell_server.cli.corpus.reader import Reader
from tokenwell_server.cli.counting import report
from tokenwell_server.cli.counting.counter import Counter, Counts
from tokenwell_server.cli.counting.job import Job
from tokenwell_server.cli.counting.tally import Excesses
from tokenwell_server.cli.inputs import Advance
from tokenwell_server.cli.output import complain
from tokenwell_server.cli.progress import byte_progress

OVER_THE_LIMIT = 3
"""An exit status."""

_ByFile: TypeAlias = Iterator[tuple[File, Iterator[tuple[Part, Outcome[Counts]]]]]


def count(
    files: options.Corpus = None,
    text: options.Text = None,
    model: options.ModelList = None,
    field: options.Field = None,
    chat: options.Chat = False,
    column: options.Column = None,
    no_quotes: options.NoQuotes = False,
    skip_bad: options.SkipBad = False,
    max_tokens: Annotated[
        int | None,
        typer.Option(
            "--max-tokens", "-n", min=0, help="List what has more tokens, and exit with status 3."
        ),
    ] = None,
    special: options.Special = options.SpecialMode.TEXT,
    add_special_tokens: options.AddSpecialTokens = False,
    as_table: Annotated[
        bool, typer.Option("--table", help="Print a table with percentiles, even for plain files.")
    ] = False,
    as_json: options.Json = False,
    dask: options.Dask = None,
    task_mb: options.TaskMb = None,
    server: options.Server = None,
    models: options.Models = None,
    store: options.Store = None,
    cache_dir: options.CacheDir = None,
    offline: options.Offline = False,
) -> None:
    """Count the tokens in files, as wc counts words."""
    options.check_chat(chat, special)
    options.check_dask(dask, server)
    reader = Reader(field or [], chat, column or [], not no_quotes, skip_bad)
    found, named = _find(files or [], text), bool(files)
    names = list(dict.fromkeys(model or [""]))
    catalog = partial(Catalog, models, store, cache_dir, offline)
    with (
        open_tokenizers(names, server, catalog) as tokenizers,
        tempfile.SpooledTemporaryFile(1 << 20) as spool,
    ):
        mode = cast(Special, special.value)
        reader = reader.for_models(tokenizers, mode)
        counter = Counter(tokenizers, reader, mode, add_special_tokens, max_tokens)
        job = Job(counter, Excesses(spool))
        found = job.ledger.select(found)
        with (
            cluster(counter, dask, task_mb) if dask else nullcontext() as pool,
            byte_progress("Counting", (file.size for file in found)) as advance,
        ):
            by_file = (
                _there(pool, found, reader, advance) if pool else _here(counter, found, advance)
            )
            for file, outcomes in by_file:
                try:
                    job.add(file.path, outcomes)
                except InvalidInputError as error:
                    complain(error, file.path if named else None)
                    job.failed.append(file.path)
        if job.failed and not named:
            raise typer.Exit(1)
        job.ledger.report()
        reader.note_if_mistaken([file.path for file in job.counted])
        if as_json:
            report.as_json(job, named)
        elif as_table or not reader.is_plain or len(names) > 1:
            report.as_table(job, named)
        else:
            report.like_wc(job, named)
    if job.failed or job.is_over:
        raise typer.Exit(1 if job.failed else OVER_THE_LIMIT)


def _find(names: list[str], text: str | None) -> list[File]:
    def hinted(file: File) -> File:
        is_absent = file.error and not os.path.lexists(file.path)
        return file._replace(error=inputs.NO_SUCH_FILE if is_absent else file.error, text=text)

    return list(map(hinted, find(inputs.sources(names, text))))


def _here(counter: Counter, files: Sequence[File], advance: Advance) -> _ByFile:
    """A file is read only as far as its outcomes are taken."""

    def count_part(part: Part) -> tuple[Part, Outcome[Counts]]:
        advance(part.size)
        return part, counter([part])[0]

    for number, file in enumerate(files):
        yield file, map(count_part, parts.sent(file, counter.reader, Position(number)))


def _there(
    pool: Pool[list[Outcome[Counts]]], files: Sequence[File], reader: Reader, advance: Advance
) -> _ByFile:
    results = pool.results(files, reader, advance)
    outcomes = (pair for task, result in results for pair in zip(task, result, strict=True))
    for number, of_file in groupby(outcomes, lambda pair: pair[0].number):
        yield files[number], of_file
