"""A command whose options come from the catalog."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import click

from pepectl import completers
from pepectl.display import output
from pepectl.options import DURATION, WHEN, go_quiet
from pepewatchd.catalog import CONDITION_SECTIONS, Option, check_conflicts
from pepewatchd.linux.process import hide_command_line
from pepewatchd.protocol.errors import Refusal
from pepewatchd.protocol.limits import LARGEST_INTEGER

Stated = list[tuple[Option, Any]]  # The options of a condition with their values, as typed.


class _Path(click.Path):
    """A pattern needs quotes, in which the shell leaves ~ alone."""

    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        return super().convert(os.path.expanduser(value), param, ctx)


_TYPES = {"duration": DURATION, "time": WHEN, "path": _Path(readable=False)}
_COMPLETERS = {
    "--deliver": completers.targets,
    "--unit": completers.units,
    "--journald": completers.units,
}


class _Entry(click.Option):
    """An option of the catalog. One that `states` the condition counts each time it is typed."""

    def __init__(self, option: Option, heading: str, *, states: bool) -> None:
        self.option, self.heading, self.states = option, heading, states
        flag = option.flag
        names = [f"{flag}/--no-{flag[2:]}" if option.type == "switch" else flag, option.short]
        value_type: Any = _TYPES.get(option.type)
        if option.type == "integer":  # The daemon names a trigger's own limits.
            is_count = (option.low, option.high) == (1, LARGEST_INTEGER)
            value_type = click.IntRange(option.low, option.high) if is_count else int
        super().__init__(
            [*filter(None, names), f"_{flag[2:].replace('-', '_')}"],
            type=value_type,
            is_flag=option.type in ("flag", "switch") or None,
            multiple=option.repeatable or states,
            metavar=option.metavar or None,
            help=option.help,
            callback=go_quiet if option.name == "quiet" else None,
            shell_complete=_COMPLETERS.get(flag),
        )

    def get_help_extra(self, ctx: click.Context) -> Any:
        """Leave out the range that click would add to each count."""
        return {}


class CatalogCommand(click.Command):
    """Its function gets `stated`, and `given`: the other options that were given, by name.

    Its help lists the flags of `most_used` first, and the rest under their headings.
    """

    def __init__(
        self,
        *args: Any,
        sections: Mapping[str, Sequence[Option]],
        takes_condition: bool = True,
        most_used: Sequence[str] = (),
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        stating = CONDITION_SECTIONS if takes_condition else {}
        self._most_used = most_used
        self._entries = [
            _Entry(option, heading, states=heading in stating)
            for heading, options in {**stating, **sections}.items()
            for option in {each.flag: each for each in options}.values()
        ]
        self.params += self._entries

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if ctx.resilient_parsing:
            return super().parse_args(ctx, args)
        # click keeps the order within one option only, and a condition needs it between them.
        _, _, order = self.make_parser(ctx).parse_args(list(args))
        typed = [each for each in order if isinstance(each, _Entry)]
        every = self.params  # Settling those that were not typed would take some milliseconds.
        self.params = [each for each in every if each in typed or not isinstance(each, _Entry)]
        try:
            rest = super().parse_args(ctx, args)
        finally:
            self.params = every
        values = {each: ctx.params.pop(each.name or "") for each in dict.fromkeys(typed)}
        queues = {each: iter(values[each]) for each in values if each.states}
        given = [each for each in self._entries if each in values and not each.states]
        ctx.params["stated"] = [(each.option, next(queues[each])) for each in typed if each.states]
        ctx.params["given"] = {each.option.name: values[each] for each in given}
        flags = [each.option.flag for each in typed]
        if flags.count("--after") > 1:
            ctx.fail("--after is given twice, and a watch follows one other. Chain them.")
        if flags.count("--then") > 1:
            output.notice("Only the last --then runs. To run both, join them with &&.", "yellow")
        try:
            check_conflicts([each.option for each in given])
        except Refusal as refusal:
            ctx.fail(refusal.message)
        return rest

    def invoke(self, ctx: click.Context) -> Any:
        hide_command_line()
        return super().invoke(ctx)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        by_flag = {each.option.flag: each for each in self._entries}
        first = [by_flag[flag] for flag in self._most_used]
        begun = {each.heading for each in first}
        sections: dict[str, list[click.Option]] = {"Most used": [*first]}
        for each in self._entries:
            if each not in first:
                sections.setdefault(each.heading, []).append(each)
        sections["Other options"] = [*filter(None, [self.get_help_option(ctx)])]
        for heading, options in sections.items():
            if rows := [row for each in options if (row := each.get_help_record(ctx))]:
                with formatter.section(f"{heading} (the rest)" if heading in begun else heading):
                    formatter.write_dl(rows)
