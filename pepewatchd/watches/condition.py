"""A condition as a value: triggers with their rules, and what has been learned of each.

Field names are part of the file format.
"""

import re
import shlex
from collections.abc import Callable, Hashable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Literal, NamedTuple

from pepewatchd.catalog import TRIGGERS, Kind
from pepewatchd.catalog.credentials import Source
from pepewatchd.catalog.text import well_formed
from pepewatchd.catalog.triggers import EVIDENCE
from pepewatchd.catalog.wording import describe, name_opposite

Settings = dict[str, Any]  # Plain values: "kind", and what the catalog lists for that kind.
Cursor = dict[str, Any]  # A trigger's own memory, such as a place in a log.


@dataclass(frozen=True, slots=True)
class Rules:
    """The catalog's rules."""

    contains: tuple[str, ...] = ()
    matches: tuple[str, ...] = ()
    fail_matches: tuple[str, ...] = ()
    negate: bool = False
    after_false: bool = False
    changed: bool = False
    times: int = 1
    equals: str | None = None
    ignore_case: bool = False
    field: str | None = None
    above: float | None = None
    below: float | None = None
    stale: float | None = None
    sized: bool = False  # No rule of its own: `above` or `below` was typed as a size, as 1G is.

    def given(self) -> dict[str, Any]:
        """Return those that are not at their default."""
        return {name: value for name, usual in _DEFAULTS if (value := getattr(self, name)) != usual}


NO_RULES = Rules()
_DEFAULTS = [(each.name, each.default) for each in fields(Rules) if each.name != "sized"]


@dataclass(frozen=True)
class Part:
    """One trigger with its rules. Here and in a `Condition`, what every check asks is cached."""

    trigger: Settings
    rules: Rules = NO_RULES
    group: int = 0  # The parts of a group must all hold.
    unless: bool = False  # Its group is a failed ending.

    @cached_property
    def kind(self) -> Kind:
        return TRIGGERS[self.trigger["kind"]]

    @property
    def commands(self) -> list[str]:
        return self.kind.commands(self.trigger)

    @property
    def is_event(self) -> bool:
        """Say whether it counts for good once it has been met."""
        return (self.kind.is_event and not self.rules.stale) or self.rules.changed

    @property
    def recurs_as_event(self) -> bool:
        """Say whether --repeat counts its events. Each new match of a --file pattern is one."""
        is_pattern = self.kind.name == "file" and bool(self.trigger.get("pattern"))
        return self.is_event or (is_pattern and not self.rules.given())

    @cached_property
    def is_costly(self) -> bool:
        """Say whether the configured minimum must lie between two of its checks."""
        return self.kind.calls_model or bool(self.commands)

    def describe(self) -> str:
        return describe(self.trigger, self.rules.given())

    def describe_briefly(self) -> str:
        """Return a name that may be sent anywhere: a command's program, or a URL's host."""
        option = self.kind.subject
        subject, label = str(self.trigger[option.name]), ""
        if option.type == "command":
            subject = program_of(subject) or self.kind.name
        elif option.type == "path":
            subject, label = subject.rstrip("/").rpartition("/")[2], option.flag[2:]
        elif "://" in subject:
            subject = re.split(r"[/?#]", subject.partition("://")[2])[0].rpartition("@")[2]
        elif option.type != "text":
            label = option.flag[2:]
        if self.rules.negate:
            settings = self.trigger | {option.name: subject, EVIDENCE.name: None}
            return well_formed(name_opposite(settings, self.rules.given()))
        return well_formed(f"{label} {subject}" if label else subject)


def program_of(command: str) -> str | None:
    """Return None where a word of an assignment's value could be taken for the program."""
    try:
        words = shlex.split(command)
    except ValueError:
        return None
    for word in (each.lstrip("!({") for each in words):
        if "=" in word and re.search(r"[(`{]", word):
            return None
        if word and "=" not in word:
            return word.rpartition("/")[2]
    return None


@dataclass(frozen=True)
class Condition:
    parts: tuple[Part, ...]
    join: Literal["and", "or"] = "and"

    @cached_property
    def identity(self) -> Hashable:
        """Return what two watches share when one is the other's duplicate."""
        return self.join, *(
            (repr(sorted(part.trigger.items())), part.rules, part.group, part.unless)
            for part in self.parts
        )

    @cached_property
    def runs_commands(self) -> bool:
        return any(part.commands for part in self.parts)

    @cached_property
    def model_calls(self) -> int:
        """Return how many a check of every part costs."""
        return sum(part.kind.calls_model for part in self.parts)

    def groups(self, *, unless: bool = False) -> list[list[int]]:
        """Return the indexes of each group's parts."""
        found: dict[int, list[int]] = {}
        for index, part in enumerate(self.parts):
            if part.unless == unless:
                found.setdefault(part.group, []).append(index)
        return list(found.values())

    def met_by(self, holding: set[int]) -> list[int]:
        """Return the parts that meet the condition when those in `holding` hold, or none."""
        # A state that lasts must not hide an event from a watch that repeats.
        return next(filter(holding.issuperset, self._ways_by_event + self._ways_by_state), [])

    def failed_by(self, holding: set[int]) -> list[int]:
        """Return the parts that make a failed ending when those in `holding` hold, or none."""
        return next(filter(holding.issuperset, self.ways_to_fail), [])

    def state_holds(self, answers: list[bool | None]) -> bool | None:
        """Say whether it holds by its states alone. None, as for each part, is "not known"."""
        holds: bool | None = False
        for way in self._ways_by_state:
            found = {answers[index] for index in way}
            if found == {True}:
                return True
            if False not in found:
                holds = None
        return holds

    @cached_property
    def ways_to_fail(self) -> list[list[int]]:
        return self.groups(unless=True)

    @cached_property
    def _ways_by_event(self) -> list[list[int]]:
        return [way for way in self._ways() if any(self.parts[i].recurs_as_event for i in way)]

    @cached_property
    def _ways_by_state(self) -> list[list[int]]:
        return [way for way in self._ways() if way not in self._ways_by_event]

    def _ways(self) -> list[list[int]]:
        """Return each set of parts that meets it when they hold together."""
        groups = self.groups()
        return groups if self.join == "or" else [[index for group in groups for index in group]]

    def describe(self, word: Callable[[Part], str] = Part.describe) -> str:
        """Return it in one line, with nothing hidden or shortened."""

        def words(group: list[int]) -> str:
            return " and ".join(word(self.parts[index]) for index in group)

        wanted = f"{',' * (self.join == 'or')} {self.join} ".join(map(words, self.groups()))
        return ", unless ".join([wanted, *map(words, self.ways_to_fail)])


@dataclass(frozen=True, slots=True)
class Check:
    """A check's result: met, not met, or an error."""

    at: float
    met: bool = False
    exit_code: int | None = None
    output: str = ""
    error: str | None = None
    note: str | None = None  # Why the answer is what it is, when the output does not say.
    failed: bool = False  # Met by a failed ending.
    value: float | None = None


@dataclass(frozen=True, slots=True)
class PartProgress:
    """What has been learned of one part."""

    last_check: Check | None = None
    seen_false: bool = False
    baseline: str | None = None  # A digest.
    cursor: Cursor | None = None
    happened: bool = False  # It is an event, and has been met.
    changed_at: float | None = None  # For --stale: since when `baseline` is what it sees.
    times: tuple[float, ...] = ()  # This and the next are its latest numbers, for their trend.
    values: tuple[float, ...] = ()
    events: int = 0  # How often it has `happened`, if its trigger counts.


class Transition(NamedTuple):
    """A state began or ceased to hold, as an event told its trigger."""

    at: float  # time.monotonic() when the event was read, which puts all events in one order.
    holds: bool
    output: str = ""


@dataclass(slots=True)
class Observation:
    """What a trigger saw, before the rules that do not read its output apply."""

    holds: bool = False
    output: str = ""
    exit_code: int | None = None
    error: str | None = None  # Set when the check gave no answer at all.
    not_yet: bool = False  # Neither true nor false, as a JSON null is.
    is_null: bool = False  # That is why, and not a filter that selects nothing.
    events: int = 0  # Under --repeat: how many it stands for. The output is the last one's.
    behind: bool = False  # There is more to read, which may change the answer.
    transitions: tuple[Transition, ...] = ()  # Since the last check, oldest first.
    failed: bool = False  # --fail-matches matched, or see `ended_badly`.
    digest: str | None = None  # Of what --changed and --stale compare.
    age: float | None = None  # For --stale: seconds since that last changed, if the trigger knows.
    value: float | None = None  # The number that --above and --below judged.
    note: str | None = None
    reason: str | None = None  # Why it is met, for a person's chat. Never a command's text.
    remark: str | None = None  # Added to the message, such as that a reboot ended the process.
    cursor: Cursor | None = None  # Replaces the stored cursor.
    cursor_urgent: bool = False  # Commit the cursor now, not with the next commit.
    sources: tuple[Source, ...] = ()  # What `output` was cut from, until it has been masked.
    long_output: str = ""  # For a model, which is shown more than is kept.
    is_cut: bool = False  # Of evidence: `long_output` is only its end.
    call_spared: bool = False  # The model call that was counted ahead was not made.
    tokens: int = 0

    @property
    def ended_badly(self) -> bool:
        """Say whether it failed by how it ended, which is then both its note and its remark."""
        return self.failed and self.remark is not None and self.remark == self.note


@dataclass(slots=True)
class Verdict:
    """What one check made of a whole condition."""

    parts: tuple[PartProgress, ...]
    check: Check
    seen: Observation  # By the part that decided, or else the last that was looked at.
    fires: bool = False  # It is met, or has come to a failed ending.
    urgent: bool = False  # `parts` has learned something that a crash must not lose.
    unconfirmed: bool = False  # It may be met, and a check of every part would tell.
    calls_spared: int = 0
    tokens: int = 0
    spent: tuple[int, ...] = ()  # The parts whose events it fires by.
    course: tuple[bool | None, ...] = ()  # Whether its state held at each transition, and at last.
