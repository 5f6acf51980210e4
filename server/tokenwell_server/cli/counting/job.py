"""Counts one file after another with every model, reading each once."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

from tokenwell import InvalidInputError, LimitError
from tokenwell.specials import Special
from tokenwell.split import seams
from tokenwell_server.cli.backend import AnyTokenizer, count_chats
from tokenwell_server.cli.counting.records import Record, on_line
from tokenwell_server.cli.counting.tally import Excess, Excesses, Tally
from tokenwell_server.cli.output import without_item

_BATCH_CHARACTERS = 500_000
_BATCH_RECORDS = 5000


class Counted(NamedTuple):
    path: str
    records: int
    tokens: list[int]
    """By model."""


class Job:
    """A file that fails adds nothing, however far it was read."""

    def __init__(
        self,
        tokenizers: Sequence[AnyTokenizer],
        special: Special,
        wraps: bool,
        limit: int | None,
        excesses: Excesses,
    ) -> None:
        self.tokenizers, self.limit, self.excesses = tokenizers, limit, excesses
        self.totals = [Tally() for _ in tokenizers]
        self.counted: list[Counted] = []
        self.failed: list[str] = []
        self.skipped: list[str] = []
        self._special, self._wraps = special, wraps

    @property
    def is_over(self) -> bool:
        return self.limit is not None and any(total.over(self.limit) for total in self.totals)

    def add_text(self, path: str, blocks: Iterable[str]) -> None:
        """The whole file is one record."""
        counts, line = [0] * len(self.tokenizers), 1
        for index, part in enumerate(self._parts(blocks)):
            try:
                for model, tokenizer in enumerate(self.tokenizers):
                    counts[model] += tokenizer.count(
                        part, special=self._special, add_special_tokens=self._wraps and not index
                    )
            except InvalidInputError as error:
                place = f"in the part that starts on line {line}, " if index else ""
                raise InvalidInputError(place + without_item(error)) from None
            line += part.count("\n")
        tallies = [Tally() for _ in counts]
        self._record(path, [None], [[count] for count in counts], tallies)
        self._finish(path, tallies)

    def add_records(self, path: str, records: Iterable[Record]) -> None:
        tallies = [Tally() for _ in self.tokenizers]
        with self.excesses.all_or_none():
            for batch in _batches(records):
                pairs = zip(self.tokenizers, tallies, strict=True)
                counts = [self._count(tokenizer, batch, tally) for tokenizer, tally in pairs]
                self._record(path, [record.line for record in batch], counts, tallies)
        self._finish(path, tallies)

    def _parts(self, blocks: Iterable[str]) -> Iterable[str]:
        """Parts whose counts add up to the whole text's, for every model."""
        blocks = iter(blocks)
        if len(start := list(islice(blocks, 2))) < 2:
            return start or [""]
        blocks = chain(start, blocks)
        whole = {token for each in self.tokenizers for token in each.special_tokens}
        if not all(each.has_seams for each in self.tokenizers):
            return ["".join(blocks)]
        return seams.regroup(blocks, () if self._special == "text" else whole)

    def _count(self, tokenizer: AnyTokenizer, batch: list[Record], tally: Tally) -> list[int]:
        texts = [text for record in batch for text in record.texts]
        chats = [chat for record in batch for chat in record.chats]
        try:
            count = partial(tokenizer.count_batch, add_special_tokens=self._wraps)
            of_texts = count(texts, special=self._special) if texts else []
            of_chats = count_chats(tokenizer, chats) if chats else []
        except (InvalidInputError, LimitError) as error:
            if error.field is None or error.index is None:
                raise
            lines = [record.line for record in batch for _ in getattr(record, error.field)]
            raise on_line(lines[error.index], without_item(error)) from None
        tally.reasons.update(reason for count in of_chats for reason in count.reasons)
        text_tokens, chat_tokens = iter(of_texts), (count.token_count for count in of_chats)
        return [
            sum(islice(text_tokens, len(record.texts)))
            + sum(islice(chat_tokens, len(record.chats)))
            for record in batch
        ]

    def _record(
        self, path: str, lines: Sequence[int | None], counts: list[list[int]], tallies: list[Tally]
    ) -> None:
        """`counts` is by model, and then by line."""
        for tally, of_model in zip(tallies, counts, strict=True):
            tally.frequencies.update(of_model)
        if self.limit is not None and max(map(max, counts)) > self.limit:
            for line, *of_line in zip(lines, *counts, strict=True):
                for tokenizer, count in zip(self.tokenizers, of_line, strict=True):
                    if count > self.limit:
                        self.excesses.add(Excess(path, line, tokenizer.alias, count))

    def _finish(self, path: str, tallies: list[Tally]) -> None:
        self.counted.append(Counted(path, tallies[0].records, [tally.tokens for tally in tallies]))
        for total, tally in zip(self.totals, tallies, strict=True):
            total.add(tally)


def _batches(records: Iterable[Record]) -> Iterator[list[Record]]:
    batch, size = [], 0
    for record in records:
        batch.append(record)
        size += record.size
        if size >= _BATCH_CHARACTERS or len(batch) == _BATCH_RECORDS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
