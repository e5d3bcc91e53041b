"""`run --expect-every`: days on a simulated clock, and once with real processes."""

import asyncio

import pytest

from pepewatchd.fields import Fields
from pepewatchd.protocol.jobs import Ending
from tests.reliability.simulation import World
from tests.support.polling import eventually

HOUR = 3600
ALERT = {"description": "dump", "only_failure": True, "expect_every": "26h"}


class Week:
    """Steps are a number of hours, a run's exit status as text, or a word."""

    def __init__(self):
        self.world = World()
        self.runs = 0
        self.told = []  # The hour and the outcome of each message.
        self.began = self.world.clock.now()

    def live(self, *steps):
        async def script():
            self.world.parts.ledger.subscribe(self._hear)
            for step in steps:
                await self._take(step)

        assert self.world.live(script)
        return self.told

    def _hear(self, _):
        for each in self.world.parts.ledger.durable.outbox.values():
            entry = (round((each.fired_at - self.began) / HOUR, 1), each.watch_id, each.outcome)
            self.told += [entry] * (entry not in self.told)

    async def _take(self, step):
        if step == "cancel":
            await self.world.parts.control.change("cancel", self.world.watch("dump-missed").key)
        elif step == "sleep":
            self.world.clock.suspend(30 * HOUR)
        elif step == "end":
            self.world.endings[f"run{self.runs}"] = Ending(0, 1, [])
        elif isinstance(step, str):
            await self._run(step)
        await asyncio.sleep(10 if isinstance(step, str) else step * HOUR)

    async def _run(self, status):
        self.runs += 1
        program, admission = f"run{self.runs}", self.world.parts.jobs.admission
        args = ALERT | {"program": program, "deliver": ["phone"]}
        if status == "plain":
            del args["expect_every"]
        if status != "hang":
            self.world.endings[program] = Ending(int(status == "1"), 1, [])
        await admission.admit(await admission.propose(Fields(args, "watch.run"), None, program))


def missed(hour):
    return (hour, "dump-missed", "met")


WEEKS = {
    "all is well": (["0", 24, "0", 24, "0", 24], []),
    "a miss is told once": (["0", 200], [missed(26)]),
    "a run without the option counts": (["0", 24, "plain", 30], [missed(50)]),
    "a success clears it, and the next miss is told": (
        ["0", 48, "0", 1, "0", 30],
        [missed(26), (48, "dump", "cleared"), missed(75)],
    ),
    "a success clears failures": (
        ["1", 24, "1", 24, "0", 24, "0"],
        [(0, "dump", "failed"), (24, "dump", "failed"), (48, "dump", "cleared")],
    ),
    "a failure does not clear a miss": (
        ["0", 30, "1", 30],
        [missed(26), (30, "dump", "failed"), missed(56)],
    ),
    "two that hang are one alert": (["hang", "hang", 27], [missed(26)]),
    "later runs do not hide one that hangs": (["hang", 24, "0", 3], [missed(26)]),
    "after an overrun the next is still expected": (
        ["hang", 30, "end", 30],
        [missed(26), (30, "dump", "cleared"), missed(56)],
    ),
    "cancel ends it": (["0", "cancel", 30], []),
    "a suspend gets ten minutes": (["0", "sleep", 1], [missed(30.2)]),
    "anacron catches up": (["0", "sleep", 0.1, "0", 1], []),
}


@pytest.mark.parametrize(("steps", "told"), WEEKS.values(), ids=WEEKS)
def test_what_is_told(steps, told):
    assert Week().live(*steps) == told


@pytest.mark.parametrize(("was_off", "hour"), [(False, 30), (True, 30.2)])
def test_it_survives_a_restart_and_only_a_boot_gets_grace(was_off, hour):
    week = Week()
    week.live("0")
    (week.world.clock.step if was_off else week.world.clock.suspend)(30 * HOUR)
    week.live(1)
    assert week.live(50) == [missed(hour)]


def test_two_runs_make_one_alert_and_a_run_without_a_daemon_counts(pepe):
    run = ("run", "--name", "dump", "--only-failure", "--deliver", "terminal", "--expect-every")
    assert "needs --name" in pepe.ctl("run", "--expect-every", "1h", "true", status=2).stderr
    pepe.start()
    assert [each.wait() for each in [pepe.background(*run, "2s", "true") for _ in "ab"]] == [0, 0]
    alert = pepe.until("dump-missed", lambda watch: watch["incident_since"])
    assert alert["text"].startswith("🚨 dump missed (")
    assert (alert["state"], alert["alert"], alert["trigger"]["kind"]) == ("pending", True, "missed")
    assert [each["id"] for each in pepe.client.watches(["active"])] == ["dump-missed"]
    assert "dump-missed" in pepe.ctl("history", "--failed").stdout
    pepe.stop()
    pepe.ctl(*run, "1h", "true")
    pepe.start()
    eventually(lambda: pepe.client.outbox()[-1]["outcome"] == "cleared")
    assert "next run due in " in pepe.ctl("list").stdout
    assert pepe.ctl("cancel", "dump-missed").stderr == "Cancelled dump-missed.\n"
