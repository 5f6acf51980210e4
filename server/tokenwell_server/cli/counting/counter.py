"""Counts a part of a file with every model, reading it once. This is what a worker does."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

from tokenwell import InvalidInputError
from tokenwell.specials import Special
from tokenwell_server.cli.backend import AnyTokenizer, count_chats
from tokenwell_server.cli.corpus.outcomes import Contents, Outcome, attempt
from tokenwell_server.cli.corpus.parts import Part
from tokenwell_server.cli.corpus.reader import Passage, Reader
from tokenwell_server.cli.corpus.records import BadRecords, Record
from tokenwell_server.cli.counting.tally import Tally


@dataclass
class Counts:
    """Its lists are by model."""

    of_text: list[int]
    of_records: list[Tally]
    over: list[tuple[int, int, int]] = field(default_factory=list)
    """The line, the model and the tokens of each record that is over the limit."""


@dataclass(frozen=True)
class Counter:
    tokenizers: Sequence[AnyTokenizer]
    reader: Reader
    special: Special
    wraps: bool
    limit: int | None

    def __call__(self, task: list[Part]) -> list[Outcome[Counts]]:
        return [attempt(part, self.reader, self._count) for part in task]

    def nothing(self) -> Counts:
        return Counts([0] * len(self.tokenizers), [Tally() for _ in self.tokenizers])

    def _count(self, contents: Contents, bad: BadRecords) -> Counts:
        counts = self.nothing()
        for content in contents:
            if isinstance(content, Passage):
                self._add_passage(content, counts)
            else:
                bad.around(lambda records: self._add_records(records, counts), content)
        return counts

    def _add_passage(self, passage: Passage, counts: Counts) -> None:
        text, wraps = passage.text(), self.wraps and passage.is_first
        for model, tokenizer in enumerate(self.tokenizers):
            try:
                found = tokenizer.count(text, special=self.special, add_special_tokens=wraps)
            except InvalidInputError as error:
                raise passage.blamed_for(error) from None
            counts.of_text[model] += found

    def _add_records(self, records: list[Record], counts: Counts) -> None:
        """All or none."""
        found = [self._each(tokenizer, records) for tokenizer in self.tokenizers]
        for tally, (tokens, reasons) in zip(counts.of_records, found, strict=True):
            tally.frequencies.update(tokens)
            tally.reasons |= reasons
        if self.limit is not None and max(max(tokens) for tokens, _ in found) > self.limit:
            counts.over += [
                (record.line, model, tokens[index])
                for index, record in enumerate(records)
                for model, (tokens, _) in enumerate(found)
                if tokens[index] > self.limit
            ]

    def _each(self, tokenizer: AnyTokenizer, records: list[Record]) -> tuple[list[int], set[str]]:
        texts = [text for record in records for text in record.texts]
        chats = [chat for record in records for chat in record.chats]
        count_batch = partial(tokenizer.count_batch, add_special_tokens=self.wraps)
        of_texts = iter(count_batch(texts, special=self.special) if texts else [])
        found = count_chats(tokenizer, chats) if chats else []
        of_chats = (count.token_count for count in found)
        tokens = [
            sum(islice(of_texts, len(record.texts))) + sum(islice(of_chats, len(record.chats)))
            for record in records
        ]
        return tokens, {reason for count in found for reason in count.reasons}
