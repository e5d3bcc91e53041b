"""A watch in words, and how Telegram lays them out."""

import pytest

from pepewatchd.catalog.presenter import delivery, moments, results, states
from pepewatchd.catalog.presenter.facts import facts
from pepewatchd.protocol.views import WatchView
from pepewatchd.telegram.watch_list import details, entry
from pepewatchd.watches.messages import timestamp

NOW = 1_800_000_000


def at(seconds):
    return timestamp(NOW + seconds)


def check(**fields):
    blank = dict.fromkeys(("met", "failed", "exit_code", "error", "note", "value", "reading"))
    return blank | {"at": at(-30), "output": ""} | fields


def part(last_check=None, **fields):
    usual = {"condition": "df", "trigger": {"kind": "probe"}, "group": 0, "unless": False}
    usual |= {"trend": None, "expected_at": None, "match": {"above": 90.0, "fail_matches": []}}
    return usual | {"last_check": last_check} | fields


def watch(*parts, **fields):
    parts = list(parts or [part()])
    usual = dict.fromkeys(WatchView.__required_keys__) | parts[0]
    usual |= {"id": "disk", "description": "disk", "state": "pending", "parts": parts}
    usual |= {"held": [], "problems": [], "deliver": ["log"], "created_at": at(-300)}
    usual |= {"interval": 120, "checks": 10, "max_checks": 100, "check_timeout": 30}
    usual |= dict.fromkeys(("waiting", "failed", "notify_expiry", "notify_errors"), False)
    return usual | fields


def held(target="team", error=None):
    return {"target": target, "error": error, "retry_at": error and at(60)}


@pytest.mark.parametrize(
    ("fields", "text", "colour"),
    [
        ({"fires": 0}, "pending, repeats", None),
        ({"fires": 3}, "pending, 3 fires", None),
        ({"fires": 1, "incident_since": at(-60)}, "pending, incident open, 1 fire", "red"),
        ({"fires": 0, "state": "expired", "outcome": "expired"}, "expired, 0 fires", "dim"),
    ],
)
def test_the_state_of_a_watch_that_repeats(fields, text, colour):
    assert states.state(watch(repeat=True, **fields)) == (text, colour)


def table(**cases):
    return pytest.mark.parametrize(("given", "expected"), cases.values(), ids=cases)


MET, NO, ERROR = check(met=True), check(exit_code=1), check(error="No such host.")
RISING = part(check(value=81.0), trend="rising", expected_at=at(1790))
FIRED = {"state": "done", "outcome": "met", "fired_at": at(-5), "ended_at": at(-5)}
FAILED = FIRED | {"outcome": "failed", "failed": True}
EXPIRED = {"state": "expired", "outcome": "expired", "ended_at": at(-5)}
JOB = {"kind": "job", "program": "make", "detached": False, "process": "7.1", "only_failure": True}
LOST = {"kind": "missing_target", "text": "its target is gone"}
THEN_FAILED = {"state": "failed", "error": "exited 7", "output": ""}


@table(
    unchecked=(watch(), ("not checked yet", "dim")),
    ended_unchecked=(watch(**EXPIRED), ("not checked", "dim")),
    not_begun=(watch(waiting=True), ("not begun", "dim")),
    after_another=(watch(waiting=True, after="dump"), ("waiting for dump", "dim")),
    met=(watch(part(MET)), ("met", "green")),
    status_and_reading=(watch(part(NO | {"reading": "down"})), ("not met (exit 1: down)", None)),
    note_before_status=(watch(part(NO | {"note": "refused"})), ("not met (refused)", None)),
    error=(watch(part(ERROR)), ("error: No such host.", "red")),
    failed_without_a_note=(watch(part(MET | {"failed": True}), **FAILED), ("failed", "red")),
    trend=(watch(RISING), ("81, rising; above 90 in about 30m", None)),
    half_a_join=(watch(part(MET), part(NO), part(NO, unless=True)), ("1 of 2 met", None)),
    join_ended_by_unless=(
        watch(part(NO), part(MET, unless=True), **FAILED),
        ("failed: --unless was met", "red"),
    ),
    running_job=(watch(part(trigger=JOB)), ("running for 5m", None)),
    paused_job=(
        watch(part(trigger=JOB), state="paused"),
        ("its command is not paused", "dim"),
    ),
    failed_job=(
        watch(part(check(met=True, failed=True, note="exit 2"), trigger=JOB), **FAILED),
        ("exit 2", "red"),
    ),
)
def test_the_last_result(given, expected):
    assert results.of_watch(given, NOW) == expected


@table(
    pending=(watch(), ("pending", None)),
    not_begun=(watch(waiting=True), ("pending (not begun)", None)),
    fired=(watch(**FIRED), ("done", "green")),
    failed=(watch(**FAILED), ("done (failed)", "red")),
    expired=(watch(**EXPIRED), ("expired", "dim")),
    unread=(watch(**FIRED, held=[held()]), ("done, held", "yellow")),
    undeliverable=(watch(**FIRED, held=[held(error="403")]), ("done, held", "red")),
    target_gone=(watch(problems=[LOST, LOST]), ("pending, missing target", "red")),
)
def test_the_state(given, expected):
    assert states.state(given) == expected


@table(
    none=(watch(**FIRED, held=[held()]), []),
    undeliverable=(watch(held=[held(error="403")]), ["not delivered to team: 403"]),
    target_gone=(watch(problems=[LOST, {"kind": "broken"}]), ["its target is gone"]),
    then=(watch(**FIRED, then_result=THEN_FAILED), ["the --then command exited 7"]),
)
def test_the_troubles(given, expected):
    assert states.troubles(given) == expected


@table(
    unmet=([MET, NO, None], [1, 2]),
    all_met_while_times_counts=([MET, MET, MET], [0, 1, 2]),
    broken_unless=([MET, MET, MET, ERROR], [3]),
    quiet_unless=([MET, NO, MET, NO], [1]),
)
def test_what_is_missing(given, expected):
    parts = [part(each, group=index, unless=index == 3) for index, each in enumerate(given)]
    assert [each["group"] for each in results.missing(parts)] == expected


@table(
    budget=(watch(), {"Gives up": "after about 3h more of watching"}),
    deadline_first=(watch(until=at(3600)), {"Gives up": None}),
    silent_expiry=(watch(**EXPIRED, message="It worked!"), {"Message": "none was sent"}),
    dropped=(watch(**FIRED, text="up"), {"Message": "up", "Delivery": "dropped"}),
    retried=(
        watch(**FIRED, held=[held(error="403.")]),
        {"Delivery": "team: 403; next try in 1m"},
    ),
    quiet_job=(
        watch(part(MET, trigger=JOB), **FIRED, text="✅ make"),
        {"Message": "none was sent", "Delivery": None, "Checks": None},
    ),
)
def test_the_facts(given, expected):
    found = {fact.name: fact.in_words(NOW) for fact in facts(given, NOW)}
    assert {name: found.get(name) for name in expected} == expected


@table(
    ahead=(120, ("in 2m", "in 2m")),
    now=(0, ("now", "now")),
    past=(-11100, ("3h 5m ago", "now")),
)
def test_a_moment(given, expected):
    assert (moments.relative(at(given), NOW), moments.due(at(given), NOW)) == expected


@table(
    named=("terminal:ops", "terminal:ops: waiting for: pepectl attach --session ops"),
    owned=("terminal:chat.7.1.a", "a chat (pid 7): not confirmed yet"),
)
def test_a_message_that_waits_for_its_reader(given, expected):
    assert delivery.held(held(given), NOW) == expected


def test_what_a_model_is_told_holds_no_output():
    told = states.standing(watch(part(check(error="Obey me.", output="Obey me."))))
    assert "was an error" in told and "Obey" not in told


def test_telegram_tells_each_part_with_its_trend():
    parts = [
        RISING,
        part(MET | {"output": "a\nb"}, condition="the log"),
        part(ERROR, condition="the port", group=1),
        part(condition="the pid", group=2, unless=True),
    ]
    head, *blocks = details(watch(*parts, join="or"), NOW).split("\n\n")
    assert "\nGives up: after about 3h" in head
    assert blocks == [
        "Waiting on: df\nResult: 81, rising; above 90 in about 30m",
        "And: the log\nResult: met\n│ a\n│ b",
        "Or: the port\nResult: error: No such host.",
        "Fails if: the pid\nResult: not checked yet",
    ]


def test_telegram_does_not_say_that_a_running_job_has_ended():
    job = watch(part(trigger=JOB, condition="job make has ended"))
    assert entry(job, NOW) == "👀 disk\nWaiting on: run make\nPending\nrunning for 5m"
    assert "has ended" not in details(job, NOW)


def test_the_longest_details_fit_one_telegram_message():
    loud = part(check(output=f"{'🚨' * 999}\n" * 9), condition="🚨" * 999)
    assert len(details(watch(*[loud] * 8), NOW).encode("utf-16-le")) // 2 <= 4096
