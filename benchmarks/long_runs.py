"""The worst case for BPE: one piece, megabytes long."""

import random
import string
from functools import partial

import tokenwell
from benchmarks.measuring import best_seconds, peer_of, row, seconds, table

RUNS = {"spaces": " ", "one letter": "a", "random letters": string.ascii_lowercase}
MEGABYTES = (1, 2, 5, 10)


def run(model: str) -> None:
    tokenizer = tokenwell.load(model, engine="native")
    peer = peer_of(tokenizer)
    sizes = [f"{size} MB" for size in MEGABYTES]
    growth = f"{sizes[-1]} over {sizes[0]}"
    table(f"Seconds for one piece, {model}", "run", *sizes, growth, f"tiktoken, {sizes[-1]}")
    for name, alphabet in RUNS.items():
        text = "".join(random.Random(0).choices(alphabet, k=MEGABYTES[-1] * 1_000_000))
        calls = [partial(tokenizer.encode, text[: size * 1_000_000]) for size in MEGABYTES]
        times = [best_seconds(call) for call in calls]
        theirs = seconds(partial(peer.encode_ordinary, text))
        row(
            name,
            *(f"{time:.2f}" for time in times),
            f"{times[-1] / times[0]:.1f}",
            f"{theirs:.1f} ({theirs / times[-1]:.0f}\N{MULTIPLICATION SIGN} ours)",
        )
