"""The options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option


class SpecialMode(StrEnum):
    TEXT = "text"
    ALLOW = "allow"
    REJECT = "reject"


_MODEL = "An encoding, a model's name such as gpt-4o, or (without --server) a path or hf:org/repo."
_DEFAULT_MODEL = "gpt2, or the server's default"

_RECORDS, _CLUSTER = "Records", "Cluster"

Corpus = Annotated[list[str] | None, Argument(help="Files or folders. By default, standard input.")]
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
Field = Annotated[
    list[str] | None,
    Option(
        metavar="NAME",
        help="Read JSON Lines, and take this field or path (doc.text). Repeat to add.",
        rich_help_panel=_RECORDS,
    ),
]
Chat = Annotated[
    bool, Option("--chat", help="Read JSON Lines, with a chat on each.", rich_help_panel=_RECORDS)
]
Column = Annotated[
    list[str] | None,
    Option(
        metavar="NAME",
        help="Read CSV or TSV, and take this column. Repeat to add.",
        rich_help_panel=_RECORDS,
    ),
]
NoQuotes = Annotated[
    bool, Option("--no-quotes", help="Take a table's quotes as text.", rich_help_panel=_RECORDS)
]
SkipBad = Annotated[
    bool,
    Option(
        "--skip-bad",
        help="Leave out bad records, and say how many. A plain file is one record.",
        rich_help_panel=_RECORDS,
    ),
]
Dask = Annotated[
    str | None,
    Option(
        metavar="ADDRESS",
        help="Spread the files over this scheduler's workers, which must see the same paths.",
        rich_help_panel=_CLUSTER,
    ),
]
TaskMb = Annotated[
    float | None,
    Option(
        min=0.001,
        max=100_000,
        help="About how much input each task gets.",
        show_default="8 here, and 32 on a cluster",
        rich_help_panel=_CLUSTER,
    ),
]


def check_chat(chat: bool, special: SpecialMode) -> None:
    if chat and special != SpecialMode.TEXT:
        raise BadParameter("special-token text in a chat is always text. Drop --special.")


def check_dask(dask: str | None, server: str | None) -> None:
    if dask and server:
        raise BadParameter(
            "give --dask or --server, not both. TOKENWELL_SERVER counts as --server."
        )
