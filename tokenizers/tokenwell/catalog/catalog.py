"""Turns a name into a model. A name never reaches outside the catalog's own folders."""

import difflib
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from platformdirs import user_cache_path, user_data_path

from tokenwell import atomic, engines
from tokenwell.catalog.download import download
from tokenwell.catalog.encodings import ENCODINGS
from tokenwell.catalog.files import read_path
from tokenwell.catalog.names import MODEL_NAMES, encoding_for
from tokenwell.engines.protocol import Engine
from tokenwell.errors import (
    DamagedModelError,
    InvalidInputError,
    ModelExistsError,
    ModelUnavailableError,
    UnknownModelError,
    quote,
)
from tokenwell.formats import gpt2
from tokenwell.formats.tokenwell import SUFFIX
from tokenwell.model import Model
from tokenwell.tokenizer import DEFAULT_CACHE_BYTES, Tokenizer

_BYTES = "bytes"
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
_MAX_NAME_LENGTH = 256
_YES = ("1", "t", "true", "y", "yes", "on")


@dataclass(frozen=True)
class Entry:
    name: str
    """The model's own name. For `gpt-4o`, that is `o200k_base`."""
    origin: Literal["builtin", "configured", "trained"]
    path: Path | None = None


class Catalog:
    """The built-in models, those in a read-only `models` folder, and those in the `store`.

    An argument left out comes from TOKENWELL_MODELS, TOKENWELL_STORE, TOKENWELL_CACHE_DIR or
    TOKENWELL_OFFLINE, or else is the user's own data or cache folder.
    """

    def __init__(
        self,
        models: str | os.PathLike[str] | None = None,
        store: str | os.PathLike[str] | None = None,
        cache_dir: str | os.PathLike[str] | None = None,
        offline: bool | None = None,
    ) -> None:
        self.models = _folder(models, "TOKENWELL_MODELS")
        self.store = _folder(store, "TOKENWELL_STORE") or user_data_path("tokenwell") / "store"
        self.cache_dir = _folder(cache_dir, "TOKENWELL_CACHE_DIR") or user_cache_path("tokenwell")
        if offline is None:
            offline = os.environ.get("TOKENWELL_OFFLINE", "").lower() in _YES
        self.offline = offline
        if self.models and not self.models.is_dir():
            raise InvalidInputError(f"the models folder {self.models} does not exist.")

    def entries(self) -> list[Entry]:
        """Every model, once, under its own name."""
        folders = [folder for folder in (self.models, self.store) if folder]
        files = sorted(path.name for folder in folders for path in folder.glob("*"))
        names = [_BYTES, *sorted(ENCODINGS), *(file.removesuffix(SUFFIX) for file in files)]
        return [entry for name in dict.fromkeys(names) if (entry := self._own_entry(name))]

    def resolve(self, name: str) -> Entry:
        if entry := self._find(name):
            return entry
        names = [entry.name for entry in self.entries()]
        near = difflib.get_close_matches(name[:80].lower(), dict.fromkeys([*names, *MODEL_NAMES]))
        hint = f"Did you mean {' or '.join(near)}?" if near else f"Try {', '.join(names[:12])}."
        raise UnknownModelError(f"no model is named {quote(name)}. {hint}")

    def is_on_disk(self, entry: Entry) -> bool:
        """Whether loading it needs no download."""
        return entry.name == _BYTES or self.folder_of(entry) is not None

    def folder_of(self, entry: Entry) -> Path | None:
        """Which of the three folders has its files, if any."""
        if encoding := ENCODINGS.get(entry.name):
            folders = filter(None, (self.models, self.cache_dir))
            return next(filter(encoding.find, folders), None)
        return entry.path and entry.path.parent

    def load(
        self, name: str, *, engine: str | None = None, cache_bytes: int = DEFAULT_CACHE_BYTES
    ) -> Tokenizer:
        entry = self.resolve(name)
        model = self._read(entry, engines.select(engine))
        return Tokenizer(model, name=entry.name, alias=name, engine=engine, cache_bytes=cache_bytes)

    def pull(self, name: str) -> Entry:
        """Makes sure that a good copy is on disk."""
        entry = self.resolve(name)
        self._read(entry, engines.select())
        return entry

    def check_free(self, name: str) -> None:
        """Raises unless a new model can have this name."""
        if not _NAME.fullmatch(name) or name.endswith(SUFFIX):
            raise InvalidInputError(
                f"{quote(name)} cannot name a model. Use up to 64 letters, digits, dots, dashes "
                f"and underscores; start with a letter or digit, and do not end in {SUFFIX}."
            )
        if entry := self._find(name):
            raise ModelExistsError(
                f"the name {quote(name)} is taken: it gives the {entry.origin} model {entry.name}. "
                "Choose another."
            )

    def add(self, name: str, tokenizer: Tokenizer) -> Entry:
        """Saves a model in the store. A name keeps its model until that is deleted."""
        self.check_free(name)
        atomic.sweep(self.store)
        path = self.store / f"{name}{SUFFIX}"
        tokenizer.save(path, overwrite=False)
        return Entry(name, "trained", path)

    def delete(self, name: str) -> None:
        """Removes a trained model from the store, even a damaged one. Its name is then free."""
        entry = self.resolve(name)
        if entry.origin != "trained" or entry.path is None:
            raise InvalidInputError(
                f"{quote(name)} is a {entry.origin} model. Only a trained one can be deleted."
            )
        try:
            atomic.remove(entry.path)
        except FileNotFoundError:
            raise UnknownModelError(f"{quote(name)} was deleted a moment ago.") from None
        except OSError as error:
            raise ModelUnavailableError(f"cannot delete {entry.path}: {error.strerror}.") from None

    def _find(self, name: str) -> Entry | None:
        if len(name) > _MAX_NAME_LENGTH:
            return None
        # Files come before OpenAI's model names, so that a new name never hides a stored model.
        if entry := self._own_entry(name):
            return entry
        encoding = encoding_for(name)
        return Entry(encoding, "builtin") if encoding else None

    def _own_entry(self, name: str) -> Entry | None:
        if name == _BYTES or name in ENCODINGS:
            return Entry(name, "builtin")
        if not _NAME.fullmatch(name):
            return None
        if self.models:
            if os.path.isfile(path := self.models / f"{name}{SUFFIX}"):
                return Entry(name, "configured", path)
            if os.path.isdir(path := self.models / name) and gpt2.find(path):
                return Entry(name, "configured", path)
        if os.path.isfile(path := self.store / f"{name}{SUFFIX}"):
            return Entry(name, "trained", path)
        return None

    def _read(self, entry: Entry, engine: Engine) -> Model:
        if entry.path:
            return read_path(entry.path, engine)
        if entry.name == _BYTES:
            return Model.from_pairs([], "none")
        encoding = ENCODINGS[entry.name]
        if self.models and (files := encoding.find(self.models)):
            return encoding.read(files, engine)
        if files := encoding.find(self.cache_dir):
            try:
                return encoding.read(files, engine)
            except DamagedModelError:
                if self.offline:  # Otherwise the copy is ours to replace.
                    raise
        if self.offline:
            raise ModelUnavailableError(
                f"{entry.name} is not on disk, and fetching is off. Run `tokenwell pull "
                f"{entry.name}` with it on, or put {' and '.join(encoding.files)} in the models "
                "folder (TOKENWELL_MODELS)."
            )
        return encoding.read(download(encoding, self.cache_dir), engine)


def _folder(given: str | os.PathLike[str] | None, variable: str) -> Path | None:
    folder = given or os.environ.get(variable)
    return Path(folder).expanduser() if folder else None
