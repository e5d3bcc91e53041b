"""--equals, -i, --field, --above, --below, and comparing a part."""

import pytest

from pepewatchd.protocol.catalog.wording import describe, describe_rules
from pepewatchd.protocol.errors import Refusal
from pepewatchd.triggers.matching.numbers import find_number
from pepewatchd.triggers.matching.rules import read_rules
from pepewatchd.triggers.matching.values import output_for


def judged(text, complete=True, **rules):
    output = output_for(read_rules(rules))
    output.feed(text.encode())
    output.finish(complete=complete)
    return output


@pytest.mark.parametrize(
    ("text", "value"),
    {
        "91%": 91, " 0.52\n": 0.52, "0,52": 0.52, "0,123": 0.123, "1,234,567": 1234567, "-3": -3,
        "−3": -3, "1e6": 1e6, ".5": 0.5, "1.234": 1.234, "1,234.5": 1234.5, "1.234,5": 1234.5,
        "1.5G": 1.5 * 2**30, "1,5G\t/var/log2": 1.5 * 2**30, "512MiB": 2**29, "512Mi": 2**29,
        "1.1 GB": 1.1e9, "2k": 2000, "4.0K": 4096, "Use%\n 91%": 91, "sda1 on web-2: 7.": 7,
        "2.01k": 2010, "1.005e-1 KB": 100.5, "1E+1 KiB": 10240,
        "lag=12ms": 12, "3 Pods": 3, "temp=-4.5°C": -4.5, "-$5": -5,
    }.items(),
)  # fmt: skip
def test_a_number_is_read_as_it_is_printed(text, value):
    assert find_number(text) == value


@pytest.mark.parametrize(
    ("text", "cause"),
    {
        "": "no output", "n/a": "no number", "nan": "no number", "v1.2": "no number",
        "1 2": "several", "2026-01-02": "several", "12:30": "several", "1,234": "ambiguous",
        "250m": "ambiguous", "192.168.100.200": "not one", "1m30s": "not one", "0x1f": "not one",
        "1e999": "too large", "9" * 99: "too long", "2h": "in seconds", "45min": "in seconds",
    }.items(),
)  # fmt: skip
def test_a_number_is_never_guessed(text, cause):
    with pytest.raises(ValueError, match=cause):
        find_number(text)


@pytest.mark.parametrize(
    ("text", "rules", "answer"),
    [
        ("\ufeff \x1b[32mactive\x1b[0m\r\n", {"equals": "active"}, True),
        ("inactive", {"equals": "active"}, False),
        ("ACTIVE", {"equals": "active"}, False),
        ("SEÑAL", {"equals": "señal", "ignore_case": True}, True),
        ("a SEÑAL (1)", {"contains": ("señal (1",), "ignore_case": True}, True),
        ("OK", {"matches": ("^ok$",), "ignore_case": True}, True),
        ("5", {"above": 5}, False),
        ("5", {"below": "5"}, False),
        ("5", {"above": 0, "below": 6}, True),
        ("900M", {"below": "1G"}, True),
        ("a 1\rb 7\r", {"matches": (r"^b (\d+)$",), "above": 5}, True),
        ("a 1", {"matches": (r"b (\d+)",), "below": 5}, "nothing matches"),
        ("stale 1", {"contains": ("fresh",), "below": 5}, False),
        ('\ufeff{"a": true}', {"field": ".a"}, True),
        ('{"a": false}', {"field": "a"}, False),
        ("{}", {"field": "a"}, False),
        ("{}", {"field": "a", "negate": True}, "missing or null"),
        ('{"a": "true"}', {"field": "a"}, "not true or false"),
        ('{"a": 1}', {"field": "a"}, "not true or false"),
        ('{"a": null}', {"field": "a", "equals": "null"}, "missing or null"),
        ('{"a": "up", "b": "x"}', {"field": "a", "equals": "up"}, True),
        ('{"a": "up", "b": "x"}', {"field": "a", "contains": ("x",)}, False),
        ("[3.0]", {"field": ".[0]", "equals": "3"}, True),
        ("[1.5e-9]", {"field": "[0]", "below": 1e-8}, True),
        ("[1,2]", {"field": ".", "above": 1}, "not a number"),
        ("[]", {"field": "length(@)", "below": 1}, True),
        ("{}", {"field": "length(jobs)", "below": 1}, "does not fit"),
        ("<html>", {"field": "a"}, "not JSON"),
        ("[" * 200 + "]" * 200, {"field": "a"}, False),
        ("[" * 201 + "]" * 201, {"field": "a"}, "200 levels"),
        pytest.param("[" * 100_000, {"field": "a"}, "200 levels", id="deep"),
        pytest.param(" " * 2**24 + "1", {"field": "a"}, "16 MiB", id="large"),
        ("down", {"changed": True, "matches": ("v.",)}, "nothing to compare"),
    ],
)
def test_the_rules_answer_or_say_why_not(text, rules, answer):
    output = judged(text, **rules)
    assert output.found is (answer is True)
    assert answer in output.error if isinstance(answer, str) else output.error is None


def test_half_of_an_output_is_no_answer():
    assert judged("1", complete=False, below=5).error == "the output was cut short"


def test_fail_matches_sees_only_the_field():
    rules = {"field": "a", "equals": "ok", "fail_matches": ("^bad$", "worse")}
    assert judged('{"a": "bad"}', **rules).failed
    assert not judged('{"a": "ok", "b": "worse"}', **rules).failed


@pytest.mark.parametrize("comparing", [{"changed": True}, {"stale": 60}])
@pytest.mark.parametrize(
    ("part", "first", "same", "other"),
    [
        ({"matches": (r"v\d",)}, "at 1: v1 v2", "at 2: v1 v2", "at 1: v1 v3"),
        ({"matches": (r"\d: (\w+)",)}, "1: up", "2: up", "1: down"),
        ({"field": "a"}, '{"a":{"x":1,"y":2}}', '{"t":1,"a":{"y":2, "x":1}}', '{"a":{"x":1}}'),
    ],
)
def test_only_the_named_part_is_compared(comparing, part, first, same, other):
    digests = [judged(text, **comparing, **part).digest for text in (first, same, other)]
    assert digests[0] == digests[1] != digests[2]


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        ({"above": "lots"}, "not a number"),
        ({"above": float("nan")}, "not a number"),
        ({"below": "1,234"}, "ambiguous"),
        ({"below": "5s"}, "bare number"),
        ({"above": 9, "below": 1}, "above 9 and below 1"),
        ({"ignore_case": True}, "needs a rule"),
        ({"field": "a["}, "Examples"),
        ({"field": "build-id"}, "at '-id'"),
        ({"field": "size(a)"}, "no function size"),
        ({"field": "length(a, b)"}, "takes 1 argument"),
        ({"field": 'state == "up"'}, "written 'text'"),
        ({"field": "ready != true"}, "written 'text'"),
    ],
)
def test_a_bad_rule_is_refused_with_the_cause(rules, cause):
    with pytest.raises(Refusal, match=cause):
        read_rules(rules)


def test_a_whole_number_is_worded_without_a_fraction():
    rules = read_rules({"above": "0", "below": "1,5"})
    assert describe_rules({"kind": "probe"}, rules.given()) == "above 0, below 1.5"


@pytest.mark.parametrize(
    ("trigger", "rules", "words"),
    [
        ({"kind": "file", "path": "/a"}, {}, "file /a is not written for 1h"),
        ({"kind": "log", "path": "/a"}, {"contains": ["x"]}, "no new line in /a for 1h ("),
        ({"kind": "journald", "match": "cron"}, {}, "no new journal entry of cron for 1h"),
        ({"kind": "probe", "command": "date"}, {}, "date (nothing new for 1h)"),
    ],
)
def test_a_stale_watch_is_not_worded_as_waiting_for_news(trigger, rules, words):
    said = describe(trigger, rules | {"stale": 3600})
    assert said.startswith(words)
    assert said.count("1h") == 1
