"""Chats in OpenAI's shape: what they cost as a prompt, and how to make them fit."""

from typing import TYPE_CHECKING

from tokenwell.chat.fit import FittedChat, Fitting, fit
from tokenwell.chat.format import ChatCount, ChatFormat
from tokenwell.chat.messages import Chat, Messages, ResponseFormat, ToolChoice, Tools, read
from tokenwell.chat.openai import OpenAIFormat

if TYPE_CHECKING:
    from tokenwell.tokenizer import Tokenizer

__all__ = [
    "Chat",
    "ChatCount",
    "ChatFormat",
    "FittedChat",
    "Fitting",
    "Messages",
    "ResponseFormat",
    "ToolChoice",
    "Tools",
    "fit",
    "format_of",
    "read",
]


def format_of(tokenizer: "Tokenizer", model: str) -> ChatFormat:
    """How the model of this name lays out a chat. One with no layout of its own gets OpenAI's."""
    return OpenAIFormat(tokenizer, model)
