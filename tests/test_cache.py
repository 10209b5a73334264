"""What the cache keeps when it is full."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from xai_widget.cache import Cache

BLOCK = np.zeros(99_000, np.uint8)


def held(cache, keys):
    return [key for key in keys if cache.get(key) is not None]


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 12_000), st.booleans()), max_size=40))
def test_it_is_bounded_and_keeps_the_newest_value_that_fits(puts):
    cache, latest = Cache(10_000), {}
    for key, size, just_in_case in puts:
        latest[key] = np.zeros(size, np.uint8)
        cache.put(key, latest[key], just_in_case=just_in_case)
        assert size > 8000 or cache.get(key) is latest[key]
        assert sum(latest[key].nbytes for key in held(cache, latest)) <= cache.nbytes <= 10_000
    assert all(cache.get(key) is latest[key] for key in held(cache, latest))


def test_the_least_recently_used_goes_first():
    cache = Cache(310_000)
    for key in "abc":
        cache.put(key, BLOCK)
    cache.get("a")
    cache.put("d", BLOCK)
    assert held(cache, "abcd") == ["a", "c", "d"]


def test_what_was_asked_for_outlasts_a_cacheful_of_spares_but_not_two():
    def kept_after(count):
        cache = Cache(1_010_000)
        cache.put("asked", BLOCK)
        for spare in range(count):
            cache.put(spare, BLOCK, just_in_case=True)
        return held(cache, ["asked", 0])

    assert kept_after(15) == ["asked"] and kept_after(20) == []
