"""Reads the model at a path, in whichever format it is."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from tokenwell.catalog.encodings import ENCODINGS
from tokenwell.engines.protocol import Engine
from tokenwell.errors import DamagedModelError, InvalidInputError, ModelUnavailableError
from tokenwell.formats import gpt2, tiktoken, tokenwell
from tokenwell.model import Model


def read_path(
    path: Path,
    engine: Engine,
    split: str | None = None,
    special_tokens: Mapping[str, int] | None = None,
) -> Model:
    """`split` and `special_tokens` replace the file's own, or supply what it lacks."""
    if pair := gpt2.find(path):
        model = gpt2.read_model(*pair)
    elif path.is_dir() or any(path.name in names for names in gpt2.FILE_NAMES):
        pairs = ", or ".join(" and ".join(names) for names in gpt2.FILE_NAMES)
        raise ModelUnavailableError(f"{path} is not a whole model. A folder needs {pairs}.")
    elif tokenwell.recognises(path):
        model = tokenwell.read_model(path)
    elif split:
        model = tiktoken.to_model(path, tiktoken.read_tokens(path), split, {}, engine)
    else:
        model = _read_known_ranks(path, engine)

    try:
        if split not in (None, model.split):
            model = replace(model, split=split)
        if special_tokens is not None:
            model = replace(model, special_tokens=dict(special_tokens))
    except DamagedModelError as error:  # The file was sound, so the fault is the caller's.
        raise InvalidInputError(f"{error} in {path}. Give it an id that is free.") from None
    return model


def _read_known_ranks(path: Path, engine: Engine) -> Model:
    """Knows OpenAI's rank files by their names, or by their sizes once they are renamed."""
    tokens = tiktoken.read_tokens(path)
    same_size = (encoding for encoding in ENCODINGS.values() if encoding.ranks == len(tokens))
    encoding = ENCODINGS.get(path.stem) or next(same_size, None)
    if encoding is None:
        raise InvalidInputError(
            f"{path} has {len(tokens):,} ranks, like none of OpenAI's encodings, and a rank file "
            "does not say how to split text. If it is whole, open it with "
            "`tokenwell.load(path, split=...)`."
        )
    return encoding.from_ranks(tokens, path, engine)
