"""Options and value types that several commands share."""

import os
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import click

from pepectl.display import output
from pepewatchd.catalog.durations import parse_duration


class _Parsed(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    """click 8.2 would drop the words of the parser's ValueError."""

    def __init__(self, name: str, parse: Callable[[str], object]) -> None:
        self.name, self._parse = name, parse

    def convert(self, value: Any, param: Any, ctx: Any) -> object:
        try:
            return self._parse(value)
        except ValueError as error:
            self.fail(str(error), param, ctx)


class Moment(str):
    """A time in RFC 3339."""

    typed: str


def _parse_when(text: str) -> Moment:
    """Read it here, in the caller's time zone."""
    from pepewatchd.catalog.times import parse_when

    moment = Moment(datetime.fromtimestamp(parse_when(text, time.time()), UTC).isoformat())
    moment.typed = text
    return moment


def _parse_since(text: str) -> str:
    from pepewatchd.catalog.times import parse_since

    return datetime.fromtimestamp(int(parse_since(text, time.time())), UTC).isoformat()


DURATION = _Parsed("duration", parse_duration)
WHEN = _Parsed("time", _parse_when)
SINCE = _Parsed("time", _parse_since)


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def go_quiet(context: click.Context, _parameter: object, wanted: bool) -> bool:
    if wanted:
        context.with_resource(output.quietly())
    return wanted


quiet_option = click.option(
    "-q", "--quiet", is_flag=True, expose_value=False, callback=go_quiet,
    help="Print no notices, only errors.",
)  # fmt: skip


def origin() -> str | None:
    """Return the target of the shell that shell-init registered, if this runs in one."""
    session = os.environ.get("PEPEWATCH_SESSION")
    if not session:
        return None
    from pepectl.shells.registration import is_foreign

    return None if is_foreign(session) else f"terminal:{session}"
