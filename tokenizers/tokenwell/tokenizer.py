"""A model on an engine: the object that callers use."""

import operator
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property, partial
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

from tokenwell import budget, chat, engines, specials
from tokenwell.batch import EncodedBatch
from tokenwell.budget import Chunk, Keep, Ruler, Truncation
from tokenwell.chat import ChatCount, FittedChat, Messages, ResponseFormat, ToolChoice, Tools
from tokenwell.errors import (
    InvalidInputError,
    LimitError,
    quote,
    require_at_least,
    require_one_of,
)
from tokenwell.formats import tokenwell as own_format
from tokenwell.model import Model, Pair
from tokenwell.parallel import in_shares
from tokenwell.specials import Special, SpecialTokens
from tokenwell.streaming import Errors, StreamDecoder
from tokenwell.text import Text, batch_to_utf8, explaining_bad_utf8, to_string, to_utf8
from tokenwell.tokenization import Tokenization, Unit, offsets

DEFAULT_CACHE_BYTES = 64_000_000


class CacheStats(NamedTuple):
    hits: int
    misses: int
    evictions: int
    size_bytes: int


class Tokenizer:
    """Made by `tokenwell.load` or `tokenwell.train`. Immutable, and safe to share between threads.

    `special` says what to do with special-token text such as `<|endoftext|>`: treat it as
    "text", "allow" it to become its id, "reject" the input, or allow only the listed tokens.
    """

    def __init__(
        self,
        model: Model,
        *,
        name: str = "",
        alias: str = "",
        engine: str | None = None,
        cache_bytes: int = DEFAULT_CACHE_BYTES,
    ) -> None:
        cache_bytes = operator.index(cache_bytes)
        if cache_bytes < 0:
            raise InvalidInputError(f"cache_bytes is {cache_bytes}; use 0 to turn the cache off.")
        chosen = engines.select(engine)
        self.name = name
        self.alias = alias or name
        """The name that it was loaded by. Models that share an encoding differ in their chats."""
        self.engine = chosen.NAME
        self._model = model
        self._options: dict[str, Any] = {"engine": engine, "cache_bytes": cache_bytes}
        self._splitter = chosen.splitter(model.split)
        self._encoder = chosen.encoder(model, cache_bytes)
        self._decoder = chosen.decoder(model)

    def __reduce__(self) -> tuple[object, ...]:
        """A pickle holds the model, and each copy builds its own tables and cache."""
        return partial(Tokenizer, name=self.name, alias=self.alias, **self._options), (self._model,)

    def __repr__(self) -> str:
        return f"<Tokenizer {self.name!r}: {self.vocab_size:,} ids on the {self.engine} engine>"

    @property
    def fingerprint(self) -> str:
        """A hash of what decides the ids, whatever the name, file format or engine."""
        return self._model.fingerprint

    @property
    def vocab_size(self) -> int:
        """One more than the highest id. Some vocabularies skip a few."""
        return self._model.vocab_size

    @property
    def split_name(self) -> str:
        return self._model.split

    @property
    def special_tokens(self) -> Mapping[str, int]:
        return MappingProxyType(self._model.special_tokens)

    @property
    def added_token_count(self) -> int:
        """The BOS and EOS that the model puts around a text. OpenAI's and trained ones put none."""
        return 0

    @property
    def merges(self) -> list[Pair]:
        """(left id, right id), earliest first. In a model trained here, merge i makes 256 + i."""
        return [(left, right) for left, right, _ in self._model.rules()]

    def encode(self, text: Text, special: Special = "text") -> list[int]:
        if special == "text" and isinstance(text, str):
            # For a short text, the general road would cost more than the encoding.
            return memoryview(self._encoder.encode([to_utf8(text)])[0]).cast("I").tolist()
        return self.encode_batch([text], special=special)[0]

    def encode_batch(
        self, texts: Iterable[Text], threads: int = 1, *, special: Special = "text"
    ) -> EncodedBatch:
        batch = batch_to_utf8(texts)
        return self._encode(batch, self._allowed(special, batch), threads)

    def count(self, text: Text, special: Special = "text", *, limit: int | None = None) -> int:
        """The length of `encode(text)`. Past `limit` it stops early and gives `limit + 1`."""
        if special == "text" and limit is None and isinstance(text, str):
            return self._encoder.count([to_utf8(text)], sys.maxsize)[0]
        return self.count_batch([text], special=special, limit=limit)[0]

    def count_batch(
        self,
        texts: Iterable[Text],
        threads: int = 1,
        *,
        special: Special = "text",
        limit: int | None = None,
    ) -> list[int]:
        ceiling = sys.maxsize if limit is None else require_at_least("limit", limit, 0) + 1

        def count(plain: list[bytes]) -> list[int]:
            shares = in_shares(lambda share: self._encoder.count(share, ceiling), plain, threads)
            return [count for share in shares for count in share]

        batch = batch_to_utf8(texts)
        allowed = self._allowed(special, batch)
        with explaining_bad_utf8(batch):
            if allowed:
                return [min(total, ceiling) for total in allowed.count(batch, count)]
            return count(batch)

    def split(self, text: Text, special: Special = "text") -> list[str]:
        """The pieces that merging works inside. An allowed special token is a piece of its own."""
        utf8 = to_utf8(text)
        allowed = self._allowed(special, [utf8])
        with explaining_bad_utf8([utf8]):
            return self._pieces(allowed.cut(utf8) if allowed else [utf8])

    def tokenize(
        self, text: Text, special: Special = "text", *, unit: Unit = "char"
    ) -> Tokenization:
        """The ids, with each token's bytes and offsets, and the pieces."""
        utf8 = to_utf8(text)
        allowed = self._allowed(special, [utf8])
        ids = self._encode([utf8], allowed)[0]
        parts = allowed.cut(utf8) if allowed else [utf8]
        token_bytes = [self._model.decoded[id] for id in ids]
        if allowed:
            # Two special tokens can share an id, so only the text says which one stood there.
            found, special_ids = iter(parts[1::2]), set(self.special_tokens.values())
            for place, id in enumerate(ids):
                if id in special_ids:
                    token_bytes[place] = next(found)
        return Tokenization(ids, token_bytes, self._pieces(parts), offsets(token_bytes, unit))

    def truncate(
        self,
        text: Text,
        max_tokens: int,
        keep: Keep = "head",
        *,
        marker: str | None = None,
        special: Special = "text",
        add_special_tokens: bool = False,
        unit: Unit = "char",
    ) -> Truncation:
        """Keeps as much of the "head", the "tail" or "both" ends as fits, in whole graphemes.

        `marker` stands for what is cut, and is counted. It is "…" for both ends, or else empty.
        """
        text = to_string(text)
        ruler = self._ruler(text, special, add_special_tokens)
        return budget.truncate(ruler, text, max_tokens, keep, marker, unit)

    def chunk(
        self,
        text: Text,
        max_tokens: int,
        overlap: int = 0,
        *,
        special: Special = "text",
        add_special_tokens: bool = False,
        unit: Unit = "char",
    ) -> list[Chunk]:
        """Cuts a text into parts that fit, at paragraphs, or else sentences, or else words.

        Each part starts with up to `overlap` tokens from the end of the one before.
        """
        chunks = self.iter_chunks(
            text,
            max_tokens,
            overlap,
            special=special,
            add_special_tokens=add_special_tokens,
            unit=unit,
        )
        return list(chunks)

    def iter_chunks(
        self,
        text: Text,
        max_tokens: int,
        overlap: int = 0,
        *,
        special: Special = "text",
        add_special_tokens: bool = False,
        unit: Unit = "char",
    ) -> Iterator[Chunk]:
        """`chunk`, one part at a time."""
        text = to_string(text)
        ruler = self._ruler(text, special, add_special_tokens)
        return budget.chunk(ruler, text, max_tokens, overlap, unit)

    def count_chat(
        self,
        messages: Messages,
        tools: Tools = None,
        tool_choice: ToolChoice = None,
        *,
        response_format: ResponseFormat = None,
    ) -> ChatCount:
        """The prompt tokens of an OpenAI-style request, and whether that figure is exact."""
        request = chat.read(messages, tools, tool_choice, response_format)
        return chat.format_of(self, self.alias).count(request)

    def fit_chat(
        self,
        messages: Messages,
        max_tokens: int,
        tools: Tools = None,
        tool_choice: ToolChoice = None,
        *,
        response_format: ResponseFormat = None,
        reserve: int = 0,
        drop_steps: bool = False,
        truncate: bool = False,
        keep: Keep = "head",
        marker: str | None = None,
    ) -> FittedChat:
        """Drops the oldest turns until `reserve` of `max_tokens` are left for the reply.

        System messages and the last user turn stay. If those are too long, `drop_steps` lets the
        turn's earlier tool calls go, and `truncate` cuts its longest text by `keep` and `marker`.
        """
        fitting = chat.Fitting(max_tokens, reserve, drop_steps, truncate, keep, marker)
        request = chat.read(messages, tools, tool_choice, response_format)
        return chat.fit(chat.format_of(self, self.alias), request, fitting)

    def decode(self, ids: Iterable[int], errors: Errors = "replace") -> str:
        """Ids can stop inside a character. That gives U+FFFD, or an error if `errors="strict"`."""
        return self.stream_decoder(errors).feed_bytes(self.decode_bytes(ids), final=True)

    def decode_bytes(self, ids: Iterable[int], *, max_bytes: int = sys.maxsize) -> bytes:
        """`max_bytes` guards against a few ids that stand for a great deal of text."""
        ids = ids if isinstance(ids, list) else list(ids)
        try:
            data = self._decoder.decode(ids, min(max(max_bytes, 0), sys.maxsize))
        except (KeyError, OverflowError):
            decoded = self._model.decoded
            id = next(id for id in ids if not (0 <= id < len(decoded) and decoded[id]))
            raise InvalidInputError(
                f"id {quote(int(id))} is not in {self.name or 'this model'}, whose highest id is "
                f"{self.vocab_size - 1}. Decode with the model that made the ids."
            ) from None
        if data is None:
            raise LimitError(f"the ids decode to over {max_bytes:,} bytes. Decode them in parts.")
        return data

    def stream_decoder(self, errors: Errors = "replace") -> StreamDecoder:
        return StreamDecoder(self.decode_bytes, errors)

    def cache_stats(self) -> CacheStats:
        return CacheStats(*self._encoder.cache_stats())

    def save(
        self, path: str | os.PathLike[str], format: str = "tokenwell", *, overwrite: bool = True
    ) -> None:
        """Writes one file that `tokenwell.load` opens. It appears whole or not at all."""
        require_one_of("format", format, ("tokenwell",))
        own_format.write(self._model, Path(path).expanduser(), overwrite=overwrite)

    def _encode(
        self, texts: list[bytes], allowed: SpecialTokens | None, threads: int = 1
    ) -> EncodedBatch:
        def encode(plain: list[bytes]) -> EncodedBatch:
            shares = in_shares(self._encoder.encode, plain, threads)
            if len(shares) == 1:
                return EncodedBatch(*shares[0])
            return EncodedBatch.joined(EncodedBatch(*share) for share in shares)

        with explaining_bad_utf8(texts):
            return allowed.encode(texts, encode) if allowed else encode(texts)

    def _pieces(self, parts: list[bytes]) -> list[str]:
        """`parts` are as `SpecialTokens.cut` gives them."""
        pieces = []
        for place, part in enumerate(parts):
            pieces += [part.decode()] if place % 2 else self._splitter.split(part)
        return pieces

    def _ruler(self, text: str, special: Special, add_special_tokens: bool) -> Ruler:
        # Only "reject" needs to read the whole text.
        allowed = self._allowed(special, [to_utf8(text)] if special == "reject" else [])
        added = self.added_token_count if add_special_tokens else 0
        return Ruler(self._encoder, self.split_name, allowed, added)

    @cached_property
    def _specials(self) -> SpecialTokens:
        return SpecialTokens(self._model.special_tokens)

    def _allowed(self, special: Special, texts: list[bytes]) -> SpecialTokens | None:
        """The special tokens to turn into ids, if any."""
        match special:
            case "text":
                return None
            case "allow":
                return self._specials
            case "reject":
                self._specials.refuse(texts)
                return None
            case _:
                return specials.choose(special, self._model.special_tokens)
