"""Strategies for the text that breaks tokenizers."""

from hypothesis import strategies as st

# Each is named by a pattern, or sits on the edge of a class, or changed class after Unicode 16.
_EDGES = [
    *" \t\n\r\x0b\x0c\x1c\x85\xa0\u2028\u3000\u200b\ufeff\ufffd\0",
    *"'’/!;_-019٣½ⅧaAzZsStTſKéÉǅʰあ中\u0301\u0903\u088f\U00010940\U000323b0🦉",
    *["'s", "'S", "'ll", "'LL", "'Re", "'ve", "'d", "'m", "'t", "\r\n", "  ", "//", "1234"],
    *["the", " the", "The", "HTTPServer", " naïve", "<|endoftext|>", "<|", "|>", "<|fim_prefix|>"],
]

_atoms = st.sampled_from(_EDGES) | st.characters(codec="utf-8")
_runs = st.builds(str.__mul__, st.sampled_from(_EDGES), st.integers(2, 90))

awkward_text = st.lists(st.sampled_from(_EDGES) | _atoms | _runs, max_size=30).map("".join)
