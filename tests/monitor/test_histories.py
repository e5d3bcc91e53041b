"""Random histories of real files and logs, against joined conditions and a model of the rules.

A history is a list of bursts. The monitor sees each burst only when all of it is over, so within
one it has nothing to go by but the order of the events.
"""

import asyncio
import random
from typing import NamedTuple

import pytest

from pepewatchd.config.live import LiveConfig
from pepewatchd.config.settings import Config
from pepewatchd.linux.clock import SystemClock
from pepewatchd.linux.inotify import Inotify
from pepewatchd.monitor.loop import Monitor
from pepewatchd.monitor.pace import Pace
from pepewatchd.tasks import Tasks
from pepewatchd.triggers.wiring import Triggers
from pepewatchd.watches.condition import Condition, Part, Rules
from tests.reliability import LONG
from tests.support.polling import DEADLINE_SECONDS
from tests.support.records import make_watch
from tests.triggers.watcher import append

FILES, LOGS = "abcd", "LM"
HOUR = 3600


class Story(NamedTuple):
    """A term is a file `a`, its absence `!a`, a pattern `a*`, or a log `L`.

    A step makes or removes a file `a`, or writes to a log: `L` a matching line, `L-` another line,
    `L+` 80 MB of those, and `L~` a matching line without its newline,
    which the log's next step supplies.
    """

    wanted: list[list[str]]  # Any one group, all of whose terms hold.
    unless: list[list[str]]
    existing: str
    bursts: list[list[str]]


def model(story):
    """Return the ending, and the number of the burst that brings it."""
    files, happened, unfinished, is_met = set(story.existing), set(), set(), False

    def holds(groups, stirred):
        true = files | happened | {f"!{name}" for name in FILES if name not in files}
        # A pattern is without a match only once a look says so: a rename leaves a gap too.
        true |= {f"{term}*" for term in true if term not in {f"!{name}" for name in stirred}}
        return any(true.issuperset(group) for group in groups)

    for number, burst in enumerate([[], *story.bursts]):
        lines, stirred = set(), set()
        for step in [*burst, None]:
            if step is None:  # A line counts from when it is read.
                happened, stirred = happened | lines, set()
            elif step in FILES:
                files, stirred = files ^ {step}, stirred | {step}
            else:
                lines |= {step[0]} if step in LOGS or step[0] in unfinished else set()
                unfinished = unfinished | {step[0]} if "~" in step else unfinished - {step[0]}
            if holds(story.unless, stirred):
                return "failed", number
            is_met = is_met or holds(story.wanted, stirred)
        unread = unfinished - happened
        if is_met and not any(unread.intersection(group) for group in story.unless):
            return "met", number
    return None


class EventMonitor(Monitor):
    """It makes one check at the start. All else is left to events."""

    def __init__(self, checker, progress):
        super().__init__(checker, Pace(HOUR, HOUR, HOUR, quick_looks=False), SystemClock(), Tasks())
        self.progress, self.ending = progress, None

    def set_alarm(self, when):
        if when <= self.clock.uptime():
            self.fall_due()

    async def check(self, cause):
        verdict = await self.checker.check(self.progress, cause)
        self.progress = verdict.parts
        if verdict.fires:
            self.ending = "failed" if verdict.check.failed else "met"
            self.stop()
        return verdict


def condition(story, directory):
    def part(term, group, unless):
        trigger = {
            "kind": "log" if term in LOGS else "file",
            "path": f"{directory}/{term.lstrip('!')}",
        }
        trigger |= {"pattern": True} if "*" in term else {}
        rules = Rules(contains=("HIT",)) if term in LOGS else Rules(negate="!" in term)
        return Part(trigger, rules, group, unless)

    groups = enumerate([*story.wanted, *story.unless])
    parts = (part(term, n, n >= len(story.wanted)) for n, group in groups for term in group)
    return Condition(tuple(parts), "or")


def take(step, directory):
    path = directory / step[0]
    if step in FILES:
        path.unlink() if path.exists() else path.touch()
    else:
        is_unfinished = path.read_bytes().endswith(b"HIT")
        text = {"": "HIT\n", "-": "noise\n", "+": "noise\n", "~": "HIT"}[step[1:]]
        append(path, "\n" * is_unfinished + text * (14_000_000 if "+" in step else 1))


async def watch(story, directory, inotify):
    for name in story.existing + LOGS:
        (directory / name).touch()
    triggers = Triggers(LiveConfig(Config()), SystemClock(), None, inotify, None, None)
    checker = triggers.checker(make_watch("w", condition=condition(story, directory)).spec, b"")
    monitor = EventMonitor(checker, (await checker.prepare())[0])
    monitor.start(monitor.progress, "added")
    try:
        for number, burst in enumerate([[], *story.bursts]):
            for step in burst:
                take(step, directory)
            inotify.flush()
            await asyncio.sleep(0)
            while monitor.task:
                await asyncio.wait_for(monitor.task, DEADLINE_SECONDS)
            if monitor.ending:
                return monitor.ending, number
        return None
    finally:
        monitor.stop()


@pytest.fixture(scope="module")
def play():
    """One loop and one inotify instance serve all histories, as they serve all watches."""

    async def make_inotify():
        return Inotify()

    with asyncio.Runner() as runner:
        inotify = runner.run(make_inotify())
        yield lambda story, directory: runner.run(watch(story, directory, inotify))


def invent(seed):
    rng = random.Random(seed)
    names = rng.sample(FILES + LOGS, len(FILES + LOGS))
    existing = "".join(name for name in FILES if rng.random() < 0.3)

    def group(size):
        taken = [names.pop() for _ in range(min(size, len(names)))]
        return [each if each in LOGS else term(each) for each in taken]

    def term(name):
        is_negated = (name in existing) == (rng.random() < 0.85)  # Few hold from the start.
        return "!" * is_negated + name + "*" * (rng.random() < 0.25)

    wanted = [group(rng.choice([1, 2, 2, 3]))] + [group(2)] * (rng.random() < 0.2)
    unless = [each for _ in range(rng.choice([0, 1, 1, 2])) if (each := group(rng.randint(1, 2)))]
    steps = [*FILES * 4, *(log + kind for log in LOGS for kind in ("", "-", "~"))]
    bursts = [rng.choices(steps, k=rng.randint(1, 8)) for _ in range(6)]
    return Story(wanted, unless, existing, bursts)


KNOWN = {
    "one goes before the other comes": (Story([["b", "a"]], [], "", [[*"aab"]]), None),
    "both are there for a moment": (Story([["b", "a"]], [], "", [[*"abba"]]), ("met", 1)),
    "they take turns": (Story([["b", "a"]], [], "a", [[*"aaabba"]]), None),
    "the unless is over before the yes": (Story([["b"]], [["a"]], "", [[*"aab"]]), ("failed", 1)),
    "the unless lacks its newline": (
        Story([["b"]], [["L"]], "", [["L~", "b"], ["L-"]]),
        ("failed", 2),
    ),
    "a yes is freed, and then fails": (
        Story([["b"]], [["L", "c"], ["a*"]], "", [["L~", "b"], ["L-", "a"]]),
        ("failed", 2),
    ),
}


@pytest.mark.parametrize(("story", "ending"), KNOWN.values(), ids=KNOWN)
def test_a_known_history(story, ending, play, tmp_path):
    assert model(story) == ending
    assert play(story, tmp_path) == ending


@pytest.mark.parametrize("seed", range(2000 if LONG else 60))
def test_a_random_history_ends_as_the_model_says(seed, play, tmp_path):
    story = invent(seed)
    assert play(story, tmp_path) == model(story), story


def test_a_yes_waits_for_an_unless_log_with_much_to_read(play, tmp_path):
    story = Story([["b"]], [["L"]], "", [["L+", "L", "b"]])
    assert play(story, tmp_path) == ("failed", 1)
