"""Tokenwell's own file, which holds all of any model. `docs/formats.md` describes it.

The first line has the format's version and the SHA-256 of the second, which is JSON.
"""

import hashlib
import json
import re
from array import array
from base64 import b64decode, b64encode
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar, get_args

from tokenwell.errors import ModelUnavailableError
from tokenwell.formats.hf import reader as hf
from tokenwell.formats.reading import contents_of, damaged, exactly, read, shape_of
from tokenwell.formats.writing import Files
from tokenwell.kinds.base import AddedToken, AnyModel, ChatTemplate, Trim
from tokenwell.kinds.classic import ClassicModel
from tokenwell.kinds.hf import HfModel
from tokenwell.kinds.units import CharModel, UnitModel, WordModel
from tokenwell.model import Model

T = TypeVar("T")

SUFFIX = ".tokenwell"
_VERSION = 1
_HEADER = re.compile(rb"tokenwell-model v(\d{1,9}) sha256:([0-9a-f]{64})\s")

# A reader skips fields that it does not know, but refuses a kind. So `bpe` never gains a meaning.
_PLAIN_SPLITS = ("cl100k", "gpt2", "o200k", "none")


def to_files(model: AnyModel) -> Files:
    body = json.dumps(_to_fields(model), separators=(",", ":"))
    header = f"tokenwell-model v{_VERSION} sha256:{hashlib.sha256(body.encode()).hexdigest()}"
    return {f"tokenizer{SUFFIX}": f"{header}\n{body}\n".encode()}


def recognises(path: Path) -> bool:
    return path.suffix == SUFFIX or read(path, 64).startswith(b"tokenwell-model ")


def read_model(path: Path) -> AnyModel:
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
    with shape_of(path, "a model", 2):
        fields = json.loads(body)
        if fields["kind"] == "hf":
            return hf.read_stored(path, fields["pipeline"], str(fields["why"]), _shared(fields))
        with contents_of(path):
            return _from_fields(path, fields)


def _to_fields(model: AnyModel) -> dict[str, Any]:
    optional: dict[str, Any] = {
        "prefix": model.prefix,
        "suffix": model.suffix,
        "trim": model.trim != "never" and model.trim,
        "chat_template": model.chat_template and asdict(model.chat_template),
        "context_length": model.context_length,
    }
    fields: dict[str, Any] = {"special_tokens": dict(model.special_tokens)}
    kind = model.kind
    match model:
        case Model():
            optional |= {"added": model.added, "nfc": model.nfc}
            optional["leading_space"] = model.leading_space
            fields = {"split": model.split, **fields, "whole_pieces": model.whole_pieces}
            fields["tokens"] = [b64encode(token).decode() for token in model.tokens]
            fields["merges"] = list(model.rules())
            if any(optional.values()) or model.split not in _PLAIN_SPLITS:
                kind = "bpe-pipeline"
        case UnitModel():
            fields |= {"tokens": model.tokens, "counts": model.counts}
        case ClassicModel():
            fields |= {"tokens": model.tokens, "merges": list(model.rules())}
        case HfModel():
            kind, fields = "hf", {"why": model.why, "pipeline": model.fields()}
    return {"kind": kind, **fields, **{name: value for name, value in optional.items() if value}}


def _from_fields(path: Path, fields: dict[str, Any]) -> AnyModel:
    def merges() -> "array[int]":
        return array("I", (id for merge in fields["merges"] for id in merge))

    def shared() -> dict[str, Any]:
        return {"special_tokens": _table(int, fields["special_tokens"]), **_shared(fields)}

    match fields["kind"]:
        case "bpe" | "bpe-pipeline":
            return Model(
                tokens=[b64decode(token, validate=True) for token in fields["tokens"]],
                merges=merges(),
                split=fields["split"],
                whole_pieces=bool(fields["whole_pieces"]),
                added=tuple(_added(*token) for token in fields.get("added", ())),
                nfc=bool(fields.get("nfc")),
                leading_space=bool(fields.get("leading_space")),
                **shared(),
            )
        case "char" | "word" as kind:
            make = CharModel if kind == "char" else WordModel
            return make(list(fields["tokens"]), list(map(int, fields["counts"])), **shared())
        case "classic":
            return ClassicModel(list(fields["tokens"]), merges(), **shared())
    raise ModelUnavailableError(f"{path} is a newer kind of model. Upgrade Tokenwell.")


def _shared(fields: dict[str, Any]) -> dict[str, Any]:
    """Nothing reads some of these until a chat is counted, which is too late to blame the file."""
    trim, length = fields.get("trim", "never"), fields.get("context_length")
    if trim not in get_args(Trim) or not (length is None or 0 < exactly(int, length) < 2**32):
        raise ValueError
    if template := fields.get("chat_template"):
        template = ChatTemplate(_table(str, template["sources"]), _table(str, template["tokens"]))
    return {
        "prefix": tuple(fields.get("prefix", ())),
        "suffix": tuple(fields.get("suffix", ())),
        "trim": trim,
        "chat_template": template or None,
        "context_length": length,
    }


def _added(text: object, id: object, *flags: object) -> AddedToken:
    return AddedToken(exactly(str, text), exactly(int, id), *(exactly(bool, f) for f in flags))


def _table(kind: type[T], table: dict[str, object]) -> dict[str, T]:
    return {name: exactly(kind, value) for name, value in table.items()}
