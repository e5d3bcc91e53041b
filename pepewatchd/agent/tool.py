"""The `watch` tool, for the length of one turn.

Its results hold no output of any check, nor errors, which quote output: this model has a tool.
"""

import asyncio
import os
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from pepewatchd import paths, threads
from pepewatchd.admission.decisions import differences
from pepewatchd.admission.service import Admission
from pepewatchd.agent.approvals import PARTICIPLES, Approvals, personal_targets, require_tool
from pepewatchd.agent.arguments import read_arguments, watch_request
from pepewatchd.agent.asking import Asking
from pepewatchd.agent.look import look
from pepewatchd.agent.outcomes import Resolution
from pepewatchd.agent.reports import Reports
from pepewatchd.agent.summary import summarise
from pepewatchd.catalog.arguments import Arguments, in_argument_names
from pepewatchd.catalog.durations import format_duration
from pepewatchd.catalog.presenter import results
from pepewatchd.catalog.text import visible
from pepewatchd.config.live import LiveConfig
from pepewatchd.engine.changes import Feed
from pepewatchd.engine.control import DONE, Control
from pepewatchd.fields import Fields
from pepewatchd.jobs.admission import JobAdmission
from pepewatchd.linux.clock import Clock
from pepewatchd.llm.replies import ToolCall
from pepewatchd.protocol.chat import PermissionEvent
from pepewatchd.protocol.errors import Refusal
from pepewatchd.protocol.views import ApprovalAction
from pepewatchd.store.ledger import Ledger
from pepewatchd.watches import commands
from pepewatchd.watches.model import BaseSpec, Job, Tracked
from pepewatchd.watches.proposals import Approval, JobProposal, Proposal

_FIRST_CHECK_SECONDS = 2  # How long the reply waits, so that the model can speak of it.
_LOOK_SECONDS = 5
_LONGEST_PATH = 4096


@dataclass(repr=False, eq=False)
class WatchTool:
    _ledger: Ledger
    _config: LiveConfig
    _clock: Clock
    _admission: Admission
    _control: Control
    _approvals: Approvals
    reports: Reports
    _asking: Asking
    _job_admission: JobAdmission

    def __post_init__(self) -> None:
        self.to_explain: list[Tracked] = []  # For a call that has no tools.
        self.left_open = False  # An approval has no answer yet, so the model has nothing to add.
        self.last_error: str | None = None  # Unless a later call went well.
        self.is_stuck = False  # It made a refused call again, as it then will every time.
        self._last_refused: str | None = None
        self._is_patient = self._asking.wait_for_approval
        self._feed: Feed | None = None  # Of the approval that it waits for.
        self._refused: list[tuple[ApprovalAction, BaseSpec]] = []

    def stop_waiting(self) -> None:
        """The user has more to say. A request stays open, but holds up the conversation no more."""
        self._is_patient = False
        if self._feed:
            self._feed.add("")

    async def run(self, call: ToolCall) -> str:
        """Return the result for the model. A mistake is a result too."""
        try:
            result = await self._run(call)
        except Refusal as refusal:
            self.last_error = self._config.hide_secrets(refusal.message)
            self.is_stuck, self._last_refused = call.arguments == self._last_refused, call.arguments
            return f"Error: {in_argument_names(self.last_error)}"
        self.is_stuck, self._last_refused = False, None
        return self._config.hide_secrets(result)

    async def _run(self, call: ToolCall) -> str:
        require_tool(self._config.current)
        if call.name != "watch":
            raise Refusal("invalid", f"There is no tool '{call.name}'. The only one is watch.")
        arguments = read_arguments(call.arguments)
        if arguments["action"] == "list":
            return self.reports.listing()
        if arguments["action"] == "look":
            return await self._look(arguments)
        if arguments["action"] in ("show", "explain"):
            return self._show(arguments)
        act = {"create": self._create, "edit": self._edit}.get(arguments["action"], self._change)
        result = await act(arguments)
        self.last_error = None
        return result

    def _show(self, arguments: Arguments) -> str:
        watch = self.reports.find(_name(arguments))
        details = self.reports.details(watch)
        if arguments["action"] == "show":
            return details
        if self._asking.conversation is None:  # Its client would send the output back as history.
            return f"{details}\nIts output cannot be shown here. See: pepectl watch show {watch.id}"
        self.to_explain.append(watch)
        return details

    async def _look(self, arguments: Arguments) -> str:
        asking, subject = self._asking, arguments.get("subject", "").strip()
        if asking.public:
            raise Refusal("forbidden", "This machine's names are not told in a group.")
        if not subject or "\0" in subject or len(subject) > _LONGEST_PATH:
            raise Refusal("invalid", "look needs a subject: a path, or a word to search for.")
        search_path = (asking.environment or {}).get("PATH", paths.PLAIN_PATH)
        work = partial(look, subject, asking.cwd or os.path.expanduser("~"), search_path)
        try:
            async with asyncio.timeout(_LOOK_SECONDS):
                return await threads.in_turn(("look", subject), work)
        except TimeoutError:
            raise Refusal("failed", "The file system does not answer.") from None

    async def _create(self, arguments: Arguments) -> str:
        asking = self._asking
        place = {"cwd": asking.cwd, "environment": asking.environment, "umask": asking.umask}
        fields = Fields(place | watch_request(arguments), "watch", self._clock.now())
        proposal = await self._admission.propose(fields, asking.target)
        return await self._ask(proposal, "create")

    async def _edit(self, arguments: Arguments) -> str:
        watch = self.reports.find(_name(arguments))
        kind = "job" if isinstance(watch, Job) else watch.spec.condition.parts[0].kind.name
        change = watch_request(arguments, kind)
        fields = Fields(change | {"typed_in": self._asking.cwd}, "watch", self._clock.now())
        proposal: Proposal | JobProposal
        if isinstance(watch, Job):
            proposal = await self._job_admission.propose_edit(watch, fields)
            differs = proposal.spec != watch.spec
        else:
            proposal = await self._admission.propose_edit(watch, fields)
            differs = bool(differences(watch.spec, proposal.spec))
        if not differs:
            raise Refusal("invalid", f"That changes nothing in '{watch.id}'. Give what is new.")
        return await self._ask(proposal, "edit")

    async def _change(self, arguments: Arguments) -> str:
        action, watch = arguments["action"], commands.find(self._ledger.head, _name(arguments))
        if action != "resume":  # A name that `look` gave could be an order to silence a watch.
            return await self._ask(self._approvals.stopping(watch.key, action), action)
        await self._control.change(action, watch.key)
        await self._asking.tell(text := f"{DONE[action]} the watch {watch.id}.")
        return text

    async def _ask(self, proposal: Proposal | JobProposal, action: ApprovalAction) -> str:
        if (action, proposal.spec) in self._refused:
            return "The user has already refused this. Do not propose it again."
        approval = await self._approvals.ask(proposal, action, self._asking.conversation)
        summary = summarise(proposal, action)
        event: PermissionEvent = {"event": "permission", "id": approval.id, "summary": summary}
        if action != "create":
            event["action"] = action
        await self._asking.emit(event)
        return await self._await_answer(approval)

    async def _await_answer(self, approval: Approval) -> str:
        approvals = self._approvals
        with approvals.changes.feed(approval.id) as self._feed:
            while approval.id in approvals.unresolved and self._is_patient:
                await self._feed.take()
        if approval.id in approvals.unresolved:
            self.left_open = True
            left = format_duration(approval.expires_at - self._clock.now())
            done = PARTICIPLES[approval.action]
            await self._asking.tell(
                f"No watch is {done} until you approve it, within {left}: "
                f"pepectl approvals approve {approval.id}"
            )
            return f"Not {done} yet: it waits for the user's approval."
        resolution = await approvals.resolution(approval.id)
        await self._asking.tell(text := resolution.text)
        if resolution.kind in ("denied", "expired"):
            self._refused.append((approval.action, approval.proposal.spec))
            return f"{text} The user did not approve it. Do not propose it again."
        return in_argument_names(text) + await self._tell_first_check(approval, resolution)

    async def _tell_first_check(self, approval: Approval, resolution: Resolution) -> str:
        """Tell the user its result, if that comes soon. Return what the model may know of it."""
        watch = None
        with suppress(TimeoutError):
            async with asyncio.timeout(_FIRST_CHECK_SECONDS):
                watch = await self._approvals.first_check(approval, resolution)
        if not (watch and (check := watch["last_check"])):
            return ""
        word = results.answer(check)
        if not (check["error"] and personal_targets(approval)):  # Those are sent an error.
            # A client that keeps the history would send output back to the model.
            found = results.of_watch(watch).text if self._asking.conversation else word
            await self._asking.tell(f"First check: {visible(found).rstrip('.')}.")
        return f" The result of its first check, which the user was shown: {word}."


def _name(arguments: Arguments) -> str:
    name: str | None = (
        arguments.get("id") or arguments.get("description") or arguments.get("subject")
    )
    if name is None:
        action = arguments["action"]
        raise Refusal("invalid", f"{action} needs the watch's id. The action list gives it.")
    return name
