"""Places in a string, in the unit that the caller's language indexes by."""

from collections.abc import Callable
from typing import get_args

from tokenwell.errors import require_one_of
from tokenwell.tokenization import Unit


def converter(text: str, unit: Unit) -> Callable[[int], int]:
    """Takes places in rising order, so that it reads the text once.

    >>> list(map(converter("a🦉b", "utf16"), [1, 2, 3]))
    [1, 3, 4]
    """
    require_one_of("unit", unit, get_args(Unit))
    if unit == "char" or text.isascii():
        return int
    codec, width = ("utf-8", 1) if unit == "byte" else ("utf-16-le", 2)
    last = units = 0

    def convert(at: int) -> int:
        nonlocal last, units
        units += len(text[last:at].encode(codec, "surrogatepass")) // width
        last = at
        return units

    return convert
