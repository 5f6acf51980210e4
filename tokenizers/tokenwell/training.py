"""Training byte-level BPE. `engines/python/train.py` has the rule that picks each merge."""

import operator
import warnings
from collections.abc import Iterable, Iterator, Sequence

from tokenwell import engines, specials
from tokenwell.errors import InvalidInputError, LimitError, blame, require_one_of
from tokenwell.model import Model, Pair
from tokenwell.split.patterns import PATTERNS
from tokenwell.text import Text, explaining_bad_utf8, to_utf8
from tokenwell.tokenizer import DEFAULT_CACHE_BYTES, Tokenizer

DEFAULT_VOCAB_SIZE = 4096
MAX_VOCAB_SIZE = 1_000_000

# Once every pair is unique, each merge only lengthens the token before it. With no split, the
# vocabulary's size in bytes then grows with the square of the number of merges.
_MAX_VOCAB_BYTES = 64_000_000

_MERGES_PER_STEP = 256


class Trainer:
    """`train` in steps, for callers who stream the corpus in or show progress.

    `add` each document, run through `learn`, then take the `tokenizer`. Memory follows the
    distinct pieces of the corpus, which `max_piece_bytes` bounds, and not its length.
    """

    def __init__(
        self,
        vocab_size: int = DEFAULT_VOCAB_SIZE,
        kind: str = "bpe",
        split: str = "cl100k",
        special_tokens: Sequence[str] = (),
        *,
        engine: str | None = None,
        max_piece_bytes: int = 2_000_000_000,
    ) -> None:
        require_one_of("kind", kind, ("bpe",))
        require_one_of("split", split, PATTERNS)
        specials.check_new(special_tokens)
        least = 256 + len(special_tokens)
        if not least <= operator.index(vocab_size) <= MAX_VOCAB_SIZE:
            raise InvalidInputError(
                f"vocab_size is {vocab_size}; use {least} (the 256 bytes and "
                f"{len(special_tokens)} special tokens) to {MAX_VOCAB_SIZE:,}."
            )
        self.merges_wanted = vocab_size - least
        self.corpus_bytes = 0
        self.token_count = 0
        """The length of the corpus in tokens, as merged so far."""

        self._engine = engines.select(engine)
        self._split = split
        self._special_tokens = list(special_tokens)
        self._specials = specials.SpecialTokens(dict.fromkeys(special_tokens, 0))
        self._max_piece_bytes = max_piece_bytes
        self._corpus = self._engine.corpus(split, max_piece_bytes)
        self._documents = self._specials_seen = 0
        self._merges: list[Pair] = []
        self._started = False

    def add(self, text: Text) -> None:
        """Adds one document. No merge crosses its ends, or a special token inside it."""
        self._require_not_started()
        document = to_utf8(text)
        parts = self._specials.cut(document)[::2]
        with blame("texts", self._documents), explaining_bad_utf8([document]):
            if not all(map(self._corpus.add, parts)):
                raise LimitError(
                    f"the corpus has over {self._max_piece_bytes / 1e6:g} MB of distinct pieces. "
                    "Train on less text, or with a split."
                )
        self._documents += 1
        self._specials_seen += len(parts) - 1
        self.corpus_bytes += len(document)

    def learn(self) -> Iterator[int]:
        """Learns the merges, and yields every so often how many there are."""
        self._require_not_started()
        if not self.corpus_bytes:
            raise InvalidInputError("the corpus is empty. Give at least one text that is not.")
        self._started = True
        learner = self._corpus.learner()
        lengths, vocab_bytes = [1] * 256, 256
        while True:
            self.token_count = learner.token_count + self._specials_seen
            yield len(self._merges)
            step = learner.learn(min(_MERGES_PER_STEP, self.merges_wanted - len(self._merges)))
            if not step:
                return
            for left, right in step:
                lengths.append(lengths[left] + lengths[right])
                vocab_bytes += lengths[-1]
                if vocab_bytes > _MAX_VOCAB_BYTES:
                    raise LimitError(
                        f"the tokens pass {_MAX_VOCAB_BYTES / 1e6:g} MB in all at vocab_size "
                        f"{len(lengths)}. Use a smaller one, a split, or more text."
                    )
                self._merges.append((left, right))

    @property
    def stopped_early(self) -> bool:
        """After `learn`: whether the corpus ran out of pairs before the vocabulary was full."""
        return len(self._merges) < self.merges_wanted

    def tokenizer(self, name: str = "", *, cache_bytes: int = DEFAULT_CACHE_BYTES) -> Tokenizer:
        """A tokenizer with the merges learnt so far."""
        model = Model.from_pairs(self._merges, self._split, self._special_tokens)
        return Tokenizer(model, name=name, engine=self._engine.NAME, cache_bytes=cache_bytes)

    def _require_not_started(self) -> None:
        if self._started:
            raise InvalidInputError("this Trainer has begun to learn. Make a new one.")


def train(
    texts: Text | Iterable[Text],
    vocab_size: int = DEFAULT_VOCAB_SIZE,
    kind: str = "bpe",
    split: str = "cl100k",
    special_tokens: Sequence[str] = (),
    *,
    engine: str | None = None,
) -> Tokenizer:
    """Trains on one document or many. `vocab_size` includes the bytes and the special tokens.

    `split` is "cl100k", "gpt2", "o200k" or "none". If the corpus runs out of pairs, the
    vocabulary is smaller than asked for, and a warning says so.
    """
    trainer = Trainer(vocab_size, kind, split, special_tokens, engine=engine)
    for text in [texts] if isinstance(texts, str | bytes) else texts:
        trainer.add(text)
    for _ in trainer.learn():
        pass
    tokenizer = trainer.tokenizer()
    if trainer.stopped_early:
        message = f"the corpus ran out of pairs at {tokenizer.vocab_size} of {vocab_size} tokens"
        warnings.warn(message, stacklevel=2)
    return tokenizer
