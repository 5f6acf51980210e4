"""Prints tokenizers/tokenwell/split/unicode16.txt. Needs `pip install unicodedata2==16.0.0`."""

import textwrap
from collections import defaultdict
from itertools import groupby

import unicodedata2

CLASSES = {"Lu": "UPPER", "Lt": "UPPER", "Ll": "LOWER", "L": "CASELESS"}
CLASSES |= {"M": "MARK", "N": "NUMBER", "Z": "SPACE"}

# With the Z categories, these make up the White_Space property.
SPACE_CONTROLS = "\t\n\v\f\r\x85"


def class_of(code: int) -> str | None:
    category = "Z" if chr(code) in SPACE_CONTROLS else unicodedata2.category(chr(code))
    return CLASSES.get(category) or CLASSES.get(category[0])


def main() -> None:
    spans = defaultdict(list)
    for name, run in groupby(range(0x110000), class_of):
        first, *rest = run
        if name:
            spans[name].append(f"{first:X}-{rest[-1]:X}" if rest else f"{first:X}")
    version = unicodedata2.unidata_version
    print(f"# From the Unicode Character Database {version} (Unicode-3.0 licence).")
    print("# Written by scripts/write_unicode_classes.py. A code point not listed is OTHER.")
    for name, ranges in spans.items():
        for line in textwrap.wrap(" ".join(ranges), 90, break_on_hyphens=False):
            print(name, line)


if __name__ == "__main__":
    main()
