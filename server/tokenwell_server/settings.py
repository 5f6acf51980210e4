"""What an operator chooses. `docs/operations.md` lists each setting's flag and variable."""

from dataclasses import dataclass, field

from tokenwell import Catalog
from tokenwell.tokenizer import DEFAULT_CACHE_BYTES

MB = 1_000_000


def size_over(size: int, limit: int) -> str:
    """What is just over a limit must not seem to equal it.

    >>> size_over(64_000_001, 64 * MB)
    '64.1 MB'
    """
    return f"{max(size / MB, limit / MB + 0.1):.1f} MB"


@dataclass(frozen=True)
class Limits:
    """The fields of the proto's `Limits`, which says what each one bounds."""

    max_request_bytes: int = 64 * MB
    max_decoded_bytes: int = 256 * MB
    max_detailed_bytes: int = 8 * MB
    max_batch_items: int = 100_000
    max_corpus_bytes: int = 256 * MB
    max_piece_bytes: int = 32 * MB
    max_streams: int = 64
    max_trains: int = 4
    max_chunks: int = 1_000_000


@dataclass(frozen=True)
class Settings:
    host: str = "127.0.0.1"
    port: int = 50051
    http_port: int = 8080
    default_model: str = "gpt2"
    engine: str | None = None
    cache_bytes: int = DEFAULT_CACHE_BYTES
    catalog: Catalog = field(default_factory=Catalog)
    limits: Limits = Limits()
