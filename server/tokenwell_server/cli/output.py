"""What commands say to a person. It goes to stderr, so that stdout holds only results."""

import re
import sys

_ITEM = re.compile(r"^(texts|sequences)\[\d+\]:? ")


def printable(text: str) -> str:
    r"""A file's name can hold anything, such as a terminal's escape codes.

    >>> printable("a\x1b[2J\nb")
    'a\\x1b[2J\\nb'
    """
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def note(message: str) -> None:
    print(f"tokenwell: {printable(message)}", file=sys.stderr, flush=True)


def complain(error: Exception, source: str | None = None) -> None:
    """Speaks of the user's file where the library or the server speaks of `texts[0]`."""
    if source is None:
        note(_ITEM.sub("", str(error)))
    else:
        note(f"{source}: {_ITEM.sub('', str(error))}")
