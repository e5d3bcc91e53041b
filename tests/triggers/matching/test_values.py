"""--equals, -i, --field, --above, --below, and comparing a part."""

import json
from hashlib import blake2b

import pytest

from pepewatchd.catalog.wording import describe, describe_rules
from pepewatchd.protocol.errors import Refusal
from pepewatchd.triggers.matching.numbers import find_number
from pepewatchd.triggers.matching.rules import read_rules
from pepewatchd.triggers.matching.values import output_for
from pepewatchd.watches.condition import Observation, Part, PartProgress
from pepewatchd.watches.rules import Standing, advance

NOT_YET = object()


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
        "412 jobs": 412, "12 ms": 12, "45 seconds": 45, "5 k": 5000, "1.5  GB": 1.5e9, "–5": -5,
        "1,5\u202fGiB": 1.5 * 2**30, "1.1 GB/s": 1.1e9, "91 %": 91, "+45.0°C": 45, "-₹5": -5,
        "12,99 €": 12.99, "1.299,00 €": 1299, "$1,299.00": 1299, "R$5": 5, "12.50EUR": 12.5,
        "<td>5</td>": 5, '"5"': 5, "(integer) 5": 5, "(3 jobs)\n": 3, "Time: 12 ms": 12,
        "1.5G\t/srv/backup/2030\n": 1.5 * 2**30, "4.0K\t./My Files 2030/1": 4096, "4\tdays": 4,
        "8.0K\tbackup/2030": 8192, "412 /var/log/2030.log": 412, "/dev/md/0 91%": 91,
        "412 app-2030.log": 412, "3 to upgrade": 3,
    }.items(),
)  # fmt: skip
def test_a_number_is_read_as_it_is_printed(text, value):
    assert find_number(text) == value


@pytest.mark.parametrize(
    "table",
    [
        " lag \n-----\n {}\n(1 row)\n\n",
        " lag \r\n-----\r\n {}\r\n(1 row)\r\n\r\n",
        "lag\n{}\n(1 Zeile)\n",
        "lag\n{}\n(1 строка)\n",
        "┌─────┐\n│ lag │\n├─────┤\n│ {} │\n└─────┘\n(1 row)\n",
        "Timing is on.\n p95 \n-----\n {}\n(1 row)\n\nTime: 0.412 ms\n",
        "-[ RECORD 1 ]\nlag | {}\n",
        "* Record 1\nlag {}\n",
        "*************************** 1. row ***************************\nlag: {}\n",
    ],
)
def test_a_database_client_s_framing_is_no_number(table):
    assert find_number(table.format(7)) == 7
    with pytest.raises(ValueError, match="no number"):
        find_number(table.format(""))


@pytest.mark.parametrize(
    ("text", "cause"),
    {
        "": "no output", "n/a": "no number", "nan": "no number", "v1.2": "no number",
        "1 2": "several", "2026-01-02": "several", "12:30": "several", "1,234": "ambiguous",
        "250m": "ambiguous", "192.168.100.200": "not one", "1m30s": "not one", "0x1f": "not one",
        "1e999": "too large", "9" * 99: "too long", "2h": "in seconds", "45min": "in seconds",
        "3 days": "in seconds", "up 5 minutes": "in seconds", "3 Tage": "in seconds",
        "5 m": "ambiguous", "1.5 Gbits/sec": "not converted", "100 Mbps": "not converted",
        "1.5 GBytes": "not converted", "1,5 Go": "not converted", "1,5 ГБ": "not converted",
        "2 million": "not converted", "900µs": "not converted", "3fa": "not converted",
        "1.299 €": "ambiguous", "EUR 1.299": "ambiguous", "$5B": "ambiguous", "0xff": "not one",
        "Rs2,450.00": "no number", "1 234": "several", "1'234": "several", "5\t3/4": "several",
        "time<1ms": "not one", ">5": "not one", "99+": "not one", "5‰": "not one", "1½": "not one",
        "lag\n(0 rows)\n": "no number", " 00:00:03\n(1 row)": "several",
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
        ('{"a": 1}', {"field": "a"}, "not true or false"),
        ('{"a": "up", "b": "x"}', {"field": "a", "equals": "up"}, True),
        ('{"a": "up", "b": "x"}', {"field": "a", "contains": ("x",)}, False),
        ("[3.0]", {"field": ".[0]", "equals": "3"}, True),
        ("[1.5e-9]", {"field": "[0]", "below": 1e-8}, True),
        ("[1,2]", {"field": ".", "above": 1}, "list of 2"),
        ("[]", {"field": "length(@)", "below": 1}, True),
        ("{}", {"field": "length(jobs)", "below": 1}, "no key 'jobs'"),
        ("<html>", {"field": "a"}, "not JSON"),
        ("[" * 200 + "]" * 200, {"field": "length(@) == `0`"}, False),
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


def answer_of(output):
    return output.error or (NOT_YET if output.not_yet else output.found)


def check(text, rules, answer):
    given = answer_of(judged(text, **rules))
    assert answer in str(given) if isinstance(answer, str) else given is answer


DF = "Use% Mounted on\n 10% /\n 95% /var\n"
PERCENT = {"matches": (r"(\d+)%",)}
NUMBERS = {
    "any row is above": (DF, PERCENT | {"above": 90}, True),
    "no row is above": (DF, PERCENT | {"above": 95}, False),
    "every row is below": (DF, PERCENT | {"below": 96}, True),
    "rows disagree on below": (DF, PERCENT | {"below": 90}, "Pick a line"),
    "rows disagree on between": (DF, PERCENT | {"above": 5, "below": 90}, "Pick a line"),
    "rows disagree under not": (DF, PERCENT | {"above": 90, "negate": True}, "Pick a line"),
    "a picked row": (DF, {"matches": (r"(\d+)% /$",), "below": 90}, True),
    "the first match of a line": ("10% 95%", PERCENT | {"above": 90}, False),
    "a match over two lines": ("a\n1\na\n9", {"matches": (r"a\n(\d)",), "above": 5}, True),
    "empty matches": ("\n\n9\n", {"matches": (r"(\d*)",), "above": 5}, True),
    "too many rows": ("1%\n" * 10_001, PERCENT | {"above": 5}, "10,000 lines"),
    "a group cuts the front": ("95.5%", PERCENT | {"below": 10}, "only '5' of '95.5%'"),
    "a group cuts the sign": ("t -5%", PERCENT | {"above": 1}, "takes only"),
    "a group cuts the end": ("load 3.9", {"matches": (r"load (\d+)",), "below": 3.5}, "takes only"),
    "a group cuts a size": ("free 3G", {"matches": (r"free (\d+)",), "below": 5}, "takes only"),
    "a group cuts days": ("up 3 days", {"matches": (r"up (\d+)",), "below": 5}, "takes only"),
    "a pattern names the unit": ("up 3 days", {"matches": (r"(\d+) days",), "below": 5}, True),
    "a group in a list": ("avg: 0.52, 9", {"matches": (r"avg: ([\d.]+)",), "below": 1}, True),
    "a group cuts a price": ("1 299 €", {"matches": (r"(\d+) €",), "below": 500}, "takes only"),
    "a group cuts a Swiss price": ("1'299", {"matches": (r"(\d+)$",), "below": 500}, "takes only"),
    "a group takes a column": ("1 299", {"matches": (r"(\d+)$",), "below": 500}, True),
    "a group in a price": ("1.299 €", {"matches": (r"([\d.]+) €",), "below": 5}, "ambiguous"),
    "bits against a size": ("1.5 Gbits/sec", {"below": "100M"}, "not a size"),
    "a word against a size": ("1.5 gigs", {"below": "100M"}, "not a size"),
    "a share against a size": ("91%", {"below": "1G"}, "not a size"),
    "bytes against a size": ("512 bytes", {"below": "1K"}, True),
    "a word against a count": ("412 jobs", {"below": "2k"}, True),
}


@pytest.mark.parametrize("name", NUMBERS)
def test_a_number_is_judged_only_if_it_is_understood(name):
    check(*NUMBERS[name])


def test_the_value_of_several_rows_is_the_highest():
    assert judged(DF, **PERCENT, above=90).value == 95


POD = '{"c": [{"type": "Init", "status": "False"}, {"type": "Ready", "status": "True"}]}'
READY, GONE = "c[?type=='Ready'].status", "c[?type=='Gone'].status"
JOBS = '{"jobs": [{"end": "ok"}, {"end": null}]}'
FIELDS = {
    "a missing key": ('{"b": 1, "c": 2}', "a", {}, "no key 'a': the keys there are b, c"),
    "both sides missing": ('{"s": {}}', "s.ready == s.all", {}, "no key 'ready'"),
    "missing and unequal": ('{"error": 1}', "status != 'red'", {}, "no key 'status'"),
    "missing and negated": ("{}", "!busy", {}, "no key 'busy'"),
    "missing and compared": ("{}", "a", {"changed": True}, "no key 'a'"),
    "missing in one row": ('[{"a": "ok"}, {}]', "[*].a", {"equals": "ok"}, "no key 'a'"),
    "missing in a filter": ('[{"a": 1}, {}]', "length([?a])", {"equals": "1"}, True),
    "missing before or": ("{}", "a.b || `0`", {"below": 1}, True),
    "missing after or": ("{}", "a || b", {}, "no key 'b'"),
    "a key of a list": ("[]", "a", {}, "in a list"),
    "an index of an object": ('{"error": 1}', "[0]", {}, "expects a list"),
    "a filter of an object": ('{"error": 1}', "length([?a])", {"below": 1}, "expects a list"),
    "eaten quotes": ('{"s": "up"}', "s != up", {}, "--field \"s != 'up'\""),
    "eaten quotes in a filter": (POD, "length(c[?type==Ready])", {"below": 1}, "type=='Ready'"),
    "null": ('{"a": null}', "a", {}, NOT_YET),
    "null under a rule": ('{"a": null}', "a", {"equals": "ok", "negate": True}, NOT_YET),
    "null under stale": ('{"a": null}', "a", {"stale": 5}, NOT_YET),
    "null under changed": ('{"a": null}', "a", {"changed": True}, False),
    "null as a parent": ('{"a": null}', "a.b", {"below": 1}, NOT_YET),
    "null as an operand": ('{"a": null}', "a != 'x'", {}, NOT_YET),
    "null negated": ('{"a": null}', "!a", {}, NOT_YET),
    "null as an argument": ('{"a": null}', "length(a)", {"below": 1}, NOT_YET),
    "null asked for": ('{"a": null}', "a == `null`", {}, True),
    "null asked against": ('{"a": null}', "a != `null`", {}, False),
    "null asked for by equals": ('{"a": null}', "a", {"equals": "null"}, True),
    "a null row is not dropped": (JOBS, "jobs[*].end", {"equals": "ok"}, "list of 2"),
    "a function drops null rows": (JOBS, "length(jobs[*].end)", {"equals": "1"}, True),
    "past the end": ("[]", "[0].a", {"equals": "ok"}, NOT_YET),
    "an empty filter": (POD, GONE, {"equals": "True"}, NOT_YET),
    "an empty filter as an operand": (POD, f"{GONE} != 'True'", {}, NOT_YET),
    "an empty filter counted": (POD, f"length({GONE})", {"below": 1}, True),
    "an empty filter asked for": (POD, f"{GONE} == `[]`", {}, True),
    "a list of one": (POD, READY, {"equals": "True"}, True),
    "a list of one alone": (POD, READY, {}, True),
    "a list of one as an operand": (POD, f"{READY} != 'True'", {}, False),
    "a list of one before or": (POD, f"{READY} != 'True' || `false`", {}, False),
    "a list of one false": ("[false]", "@ && `true`", {}, False),
    "a list of one number": ("[7]", "@", {"above": 5}, True),
    "a list of one as a list": (POD, READY, {"equals": '["True"]'}, True),
    "a longer list": (POD, "c[*].status", {"equals": "True"}, "list of 2"),
    "a longer list as an operand": (POD, "c[*].status != 'True'", {}, "list of 2"),
    "a longer list searched": (POD, "c[*].status", {"contains": ("False",)}, True),
    "a longer list as a list": ("[1, 2]", "@", {"equals": "[1, 2]"}, True),
    "an empty list": ("[]", "@", {"equals": "x"}, False),
    "a number as a number": ('{"a": 1.0}', "a", {"equals": "1.0"}, True),
    "text as text": ('{"a": "1.10"}', "a", {"equals": "1.1"}, False),
    "true is not 1": ('{"a": true}', "a", {"equals": "1"}, False),
    "true in any case": ('{"a": true}', "a", {"equals": "True"}, True),
    "true as text": ('{"a": "true"}', "a", {}, True),
    "false as text": ('{"a": "false"}', "a", {}, False),
    "a number in quotes": ('{"a": 0}', "a != '0'", {}, False),
    "text in order": ('{"a": "7"}', "a > `5`", {}, "to_number"),
    "jq's length": (JOBS, ".jobs | length", {"below": 1}, "write length(jobs)"),
    "JSON Lines": ('{"a": 1}\n{"a": 2}\n', "a", {"above": 1}, "JSON Lines"),
    "a change that would be missed": (POD, f"{READY} == 'True'", {"changed": True}, "missed"),
}


@pytest.mark.parametrize("name", FIELDS)
def test_a_field_is_judged_only_if_it_is_there(name):
    text, expression, rules, answer = FIELDS[name]
    check(text, rules | {"field": expression}, answer)


@pytest.mark.parametrize(
    ("text", "expression", "digested"),
    [
        (POD, READY, b'["True"]'),
        (POD, GONE, b"[]"),
        (JOBS, "jobs[*].end", b'["ok"]'),
        (JOBS, "jobs[1].end != 'ok'", b"true"),
        ('{"a": 1.0}', "a", b"1"),
    ],
)
def test_a_stored_baseline_still_stands(text, expression, digested):
    stored = blake2b(digested, digest_size=16).hexdigest()
    assert judged(text, field=expression, changed=True).digest == stored


@pytest.mark.parametrize(
    ("rules", "values", "met"),
    [
        ({"equals": "ok", "negate": True}, [None, "ok", "bad"], [False, False, True]),
        ({"equals": "ok", "after_false": True}, [None, "ok", "no", "ok"], [False] * 3 + [True]),
        ({"changed": True}, [None, None, "2030"], [False, False, True]),
        ({"changed": True}, ["2030", None], [False, True]),
        ({"stale": 5}, [None, None, "a", None, "a", "a"], [False] * 5 + [True]),
    ],
)
def test_null_is_neither_true_nor_false(rules, values, met):
    rules = rules | {"field": "a"}
    part = Part({"kind": "probe", "command": "x"}, read_rules(rules))
    progress, standing, answers = PartProgress(), Standing(), []
    for index, value in enumerate(values, 1):
        output, at = judged(json.dumps({"a": value}), **rules), index * 10
        seen = Observation(
            output.found, error=output.error, not_yet=output.not_yet, digest=output.digest
        )
        progress = advance(part, progress, standing, seen, at, at, at_interval=True)
        answers.append(standing.holds)
    assert answers == met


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


def test_a_probe_s_null_does_not_fire_under_not(daemon):
    rules = "--field", "a", "--equals", "ok", "--not", "--dry-run"
    result = daemon.ctl("add", "x", "--probe", """echo '{"a": null}'""", *rules, status=1)
    assert result.stdout.startswith("not met (a is null)")
