"""What a proposal does to the state: the events of an add or an edit, or a Refusal. All pure."""

from dataclasses import replace

from pepewatchd.catalog import OPTIONS
from pepewatchd.processes.environment import unpack
from pepewatchd.protocol.errors import Refusal
from pepewatchd.watches import commands, events
from pepewatchd.watches.condition import PartProgress
from pepewatchd.watches.model import Progress, Recurrence, Spec, Watch
from pepewatchd.watches.proposals import Edit, Proposal
from pepewatchd.watches.state import State

_BUDGETS = ("duration", "max_checks")


def existing(state: State, proposal: Proposal) -> Watch | None:
    """Return the active watch that --if-absent takes for this one.

    A page that is read as source counts too, since an upgrade gives --raw to stored watches.
    """
    spec = proposal.spec
    as_source = tuple(
        replace(part, trigger=part.trigger | {"raw": True}) if part.kind.name == "url" else part
        for part in spec.condition.parts
    )
    raw = replace(spec, condition=replace(spec.condition, parts=as_source))
    name = commands.watch_id(spec.description)
    twins = (*state.duplicates(spec), *state.duplicates(raw))
    return next((each for each in twins if proposal.is_unnamed or each.id == name), None)


def replacement(old: Watch, variables: bytes, proposal: Proposal) -> Edit | None:
    """Return the edit that --replace makes, or None if the watch was asked for in these words.

    What was only inherited or looked up makes no difference: the other variables, the origin.
    """
    before, spec = old.spec, proposal.spec
    had, has = unpack(variables), unpack(proposal.environment)
    names = [name.encode() for name in spec.typed.get("env", ())]
    same_variables = all(had.get(name) == has.get(name) for name in names) and all(
        before.typed.get(name, ()) == spec.typed.get(name, ()) for name in ("env", "clean_env")
    )
    asked = [(each.description, each.condition, each.options) for each in (before, spec)]
    if same_variables and asked[0] == asked[1]:
        return None
    moved = not same_variables or (spec.cwd, spec.shell) != (before.cwd, before.shell)
    afresh = spec.condition != before.condition or (moved and spec.condition.runs_commands)
    new_budget = any(spec.options.get(each) != before.options.get(each) for each in _BUDGETS)
    return Edit(old.key, before, afresh, new_budget)


def check_room(state: State, proposal: Proposal, max_active: int) -> Spec:
    """Return a new watch's spec as it would be saved, unless it is taken or one too many.

    A name that the user chose passes from a finished watch to the new one, so that a script's
    `--after NAME` means today's. One that was made up gets a number.
    """
    spec = proposal.spec
    if proposal.is_unnamed and state.named(commands.watch_id(spec.description)):
        spec = replace(spec, description=commands.with_number(state, spec.description))
    holder = state.named(commands.watch_id(spec.description))
    if holder and holder.active:
        where = f", in {holder.spec.cwd}" if holder.spec.cwd != spec.cwd else ""
        raise Refusal(
            "id_taken",
            f"The watch '{holder.id}' already exists and is {holder.state}{where}. "
            f"Choose another description, or: pepectl watch cancel {holder.id}",
        )
    _refuse_duplicate(state, proposal)
    if state.active_watch_count >= max_active:
        raise Refusal(
            "too_many_watches",
            f"The limit of {max_active} active watches is reached. "
            "Cancel one, or raise max_active under [limits] in the configuration.",
        )
    return spec


def new_watch(state: State, key: str, spec: Spec, proposal: Proposal, now: float) -> Watch:
    """`spec` is what `check_room` made of the proposal."""
    return Watch(
        key,
        commands.watch_id(spec.description),
        spec,
        now,
        progress=Progress(proposal.prepared or ()),
        waiting=bool(spec.start_at or spec.after),
        after_outcome=commands.followed(state, spec.after_key).outcome if spec.after_key else None,
    )


def edit(state: State, proposal: Proposal, environment: str | None, now: float) -> events.Edited:
    """`environment` is the key of the proposal's. With `prepared` it starts afresh."""
    assert proposal.edits is not None
    key, before = proposal.edits.key, proposal.edits.spec
    watch, spec = commands.active(state, key, "edited"), proposal.spec
    if watch.spec != before:
        raise Refusal("wrong_state", f"The watch '{watch.id}' has changed meanwhile. Try again.")
    if spec.identity != before.identity:
        _refuse_duplicate(state, proposal)
    if proposal.prepared:
        progress = _afresh(watch, spec, proposal.prepared)
    elif proposal.edits.restarts_budget:
        progress = replace(watch.progress, checks=0, spent_at=None)
    else:
        progress = carried_over(watch.progress, before, spec)
    edited = replace(watch, spec=spec, environment=environment, progress=progress, history=())
    if not (spec.alert and spec.repeat):
        edited = replace(edited, incident_since=None)
    if spec.start_at and spec.start_at != before.start_at:
        edited = replace(edited, waiting=True)
    if before.after and not spec.after:
        edited = replace(edited, after_outcome=None)
    if spec.after_key and spec.after_key != before.after_key:
        outcome = commands.followed(state, spec.after_key, key).outcome
        edited = replace(edited, waiting=True, after_outcome=outcome)
    changed = ", ".join(differences(before, spec))
    return events.Edited(key, edited, now, changed, bool(proposal.prepared))


def carried_over(progress: Progress, before: Spec, spec: Spec) -> Progress:
    """Return what is spent of the new budget. Any but a count that was named is one of time."""
    checks, spent_at = progress.checks, progress.spent_at
    if spec.max_checks is None or not checks:
        return progress
    follows_interval = "max_checks" not in spec.options and spec.max_checks != before.max_checks
    if follows_interval or (spec.duration is not None and spec.interval != before.interval):
        # As if it had had this interval since its first check, so that it ends when it would have.
        gaps, rest = divmod((checks - 1) * before.interval, spec.interval)
        checks = min(int(gaps) + 1, spec.max_checks - 1)
        return replace(progress, checks=checks, spent_at=spent_at and spent_at - rest)
    if checks >= spec.max_checks:
        raise Refusal(
            "invalid",
            f"The watch has had {checks:,} checks already. Give a higher --max-checks, "
            "or --for, which counts from now.",
        )
    return progress


def differences(one: Spec, other: Spec) -> list[str]:
    """Name what differs: the condition, and the flags of options."""
    names = [name for name in OPTIONS if getattr(one, name) != getattr(other, name)]
    if {"interval", "duration", "until"} & set(names):  # The count of checks follows from these.
        names = [name for name in names if name != "max_checks"]
    flags = [OPTIONS[name].flag for name in names]
    return flags if one.condition == other.condition else ["the condition", *flags]


def _afresh(watch: Watch, spec: Spec, parts: tuple[PartProgress, ...]) -> Progress:
    """Forget what the watch has learned, but not what it has cost."""
    old = watch.progress
    if spec.condition == watch.spec.condition:  # Only where its commands run has changed.
        each = zip(spec.condition.parts, parts, old.parts, strict=True)
        parts = tuple(new if part.commands else kept for part, new, kept in each)
    untold = Recurrence(untold=old.recurrence.untold)  # That has happened, and is still told.
    return Progress(parts, model_calls=old.model_calls, tokens=old.tokens, recurrence=untold)


def _refuse_duplicate(state: State, proposal: Proposal) -> None:
    if not proposal.allow_duplicate and (twins := state.duplicates(proposal.spec)):
        raise Refusal(
            "duplicate",
            f"The watch '{twins[0].id}' already has this condition. "
            "Use or cancel it, or allow this one with --allow-duplicate.",
        )
