"""Reads the model at a path, in whichever format it is."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from tokenwell.catalog.encodings import ENCODINGS
from tokenwell.engines.protocol import Engine
from tokenwell.errors import DamagedModelError, InvalidInputError, ModelUnavailableError
from tokenwell.formats import gpt2, minbpe, tiktoken, tokenwell
from tokenwell.formats.hf import reader as hf
from tokenwell.formats.reading import damaged, read
from tokenwell.kinds.base import AnyModel
from tokenwell.model import Model
from tokenwell.split import custom


def holds_a_model(folder: Path) -> bool:
    return (folder / hf.FILE_NAME).is_file() or gpt2.find(folder) is not None


def read_path(
    path: Path,
    engine: Engine,
    split: str | None = None,
    special_tokens: Mapping[str, int] | None = None,
) -> AnyModel:
    """`split` and `special_tokens` replace the file's own, or supply what it lacks."""
    split = None if split is None else custom.resolve(split)
    try:
        model = _read(path, engine, split)
    except OSError as error:
        raise ModelUnavailableError(f"cannot read {path}: {error.strerror}.") from None
    if split is None and special_tokens is None:
        return model
    if not isinstance(model, Model):
        raise InvalidInputError(f"split and special_tokens apply to byte-level BPE, not to {path}.")
    try:
        if split not in (None, model.split):
            model = replace(model, split=split)
        if special_tokens is not None:
            dropped = model.special_tokens.keys() - special_tokens.keys()
            added = tuple(token for token in model.added if token.text not in dropped)
            model = replace(model, special_tokens=dict(special_tokens), added=added)
    except DamagedModelError as error:  # The file was sound, so the fault is the caller's.
        raise InvalidInputError(f"{error} in {path}. Give it an id that is free.") from None
    return model


def _read(path: Path, engine: Engine, split: str | None) -> AnyModel:
    if (path / hf.FILE_NAME).is_file():
        return hf.read_model(path / hf.FILE_NAME)
    if pair := gpt2.find(path):
        return gpt2.read_model(*pair)
    if path.is_dir() or any(path.name in names for names in gpt2.FILE_NAMES):
        pairs = ", or ".join(" and ".join(names) for names in gpt2.FILE_NAMES)
        raise ModelUnavailableError(
            f"{path} is not a whole model. A folder needs {hf.FILE_NAME}, or {pairs}."
        )
    if tokenwell.recognises(path):
        return tokenwell.read_model(path)
    head = read(path, 64)
    if not head and not split and path.stem not in ENCODINGS:
        raise damaged(path, "it is empty")
    if path.suffix == ".json" or head.lstrip().startswith(b"{"):
        return hf.read_model(path)
    if head.startswith(b"\n") and head[2:3] == b"\n" and b"\x15" in head:
        raise ModelUnavailableError(
            f"{path} is SentencePiece's own format. Use the model's {hf.FILE_NAME}."
        )
    if minbpe.recognises(path):
        return minbpe.read_model(path)
    if split:
        return tiktoken.to_model(path, tiktoken.read_tokens(path), split, {}, engine)
    return _read_known_ranks(path, engine)


def _read_known_ranks(path: Path, engine: Engine) -> Model:
    """Knows OpenAI's rank files by their names, or by their sizes once they are renamed."""
    tokens = tiktoken.read_tokens(path)
    same_size = (encoding for encoding in ENCODINGS.values() if encoding.ranks == len(tokens))
    encoding = ENCODINGS.get(path.stem) or next(same_size, None)
    if encoding is None:
        raise InvalidInputError(
            f"{path} has {len(tokens):,} ranks, like none of OpenAI's encodings, and a rank file "
            "does not say how to split text. If it is whole, open it with "
            "`tokenwell.load(path, split=...)`, or list it in models.toml."
        )
    return encoding.from_ranks(tokens, path, engine)
