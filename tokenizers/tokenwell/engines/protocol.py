"""What an engine provides. Bytes that are not UTF-8 raise `UnicodeError`."""

from collections.abc import Sequence
from typing import Protocol, TypeAlias

from tokenwell.model import Model
from tokenwell.text import Text

Step: TypeAlias = tuple[int, int, int, int]
"""One merge: its left and right ids, how often the pair occurred, and the corpus's new length."""

Weighted: TypeAlias = Sequence[tuple[Sequence[int], int]]
"""Distinct pieces as rows of symbols, each with its count, in order of first occurrence."""

Counted: TypeAlias = list[tuple[bytes, int]]
"""Distinct pieces, each with its count, in order of first occurrence."""


class Splitter(Protocol):
    def split(self, text: bytes) -> list[str]:
        """The pieces of `text`, which join back into it."""


class Encoder(Protocol):
    """Safe to share between threads. Knows nothing of special tokens. Long work has checkpoints."""

    def encode(self, texts: Sequence[Text]) -> tuple[bytes | memoryview, list[int]]:
        """All ids as native-endian uint32, and where each text's ids start and the last end."""

    def count(self, texts: Sequence[Text], ceiling: int) -> list[int]:
        """The number of ids in each text, or `ceiling` if that is less."""

    def ends(self, text: bytes) -> bytes:
        """Where each token ends, in characters and rounded up, as native-endian uint32."""

    def cache_stats(self) -> tuple[int, int, int, int]:
        """Hits, misses, evictions and bytes held."""

    def cache_memory(self) -> int:
        """What the cache takes, with its free room."""


class Decoder(Protocol):
    def decode(self, ids: list[int], max_bytes: int) -> bytes | None:
        """None if that would be over `max_bytes`.

        A bad id raises `KeyError`, `OverflowError` or `TypeError`.
        """


class Learner(Protocol):
    @property
    def token_count(self) -> int:
        """The length of the corpus in tokens, as merged so far."""

    def learn(self, merges: int) -> list[Step]:
        """The next merges; fewer than asked for once no pair is left."""


class Corpus(Protocol):
    def add(self, text: bytes) -> bool:
        """False if the distinct pieces no longer fit, which leaves `text` half added."""

    def add_counted(self, counted: Counted) -> bool:
        """As `add` would for the text that another corpus counted."""

    def counted(self) -> Counted: ...

    def learner(self, max_length: int) -> Learner:
        """Hands the pieces over, and leaves the corpus empty. No token passes `max_length`."""


class Engine(Protocol):
    NAME: str

    def splitter(self, split: str) -> Splitter:
        """An engine knows only the named splits."""

    def encoder(self, model: Model, split: str, cache_bytes: int) -> Encoder: ...

    def decoder(self, tokens: Sequence[bytes]) -> Decoder: ...

    def corpus(self, split: str, max_bytes: int) -> Corpus: ...

    def learner(self, pieces: Weighted, alphabet: int, max_length: int) -> Learner:
        """For pieces that were counted elsewhere. Their symbols are below `alphabet`."""

    def to_varints(self, ids: memoryview, offsets: list[int]) -> list[bytes]:
        """Each run of uint32 between two `offsets`, packed as protobuf does."""

    def derive_merges(self, tokens: Sequence[bytes], byte_ids: Sequence[int]) -> bytes:
        """The merges behind a rank file, laid out like `Model.merges`."""
