"""Fuzz targets for what a person types in a condition."""

import math
import shlex
from contextlib import suppress
from itertools import product

import click

from pepectl.commands.watch.add import add
from pepectl.commands.watch.request import condition_arguments
from pepewatchd.catalog import TRIGGERS
from pepewatchd.catalog.times import parse_since, parse_when
from pepewatchd.protocol.errors import Refusal
from pepewatchd.triggers.matching import field
from pepewatchd.triggers.matching.lines import Block, LineRule
from pepewatchd.triggers.matching.numbers import find_number, parse_number
from pepewatchd.triggers.matching.output import Output
from pepewatchd.triggers.matching.rules import read_rules
from pepewatchd.triggers.matching.values import output_for

_NOW = 1_800_000_000
_CHANGED = {"changed": True}
_SUBJECTS = {kind.subject.flag for kind in TRIGGERS.values()}


def number(data):
    """What is taken as N means the same in an output."""
    text, bound = data.decode(errors="replace"), None
    with suppress(ValueError):
        assert math.isfinite(find_number(text))
    with suppress(ValueError):
        bound = parse_number(text)
    assert bound is None or bound == find_number(text)


def when(data):
    with suppress(ValueError):
        assert parse_when(data.decode(errors="surrogateescape"), _NOW) >= _NOW
    with suppress(ValueError):
        assert parse_since(data.decode(errors="surrogateescape"), _NOW) <= _NOW


def json_field(data):
    expression, _, document = data.partition(b"\n")
    with suppress(Refusal):
        field.compile_field(text := expression.decode(errors="replace"))
        with suppress(ValueError):
            field.as_bytes(field.pick(text, document).value)


def text_rules(data):
    """The answer does not depend on how the output was cut into reads."""
    wanted, _, output = data.partition(b"\n")
    for rule in ("contains", "matches") if wanted else ():
        with suppress(Refusal):
            rules = read_rules({rule: (wanted[:40].decode(errors="surrogateescape"),)})
            whole, cut = Output(rules), Output(rules)
            whole.feed(output)
            for start in range(0, len(output), 2):
                cut.feed(output[start : start + 2])
            whole.finish()
            cut.finish()
            assert (cut.found, cut.text) == (whole.found, whole.text)


def any_text(data):
    """A text is found in itself, in a stream and in a log, however either is composed."""
    text = "".join(filter(str.isprintable, data.decode(errors="ignore")))[:40]
    for ignore_case in (False, True) if text else ():
        rules = read_rules({"contains": (text,), "ignore_case": ignore_case})
        assert Output(rules).feed(f"{text}\n".encode())
        assert LineRule(rules).first(Block(f"{text}\n".encode()))


def whole_rules(data):
    """A rule that reads all of an output gives an answer or an error, and never a yes with one."""
    typed, _, text = data.partition(b"\n")
    words = typed.decode(errors="replace")
    picks = ({}, {"matches": (words,)}, {"field": words})
    for pick, rule in product(picks, ({"above": "1G"}, {"below": 5}, {"equals": words}, _CHANGED)):
        with suppress(Refusal):
            output = output_for(read_rules(pick | rule))
            output.feed(text)
            output.finish()
            assert not (output.found and output.error)


def command_line(data):
    """No trigger that was typed is dropped."""
    try:
        words = shlex.split(data.decode(errors="replace").replace("@", "").replace("\0", ""))
    except ValueError:
        return
    with (
        suppress(click.UsageError),
        add.make_context("add", words, help_option_names=[]) as context,
    ):
        stated = context.params["stated"]
        request = condition_arguments(stated)
        typed = [option for option, _ in stated if option.flag in _SUBJECTS]
        assert len(request.get("parts", [request])) == len(typed)


TARGETS = {
    number: [b"91%", b" 0,52", b"1,234,567", b"-1e6", b"free 512MiB"],
    when: [
        b"6pm",
        b"tomorrow 06:00",
        b"mon 09:00",
        b"2028-12-31T23:00:00+01:00",
        b"+2h",
        b"7d ago",
    ],
    json_field: [b'.a[0].b\n{"a": [{"b": 1.5}]}', b'length(x[?y > `1`])\n{"x": [{"y": 2}]}'],
    text_rules: [b"^ok$\nokay\r\nok\r", b"db up\n\xef\xbb\xbfdb \x1b[32mup", b"a+\\b\naab aa"],
    any_text: ["[se\xf1al] e\u0301 \\Q\ud55c".encode()],
    whole_rules: [b"(\\S+)%\n/ 10%\n/var 1,5%", b'a[?b>`1`].c\n{"a": [{"b": 2, "c": "3G"}]}'],
    command_line: [
        b"--port a:1 --port b:2 --and --url u --contains ok --status 200 -i",
        b"--file a --or --log b --matches x --matches y --unless --pid 4 --every 5",
    ],
}
