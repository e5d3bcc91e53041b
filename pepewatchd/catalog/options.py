"""The options of a whole watch, under the headings that help and the manual give them."""

from pepewatchd.catalog.entries import Option
from pepewatchd.catalog.triggers import EVIDENCE

_WHEN_IT_FIRES = (
    Option(
        "message", "--message", "text", "TEXT",
        "What to send. May use {id} {description} {output} {exit_code} {host} {elapsed} "
        "{fired_at}.",
        "Other braces stay as typed.",
    ),
    Option("compose", "--compose", "text", "PROMPT",
           "A model writes the message; --message is the fallback."),
    Option(
        "deliver", "--deliver", "text", "TARGET",
        "Where to send it: log, terminal[:NAME], desktop, ws:SESSION, telegram:CHAT[/TOPIC], "
        "webhook:URL, an Apprise URL, or a name from [targets]. Repeatable.",
        repeatable=True,
    ),
    Option(
        "then", "--then", "command", "CMD",
        "Run CMD when it fires, at most once.",
        "It gets PEPEWATCH_ID, PEPEWATCH_MESSAGE and PEPEWATCH_OUTPUT.",
    ),
    Option("alert", "--alert", "switch",
           help="It is bad news: the message has a siren, not a tick.",
           manual="With --repeat, a message also says when it clears."),
    Option("repeat", "--repeat", "switch",
           help="Go on after a fire, and fire once for each incident."),
)  # fmt: skip

_TIMING = (
    Option(
        "interval", "--every", "duration", "D",
        "The interval: 2m, or 5m with --ask.",
        "One below the configured minimum is raised to it.",
        low=0,
    ),
    Option("max_checks", "--max-checks", "integer", "N",
           "Expire after N checks: 30 days' worth, or 720 with --ask.",
           "With --alert, --repeat, --cert or --stale it is 400 days' worth."),
    Option(
        "duration", "--for", "duration", "D",
        "Expire after D, with one last check.",
        "A pause or downtime does not count.",
        low=0,
        conflicts={"max_checks": "--max-checks and --for both set the budget. Give one."},
    ),
    Option("check_timeout", "--check-timeout", "duration", "D",
           "The limit for one check: 30s, or 2m with --ask."),
    Option("notify_expiry", "--notify-expiry", "switch",
           help="Say when it expires.", manual="By default it expires silently."),
    Option("notify_errors", "--notify-errors", "switch",
           help="Say when its checks keep being errors: on, except to a JSON webhook."),
    Option(
        "start_at", "--start", "time", "WHEN",
        "Check nothing before WHEN.",
        "That is 18:00 (the next one), 6pm, noon, midnight, 'tomorrow 06:00', 'mon 09:00', "
        "'2026-12-31 23:00', RFC 3339, 2h or +2h, in the caller's time zone.",
    ),
    Option(
        "until", "--until", "time", "WHEN",
        "A deadline: after one last check, say that it did not happen in time.",
        "It replaces the default budget.",
    ),
    Option(
        "after", "--after", "text", "ID",
        "Begin when that watch has fired well.",
    ),
)  # fmt: skip

_PLACE = (
    Option("shell", "--shell", "string", "PATH", "Use this shell, not bash or sh."),
    Option(
        "cwd", "--cwd", "path", "DIR",
        "Run commands in DIR.",
        "By default they have the caller's directory, environment and umask, as with at(1).",
    ),
)  # fmt: skip

# These two groups are the client's to act on.
_ENVIRONMENT = (
    Option("env", "--env", "string", "K=V", "Set a variable. Repeatable.", repeatable=True),
    Option("clean_env", "--clean-env", "flag", help="Pass on only HOME, a plain PATH, and --env."),
)

_FOR_SCRIPTS = (
    Option("wait", "--wait", "flag",
           help="Block until it fires, and print the message. Ctrl-C leaves it running."),
    Option("timeout", "--timeout", "duration", "D", "With --wait: give up waiting after D.",
           "The watch goes on.", low=0),
    Option("if_absent", "--if-absent", "flag",
           help="Succeed if this same watch is already active."),
    Option(
        "replace", "--replace", "flag",
        help="Add the watch, or change the active one of this name to match.",
        manual="Options are compared as typed, the inherited environment is not compared, and a "
        "paused watch stays paused.",
        conflicts={"if_absent": "--if-absent never changes a watch, and --replace does. Give one."},
    ),
    Option(
        "dry_run", "--dry-run", "flag",
        help="Run one check in the daemon, print the result, and save nothing.",
        manual="Exit 0 if it is met, 6 if it is a failed ending, and otherwise 1.",
        conflicts={"wait": "--dry-run saves nothing to --wait for. Give one of them."},
    ),
    Option("allow_duplicate", "--allow-duplicate", "flag",
           help="Allow a condition that another active watch has.",
           manual="The same command in another directory is another condition."),
    Option("quiet", "--quiet", "flag", help="Print no notices, only errors.", short="-q"),
    Option("as_json", "--json", "flag", help="Print JSON."),
)  # fmt: skip

JOINS = (
    Option(
        "and", "--and", "flag",
        help="Start another group, with its own trigger and rules. All must be met.",
        manual="A watch may have 16 triggers.",
    ),
    Option("or", "--or", "flag", help="Like --and, but one group is enough. The two do not mix."),
    Option("unless", "--unless", "flag",
           help="Fail if the condition that follows is met first, or at the same time."),
)  # fmt: skip

OPTIONS = {option.name: option for option in (*_WHEN_IT_FIRES, *_TIMING, *_PLACE, EVIDENCE)}
SECTIONS = {
    "When it fires": _WHEN_IT_FIRES,
    "Timing": _TIMING,
    "Where commands run": _PLACE + _ENVIRONMENT,
    "For scripts": _FOR_SCRIPTS,
}
