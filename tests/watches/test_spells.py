"""When errors are told, and to whom."""

from dataclasses import replace

import pytest

from pepewatchd.store.records import decode_events, encode_events
from pepewatchd.watches import checks, events
from pepewatchd.watches.condition import Check, Observation, Verdict
from tests.support.records import make_watch

DAY = 86400


def errors(start, count, step=30):
    return [(start + step * n, "error") for n in range(count)]


def messages(results, watch=None, **spec):
    """Each result is a time and "no", "error", or "event": an error between checks."""
    watch, sent = watch or make_watch("w", **{"notify_errors": None, "max_checks": None} | spec), []
    for at, result in results:
        check = Check(at, error=None if result == "no" else "not found")
        cause = "event" if result == "event" else "interval"
        context = checks.CheckContext("h", at, cause, None, "webhook:x".__eq__)
        verdict = Verdict(watch.progress.parts, check, Observation())
        checked, consequences = checks.judge(watch, verdict, context)
        (saved,) = decode_events(encode_events([checked]))
        watch = replace(watch, progress=saved.progress)
        sent += [each.notification for each in consequences]
    return sent


@pytest.mark.parametrize(
    ("results", "told_at"),
    [
        (errors(0, 4), []),
        (errors(0, 5), [120]),
        ([*errors(0, 4), (120, "no"), *errors(150, 4)], []),
        (errors(0, 2, step=599), []),
        (errors(0, 2, step=600), [600]),
        ([(0, "error"), (300, "no"), (900, "error")], []),
        ([(n, "event") for n in range(20)], []),
        ([(0, "event"), (600, "event")], [600]),
        (errors(0, 100, step=3600), [3600]),
        ([*errors(0, 5), (200, "no"), *errors(300, 50)], [120]),
        ([*errors(0, 5), (200, "no"), *errors(2 * DAY, 5)], [120, 2 * DAY + 120]),
        ([*errors(0, 5), (200, "no"), *errors(300, 5), *errors(DAY, 9)], [120, DAY + 120]),
        ([*errors(9 * DAY, 5), (0, "no"), *errors(30, 5)], [9 * DAY + 120, 150]),
    ],
)
def test_a_lasting_spell_is_told_once_and_at_most_once_a_day(results, told_at):
    sent = messages(results)
    assert [each.fired_at for each in sent] == told_at
    assert len({each.id for each in sent}) == len(sent)


@pytest.mark.parametrize(
    ("notify_errors", "deliver", "told"),
    [
        (None, ("log", "webhook:x"), [["log"]]),
        (None, ("webhook:x",), []),
        (True, ("log", "webhook:x"), [["log", "webhook:x"]]),
        (False, ("log",), []),
    ],
)
def test_a_machine_is_told_only_if_asked(notify_errors, deliver, told):
    sent = messages(errors(0, 9), notify_errors=notify_errors, deliver=deliver)
    assert [[each.target for each in one.deliveries] for one in sent] == told


def test_a_stored_watch_that_was_told_of_an_earlier_spell_is_told_of_the_next():
    watch = make_watch("w", notify_errors=True)
    progress = replace(watch.progress, errors_reported=True, last_check=Check(0))
    assert len(messages(errors(30, 5), replace(watch, progress=progress))) == 1


@pytest.mark.parametrize("setting", [None, True, False])
def test_the_setting_survives_the_store(setting):
    added = events.Added(make_watch("w", notify_errors=setting))
    assert decode_events(encode_events([added]))[0].watch.spec.notify_errors is setting
