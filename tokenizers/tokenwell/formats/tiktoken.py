"""tiktoken's rank files: on each line, a token in base64 and its rank, which is also its id."""

from array import array
from binascii import a2b_base64
from collections.abc import Mapping
from pathlib import Path

from tokenwell.engines.protocol import Engine
from tokenwell.errors import quote
from tokenwell.formats.reading import contents_of, damaged, numbered_lines
from tokenwell.model import MAX_IDS, Model, find_byte_ids


def read_tokens(path: Path) -> list[bytes]:
    by_rank: dict[int, bytes] = {}
    for number, line in numbered_lines(path):
        try:
            encoded, digits = line.split()
            token, rank = a2b_base64(encoded, strict_mode=True), int(digits)
        except ValueError:
            raise damaged(path, f"{quote(line)} is not base64 and a rank", number) from None
        if not 0 <= rank < MAX_IDS:
            raise damaged(path, f"rank {quote(rank)} is not 0 to {MAX_IDS - 1:,}", number)
        if rank in by_rank:
            raise damaged(path, f"rank {rank} is used twice", number)
        by_rank[rank] = token
    return [by_rank.get(rank, b"") for rank in range(max(by_rank, default=-1) + 1)]


def to_model(
    path: Path, tokens: list[bytes], split: str, special_tokens: Mapping[str, int], engine: Engine
) -> Model:
    """The file holds neither the split nor the special tokens, so the caller supplies them."""
    with contents_of(path):
        merges = array("I", engine.derive_merges(tokens, find_byte_ids(tokens)))
        # tiktoken always takes a piece whole where it can. That changes ids only if some token
        # has no merge, and saying so only then lets equal models share a fingerprint.
        unreachable = len(tokens) - tokens.count(b"") - 256 - len(merges) // 3
        return Model(tokens, merges, split, dict(special_tokens), whole_pieces=unreachable > 0)
