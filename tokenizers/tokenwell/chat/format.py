"""What it takes to count a model's chats, whether by a maker's rule or by a template."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Protocol, TypeAlias

from tokenwell.chat.messages import Chat

if TYPE_CHECKING:
    from tokenwell.tokenizer import Tokenizer

Reason: TypeAlias = Literal[
    "content_parts",
    "image",
    "other_fields",
    "response_format",
    "tool_calls",
    "tools",
    "unconfirmed_model",
]
"""Why a count is an estimate. `docs/budgeting.md` explains each."""


@dataclass(frozen=True)
class ChatCount:
    token_count: int
    """The sum of the next three."""

    message_tokens: list[int]
    """Each message's share, with its framing."""

    tool_tokens: int
    """The tools and the tool choice."""

    reply_tokens: int
    """What opens the reply, and the schema that it must follow."""

    reasons: list[Reason]
    """Why it is an estimate, in alphabetical order."""

    @property
    def exact(self) -> bool:
        return not self.reasons


class ChatFormat(Protocol):
    tokenizer: "Tokenizer"

    def count(self, chat: Chat) -> ChatCount:
        """Text in a message is never taken for a control token.

        Removing a message need not save just its share: whoever changes a chat counts it again.
        """
