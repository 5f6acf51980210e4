import pytest

import reference
import tokenwell

# Each of these words is one piece of several tokens, of the same size in the cache.
WORDS = [f"qzxjqzxjqzxj{first}{second}" for first in "bcdfg" for second in "hklmn"]


@pytest.fixture
def with_cache(engine):
    return lambda size: tokenwell.load("bytes", engine=engine, cache_bytes=size)


@pytest.mark.parametrize("size", [0, 1, 700, 20_000, 64_000_000])
def test_ids_do_not_depend_on_the_size(vocab, engine, size):
    tokenizer = tokenwell.Catalog(vocab).load("gpt2", engine=engine, cache_bytes=size)
    text = reference.text("unicode-intro") + reference.text("the-verdict")
    expected = reference.oracle("gpt2").encode_ordinary(text)
    for _cold_then_warm in range(2):
        assert tokenizer.encode(text) == expected
        assert tokenizer.count(text) == len(expected)
    assert tokenizer.cache_stats().size_bytes <= size


def test_the_least_recently_used_entry_goes_first(engine, with_cache):
    # The kernel's order holds within a set, and 256 bytes are one set.
    size = {"native": 256, "python": 1000}[engine]
    probe = with_cache(size)
    probe.count_batch(WORDS)
    room = len(WORDS) - probe.cache_stats().evictions
    assert 3 <= room < len(WORDS)

    tokenizer = with_cache(size)

    def is_cached(word):
        hits = tokenizer.cache_stats().hits
        tokenizer.count(word)
        return tokenizer.cache_stats().hits > hits

    oldest, second_oldest, *others = WORDS[:room]
    tokenizer.count_batch(WORDS[:room])
    assert is_cached(oldest)  # Which makes it the most recently used.
    assert not is_cached(WORDS[room])
    assert tokenizer.cache_stats().evictions == 1
    assert all(map(is_cached, [oldest, *others]))
    assert not is_cached(second_oldest)


def test_hits_misses_and_bytes_are_counted(with_cache):
    tokenizer = with_cache(1_000_000)
    tokenizer.count_batch(WORDS[:3] * 5)
    hits, misses, evictions, size = tokenizer.cache_stats()
    assert (hits, misses, evictions) == (12, 3, 0)
    assert size >= 3 * len(WORDS[0])


def test_size_zero_turns_it_off(with_cache):
    tokenizer = with_cache(0)
    tokenizer.count_batch(WORDS * 2)
    assert tokenizer.cache_stats() == (0, 0, 0, 0)


def test_nothing_is_lost_while_there_is_room(with_cache):
    """The kernel's cache moves its entries as it grows."""
    tokenizer, words = with_cache(64_000_000), [f"word {number}" for number in range(30_000)]
    assert tokenizer.encode_batch(words) == tokenizer.encode_batch(words)
    hits, misses, evictions, _ = tokenizer.cache_stats()
    assert evictions < 30  # A set can overflow by chance.
    assert misses + hits == 2 * len(words)
    assert hits > len(words) - 300
