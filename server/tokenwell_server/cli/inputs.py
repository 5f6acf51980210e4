"""Reads users' files as text. Line ends stay as they are, because they change the tokens."""

import codecs
import sys
from pathlib import Path

from tokenwell import InvalidInputError

STDIN = "-"

# UTF-32's little-endian mark starts with UTF-16's, so it is tried first.
_MARKS = {
    codecs.BOM_UTF8: "UTF-8",
    codecs.BOM_UTF32_LE: "UTF-32-LE",
    codecs.BOM_UTF32_BE: "UTF-32-BE",
    codecs.BOM_UTF16_LE: "UTF-16-LE",
    codecs.BOM_UTF16_BE: "UTF-16-BE",
}


def read_text(name: str) -> str:
    """UTF-8, or what a byte order mark says. The mark is not part of the text."""
    data = _read_bytes(name)
    mark = next((mark for mark in _MARKS if data.startswith(mark)), b"")
    if not mark and _looks_like_utf16(data):
        raise InvalidInputError(
            "it looks like UTF-16 with no byte order mark, or is not text. Convert it to UTF-8."
        )
    data, encoding = data[len(mark) :], _MARKS.get(mark, "UTF-8")
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding).count("\n") + 1
        raise InvalidInputError(
            f"line {line} is not valid {encoding}. Convert the file to UTF-8, with iconv for one."
        ) from None


def argument_text(text: str) -> str:
    """Python hides an argument's invalid bytes in lone surrogates."""
    try:
        text.encode()
    except UnicodeEncodeError:
        raise InvalidInputError("--text is not valid UTF-8.") from None
    return text


def _read_bytes(name: str) -> bytes:
    if name == STDIN and not sys.stdin:
        raise InvalidInputError("standard input is closed. Name a file.")
    try:
        return sys.stdin.buffer.read() if name == STDIN else Path(name).read_bytes()
    except IsADirectoryError:
        raise InvalidInputError("it is a folder. Name the files in it.") from None
    except OSError as error:
        raise InvalidInputError(f"{error.strerror}.") from None


def _looks_like_utf16(data: bytes) -> bool:
    """English in UTF-16 is valid UTF-8 too, in which every other byte is zero."""
    head = data[:4096]
    fewer, more = sorted((head[::2].count(0), head[1::2].count(0)))
    return more > max(1, len(head) // 8) and fewer < more // 4 + 1
