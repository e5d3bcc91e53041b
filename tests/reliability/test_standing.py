"""Watches that repeat, in the whole engine: under crashes, in storms, and over a long life."""

import asyncio
import errno
import gc
import re
import sys
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import pytest

from pepewatchd.config.settings import Model
from pepewatchd.processes.child import Exit
from pepewatchd.protocol.errors import Refusal
from pepewatchd.watches.repeats import MOST_HELD
from tests.reliability import LONG
from tests.reliability.simulated_disk import Crash, error
from tests.reliability.simulation import Shell, SimulatedWiring, World

pytestmark = pytest.mark.usefixtures("no_internal_errors")

EVERY = 5
INCIDENTS = 6  # So few that no held message is merged.
SHAPES = {"alert": {"alert": True}, "state": {}, "changed": {"changed": True}}


class _Acting(Shell):
    async def act(self, command, place, reader, variables):
        self._world.note("act", command)
        self._world.acted[variables["PEPEWATCH_OUTPUT"]] += 1
        await asyncio.sleep(self._world.rng.expovariate(1 / EVERY))  # It may outlast the next fire.
        return Exit(0)


class StandingTrial:
    """Each probe prints its incident's number, and changes only once the disk shows it was seen."""

    def __init__(self, seed):
        self.world = world = World(seed)
        world.shell = _Acting(world)
        world.outputs = {name: f"{name} 0" for name in SHAPES}
        self.incidents = Counter()

    def run(self):
        world, rng = self.world, self.world.rng
        assert world.live(self._add)
        for _ in range(25):
            at = len(world.disk.calls) + rng.randrange(1, 40)
            ending = rng.choice([Crash(), Crash(), error(errno.EIO)])

            def fault(call, at=at, ending=ending):
                if len(world.disk.calls) == at:
                    raise ending

            world.disk.fault = fault
            world.live(self._meddle)
            if rng.random() < 0.6:
                world.disk = world.disk.power_cut(rng)
            world.clock.suspended += rng.expovariate(1)
        world.disk.fault, world.disk.full = lambda call: None, False
        world.down, world.mute = set(), set()
        assert world.live(self._settle)

    async def _add(self):
        for name, options in SHAPES.items():
            await self.world.add(name, interval=EVERY, repeat=True, then=name, **options)

    async def _meddle(self):
        world, rng = self.world, self.world.rng
        for _ in range(rng.randrange(20)):
            self._go_on()
            rng.choice([world.down, world.mute]).symmetric_difference_update(["phone"])
            world.disk.full = rng.random() < 0.1
            if rng.random() < 0.2 and not world.disk.full:
                key = world.watch(rng.choice(list(SHAPES))).key
                with suppress(Refusal):
                    await world.parts.control.change("pause", key)
                    await world.parts.control.change("resume", key)
            await asyncio.sleep(rng.expovariate(1 / 2))

    def _go_on(self):
        world = self.world
        for name in SHAPES:
            watch, number = world.watch(name), self.incidents[name]
            recurrence = watch.progress.recurrence
            if watch.fires < number:
                continue
            if name in world.true:
                world.true.remove(name)
            elif name == "changed" and not watch.progress.parts[0].baseline:
                continue
            elif number < INCIDENTS and not recurrence.holds:
                self.incidents[name] += 1
                world.true.add(name)
                world.outputs[name] = f"{name} {number + 1}"

    async def _settle(self):
        world = self.world
        for name in SHAPES:
            await world.parts.control.change("resume", world.watch(name).key)
        for _ in range(100):
            self._go_on()
            await asyncio.sleep(EVERY)
        assert not world.parts.ledger.durable.outbox
        for name in SHAPES:
            arrivals = set(world.received[name, "phone"])
            assert len(dict(arrivals)) == len(arrivals), f"{name}: two texts under one id"
            fires = sorted(text.splitlines()[0] for each, text in arrivals if "-fire" in each)
            assert fires == [f"{name} {number + 1}" for number in range(INCIDENTS)]
            clearings = [text for _, text in arrivals if "Cleared" in text]
            assert len(clearings) == INCIDENTS * (name == "alert")
            unknown = {
                each.rpartition("-then")[2] or "1" for each, _ in arrivals if "-then" in each
            }
            for fire in fires:
                assert world.acted[fire] <= 1, f"{fire}: --then ran twice"
                assert world.acted[fire] or fire.split()[1] in unknown, f"{fire}: --then was lost"
            watch = world.watch(name)
            assert (watch.state, watch.fires, watch.overtaken) == ("pending", INCIDENTS, ())


@pytest.mark.parametrize("batch", range(10 if LONG else 1))
def test_each_incident_is_told_once_and_acted_on_at_most_once(batch):
    seeds = 40 if LONG else 4
    for seed in range(batch * seeds, (batch + 1) * seeds):
        try:
            StandingTrial(seed).run()
        except BaseException as failure:
            failure.add_note(f"seed {seed}")
            raise


def test_a_flapping_probe_gives_one_message_for_each_interval_and_counts_the_rest():
    world, times = World(), []

    async def flap():
        key = await world.add("w", repeat=True, message="up")
        world.parts.outbox.subscribe(lambda message: times.append(message.fired_at))
        for _ in range(100):
            for _ in range(2):
                world.true ^= {"w"}
                await asyncio.sleep(1)
                await world.parts.scheduler.check_now(key)
        await asyncio.sleep(31)

    assert world.live(flap)
    gaps = [later - earlier for earlier, later in pairwise(sorted(set(times)))]
    assert len(gaps) > 5 and all(30 <= gap < 35 for gap in gaps)
    counts = [re.search(r"(\d+) time", text) for _, text in world.received["w", "phone"]]
    assert sum(int(found[1]) if found else 1 for found in counts) == 100


def test_a_model_that_is_slower_than_the_interval_costs_no_fire_its_then():
    world = World()
    world.config = replace(world.config, model=Model("http://127.0.0.1:1", "unused"))

    class SlowModel(SimulatedWiring):
        composer = property(lambda self: self)

        def compose(self, fire, output, environment):
            asyncio.get_running_loop().call_later(
                45, self.outbox.send_fallback, fire.notification.id
            )

    async def fire_often():
        await world.add("w", repeat=True, changed=True, compose="Be brief", then="w")
        await asyncio.sleep(300)
        world.outputs["w"] = "at rest"
        await asyncio.sleep(300)
        assert world.acted["w"] == world.watch("w").fires > 5

    world.wiring = SlowModel
    assert world.live(fire_often)


def test_a_follower_begins_at_the_next_fire_whatever_happens_then():
    world = World()

    async def follow():
        first = await world.add("first", repeat=True)
        await world.add("second", after="first", start_at="+10m")
        world.true |= {"first", "second"}
        await asyncio.sleep(60)
        await world.parts.control.change("cancel", first)
        await asyncio.sleep(600)
        assert world.watch("second").outcome == "met"

    assert world.live(follow)


@pytest.mark.timeout(3600 if LONG else 180)
@pytest.mark.parametrize("down", [set(), {"phone"}], ids=["up", "down"])
def test_the_store_and_the_memory_stay_flat(down):
    world, sizes, fires = World(), [], 100_000 if LONG else 1000
    world.down, world.compact_after, world.real_seconds = down, 50_000, fires / 10
    world.is_disk_slow = False

    async def fire_often():
        await world.add("w", repeat=True, changed=True, interval=1, then="w", max_checks=10**7)
        for share in range(1, 5):
            while world.watch("w").fires < fires * share / 4:
                await asyncio.sleep(20)
                for record in (world.trace, world.received, world.disk.calls):
                    record.clear()
            gc.collect()
            stored = sum(map(len, world.disk.contents().values()))
            sizes.append((stored, sys.getallocatedblocks() - len(world.checks["w"])))
        held = world.parts.ledger.durable.outbox.values()
        assert len(held) <= MOST_HELD + 1
        assert not down or sum(each.stands_for for each in held) == world.watch("w").fires

    assert world.live(fire_often)
    print(f"bytes stored and blocks in use, by quarter of {fires} fires: {sizes}")
    assert max(stored for stored, _ in sizes) < 100_000
    assert sizes[-1][1] - sizes[0][1] < 700  # Fewer than one for each fire.
