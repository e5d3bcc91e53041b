"""`watch.*`"""

import asyncio
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pepewatchd.admission.service import Admission
from pepewatchd.api.call import Call
from pepewatchd.channels.terminal import EVERY_TERMINAL, TerminalChannel, owned_session, owner_of
from pepewatchd.config.live import LiveConfig
from pepewatchd.engine.changes import Changes
from pepewatchd.engine.control import Control, Verb
from pepewatchd.engine.scheduling.scheduler import Scheduler
from pepewatchd.engine.views import Views
from pepewatchd.linux.process import Identity, ancestors
from pepewatchd.protocol.errors import Refusal
from pepewatchd.protocol.views import STATE_FILTERS, CheckView, PruneView, WatchView
from pepewatchd.store.ledger import Ledger
from pepewatchd.watches import commands, events
from pepewatchd.watches.history import Entry
from pepewatchd.watches.model import Job, Tracked
from pepewatchd.watches.state import State
from pepewatchd.watches.views import check_view

if TYPE_CHECKING:
    from pepewatchd.jobs.engine import Jobs

_CHANGES_GAP_SECONDS = 0.1
_HISTORIES_PER_TURN = 100  # Then the loop may do something else.
_CONFIRM_SECONDS = 2  # For a waiter to confirm the last message, once it has the result.


@dataclass(repr=False, eq=False)
class WatchApi:
    _ledger: Ledger
    _config: LiveConfig
    _admission: Admission
    _control: Control
    _scheduler: Scheduler
    _changes: Changes
    _terminal: TerminalChannel
    _views: Views
    _jobs: Callable[[], "Jobs"]

    async def add(self, call: Call, old: Tracked | None = None) -> WatchView:
        if_absent, origin = call.args.flag("if_absent"), call.args.text("origin")
        if call.args.flag("wait"):
            origin = _waiter(call)
        if old is None and call.args.flag("replace"):
            if if_absent:
                raise Refusal("invalid", "Give 'if_absent' or 'replace', not both.")
            done = await self._admission.add_or_replace(call.args, origin, _is_chained(call))
            view = self._admitted(done.watch, done.created, done.notices)
            return {**view, "changed": done.changed}
        proposal = await self._admission.propose(call.args, origin, again=old)
        added = await self._admission.admit(
            proposal, if_absent=if_absent, chained=_is_chained(call)
        )
        return self._admitted(added.watch, added.created, added.notices)

    async def run(self, call: Call) -> dict[str, object]:
        process, origin = Identity.of(call.peer_pid), call.args.text("origin")
        if process is None or str(process) != call.args.text("process"):
            raise Refusal("failed", "The daemon cannot see this process. Is it in a container?")
        wants_secrets = call.args.flag("secrets")  # To mask the output before it is on disk.
        admission = self._jobs().admission
        proposal = await admission.propose(call.args, origin, str(process))
        job = await admission.admit(proposal, chained=_is_chained(call))
        ours = {"secrets": self._config.current.secrets} if wants_secrets else {}
        return {**self._admitted(job, True, proposal.notices), **ours}

    async def collect(self, call: Call) -> None:
        call.args.finish()
        self._jobs().collect()

    async def output(self, call: Call) -> None:
        offset, follow = call.args.integer("offset", 0) or 0, call.args.flag("follow")
        tail = call.args.integer("tail", 0)
        watch = self._named(call, self._ledger.durable)
        if not (isinstance(watch, Job) and watch.spec.detached):
            raise Refusal(
                "wrong_state",
                f"Only a job of 'pepectl run --detach' keeps its output, and '{watch.id}' is none. "
                f"For its last result: pepectl watch show {watch.id}",
            )
        pieces = self._jobs().supervisors.output(watch.spec, offset, tail=tail, follow=follow)
        async for piece in pieces:
            await call.emit(piece)

    async def pause(self, call: Call) -> WatchView:
        return await self._change("pause", call)

    async def resume(self, call: Call) -> WatchView:
        return await self._change("resume", call)

    async def cancel(self, call: Call) -> WatchView:
        if not call.args.flag("kill"):
            return await self._change("cancel", call)
        watch = self._find(call, self._ledger.head)
        if not isinstance(watch, Job):
            raise Refusal(
                "wrong_state",
                f"'{watch.id}' is no job of pepectl run, so it has nothing to kill. "
                "Leave out --kill.",
            )
        cancelled = await self._change("cancel", call)
        await self._jobs().supervisors.kill(watch.spec)
        return cancelled

    async def again(self, call: Call) -> WatchView:
        return await self.add(call, self._find(call, self._ledger.head))

    async def edit(self, call: Call) -> WatchView:
        watch = self._find(call, self._ledger.head)
        if isinstance(watch, Job):
            admission = self._jobs().admission
            change = await admission.propose_edit(watch, call.args)
            return self._admitted(await admission.admit(change), False, change.notices)
        admitted = await self._admission.admit(await self._admission.propose_edit(watch, call.args))
        return self._admitted(admitted.watch, False, admitted.notices)

    async def history(self, call: Call) -> None:
        """A key names one watch. An id also covers the earlier watches that had it."""
        args, state = call.args, self._ledger.durable
        since, failed, last = args.since("since"), args.flag("failed"), args.integer("last")
        watches = list(state.tracked.values())
        if args.text("key") is not None:
            watches = [self._find(call, state)]
        elif (name := args.text("id")) is not None:
            wanted = commands.watch_id(self._config.hide_secrets(name)[:1000])
            watches = [each for each in watches if each.id == wanted] or [self._find(call, state)]
        args.finish()
        found: list[tuple[Tracked, Entry]] = []
        for count, watch in enumerate(watches, 1):
            found += (
                (watch, entry)
                for entry in self._views.history(watch)
                if entry.at >= since and (entry.went_wrong or not failed)
            )
            if count % _HISTORIES_PER_TURN == 0:
                await asyncio.sleep(0)
        if len(watches) > 1:
            found.sort(key=lambda each: each[1].at)
        for watch, entry in found[-(last or 0) :]:
            await call.emit(self._views.entry(watch, entry))

    async def dry_run(self, call: Call) -> CheckView:
        args, state = call.args, self._ledger.head
        if key := args.text("edit"):
            if isinstance(watch := commands.get(state, key), Job):
                notices = (await self._jobs().admission.propose_edit(watch, args)).notices
                check, parts = await self._jobs().look(watch), self._views.watch(watch)["parts"]
                return {**check_view(check), "notices": list(notices), "parts": parts}
            proposal = await self._admission.propose_edit(watch, args)
        else:
            old = commands.get(state, key) if (key := args.text("again")) else None
            proposal = await self._admission.propose(args, args.text("origin"), again=old)
        verdict, notices = await self._admission.rehearse(proposal)
        parts = self._views.parts(proposal.spec, verdict.parts)
        return {**check_view(verdict.check), "notices": list(notices), "parts": parts}

    async def list_(self, call: Call) -> None:
        wanted = call.args.texts("states")
        call.args.finish()
        if unknown := [name for name in wanted if name not in STATE_FILTERS]:
            known = ", ".join(STATE_FILTERS)
            raise Refusal("invalid", f"There is no state '{unknown[0][:80]}': {known}.")
        state = self._ledger.durable
        for key in list(state.key_by_id.values()):
            if (watch := state.tracked.get(key)) and (
                not wanted
                or watch.state in wanted
                or (watch.active and "active" in wanted)
                or ("held" in wanted and state.is_held(key))
            ):
                await call.emit(self._views.watch(watch))

    async def ids(self, call: Call) -> None:
        """Cheap enough for tab completion among thousands."""
        call.args.finish()
        for watch in self._ledger.durable.listed():
            await call.emit([watch.id, watch.state])

    async def show(self, call: Call) -> WatchView:
        return self._views.watch(self._named(call, self._ledger.durable))

    async def check(self, call: Call) -> CheckView:
        watch = self._named(call, self._ledger.durable)
        if isinstance(watch, Job):
            result = await self._jobs().look(watch)
        else:
            result = await self._scheduler.check_now(watch.key)
        watch = self._ledger.durable.tracked.get(watch.key, watch)
        return {**check_view(result), "id": watch.id, "state": watch.state}

    async def wait(self, call: Call) -> WatchView:
        """Items are the messages for this process, and for an earlier waiter that has gone."""
        until_checked, fires = call.args.flag("until_checked"), call.args.integer("fires", 0)
        watch = self._named(call, self._ledger.durable)
        fires = watch.fires if fires is None else fires
        if until_checked:
            return await self._views.once_checked(watch.key)
        loop = asyncio.get_running_loop()
        targets, over = {_waiter(call)} - {EVERY_TERMINAL}, loop.create_future()
        for target in watch.spec.deliver:
            session = target.removeprefix("terminal:")
            if (
                session.startswith("wait.")
                and (owner := owner_of(session))
                and not owner.is_running()
            ):
                self._terminal.wait_for_reader(session, over)
                targets |= {target, EVERY_TERMINAL}
        try:
            return await self._follow(call, watch.key, targets, fires)
        finally:
            loop.call_later(_CONFIRM_SECONDS, over.set_result, None)

    async def _follow(self, call: Call, key: str, targets: set[str], fires: int) -> WatchView:
        state = self._ledger.durable
        sent: set[tuple[str, str]] = set()
        with self._changes.feed(key) as feed:
            while True:
                watch = commands.get(state, key)
                view, held = self._views.watch(watch), state.held_for(key)
                for each in held:
                    for target in targets:
                        is_new = (each.id, target) not in sent
                        if is_new and each.delivery(target) and not each.composing:
                            sent.add((each.id, target))
                            await call.emit(self._views.notification(each) | {"target": target})
                is_over = not watch.active or watch.fires > fires
                if is_over and not any(each.composing for each in held):
                    return view
                await feed.take()

    async def changes(self, call: Call) -> None:
        """Every watch, then `{"ready": true}`, then each watch that changes or goes."""
        state = self._ledger.durable
        call.args.finish()
        with self._changes.feed() as feed:
            for key in list(state.key_by_id.values()):
                if watch := state.tracked.get(key):
                    await call.emit({"watch": self._views.watch(watch)})
            await call.emit({"ready": True})
            while True:
                for key in await feed.take():
                    watch = state.tracked.get(key)
                    if watch and state.key_by_id.get(watch.id) == key:
                        await call.emit({"watch": self._views.watch(watch)})
                    else:
                        await call.emit({"gone": key})
                await asyncio.sleep(_CHANGES_GAP_SECONDS)

    async def prune(self, call: Call) -> PruneView:
        call.args.finish()
        forgotten = await self._ledger.commit(
            lambda state: [events.Forgotten(watch.key) for watch in commands.forgettable(state)]
        )
        return {"pruned": len(forgotten), "kept": len(self._ledger.durable.finished)}

    async def _change(self, verb: Verb, call: Call) -> WatchView:
        watch = self._named(call, self._ledger.head)
        await self._control.change(verb, watch.key)
        await self._scheduler.listening(watch.key)
        return self._views.watch(commands.get(self._ledger.durable, watch.key))

    def _admitted(self, watch: Tracked, created: bool, notices: tuple[str, ...]) -> WatchView:
        view = self._views.watch(self._ledger.durable.tracked.get(watch.key, watch))
        return {**view, "created": created, "notices": list(notices)}

    def _named(self, call: Call, state: State) -> Tracked:
        """Return the watch of an operation that takes nothing else."""
        watch = self._find(call, state)
        call.args.finish()
        return watch

    def _find(self, call: Call, state: State) -> Tracked:
        key, name = call.args.text("key"), call.args.text("id")
        if key is not None:
            return commands.get(state, key)
        if name is None:
            raise Refusal("invalid", "Name the watch by its 'id' or its 'key'.")
        return commands.find(state, self._config.hide_secrets(name))


def _is_chained(call: Call) -> bool:
    return os.getpid() in ancestors(call.peer_pid)  # We adopt what our commands leave.


def _waiter(call: Call) -> str:
    owner = Identity.of(call.peer_pid)
    return f"terminal:{owned_session('wait', owner)}" if owner else "terminal"
