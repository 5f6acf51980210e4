"""Chats in OpenAI's shape: what they cost as a prompt, and how to make them fit."""

from typing import TYPE_CHECKING

from tokenwell.chat.fit import FittedChat, Fitting, fit, limit_for
from tokenwell.chat.format import ChatCount, ChatFormat, TemplateOptions
from tokenwell.chat.messages import Chat, Messages, ResponseFormat, ToolChoice, Tools, read
from tokenwell.chat.openai import OpenAIFormat
from tokenwell.chat.template import TemplateFormat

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
    "TemplateOptions",
    "ToolChoice",
    "Tools",
    "fit",
    "format_of",
    "limit_for",
    "read",
]


def format_of(
    tokenizer: "Tokenizer", model: str, options: TemplateOptions | None = None
) -> ChatFormat:
    """How the model of this name lays out a chat. One with no template gets OpenAI's rule."""
    options = options or TemplateOptions()
    if template := tokenizer._model.chat_template:
        return TemplateFormat(tokenizer, template, options)
    return OpenAIFormat(tokenizer, model, options)
