import pytest

import tokenwell
from tokenwell import DamagedModelError

GPT4 = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]++[\r\n]*"
    r"|\s*[\r\n]|\s+(?!\S)|\s+"
)


def load(tmp_path, text, engine=None):
    (tmp_path / "m.model").write_text(text)
    return tokenwell.load(tmp_path / "m.model", engine=engine)


def test_the_published_example(tmp_path):
    text = "minbpe v1\n\n1\n<|end|> 1000\n97 97\n256 97\n257 98\n"
    tok = load(tmp_path, text)
    assert tok.encode("aaabdaaabac<|end|>", "allow") == [258, 100, 258, 97, 99, 1000]
    assert tok.export("minbpe") == {"tokenizer.model": text.encode()}


def test_the_files_own_pattern_splits_the_text(tmp_path, engine):
    tok = load(tmp_path, f"minbpe v1\n{GPT4}\n0\n51 52\n", engine)
    assert (tok.engine, tok.split("1234\n ")) == (engine, ["123", "4", "\n", " "])
    assert load(tmp_path, "minbpe v1\n\\d+\n0\n51 52\n").encode("x1234") == [120, 49, 50, 256]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("minbpe v2\n\n0\n", "line 1: 'minbpe v2' is not"),
        ("minbpe v1\n(\n0\n", "line 2: the split pattern"),
        ("minbpe v1\n\n2\n<a> 300\n", "line 5: it ends where a special token"),
        ("minbpe v1\n\n2\n<a> 300\n<a> 301\n", "line 5: '<a>' is listed twice"),
        ("minbpe v1\n\n1\n<a> 256\n97 98\n", "line 4: '<a>' cannot have the id 256"),
        ("minbpe v1\n\n0\n97 98\n256", "line 5: '256' is not two ids"),
        ("minbpe v1\n\n0\n97 98\n97 257\n", "line 5: no earlier line makes id 257"),
        ("minbpe v1\n\n0\n97 98\n97 98\n", "line 5: this merge is on line 4 too"),
        ("minbpe v1\n\n0\n" + "".join(f"{id} {id}\n" for id in range(255, 400)), "pass 64 MB"),
    ],
)
def test_damage_is_refused_with_its_line(tmp_path, text, message):
    with pytest.raises(DamagedModelError, match=f"m.model, .*{message}"):
        load(tmp_path, text)
