"""JSON Lines: a text in a field of each line, or a chat on each."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from tokenwell import InvalidInputError
from tokenwell.chat.messages import describe, parse_json
from tokenwell.errors import listed, quote
from tokenwell_server.cli.corpus.lines import Lines
from tokenwell_server.cli.corpus.records import BadRecords, Record, find, on_line
from tokenwell_server.cli.inputs import not_valid

SUFFIXES = (".jsonl", ".ndjson", ".json")

_quickly = msgspec.json.Decoder().decode


def read(lines: Lines, fields: Sequence[str], chats: bool, bad: BadRecords) -> list[Record]:
    """With `chats`, each field must be one; with no `fields`, each line."""
    records = []
    for number, data in enumerate(lines.data, lines.first):
        if not chats and (texts := _plain_texts(data, fields)):
            records.append(Record(number, len(data), texts, []))
            continue
        try:
            # Files that were joined end to end can have a byte order mark on any line.
            if line := data.decode().lstrip("\ufeff").strip():
                records.append(_record(number, line, fields, chats))
        except UnicodeDecodeError:
            bad.add(not_valid(number))
        except InvalidInputError as error:
            bad.add(on_line(number, error))
    return records


def _plain_texts(data: bytes, fields: Sequence[str]) -> list[str] | None:
    """The usual line, four times as fast. `json` decides what any other line means."""
    try:
        value, texts = _quickly(data), []
        for field in fields:
            if type(text := value[field]) is not str:
                return None
            texts.append(text)
    except (LookupError, RecursionError, TypeError, ValueError, msgspec.DecodeError):
        return None
    return texts


def _record(number: int, line: str, fields: Sequence[str], chats: bool) -> Record:
    record, value = Record(number, len(line), [], []), _parse(line)
    if not fields:
        record.chats.append(_chat(value))
    for field in fields:
        _add_field(record, value, field)
    if chats and record.texts:
        raise InvalidInputError("the field is a text, not a chat. Leave out --chat.")
    return record


def _parse(line: str) -> Any:
    if line in ("[", "{", "[{"):
        query = "." if line == "{" else "'.[]'"
        raise InvalidInputError(
            f"this JSON spans lines, and each record needs just one. Convert it with jq -c {query}"
        )
    return parse_json(line, "it")


def _add_field(record: Record, value: Any, field: str) -> None:
    """Null is no text, as an empty cell is."""
    holder, value = _follow(value, field)
    match value:
        case str():
            record.texts.append(value)
        case [{"role": _}, *_]:
            record.chats.append(_body(value, holder))
        case {"messages": _}:
            record.chats.append(_chat(value))
        case None | []:
            pass
        case _:
            raise InvalidInputError(f"{quote(field)} is {describe(value)}, not a text or a chat.")


def _follow(value: Any, path: str) -> tuple[Any, Any]:
    """What a path such as `turns.0.text` leads to, after the object or the list that holds it."""
    if isinstance(value, dict) and path in value:
        return value, value[path]
    holder = None
    for key in path.split("."):
        holder = value
        if isinstance(value, dict):
            if key not in value:
                keys = list(value)
                if (place := find(key, keys)) is None:
                    raise InvalidInputError(f"it has no field {quote(key)}, only {listed(keys)}.")
                key = keys[place]
            value = value[key]
        elif isinstance(value, list) and key in map(str, range(len(value))):
            value = value[int(key)]
        else:
            remedy = " Put one object on each line, as `jq -c '.[]'` does." * ("." not in path)
            raise InvalidInputError(f"{describe(value)} has no field {quote(key)}.{remedy}")
    return holder, value


def _chat(value: Any) -> Mapping[str, Any]:
    """A list of messages, a request or a fine-tuning example, or a line for OpenAI's Batch API."""
    if isinstance(value, list):
        return _body(value, None)
    if isinstance(value, dict) and "messages" not in value and "body" in value:
        value = value["body"]
    holder, messages = _follow(value, "messages")
    return _body(messages, holder)


def _body(messages: object, holder: object) -> Mapping[str, Any]:
    """The arguments of `count_chat`. Older requests call tools functions."""
    beside = holder if isinstance(holder, dict) else {}
    return {
        "messages": messages,
        "tools": beside.get("tools") or beside.get("functions") or None,
        "tool_choice": beside.get("tool_choice") or beside.get("function_call") or None,
        "response_format": beside.get("response_format"),
    }
