"""The command's options."""

from functools import partial
from pathlib import Path
from typing import Annotated, cast

import typer

from tokenwell import Catalog, InvalidInputError, Tokenizer
from tokenwell.data.manifest import Manifest
from tokenwell.errors import listed, quote
from tokenwell.specials import Special
from tokenwell_server.cli import options
from tokenwell_server.cli.backend import load_tokenizers
from tokenwell_server.cli.corpus import parts
from tokenwell_server.cli.corpus.cluster import cluster
from tokenwell_server.cli.corpus.files import File, find, require_readable
from tokenwell_server.cli.corpus.outcomes import Ledger, attempt
from tokenwell_server.cli.corpus.reader import Reader
from tokenwell_server.cli.inputs import STDIN
from tokenwell_server.cli.output import note, printable, write_json
from tokenwell_server.cli.preparing.encoder import Encoder, require_template
from tokenwell_server.cli.preparing.folder import Folder
from tokenwell_server.cli.preparing.job import Job
from tokenwell_server.cli.progress import byte_progress
from tokenwell_server.settings import MB


def prepare(
    out: Annotated[
        Path, typer.Option("--out", "-o", metavar="DIR", help="The folder for the shards.")
    ],
    files: options.Corpus = None,
    model: options.Model = "",
    field: options.Field = None,
    chat: options.Chat = False,
    column: options.Column = None,
    no_quotes: options.NoQuotes = False,
    skip_bad: options.SkipBad = False,
    separator: Annotated[
        str, typer.Option(metavar="TOKEN", help="The special token between documents, or ''.")
    ] = "<|endoftext|>",
    special: options.Special = options.SpecialMode.TEXT,
    add_special_tokens: options.AddSpecialTokens = False,
    shard_tokens: Annotated[
        int, typer.Option(min=1, max=10**12, help="The tokens in each shard but the last.")
    ] = 100_000_000,
    force: Annotated[
        bool, typer.Option("--force", help="Replace the folder's shards, and begin again.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the manifest.")] = False,
    workers: Annotated[
        int, typer.Option(min=0, max=1024, help="Processes that encode. 0 is one for each core.")
    ] = 0,
    cache_mb: Annotated[
        int, typer.Option(min=0, max=16_000, help="The most that each worker's piece cache takes.")
    ] = 16,
    dask: options.Dask = None,
    task_mb: options.TaskMb = None,
    models: options.Models = None,
    store: options.Store = None,
    cache_dir: options.CacheDir = None,
    offline: options.Offline = False,
) -> None:
    """Turn files into token shards for training. Run it again to resume."""
    # Here, so that other commands start sooner.
    from tokenwell_server.cli.corpus.processes import processes

    options.check_chat(chat, special)
    reader = Reader(field or [], chat, column or [], not no_quotes, skip_bad)
    ledger = Ledger(reader)
    found = require_readable(ledger.select(find(files or [STDIN], without=out)))
    catalog = partial(Catalog, models, store, cache_dir, offline)
    [tokenizer] = load_tokenizers([model], catalog, cache_bytes=cache_mb * MB)
    mode = cast(Special, special.value)
    if chat:
        require_template(tokenizer)
    decisive = {
        "--field": reader.fields,
        "--chat": chat,
        "--column": reader.columns,
        "--no-quotes": no_quotes,
        "--separator": separator,
        "--special": mode,
        "--add-special-tokens": add_special_tokens,
        "--shard-tokens": shard_tokens,
        "the chat template": tokenizer.chat_template,
    }
    folder = Folder(out, tokenizer.name, tokenizer.fingerprint, decisive)
    reader, between = reader.for_models([tokenizer], mode), _id_of(separator, tokenizer)
    encoder = Encoder(tokenizer, reader, mode, add_special_tokens, between, folder.spools)
    if force:
        _try_input(found, reader)
    job = Job(folder, found, encoder, ledger, shard_tokens)
    with (
        cluster(encoder, dask, task_mb)
        if dask
        else processes(encoder, found, workers, task_mb) as pool,
        folder.claimed(force),
    ):
        if manifest := folder.finished(job.source()):
            note(f"{out} is up to date.")
        else:
            job.resume()
            try:
                with byte_progress("Encoding", (file.size for file in found)) as advance:
                    manifest = job.run(pool.results(found, reader, advance, job.position))
            except KeyboardInterrupt:
                note(f"stopped. Run it again{' without --force' * force} to go on.")
                raise
            finally:
                ledger.report()
            reader.note_if_mistaken([file.path for file in found])
    if as_json:
        write_json(manifest.as_json())
    else:
        print(printable(_summary(manifest, out)))


def _try_input(files: list[File], reader: Reader) -> None:
    """Finds a mistyped folder or field while the old shards are still there."""
    if not files:
        raise InvalidInputError("the input has no file to read, so the folder stays as it is.")
    if files[0].size and not reader.is_plain:
        part = next(parts.sent(files[0], reader, parts.START))
        Ledger(reader).accept_or_stop(part, attempt(part, reader, lambda found, _: list(found)))


def _id_of(separator: str, tokenizer: Tokenizer) -> int | None:
    if separator and separator not in tokenizer.special_tokens:
        raise InvalidInputError(
            f"{tokenizer.alias} has no special token {quote(separator)}. Give --separator one that "
            f"it has ({listed(tokenizer.special_tokens, 8)}), or '' for none."
        )
    return tokenizer.special_tokens.get(separator)


def _summary(manifest: Manifest, out: Path) -> str:
    tokens, documents, shards = (
        f"{count:,} {noun}{'s' * (count != 1)}"
        for count, noun in (
            (manifest.tokens, "token"),
            (manifest.documents, "document"),
            (len(manifest.shards), "shard"),
        )
    )
    return (
        f"{out} has {tokens} of {manifest.model} from {documents}, in {shards} of {manifest.dtype}."
    )
