"""Lists of ids back to text."""

from benchmarks.encode import PEERS
from benchmarks.measuring import beside, megabytes, row, table
from benchmarks.race import OURS, Race
from benchmarks.targets import Target


def run(race: Race, model: str, corpora: dict[str, list[str]]) -> list[Target]:
    table(f"MB/s to decode each document from a list, {model}", "text", *PEERS, OURS)
    leads = []
    for kind, texts in corpora.items():
        found = race.run("decode", model, texts, {name: {} for name in (*PEERS, OURS)})
        speeds = {name: megabytes(texts) / best["seconds"] for name, best in found.items()}
        fastest = max(speeds[peer] for peer in PEERS)
        leads.append(speeds[OURS] / fastest)
        row(kind, *(f"{speeds[peer]:.0f}" for peer in PEERS), beside(speeds[OURS], fastest))
    return [Target("decode, over the fastest peer: worst case", min(leads), 2)]
