"""Throughput in this process, on one thread, from a cold cache."""

from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import tokenwell
from benchmarks.measuring import ROUNDS, beside, megabytes, peer_of, row, seconds, table

BATCH = 256
CALLS = ("encode", "encode_batch", "count_batch")


def run(models: list[str], corpora: dict[str, list[str]]) -> None:
    columns = (f"`{call}`" for call in CALLS)
    table("MB/s, one thread, cold cache", "model", "text", "tiktoken", *columns)
    for model in models:
        for kind, texts in corpora.items():
            theirs, *ours = (megabytes(texts) / time for time in _best_times(model, texts))
            row(model, kind, f"{theirs:.1f}", *(beside(speed, theirs) for speed in ours))


def _best_times(model: str, texts: list[str]) -> list[float]:
    tokenizer = tokenwell.load(model, engine="native")
    peer = peer_of(tokenizer)
    if any(tokenizer.encode(text) != peer.encode_ordinary(text) for text in texts):
        raise AssertionError(f"{model}: the ids differ from tiktoken's")

    batches = [texts[start : start + BATCH] for start in range(0, len(texts), BATCH)]
    rounds = []
    for _ in range(ROUNDS):
        times = [seconds(partial(_each, peer.encode_ordinary, texts))]
        for call in CALLS:
            cold = getattr(tokenwell.load(model, engine="native"), call)
            times.append(seconds(partial(_each, cold, texts if call == "encode" else batches)))
        rounds.append(times)
    return [min(times) for times in zip(*rounds, strict=True)]


def _each(call: Callable[[Any], object], items: Iterable[object]) -> None:
    deque(map(call, items), maxlen=0)
