"""The class of every code point, frozen at Unicode 16.

That is the version inside tiktoken. Python and `regex` each carry their own and move on with
every release, which would change ids, so neither engine asks them about a non-ASCII character.
"""

from enum import IntEnum
from functools import cache
from importlib.resources import files

CODE_POINTS = 0x110000


class CharClass(IntEnum):
    """One bit each, so that the kernel tests for several at once."""

    UPPER = 1  # Lu, Lt
    LOWER = 2  # Ll
    CASELESS = 4  # Lm, Lo
    MARK = 8  # M
    NUMBER = 16  # N
    SPACE = 32  # White_Space
    OTHER = 64


@cache
def class_table() -> bytes:
    """One `CharClass` for each code point."""
    table = bytearray([CharClass.OTHER]) * CODE_POINTS
    for line in files(__package__).joinpath("unicode16.txt").read_text("ascii").splitlines():
        if not line.startswith("#"):
            name, *spans = line.split()
            for span in spans:
                first, _, last = span.partition("-")
                start, end = int(first, 16), int(last or first, 16) + 1
                table[start:end] = bytes([CharClass[name]]) * (end - start)
    return bytes(table)
