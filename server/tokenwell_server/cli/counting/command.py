"""The command's options, and the way from each file to its reader."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Annotated, NamedTuple, cast

import typer

from tokenwell import Catalog, InvalidInputError
from tokenwell.specials import Special
from tokenwell_server.cli import inputs, options
from tokenwell_server.cli.backend import open_tokenizers
from tokenwell_server.cli.counting import json_lines, report, tables
from tokenwell_server.cli.counting.files import File, find
from tokenwell_server.cli.counting.job import Job
from tokenwell_server.cli.counting.records import Record
from tokenwell_server.cli.counting.tally import Excesses
from tokenwell_server.cli.output import complain, note
from tokenwell_server.cli.progress import byte_progress, size_of

OVER_THE_LIMIT = 3
"""An exit status."""

_RECORDS = "Records"


class Reader(NamedTuple):
    read: Callable[[Iterable[str]], Iterator[Record]]
    suffixes: tuple[str, ...]
    """Of the files to take from a folder."""


def count(
    files: Annotated[
        list[str] | None, typer.Argument(help="Files or folders. By default, standard input.")
    ] = None,
    text: options.Text = None,
    model: options.ModelList = None,
    field: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="Read JSON Lines, and count this field or path (doc.text). Repeat to add.",
            rich_help_panel=_RECORDS,
        ),
    ] = None,
    chat: Annotated[
        bool,
        typer.Option(
            "--chat", help="Read JSON Lines, with a chat on each.", rich_help_panel=_RECORDS
        ),
    ] = False,
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="Read CSV or TSV, and count this column. Repeat to add.",
            rich_help_panel=_RECORDS,
        ),
    ] = None,
    no_quotes: Annotated[
        bool,
        typer.Option(
            "--no-quotes", help="Take a table's quotes as text.", rich_help_panel=_RECORDS
        ),
    ] = False,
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
    server: options.Server = None,
    models: options.Models = None,
    store: options.Store = None,
    cache_dir: options.CacheDir = None,
    offline: options.Offline = False,
) -> None:
    """Count the tokens in files, as wc counts words."""
    if chat and special != options.SpecialMode.TEXT:
        raise typer.BadParameter("special-token text in a chat is always text. Drop --special.")
    reader = _reader(field or [], chat, column or [], no_quotes)
    found, named = list(find(inputs.sources(files or [], text))), bool(files)
    names = list(dict.fromkeys(model or [""]))
    catalog = partial(Catalog, models, store, cache_dir, offline)
    with (
        open_tokenizers(names, server, catalog) as tokenizers,
        tempfile.SpooledTemporaryFile(1 << 20) as spool,
    ):
        job = Job(
            tokenizers,
            cast(Special, special.value),
            add_special_tokens,
            max_tokens,
            Excesses(spool),
        )
        with byte_progress("Counting", (size_of(file.path) for file in found)) as advance:
            for file in found:
                try:
                    _add(job, file, text, reader, advance)
                except inputs.BinaryFileError:
                    job.skipped.append(file.path)
                except InvalidInputError as error:
                    complain(error, file.path if named else None)
                    job.failed.append(file.path)
        if job.failed and not named:
            raise typer.Exit(1)
        _note_surprises(job, reader)
        if as_json:
            report.as_json(job, named)
        elif as_table or reader or len(names) > 1:
            report.as_table(job, named)
        else:
            report.like_wc(job, named)
    if job.failed or job.is_over:
        raise typer.Exit(1 if job.failed else OVER_THE_LIMIT)


def _reader(fields: list[str], chat: bool, columns: list[str], no_quotes: bool) -> Reader | None:
    """None takes each file as one text."""
    if columns and (fields or chat):
        raise typer.BadParameter("--column reads tables, and --field and --chat read JSON Lines.")
    if no_quotes and not columns:
        raise typer.BadParameter("--no-quotes applies to tables, so it needs --column.")
    if columns:
        return Reader(partial(tables.read, columns=columns, quotes=not no_quotes), tables.SUFFIXES)
    if fields or chat:
        return Reader(partial(json_lines.read, fields=fields, chats=chat), json_lines.SUFFIXES)
    return None


def _add(
    job: Job, file: File, text: str | None, reader: Reader | None, advance: Callable[[int], object]
) -> None:
    if file.error:
        raise InvalidInputError(f"{file.error.strerror}.")
    if reader and file.in_folder and not file.has_suffix(reader.suffixes):
        advance(size_of(file.path) or 0)
        job.skipped.append(file.path)
        return
    refuse_binary = file.in_folder and not reader
    blocks = inputs.file_or_text_blocks(file.path, text, advance, refuse_binary=refuse_binary)
    if reader:
        job.add_records(file.path, reader.read(inputs.lines(blocks)))
    else:
        job.add_text(file.path, blocks)


def _note_surprises(job: Job, reader: Reader | None) -> None:
    if job.skipped:
        kind = f"named *{' or *'.join(reader.suffixes)}" if reader else "text"
        others = f" and {len(job.skipped) - 1:,} more" if len(job.skipped) > 1 else ""
        note(f"skipped what is not {kind}: {job.skipped[0]}{others}.")
    for suffixes, flags in (
        ((".jsonl", ".ndjson"), "--field NAME or --chat"),
        (tables.SUFFIXES, "--column NAME"),
    ):
        paths = (file.path for file in job.counted if File(file.path).has_suffix(suffixes))
        if not reader and (path := next(paths, None)):
            note(f"{path} was counted whole, as text. To count its records, add {flags}.")
