"""`[defaults] away`: the production engine, on a simulated disk and clock."""

import asyncio
import random
from contextlib import suppress
from dataclasses import replace

import pytest

from pepewatchd.channels.base import Reroute
from pepewatchd.config.settings import Defaults
from pepewatchd.protocol.errors import Refusal
from pepewatchd.watches import events
from pepewatchd.watches.model import Delivery, Notification
from tests.reliability.history import journal_on
from tests.reliability.simulation import World

NAMES = {"phone": "telegram:1", "pager": "telegram:2", "desk": "terminal:desk", "tab": "ws:tab"}


class AwayWorld(World):
    """Nobody reads the sessions until they are taken out of `down`."""

    def __init__(self, seed=0, away=("phone",), after=60):
        super().__init__(seed)
        self.defaults = Defaults(away=away, away_after=after)
        self.down |= {"desk", "tab"}

    def live(self, script):
        async def configured():
            self.reload()
            await script()

        return super().live(configured)

    def reload(self):
        config = self.parts.config
        config.replace(replace(config.current, defaults=self.defaults, targets=NAMES))

    def notify(self, *targets):
        return self.parts.control.notify("hello", targets)

    def sent(self, address):
        return [at for at, what, *rest in self.trace if what == "send" and rest[0] == address]


@pytest.mark.parametrize(
    ("targets", "reading", "after", "expected"),
    [
        (["desk"], [], 60, [[60], [60]]),
        (["desk"], ["desk"], 60, [[], []]),
        (["desk"], ["desk"], 0, [[0], [0]]),
        (["desk", "tab"], ["tab"], 60, [[], []]),
        (["desk", "phone"], [], 60, [[0], [60]]),
        (["desk", "telegram:1"], [], 60, [[0], [60]]),
        (["desk", "phone"], ["desk"], 0, [[0], [0]]),
        (["log"], [], 0, [[], []]),
        (["telegram:3"], [], 60, [[], []]),
    ],
)
def test_only_what_no_session_has_confirmed_is_forwarded(targets, reading, after, expected):
    world = AwayWorld(away=("phone", "pager"), after=after)
    world.down = (world.down | {"3"}) - set(reading)

    async def script():
        await world.notify(*targets)
        await asyncio.sleep(20)

    async def later():
        await asyncio.sleep(600)
        assert "reached" not in world.parts.ledger.durable.memory

    assert world.live(script) and world.live(later) and world.live(later)
    assert [world.sent("1"), world.sent("2")] == [pytest.approx(each, abs=3) for each in expected]


def test_the_wait_counts_a_suspend_and_no_step_of_the_clock():
    world = AwayWorld()

    async def script():
        await world.notify("desk")
        world.clock.step(86400)
        await asyncio.sleep(10)
        world.clock.suspend(40)
        world.reload()
        await asyncio.sleep(600)

    assert world.live(script)
    assert world.sent("1") == [pytest.approx(60, abs=2)]


def test_what_was_due_before_the_boot_is_forwarded_at_the_start():
    world = AwayWorld()
    assert world.live(lambda: world.notify("desk"))
    world.clock.step(86400)
    assert world.live(lambda: asyncio.sleep(30))
    assert len(world.sent("1")) == 1


def test_a_composed_message_waits_from_when_it_is_written():
    world = AwayWorld()

    async def script():
        now, commit = world.clock.now(), world.parts.ledger.commit
        held = Notification("n", "plain", now, (Delivery("desk"),), composing=True, outcome="met")
        await commit(lambda _: [events.Queued(held)])
        await asyncio.sleep(100)
        await commit(lambda _: [events.Composed("n", "written")])
        await asyncio.sleep(600)

    assert world.live(script)
    assert world.sent("1") == [pytest.approx(160, abs=3)]
    assert world.received[None, "1"] == [("n", "written")]


@pytest.mark.parametrize(("heir", "seconds"), [("desk", 60), ("log", 30)])
def test_a_reader_that_goes_does_not_prolong_the_wait(heir, seconds):
    world = AwayWorld()

    async def script():
        channel, _ = world.parts.channels.route("tab")

        async def send(parcel):
            await asyncio.sleep(30)
            raise Reroute(heir)

        channel.send = send
        await world.notify("tab")
        await asyncio.sleep(600)

    assert world.live(script)
    assert world.sent("1") == [pytest.approx(seconds, abs=3)]


def test_a_full_disk_delays_it_until_it_can_be_recorded():
    world = AwayWorld()

    async def script():
        await world.notify("desk")
        world.disk.full = True
        for size in (1000, 100, 1):  # Use up the reserve.
            filler = [events.Remembered("test", "filler", "x" * size)]
            with suppress(Refusal):
                while True:
                    await world.parts.ledger.commit(lambda _, e=filler: e, essential=True)
        await asyncio.sleep(300)
        assert world.sent("1") == []
        world.disk.full = False
        await asyncio.sleep(300)

    assert world.live(script)
    assert len(world.sent("1")) == 1


@pytest.mark.parametrize("seed", range(10))
def test_through_power_cuts_it_arrives_and_is_never_sent_after_it_was_confirmed(seed):
    world, rng = AwayWorld(seed, after=5), random.Random(seed)
    confirmed = []

    async def a_moment():
        def note(committed):
            delivered = (each for each in committed if isinstance(each, events.Delivered))
            confirmed.extend((each.at, len(world.sent("1"))) for each in delivered)

        world.parts.ledger.subscribe(note)
        await asyncio.sleep(rng.uniform(0, 0.6))

    assert world.live(lambda: world.notify("desk"))
    for _ in range(80):
        world.disk = world.disk.power_cut(rng)
        world.live(a_moment)
    assert world.sent("1")[0] >= 5 and len(confirmed) <= 1
    (notification,) = journal_on(world.disk).recover().outbox.values()
    assert notification.forwarded and notification.deliveries == (Delivery("desk"),)
    assert all(at > 0 and sends == len(world.sent("1")) for at, sends in confirmed)
