"""What the looks at several parts add up to."""

import pytest

from pepewatchd.watches.condition import Condition, Observation, Part, PartProgress, Transition
from pepewatchd.watches.rounds import Look, Round, Timeline

YES, NO = Observation(holds=True), Observation()
BEHIND, BROKEN = Observation(behind=True), Observation(error="no answer")
LEFT_AT_2 = Observation(transitions=(Transition(2, False),))
TRIGGERS = {
    "file": {"kind": "file", "path": "/f"},
    "log": {"kind": "log", "path": "/l"},
    "port": {"kind": "port", "address": "db:1"},
    "probe": {"kind": "probe", "command": "true"},
}


def came(at, went=None):
    leaving = [Transition(went, False)] if went else []
    return Observation(not went, transitions=(Transition(at, True), *leaving))


# The parts, with `-` for an --unless. Then each look: its part, beginning, end and observation.
CASES = {
    "probes that overlap": ("probe probe", [(0, 0, 1, YES), (1, 0, 2, YES)], "met"),
    "probes that do not": ("probe probe", [(0, 0, 1, YES), (1, 2, 3, YES)], {0}),
    "a port before a slow yes": ("port probe", [(0, 0, 1, YES), (1, 0, 2, YES)], {0}),
    "and after it": ("port probe", [(0, 0, 1, YES), (1, 0, 2, YES), (0, 3, 4, YES)], "met"),
    "or gone by then": ("port probe", [(0, 0, 1, YES), (1, 0, 2, YES), (0, 3, 4, NO)], set()),
    "a file that left during the probe": (
        "file probe", [(0, 1, 2, came(0.5)), (0, 4, 5, NO), (1, 0, 6, YES)], set(),
    ),
    "a file that left during its own look": (
        "file file", [(0, 0, 5, YES), (1, 6, 7, came(3)), (0, 8, 9, LEFT_AT_2)], set(),
    ),
    "a moment before the other": ("file file", [(0, 4, 5, came(1, 2)), (1, 4, 5, came(3))], set()),
    "a moment within the other": ("file file", [(0, 4, 5, came(2, 3)), (1, 4, 5, came(1))], "met"),
    "a moment between two probes": (
        "file probe", [(1, 0, 1, YES), (0, 4, 5, came(2, 3)), (1, 6, 7, YES)], set(),
    ),
    "an unless not yet looked at": ("file -file", [(0, 2, 3, came(1))], {1}),
    "an unless that is over": ("file -file", [(0, 4, 5, came(3)), (1, 4, 5, came(1, 2))], "failed"),
    "an unless that is behind": ("file -log", [(0, 2, 3, came(1)), (1, 2, 3, BEHIND)], "held back"),
    "and catches up": ("file -log", [(0, 2, 3, came(1)), (1, 2, 3, BEHIND), (1, 4, 5, NO)], "met"),
    "but not before another has too": (
        "file -log -file", [(0, 2, 3, came(1)), (1, 2, 3, BEHIND), (2, 2, 3, NO), (1, 4, 5, NO)],
        {2},
    ),
    "one that is broken": ("file -probe", [(0, 2, 3, came(1)), (1, 2, 3, BROKEN)], "held back"),
    "two that stay broken": (
        "file -log -log",
        [(0, 2, 3, came(1)), (1, 2, 3, BROKEN), (2, 2, 3, BROKEN), (1, 4, 5, BROKEN)], "held back",
    ),
    "one that is behind no yes": ("file -log", [(0, 2, 3, NO), (1, 2, 3, BEHIND)], set()),
}  # fmt: skip


@pytest.mark.parametrize(("names", "looks", "result"), CASES.values(), ids=CASES)
def test_a_yes_needs_parts_that_held_together_and_have_caught_up(names, looks, result):
    """A `result` that is no ending is the set of parts to look at again."""
    parts = [
        Part(TRIGGERS[name.lstrip("-")], group=index * ("-" in name), unless="-" in name)
        for index, name in enumerate(names.split())
    ]
    timelines = [Timeline() for _ in parts]
    this = Round(Condition(tuple(parts)), (PartProgress(),) * len(parts), timelines, "event")
    for index, began, ended, seen in looks:
        assert not this.decision.parts
        this.record(index, seen, Look(began, ended), ended, ended)
    check = this.verdict(10).check
    if check.met:
        assert result == ("failed" if check.failed else "met")
    elif "held back" in (check.error or ""):
        assert (result, this.decision.in_doubt) == ("held back", set())
    else:
        assert result == this.decision.in_doubt
