"""Cuts a corpus into parts, and packs those into tasks of about one size.

A small file is one part. A large one in plain UTF-8 is cut by bytes, and each worker reads its own
span. Any other must be read from its start: either one worker takes it whole, or this process reads
it and sends out the chunks.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import BinaryIO, NamedTuple

from tokenwell import InvalidInputError, specials
from tokenwell.split import seams
from tokenwell_server.cli.corpus.files import File
from tokenwell_server.cli.corpus.lines import Lines
from tokenwell_server.cli.corpus.reader import Chunk, Passage, Reader, Rows
from tokenwell_server.cli.inputs import BLOCK_BYTES, WHOLE, Span, UnreadableError, is_plain_utf8

_WINDOW_BYTES = 1 << 15
PART_BYTES = 4000
"""Any part takes about as long as so many more bytes would."""
_MOST_SENT_BYTES = 4_000_000


class Position(NamedTuple):
    """A place between two parts."""

    file: int = 0
    offset: int = 0
    """In bytes, for a file that is cut so."""
    chunks: int = 0
    """For one that is sent out."""


START = Position()


class Part(NamedTuple):
    file: File
    number: int
    """The file's place in the corpus."""
    after: Position
    size: int
    """The bytes of the file that it stands for."""
    span: Span = WHOLE
    sent: Sequence[Chunk] | InvalidInputError | None = None
    """What reading gave, if it has been read."""

    def chunks(self, reader: Reader) -> Iterable[Chunk]:
        if isinstance(self.sent, InvalidInputError):
            raise self.sent
        if self.sent is None:
            _require_same(self.file)
            return reader.chunks(self.file, self.span)
        return self.sent


def tasks(
    files: Sequence[File], reader: Reader, task_bytes: int, least_whole: int, start: Position
) -> Iterator[list[Part]]:
    """Large files that cannot be cut go to workers whole if there are `least_whole` of them."""
    large = (file for file in files[start.file :] if (file.size or 0) > task_bytes)
    uncut = (file for file in large if not _can_cut(file, reader))
    sends_large = len(list(islice(uncut, least_whole))) < least_whole
    task, room = [], task_bytes
    for number in range(start.file, len(files)):
        file, done = files[number], start if number == start.file else Position(number)
        is_large = (file.size or 0) > task_bytes
        if file.size is None or done.chunks:
            parts = sent(file, reader, done)
        elif (is_large or done.offset) and _can_cut(file, reader):
            parts = _spans(file, reader, done, task_bytes)
        elif is_large and sends_large and (reader.has_seams or not reader.is_plain):
            parts = sent(file, reader, done)
        else:
            parts = iter([Part(file, number, Position(number + 1), file.size)])
        for part in parts:
            task.append(part)
            if (room := room - _weight(part, task_bytes)) <= 0:
                yield task
                task, room = [], task_bytes
    if task:
        yield task


def sent(file: File, reader: Reader, done: Position) -> Iterator[Part]:
    """A part for each chunk, read here, and then one that ends the file."""
    read, number = list[int](), done.file

    def part(after: Position, content: Sequence[Chunk] | InvalidInputError) -> Part:
        size, read[:] = sum(read), []
        return Part(file, number, after, size, sent=content)

    try:
        for count, chunk in enumerate(reader.chunks(file, WHOLE, read.append), 1):
            if isinstance(chunk, Passage):
                chunk = chunk._replace(blocks=[chunk.text()])
            if count > done.chunks:
                yield part(Position(number, chunks=count), [chunk])
    except InvalidInputError as error:
        yield part(Position(number + 1), error)
    else:
        yield part(Position(number + 1), [])


def _can_cut(file: File, reader: Reader) -> bool:
    """A table cannot be: only all that comes before says whether a line is inside quotes."""
    if reader.columns or (reader.is_plain and not reader.has_seams):
        return False
    try:
        with open(file.place, "rb") as data:
            return is_plain_utf8(data.read(BLOCK_BYTES))
    except OSError:
        return False


def _spans(file: File, reader: Reader, done: Position, step: int) -> Iterator[Part]:
    start, number, size = done.offset, done.file, file.size or 0
    with open(file.place, "rb") as data:
        while (end := _next_cut(data, start + step, reader)) and end < size:
            yield Part(file, number, Position(number, end), end - start, Span(start, end))
            start = end
    yield Part(file, number, Position(number + 1), size - start, Span(start))


def _next_cut(data: BinaryIO, at: int, reader: Reader) -> int | None:
    at = data.seek(at)
    while window := data.read(_WINDOW_BYTES):
        if reader.is_plain:
            cuts = seams.cuts(window, 8 * specials.MAX_BYTES, reader.uncut)
        else:
            cuts = [window.find(b"\n") + 1]
        if cuts and cuts[0]:
            return at + cuts[0]
        at += len(window)
    return None


def _weight(part: Part, task_bytes: int) -> int:
    """What is sent takes memory and passes through a scheduler, so a task has less of it."""
    match part.sent:
        case [Passage(blocks=blocks)]:
            size = sum(map(len, blocks))
        case [Lines(data=lines)]:
            size = sum(map(len, lines)) + 50 * len(lines)
        case [Rows(records=records)]:
            size = sum(record.size + 200 for record in records)
        case _:
            return part.size + PART_BYTES
    return size * max(1, task_bytes // _MOST_SENT_BYTES)


def _require_same(file: File) -> None:
    try:
        is_same = os.stat(file.place).st_size == file.size
    except OSError:
        is_same = False
    if not is_same:
        raise UnreadableError(
            "a worker finds it missing, or of another size. It must stay as it is, and be at the "
            "same path on every machine."
        )
