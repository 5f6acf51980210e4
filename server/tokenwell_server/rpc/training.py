"""Train: the corpus streams in, then progress streams out."""

import time
from collections.abc import Iterator
from itertools import chain

from tokenwell import InvalidInputError, LimitError, Trainer
from tokenwell.text import to_utf8
from tokenwell_client.v1 import tokenizer_pb2 as pb
from tokenwell_server.registry import Registry
from tokenwell_server.rpc import messages
from tokenwell_server.rpc.call import Call
from tokenwell_server.settings import MB, Limits

_SECONDS_BETWEEN_REPORTS = 0.1


def train(
    requests: Iterator[pb.TrainRequest], call: Call, models: Registry, limits: Limits
) -> Iterator[pb.TrainResponse]:
    call.model_label = "trained"
    first = next(requests, pb.TrainRequest())
    if not first.HasField("config"):
        raise InvalidInputError("the first request has no config. Send it before the corpus.")
    config = first.config
    models.check_free(config.name)
    trainer = Trainer(
        config.vocab_size,
        config.kind or "bpe",
        config.split or "cl100k",
        list(config.special_tokens),
        engine=models.engine,
        max_piece_bytes=limits.max_piece_bytes,
    )
    for document in _documents(chain([first], map(_without_config, requests)), limits):
        trainer.add(document)

    # A cancelled upload can look like a finished one. The first report tells them apart, since
    # gRPC drops this generator when a response cannot be sent.
    due = 0.0
    for done in trainer.learn():
        if time.monotonic() >= due or done == trainer.merges_wanted:
            due = time.monotonic() + _SECONDS_BETWEEN_REPORTS
            progress = pb.TrainProgress(
                merges_done=done,
                merges_wanted=trainer.merges_wanted,
                token_count=trainer.token_count,
            )
            yield pb.TrainResponse(progress=progress)

    if call.is_wanted:
        result = pb.TrainResult(
            model=messages.model_info(*models.add(config.name, trainer)),
            corpus_bytes=trainer.corpus_bytes,
            token_count=trainer.token_count,
            stopped_early=trainer.stopped_early,
        )
        call.tally(trainer.corpus_bytes, trainer.token_count)
        yield pb.TrainResponse(result=result)


def _without_config(request: pb.TrainRequest) -> pb.TrainRequest:
    if request.HasField("config"):
        raise InvalidInputError("a later request has a config. Send it once, in the first.")
    return request


def _documents(requests: Iterator[pb.TrainRequest], limits: Limits) -> Iterator[bytes]:
    """Joins each document that is continued from one request to the next."""
    size, document = 0, bytearray()
    for request in requests:
        texts = [to_utf8(text) for text in messages.batch("texts", request.texts, limits)]
        size += sum(map(len, texts))
        if size > limits.max_corpus_bytes:
            raise LimitError(
                f"the corpus is over {limits.max_corpus_bytes / MB:g} MB, which is the limit "
                "(--max-corpus-mb). Train on a sample, or in-process."
            )
        for place, text in enumerate(texts, 1):
            document += text
            if place < len(texts) or not request.continues:
                yield bytes(document)
                document.clear()
    if document:
        raise InvalidInputError("the last text continues, but none follows. Send the rest.")
