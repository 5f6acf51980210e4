"""The options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


class SpecialMode(StrEnum):
    TEXT = "text"
    ALLOW = "allow"
    REJECT = "reject"


_MODEL = "An encoding, a model's name such as gpt-4o, or (without --server) a path or hf:org/repo."
_DEFAULT_MODEL = "gpt2, or the server's default"

File = Annotated[str | None, Argument(help="By default, standard input.")]
Files = Annotated[list[str] | None, Argument(help="By default, standard input.")]
Model = Annotated[str, Option("--model", "-m", help=_MODEL, show_default=_DEFAULT_MODEL)]
ModelList = Annotated[
    list[str] | None,
    Option("--model", "-m", help=f"{_MODEL} Repeat it to compare.", show_default=_DEFAULT_MODEL),
]
Server = Annotated[
    str | None,
    Option(
        "--server",
        envvar="TOKENWELL_SERVER",
        metavar="ADDRESS",
        help="Ask this server, such as 127.0.0.1:50051 or tls://host:443, instead of working in "
        "this process. TOKENWELL_TOKEN holds its token, if it needs one.",
    ),
]
Text = Annotated[str | None, Option("--text", "-t", help="Use this text instead of a file.")]
Special = Annotated[
    SpecialMode, Option(help="What to do with special-token text such as <|endoftext|>.")
]
AddSpecialTokens = Annotated[
    bool, Option("--add-special-tokens", help="Include the BOS and EOS that go around a text.")
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Models = Annotated[
    Path | None,
    Option(
        "--models",
        envvar="TOKENWELL_MODELS",
        metavar="DIR",
        help="A read-only folder of vocabulary files.",
    ),
]
Store = Annotated[
    Path | None,
    Option(
        "--store",
        envvar="TOKENWELL_STORE",
        metavar="DIR",
        help="The folder for trained models.",
        show_default="your data folder",
    ),
]
CacheDir = Annotated[
    Path | None,
    Option(
        "--cache-dir",
        envvar="TOKENWELL_CACHE_DIR",
        metavar="DIR",
        help="The folder for downloads.",
        show_default="your cache folder",
    ),
]
Offline = Annotated[
    bool, Option("--offline", envvar="TOKENWELL_OFFLINE", help="Never download a vocabulary.")
]
