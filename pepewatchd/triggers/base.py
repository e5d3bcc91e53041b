"""The interface of a trigger."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from pepewatchd.fields import Fields
from pepewatchd.processes.script import Place
from pepewatchd.resources import Resources
from pepewatchd.watches.model import Match, Observation, Spec

Settings = dict[str, Any]  # Plain values: stored as Spec.trigger, compared to find duplicates.
Cursor = dict[str, Any]
Beginning = Literal["added", "resumed", "restarted"]

CONDITION_OPTIONS = frozenset(("negate", "after_false", "times"))
OUTPUT_OPTIONS = frozenset(("contains", "matches", "fail_matches", "changed"))


@dataclass(frozen=True, slots=True)
class Preparation:
    cursor: Cursor | None = None  # Committed with the watch, and given to its first check.
    notices: tuple[str, ...] = ()


class Trigger(ABC):
    """One instance serves one watch from its start or resume to its pause or end.

    A trigger's module is loaded to list its watches, so it imports a heavy library only where
    it uses it.
    """

    option: ClassVar[str]  # Of `watch add`, for messages.
    match_options: ClassVar[frozenset[str]]  # The fields of Match that make sense here.
    default_interval: ClassVar[float] = 120
    default_timeout: ClassVar[float] = 30
    default_max_checks: ClassVar[int | None] = None  # None is 30 days' worth.
    takes_slot: ClassVar[bool] = True  # Counts against the bound on checks running at once.
    calls_model: ClassVar[bool] = False

    began: Beginning = "added"  # Set before `arm`: why nobody was watching until now.

    def __init__(self, spec: Spec, environment: bytes, resources: Resources) -> None:
        self.spec = spec
        self.environment = environment
        self.resources = resources

    @property
    def place(self) -> Place:
        return Place(self.spec.shell, self.spec.cwd, self.spec.umask, self.environment)

    @classmethod
    @abstractmethod
    def parse(cls, fields: Fields, match: Match, cwd: str) -> Settings:
        """Return the settings but for "kind", or raise a Refusal. No I/O."""

    @classmethod
    @abstractmethod
    def describe(cls, settings: Settings) -> str:
        """Return the condition in a few words, shortening nothing that the user gave."""

    @classmethod
    def why_not(cls, option: str) -> str:
        """Say why an option that is not in `match_options` makes no sense."""
        return f"{cls.option} has no output for {option} to look at. Leave it out, or use --probe."

    @classmethod
    def commands(cls, settings: Settings) -> list[str]:
        """Return the shell commands that a check runs."""
        return []

    @classmethod
    def needs_environment(cls, settings: Settings) -> bool:
        return bool(cls.commands(settings))

    async def prepare(self) -> Preparation:
        """Look at the world once, just before the watch is saved. May raise a Refusal."""
        return Preparation()

    @abstractmethod
    async def check(self, cursor: Cursor | None) -> Observation:
        """Answer within `spec.check_timeout`. Cancelled by a pause, a cancel or a stop."""

    def arm(self, wake: Callable[[], None]) -> None:  # noqa: B027
        """Call `wake` whenever a check might now give another answer. It spends no budget."""

    def disarm(self) -> None:  # noqa: B027
        """Let go of everything held. Called once at the end, whether or not `arm` was."""
