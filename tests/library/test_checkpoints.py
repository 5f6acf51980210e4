import random

import pytest

from tokenwell import checkpoints


class StopError(Exception):
    pass


def stop():
    raise StopError


@pytest.mark.parametrize("method", ["count", "encode"])
@pytest.mark.parametrize("kind", ["words", "one piece"])
def test_long_work_can_be_stopped_and_leaves_the_model_sound(load, method, kind):
    text = random.Random(0).randbytes(2_000_000).hex(" ", 6) if kind == "words" else "a" * 1_000_000
    tokenizer = load("gpt2")
    before = checkpoints.listener.set(stop)
    try:
        with pytest.raises(StopError):
            getattr(tokenizer, method)(text)
    finally:
        checkpoints.listener.reset(before)
    assert tokenizer.encode("Hello, world") == [15496, 11, 995]
