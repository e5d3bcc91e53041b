"""Wait for each job's supervisor, and commit its ending."""

import asyncio
from dataclasses import replace
from typing import Any

from pepewatchd.config.live import LiveConfig
from pepewatchd.fields import Fields
from pepewatchd.jobs import expected
from pepewatchd.jobs.admission import JobAdmission
from pepewatchd.jobs.deadlines import Deadlines
from pepewatchd.jobs.endings import Result
from pepewatchd.jobs.supervisors import Supervisors
from pepewatchd.linux.clock import Clock
from pepewatchd.protocol.errors import Refusal
from pepewatchd.protocol.jobs import REQUEST
from pepewatchd.store.ledger import FULL_DISK_RETRY_SECONDS, Ledger
from pepewatchd.tasks import Tasks
from pepewatchd.watches import commands, events
from pepewatchd.watches.condition import Check
from pepewatchd.watches.model import Job, JobSpec
from pepewatchd.watches.state import State


class Jobs:
    """A job's file keeps its ending, so a pause or a crash need only stop the waiting."""

    def __init__(
        self,
        ledger: Ledger,
        config: LiveConfig,
        clock: Clock,
        host: str,
        supervisors: Supervisors,
        admission: JobAdmission,
        tasks: Tasks,
    ) -> None:
        self.supervisors = supervisors
        self.admission = admission
        self._ledger = ledger
        self._config = config
        self._clock = clock
        self._host = host
        self._tasks = tasks
        is_running = supervisors.is_running
        self._deadlines = Deadlines(ledger, clock, host, tasks, is_running, self._collect)
        self._waits: dict[str, asyncio.Task[None]] = {}
        self.long_outputs: dict[str, str] = {}  # For --compose, while an ending is being saved.
        # The approvals of jobs whose ending a waiting call will tell.
        self.attended: list[str] = []
        self._collecting = asyncio.Lock()

    def start(self) -> None:
        self._ledger.subscribe(self._follow)
        for job in [job for job in self._ledger.durable.jobs.values() if job.active]:
            self._review(job.key)
        self._tasks.start(self.supervisors.remove_files(self._kept))
        self.collect()

    def collect(self) -> None:
        """Add the jobs that began while the daemon could not be asked."""
        self._tasks.start(self._collect())

    async def look(self, job: Job) -> Check:
        """Return how a job stands. If it has just ended, that is recorded first."""
        commands.unfinished(self._ledger.head, job.key, "checked")
        if job.spec.is_expected:
            return job.progress.last_check or Check(self._clock.now())
        if self.supervisors.is_running(job.spec):
            return Check(self._clock.now(), note=Job.RUNNING)
        result = await self.supervisors.result(job.spec)
        await self._end(job.key, result)
        return self._check(result)

    async def _collect(self) -> None:
        async with self._collecting:
            while True:
                try:
                    requests = await self.supervisors.requests()
                    for each in sorted(requests, key=lambda p: requests[p].get("started_at", 0)):
                        await self._adopt(each, requests[each])
                    return
                except (OSError, Refusal):  # No descriptor, or even the reserve is full.
                    await asyncio.sleep(FULL_DISK_RETRY_SECONDS)

    async def _adopt(self, process: str, request: dict[str, Any]) -> None:
        started_at = request.get("started_at") or self._clock.now()
        fields = Fields(request | {"started_at": None}, "job", started_at)
        proposal = await self.admission.propose(fields, fields.raw("origin"), process, has_run=True)
        await self._settle(proposal.spec.description)
        try:
            await self.admission.admit(proposal, started_at=started_at)
        except Refusal:
            # The disk is full. The reserve is for news, and cron could use it up with none.
            spec = proposal.spec
            if not (spec.expect_every or spec.until):
                if self.supervisors.is_running(spec):
                    self._tasks.start(self._collect_after(spec))
                    return
                result = await self.supervisors.result(spec)
                if not (result.failed or spec.then) and spec.keeps_quiet(result.seconds):
                    await self.supervisors.remove(REQUEST + process, process)
                    return
            await self.admission.admit(proposal, started_at=started_at, essential=True)
        await self.supervisors.remove(REQUEST + process)

    async def _collect_after(self, spec: JobSpec) -> None:
        await self.supervisors.result(spec)
        await self._collect()

    async def _settle(self, description: str) -> None:
        """Commit the ending of the last run of that name, so that the name passes on."""
        state = self._ledger.durable
        job = _pending(state, state.key_by_id.get(commands.watch_id(description), ""))
        if job and not self.supervisors.is_running(job.spec):
            await self._end(job.key, await self.supervisors.result(job.spec))

    def _follow(self, committed: list[events.Event]) -> None:
        for event in committed:
            if isinstance(event, events.Added):
                self._review(event.watch.key)
            elif isinstance(event, events.WatchEvent):
                self._review(event.key)
        if any(isinstance(event, events.Forgotten) for event in committed):
            self._tasks.start(self.supervisors.remove_files(self._kept))

    def _kept(self) -> set[str]:
        states = (self._ledger.head, self._ledger.durable)
        return {job.spec.process for state in states for job in state.jobs.values()}

    def _review(self, key: str) -> None:
        if waiting := self._waits.pop(key, None):
            waiting.cancel()
        if job := _pending(self._ledger.durable, key):
            self._waits[key] = self._tasks.start(self._wait(job))
        self._deadlines.review(key)
        if (job := self._ledger.durable.jobs.get(key)) and job.spec.renews:
            self._deadlines.review(job.spec.renews)

    async def _wait(self, job: Job) -> None:
        result = await self.supervisors.result(job.spec)
        if job.created_at <= self._clock.now() < (job.fires_from or 0):
            await asyncio.sleep((job.fires_from or 0) - self._clock.now())
        await self._end(job.key, result)

    async def _end(self, key: str, result: Result) -> None:
        check = self._check(result)

        def decide(state: State) -> list[events.Event]:
            if not (job := _pending(state, key)):
                return []
            progress = replace(job.progress, last_check=check, result_since=check.at)
            notification, more = expected.ending(state, job, check, result.seconds, self._host)
            if job.spec.approval in self.attended and job.progress.late_for is None:
                notification = replace(notification, deliveries=(), composing=False)
            return [
                events.Checked(key, progress, job.run),
                events.Fired(key, notification, check.failed),
                *more,
            ]

        self.long_outputs[key] = result.long_output
        try:
            await self._ledger.commit_when_room(decide)
        finally:
            self.long_outputs.pop(key, None)

    def _check(self, result: Result) -> Check:
        hide, now = self._config.hide_secrets, self._clock.now()
        output, note = hide(result.output), hide(result.how)
        at = min(result.at or now, now)
        return Check(at, True, result.exit_code, output, note=note, failed=result.failed)


def _pending(state: State, key: str) -> Job | None:
    job = state.jobs.get(key)
    return job if job and job.state == "pending" and not job.spec.is_expected else None
