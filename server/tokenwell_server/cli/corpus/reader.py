"""Turns a file into chunks that can be worked on apart: passages of a text, or runs of records."""

import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any, NamedTuple, TypeAlias

import typer

from tokenwell import InvalidInputError
from tokenwell.specials import Special
from tokenwell.split import seams
from tokenwell.text import Text
from tokenwell_server.cli import inputs
from tokenwell_server.cli.backend import AnyTokenizer
from tokenwell_server.cli.corpus import json_lines, tables
from tokenwell_server.cli.corpus.files import File
from tokenwell_server.cli.corpus.lines import Lines, byte_lines, text_lines
from tokenwell_server.cli.corpus.records import BadRecords, Record
from tokenwell_server.cli.inputs import WHOLE, Advance, LineError, Span
from tokenwell_server.cli.output import note, without_item

_RUN_CHARACTERS = 250_000
_RUN_RECORDS = 5000


class Passage(NamedTuple):
    """A plain file's text, or a stretch of it between two seams."""

    line: int
    blocks: Iterable[Text]
    is_first: bool
    is_last: bool

    def text(self) -> Text:
        blocks: list[Any] = list(self.blocks)
        return blocks[0] if len(blocks) == 1 else "".join(blocks)

    def blamed_for(self, error: Exception) -> InvalidInputError:
        if self.is_first:
            return InvalidInputError(without_item(error))
        return LineError(self.line, f", {without_item(error)}", "in the part that starts on ")


class Rows(NamedTuple):
    records: list[Record]
    bad: BadRecords


Chunk: TypeAlias = Passage | Lines | Rows


@dataclass(frozen=True)
class Reader:
    """With no fields, chats or columns, each file is one text."""

    fields: Sequence[str] = ()
    chats: bool = False
    columns: Sequence[str] = ()
    quotes: bool = True
    skips_bad: bool = False
    has_seams: bool = False
    """Whether a text can be cut with no change to the result."""
    uncut: frozenset[str] = frozenset()
    """What no cut may fall inside."""
    checks_first: bool = False
    """Whether a text is read through before any of it is given, for a user that cannot undo."""

    def __post_init__(self) -> None:
        if self.columns and (self.fields or self.chats):
            raise typer.BadParameter(
                "--column reads tables, and --field and --chat read JSON Lines."
            )
        if not self.quotes and not self.columns:
            raise typer.BadParameter("--no-quotes applies to tables, so it needs --column.")

    @property
    def suffixes(self) -> tuple[str, ...]:
        """Of the files to take from a folder. Plain text can have any."""
        if self.columns:
            return tables.SUFFIXES
        return json_lines.SUFFIXES if self.fields or self.chats else ()

    @property
    def is_plain(self) -> bool:
        return not self.suffixes

    def for_models(self, tokenizers: Sequence[AnyTokenizer], special: Special) -> "Reader":
        tokens = (token for each in tokenizers for token in each.special_tokens)
        return replace(
            self,
            has_seams=all(each.has_seams for each in tokenizers),
            uncut=frozenset(() if special == "text" else tokens),
        )

    def note_if_mistaken(self, paths: Sequence[str]) -> None:
        for suffixes, flags in (
            ((".jsonl", ".ndjson"), "--field NAME or --chat"),
            (tables.SUFFIXES, "--column NAME"),
        ):
            mistaken = (path for path in paths if File(path).has_suffix(suffixes))
            if self.is_plain and (path := next(mistaken, None)):
                note(f"{path} was taken whole, as text. To read its records, add {flags}.")

    def chunks(self, file: File, span: Span = WHOLE, advance: Advance = int) -> Iterator[Chunk]:
        """The work that must be done in order. `opened` does the rest.

        Only JSON Lines and a text that has seams can be read by the `span`.
        """
        if file.error:
            raise inputs.UnreadableError(file.error)
        if self.is_plain:
            if self.checks_first and file.size:
                deque(self._text(file, int), maxlen=0)
            if self.has_seams and file.text is None:
                data = inputs.utf8_blocks(
                    file.place, advance, span=span, refuse_binary=file.in_folder
                )
                return _passages(seams.regroup_utf8(data, self.uncut), span)
            return _whole(self._text(file, advance))
        if self.columns:
            return self._rows(text_lines(self._text(file, advance)))
        if file.text is not None:
            return byte_lines([os.fsencode(file.text)])
        return byte_lines(
            inputs.utf8_blocks(file.place, advance, span=span, lenient=self.skips_bad)
        )

    def opened(self, chunk: Chunk, bad: BadRecords) -> Passage | list[Record]:
        match chunk:
            case Lines():
                return json_lines.read(chunk, self.fields, self.chats, bad)
            case Rows(records, skipped):
                if skipped.first:
                    bad.add(skipped.first, skipped.count)
                return records
            case _:
                return chunk

    def _text(self, file: File, advance: Advance) -> Iterator[str]:
        if file.text is not None:
            return iter([inputs.argument_text(file.text)])
        return inputs.blocks(
            file.place,
            advance,
            refuse_binary=file.in_folder and self.is_plain,
            lenient=self.skips_bad and not self.is_plain,
        )

    def _rows(self, lines: Iterator[str]) -> Iterator[Rows]:
        records, size, bad = list[Record](), 0, BadRecords(self.skips_bad)
        for record in tables.read(lines, self.columns, self.quotes, bad):
            records.append(record)
            if (size := size + record.size) >= _RUN_CHARACTERS or len(records) == _RUN_RECORDS:
                yield Rows(records, bad.taken())
                records, size = [], 0
        yield Rows(records, bad)


def _whole(blocks: Iterator[str]) -> Iterator[Passage]:
    start = list(islice(blocks, 1))  # A file that is not text fails here, before anyone uses it.
    yield Passage(1, chain(start, blocks), True, True)


def _passages(stretches: Iterator[bytes], span: Span) -> Iterator[Passage]:
    line, is_first, data = 1, not span.start, next(stretches, b"")
    while True:
        lines, following = inputs.lines_in(data, line), next(stretches, None)
        yield Passage(line, [data], is_first, following is None and span.end is None)
        if following is None:
            return
        line, is_first, data = line + lines, False, following
