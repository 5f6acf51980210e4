"""One client calling a server on loopback, beside tiktoken embedded in the caller."""

from functools import partial

import tokenwell
from benchmarks.measuring import (
    ROUNDS,
    beside,
    best_seconds,
    count_each,
    megabytes,
    peer_of,
    row,
    seconds,
    table,
)
from benchmarks.servers import fresh_server
from tokenwell_client import Client

CALLS = ("encode_batch", "count_batch")
SMALL_CALLS = 2000


def run(model: str, corpora: dict[str, list[str]]) -> None:
    peer = peer_of(tokenwell.load(model))
    columns = (f"`client.{call}`" for call in CALLS)
    table(f"MB/s through the service, {model}, cold cache", "text", "tiktoken", *columns)
    for kind, texts in corpora.items():
        size = megabytes(texts)
        theirs = size / best_seconds(partial(count_each, peer, texts))
        ours = (size / min(_cold(model, call, texts) for _ in range(ROUNDS)) for call in CALLS)
        row(kind, f"{theirs:.1f}", *(beside(speed, theirs) for speed in ours))

    table(
        "Microseconds to count one text in a call of its own", "text", "tiktoken", "`client.count`"
    )
    with fresh_server(model) as client:
        for length in 100, 2000:
            texts = [text[:length] for text in next(iter(corpora.values()))[:SMALL_CALLS]]
            works = partial(count_each, peer, texts), partial(_count_singly, client, texts)
            times = (best_seconds(work) / len(texts) for work in works)
            row(f"{length:,} characters", *(f"{time * 1e6:.0f}" for time in times))


def _count_singly(client: Client, texts: list[str]) -> list[int]:
    return [client.count(text) for text in texts]


def _cold(model: str, call: str, texts: list[str]) -> float:
    with fresh_server(model) as client:
        return seconds(partial(getattr(client, call), texts))
