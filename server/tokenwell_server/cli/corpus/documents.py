"""A corpus as a Trainer takes it: as documents, or as pieces that a cluster has counted."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from tokenwell import InvalidInputError, TokenwellError, Trainer
from tokenwell.text import Text
from tokenwell.training import CorpusCounts, Document
from tokenwell_server.cli.corpus.files import File
from tokenwell_server.cli.corpus.outcomes import Contents, Ledger, Outcome, attempt
from tokenwell_server.cli.corpus.parts import Part, Position
from tokenwell_server.cli.corpus.reader import Passage, Reader
from tokenwell_server.cli.corpus.records import BadRecords, on_line
from tokenwell_server.cli.inputs import Advance, UnreadableError
from tokenwell_server.cli.output import without_item


def documents(
    files: Sequence[File], reader: Reader, ledger: Ledger, advance: Advance
) -> Iterator[Document]:
    for number, file in enumerate(files):
        bad = BadRecords(reader.skips_bad)
        outcome = Outcome(True, bad)
        try:
            contents = (reader.opened(chunk, bad) for chunk in reader.chunks(file, advance=advance))
            for document in _documents(contents, bad):
                yield document if isinstance(document, str) else _naming(file, document)
        except InvalidInputError as error:
            outcome = Outcome(error, bad)
        ledger.accept_or_stop(Part(file, number, Position(number + 1), 0), outcome)


@dataclass(frozen=True)
class PieceCounter:
    """What a worker does."""

    reader: Reader
    settings: dict[str, Any]

    def __call__(self, task: list[Part]) -> tuple[CorpusCounts | None, list[Outcome[bool]]]:
        """There are no counts if an outcome stops the run."""
        trainer = Trainer(**self.settings)

        def add(contents: Contents, bad: BadRecords) -> bool:
            for document in _documents(contents, bad):
                try:
                    trainer.add_document(document)
                except TokenwellError as error:  # It is half added, so it cannot be skipped.
                    raise UnreadableError(without_item(error)) from None
            return True

        outcomes = [attempt(part, self.reader, add) for part in task]
        is_spoilt = any(isinstance(outcome.result, UnreadableError) for outcome in outcomes)
        return None if is_spoilt else trainer.counts(), outcomes


def _documents(contents: Contents, bad: BadRecords) -> Iterator[Iterable[Text]]:
    for content in contents:
        if isinstance(content, Passage):
            yield content.blocks
            continue
        for record in content:
            if record.chats:
                bad.add(on_line(record.line, "the field is a chat. Name one that holds text."))
            else:
                yield from record.texts


def _naming(file: File, blocks: Iterable[Text]) -> Iterator[Text]:
    try:
        yield from blocks
    except InvalidInputError as error:
        raise InvalidInputError(f"{file.path}: {error}") from None
