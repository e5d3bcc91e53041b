"""Nothing that a model proposes exists or runs until a person has said yes to it.

An approval is on disk before anyone is asked. The commit that adds its watch also closes it, so one
yes creates one watch, whatever is repeated and whenever the daemon dies. What comes after a commit
follows from its events, and so happens even if the client has left.
"""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pepewatchd.admission.service import Admission
from pepewatchd.agent import outcomes
from pepewatchd.agent.outcomes import Resolution
from pepewatchd.agent.summary import summarise
from pepewatchd.catalog.durations import format_duration
from pepewatchd.catalog.text import well_formed
from pepewatchd.config.live import LiveConfig
from pepewatchd.config.settings import Config
from pepewatchd.engine.agenda import Agenda
from pepewatchd.engine.changes import Changes
from pepewatchd.engine.control import Control
from pepewatchd.engine.views import Views
from pepewatchd.jobs.admission import JobAdmission
from pepewatchd.linux.clock import Clock
from pepewatchd.linux.process import Identity
from pepewatchd.protocol.chat import ApprovedJob, OutcomeKind
from pepewatchd.protocol.errors import Refusal
from pepewatchd.protocol.views import ApprovalAction, WatchView
from pepewatchd.store.ledger import Ledger
from pepewatchd.tasks import Tasks
from pepewatchd.watches import commands, events
from pepewatchd.watches.model import Job
from pepewatchd.watches.proposals import Approval, Edit, JobEdit, JobProposal, Proposal
from pepewatchd.watches.state import State
from pepewatchd.watches.views import check_view

MAX_OPEN = 32
PARTICIPLES = {
    "create": "created", "edit": "changed", "cancel": "cancelled", "pause": "paused",
    "check": "checked", "run": "run",
}  # fmt: skip
_ADMITTED = ("created", "edited")
_PERSONAL = ("terminal:", "telegram:")  # A web client would take any message for the fire.

log = logging.getLogger(__name__)


@dataclass(repr=False, eq=False)
class Approvals:
    _ledger: Ledger
    _config: LiveConfig
    _clock: Clock
    _admission: Admission
    _control: Control
    _views: Views
    _tasks: Tasks
    _new_key: Callable[[], str]
    _job_admission: Callable[[], JobAdmission]

    def __post_init__(self) -> None:
        self.changes = Changes()  # By the id of an approval.
        self.unresolved: dict[str, Approval] = {}  # It awaits its answer, or its check's result.
        self._open: dict[str, Approval] = {}
        self._expiries = Agenda(self._clock, self._expire)

    def start(self) -> None:
        self._ledger.subscribe(self._follow)
        self._follow([events.Proposed(each) for each in self._ledger.durable.approvals.values()])

    def open_approvals(self) -> list[Approval]:
        return list(self._open.values())

    async def ask(
        self,
        proposal: Proposal | JobProposal,
        action: ApprovalAction,
        conversation: str | None,
        *,
        from_chat: bool = True,
    ) -> Approval:
        """Open an approval, unless this conversation has the very same one open."""
        if action == "create" and isinstance(proposal, Proposal):
            self._admission.check_room(proposal)
        summary = summarise(proposal, action)
        if any(secret in summary for secret in self._config.current.secrets if len(secret) > 8):
            # The summary can hide nothing, and it goes to listings and to Telegram.
            raise Refusal("invalid", "The watch holds a secret of Pepewatch's own. Leave it out.")
        if isinstance(proposal, Proposal):
            proposal = await self._admission.prepare(proposal)
        now, patience = self._clock.now(), self._config.current.agent.approval_timeout
        approval = Approval(
            self._new_key(), conversation, proposal, now, now + patience, action, from_chat
        )
        for other in self._open.values():
            if _gist(other) == _gist(approval):
                return other
        await self._ledger.commit(partial(_opening, approval))
        log.info("Request %s waits for approval: %s", approval.id, _name(approval))
        return approval

    def stopping(self, key: str, action: ApprovalAction) -> Proposal | JobProposal:
        """Return the proposal to pause or cancel a watch."""
        watch = commands.unfinished(self._ledger.head, key, PARTICIPLES[action])
        if isinstance(watch, Job):
            return JobProposal(watch.spec, edits=JobEdit(key, watch.spec))
        return Proposal(watch.spec, edits=Edit(key, watch.spec))

    async def answer(self, approval_id: str, allow: bool, conversation: str | None) -> Resolution:
        """With `conversation`, only an approval that was made there can be answered."""
        if (approval := self._open.get(approval_id)) is None:
            raise _not_open(approval_id)
        if conversation not in (None, approval.conversation):
            raise Refusal(
                "forbidden", "That request was made in another conversation. Answer there."
            )
        if not allow:
            return await self._close(approval, "denied", f"Denied: {_not_done(approval)}")
        try:
            return await self._carry_out(approval)
        except Refusal as refusal:
            if refusal.code == "disk_full":  # It stays open, for another try.
                raise
            text = f"{_not_done(approval)} {refusal.message}"
            await self._close(approval, "failed", text)
            raise Refusal(refusal.code, text) from None

    async def resolution(self, approval_id: str) -> Resolution:
        """Wait until the approval has been answered and carried out, or has expired."""
        with self.changes.feed(approval_id) as feed:
            while approval_id in self.unresolved:
                await feed.take()
        if (found := outcomes.recall(self._ledger.durable, approval_id)) is None:
            raise Refusal("not_found", f"No request '{approval_id[:80]}' is known. Ask again.")
        return replace(found, kind="failed") if found.kind == "checking" else found

    async def first_check(self, approval: Approval, resolution: Resolution) -> WatchView | None:
        """Return a watch that was approved in chat, once it has been checked or will not be."""
        watch = resolution.watch(self._ledger.durable)
        # One that was not prepared goes on from earlier checks.
        is_prepared = isinstance(approval.proposal, Proposal) and approval.proposal.prepared
        if watch and is_prepared and approval.from_chat and resolution.kind in _ADMITTED:
            with suppress(Refusal):
                return await self._views.once_checked(watch.key)
        return None

    async def _carry_out(self, approval: Approval) -> Resolution:
        proposal, name = approval.proposal, _name(approval)
        if approval.from_chat:
            require_tool(self._config.current)
        if approval.action == "check":  # Closed before the check runs, so one yes runs it once.
            text = f"The daemon stopped during the check of '{name}', so its result is unknown."
            await self._ledger.commit(partial(self._closing, approval, "checking", text))
            return Resolution("checking", f"Checking '{name}' once.", None, self._clock.now())

        def stopping(state: State) -> list[events.Event]:
            assert proposal.edits is not None
            is_pause = approval.action == "pause"
            kind: OutcomeKind = "paused" if is_pause else "cancelled"
            text = f"{kind.capitalize()} the watch {name}."
            stop = commands.pause if is_pause else commands.cancel
            closing = self._closing(approval, kind, text, state, watch_id=name)
            return closing + stop(state, proposal.edits.key, self._clock.now())

        def admitting(proposal: Proposal, state: State) -> list[events.Event]:
            spec = self._admission.check_room(proposal, state)
            watch_id, notices = commands.watch_id(spec.description), proposal.notices
            done = f"{PARTICIPLES[approval.action].capitalize()} the watch {watch_id}."
            text = " ".join((done, f"It checks every {format_duration(spec.interval)}.", *notices))
            kind: OutcomeKind = "edited" if proposal.edits else "created"
            return self._closing(approval, kind, text, state, watch_id=watch_id, notices=notices)

        if approval.action in ("cancel", "pause"):
            await self._ledger.commit(stopping, essential=True)
        elif isinstance(proposal, JobProposal) and approval.action == "run":
            text, job = f"Approved the job {name}, which its client starts.", _approved(proposal)
            await self._ledger.commit(partial(self._closing, approval, "approved", text, job=job))
        elif isinstance(proposal, JobProposal):
            text = " ".join((f"Changed the job {name}.", *proposal.notices))
            closing = partial(self._closing, approval, "edited", text, watch_id=name)
            await self._job_admission().admit(proposal, along_with=closing)
        else:
            await self._admission.admit(proposal, along_with=partial(admitting, proposal))
        return await self.resolution(approval.id)

    async def _close(self, approval: Approval, kind: OutcomeKind, text: str) -> Resolution:
        await self._ledger.commit_when_room(partial(self._closing, approval, kind, text))
        return await self.resolution(approval.id)

    def _closing(
        self, approval: Approval, kind: OutcomeKind, text: str, state: State, **more: Any
    ) -> list[events.Event]:
        if approval.id not in state.approvals:
            raise _not_open(approval.id)
        resolution = Resolution(kind, text, approval.conversation, self._clock.now(), **more)
        return [events.Answered(approval.id), *outcomes.remembering(approval.id, resolution, state)]

    def _follow(self, committed: list[events.Event]) -> None:
        for event in committed:
            if isinstance(event, events.Proposed):
                self._opened(event.approval)
            elif isinstance(event, events.Answered):
                self._closed(self.unresolved[event.approval_id])

    def _opened(self, approval: Approval) -> None:
        self._open[approval.id] = self.unresolved[approval.id] = approval
        # Never longer than it was given at first, whatever has become of the date.
        left = approval.expires_at - max(self._clock.now(), approval.created_at)
        if left > 0:
            self._expiries.plan(approval.id, self._clock.uptime() + left)
        else:
            self._expire(approval.id)
        self.changes.touch(approval.id)

    def _expire(self, approval_id: str) -> None:
        approval = self._open.pop(approval_id)
        waited = format_duration(approval.expires_at - approval.created_at)
        text = f"Expired: with no answer in {waited}, {_not_done(approval)}"

        def decide(state: State) -> list[events.Event]:
            is_open = approval_id in state.approvals  # Or else an answer came just in time.
            return self._closing(approval, "expired", text, state) if is_open else []

        self._tasks.start(self._ledger.commit_when_room(decide))

    def _closed(self, approval: Approval) -> None:
        self._open.pop(approval.id, None)
        self._expiries.drop(approval.id)
        self.changes.touch(approval.id)
        resolution = outcomes.recall(self._ledger.durable, approval.id)
        assert resolution is not None
        if resolution.kind == "checking":
            self._tasks.start(self._check(approval))
        else:
            self._resolve(approval, resolution)
            self._tasks.start(self._report_first_error(approval, resolution))

    def _resolve(self, approval: Approval, resolution: Resolution) -> None:
        log.info("Request %s: %s", approval.id, resolution.text)
        del self.unresolved[approval.id]
        self.changes.touch(approval.id)

    async def _check(self, approval: Approval) -> None:
        assert isinstance(approval.proposal, Proposal)
        kind: OutcomeKind
        try:
            verdict, notices = await self._admission.rehearse(approval.proposal)
        except Refusal as refusal:
            kind, text, check = "failed", f"{_not_done(approval)} {refusal.message}", None
        else:
            kind, text = "checked", f"Checked '{_name(approval)}' once."
            check = check_view(verdict.check)
            check["notices"] = list(dict.fromkeys(notices))
            check["parts"] = self._views.parts(approval.proposal.spec, verdict.parts)
        resolution = Resolution(kind, text, approval.conversation, self._clock.now(), check=check)
        await self._ledger.commit_when_room(partial(outcomes.remembering, approval.id, resolution))
        self._resolve(approval, resolution)

    async def _report_first_error(self, approval: Approval, resolution: Resolution) -> None:
        """Through the outbox, since a slow check outlasts the turn, and a late yes has none."""
        targets = personal_targets(approval)
        watch = await self.first_check(approval, resolution) if targets else None
        if watch and (check := watch["last_check"]) and (error := check["error"]):
            text = f"⚠️ The first check of {watch['id']} was an error: {well_formed(error)}"
            with suppress(Refusal):
                await self._control.notify(f"{text}\nIt keeps trying.", targets)


def require_tool(config: Config) -> None:
    if "watch" not in config.agent.tools:
        raise Refusal(
            "not_configured",
            'The watch tool is off. Set tools = ["watch"] under [agent] in the configuration.',
        )


def _approved(proposal: JobProposal) -> ApprovedJob:
    """Only the process that asked will start it, which also makes one yes one run."""
    spec, asker = proposal.spec, Identity.parse(proposal.spec.process)
    if not (asker and asker.is_running()):
        raise Refusal("wrong_state", "The client that asked for it has ended.")
    return {
        "command": proposal.command or "",
        "description": None if proposal.is_unnamed else spec.description,
        "program": spec.program,
        "shell": spec.shell,
        "cwd": spec.cwd,
    }


def _gist(approval: Approval) -> object:
    """Return what makes two approvals the same. A log's end may have moved in between."""
    proposal = replace(approval.proposal, notices=())
    if isinstance(proposal, Proposal):
        proposal = replace(proposal, prepared=None)
    return approval.conversation, approval.action, approval.from_chat, proposal


def _opening(approval: Approval, state: State) -> list[events.Event]:
    if len(state.approvals) >= MAX_OPEN:
        raise Refusal(
            "busy", f"{MAX_OPEN} requests wait for an answer. See: pepectl approvals list"
        )
    return [events.Proposed(approval)]


def personal_targets(approval: Approval) -> tuple[str, ...]:
    return tuple(each for each in approval.proposal.spec.deliver if each.startswith(_PERSONAL))


def _not_open(approval_id: str) -> Refusal:
    return Refusal(
        "not_found",
        f"No request '{approval_id[:80]}' is open: it may have been answered, or have expired. "
        "See: pepectl approvals list",
    )


def _name(approval: Approval) -> str:
    return commands.watch_id(approval.proposal.spec.description)


def _not_done(approval: Approval) -> str:
    return f"'{_name(approval)}' was not {PARTICIPLES[approval.action]}."
