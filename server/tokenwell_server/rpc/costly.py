"""Work that takes up to 200 times its text's memory, and so has a lower limit than the rest."""

from collections.abc import Iterable, Sized

from tokenwell import LimitError, Tokenizer
from tokenwell_server.rpc.call import Call
from tokenwell_server.settings import MB, Limits, size_over

# At the limit, one such call fills the worker's bound.
_WEIGHT = 16


def admit_details(size: int, call: Call, limits: Limits) -> None:
    if size > (limit := limits.max_detailed_bytes):
        raise LimitError(
            f"the texts are {size_over(size, limit)}; with token bytes, pieces or offsets the "
            f"limit is {limit / MB:g} MB. Send them in parts."
        )
    call.hold((_WEIGHT - 1) * size)


def admit_texts(tokenizer: Tokenizer, texts: Iterable[Sized], call: Call, limits: Limits) -> None:
    """Hugging Face's library cannot be stopped inside a text, either."""
    if tokenizer.engine == "hf":
        _admit_each("texts", map(len, texts), "on Hugging Face's library", call, limits)


def admit_chats(tokenizer: Tokenizer, sizes: Iterable[int], call: Call, limits: Limits) -> None:
    if tokenizer.has_chat_template or tokenizer.engine == "hf":
        _admit_each("chats", sizes, "for this model", call, limits)


def _admit_each(field: str, sizes: Iterable[int], where: str, call: Call, limits: Limits) -> None:
    """The items are worked on one at a time, so only the largest counts."""
    limit, largest = limits.max_detailed_bytes, 0
    for index, size in enumerate(sizes):
        if (largest := max(largest, size)) > limit:
            raise LimitError(
                f"it is {size_over(size, limit)}; {where} the limit is {limit / MB:g} MB. "
                "Send it in parts."
            ).at(field, index)
    call.hold((_WEIGHT - 1) * largest)
