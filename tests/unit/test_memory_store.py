"""The memory store's limits. What it shares with the journal is in the contract suite."""

import pytest

from agentnave.adapters.stores.memory import MemoryStore
from tests.support.records import keep, listed, live

pytestmark = pytest.mark.anyio


async def test_a_thousand_results_are_kept():
    store = MemoryStore()
    for number in range(1001):
        await keep(store, live(str(number)))
    assert await store.get("0") is None
    assert await store.get("1") is not None


async def test_prompts_and_answers_both_count_towards_the_size():
    store = MemoryStore(max_bytes=25_000)
    await keep(store, live("a", prompt="x" * 10_000))
    await keep(store, live("b"), output="x" * 10_000)
    assert await listed(store) == ["b", "a"]
    await keep(store, live("c", prompt="x" * 10_000))
    assert await listed(store) == ["c", "b"]


async def test_the_newest_result_stays_even_if_it_is_too_large():
    store = MemoryStore(max_bytes=1000)
    await keep(store, live("a"))
    await keep(store, live("b"), output="x" * 10_000)
    assert await listed(store) == ["b"]
