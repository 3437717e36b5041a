import threading
import tracemalloc

import pytest
from werkzeug import Client, Response

from admin.server import page_cache
from admin.services.latency import Latency
from rankdeck.runtime.caches import ENTRY_BYTES, Cache, ComputingCache


def held(cache, keys):
    return "".join(key[0] for key in keys if cache.get(key) is not None)


def test_the_oldest_are_evicted_by_key_and_value_size_and_an_oversized_value_is_cached_alone():
    cache, long_key = Cache(10 * ENTRY_BYTES, len), "k" * 3 * ENTRY_BYTES
    keys = [*"abcd", long_key]
    for key in "abca":
        cache.put(key, bytes(2 * ENTRY_BYTES))
    assert held(cache, keys) == "abc"
    cache.put(long_key, b"")
    assert held(cache, keys) == "ak"
    cache.put("d", bytes(20 * ENTRY_BYTES))
    assert held(cache, keys) == "d"


def test_large_pages_under_many_addresses_take_no_more_than_the_bound():
    def app(*call):
        return Response(b"x" * (1 << 20), headers={"ETag": '"1"'})(*call)

    client = Client(page_cache.PageCache(app, lambda _: [None], Latency()))
    tracemalloc.start()
    try:
        for number in range(100):
            client.get(f"/api/v1/rankings?_={number}").close()
        assert tracemalloc.get_traced_memory()[0] < 2 * page_cache.MAX_BYTES
    finally:
        tracemalloc.stop()


def test_a_value_is_computed_once_for_all_and_the_excess_is_refused():
    done, computed = threading.Event(), []
    cache = ComputingCache(lambda key: done.wait(30) and (computed.append(key) or key), lambda _: 600, max_pending=1)
    for key, seconds in [("a", 0), ("a", 0), ("b", None)]:
        with pytest.raises(TimeoutError):
            cache.get(key, seconds)
    done.set()
    assert [cache.get("a", 30), cache.get("a", 0)] == ["a", "a"] and computed == ["a"]


def test_a_failure_is_not_cached_and_an_old_value_is_served_only_within_max_age():
    divisors = iter([1, 0, 2])
    cache = ComputingCache(lambda _: 2 // next(divisors), lambda _: 0, keep=600)
    assert [cache.get(None, 30), cache.get(None, 30, max_age=600)] == [2, 2]
    with pytest.raises(ZeroDivisionError):
        cache.get(None, 30)
    assert (cache.last(None), cache.get(None, 30)) == (2, 1)
