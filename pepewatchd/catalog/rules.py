"""The rules, which turn what a trigger saw into met or not met. Conditions list them in order."""

from pepewatchd.catalog.entries import Option

STATE_RULES = frozenset(("negate", "after_false", "times"))  # For an answer that can go either way.
TEXT_RULES = frozenset(("contains", "matches", "fail_matches", "ignore_case"))

_NOT_WITH_CHANGED = (
    "--changed compares one output with another, so it cannot go with {flag}. "
    "To compare a part, use --matches or --field."
)
_VERDICTS = ("equals", "above", "below")

_RULES = (
    Option(
        "field", "--field", "string", "EXPR",
        "The output is JSON, and the other rules see this value.",
        "EXPR is JMESPath, and may start with a dot. With no other rule, it is met by true.",
        phrase="field {}",
        opposite="field {} is false",
    ),
    Option(
        "contains", "--contains", "string", "STR",
        "Met when the output has STR, whatever the exit status.",
        phrase="contains '{}'",
        opposite="does not contain '{}'",
        repeatable=True,
    ),
    Option(
        "matches", "--matches", "pattern", "REGEX",
        "Met when the output matches this RE2 pattern; ^ and $ work per line.",
        phrase="matches '{}'",
        opposite="does not match '{}'",
        repeatable=True,
    ),
    Option(
        "equals", "--equals", "string", "STR",
        "Met when the whole output, trimmed, is STR.",
        phrase="equals '{}'",
        opposite="is not '{}'",
    ),
    Option(
        "above", "--above", "value", "N",
        "Met when the output's number is above N.",
        "If there are several numbers, pick one with --field or a group of --matches.",
        phrase="above {}",
        opposite="not above {}",
    ),
    Option(
        "below", "--below", "value", "N",
        "Met when the output's number is below N. With --above, it must lie between.",
        phrase="below {}",
        opposite="not below {}",
    ),
    Option(
        "ignore_case", "--ignore-case", "flag",
        help="Ignore case in every rule that has text.",
        phrase="ignoring case",
        short="-i",
    ),
    Option(
        "changed", "--changed", "flag",
        help="Met when the output differs from the first good check's.",
        phrase="output changes",
        conflicts=dict.fromkeys(
            ("contains", "negate", "after_false", *_VERDICTS), _NOT_WITH_CHANGED
        ),
    ),
    Option(
        "stale", "--stale", "duration", "D",
        "Met when there has been nothing new for D.",
        "That is a file not written, a log without a matching line, or an output that has not "
        "changed.",
        phrase="nothing new for {}",
        conflicts=dict.fromkeys(
            ("changed", "negate"), "--stale cannot go with {flag}. For news, use --changed alone."
        ) | dict.fromkeys(_VERDICTS, _NOT_WITH_CHANGED.replace("--changed", "--stale")),
    ),
    Option(
        "negate", "--not", "flag",
        help="Met when the condition is false.",
        manual="An error does not count.",
    ),
    Option(
        "after_false", "--after-false", "flag",
        help="Count it only once it has been seen false.",
        phrase="after being false",
    ),
    Option("times", "--times", "integer", "N", "Wait for N checks in a row to meet it.",
           phrase="{} times in a row"),
    Option(
        "fail_matches", "--fail-matches", "pattern", "REGEX",
        "End as failed if the output matches, and skip --then.",
        phrase="fails on '{}'",
        repeatable=True,
    ),
)  # fmt: skip

RULES = {rule.name: rule for rule in _RULES}
