"""`approvals.*`"""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace

from pepewatchd.admission.service import Admission
from pepewatchd.agent.approvals import Approvals
from pepewatchd.agent.outcomes import Resolution
from pepewatchd.agent.summary import approval_view
from pepewatchd.api.call import Call
from pepewatchd.api.chat import read_conversation
from pepewatchd.engine.views import Views
from pepewatchd.fields import Fields
from pepewatchd.jobs.engine import Jobs
from pepewatchd.linux.process import Identity
from pepewatchd.protocol.chat import OutcomeView
from pepewatchd.protocol.errors import Refusal
from pepewatchd.protocol.limits import FRAME_BYTES
from pepewatchd.protocol.views import AnswerView, ApprovalAction, ApprovalView, WatchView
from pepewatchd.store.ledger import Ledger
from pepewatchd.watches.condition import program_of
from pepewatchd.watches.proposals import JobProposal, Proposal


@dataclass(repr=False, eq=False)
class ApprovalApi:
    _ledger: Ledger
    _admission: Admission
    _approvals: Approvals
    _views: Views
    _jobs: Callable[[], Jobs]

    async def ask(self, call: Call) -> ApprovalView:
        args, conversation = call.args, read_conversation(call.args)
        action: ApprovalAction
        proposal: Proposal | JobProposal
        match args.text("action"):
            case None:
                action = "check" if args.flag("check") else "create"
                proposal = await self._admission.propose(args, args.text("origin"))
            case "run":
                action, proposal = "run", await self._job(call)
            case "cancel" | "pause" as verb:
                action = "pause" if verb == "pause" else "cancel"
                proposal = self._approvals.stopping(args.required("key"), action)
                args.finish()
            case _:
                raise Refusal("invalid", "'action' must be run, cancel or pause.")
        approval = await self._approvals.ask(proposal, action, conversation, from_chat=False)
        return approval_view(approval)

    async def attend(self, call: Call) -> None:
        """Until this is cancelled, the ending of that request's job is the caller's to tell."""
        approval_id, attended = call.args.required("id"), self._jobs().attended
        call.args.finish()
        attended.append(approval_id)
        try:
            await asyncio.Event().wait()
        finally:
            attended.remove(approval_id)

    async def wait(self, call: Call) -> OutcomeView:
        approval_id, timeout = call.args.required("id"), call.args.duration("timeout")
        call.args.finish()
        view: OutcomeView = {
            "id": approval_id, "outcome": "open", "text": "", "watch": None, "check": None,
            "job": None, "notices": [],
        }  # fmt: skip
        try:
            async with asyncio.timeout(timeout):
                resolution = await self._approvals.resolution(approval_id)
        except TimeoutError:
            if approval_id not in self._ledger.durable.approvals:
                return view | {"outcome": "checking", "text": "It is approved, and under way."}
            return view | {"text": f"It awaits an answer: pepectl approvals approve {approval_id}"}
        view["outcome"], view["text"] = resolution.kind, resolution.text
        view["watch"], view["check"] = self._watch(resolution), resolution.check
        view["job"], view["notices"] = resolution.job, list(resolution.notices)
        return view

    async def list_(self, call: Call) -> None:
        call.args.finish()
        for approval in self._approvals.open_approvals():
            await call.emit(approval_view(approval))

    async def answer(self, call: Call) -> AnswerView:
        args = call.args
        approval_id, conversation = args.required("id"), args.text("conversation")
        if args.raw("allow") is None:
            raise Refusal("invalid", "'approvals.answer' needs 'allow': true or false.")
        allow = args.flag("allow")
        args.finish()
        resolution = await self._approvals.answer(approval_id, allow, conversation)
        watch = self._watch(resolution)
        return {"id": approval_id, "allowed": allow, "watch": watch, "text": resolution.text}

    async def changes(self, call: Call) -> None:
        """Each item has the open approvals, oldest first, as far as they fit one frame."""
        call.args.finish()
        approvals = self._approvals
        with approvals.changes.feed() as feed:
            while True:
                views, room = [], FRAME_BYTES * 3 // 4
                for approval in approvals.open_approvals():
                    view = approval_view(approval)
                    if (size := len(view["summary"].encode())) <= room:
                        views.append(view)
                        room -= size
                await call.emit({"approvals": views})
                await feed.take()

    async def _job(self, call: Call) -> JobProposal:
        command, asker = call.args.required("command", "The command"), Identity.of(call.peer_pid)
        if asker is None:
            raise Refusal("failed", "The daemon cannot see this process. Is it in a container?")
        given = {name: call.args.raw(name) for name in ("description", "cwd")}
        call.args.finish()
        fields = Fields(given | {"program": program_of(command) or "job"}, "approvals.ask")
        proposal = await self._jobs().admission.propose(fields, None, str(asker))
        return replace(proposal, command=command)

    def _watch(self, resolution: Resolution) -> WatchView | None:
        watch = resolution.watch(self._ledger.durable)
        return self._views.watch(watch) if watch else None
