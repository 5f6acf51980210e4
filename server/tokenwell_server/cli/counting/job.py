"""Adds up the counts of each file's parts, and then of the files."""

from collections.abc import Iterable
from typing import NamedTuple

from tokenwell_server.cli.corpus.outcomes import Ledger, Outcome
from tokenwell_server.cli.corpus.parts import Part
from tokenwell_server.cli.counting.counter import Counter, Counts
from tokenwell_server.cli.counting.tally import Excess, Excesses, Tally


class Counted(NamedTuple):
    path: str
    records: int
    tokens: list[int]
    """By model."""


class Job:
    """A file that fails adds nothing, however far it was read."""

    def __init__(self, counter: Counter, excesses: Excesses) -> None:
        self.tokenizers, self.limit, self.excesses = counter.tokenizers, counter.limit, excesses
        self.ledger = Ledger(counter.reader)
        self.totals = [Tally() for _ in self.tokenizers]
        self.counted: list[Counted] = []
        self.failed: list[str] = []
        self._counter = counter

    @property
    def is_over(self) -> bool:
        return self.limit is not None and any(total.over(self.limit) for total in self.totals)

    def add(self, path: str, outcomes: Iterable[tuple[Part, Outcome[Counts]]]) -> None:
        whole = self._counter.nothing()
        with self.excesses.all_or_none():
            for part, outcome in outcomes:
                if (counts := self.ledger.accept(part, outcome)) is None:
                    return
                for model, tally in enumerate(whole.of_records):
                    tally.add(counts.of_records[model])
                    whole.of_text[model] += counts.of_text[model]
                before = self.ledger.lines_before(part) if counts.over else 0
                for line, model, tokens in counts.over:
                    self._add_excess(path, before + line, model, tokens)
        if self._counter.reader.is_plain:  # The file is the one record.
            for model, tokens in enumerate(whole.of_text):
                whole.of_records[model].frequencies[tokens] += 1
                if self.limit is not None and tokens > self.limit:
                    self._add_excess(path, None, model, tokens)
        tallies = whole.of_records
        self.counted.append(Counted(path, tallies[0].records, [tally.tokens for tally in tallies]))
        for total, tally in zip(self.totals, tallies, strict=True):
            total.add(tally)

    def _add_excess(self, path: str, line: int | None, model: int, tokens: int) -> None:
        self.excesses.add(Excess(path, line, self.tokenizers[model].alias, tokens))
