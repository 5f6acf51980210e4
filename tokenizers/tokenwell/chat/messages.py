"""Reads a caller's messages and tools, and says what is wrong with them."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from tokenwell.errors import InvalidInputError, quote

Messages: TypeAlias = Iterable[Any]
"""Dicts as OpenAI's API takes them, or its SDK's objects."""
Tools: TypeAlias = Iterable[Any] | None
ToolChoice: TypeAlias = str | Mapping[str, Any] | None
ResponseFormat: TypeAlias = Mapping[str, Any] | None

ROLES = ("system", "developer", "user", "assistant", "tool", "function")

_KNOWN_FIELDS = frozenset(
    ("role", "content", "name", "refusal", "tool_calls", "function_call", "tool_call_id")
)
_JSON_NAMES = {
    type(None): "null",
    bool: "true or false",
    int: "a number",
    float: "a number",
    str: "a string",
    list: "a list",
    dict: "an object",
}


class Image(NamedTuple):
    url: str
    detail: str


class Call(NamedTuple):
    id: str
    """Empty for a `function_call`, which a message of the role `function` answers."""
    name: str
    arguments: str


@dataclass(slots=True)
class Message:
    source: Any
    """As the caller gave it."""
    role: str
    texts: tuple[str, ...] = ()
    """Its content, or the parts of it that are text."""
    name: str = ""
    images: tuple[Image, ...] = ()
    calls: tuple[Call, ...] = ()
    answers: str | None = None
    """The id of the call whose result this is. Empty for the latest call."""
    refusal: str = ""
    others: tuple[str, ...] = ()
    """The values of fields that OpenAI's API does not define."""

    @property
    def is_system(self) -> bool:
        return self.role in ("system", "developer")

    def with_text(self, place: int, text: str) -> "Message":
        """A copy with another `texts[place]`. The caller's own message is left as it is."""
        fields = _object(self.source, "")
        if isinstance(fields["content"], str):
            return _message({**fields, "content": text})
        parts = [_object(part, "") for part in fields["content"]]
        at = [at for at, part in enumerate(parts) if part["type"] != "image_url"][place]
        parts[at] = {**parts[at], parts[at]["type"]: text}
        return _message({**fields, "content": parts})


@dataclass(frozen=True)
class Chat:
    messages: list[Message]
    tools: list[Mapping[str, Any]]
    tool_choice: str | Mapping[str, Any]
    reply_schema: str
    """The JSON of a `response_format` that has a schema, which the model reads too."""


def read(
    messages: Messages,
    tools: Tools = None,
    tool_choice: ToolChoice = None,
    response_format: ResponseFormat = None,
    free_roles: bool = False,
) -> Chat:
    """A field that is null or empty counts as absent, as in what OpenAI's SDK dumps.

    `free_roles` allows roles that OpenAI's API lacks, and results that name no call.
    """
    found: list[Message] = []
    listed = _list(messages, "messages")
    try:
        for source in listed:
            found.append(_message(source, free_roles))
    except InvalidInputError as error:
        raise InvalidInputError(f"messages[{len(found)}]{error}") from None

    if tool_choice not in (None, "auto", "none", "required"):
        if isinstance(tool_choice, str):
            raise InvalidInputError(
                f"tool_choice is {quote(tool_choice)}; use auto, none, required, or an object "
                "that names a tool."
            )
        tool_choice = _object(tool_choice, "tool_choice")
    listed = [] if tools is None else _list(tools, "tools")
    tools = [_object(tool, f"tools[{index}]") for index, tool in enumerate(listed)]
    schema = _object(response_format or {}, "response_format").get("json_schema")
    reply_schema = json_text(schema, "response_format") if schema else ""
    return Chat(found, tools, tool_choice or "auto", reply_schema)


def parse_json(text: str, what: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InvalidInputError(
            f"{what} is not JSON: {error.msg.removesuffix(' at')} at character {error.pos + 1:,}."
        ) from None
    except (RecursionError, ValueError):
        raise InvalidInputError(f"{what} is nested too deep, or has too long a number.") from None


def json_text(value: object, where: str) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, default=_plain)
    except (RecursionError, TypeError, ValueError) as error:
        raise InvalidInputError(f"{where} cannot be written as JSON: {error}.") from None


def describe(value: object) -> str:
    return _JSON_NAMES.get(type(value), f"of the type {type(value).__name__}")


def string(value: object, where: str) -> str:
    if not isinstance(value, str):
        raise InvalidInputError(f"{where} is {_absent_or(value)}; it must be a string.")
    return value


def _message(source: Any, free_roles: bool = True) -> Message:
    """Its errors continue the words `messages[i]`."""
    fields = _object(source, "")
    role, content = fields.get("role"), fields.get("content")
    if not (isinstance(role, str) and role and (free_roles or role in ROLES)):
        shown = quote(role) if isinstance(role, str) else _absent_or(role)
        raise InvalidInputError(f".role is {shown}; use one of {', '.join(ROLES)}.")
    message = Message(source, role)
    if isinstance(content, str):
        message.texts = (content,)
    elif content is not None:
        message.texts, message.images = _parts(content)
    if role in ("tool", "function"):
        id = fields.get("tool_call_id", "" if free_roles else None) if role == "tool" else ""
        message.answers = string(id, ".tool_call_id")
    if len(fields) > 1 + (content is not None):  # Most messages have nothing else.
        message.name = string(fields.get("name") or "", ".name")
        message.refusal = string(fields.get("refusal") or "", ".refusal")
        message.calls = _calls(fields)
        message.others = tuple(
            value if isinstance(value, str) else json_text(value, f"[{quote(key)}]")
            for key, value in fields.items()
            if key not in _KNOWN_FIELDS and value
        )
        if fields.get("audio"):
            raise InvalidInputError(".audio cannot be counted. Leave it out, and allow for it.")
    return message


def _parts(content: object) -> tuple[tuple[str, ...], tuple[Image, ...]]:
    if not isinstance(content, list | tuple):
        raise InvalidInputError(
            f".content is {describe(content)}; it must be a string, a list of parts, or null."
        )
    texts, images = [], []
    for index, source in enumerate(content):
        part = _object(source, where := f".content[{index}]")
        match kind := string(part.get("type"), f"{where}.type"):
            case "text" | "refusal":
                texts.append(string(part.get(kind), f"{where}.{kind}"))
            case "image_url":
                image = part.get(kind)
                image = {"url": image} if isinstance(image, str) else image
                image = _object(image, where := f"{where}.{kind}")
                detail = string(image.get("detail") or "auto", f"{where}.detail")
                images.append(Image(string(image.get("url"), f"{where}.url"), detail))
            case _:
                raise InvalidInputError(
                    f"{where}.type is {quote(kind)}, and only text, refusal and image_url can be "
                    "counted. Leave it out, and allow for it."
                )
    return tuple(texts), tuple(images)


def _calls(fields: Mapping[str, Any]) -> tuple[Call, ...]:
    calls = []
    for index, source in enumerate(_list(fields.get("tool_calls") or (), ".tool_calls")):
        call = _object(source, where := f".tool_calls[{index}]")
        kind = "custom" if call.get("type") == "custom" else "function"
        id = string(call.get("id") or "", f"{where}.id")
        calls.append(_call(id, call.get(kind), f"{where}.{kind}"))
    if legacy := fields.get("function_call"):
        calls.append(_call("", legacy, ".function_call"))
    return tuple(calls)


def _call(id: str, source: object, where: str) -> Call:
    function = _object(source, where)
    arguments = function.get("arguments", function.get("input", ""))
    if not isinstance(arguments, str):
        arguments = json_text(arguments, f"{where}.arguments")
    return Call(id, string(function.get("name"), f"{where}.name"), arguments)


def _object(value: Any, where: str) -> Mapping[str, Any]:
    if isinstance(value, dict | Mapping):
        return value
    if hasattr(value, "model_dump"):
        return _plain(value)
    raise InvalidInputError(f"{where} is {_absent_or(value)}; it must be an object.")


def _list(value: object, where: str) -> list[Any]:
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
        raise InvalidInputError(f"{where} is {_absent_or(value)}; it must be a list.")
    return list(value)


def _plain(value: Any) -> dict[str, Any]:
    """OpenAI's SDK gives pydantic models, which callers append to their chats as they are."""
    if isinstance(value, Mapping):
        return dict(value)
    if not hasattr(value, "model_dump"):
        raise TypeError(f"it holds a value of the type {type(value).__name__}")
    return dict(value.model_dump(exclude_none=True))


def _absent_or(value: object) -> str:
    return "missing" if value is None else describe(value)
