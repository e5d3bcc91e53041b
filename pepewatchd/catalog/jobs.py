"""The options of `pepectl run`."""

from pepewatchd.catalog.entries import Option
from pepewatchd.catalog.options import OPTIONS, SECTIONS
from pepewatchd.catalog.rules import RULES
from pepewatchd.catalog.triggers import OK_STATUS

# Those of a watch's options that a job has too, and that an edit may change.
JOB_OPTIONS = ("deliver", "message", "compose", "then", "until")

EXPECT_EVERY = Option(
    "expect_every", "--expect-every", "duration", "D",
    "Alert if no run of this --name starts within D, or one runs longer.",
    "The alert is listed as NAME-missed. Each run renews it, and cancel ends it.",
)  # fmt: skip
MIN_DURATION = Option(
    "min_duration", "--min-duration", "duration", "D",
    "Send nothing after a success that took less than D.", low=0,
)  # fmt: skip
NEEDS_NAME = "--expect-every needs --name, by which it knows the next run."

_FOR_SCRIPTS = {option.name: option for option in SECTIONS["For scripts"]}

JOB_SECTIONS = {
    "The job": (
        Option("description", "--name", "text", "DESCRIPTION",
               "What to call it. By default, the program's name."),
        Option("detached", "--detach", "flag", short="-d",
               help="Return at once. CMD survives logout; 'watch output' has what it prints."),
        OK_STATUS._replace(
            help="The exit statuses that are a success, or any. By default, 0.", repeatable=True
        ),
        RULES["fail_matches"]._replace(
            help="It has failed if its output matches, whatever its exit status. Repeatable."
        ),
        OPTIONS["until"]._replace(help="If it still runs at WHEN, say so once, and watch on."),
        EXPECT_EVERY,
    ),
    "When it ends": (
        OPTIONS["deliver"],
        Option("only_failure", "--only-failure", "flag",
               help="Send nothing after a success, unless it was told as late."),
        MIN_DURATION,
        OPTIONS["message"]._replace(
            help=OPTIONS["message"].help.replace("to send", "to send after a success")
        ),
        OPTIONS["compose"],
        OPTIONS["then"]._replace(help="Run CMD after a success, at most once."),
    ),
    "For scripts": (
        _FOR_SCRIPTS["quiet"],
        _FOR_SCRIPTS["as_json"]._replace(help="With --detach: print the watch as JSON."),
    ),
}  # fmt: skip
