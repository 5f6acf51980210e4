"""Tokenwell's own file, which holds all of a model. `docs/models.md` describes it.

The first line has the format's version and the SHA-256 of the second, which is JSON.
"""

import hashlib
import json
import re
from array import array
from base64 import b64decode, b64encode
from pathlib import Path

from tokenwell import atomic
from tokenwell.errors import ModelExistsError, ModelUnavailableError
from tokenwell.formats.reading import contents_of, damaged, read
from tokenwell.model import Model

SUFFIX = ".tokenwell"
_VERSION = 1
_HEADER = re.compile(rb"tokenwell-model v(\d{1,9}) sha256:([0-9a-f]{64})\s")


def write(model: Model, path: Path, *, overwrite: bool) -> None:
    fields = {
        "kind": "bpe",
        "split": model.split,
        "special_tokens": dict(model.special_tokens),
        "whole_pieces": model.whole_pieces,
        "tokens": [b64encode(token).decode() for token in model.tokens],
        "merges": list(model.rules()),
    }
    body = json.dumps(fields, separators=(",", ":"))
    header = f"tokenwell-model v{_VERSION} sha256:{hashlib.sha256(body.encode()).hexdigest()}"
    try:
        atomic.write(path, f"{header}\n{body}\n".encode(), overwrite=overwrite)
    except OSError as error:
        if isinstance(error, FileExistsError) and path.exists():
            raise ModelExistsError(f"{path.name} exists already. Choose another name.") from None
        raise ModelUnavailableError(f"cannot write {path}: {error.strerror}.") from None


def recognises(path: Path) -> bool:
    return path.suffix == SUFFIX or read(path, 32).startswith(b"tokenwell-model ")


def read_model(path: Path) -> Model:
    data = read(path)
    header = _HEADER.match(data)
    if not header:
        raise damaged(path, "it does not start like a Tokenwell model", 1)
    if int(header[1]) != _VERSION:
        raise ModelUnavailableError(
            f"{path} is in format version {int(header[1])}, and this release reads version "
            f"{_VERSION}. Upgrade Tokenwell."
        )
    body = data[header.end() :].strip()
    if hashlib.sha256(body).hexdigest() != header[2].decode():
        raise damaged(path, "the checksum is wrong, so it was cut short or altered")
    try:
        fields = json.loads(body)
        if fields["kind"] != "bpe":
            raise ModelUnavailableError(f"{path} is a newer kind of model. Upgrade Tokenwell.")
        with contents_of(path):
            return Model(
                tokens=[b64decode(token, validate=True) for token in fields["tokens"]],
                merges=array("I", (id for merge in fields["merges"] for id in merge)),
                split=fields["split"],
                special_tokens=dict(fields["special_tokens"]),
                whole_pieces=bool(fields["whole_pieces"]),
            )
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
        raise damaged(path, "the JSON does not describe a model", 2) from None
