"""The production engine on a simulated disk, clock, shell and channel."""

import asyncio
import random
from collections import Counter, defaultdict
from contextlib import suppress

from pepewatchd.channels.base import Channel, DeliveryError
from pepewatchd.config.live import LiveConfig
from pepewatchd.config.settings import Config, Limits
from pepewatchd.fields import Fields
from pepewatchd.jobs import endings
from pepewatchd.processes.child import Exit
from pepewatchd.store.errors import StoreError
from pepewatchd.store.journal import Journal
from pepewatchd.store.ledger import Ledger
from pepewatchd.watches.model import Job
from pepewatchd.wiring import Wiring
from tests.reliability.simulated_disk import Crash, SimulatedDisk
from tests.reliability.virtual_time import SimulatedClock, VirtualLoop

TARGETS = {"phone": "telegram:phone", "pager": "telegram:pager", "desk": "terminal:desk"}
_CONFIG = Config(
    limits=Limits(max_active=1000, min_probe_interval=1, keep_finished=1e9), targets=TARGETS
)


class World:
    """What outlives the daemon. A probe `NAME` is met while NAME is in `true`."""

    def __init__(self, seed=0):
        random.seed(seed)  # The outbox's jitter.
        self.rng = random.Random(seed)
        self.disk = SimulatedDisk()
        self.clock = SimulatedClock()
        self.config = _CONFIG  # For the next start.
        self.true = set()
        self.hung = set()  # Probes that run into their timeout.
        self.outputs = {}  # Of probes that do not print something new each time.
        self.down = set()  # Targets that refuse.
        self.mute = set()  # Targets that take a message and never answer.
        self.checks = defaultdict(list)  # Probe: the uptimes at which it began.
        self.answers = {}  # Probe: whether its last check said yes. None until that is over.
        self.received = defaultdict(list)  # (probe, target): (notification id, text).
        self.endings = {}  # Of the jobs that have ended, by their program.
        self.acted = Counter()
        self.trace = []
        self.shell, self.wiring = Shell(self), SimulatedWiring  # For the next start.
        self.compact_after = 1500  # Bytes.
        self.is_disk_slow = True  # Much may then happen around a commit, which costs real time.
        self.real_seconds = 120  # That one life may take.
        self.parts = None

    def live(self, script):
        """Start a daemon and run `script()` beside it. Return True if that got to its end. Then
        the daemon is gone at once, as after SIGKILL, unless the script has stopped it."""
        loop = VirtualLoop(self.clock, self.real_seconds)
        errors = []
        loop.set_exception_handler(lambda loop, context: errors.append(context.get("exception")))
        try:
            with suppress(Crash, StoreError):
                loop.run_until_complete(self._run(script))
                return True
            return False
        finally:
            self.parts = None
            while tasks := asyncio.all_tasks(loop):
                for task in tasks:
                    task.cancel()
                with suppress(Crash):
                    loop.run_until_complete(asyncio.wait(tasks))
            loop.close()
            expected = Crash | StoreError | BaseExceptionGroup | None
            assert [each for each in errors if not isinstance(each, expected)] == []

    async def add(self, name, **options):
        args = {
            "description": name,
            "trigger": {"kind": "probe", "command": name},
            "message": "{output}",
            "deliver": ["phone"],
            "interval": 30,
        }
        if "parts" in options:
            del args["trigger"]
        fields = Fields(args | options, "watch.add", self.clock.now())
        proposal = await self.parts.admission.propose(fields)
        return (await self.parts.admission.admit(proposal)).watch.key

    async def add_job(self, name, **options):
        args = {"description": name, "program": name, "message": "{output}"}
        fields = Fields(args | options, "watch.run", self.clock.now())
        proposal = await self.parts.jobs.admission.propose(fields, None, name)
        await self.parts.jobs.admission.admit(proposal)

    async def edit(self, watch, **options):
        fields = Fields(options, "watch.edit", self.clock.now())
        way_in = self.parts.jobs.admission if isinstance(watch, Job) else self.parts.admission
        await way_in.admit(await way_in.propose_edit(watch, fields))

    def watch(self, name):
        state = self.parts.ledger.durable
        return state.named(name)

    def note(self, *words):
        if self.parts is None:
            raise Crash
        self.trace.append((round(self.clock.uptime(), 6), *words))

    async def _run(self, script):
        journal = Journal(self.disk, compact_after_bytes=self.compact_after, reserve_bytes=2048)
        ledger = Ledger(journal, journal.recover(), self._offload)
        self.parts = self.wiring(self, ledger)
        self.parts.start()
        task = asyncio.create_task(script())
        await asyncio.wait([task, ledger.broken], return_when=asyncio.FIRST_COMPLETED)
        if ledger.broken.done():
            # The real daemon takes a moment to stop, in which it must confirm and send nothing.
            await asyncio.sleep(1)
            raise ledger.broken.result()
        task.result()

    async def _offload(self, work):
        if self.is_disk_slow:
            await asyncio.sleep(self.rng.expovariate(10))
        self.note("disk")
        work()
        if self.is_disk_slow:
            await asyncio.sleep(self.rng.expovariate(10))


class Shell:
    def __init__(self, world):
        self._world = world

    async def check(self, command, place, reader, timeout, errors=None, *, traced=False):
        world = self._world
        world.note("check", command)
        world.checks[command].append(world.clock.uptime())
        world.answers[command] = None
        if command in world.hung:
            await asyncio.sleep(timeout)
            return Exit(timed_out=True)
        await asyncio.sleep(world.rng.expovariate(3))
        # No two checks print the same, so a second fire would show as a second text.
        reader(world.outputs.get(command, f"{command} {len(world.checks[command])}").encode())
        world.answers[command] = command in world.true
        return Exit(0 if command in world.true else 1)

    async def act(self, command, place, reader, variables):
        self._world.note("act", command)
        self._world.acted[command] += 1
        await asyncio.sleep(self._world.rng.expovariate(1))
        return Exit(0)


class _Supervisors:
    def __init__(self, world):
        self._world = world

    def is_running(self, spec):
        return spec.program not in self._world.endings

    async def result(self, spec):
        while self.is_running(spec):
            await asyncio.sleep(5)
        await asyncio.sleep(self._world.rng.expovariate(10))
        return endings.known(self._world.endings[spec.program], spec.ok_status)

    async def requests(self):
        return {}

    async def remove_files(self, kept):
        pass


class _Channel(Channel):
    def __init__(self, world):
        self._world = world

    def accept(self, address):
        return address

    async def send(self, parcel):
        world, notification = self._world, parcel.notification
        await asyncio.sleep(world.rng.expovariate(10))
        world.note("send", parcel.address, notification.id, notification.text)
        if parcel.address in world.down:
            raise DeliveryError("down")
        arrivals = world.received[notification.watch_id, parcel.address]
        arrivals.append((notification.id, notification.text))
        await asyncio.sleep(world.rng.expovariate(10))
        if parcel.address in world.mute:
            raise DeliveryError("no answer")


class SimulatedWiring(Wiring):
    def __init__(self, world, ledger):
        def new_key():
            return world.rng.randbytes(6).hex()

        config = LiveConfig(world.config)
        super().__init__(ledger, config, world.clock, world.shell, "host", new_key)
        self._world = world
        self.supervisors = _Supervisors(world)

    def channel(self, kind):
        return _Channel(self._world)
