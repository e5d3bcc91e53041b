"""The whole engine under one fault at a time."""

import asyncio
import errno
from dataclasses import replace

import pytest

from pepewatchd.config.settings import Model
from pepewatchd.protocol.errors import Refusal
from tests.reliability.simulated_disk import Crash, error
from tests.reliability.simulation import SimulatedWiring, World

HOUR, YEAR = 3600, 365 * 86400


@pytest.mark.parametrize("ending", [error(errno.EIO), Crash()], ids=["fsync fails", "killed"])
def test_a_fire_that_was_written_but_not_synced_does_not_fire_again(ending):
    world = World()

    def fail_sync(call):
        if call == "sync":
            world.disk.fault = lambda call: None
            raise ending

    async def fire():
        await world.add("w", interval=5)
        await asyncio.sleep(4)
        world.disk.fault = fail_sync
        world.true.add("w")
        await asyncio.sleep(60)

    async def deliver():
        while not world.received:
            await asyncio.sleep(0.001)

    assert not world.live(fire)
    assert not world.received
    checks = len(world.checks["w"])
    assert world.live(deliver)
    world.disk = world.disk.power_cut()
    assert world.live(lambda: asyncio.sleep(HOUR))
    assert len(set(world.received["w", "phone"])) == 1
    assert len(world.checks["w"]) == checks


def test_after_a_failed_fsync_nothing_is_confirmed():
    world, confirmed = World(), []

    def fail_sync(call):
        if call == "sync":
            world.disk.fault = lambda call: None
            raise error(errno.EIO)

    async def add(name, delay):
        await asyncio.sleep(delay)
        confirmed.append(await world.add(name))

    async def script():
        world.disk.fault = fail_sync
        await asyncio.gather(*(add(f"w{number}", number / 10) for number in range(10)))

    assert not world.live(script)
    assert confirmed == []


@pytest.mark.parametrize("step", [-2 * HOUR, HOUR, 10 * YEAR])
@pytest.mark.parametrize("restart", [False, True])
def test_a_step_of_the_wall_clock_neither_stalls_a_watch_nor_spends_its_budget(step, restart):
    world = World()

    async def before():
        await world.add("w", interval=100, max_checks=5)
        await asyncio.sleep(50)
        world.clock.offset += step

    async def after():
        await asyncio.sleep(99 if step > 0 else 105)
        assert (world.watch("w").state, len(world.checks["w"])) == ("pending", 2)

    async def both():
        await before()
        await after()

    assert all(map(world.live, [before, after] if restart else [both]))


def test_after_a_suspend_an_overdue_watch_is_checked_at_once_and_once():
    world = World()

    async def script():
        await world.add("w", interval=100)
        await asyncio.sleep(10)
        world.clock.suspend(24 * HOUR)
        await asyncio.sleep(1)
        assert len(world.checks["w"]) == 2
        await asyncio.sleep(90)
        assert len(world.checks["w"]) == 2

    assert world.live(script)


def test_counts_reach_the_disk_within_30_s_and_a_streak_does_not():
    world = World()
    world.true.add("w")

    async def before():
        await world.add("w", interval=100, times=2)
        await asyncio.sleep(31)

    async def after():
        assert world.watch("w").progress.checks == 1
        await asyncio.sleep(100)
        assert (world.watch("w").state, len(world.checks["w"])) == ("pending", 2)
        await asyncio.sleep(100)
        assert world.watch("w").state == "done"

    assert world.live(before)
    world.disk = world.disk.power_cut()
    assert world.live(after)


@pytest.mark.parametrize(
    ("rule", "saved"), [("changed", "baseline"), ("after_false", "seen_false")]
)
def test_the_baseline_and_the_false_mark_are_on_disk_at_once(rule, saved):
    world = World()

    async def before():
        await world.add("w", **{rule: True})
        await asyncio.sleep(5)

    async def after():
        assert getattr(world.watch("w").progress.parts[0], saved)

    assert world.live(before)
    world.disk = world.disk.power_cut()
    assert world.live(after)


def test_counts_are_still_saved_after_a_fire_on_a_full_disk():
    world = World()

    async def script():
        await world.add("a", interval=5)
        await asyncio.sleep(12)
        world.disk.full = True
        world.true.add("a")
        await asyncio.sleep(60)
        world.disk.full = False
        await world.add("b")
        await asyncio.sleep(HOUR)
        assert world.watch("b").progress.checks >= len(world.checks["b"]) - 1

    assert world.live(script)


def test_a_met_result_that_cannot_be_saved_is_kept_until_it_can_be():
    world = World()

    async def script():
        await world.add("w", message="x" * 5000)  # More than the reserve takes.
        await asyncio.sleep(5)
        world.disk.full = True
        with pytest.raises(Refusal, match="No space left"):
            await world.add("refused")
        world.true.add("w")
        await asyncio.sleep(60)
        world.true.clear()
        await asyncio.sleep(600)
        assert not world.received
        world.disk.full = False
        await asyncio.sleep(10)
        assert len(world.received["w", "phone"]) == 1 and world.watch("refused") is None

    assert world.live(script)


def test_a_cancel_that_still_waits_for_its_fsync_beats_a_fire():
    outcomes = set()
    for seed in range(100):
        world = World(seed)
        world.true.add("w")

        async def script(world=world):
            key = await world.add("w")
            await asyncio.sleep(world.rng.random() / 2)
            try:
                await world.parts.control.change("cancel", key)
                expected = ("cancelled", 0)
            except Refusal:
                expected = ("done", 1)
            await asyncio.sleep(100)
            assert (world.watch("w").state, len(world.received)) == expected
            outcomes.add(expected)

        assert world.live(script)
    assert len(outcomes) == 2


def test_a_met_check_never_shows_before_its_fire():
    world = World()
    world.true.add("w")

    async def script():
        await world.add("w")
        while not (view := world.parts.views.watch(world.watch("w")))["last_check"]:
            await asyncio.sleep(0.001)
        assert view["state"] == "done"

    assert world.live(script)


def test_commits_that_arrive_together_share_an_fsync():
    world = World()

    async def script():
        before = len(world.disk.calls)
        await asyncio.gather(*(world.add(f"w{number}") for number in range(32)))
        assert world.disk.calls[before:] == ["write", "sync"]

    assert world.live(script)


def test_history_does_not_pile_up_on_disk():
    world = World()

    async def script():
        await world.add("w", max_checks=10_000)
        await asyncio.sleep(4 * HOUR)

    assert world.live(script)
    # Each of its 480 checks has a new result, and the last 100 are kept.
    assert sum(map(len, world.disk.contents().values())) < 15_000


@pytest.mark.parametrize("options", [{}, {"start_at": "+10s"}], ids=["running", "waiting"])
def test_a_watch_whose_trigger_cannot_be_loaded_is_tried_again(options):
    world = World()
    world.config = replace(world.config, model=Model("http://127.0.0.1:1", "unused"))
    world.hung.add("w")  # So that the model is never asked.

    class Short(SimulatedWiring):
        is_short = False

        @property
        def model(self):
            if self.is_short:
                raise error(errno.EMFILE)

    async def script():
        trigger = {"kind": "agent", "question": "Up?", "evidence": "w"}
        key = await world.add("w", trigger=trigger, interval=HOUR, **options)
        await world.parts.control.change("pause", key)
        world.checks.clear()
        world.parts.is_short = True
        await world.parts.control.change("resume", key)
        await asyncio.sleep(60)
        assert not world.checks
        world.parts.is_short = False
        await asyncio.sleep(60)
        assert world.checks["w"]

    world.wiring = Short
    assert world.live(script)


def test_a_watch_can_be_shown_while_its_edit_waits_for_the_fsync():
    world = World()

    async def script():
        await world.add("w")
        parts = [{"trigger": {"kind": "probe", "command": each}} for each in "ab"]
        editing = asyncio.create_task(world.edit(world.watch("w"), parts=parts))
        while not editing.done():
            world.parts.views.watch(world.watch("w"))
            await asyncio.sleep(0.001)
        assert len(world.parts.views.watch(world.watch("w"))["parts"]) == 2

    assert world.live(script)
