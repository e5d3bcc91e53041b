"""An event loop and a clock on which waiting takes no time."""

import asyncio
import selectors
from types import SimpleNamespace


class SimulatedClock:
    def __init__(self):
        self.running = 0.0  # What asyncio counts: it stands still in a suspend.
        self.suspended = 0.0
        self.offset = 1_800_000_000.0
        self._alarms = []

    def now(self):
        return self.offset + self.uptime()

    def uptime(self):
        return self.running + self.suspended

    def suspend(self, seconds):
        self.suspended += seconds
        for alarm in self._alarms:
            alarm.set(alarm.when)

    def alarm(self, ring):
        loop = asyncio.get_running_loop()
        alarm = SimpleNamespace(when=None, timer=None)

        def set_to(uptime):
            if alarm.timer:
                alarm.timer.cancel()
            alarm.when = uptime
            if uptime is not None:
                alarm.timer = loop.call_at(uptime - self.suspended + 1e-6, ring)

        alarm.set, alarm.close = set_to, lambda: set_to(None)
        self._alarms = [alarm]
        return alarm


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self, clock):
        class Selector(selectors.SelectSelector):
            def select(self, timeout=None):
                assert timeout is not None, "everything waits, and nothing is due"
                clock.running += timeout
                return []

        self._clock = clock
        super().__init__(Selector())

    def time(self):
        return self._clock.running
