"""A condition under --not says what is waited for."""

import pytest

from pepewatchd.catalog import TRIGGERS
from pepewatchd.watches.condition import Part, Rules

PROBE = {"kind": "probe", "command": "/bin/ls job.lock"}
URL = {"kind": "url", "url": "https://db/health"}


@pytest.mark.parametrize(
    ("trigger", "rules", "in_full", "briefly"),
    [
        ({"kind": "file", "path": "/a/x"}, {}, "file /a/x is gone", "file x is gone"),
        ({"kind": "process", "name": "dd"}, {"times": 2},
         "process dd is running (2 times in a row)", "process dd is running"),
        (PROBE, {}, "/bin/ls job.lock fails", "ls fails"),
        (PROBE, {"contains": ("a", "b")},
         "/bin/ls job.lock (does not contain 'a' or does not contain 'b')", "ls does not match"),
        (PROBE, {"field": "ok"}, "/bin/ls job.lock (field ok is false)", "ls does not match"),
        (PROBE, {"field": "n", "above": 3.0},
         "/bin/ls job.lock (field n, not above 3)", "ls does not match"),
        (URL, {}, "https://db/health does not answer 2xx", "db does not answer 2xx"),
        (URL, {"equals": "ok"},
         "https://db/health (is not 'ok')", "db does not match"),
        (URL | {"status": 200}, {"equals": "ok"},
         "https://db/health does not answer 200 (or is not 'ok')", "db does not match"),
        ({"kind": "agent", "question": "Up?", "evidence": "cat secret"}, {},
         "a no to: Up? [evidence: cat secret]", "a no to: Up?"),
    ],
)  # fmt: skip
def test_the_opposite_is_in_plain_words(trigger, rules, in_full, briefly):
    part = Part(trigger, Rules(negate=True, **rules))
    assert (part.describe(), part.describe_briefly()) == (in_full, briefly)


def test_every_trigger_that_takes_not_has_words_for_it():
    assert all(kind.opposite for kind in TRIGGERS.values() if "negate" in kind.rules)
