"""Reads users' files as text. Line ends stay as they are, because they change the tokens."""

import codecs
import gzip
import io
import os
import sys
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, nullcontext
from itertools import chain
from typing import TYPE_CHECKING, BinaryIO, NamedTuple, TypeAlias

import typer

from tokenwell import InvalidInputError

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

STDIN = "-"
NO_SUCH_FILE = "there is no such file. To give the text itself, use --text."
BLOCK_BYTES = 1 << 18

Advance: TypeAlias = Callable[[int], object]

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

INVALID = "\udcff"
"""Stands for bad bytes, where reading is lenient. No valid text has it."""

_LENIENT = "tokenwell.lenient"
codecs.register_error(_LENIENT, lambda error: (INVALID, error.end))


class Span(NamedTuple):
    """In bytes."""

    start: int = 0
    end: int | None = None


WHOLE = Span()


class UnreadableError(InvalidInputError):
    """The fault is the file's as a whole, and not any record's."""


class LineError(InvalidInputError):
    """The reader of a span numbers its lines from 1, so the number stays apart from the words."""

    def __init__(self, line: int, after: str, before: str = "") -> None:
        super().__init__(line, after, before)
        self.line, self._after, self._before = line, after, before

    def __str__(self) -> str:
        return f"{self._before}line {self.line}{self._after}"

    def moved(self, lines: int) -> "LineError":
        return LineError(self.line + lines, self._after, self._before)


class BinaryFileError(InvalidInputError):
    """Raised only where `blocks` is asked to."""


def sources(files: list[str], text: str | None) -> list[str]:
    if files and text is not None:
        raise typer.BadParameter("give files or --text, not both.")
    return files or [STDIN]


def file_or_text(name: str, text: str | None) -> str:
    if text is not None:
        return argument_text(text)
    if name != STDIN and not os.path.lexists(name):
        raise InvalidInputError(NO_SUCH_FILE)
    return read_text(name)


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
    name: str, advance: Advance = int, *, refuse_binary: bool = False, lenient: bool = False
) -> Iterator[str]:
    """UTF-8, or what a byte order mark says, gzipped or not. The mark is not part of the text.

    `advance` is told of the bytes that are read from the file. If `lenient`, what is not valid
    becomes `INVALID`.
    """
    with closing(_data(name, advance, WHOLE)) as data:
        head = next(data, b"")
        yield from _decoded(head, _mark_of(head, refuse_binary), data, refuse_binary, lenient)


def utf8_blocks(
    name: str,
    advance: Advance = int,
    *,
    span: Span = WHOLE,
    refuse_binary: bool = False,
    lenient: bool = False,
) -> Iterator[bytes]:
    """`blocks`, for a user that would only encode them again. It must check that they are UTF-8."""
    with closing(_data(name, advance, span)) as data:
        head = next(data, b"")
        mark = b"" if span.start else _mark_of(head, refuse_binary)
        if mark in (b"", codecs.BOM_UTF8) and not _other_format(head):
            yield from chain([head[len(mark) :]], data)
        else:
            for text in _decoded(head, mark, data, refuse_binary, lenient):
                yield text.encode(errors="surrogateescape")


def is_plain_utf8(head: bytes) -> bool:
    """Whether a file that starts so can be read from the middle."""
    marks = [mark for mark in _MARKS if mark != codecs.BOM_UTF8]
    return not (0 in head or head.startswith((_GZIP, *marks, *_OTHER_FORMATS)))


def not_valid(line: int, encoding: str = "UTF-8") -> LineError:
    return LineError(
        line, f" is not valid {encoding}. Convert the file to UTF-8, with iconv for one."
    )


def lines_in(data: bytes, first: int) -> int:
    """Counts the line ends of a text that starts on line `first`, and must be UTF-8."""
    try:
        return _line_ends(data.decode())
    except UnicodeDecodeError as error:
        raise not_valid(first + _line_ends(data[: error.start].decode())) from None


def _line_ends(text: str) -> int:
    return text.count("\n") or text.count("\r")


def _mark_of(head: bytes, refuse_binary: bool) -> bytes:
    mark = next((mark for mark in _MARKS if head.startswith(mark)), b"")
    if refuse_binary and not mark and _looks_binary(head):
        raise BinaryFileError("it is not text.")
    if not mark and _looks_like_utf16(head):
        raise InvalidInputError(
            "it looks like UTF-16 with no byte order mark, or is not text. Convert it to UTF-8."
        )
    return mark


def _decoded(
    head: bytes, mark: bytes, rest: Iterable[bytes], refuse_binary: bool, lenient: bool
) -> Iterator[str]:
    format = _other_format(head)
    texts = _decode(chain([head[len(mark) :]], rest), mark, format, refuse_binary, lenient)
    # A PDF can begin as text, and what is to be skipped must give nothing first.
    return iter(list(texts)) if format and refuse_binary else texts


def _decode(
    data: Iterable[bytes], mark: bytes, format: str | None, refuse_binary: bool, lenient: bool
) -> Iterator[str]:
    line, encoding = 1, _MARKS.get(mark, "UTF-8")
    decoder = codecs.getincrementaldecoder(encoding)(
        _LENIENT if lenient and not format else "strict"
    )
    try:
        for block in data:
            text = decoder.decode(block)
            line += _line_ends(text)
            yield text
        yield from filter(None, [decoder.decode(b"", final=True)])
    except UnicodeDecodeError as error:
        if format:
            kind = BinaryFileError if refuse_binary else InvalidInputError
            raise kind(f"it is {format}.") from None
        line += _line_ends(error.object[: error.start].decode(encoding))
        raise not_valid(line, encoding) from None


def _other_format(head: bytes) -> str | None:
    return next((name for start, name in _OTHER_FORMATS.items() if head.startswith(start)), None)


def _data(name: str, advance: Advance, span: Span) -> Generator[bytes, None, None]:
    if name == STDIN and not sys.stdin:
        raise UnreadableError("standard input is closed. Name a file.")
    try:
        with nullcontext(sys.stdin.buffer) if name == STDIN else open(name, "rb") as file:
            yield from _unzipped(file, advance) if span == WHOLE else _within(file, span)
    except IsADirectoryError:
        raise UnreadableError("it is a folder. Name the files in it.") from None
    except OSError as error:
        raise UnreadableError(f"{error.strerror}.") from None


def _within(file: BinaryIO, span: Span) -> Iterator[bytes]:
    room = (span.end or sys.maxsize) - file.seek(span.start)
    while block := file.read(min(BLOCK_BYTES, room)):
        room -= len(block)
        yield block


def _unzipped(file: BinaryIO, advance: Advance) -> Iterator[bytes]:
    start, line = file.read(len(_GZIP)), 1
    raw = io.BufferedReader(_Resumed(start, file, advance))
    try:
        with gzip.open(raw) if start == _GZIP else raw as stream:
            while block := stream.read(BLOCK_BYTES):
                line += 0 if stream is raw else block.count(b"\n")
                yield block
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise UnreadableError(
            f"its gzip data is cut short or damaged, at line {line} or later. Fetch it again."
        ) from None


class _Resumed(io.RawIOBase):
    """A file with its first bytes put back, which a pipe cannot do by seeking."""

    def __init__(self, start: bytes, file: BinaryIO, advance: Advance) -> None:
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


def _looks_binary(data: bytes) -> bool:
    """It has zeros, and is not English in UTF-16, which has no other control bytes."""
    return 0 in data and (any(byte in data for byte in range(1, 9)) or not _looks_like_utf16(data))


def _looks_like_utf16(data: bytes) -> bool:
    """English in UTF-16 is valid UTF-8 too, in which every other byte is zero."""
    head = data[:4096]
    fewer, more = sorted((head[::2].count(0), head[1::2].count(0)))
    return more > max(1, len(head) // 8) and fewer < more // 4 + 1
