"""`--repeat` and `--alert`, from observations to messages, with no clock and no I/O."""

from dataclasses import replace

import pytest

from pepewatchd.watches import checks, events, repeats
from pepewatchd.watches.condition import Condition, Observation, Part, Rules, Transition
from pepewatchd.watches.model import Delivery, Notification
from pepewatchd.watches.rounds import Look, Round, Timeline
from pepewatchd.watches.rules import for_an_alert
from pepewatchd.watches.state import State
from tests.support.records import make_watch

EVERY = 120
SEEN = {
    "y": Observation(True),
    "n": Observation(),
    "E": Observation(error="broken"),
    "0": Observation(not_yet=True, is_null=True),
    "[": Observation(not_yet=True),  # A filter that selects nothing.
    "X": Observation(failed=True),
    **{name: Observation(True, digest=name) for name in "abc"},
}
PROBE, FILE = Part({"kind": "probe", "command": "x"}), Part({"kind": "file", "path": "/f"})
LOG = Part({"kind": "log", "path": "/l"})


class Standing:
    def __init__(self, *parts, join="and", **spec):
        self.state, self.now = State(), 0
        spec = {"repeat": True, "notify_errors": True, "condition": Condition(parts, join)} | spec
        self.state.apply(events.Added(make_watch("w", **spec)))
        self.restart()

    @property
    def watch(self):
        return self.state.named("w")

    def restart(self):
        self.timelines = [Timeline() for _ in self.watch.spec.condition.parts]

    def check(self, *observations, after=EVERY, cause="interval"):
        """Return the texts of the messages that it causes."""
        self.now = now = self.now + after
        watch = self.watch
        this = Round(watch.spec.condition, watch.progress.parts, self.timelines, cause)
        for _ in range(2):  # A part that is in doubt gets a second look.
            for index, seen in enumerate(observations):
                part = watch.spec.condition.parts[index]
                is_wanted = _ == 0 or index in this.decision.in_doubt
                if is_wanted and not this.parts[index].happened:
                    seen = for_an_alert(part.rules, seen) if watch.spec.alert else seen
                    this.record(index, seen, Look(now + _ / 10, now + _ / 10), now, now)
        at_interval = cause == "interval"
        cause = "interval" if at_interval else "request"
        context = checks.CheckContext("host", now if at_interval else None, cause)
        checked, consequences = checks.judge(watch, this.verdict(now), context)
        for event in (checked, *consequences):
            self.state.apply(event)
        return [each.notification.text for each in consequences if hasattr(each, "notification")]

    def signs(self, script):
        return "".join("".join(text[0] for text in self.check(SEEN[s])) or "." for s in script)


def lines(count, last):
    return Observation(True, last, events=count)


def comings(at, *steps):
    transitions = tuple(Transition(at + index / 100, each) for index, each in enumerate(steps))
    return Observation(steps[-1], transitions=transitions)


@pytest.mark.parametrize(
    ("options", "rules", "script", "told"),
    [
        ({}, {}, "yyynyy", "✅...✅."),
        ({}, {}, "yEyEny", "✅....✅"),
        ({}, {}, "y0y[y", "✅...✅"),
        ({}, {"negate": True}, "nnyn", "✅..✅"),
        ({}, {"times": 2}, "yyynyy", ".✅...✅"),
        ({}, {"after_false": True}, "ynyyny", "..✅..✅"),
        ({}, {"changed": True}, "aabbEbca", "..✅...✅✅"),
        ({}, {"changed": True, "times": 2}, "abbcc", "..✅.✅"),
        ({}, {"stale": 200}, "aaaabbb", "..✅...✅"),
        ({}, {}, "ynX", "✅.❌"),
        ({"alert": True, "repeat": False}, {}, "ny", ".🚨"),
        ({"alert": True}, {}, "nnnnyynnnny", "....🚨...✅.🚨"),
        ({"alert": True}, {}, "ynynnynnn", "🚨.......✅"),
        ({"alert": True}, {}, "ynnEnn0nnn", "🚨........✅"),
        ({"alert": True}, {}, "y[[[", "🚨..✅"),
        ({"alert": True}, {"times": 4}, "yyyynnnynnnn", "...🚨.......✅"),
        ({"alert": True}, {"changed": True}, "abbbbb", ".🚨...."),
        ({"alert": True}, {}, "00000", "....⚠"),
        ({"alert": True}, {"negate": True}, "[[[[[", "....⚠"),
        ({}, {}, "00000", "....."),
        ({"max_checks": 3, "notify_expiry": True}, {}, "yny", "✅.✅⌛"),
    ],
)
def test_what_each_check_tells(options, rules, script, told):
    assert Standing(replace(PROBE, rules=Rules(**rules)), **options).signs(script) == told


def test_a_clearing_says_how_long_it_lasted_and_runs_nothing():
    standing = Standing(PROBE, alert=True, then="mend")
    standing.signs("yyy")
    assert (standing.watch.incident_since, standing.watch.fires) == (EVERY, 1)
    standing.state.apply(
        events.ActionChanged("keyw", replace(standing.watch.action, state="failed"))
    )
    standing.restart()
    assert standing.signs("nn") == ".." and standing.check(SEEN["n"], cause="request") == []
    assert standing.check(SEEN["n"]) == ["✅ Cleared after 6m: w"]
    watch = standing.watch
    assert (watch.state, watch.incident_since, watch.action.state) == ("pending", None, "failed")
    assert [each.outcome for each in standing.state.held_for("keyw")] == ["met", "cleared"]
    told = [(each.event, each.detail) for each in watch.history if each.event != "checked"]
    assert told == [("fired", "alert"), ("cleared", "after 6m")]


def test_lines_between_fires_are_counted_and_never_clear():
    standing = Standing(LOG, alert=True)
    assert standing.check(lines(1, "one")) == ["🚨 w"]
    for line in ("two", "three"):
        assert standing.check(lines(500, line), after=10, cause="event") == []
    assert repeats.time_to_fire(standing.watch, standing.now) == 100
    standing.restart()
    assert standing.check(SEEN["n"], after=100) == ["🚨 w\n1,000 times, the last: three"]
    assert standing.signs("nnnn") == "...." and standing.watch.incident_since is None


def test_what_is_untold_goes_out_before_any_ending():
    standing = Standing(LOG)
    standing.check(lines(1, "one"))
    standing.check(lines(1, "two"), after=1, cause="event")
    ending = checks.expire(standing.watch, standing.now + 5, "host", "it is late.")
    assert [each.notification.text for each in ending if hasattr(each, "notification")] == [
        "✅ w\n1 time: two",
        "⌛ w: its time is up after 2 fires; no longer watching.",
    ]
    assert standing.check(SEEN["X"], after=5) == ["✅ w\n1 time: two", "❌ w"]
    assert (standing.watch.outcome, standing.watch.fires) == ("failed", 3)


@pytest.mark.parametrize(
    ("steps", "told"),
    [
        ((True,), []),
        ((True, False), []),
        ((False, True), ["✅ w"]),
        ((False, True, False, True), ["✅ w\n2 times"]),
    ],
)
def test_a_state_that_hears_events_counts_each_return(steps, told):
    standing = Standing(FILE)
    standing.check(SEEN["y"])
    assert standing.check(comings(standing.now + 1, *steps), cause="event") == told


def test_joined_parts():
    yes, no = SEEN["y"], SEEN["n"]
    either = Standing(PROBE, replace(FILE, group=1), join="or")
    looks = [(yes, no), (yes, yes), (no, yes), (no, no), (no, yes)]
    assert [len(either.check(*each)) for each in looks] == [1, 0, 0, 0, 1]
    both = Standing(FILE, LOG)
    looks = [(no, lines(1, "a")), (yes, no), (yes, no), (yes, lines(1, "b"))]
    assert [len(both.check(*each)) for each in looks] == [0, 1, 0, 1]
    mixed = Standing(FILE, replace(LOG, group=1), join="or")
    looks = [(yes, no), (yes, no), (yes, lines(1, "a")), (yes, no)]
    assert [len(mixed.check(*each)) for each in looks] == [1, 0, 1, 0]


def test_a_clock_that_was_set_back_delays_no_fire():
    standing = Standing(PROBE)
    standing.check(SEEN["y"], after=10**6)
    standing.check(SEEN["n"])
    standing.restart()
    assert standing.check(SEEN["y"], after=-(10**5)) == ["✅ w"]


def test_held_messages_are_merged_in_their_order_and_none_goes_uncounted():
    state = State()
    for number in range(1001):
        outcome = "cleared" if number % 2 else "met"
        new = Notification(f"n{number}", outcome, number, (Delivery("t"),), "k", outcome=outcome)
        for event in (*repeats.merge_held(state.held_for("k")), events.Queued(new)):
            state.apply(event)
        assert len(state.outbox) <= repeats.MOST_HELD
    held = state.held_for("k")
    assert held[0].id == "n0" and held == sorted(held, key=lambda each: each.fired_at)
    assert sum(each.stands_for for each in held if each.outcome == "met") == 501
    assert f"And {held[1].stands_for - 1} earlier messages" in held[1].text
