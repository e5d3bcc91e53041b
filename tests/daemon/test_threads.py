"""One thread per subject."""

import asyncio
import threading
from functools import partial

from pepewatchd import threads


def test_callers_with_one_subject_take_turns():
    order = []

    async def caller(name):
        for _ in range(3):
            await threads.in_turn("path", partial(order.append, name))

    async def story():
        await asyncio.gather(*map(caller, "abc"))

    asyncio.run(story())
    assert "".join(order) == "abcabcabc"


def test_a_call_that_was_given_up_on_still_comes_before_the_next():
    release, order = threading.Event(), []

    def hang():
        release.wait()
        order.append("hung")

    async def story():
        hung = asyncio.create_task(threads.in_turn("path", hang))
        await threads.in_turn("other", partial(order.append, "other"))
        hung.cancel()
        threads.afterwards("path", partial(order.append, "closed"))
        following = asyncio.create_task(threads.in_turn("path", partial(order.append, "next")))
        await asyncio.sleep(0.05)
        release.set()
        await following

    asyncio.run(story())
    assert order == ["other", "hung", "closed", "next"]


def test_only_the_same_call_is_shared():
    release, calls = threading.Event(), []

    def slow(path):
        calls.append(path)
        release.wait()
        return f"slow {path}"

    async def story():
        sharing = asyncio.gather(*(threads.shared(slow, path) for path in "aab"))
        await asyncio.sleep(0)
        assert await threads.shared(str.upper, "a") == "A"
        release.set()
        return await sharing

    assert asyncio.run(story()) == ["slow a", "slow a", "slow b"]
    assert sorted(calls) == ["a", "b"]
