"""vLLM's /tokenize and /detokenize."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

from tokenwell import InvalidInputError, Tokenizer
from tokenwell.chat.messages import parse_json
from tokenwell_client.v1 import tokenizer_pb2 as pb
from tokenwell_server.http import failures
from tokenwell_server.http.bodies import Fields, expect, ids
from tokenwell_server.http.dialects import calls
from tokenwell_server.http.reading import as_json
from tokenwell_server.rpc.call import Call
from tokenwell_server.rpc.servicer import Servicer
from tokenwell_server.rpc.status import Status

_ERROR_TYPES = {400: "BadRequestError", 404: "NotFoundError", 500: "InternalServerError"}


def tokenize(servicer: Servicer, body: Fields, call: Call) -> object:
    model, wants_names = calls.model_of(body), body.get("return_token_strs", False)
    tokenizer, context_length = servicer.model(model, call)
    if "messages" in body and "prompt" not in body:
        tokens = _chat_ids(servicer, body, call, tokenizer)
    else:
        prompt, wraps = expect(body["prompt"], str, "prompt"), body.get("add_special_tokens", True)
        [encoding] = calls.encode(servicer, call, model, [prompt], True, add_special_tokens=wraps)
        tokens = encoding.ids
    parts = (tokens[start : start + 4096] for start in range(0, len(tokens), 4096))
    names = chain.from_iterable(map(tokenizer.token_names, parts))
    return {
        "count": len(tokens),
        "max_model_len": context_length,
        "tokens": iter(tokens),
        "token_strs": names if wants_names else None,
    }


def detokenize(servicer: Servicer, body: Fields, call: Call) -> object:
    [prompt] = calls.decode(servicer, call, calls.model_of(body), [ids(body["tokens"], "tokens")])
    return {"prompt": prompt}


def describe(status: Status) -> dict[str, Any]:
    error = failures.describe(status)["error"] | {"message": calls.message_of(status)}
    kind = _ERROR_TYPES.get(error["code"], error["code"].phrase.replace(" ", "") + "Error")
    return {"error": error | {"type": kind, "param": None}}


def _chat_ids(servicer: Servicer, body: Fields, call: Call, tokenizer: Tokenizer) -> Sequence[int]:
    body.refuse("continue_final_message", "chat_template")
    if not tokenizer.has_chat_template:
        raise InvalidInputError(
            f"{tokenizer.name} has no chat template, so messages have no ids. Send a prompt, or "
            "count them at /v1/CountChat."
        )
    request = pb.CountChatRequest(model=calls.model_of(body))
    messages = list(
        map(_as_templates_get_it, call.paced(expect(body["messages"], list, "messages")))
    )
    request.chats.add(
        messages_json=as_json(messages, "messages").decode(),
        tools_json=as_json(body.get("tools", []), "tools").decode(),
    )
    template = request.template
    template.allow_special = template.include_ids = True
    template.omit_generation_prompt = not body.get("add_generation_prompt", True)
    variables = as_json(body.get("chat_template_kwargs", {}), "chat_template_kwargs")
    template.variables_json = variables.decode()
    before, after = tokenizer.added_ids if body.get("add_special_tokens", False) else ((), ())
    return [*before, *servicer.count_chat(request, call).counts[0].ids, *after]


def _as_templates_get_it(message: Any) -> Any:
    """vLLM joins a message's text parts, and parses its tool calls' arguments.

    What is malformed stays as it is, for CountChat to explain.
    """
    if isinstance(message, dict) and isinstance(content := message.get("content"), list):
        message["content"] = "\n".join(map(_text_of, content))
    with suppress(TypeError, KeyError):
        for function in (call["function"] for call in message["tool_calls"]):
            if isinstance(arguments := function["arguments"], str):
                function["arguments"] = parse_json(arguments or "{}", "a tool call's arguments")
    if isinstance(message, dict) and message.get("content") is None:
        message["content"] = ""
    return message


def _text_of(part: object) -> str:
    if not isinstance(text := part.get("text") if isinstance(part, dict) else part, str):
        raise InvalidInputError(
            "a message has a part that is not text, whose ids only the model's own server knows. "
            "/v1/CountChat can estimate an image."
        )
    return text
