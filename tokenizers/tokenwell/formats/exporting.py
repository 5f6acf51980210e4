"""A model, out to any format."""

from collections.abc import Callable, Mapping
from pathlib import Path

from tokenwell import atomic
from tokenwell.errors import (
    InvalidInputError,
    ModelExistsError,
    ModelUnavailableError,
    require_one_of,
)
from tokenwell.formats import gpt2, minbpe, tiktoken, tokenwell
from tokenwell.formats.hf import writer as hf
from tokenwell.formats.writing import CannotHoldError, Files
from tokenwell.kinds.base import AnyModel

FORMATS: dict[str, Callable[[AnyModel], Files]] = {
    "tokenwell": tokenwell.to_files,
    "tiktoken": tiktoken.to_files,
    "gpt2": gpt2.to_files,
    "hf": hf.to_files,
    "minbpe": minbpe.to_files,
}


def to_files(model: AnyModel, format: str) -> Files:
    require_one_of("format", format, FORMATS)
    try:
        return FORMATS[format](model)
    except CannotHoldError as reason:
        others = "tokenwell" if format == "hf" else "hf or tokenwell"
        raise InvalidInputError(
            f"the {format} format cannot hold this model: {reason}. Use {others}."
        ) from None


def write(files: Mapping[str, bytes], path: Path, format: str, *, overwrite: bool) -> list[Path]:
    """`path` is a folder for gpt2, and for hf unless it ends in `.json`. Else it is the file."""
    if format == "gpt2" or (format == "hf" and path.suffix != ".json"):
        targets = {path / Path(name).name: data for name, data in files.items()}
    else:
        targets = {path: next(iter(files.values()))}
    try:
        atomic.write_all(targets, overwrite=overwrite)
    except OSError as error:
        if isinstance(error, FileExistsError) and (
            taken := next(filter(Path.exists, targets), None)
        ):
            raise ModelExistsError(f"{taken.name} exists already. Choose another name.") from None
        raise ModelUnavailableError(f"cannot write {path}: {error.strerror}.") from None
    return list(targets)
