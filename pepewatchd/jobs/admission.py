"""The way in for jobs: `watch.run`, and the few things that an edit may change."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from pepewatchd.admission import variables
from pepewatchd.admission.request import (
    checked_message,
    read_description,
    refuse_renaming,
    without_secrets,
)
from pepewatchd.admission.service import Admission
from pepewatchd.catalog import OPTIONS, RULES
from pepewatchd.catalog.jobs import (
    EXPECT_EVERY,
    JOB_OPTIONS,
    JOB_SECTIONS,
    MIN_DURATION,
    NEEDS_NAME,
)
from pepewatchd.catalog.text import well_formed
from pepewatchd.channels.targets import Channels
from pepewatchd.config.live import LiveConfig
from pepewatchd.fields import Fields
from pepewatchd.jobs import expected
from pepewatchd.linux.clock import Clock
from pepewatchd.linux.process import read_ok_status
from pepewatchd.processes.environment import secrets_in
from pepewatchd.processes.script import default_shell
from pepewatchd.protocol.errors import Refusal
from pepewatchd.protocol.limits import DESCRIPTION_CHARACTERS, TARGETS_PER_WATCH
from pepewatchd.store.ledger import Decision, Ledger
from pepewatchd.watches import commands, events
from pepewatchd.watches.model import Job, JobSpec
from pepewatchd.watches.proposals import JobEdit, JobProposal
from pepewatchd.watches.state import State

_FLAGS = {option.name: option.flag for section in JOB_SECTIONS.values() for option in section}


@dataclass(repr=False, eq=False)
class JobAdmission:
    _ledger: Ledger
    _config: LiveConfig
    _clock: Clock
    _channels: Channels
    _watches: Admission
    _new_key: Callable[[], str]

    async def propose(
        self, fields: Fields, origin: str | None, process: str, *, has_run: bool = False
    ) -> JobProposal:
        """Check the arguments of `watch.run`. `process` is the command's supervisor.

        Only a usage error is refused, since the command would run anyway, and unwatched. Once it
        `has_run`, nothing is.
        """
        try:
            return await self._as_asked(fields, origin, process)
        except Refusal as refusal:
            if not has_run and refusal.code != "not_configured":
                raise
        return await self._what_works(fields, origin, process)

    async def _what_works(self, fields: Fields, origin: str | None, process: str) -> JobProposal:
        """Leave out, with a warning, each target and option that would be refused."""
        works: dict[str, Any] = {"program": "job"}
        warnings: list[str] = []
        mask = self._config.mask(variables.secrets_among(fields.raw("environment")))

        async def attempt(what: str, **options: Any) -> bool:
            try:
                await self._as_asked(Fields(works | options, "job", fields.now), None, process)
            except Refusal as refusal:
                warnings.append(mask(f"Left out {what}: {refusal.message}"))
                return False
            return True

        named = fields.raw("deliver") or ()
        usual = [origin] if origin else self._config.current.defaults.deliver
        targets = [each for each in named if await attempt("a target", deliver=[each])]
        if not targets or len(targets) < len(named):
            targets += [each for each in usual if await attempt("a target", deliver=[each])]
        works["deliver"] = targets[:TARGETS_PER_WATCH] or ["log"]
        for name in ("environment", "program", "approval", "cwd", "umask", *_FLAGS):
            value = None if name == "deliver" else fields.raw(name)
            if value is not None and await attempt(_FLAGS.get(name, name), **{name: value}):
                works[name] = value
        proposal = await self._as_asked(Fields(works, "job", fields.now), None, process)
        spec = replace(proposal.spec, warnings=tuple(warnings))
        return replace(proposal, spec=spec, notices=(*warnings, *proposal.notices))

    async def _as_asked(self, fields: Fields, origin: str | None, process: str) -> JobProposal:
        program = well_formed(fields.required("program"))[: DESCRIPTION_CHARACTERS - 10]
        name, ok_status = read_description(fields), fields.texts("ok_status")
        options = fields.options([EXPECT_EVERY, MIN_DURATION, RULES["fail_matches"]])
        if "expect_every" in options and name is None:
            raise Refusal("invalid", NEEDS_NAME)
        spec = JobSpec(
            name or (program if commands.watch_id(program) else "job"),
            program,
            process,
            detached=fields.flag("detached"),
            approval=fields.text("approval"),
            only_failure=fields.flag("only_failure"),
            ok_status=tuple(read_ok_status(ok_status)) if ok_status else (),
            deliver=(),
            shell=default_shell(),
            cwd=fields.os_text("cwd") or os.path.expanduser("~"),
            **options,
        )
        proposal = await self._with_options(spec, fields, origin)
        return replace(proposal, is_unnamed=name is None)

    async def propose_edit(self, job: Job, fields: Fields) -> JobProposal:
        """Check the arguments of `watch.edit`."""
        state = self._ledger.head
        commands.unfinished(state, job.key, "edited")
        if job.spec.is_expected:
            raise Refusal(
                "wrong_state",
                f"Each run sets '{job.id}' anew. Change the options of that pepectl run.",
            )
        refuse_renaming(fields)
        _refuse_a_watchs_options(fields)
        fields.raw("typed_in"), fields.raw("allow_duplicate")  # Clients send them with any edit.
        kept, _ = variables.kept_environment(state, job, fields, self._config.current)
        proposal = await self._with_options(job.spec, fields, None, kept)
        return replace(proposal, edits=JobEdit(job.key, job.spec))

    async def admit(
        self,
        proposal: JobProposal,
        *,
        chained: bool = False,
        along_with: Decision = lambda _: [],
        started_at: float | None = None,
        essential: bool = False,
    ) -> Job:
        """Return once it is on disk. A `chained` job comes from a --then."""
        edits, now = proposal.edits, started_at or self._clock.now()
        key = edits.key if edits else self._new_key()
        fires_from = now + self._config.current.limits.min_probe_interval if chained else None

        def decide(state: State) -> list[events.Event]:
            stored, storing = variables.storing(state, proposal.environment, self._new_key)
            first = along_with(state) + storing
            if edits:
                return [*first, _edited(state, edits, proposal.spec, stored, now)]
            if _job_of(state, proposal.spec.process):  # It was both asked for and left in a file.
                return []
            spec, renewed = expected.renewal(
                state, proposal.spec, now, self._new_key(), is_latest=started_at is None
            )
            # A command is never refused for its name. A chosen one passes on from an ended job.
            holder = state.named(commands.watch_id(spec.description))
            if holder and (holder.active or proposal.is_unnamed):
                spec = replace(spec, description=commands.with_number(state, spec.description))
            name = commands.watch_id(spec.description)
            job = Job(key, name, spec, now, stored, fires_from=fires_from)
            return [*first, *renewed, events.Added(job)]

        await self._ledger.commit(decide, essential=essential)
        state = self._ledger.durable
        return state.jobs.get(key) or _job_of(state, proposal.spec.process)[0]

    async def _with_options(
        self, spec: JobSpec, fields: Fields, origin: str | None, kept: bytes = b""
    ) -> JobProposal:
        config = self._config.current
        notices: list[str] = []
        given = fields.options(OPTIONS[name] for name in JOB_OPTIONS)
        if (umask := fields.integer("umask", 0, 0o777)) is not None:
            given["umask"] = umask
        environment = fields.raw("environment")
        known = {*spec.secrets, *secrets_in(kept), *variables.secrets_among(environment)}
        mask = config.mask.adding(known)
        name = without_secrets(spec.description, "description", mask, notices)
        given["description"] = name if commands.watch_id(name) else "job"
        if "message" in given:
            message = checked_message(given["message"], notices)
            given["message"] = without_secrets(message, "message", mask, notices)
        given["deliver"] = self._channels.choose(given.get("deliver", spec.deliver), origin)
        spec = replace(spec, **given)
        shown = [spec.then, spec.compose, spec.cwd, spec.fail_matches]
        spec = replace(spec, secrets=tuple(variables.held_in(shown, known)))
        fields.finish()
        await self._watches.verify(spec, [spec.then] if spec.then else [])
        if spec.then and not kept:
            kept = variables.packed_environment(environment, config, notices)
        return JobProposal(spec, kept if spec.then else b"", tuple(notices))


def _refuse_a_watchs_options(edit: Fields) -> None:
    """Refuse what a job cannot have, or can no longer change."""
    flags = {name: option.flag for name, option in (OPTIONS | RULES).items()}
    flags |= dict.fromkeys(("trigger", "parts", "settings"), "its condition")
    for name, flag in flags.items():
        if name not in JOB_OPTIONS and edit.raw(name) not in (None, {}):
            others = ", ".join(flags[each] for each in JOB_OPTIONS)
            raise Refusal(
                "invalid", f"This is a job, so {flag} cannot be set. These can: {others}."
            )


def _job_of(state: State, process: str) -> list[Job]:
    return [job for job in state.jobs.values() if job.spec.process == process]


def _edited(
    state: State, edits: JobEdit, spec: JobSpec, environment: str | None, now: float
) -> events.Edited:
    job = commands.unfinished(state, edits.key, "edited")
    if not isinstance(job, Job) or job.spec != edits.spec:
        raise Refusal("wrong_state", f"The job '{job.id}' has changed meanwhile. Try again.")
    edited = replace(job, spec=spec, environment=environment, history=())
    return events.Edited(job.key, edited, now, ", ".join(edits.changed_flags(spec)))
