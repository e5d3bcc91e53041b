"""Searching a stream: the answer must not depend on where the reads fall."""

import pytest

from pepewatchd.catalog.credentials import hide_credentials
from pepewatchd.protocol.errors import Refusal
from pepewatchd.triggers.matching.output import Output
from tests.support.records import make_rules


def search(pieces, complete=True, **rule):
    output = Output(make_rules(**rule))
    for piece in pieces:
        output.feed(piece)
    output.finish(complete=complete)
    return output


@pytest.mark.parametrize(
    ("data", "rule", "found"),
    [
        (b"db \x1b[1;32mup\x1b(B\x1b[m", {"contains": "db up"}, True),
        ("señal".encode(), {"contains": "ñ"}, True),
        ("señal".encode(), {"matches": "^se.al$"}, True),
        ("sen\u0303al".encode(), {"contains": "se\xf1al"}, True),
        ("[se\xf1al]".encode(), {"contains": "[sen\u0303al]"}, True),
        ("\xc9TE\u0301".encode(), {"contains": "\xe9t\xe9", "ignore_case": True}, True),
        ("e\u0301\xe9\xf1".encode(), {"matches": "^(?P<\xe9>\xe9{2})[\xf1a]$"}, True),
        ("\u1112\u1161\u11ab".encode(), {"contains": "\ud55c"}, True),
        (b"senal", {"contains": "se\xf1al"}, False),
        (b"+OK\r\n", {"contains": "+OK\r\n"}, True),
        (b"a\nok\nb", {"matches": "^ok$"}, True),
        (b"a\r\nok\r\nb", {"matches": "^ok$"}, True),
        (b"ok", {"matches": "^ok$"}, True),
        (b"okay\n", {"matches": "ok$"}, False),
        (b"okay\n", {"matches": r"ok\b"}, False),
        (b"not ok\n", {"matches": "^ok"}, False),
        (b"one line\n", {"matches": "^$"}, False),
        (b"a\n\nb\n", {"matches": "^$"}, True),
        (b"a b", {"contains": "a", "matches": "c"}, False),
        (b"a c", {"contains": "a", "matches": "c"}, True),
    ],
)
def test_every_split_gives_the_same_answer(data, rule, found):
    splits = [[data[:cut], data[cut:]] for cut in range(len(data) + 1)]
    for pieces in (*splits, [bytes([byte]) for byte in data]):
        assert search(pieces, **rule).found is found, pieces


def test_the_start_of_the_window_is_not_the_start_of_a_line():
    assert not search([b"x" + b"a" * 60_000] + [b"a" * 60_000] * 3, matches="^a").found


def test_output_that_was_cut_short_has_no_end_of_line():
    assert not search([b"count: 1"], complete=False, matches="count: 1$").found


def test_the_digest_covers_all_output_but_not_its_colour():
    tail = b"x" * 10_000
    assert search([b"a", tail], changed=True).digest != search([b"b", tail], changed=True).digest
    assert search([b"\x1b[3", b"1ma"], changed=True).digest == search([b"a"], changed=True).digest


def test_the_kept_tail_is_at_most_4_kib_of_whole_characters():
    assert search(["ñ".encode() * 5000 + b"!"]).text == "ñ" * 2047 + "!"
    assert len(search([b"\xff" * 5000]).text.encode()) <= 4096


@pytest.mark.parametrize("password", ["p@ss", "x" * 5000])
def test_a_password_of_any_length_is_hidden(password):
    assert hide_credentials(f"GET https://ana:{password}@host/a") == "GET https://***@host/a"


def test_a_pattern_that_would_hang_re_is_harmless():
    assert not search([b"a" * 100_000 + b"!"], matches="^(a+)+$").found


@pytest.mark.parametrize("pattern", ["(", r"(a)\1", "(?=a)", "a{9999}"])
def test_a_bad_pattern_is_refused_with_the_reason(pattern):
    with pytest.raises(Refusal, match="RE2"):
        Output(make_rules(matches=pattern))
