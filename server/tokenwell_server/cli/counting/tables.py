"""CSV and TSV, as spreadsheets and people save them. The header shows what the delimiter is."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from tokenwell import InvalidInputError
from tokenwell_server.cli.counting.records import Record, find, folded, listed, on_line
from tokenwell_server.cli.inputs import MAX_RECORD

SUFFIXES = (".csv", ".tsv", ".tab")

_DELIMITERS = ",\t;|"
# A table of one column has no delimiter, so its commas are text. This is not a character.
_NO_DELIMITER = "\uffff"
_HEADER_WITHIN_LINES = 30


class _Row(NamedTuple):
    """A row near the top, as one delimiter would have it."""

    start: int
    end: int
    delimiter: str
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)

    def has(self, columns: Sequence[str]) -> bool:
        return set(map(folded, columns)) <= set(map(folded, self.cells))


def read(lines: Iterable[str], columns: Sequence[str], quotes: bool) -> Iterator[Record]:
    csv.field_size_limit(MAX_RECORD)
    lines = iter(lines)
    top = list(islice(lines, _HEADER_WITHIN_LINES))
    header = _header(top, columns)
    try:
        places = [at for column in columns if (at := find(column, header.cells)) is not None]
    except InvalidInputError as error:
        raise on_line(header.start + 1, f"{error} Rename one.") from None
    # Spreadsheets pad every row to the width of the widest, and people pad after commas.
    named = max(at for at, cell in enumerate(header.cells, 1) if cell.strip() or at - 1 in places)
    width = len(header.cells)
    rows = csv.reader(
        chain(top[header.end :], lines),
        delimiter=header.delimiter if width > 1 else _NO_DELIMITER,
        quoting=csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE,
        skipinitialspace=0 < width - 1 <= top[header.start].count(f"{header.delimiter} "),
        strict=True,
    )
    line = header.end + 1
    try:
        for cells in rows:
            if not _is_blank(cells) and not _repeats(cells, header.cells):
                if len(cells) < named or any(map(str.strip, cells[width:])):
                    raise on_line(
                        line,
                        f"it has {len(cells)} cells, and the header has {width}. Put quotes around "
                        f"any cell that holds {header.delimiter!r} or a line end.",
                    )
                texts = [cells[at] for at in places]
                yield Record(line, sum(map(len, texts)), texts, [])
            line = header.end + rows.line_num + 1
    except csv.Error as error:
        cause = f"a cell has over {MAX_RECORD:,} characters, or " * ("limit" in str(error))
        raise on_line(
            line,
            f"{cause}a quote opens a cell and does not close it. Double each quote inside a quoted "
            "cell, or use --no-quotes if the file has no such cells.",
        ) from None


def _is_blank(cells: list[str]) -> bool:
    return not any(map(str.strip, cells))


def _repeats(cells: list[str], header: list[str]) -> bool:
    """Files that were joined end to end have a header each."""
    return len(header) > 1 and cells[1:] == header[1:] and folded(cells[0]) == folded(header[0])


def _header(top: list[str], columns: Sequence[str]) -> _Row:
    """The first row that names the columns. What is above it is a title, and must be narrower."""
    tables = [list(_rows(top, delimiter)) for delimiter in _DELIMITERS]
    found = [row for rows in tables if (row := _header_among(rows, columns))]
    if not found:
        firsts = [max(rows, key=lambda row: row.filled) for rows in tables if rows]
        if not firsts:
            raise InvalidInputError("it is empty, so it has no header.")
        likely = min(firsts, key=lambda row: (row.filled == 1, row.start, -row.filled))
        missing = [column for column in columns if not likely.has([column])]
        raise on_line(
            likely.start + 1,
            f"the header has no column {listed(missing or columns)}, only {listed(likely.cells)}.",
        )
    first = min(found, key=lambda row: (row.start, -len(row.cells)))
    if first.filled == 1:  # A title can be the very name of a column.
        blank = {at for at, line in enumerate(top) if not line.strip(f"{_DELIMITERS} \r\n")}
        for row in found:
            if row.filled > 1 and blank.issuperset(range(first.end, row.start)):
                return row
    return first


def _header_among(rows: list[_Row], columns: Sequence[str]) -> _Row | None:
    widest = 1
    for row, following in zip(rows, [*rows[1:], None], strict=False):
        is_title = row.filled == 1 and following and following.filled > 1 and following.has(columns)
        # Below a row as wide, a cell that equals a column's name is data.
        if row.has(columns) and not is_title and (widest == 1 or row.filled > widest):
            return row
        widest = max(widest, row.filled)
    return None


def _rows(top: list[str], delimiter: str) -> Iterator[_Row]:
    reader, start = csv.reader(top, delimiter=delimiter, skipinitialspace=True), 0
    for cells in reader:
        if not _is_blank(cells):
            yield _Row(start, reader.line_num, delimiter, cells)
        start = reader.line_num
