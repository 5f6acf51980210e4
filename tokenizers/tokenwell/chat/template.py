"""Counts a chat by rendering the model's own template, and encoding the prompt."""

import json
from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from tokenwell.chat import marks
from tokenwell.chat.format import ChatCount, Reason, TemplateOptions
from tokenwell.chat.messages import Chat, json_text
from tokenwell.codecs.protocol import Tokens
from tokenwell.codecs.selective import tokens_where
from tokenwell.errors import InvalidInputError, quote
from tokenwell.kinds.base import ChatTemplate
from tokenwell.text import to_utf8

if TYPE_CHECKING:
    from tokenwell.tokenizer import Tokenizer

_OWN_VARIABLES = ("messages", "tools", "add_generation_prompt")

_marker = lru_cache(maxsize=16)(marks.Marker)


@dataclass(frozen=True)
class _Prompt:
    text: bytes
    tokens: Tokens
    shares: list[int]
    """Each message's tokens, and last those that follow the messages."""


class TemplateFormat:
    def __init__(
        self, tokenizer: "Tokenizer", template: ChatTemplate, options: TemplateOptions
    ) -> None:
        self.tokenizer, self._template, self._options = tokenizer, template, options
        self._model, self._codec = tokenizer._model, tokenizer._codec
        for name in set(options.variables or ()).intersection(_OWN_VARIABLES):
            raise InvalidInputError(f"variables has {quote(name)}, which is an option of its own.")

    def count(self, chat: Chat) -> ChatCount:
        if not chat.messages:
            raise InvalidInputError("messages is empty, and a chat template needs at least one.")
        reasons: set[Reason] = set()
        if any(message.images for message in chat.messages):
            reasons.add("image")
        if chat.reply_schema:
            reasons.add("response_format")

        prompt = bare = self._prompt(chat)
        if chat.tools:
            bare = self._without_tools(chat, prompt)
            if bare is not prompt and bare.text == prompt.text:
                reasons.add("tools_ignored")
        total = len(prompt.tokens.ids)
        return ChatCount(
            total,
            message_tokens=bare.shares[:-1],
            tool_tokens=total - sum(bare.shares),
            reply_tokens=bare.shares[-1],
            reasons=sorted(reasons),
            prompt=prompt.text.decode() if self._options.include_prompt else None,
            ids=prompt.tokens.ids.tolist() if self._options.include_ids else None,
        )

    def _without_tools(self, chat: Chat, whole: _Prompt) -> _Prompt:
        """What the tools cost is what they add. Where that cannot be told, messages carry it."""
        try:
            bare = self._prompt(replace(chat, tools=[]))
        except InvalidInputError:
            return whole
        return bare if sum(bare.shares) <= sum(whole.shares) else whole

    def _prompt(self, chat: Chat) -> _Prompt:
        from tokenwell.chat import sandbox  # Here, since Jinja is slow to import.

        source, specials = self._source(chat), self._model.special_tokens
        given = {
            **(self._options.variables or {}),
            "messages": [message.source for message in chat.messages],
            "tools": chat.tools or None,
        }
        listing = json_text(given, "the chat")
        variables, mark = json.loads(listing), marks.unused_mark(listing, source)
        is_guarded = self._options.special == "text"
        if is_guarded:
            variables = _marked(variables, specials, mark)
        variables["add_generation_prompt"] = self._options.add_generation_prompt
        parts = sandbox.render(
            source, {"documents": None, **self._template.tokens, **variables}, mark
        )

        owned = [(place, to_utf8(text)) for place, text in parts]
        text, marked = marks.without(b"".join(part for _, part in owned), mark)

        def is_the_templates(id: int, start: int, end: int) -> bool:
            """A normalizer can make a token of other text, which then has no mark."""
            token = self._model.spellings[id]
            at = text.find(token, start, end)
            return not is_guarded or (
                at >= 0 and at + len(token.decode()[0].encode()) not in marked
            )

        tokens = tokens_where(self._codec, specials, text, is_the_templates)
        return _Prompt(text, tokens, _shares(owned, mark.encode(), tokens, len(chat.messages)))

    def _source(self, chat: Chat) -> str:
        sources = self._template.sources
        for name in ("tool_use", "default") if chat.tools else ("default",):
            if name in sources:
                return sources[name]
        raise InvalidInputError("none of this model's chat templates is named `default`.")


def _marked(variables: dict[str, Any], specials: Mapping[str, int], mark: str) -> dict[str, Any]:
    try:
        return dict(_marker(frozenset(specials)).marked(variables, mark))
    except RecursionError:
        raise InvalidInputError("the chat is nested too deep.") from None


def _shares(
    parts: list[tuple[int | None, bytes]], mark: bytes, tokens: Tokens, messages: int
) -> list[int]:
    """Output from outside the loops goes to the first message, or after the last, to the reply."""
    last = max((at for at, (place, _) in enumerate(parts) if place is not None), default=len(parts))
    shares, size, counted = [0] * (messages + 1), 0, 0
    for at, (place, text) in enumerate(parts):
        size += len(text) - len(mark) * text.count(mark)
        reached = bisect_right(tokens.ends, size, counted)
        shares[messages if at > last else place or 0] += reached - counted
        counted = reached
    return shares
