"""What becomes of the other looks when one part of a join says yes."""

import asyncio

import pytest

from pepewatchd.config.live import LiveConfig
from pepewatchd.config.settings import Config
from pepewatchd.linux.clock import SystemClock
from pepewatchd.linux.inotify import Inotify
from pepewatchd.triggers.base import Trigger
from pepewatchd.triggers.checker import ConditionChecker
from pepewatchd.triggers.wiring import Triggers
from pepewatchd.watches.condition import Condition, Observation, Part, PartProgress
from tests.support.records import make_watch


class OpenPort(Trigger):
    """After one connection, its turn never comes again."""

    takes_quick_looks = True
    alert = False
    secrets = ()

    def __init__(self):
        self.connections = 0

    async def check(self, cursor):
        self.connections += 1
        await asyncio.sleep(0.001)
        return Observation(True)

    async def quick_look(self, cursor):
        if self.connections:
            await asyncio.Event().wait()
        return await self.check(cursor)


class Unfinished(OpenPort):
    takes_quick_looks = False

    async def check(self, cursor):
        await asyncio.Event().wait()


class Matching(Unfinished):
    async def check(self, cursor):
        return Observation(True)


@pytest.mark.parametrize("other", [Unfinished, Matching])
def test_a_log_that_a_fire_cuts_short_or_passes_over_has_the_next_turn(other):
    async def check():
        parts = tuple(Part({"kind": "log", "path": f"/{n}"}, group=n) for n in range(2))
        checker = ConditionChecker(
            Condition(parts, "or"), logs, SystemClock(), LiveConfig(Config()), Inotify()
        )
        checker.arm("added", lambda: None, lambda index, progress: None)
        assert (await checker.check((PartProgress(),) * 2, "interval")).fires
        return checker.woken

    logs = [Matching(), other()]
    assert asyncio.run(check()) == {1}


def test_a_look_that_is_cut_short_loses_no_file_that_came_and_went(tmp_path):
    async def look():
        triggers = Triggers(LiveConfig(Config()), SystemClock(), None, Inotify(), None, None)
        condition = Condition((Part({"kind": "file", "path": str(tmp_path / "a")}),))
        spec = make_watch("w", condition=condition, repeat=True).spec
        [file] = triggers.checker(spec, b"").triggers
        file.arm(lambda: None)
        await file.check(None)
        (tmp_path / "a").touch()
        (tmp_path / "a").unlink()
        cut_short = asyncio.create_task(file.check(None))
        await asyncio.sleep(0)
        cut_short.cancel()
        return await file.check(None)

    assert [each.holds for each in asyncio.run(look()).transitions] == [True, False]


def test_two_open_ports_cost_at_most_one_more_connection_each():
    async def check():
        condition = Condition(tuple(Part({"kind": "port", "address": f"{h}:80"}) for h in "ab"))
        checker = ConditionChecker(condition, ports, SystemClock(), LiveConfig(Config()), Inotify())
        async with asyncio.timeout(20):
            return await checker.check((PartProgress(),) * 2, "interval", quick=True)

    ports = [OpenPort(), OpenPort()]
    assert asyncio.run(check()).fires
    assert max(each.connections for each in ports) == 2
