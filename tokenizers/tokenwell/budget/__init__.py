"""Cutting text to a number of tokens.

Counts neither add up nor always grow: `wonder` can cost less than `wonde`, and two halves more
than their whole. So a text's tokens only suggest where to cut, and each result is then counted.
"""

from tokenwell.budget.chunk import Chunk, chunk
from tokenwell.budget.ruler import Ruler
from tokenwell.budget.truncate import Keep, Truncation, truncate

__all__ = ["Chunk", "Keep", "Ruler", "Truncation", "chunk", "truncate"]
