"""Many times on one alarm."""

import asyncio
from contextlib import closing

from pepewatchd.engine.agenda import Agenda
from tests.reliability.virtual_time import SimulatedClock, VirtualLoop


def test_a_fault_at_one_time_does_not_silence_the_later_ones():
    clock, rung = SimulatedClock(), []

    def ring(key):
        rung.append(key)
        if key == "first":
            raise RuntimeError

    async def script():
        agenda = Agenda(clock, ring)
        agenda.plan("second", 2)
        agenda.plan("first", 1)
        await asyncio.sleep(3)

    with closing(VirtualLoop(clock)) as loop:
        loop.run_until_complete(script())
    assert rung == ["first", "second"]
