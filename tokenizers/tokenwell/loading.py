"""`tokenwell.load`: a name or a path in, a tokenizer out."""

import os
from collections.abc import Mapping
from pathlib import Path

from tokenwell import engines
from tokenwell.catalog import Catalog
from tokenwell.catalog.files import read_path
from tokenwell.errors import InvalidInputError, UnknownModelError, require_one_of
from tokenwell.formats.tokenwell import SUFFIX
from tokenwell.split.patterns import PATTERNS
from tokenwell.tokenizer import DEFAULT_CACHE_BYTES, Tokenizer


def load(
    model: str | os.PathLike[str] = "gpt2",
    *,
    engine: str | None = None,
    cache_bytes: int = DEFAULT_CACHE_BYTES,
    split: str | None = None,
    special_tokens: Mapping[str, int] | None = None,
    catalog: Catalog | None = None,
) -> Tokenizer:
    """Loads an encoding (`cl100k_base`), a model's name (`gpt-4o`), or a file or folder.

    A name wins over a file of that name; write `./gpt2` for the file. A rank file that is not
    one of OpenAI's needs its `split`, and may be given `special_tokens`.
    """
    if isinstance(model, str):
        catalog = catalog or Catalog()
        try:
            catalog.resolve(model)
        except UnknownModelError:
            if not (
                os.path.exists(os.path.expanduser(model)) or model.endswith((SUFFIX, ".tiktoken"))
            ):
                raise
        else:
            if split is not None or special_tokens is not None:
                raise InvalidInputError("split and special_tokens apply to files, not to names.")
            return catalog.load(model, engine=engine, cache_bytes=cache_bytes)

    if split is not None:
        require_one_of("split", split, PATTERNS)
    path = Path(model).expanduser()
    read = read_path(path, engines.select(engine), split, special_tokens)
    name = path.name if path.is_dir() else path.stem
    return Tokenizer(read, name=name, engine=engine, cache_bytes=cache_bytes)
