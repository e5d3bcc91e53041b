"""One seed's run of the whole engine, under every fault at once, against a plain dictionary."""

import asyncio
import errno
import math
from collections import defaultdict
from contextlib import nullcontext
from dataclasses import dataclass, field, replace

from pepewatchd.config.settings import Defaults
from pepewatchd.protocol.errors import Refusal
from pepewatchd.protocol.jobs import Ending
from pepewatchd.store import reading
from pepewatchd.watches import events
from pepewatchd.watches.checks import GRACE_SECONDS
from pepewatchd.watches.model import Job, Watch
from tests.reliability.release_writer import encode_format_1, writing_format_1
from tests.reliability.simulated_disk import Crash, SimulatedDisk, error
from tests.reliability.simulation import TARGETS, World

CRASHES = 25
SHAPES = ("plain", "changed", "plain", "and", "or", "unless", "after", "until", "stale", "job")
_RELEASED_SHAPES = SHAPES[:2]
_STEPS = ["add"] * 3 + ["command"] * 4 + ["flip"] * 3 + ["edit", "edit", "outage", "clock", "disk"]
_STATE_AFTER = {"pause": "paused", "resume": "pending", "cancel": "cancelled"}


@dataclass
class Expected:
    """What a watch may be. A set has one member, unless the answer to a request was cut off."""

    shape: str
    targets: list
    follows: str | None
    specs: set  # Its probe and its --message.
    states: set = field(default_factory=lambda: {None})  # None is "not there".
    busy: bool = False
    is_released: bool = False  # It was added before the upgrade.
    has_baseline: bool = False
    latest_time: float = -math.inf  # That the wall clock has shown since it was added.


class Trial:
    def __init__(self, seed):
        self.world = World(seed)
        self.rng = self.world.rng
        self.model = {}
        self.ever_true = set()
        self.over = {}  # (notification id, target): the length of the trace when it needed no more.
        self.crashes = 0
        self.upgrade_at = self.rng.choice([0, 4, 8])  # Crashes under the release.

    @property
    def is_upgraded(self):
        return self.crashes >= self.upgrade_at

    def run(self):
        world = self.world
        self.suffer()
        world.disk.fault, world.disk.full = lambda call: None, False
        world.down, world.mute = {"desk"}, set()
        assert world.live(self._settle)
        return world.trace

    def suffer(self):
        world = self.world
        while self.crashes < CRASHES:
            self._plant_fault()
            self.stopped = False
            if self.is_upgraded:
                away = Defaults(away=("phone",), away_after=4)
                world.config = replace(world.config, defaults=away)
            with nullcontext() if self.is_upgraded else writing_format_1():
                world.live(self._meddle)
            for expected in self.model.values():
                expected.busy = False
            if self.rng.random() < 0.6:
                full, world.disk = world.disk.full, world.disk.power_cut(self.rng)
                world.disk.full = full
            if self.upgrade_at and self.is_upgraded:
                self._check_that_the_release_is_kept_out()
            self.crashes += not self.stopped
            world.clock.suspended += self.rng.expovariate(1 / 20)

    def _plant_fault(self):
        disk = self.world.disk
        is_upgrading = 0 < self.upgrade_at == self.crashes
        at = len(disk.calls) + self.rng.randrange(1, 15 if is_upgrading else 60)
        ending = self.rng.choice([Crash(), Crash(), error(errno.EIO)])

        def fault(call):
            if len(disk.calls) == at:
                raise ending

        disk.fault = fault

    async def _meddle(self):
        self.world.parts.ledger.subscribe(self._note_confirmations)
        self._compare()
        async with asyncio.TaskGroup() as requests:
            for _ in range(self.rng.randrange(30)):
                self._step(requests)
                await asyncio.sleep(self.rng.expovariate(self.rng.choice([20, 1])))
                self._compare()
            if self.rng.random() < 0.9:
                raise Crash
        await self.world.parts.close()
        self.stopped = True

    def _step(self, requests):
        world, rng = self.world, self.rng
        recent = list(self.model)[-8:]
        idle = [name for name in recent if not self.model[name].busy]
        step, watch = rng.choice(_STEPS), world.watch(rng.choice(idle or [None]))
        if step == "add":
            name = self._expect(idle)
            self._request(requests, name, "pending", self._add(name))
        elif step == "command" and watch:
            verb = rng.choice(list(_STATE_AFTER))
            change = world.parts.control.change(verb, watch.key)
            self._request(requests, watch.id, _STATE_AFTER[verb], change)
        elif step == "edit" and watch and self.is_upgraded:
            self.model[watch.id].busy = True
            requests.create_task(self._edit(watch))
        elif step == "flip" and recent:
            name = rng.choice(recent)
            has_two = self.model[name].shape in ("plain", "and", "or", "unless")
            self._flip(rng.choice([name, f"{name}b"]) if has_two else name)
        elif step == "outage":
            rng.choice([world.down, world.mute]).symmetric_difference_update(
                [rng.choice(list(TARGETS))]
            )
        elif step == "clock":
            world.clock.step(rng.choice([-7200, 3600, 86400]))
        elif step == "disk":
            world.disk.full = rng.random() < 0.3

    def _expect(self, idle):
        rng, name = self.rng, f"w{len(self.model)}"
        shape = rng.choice(SHAPES if idle and self.is_upgraded else _RELEASED_SHAPES)
        targets = rng.sample(list(TARGETS), rng.randint(1, 2))
        if "desk" in targets and not self.is_upgraded:  # Else it would store whom it has reached.
            targets = ["desk"]
        follows = rng.choice(idle) if shape == "after" else None
        self.model[name] = Expected(shape, targets, follows, {(name, "{output}")})
        self.model[name].is_released = not self.is_upgraded
        if shape == "changed":
            self.world.outputs[name] = "old"
        return name

    def _flip(self, probe):
        """Make it true or false, or make happen what its watch's rule waits for."""
        world, expected = self.world, self.model.get(probe)
        shape = expected and expected.shape
        if shape == "changed":
            if not expected.has_baseline:
                return
            world.outputs[probe] = "new"
        world.true ^= {probe}
        self.ever_true.add(probe)
        if shape == "job":
            world.endings.setdefault(probe, Ending(self.rng.choice([0, 3]), 1, [probe.encode()]))
        if shape == "stale" and world.outputs.pop(probe, None) is None:
            world.outputs[probe] = "quiet"

    async def _add(self, name):
        expected = self.model[name]
        shape, options = expected.shape, {"deliver": expected.targets, "then": name}
        if shape == "job":
            return await self.world.add_job(name, **options)
        if shape in ("and", "or", "unless"):
            first, second = ({"trigger": {"kind": "probe", "command": name + b}} for b in ("", "b"))
            options["parts"] = [first, second | {"unless": shape == "unless"}]
            options["join"] = "or" if shape == "or" else "and"
        elif shape != "plain":
            until = self.rng.choice(["+20s", "+2h", "+99h"])
            values = {"after": expected.follows, "until": until, "stale": 8, "changed": True}
            options[shape] = values[shape]
        return await self.world.add(name, interval=5, **options)

    async def _edit(self, watch):
        """Change its message, and a plain one's probe, which then must no longer count."""
        expected, probe = self.model[watch.id], watch.id
        options = {"message": f"{{output}} {len(self.world.trace)}"}
        if expected.shape == "plain":
            probe += "b" * (_probe(watch) == probe)
            options["trigger"] = {"kind": "probe", "command": probe}
        expected.specs.add(spec := (probe, options["message"]))
        try:
            await self.world.edit(watch, **options)
        except Refusal as refusal:
            assert refusal.code in ("disk_full", "wrong_state"), refusal
            expected.specs.discard(spec)
        else:
            expected.specs = {spec}
            self.world.true |= {_probe(watch)} - {probe}
        expected.busy = False

    def _request(self, requests, name, wanted, request):
        expected = self.model[name]
        before = set(expected.states)
        expected.states.add(wanted)
        expected.busy = True

        async def ask():
            try:
                await request
            except Refusal as refusal:
                assert refusal.code in ("disk_full", "wrong_state", "not_found"), refusal
                expected.states = before
            else:
                assert before not in ({"done"}, {"expired"})
                assert before != {"cancelled"} or wanted == "cancelled"
                expected.states = {wanted}
            self.world.note("answer", name, *expected.states)
            expected.busy = False

        requests.create_task(ask()).add_done_callback(lambda _: request.close())

    def _note_confirmations(self, committed):
        """What the desk has confirmed is not forwarded any more."""
        for event in committed:
            if isinstance(event, events.Delivered):
                held = self.world.parts.ledger.durable.outbox.get(event.notification_id)
                for target in {event.target, "phone" if event.target == "desk" else event.target}:
                    if not (held and held.delivery(target)):
                        self.over.setdefault((event.notification_id, target), len(self.world.trace))

    def _compare(self):
        world, now = self.world, self.world.clock.now()
        endings = defaultdict(set)
        for (name, _), received in world.received.items():
            for each in received:
                if not each[0].endswith("-then"):
                    endings[name].add(each)
        for name, expected in self.model.items():
            watch, possible = world.watch(name), expected.states
            state = watch and watch.state
            expected.latest_time = max(expected.latest_time, now)
            if state not in possible:
                assert "pending" in possible or (state == "expired" and "paused" in possible), name
                assert watch and self._has_reason_to_end(expected, watch), f"{name}: no reason"
            if not expected.busy:
                expected.states = {state}
            arrivals = endings.get(name, ())
            assert len(arrivals) <= (state in ("done", "expired")), f"{name}: a second message"
            assert all(text == watch.text for _, text in arrivals), name
            assert world.acted[name] <= (state == "done" and not watch.failed), name
            if watch:
                assert (_probe(watch), watch.spec.message) in expected.specs, f"{name}: lost edit"
            if isinstance(watch, Watch):
                assert not (watch.waiting and world.checks.get(name)), f"{name}: began early"
                has_baseline = bool(watch.progress.parts[0].baseline)
                assert has_baseline >= expected.has_baseline, f"{name}: lost baseline"
                expected.has_baseline = has_baseline

    def _arrivals(self, name, target, of_then=False):
        """Return the messages of its ending, or those that tell of trouble with its --then."""
        received = self.world.received.get((name, target), ())
        return [each for each in received if each[0].endswith("-then") == of_then]

    def _has_reason_to_end(self, expected, watch):
        """A watch gets no check after its ending, so the last answers are those that decided."""
        world, name, shape = self.world, watch.id, expected.shape
        first, second = world.answers.get(_probe(watch)), world.answers.get(f"{name}b")
        followed, until = world.watch(expected.follows), watch.spec.until or math.inf
        if watch.state == "expired":
            never_began = followed and followed.outcome not in (None, "met")
            return never_began or expected.latest_time >= until
        if shape == "job":
            return name in world.endings and watch.failed == bool(world.endings[name].status)
        if watch.failed:
            return shape == "unless" and second
        met = {
            "and": first and second,
            "or": first or second,
            "unless": first and second is False,
            "until": first and watch.ended_at <= until + GRACE_SECONDS,
            "after": first and followed and followed.outcome == "met",
            "stale": name in self.ever_true,
            "changed": name in self.ever_true,
        }
        return watch.state == "done" and met.get(shape, first)

    def _check_that_the_release_is_kept_out(self):
        """It opens a journal of version 1, so that must hold nothing of a later format."""
        contents = self.world.disk.contents()
        if contents.get("journal", b"")[8:10] == b"\0\1":
            for file in reading.read(SimulatedDisk(contents)).files.values():
                for frame in file.frames():
                    assert encode_format_1(file.events(frame)) == frame.payload, "a later format"

    async def _settle(self):
        """With every fault over and every condition met, nothing may stay silent."""
        world = self.world
        world.parts.ledger.subscribe(self._note_confirmations)
        self._compare()
        for _ in range(2):  # What compares needs a first look.
            for probe in [name + b for name in self.model for b in ("", "b")]:
                if probe not in world.true:
                    self._flip(probe)
            await asyncio.sleep(120)
            self._compare()
        latest_time = max(each.latest_time for each in self.model.values())
        world.clock.step(latest_time + 100 * 3600 - world.clock.now())  # Past every deadline.
        await asyncio.sleep(60)
        for held in world.parts.ledger.durable.outbox.values():
            is_unseen = held.delivery("desk") and len(held.deliveries) == 1
            assert is_unseen and world.received.get((held.watch_id, "phone")), "not forwarded"
        world.down.clear()
        await asyncio.sleep(60)
        self._compare()
        assert not world.parts.ledger.durable.outbox
        for name, expected in self.model.items():
            self._check_outcome(world.watch(name), name, expected)
        for index, (_, what, *rest) in enumerate(world.trace):
            if what == "send":
                assert index < self.over.get((rest[1], rest[0]), math.inf), "sent once too often"

    def _check_outcome(self, watch, name, expected):
        world, (state,) = self.world, expected.states
        assert state != "pending" or (watch.waiting and world.watch(expected.follows).active), name
        assert not (watch and watch.active and watch.spec.until), f"{name}: outlived its deadline"
        wanted = set(expected.targets) if state in ("done", "expired") else set()
        reached = {target for target in TARGETS if self._arrivals(name, target)}
        assert reached in (wanted, wanted | {"phone"} if "desk" in wanted else wanted), name
        if state == "done" and not world.acted[name]:
            assert watch.action.state == ("skipped" if watch.failed else "unknown")
        is_unknown = bool(watch and watch.action and watch.action.state == "unknown")
        assert any(self._arrivals(name, t, of_then=True) for t in TARGETS) == is_unknown, name


def _probe(watch):
    if isinstance(watch, Job):
        return watch.spec.program
    return watch.spec.condition.parts[0].trigger["command"]
