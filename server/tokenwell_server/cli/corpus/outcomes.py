"""What came of each part: a worker makes an `Outcome`, and the command's `Ledger` takes it in."""

from collections.abc import Callable, Iterable
from typing import Generic, NamedTuple, TypeAlias, TypeVar

from tokenwell import InvalidInputError, LimitError
from tokenwell_server.cli.corpus.files import File
from tokenwell_server.cli.corpus.parts import Part
from tokenwell_server.cli.corpus.reader import Passage, Reader
from tokenwell_server.cli.corpus.records import BadRecords, Record
from tokenwell_server.cli.inputs import BLOCK_BYTES, BinaryFileError, LineError, UnreadableError
from tokenwell_server.cli.output import note, without_item

T = TypeVar("T")

Contents: TypeAlias = Iterable[Passage | list[Record]]


class Outcome(NamedTuple, Generic[T]):
    """Bad input is a result and not an exception, so that no scheduler tries it again."""

    result: T | InvalidInputError
    bad: BadRecords


def attempt(part: Part, reader: Reader, work: Callable[[Contents, BadRecords], T]) -> Outcome[T]:
    bad = BadRecords(reader.skips_bad)
    try:
        return Outcome(work((reader.opened(c, bad) for c in part.chunks(reader)), bad), bad)
    except InvalidInputError as error:
        return Outcome(error.with_traceback(None), bad)
    except LimitError as error:
        return Outcome(InvalidInputError(without_item(error)), bad)


class Ledger:
    """Keeps account of what is left out."""

    def __init__(self, reader: Reader) -> None:
        self.foreign: list[str] = []
        """Files in folders that are not of the kind being read."""
        self.bad, self.first_bad = 0, ""
        self._reader = reader
        self._counted = "", 0, 0  # A file, an offset, and the lines before that.

    def select(self, files: Iterable[File]) -> list[File]:
        kept, suffixes = [], self._reader.suffixes
        for file in files:
            if suffixes and file.in_folder and not file.has_suffix(suffixes):
                self.foreign.append(file.path)
            else:
                kept.append(file)
        return kept

    def accept(self, part: Part, outcome: Outcome[T]) -> T | None:
        """None if the whole file is to be left out. Raises for what cannot be skipped."""
        result, bad = outcome
        if bad.first:
            self._add_bad(part, bad.first, bad.count)
        if not isinstance(result, InvalidInputError):
            return result
        is_record = self._reader.is_plain and not isinstance(result, UnreadableError)
        if isinstance(result, BinaryFileError):
            self.foreign.append(part.file.path)
        elif is_record and self._reader.skips_bad:
            self._add_bad(part, result, 1)
        else:
            raise self._placed(part, result)
        return None

    def accept_or_stop(self, part: Part, outcome: Outcome[T]) -> T | None:
        try:
            return self.accept(part, outcome)
        except InvalidInputError as error:
            raise InvalidInputError(f"{part.file.path}: {error}") from None

    def lines_before(self, part: Part) -> int:
        """They are counted only when asked for, which spares reading most files a second time."""
        place, offset, lines = self._counted
        if not (end := part.span.start):
            return 0
        if place != part.file.place or offset > end:
            place, offset, lines = part.file.place, 0, 0
        with open(place, "rb") as data:
            data.seek(offset)
            while block := data.read(min(BLOCK_BYTES, end - offset)):
                offset += len(block)
                is_split = block.endswith(b"\r") and data.peek(1).startswith(b"\n")
                feeds, returns = block.count(b"\n"), block.count(b"\r") - is_split
                # In a text that has LFs, a lone CR ends no line.
                lone = 0 if feeds and self._reader.is_plain else returns - block.count(b"\r\n")
                lines += feeds + lone
        self._counted = place, offset, lines
        return lines

    def report(self) -> None:
        if self.foreign:
            suffixes, (first, *more) = self._reader.suffixes, self.foreign
            kind = f"named *{' or *'.join(suffixes)}" if suffixes else "text"
            others = f" and {len(more):,} more" if more else ""
            note(f"skipped what is not {kind}: {first}{others}.")
        if self.bad:
            what = ("file" if self._reader.is_plain else "record") + "s" * (self.bad > 1)
            note(f"skipped {self.bad:,} bad {what}. The first is {self.first_bad}")

    def _add_bad(self, part: Part, error: InvalidInputError, count: int) -> None:
        self.first_bad = self.first_bad or f"{part.file.path}: {self._placed(part, error)}"
        self.bad += count

    def _placed(self, part: Part, error: InvalidInputError) -> InvalidInputError:
        return error.moved(self.lines_before(part)) if isinstance(error, LineError) else error
