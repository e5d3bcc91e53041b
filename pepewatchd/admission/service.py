"""The one way to make or change a watch.

`propose` reads a request, merges it into the stored one if there is one, and resolves it. It runs
none of the watch, so a person can be asked first. `admit` then saves the result.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace

from pepewatchd.admission import decisions, variables
from pepewatchd.admission.request import (
    blank,
    in_place_of,
    merge,
    read_description,
    read_request,
    refuse_renaming,
    renewed,
)
from pepewatchd.admission.resolve import minimum_interval, raised_interval, resolve
from pepewatchd.channels.targets import Channels
from pepewatchd.config.live import LiveConfig
from pepewatchd.fields import Fields
from pepewatchd.linux.clock import Clock
from pepewatchd.processes import environment
from pepewatchd.processes.runner import Runner
from pepewatchd.processes.syntax import check_syntax
from pepewatchd.protocol.errors import Refusal
from pepewatchd.store.ledger import Decision, Ledger
from pepewatchd.triggers.wiring import Triggers
from pepewatchd.watches import commands
from pepewatchd.watches.condition import Verdict
from pepewatchd.watches.events import Added, Event
from pepewatchd.watches.model import BaseSpec, Options, Request, Spec, Tracked, Watch
from pepewatchd.watches.proposals import Edit, Proposal
from pepewatchd.watches.state import State


@dataclass(frozen=True, slots=True)
class Admitted:
    watch: Watch
    created: bool
    notices: tuple[str, ...]
    changed: bool = True


@dataclass(repr=False, eq=False)
class Admission:
    _ledger: Ledger
    _config: LiveConfig
    _clock: Clock
    _runner: Runner
    _triggers: Triggers
    _channels: Channels
    _listening: Callable[[str], Awaitable[None]]
    _new_key: Callable[[], str]
    _replacing: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def propose(
        self, fields: Fields, origin: str | None = None, *, again: Tracked | None = None
    ) -> Proposal:
        """Check the arguments of an add, or an `again`. `origin` is the target if there is none."""
        if again is None:
            return await self._propose(blank(self._config.current), fields, origin)
        if not isinstance(again, Watch):
            raise Refusal(
                "wrong_state",
                f"'{again.id}' is a job, and its command is not stored, since it may hold secrets. "
                "Start it again with pepectl run.",
            )
        if again.active:
            raise Refusal(
                "wrong_state",
                f"The watch '{again.id}' is still {again.state}. "
                f"To change it: pepectl watch edit {again.id}",
            )
        return await self._propose(renewed(again.spec.request, self._clock.now()), fields, origin)

    async def propose_edit(self, watch: Watch, fields: Fields) -> Proposal:
        """Check the arguments of `watch.edit`."""
        state = self._ledger.head
        old = commands.active(state, watch.key, "edited").spec
        refuse_renaming(fields)
        kept, is_new = variables.kept_environment(state, watch, fields, self._config.current)
        proposal = await self._propose(old.request, fields, None, kept)
        spec = proposal.spec
        if is_new:  # Whatever an add said of its variables no longer holds.
            spec = replace(spec, typed=spec.typed | {"env": None})
        moved = is_new or (spec.cwd, spec.shell) != (old.cwd, old.shell)
        afresh = spec.condition != old.condition or (moved and spec.condition.runs_commands)
        restarts_budget = fields.raw("duration") is not None
        return replace(proposal, spec=spec, edits=Edit(watch.key, old, afresh, restarts_budget))

    async def add_or_replace(self, fields: Fields, origin: str | None, chained: bool) -> Admitted:
        """Add a watch, or make the active one of its name just this, or leave that alone."""
        if (description := read_description(fields)) is None:
            raise Refusal("invalid", "--replace finds the watch by its name. Give a DESCRIPTION.")
        mask = self._config.mask(variables.secrets_among(fields.raw("environment")))
        ledger, name = self._ledger, commands.watch_id(mask(description))  # As it is stored.
        async with self._replacing:  # Two runs of a script at once make one watch.
            old = ledger.head.named(name)
            if not (isinstance(old, Watch) and old.active):
                return await self.admit(await self.propose(fields, origin), chained=chained)
            had = ledger.head.environment_of(old)
            base = blank(self._config.current)
            proposal = await self._propose(base, fields, origin, replaces=old.spec.request)
            if edits := decisions.replacement(old, had, proposal):
                return await self.admit(replace(proposal, edits=edits))
            await ledger.commit(lambda _: [], essential=True)  # Its own add may be unsynced.
            return Admitted(old, False, (), changed=False)

    def check_room(self, proposal: Proposal, state: State | None = None) -> Spec:
        """Return the spec as `admit` would save it now, or raise the Refusal that it would."""
        if proposal.edits:
            return proposal.spec
        max_active = self._config.current.limits.max_active
        return decisions.check_room(state or self._ledger.head, proposal, max_active)

    async def prepare(self, proposal: Proposal) -> Proposal:
        """Take its starting places, such as the end of a log, unless that is done or not needed."""
        if proposal.prepared or (proposal.edits and not proposal.edits.afresh):
            return proposal
        checker = self._triggers.checker(proposal.spec, proposal.environment)
        try:
            parts, notices = await checker.prepare()
        finally:
            checker.disarm()
        return replace(proposal, prepared=parts, notices=proposal.notices + notices)

    async def admit(
        self,
        proposal: Proposal,
        *,
        if_absent: bool = False,
        chained: bool = False,
        along_with: Decision = lambda _: [],
    ) -> Admitted:
        """Return once the watch is on disk, and listening.

        `along_with` joins the same commit, or refuses it. A `chained` watch comes from a --then.
        """
        ledger, now = self._ledger, self._clock.now()
        same = decisions.existing(ledger.head, proposal) if if_absent else None
        if same:  # Before `prepare`, which may refuse what it took when that watch was added.
            await ledger.commit(lambda _: [], essential=True)  # Its own add may be unsynced.
            if saved := ledger.durable.watches.get(same.key):
                return _left_as_it_is(saved, proposal.spec)
        proposal = await self.prepare(proposal)
        key = proposal.edits.key if proposal.edits else self._new_key()
        minimum = minimum_interval(proposal.spec.condition, self._config.current)
        fires_from = now + minimum if chained else None

        def decide(state: State) -> list[Event]:
            nonlocal same
            if same := decisions.existing(state, proposal) if if_absent else None:
                return []
            stored, storing = variables.storing(state, proposal.environment, self._new_key)
            first = along_with(state) + storing
            if proposal.edits:
                return [*first, decisions.edit(state, proposal, stored, now)]
            watch = decisions.new_watch(state, key, self.check_room(proposal, state), proposal, now)
            return [*first, Added(replace(watch, environment=stored, fires_from=fires_from))]

        await ledger.commit(decide)
        if same:
            return _left_as_it_is(same, proposal.spec)
        watch = ledger.durable.watches[key]
        await self._listening(key)
        return Admitted(watch, not proposal.edits, proposal.notices)

    async def rehearse(self, proposal: Proposal) -> tuple[Verdict, tuple[str, ...]]:
        """Run one check and save nothing. Return its verdict with the notices."""
        checker = self._triggers.checker(proposal.spec, proposal.environment)
        try:
            parts, notices = await checker.prepare()
            verdict = await checker.check(parts, "request")
        finally:
            checker.disarm()
        return verdict, proposal.notices + notices

    async def verify(self, spec: BaseSpec, texts: list[str]) -> None:
        """Refuse a watch or job whose targets, --compose or commands (`texts`) cannot work."""
        await self._channels.verify(spec.deliver)
        if spec.compose:
            self._config.current.require_model("--compose")
        try:
            for command in texts:
                await check_syntax(self._runner, command, spec.shell)
        except Refusal as refusal:
            raise Refusal(refusal.code, self._config.mask(spec.secrets)(refusal.message)) from None

    async def _propose(
        self,
        old: Request,
        fields: Fields,
        origin: str | None,
        kept: bytes = b"",
        replaces: Request | None = None,
    ) -> Proposal:
        config = self._config.current
        notices: list[str] = []
        new = read_request(fields, old, config, self._triggers.normalize, notices)
        given, allow_duplicate = fields.raw("environment"), fields.flag("allow_duplicate")
        packed, left_out = kept, list[str]()
        if not (kept and _needs_environment(old)):  # What it has kept is at most its secrets.
            packed = variables.packed_environment(given, config, left_out)
            if kept:
                packed = environment.merged(kept, environment.variables_of(packed), ())
        request = merge(old, new)
        request = self._looked_up(in_place_of(replaces, request) if replaces else request, origin)
        request = variables.noting_secrets(request, packed, config, notices)
        spec = resolve(request, config)
        notices += raised_interval(new, spec)
        fields.finish()
        if spec.condition.model_calls:
            config.require_model("--ask")
        await self.verify(spec, spec.commands)
        if _needs_environment(request):
            notices += left_out
        else:
            reads_text = any("matches" in part.kind.rules for part in spec.condition.parts)
            packed = variables.only_secrets(packed) if reads_text else b""
        return Proposal(spec, packed, allow_duplicate, tuple(notices), request.description is None)

    def _looked_up(self, request: Request, origin: str | None) -> Request:
        """Add its targets to its context, and the key of the watch that a new --after names."""
        targets = self._channels.choose(request.values.get("deliver", ()), origin)
        found: Options = {"deliver": list(targets)}
        if "after" in request.options and "after" not in request.context:
            state = self._ledger.head
            followed = commands.followed(state, commands.find(state, request.options["after"]).key)
            found |= {"after": followed.id, "after_key": followed.key}
        return replace(request, context=request.context | found)


def _needs_environment(request: Request) -> bool:
    parts = request.condition.parts if request.condition else ()
    runs = request.options.get("then") or request.options.get("evidence")
    return bool(runs) or any(part.commands or part.kind.reads_environment for part in parts)


def _left_as_it_is(existing: Watch, asked: Spec) -> Admitted:
    flags = ", ".join(decisions.differences(existing.spec, asked))
    notices = (f"The existing watch differs in {flags}, and stays as it is.",) if flags else ()
    return Admitted(existing, False, notices, changed=False)
