"""Tell that a job still runs at its --until, and fire the alert of --expect-every."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace

from pepewatchd.engine.agenda import Agenda
from pepewatchd.jobs import expected
from pepewatchd.jobs.expected import Deadline
from pepewatchd.linux.clock import Clock
from pepewatchd.store.ledger import Ledger
from pepewatchd.tasks import Tasks
from pepewatchd.watches import events, messages
from pepewatchd.watches.model import JobSpec
from pepewatchd.watches.state import State

_GRACE_SECONDS = 600  # For anacron, which catches up some minutes after a boot or a resume.
_SLACK_SECONDS = 2  # Less lateness, or less sleep, is none.


class Deadlines:
    def __init__(
        self,
        ledger: Ledger,
        clock: Clock,
        host: str,
        tasks: Tasks,
        is_running: Callable[[JobSpec], bool],
        collect: Callable[[], Awaitable[None]],
    ) -> None:
        """`collect` adds the runs that the daemon has not heard of."""
        self._ledger = ledger
        self._clock = clock
        self._host = host
        self._tasks = tasks
        self._is_running = is_running
        self._collect = collect
        self._agenda = Agenda(clock, self._ring, wall=True)
        self._slept_when_planned: dict[str, float] = {}
        self._back_at = clock.now() - clock.uptime()  # The last boot, or resume.

    def review(self, key: str) -> None:
        self._agenda.drop(key)
        self._slept_when_planned.pop(key, None)
        if deadline := self._next(self._ledger.durable, key):
            self._slept_when_planned[key] = self._slept()
            self._agenda.plan(key, deadline.at)

    def _ring(self, key: str) -> None:
        now, deadline = self._clock.now(), self._next(self._ledger.durable, key)
        has_slept = self._slept() - self._slept_when_planned[key] > _SLACK_SECONDS
        if deadline and has_slept and now - deadline.at > _SLACK_SECONDS:
            self._back_at = now
        self._tasks.start(self._tell(key))

    async def _tell(self, key: str) -> None:
        def decide(state: State) -> list[events.Event]:
            deadline, now = self._next(state, key), self._clock.now()
            if not deadline or deadline.at > now:  # A run or an edit has just moved it.
                return []
            job = state.jobs[key]
            if job.spec.is_expected:
                return expected.miss(job, deadline.reason, now, self._host)
            return [
                events.Checked(key, replace(job.progress, late_for=deadline.at), job.run),
                events.Queued(messages.still_running(job, now)),
            ]

        await self._collect()
        await self._ledger.commit_when_room(decide)
        self.review(key)

    def _next(self, state: State, key: str) -> Deadline | None:
        """Return the first deadline of a job or an alert that has not been told."""
        job = state.jobs.get(key)
        if not (job and job.is_running):
            return None
        if not job.spec.is_expected:
            if (until := job.spec.until) is None or until == job.progress.late_for:
                return None
            return Deadline(until) if self._is_running(job.spec) else None
        deadline = expected.next_deadline(state, job, self._is_running)
        if deadline and deadline.at < self._back_at:
            return deadline._replace(at=self._back_at + _GRACE_SECONDS)
        return deadline

    def _slept(self) -> float:
        """The loop's time stands still during a suspend."""
        return self._clock.uptime() - asyncio.get_running_loop().time()
