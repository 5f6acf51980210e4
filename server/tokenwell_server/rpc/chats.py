"""CountChat and FitChat."""

from collections.abc import Iterator
from typing import Any

from tokenwell import ChatCount, LimitError, chat
from tokenwell.chat.messages import json_text, parse_json
from tokenwell.errors import blame
from tokenwell_client.v1 import tokenizer_pb2 as pb
from tokenwell_server.rpc import costly, messages
from tokenwell_server.rpc.call import Call
from tokenwell_server.settings import Limits

# Parsed, `[],` takes 30 times its size. Brackets inside strings count too, which keeps this quick.
_MAX_BRACKETS = 2_000_000


def template_options(given: pb.TemplateOptions) -> chat.TemplateOptions:
    return chat.TemplateOptions(
        "allow" if given.allow_special else "text",
        not given.omit_generation_prompt,
        _optional(given.variables_json, "variables_json"),
        given.include_prompt,
        given.include_ids,
    )


def count(
    request: pb.CountChatRequest, call: Call, format: chat.ChatFormat, limits: Limits
) -> pb.CountChatResponse:
    tokenizer = format.tokenizer
    response = pb.CountChatResponse(model=tokenizer.name, fingerprint=tokenizer.fingerprint)
    for index, item in _admitted(request, call, format, limits):
        with blame("chats", index):
            response.counts.append(_chat_count(format.count(_read(format, item, limits)), call))
    call.tally(request.ByteSize(), sum(counted.token_count for counted in response.counts))
    return response


def fit(
    request: pb.FitChatRequest,
    call: Call,
    format: chat.ChatFormat,
    context_length: int | None,
    limits: Limits,
) -> pb.FitChatResponse:
    max_tokens = request.max_tokens if request.HasField("max_tokens") else None
    fitting = chat.Fitting(
        chat.limit_for(max_tokens, context_length or format.tokenizer.context_length),
        request.reserve_tokens,
        request.drop_steps,
        request.truncate,
        *messages.keep_and_marker(request),
    )
    tokenizer = format.tokenizer
    response = pb.FitChatResponse(model=tokenizer.name, fingerprint=tokenizer.fingerprint)
    for index, item in _admitted(request, call, format, limits):
        with blame("chats", index):
            fitted = chat.fit(format, _read(format, item, limits), fitting)
            # A lone surrogate has no UTF-8, so it goes back as the JSON escape that it came as.
            kept = json_text(fitted.messages, "messages").encode(errors="backslashreplace")
        response.chats.add(
            messages_json=kept.decode(),
            count=_chat_count(fitted, call),
            removed=fitted.removed,
            truncated=fitted.truncated,
        )
    call.tally(request.ByteSize(), sum(fitted.count.token_count for fitted in response.chats))
    return response


def _admitted(
    request: pb.CountChatRequest | pb.FitChatRequest,
    call: Call,
    format: chat.ChatFormat,
    limits: Limits,
) -> Iterator[tuple[int, pb.Chat]]:
    chats = messages.batch("chats", request.chats, limits)
    shared = request.template.variables_json
    texts = (item.messages_json + item.tools_json + shared for item in chats)
    costly.admit_chats(format.tokenizer, texts, call, limits)
    return call.paced(enumerate(chats))


def _read(format: chat.ChatFormat, item: pb.Chat, limits: Limits) -> chat.Chat:
    listed = _parse(item.messages_json, "messages_json")
    if isinstance(listed, list) and len(listed) > limits.max_batch_items:
        raise LimitError(
            f"the chat has {len(listed):,} messages; the limit is {limits.max_batch_items:,}. "
            "Drop the oldest."
        )
    choice = item.tool_choice
    return chat.read(
        listed,
        _optional(item.tools_json, "tools_json"),
        choice if choice.isalpha() else _optional(choice, "tool_choice"),
        _optional(item.response_format_json, "response_format_json"),
        format.tokenizer.has_chat_template,
    )


def _optional(json: str, field: str) -> Any:
    return _parse(json, field) if json else None


def _parse(json: str, field: str) -> Any:
    if len(json) > _MAX_BRACKETS and json.count("[") + json.count("{") > _MAX_BRACKETS:
        raise LimitError(f"{field} has over {_MAX_BRACKETS:,} lists and objects. Send less.")
    return parse_json(json, field)


def _chat_count(counted: ChatCount, call: Call) -> pb.ChatCount:
    if counted.token_count >= 2**32:  # Only images can cost so much more than their bytes.
        raise LimitError(f"the chat has {counted.token_count:,} tokens; the limit is 4 billion.")
    if size := len(counted.prompt or "") + 3 * len(counted.ids or ()):
        call.hold(size)
    return pb.ChatCount(
        token_count=counted.token_count,
        message_tokens=counted.message_tokens,
        tool_tokens=counted.tool_tokens,
        reply_tokens=counted.reply_tokens,
        exact=counted.exact,
        reasons=counted.reasons,
        prompt=counted.prompt or "",
        ids=counted.ids,
    )
