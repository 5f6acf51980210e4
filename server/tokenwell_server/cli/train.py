"""`tokenwell train`."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from tokenwell import Catalog, InvalidInputError, ModelExistsError, Trainer
from tokenwell.formats.tokenwell import SUFFIX
from tokenwell.training import DEFAULT_VOCAB_SIZE
from tokenwell_server.cli import options
from tokenwell_server.cli.backend import connect, note_missing_kernel
from tokenwell_server.cli.inputs import STDIN, read_text
from tokenwell_server.cli.output import note, printable
from tokenwell_server.cli.progress import step_progress


def train(
    name: Annotated[
        str, typer.Argument(help=f"The new model's name, or a path that ends in {SUFFIX}.")
    ],
    files: Annotated[
        list[str] | None, typer.Argument(help="One document each. By default, standard input.")
    ] = None,
    vocab_size: Annotated[
        int, typer.Option(help="Includes the 256 bytes and the special tokens.")
    ] = DEFAULT_VOCAB_SIZE,
    kind: Annotated[str, typer.Option(help="bpe, for byte-level BPE.")] = "bpe",
    split: Annotated[str, typer.Option(help="cl100k, gpt2, o200k or none.")] = "cl100k",
    special_token: Annotated[
        list[str] | None, typer.Option(help="A special token. Repeat it for more.")
    ] = None,
    server: options.Server = None,
    models: options.Models = None,
    store: options.Store = None,
) -> None:
    """Train a tokenizer on files, and store it."""
    if os.path.isfile(name) and not name.endswith(SUFFIX):
        raise typer.BadParameter(f"{name} is a file. Give the new model's name first, then files.")
    documents, special_tokens = _documents(files or [STDIN]), special_token or []
    if server:
        with connect(server) as client, step_progress("Merging") as show:
            model = client.train(
                name,
                documents,
                vocab_size,
                kind=kind,
                split=split,
                special_tokens=special_tokens,
                on_progress=lambda progress: show(progress.merges_done, progress.merges_wanted),
            )
        size, place = model.vocab_size, f"on {server}"
        corpus_bytes, token_count = model.corpus_bytes, model.token_count
    else:
        note_missing_kernel()
        trainer = Trainer(vocab_size, kind, split, special_tokens)
        size, path = _train_here(trainer, documents, name, Catalog(models, store))
        place = f"in {path}"
        corpus_bytes, token_count = trainer.corpus_bytes, trainer.token_count

    if size < vocab_size:
        note(f"the corpus ran out of pairs at {size:,} of {vocab_size:,} tokens.")
    print(
        printable(f"Stored {name} {place}, with {size:,} tokens."),
        f"The corpus's {corpus_bytes:,} bytes become {token_count:,} tokens "
        f"({corpus_bytes / token_count:.2f} bytes each).",
        sep="\n",
    )


def _train_here(
    trainer: Trainer, documents: Iterator[str], name: str, catalog: Catalog
) -> tuple[int, Path | None]:
    """Gives the vocabulary's size and its file. A taken name is refused before the work."""
    path = Path(name) if name.endswith(SUFFIX) else None
    if path is None:
        catalog.check_free(name)
    elif os.path.lexists(path):
        raise ModelExistsError(f"{path} exists already. Remove it, or choose another name.")
    for document in documents:
        trainer.add(document)
    with step_progress("Merging") as show:
        for done in trainer.learn():
            show(done, trainer.merges_wanted)
    tokenizer = trainer.tokenizer()
    if path is None:
        return tokenizer.vocab_size, catalog.add(name, tokenizer).path
    tokenizer.save(path, overwrite=False)
    return tokenizer.vocab_size, path.absolute()


def _documents(files: list[str]) -> Iterator[str]:
    for file in files:
        try:
            yield read_text(file)
        except InvalidInputError as error:
            raise InvalidInputError(f"{file}: {error}") from None
