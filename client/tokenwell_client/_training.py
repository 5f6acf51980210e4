"""Train, as a stream that sends a corpus of any size and ends in the new model."""

import inspect
from collections.abc import Callable, Iterator, Sequence

from tokenwell_client import _arguments as arguments
from tokenwell_client._arguments import Text
from tokenwell_client._batches import ITEM_OVERHEAD, PART_BYTES, PART_ITEMS
from tokenwell_client._errors import InvalidInputError
from tokenwell_client._results import ModelInfo, TrainedModel, TrainProgress
from tokenwell_client._streams import Source, Stream
from tokenwell_client.v1 import tokenizer_pb2 as pb


def train(
    name: str,
    texts: Text | Source[Text],
    vocab_size: int = 4096,
    *,
    kind: str = "bpe",
    split: str = "cl100k",
    special_tokens: Sequence[str] = (),
    on_progress: Callable[[TrainProgress], object] | None = None,
    timeout: float | None = None,
) -> Stream[TrainedModel | None]:
    """Trains on one document or many, and stores the model on the server under `name`.

    `vocab_size` includes the 256 bytes and the special tokens. `split` is "cl100k", "gpt2",
    "o200k" or "none". There is no default timeout, and no retry.
    """
    if isinstance(special_tokens, str) or not isinstance(special_tokens, Sequence):
        raise TypeError("special_tokens is a list of strings, whose order gives their ids")
    if inspect.iscoroutinefunction(on_progress):
        raise TypeError("on_progress is a plain function, not an async one")
    if not split:  # The server would take that for its default.
        raise InvalidInputError(f"split is {split!r}; use one of cl100k, gpt2, o200k, none.")
    if not 0 <= vocab_size <= arguments.MAX_UINT32:
        raise InvalidInputError(f"vocab_size is {vocab_size}; use 256 or more, such as 4096.")
    config = pb.TrainConfig(
        name=name, vocab_size=vocab_size, kind=kind, split=split, special_tokens=special_tokens
    )

    def receive(response: pb.TrainResponse) -> TrainedModel | None:
        if response.HasField("result"):
            return TrainedModel(
                **vars(ModelInfo.of(response.result.model)),
                corpus_bytes=response.result.corpus_bytes,
                token_count=response.result.token_count,
                stopped_early=response.result.stopped_early,
            )
        if on_progress and response.HasField("progress"):
            done = response.progress
            on_progress(TrainProgress(done.merges_done, done.merges_wanted, done.token_count))
        return None

    packer = _Packer()
    return Stream(
        "Train",
        [texts] if isinstance(texts, str | bytes) else texts,
        packer.add,
        receive,
        timeout,
        opening=[pb.TrainRequest(config=config)],
        closing=packer.flush,
        all_or_nothing=True,
    )


class _Packer:
    """Fills requests with documents, and cuts one that is too long for a request."""

    def __init__(self) -> None:
        self._texts: list[bytes] = []
        self._filled = 0

    def add(self, text: Text, index: int) -> Iterator[pb.TrainRequest]:
        data, start = arguments.utf8(text, index), 0
        if self._filled + len(data) > PART_BYTES or len(self._texts) == PART_ITEMS:
            yield from self.flush()
        while len(data) - start > PART_BYTES:
            end = start + PART_BYTES
            while data[end] & 0xC0 == 0x80:  # Inside a character.
                end -= 1
            yield pb.TrainRequest(texts=arguments.as_strings([data[start:end]]), continues=True)
            start = end
        self._texts.append(data[start:])
        self._filled += len(data) - start + ITEM_OVERHEAD

    def flush(self) -> Iterator[pb.TrainRequest]:
        if self._texts:
            yield pb.TrainRequest(texts=arguments.as_strings(self._texts))
            self._texts, self._filled = [], 0
