"""The worst case for BPE: one piece, megabytes long."""

import random
import string

from benchmarks.measuring import row, table, times
from benchmarks.race import FAST_PEERS, OURS, Race
from benchmarks.targets import Target

RUNS = {"one letter": "a", "spaces": " ", "random letters": string.ascii_lowercase}
MEGABYTES = 10


def piece(name: str) -> str:
    return "".join(random.Random(0).choices(RUNS[name], k=MEGABYTES * 1_000_000))


def run(race: Race, model: str) -> list[Target]:
    title = f"Seconds and extra MB for one piece of {MEGABYTES} MB, {model}"
    table(title, "run", *FAST_PEERS, OURS, "over the fastest")
    leads, memories = [], []
    for name in RUNS:
        entrants = (*FAST_PEERS, OURS)
        found = race.run("piece", model, [piece(name)], {name: {} for name in entrants}, rounds=1)
        leads.append(min(found[peer]["seconds"] for peer in FAST_PEERS) / found[OURS]["seconds"])
        memories.append(found[OURS]["megabytes"] / MEGABYTES)
        cells = ("{seconds:.2f}, {megabytes:.0f}".format_map(found[name]) for name in entrants)
        row(name, *cells, times(leads[-1]))
    return [
        Target("one 10 MB piece, over the fastest peer: worst case", min(leads), 3),
        Target("its extra memory, over the input: worst case", max(memories), most=8),
    ]
