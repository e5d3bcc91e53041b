"""A trigger and its rules in words, with nothing hidden or shortened."""

import re
from collections.abc import Container, Iterable, Mapping, Set
from functools import cache
from typing import Any

from pepewatchd.catalog import RULES, TRIGGERS, Option
from pepewatchd.catalog.durations import format_duration
from pepewatchd.catalog.text import format_number

Values = Mapping[str, Any]

FIRING = {  # By --alert and --repeat.
    (True, False): "once, as an alert",
    (False, True): "each time",
    (True, True): "for each incident, as an alert",
}


def describe(settings: Values, rules: Values) -> str:
    """Word a trigger with the first of its templates that can be filled, and then its rules."""
    kind = TRIGGERS[settings["kind"]]
    is_opposite = rules.get("negate") and not (_denied(rules) and kind.rules_decide)
    trigger, said = _filled(kind.opposite if is_opposite else kind.wording, settings, rules)
    if denies_a_page(settings, rules):
        trigger = settings["url"]
    stated = describe_rules(settings, rules, said)
    return f"{trigger} ({stated})" if stated else trigger


def denies_a_page(settings: Values, rules: Values) -> bool:
    """Say whether --not asks what a page lacks, and not also about its status."""
    return "url" in settings and "status" not in settings and bool(_denied(rules))


def name_opposite(settings: Values, rules: Values) -> str:
    """Word a --not condition without the text of its rules, for a name."""
    if _denied(rules):
        return f"{settings[TRIGGERS[settings['kind']].subject.name]} does not match"
    return _filled(TRIGGERS[settings["kind"]].opposite, settings, {})[0]


def describe_rules(settings: Values, rules: Values, said: Container[str] = ()) -> str:
    """Word the trigger's own options, and then `rules`, which holds only those that were given."""
    kind, denied = TRIGGERS[settings["kind"]], _denied(rules)
    if not rules:
        return ", ".join(filter(None, _phrases(kind.options, settings)))
    unsaid = [each for each in RULES.values() if each.name not in said and each.name not in denied]
    place = unsaid.index(RULES["negate"])
    opposites = (RULES[name]._replace(phrase=RULES[name].opposite) for name in denied)
    is_alternative = bool(denied) and not (kind.rules_decide or denies_a_page(settings, rules))
    phrases = [
        *_phrases(kind.options, settings),
        *_phrases(unsaid[:place], rules),
        "or " * is_alternative + " or ".join(_phrases(opposites, rules)),
        *_phrases(unsaid[place:], rules),
    ]
    return ", ".join(filter(None, phrases))


def _is_given(value: object) -> bool:
    """Say whether an option has a value. The number 0 is one."""
    return value is not None and value is not False and value != () and value != []


def _denied(rules: Values) -> Values:
    """Return the rules that --not turns round. Beside another, --field only picks the value."""
    if not rules.get("negate"):
        return {}
    deciding = {name: value for name, value in rules.items() if RULES[name].opposite}
    return {name: value for name, value in deciding.items() if name != "field"} or deciding


def _filled(templates: Iterable[str], settings: Values, rules: Values) -> tuple[str, Set[str]]:
    """Return the first template that can be filled, and the names that it has used."""
    kind = TRIGGERS[settings["kind"]]
    words = _given_words(kind.settings, settings) | _given_words(RULES.values(), rules)
    words |= {name: settings[name] for name in kind.derived if name in settings}
    template = next(each for each in templates if _fields(each) <= words.keys())
    return template.format_map(words), _fields(template)


@cache
def _fields(template: str) -> frozenset[str]:
    return frozenset(re.findall(r"{(\w+)}", template))


def _given_words(options: Iterable[Option], values: Values) -> dict[str, str]:
    return {
        each.name: _words(each, values[each.name])
        for each in options
        if each.name in values and _is_given(values[each.name])
    }


def _phrases(options: Iterable[Option], values: Values) -> list[str]:
    return [
        option.phrase.format(_words(option, each))
        for option in options
        if option.phrase and _is_given(values.get(option.name))
        for each in (values[option.name] if option.repeatable else [values[option.name]])
    ]


def _words(option: Option, value: Any) -> str:
    match option.type:
        case "flag":
            return ""
        case "duration":
            return format_duration(value)
        case "words":
            return " or ".join(value)
        case "value" if isinstance(value, float):
            return format_number(value)
        case _:
            return str(value)
