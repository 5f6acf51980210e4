"""Reads users' files as text. Line ends stay as they are, because they change the tokens."""

import codecs
import gzip
import io
import os
import sys
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import nullcontext
from itertools import chain
from typing import TYPE_CHECKING, BinaryIO

import typer

from tokenwell import InvalidInputError

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

STDIN = "-"
BLOCK_BYTES = 1 << 18
MAX_RECORD = 64_000_000
"""In characters: one line of JSON, or one cell."""

# UTF-32's little-endian mark starts with UTF-16's, so it is tried first.
_MARKS = {
    codecs.BOM_UTF8: "UTF-8",
    codecs.BOM_UTF32_LE: "UTF-32-LE",
    codecs.BOM_UTF32_BE: "UTF-32-BE",
    codecs.BOM_UTF16_LE: "UTF-16-LE",
    codecs.BOM_UTF16_BE: "UTF-16-BE",
}
_GZIP = b"\x1f\x8b"
_OTHER_FORMATS = {
    b"PK\x03\x04": "a zip file or a workbook. Unpack it, or save it as CSV",
    b"PAR1": "a Parquet file. Convert it to JSON Lines",
    b"%PDF": "a PDF. Extract its text",
    b"\x28\xb5\x2f\xfd": "compressed with zstd. Pipe it through zstdcat",
    b"\xfd7zXZ": "compressed with xz. Pipe it through xzcat",
    b"BZh": "compressed with bzip2. Pipe it through bzcat",
}


class BinaryFileError(InvalidInputError):
    """Raised only where `blocks` is asked to."""


def sources(files: list[str], text: str | None) -> list[str]:
    if files and text is not None:
        raise typer.BadParameter("give files or --text, not both.")
    return files or [STDIN]


def file_or_text(name: str, text: str | None) -> str:
    return "".join(file_or_text_blocks(name, text))


def file_or_text_blocks(
    name: str,
    text: str | None,
    advance: Callable[[int], object] = int,
    *,
    refuse_binary: bool = False,
) -> Iterable[str]:
    """`blocks`, for a command that also takes `--text`."""
    if text is not None:
        return [argument_text(text)]
    if name != STDIN and not os.path.lexists(name):
        raise InvalidInputError("there is no such file. To give the text itself, use --text.")
    return blocks(name, advance, refuse_binary=refuse_binary)


def argument_text(text: str, name: str = "--text") -> str:
    """Python hides an argument's invalid bytes in lone surrogates."""
    try:
        text.encode()
    except UnicodeEncodeError:
        raise InvalidInputError(f"{name} is not valid UTF-8.") from None
    return text


def read_text(name: str) -> str:
    return "".join(blocks(name))


def blocks(
    name: str, advance: Callable[[int], object] = int, *, refuse_binary: bool = False
) -> Iterator[str]:
    """UTF-8, or what a byte order mark says, gzipped or not. The mark is not part of the text.

    `advance` is told of the bytes that are read from the file.
    """
    line, data = 1, _data(name, advance)
    try:
        head = next(data, b"")
        mark = next((mark for mark in _MARKS if head.startswith(mark)), b"")
        if refuse_binary and not mark and _looks_binary(head):
            raise BinaryFileError("it is not text.")
        if not mark and _looks_like_utf16(head):
            raise InvalidInputError(
                "it looks like UTF-16 with no byte order mark, or is not text. Convert it to UTF-8."
            )
        encoding = _MARKS.get(mark, "UTF-8")
        decoder = codecs.getincrementaldecoder(encoding)()
        for block in chain([head[len(mark) :]], data):
            text = decoder.decode(block)
            line += _line_ends(text)
            yield text
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        for signature, format in _OTHER_FORMATS.items():
            if head.startswith(signature):
                kind = BinaryFileError if refuse_binary else InvalidInputError
                raise kind(f"it is {format}.") from None
        line += _line_ends(error.object[: error.start].decode(encoding))
        raise InvalidInputError(
            f"line {line} is not valid {encoding}. Convert the file to UTF-8, with iconv for one."
        ) from None
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise InvalidInputError(
            f"its gzip data is cut short or damaged, at line {line} or later. Fetch it again."
        ) from None
    except IsADirectoryError:
        raise InvalidInputError("it is a folder. Name the files in it.") from None
    except OSError as error:
        raise InvalidInputError(f"{error.strerror}.") from None
    finally:
        data.close()


def lines(blocks: Iterable[str]) -> Iterator[str]:
    """Each with its LF, CR LF or CR. Unicode's other line ends are text."""
    held: list[str] = []
    size = count = 0
    for block in blocks:
        # A last CR waits, since the next block may start with its LF.
        if end := max(block.rfind("\n"), block.rfind("\r", 0, -1)) + 1:
            found = io.StringIO("".join([*held, block[:end]]), newline="").readlines()
            held, size, count = [], 0, count + len(found)
            yield from found
        held.append(block[end:])
        if (size := size + len(held[-1])) > MAX_RECORD:
            raise InvalidInputError(
                f"line {count + 1} has over {MAX_RECORD:,} characters. Put one record on a line."
            )
    yield from io.StringIO("".join(held), newline="")


def _data(name: str, advance: Callable[[int], object]) -> Generator[bytes, None, None]:
    if name == STDIN and not sys.stdin:
        raise InvalidInputError("standard input is closed. Name a file.")
    with nullcontext(sys.stdin.buffer) if name == STDIN else open(name, "rb") as file:
        start = file.read(len(_GZIP))
        raw = io.BufferedReader(_Resumed(start, file, advance))
        with gzip.open(raw) if start == _GZIP else raw as stream:
            while block := stream.read(BLOCK_BYTES):
                yield block


class _Resumed(io.RawIOBase):
    """A file with its first bytes put back, which a pipe cannot do by seeking."""

    def __init__(self, start: bytes, file: BinaryIO, advance: Callable[[int], object]) -> None:
        self._start, self._file, self._advance = start, file, advance
        # A terminal ends its input once for each Ctrl-D, and would wait if it were read again.
        self._ended = len(start) < len(_GZIP)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer)
        data, self._start = self._start, b""
        if not self._ended:
            data += self._file.read(len(view) - len(data))
            self._ended = len(data) < len(view)
        view[: len(data)] = data
        self._advance(len(data))
        return len(data)


def _line_ends(text: str) -> int:
    return text.count("\n") or text.count("\r")


def _looks_binary(data: bytes) -> bool:
    """It has zeros, and is not English in UTF-16, which has no other control bytes."""
    return 0 in data and (any(byte in data for byte in range(1, 9)) or not _looks_like_utf16(data))


def _looks_like_utf16(data: bytes) -> bool:
    """English in UTF-16 is valid UTF-8 too, in which every other byte is zero."""
    head = data[:4096]
    fewer, more = sorted((head[::2].count(0), head[1::2].count(0)))
    return more > max(1, len(head) // 8) and fewer < more // 4 + 1
