"""GPT-2's pair of files: `encoder.json` gives each token its id, and `vocab.bpe` lists merges."""

import json
from array import array
from pathlib import Path

from tokenwell.errors import quote
from tokenwell.formats.reading import contents_of, damaged, numbered_lines, read
from tokenwell.model import MAX_IDS, Model

FILE_NAMES = (("encoder.json", "vocab.bpe"), ("vocab.json", "merges.txt"))
"""OpenAI's names for the two files, and Hugging Face's."""


def bytes_to_unicode() -> dict[int, str]:
    """The visible character that stands for each byte in these files.

    A byte that is visible in Latin-1 is itself. The others take U+0100 onwards, in order.

    >>> "".join(bytes_to_unicode()[byte] for byte in b" hi\\n")
    'ĠhiĊ'
    """
    hidden = [byte for byte in range(256) if byte == 0x20 or not chr(byte).isprintable()]
    moved = {byte: chr(0x100 + place) for place, byte in enumerate(hidden)}
    return {byte: moved.get(byte, chr(byte)) for byte in range(256)}


def find(path: Path) -> tuple[Path, Path] | None:
    """Both files, given their folder or either of them."""
    folder = path if path.is_dir() else path.parent
    for ids, merges in FILE_NAMES:
        pair = folder / ids, folder / merges
        if path in (folder, *pair) and all(file.is_file() for file in pair):
            return pair
    return None


def read_model(ids_path: Path, merges_path: Path) -> Model:
    ids = _read_ids(ids_path)
    spelling = {char: bytes([byte]) for byte, char in bytes_to_unicode().items()}
    tokens = [b""] * (max(ids.values(), default=-1) + 1)
    for char in spelling.keys() & ids.keys():
        tokens[ids[char]] = spelling[char]

    merges = array("I")
    for number, line in numbered_lines(merges_path):
        if not merges and line.startswith(b"#version"):
            continue
        try:
            left, right = line.decode().split()
            merges.extend((ids[left], ids[right], ids[left + right]))
            tokens[merges[-1]] = b"".join(map(spelling.__getitem__, left + right))
        except (ValueError, KeyError):
            cause = f"{quote(line)} is not two tokens that join into a third in {ids_path.name}"
            raise damaged(merges_path, cause, number) from None

    # What is neither a byte nor made by a merge is special, unless its merge has gone missing.
    special_tokens = {token: id for token, id in ids.items() if not tokens[id]}
    for token in special_tokens:
        if token[:1] + token[-1:] not in ("<>", "[]"):
            raise damaged(merges_path, f"no merge makes {quote(token)}, so lines are missing")
    while tokens and not tokens[-1]:
        tokens.pop()
    with contents_of(merges_path.parent):
        return Model(tokens, merges, "gpt2", special_tokens)


def _read_ids(path: Path) -> dict[str, int]:
    try:
        ids = json.loads(read(path))
    except (ValueError, RecursionError) as error:
        raise damaged(path, f"it is not JSON ({error})") from None
    if not isinstance(ids, dict) or not all(
        isinstance(id, int) and 0 <= id < MAX_IDS for id in ids.values()
    ):
        raise damaged(path, f"it does not map tokens to ids of 0 to {MAX_IDS - 1:,}")
    if len(set(ids.values())) < len(ids):
        raise damaged(path, "two tokens have the same id")
    return ids
