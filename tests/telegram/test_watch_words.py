"""The Details of a watch, for conditions that take long to bring about."""

from pepewatchd.telegram.bot.watch_words import details, entry
from pepewatchd.watches.messages import timestamp

NOW = 1_800_000_000
CHECK = {"at": timestamp(NOW - 30), "met": False, "failed": False, "exit_code": 0, "output": ""}
CHECK |= {"error": None, "note": None, "value": None}
WATCH = {"description": "disk", "state": "pending", "outcome": None, "waiting": False, "held": []}
WATCH |= {"next_check_at": timestamp(NOW + 90), "interval": 120, "checks": 10, "max_checks": 100}
WATCH |= {"until": None, "trigger": {"kind": "probe"}, "created_at": timestamp(NOW - 300)}


def part(condition, check=CHECK, **fields):
    usual = {"group": 0, "unless": False, "happened": False, "trend": None}
    usual["trigger"] = {"kind": "probe" if condition == "df" else "log"}
    return usual | {"condition": condition, "last_check": check} | fields


def test_each_part_is_told_with_its_trend():
    rising = {"trend": "rising", "expected_at": timestamp(NOW + 1790), "match": {"above": 90.0}}
    parts = [
        part("df", CHECK | {"value": 81.0}, **rising),
        part("the job", CHECK | {"met": True, "note": "exit 3"}, happened=True),
        part("the port", CHECK | {"error": "No such host."}, group=1),
        part("the pid", None, group=2, unless=True),
    ]
    assert details(WATCH | {"parts": parts}, NOW, has_budget=True).split("\n\n") == [
        "👀 disk\nWatching. Next check in 1m 30s.\nChecks every 2m; 10 so far.\n"
        "Gives up after about 3h more of watching.",
        "Waiting on: the command df\nChecked 30s ago: not yet\n"
        "Now 81 and rising; at this pace above 90 in about 30m.",
        "And: the job\nChecked 30s ago: it has happened (exit 3)",
        "Or: the port\nChecked 30s ago: could not tell. No such host.",
        "Fails if: the pid\nNot checked yet.",
    ]


def test_a_job_has_no_interval_and_is_said_to_have_ended_only_once_it_has():
    trigger = {"kind": "job", "program": "make"}
    ending = part("job make has ended", None, trigger=trigger)
    job = WATCH | {"trigger": trigger, "parts": [ending], "last_check": None}
    assert entry(job, NOW).split("\n")[1:] == [
        "Waiting on: the end of the command make",
        "Running. It began 5m ago.",
    ]
    assert "Checks every" not in details(job, NOW, has_budget=True)
    ending["last_check"] = CHECK | {"met": True, "failed": True, "note": "exit 2 after 5m"}
    ending["happened"] = True
    assert details(job, NOW, has_budget=True).endswith("it failed (exit 2 after 5m)")


def test_the_longest_details_fit_one_message():
    loud = part("🚨" * 999, CHECK | {"output": f"{'🚨' * 999}\n" * 9})
    text = details(WATCH | {"parts": [loud] * 8}, NOW, has_budget=False)
    assert len(text.encode("utf-16-le")) // 2 <= 4096
