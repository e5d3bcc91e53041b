"""What a person is shown before they allow a watch: all of it, with nothing invisible."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from functools import partial

from pepewatchd.admission.decisions import differences
from pepewatchd.catalog.credentials import hide_credentials
from pepewatchd.catalog.durations import format_duration
from pepewatchd.catalog.rules import STATE_RULES
from pepewatchd.catalog.wording import FIRING, describe_rules
from pepewatchd.channels.targets import shown
from pepewatchd.channels.terminal import ends_with_a_process
from pepewatchd.llm.prompts import local_time
from pepewatchd.protocol.views import ApprovalAction, ApprovalView
from pepewatchd.watches.condition import Part
from pepewatchd.watches.messages import timestamp
from pepewatchd.watches.model import BaseSpec, Spec
from pepewatchd.watches.proposals import Approval, JobProposal, Proposal

_NOT_PLAIN = re.compile("[^ -~]")
_NAMES = {"\n": "newline", "\r": "carriage return", "\t": "tab"}
# Letters, marks and symbols that draw nothing; and our own bracket, so that none is forged.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\ufffc"
    "\U0001d159\U000e0100-\U000e01ef⟨]"
)
# Padding could push the rest out of sight, or wrap it so that it looks like the next field.
_PADDING = re.compile(" {9,}")
_TITLES = {
    "create": "Watch", "edit": "Change", "cancel": "Cancel", "pause": "Pause",
    "check": "Check once", "run": "Job",
}  # fmt: skip
_OF_EXIT_STATUS = {*STATE_RULES, "fail_matches", "ignore_case"}  # These leave it to decide.
_VERBS = ("contains", "matches", "equals", "does not", "is not")

Field = tuple[str, str | None]


def spelled_out(text: str) -> str:
    """Return the text as one line in which every character can be seen."""
    text = _NOT_PLAIN.sub(lambda found: _character(found[0], text[max(found.start() - 1, 0)]), text)
    return _PADDING.sub(lambda run: f"⟨{len(run[0])} spaces⟩", text)


def approval_view(approval: Approval) -> ApprovalView:
    return {
        "id": approval.id,
        "description": approval.proposal.spec.description,
        "summary": summarise(approval.proposal, approval.action),
        "action": approval.action,
        "conversation": approval.conversation,
        "created_at": timestamp(approval.created_at),
        "expires_at": timestamp(approval.expires_at),
    }


def summarise(proposal: Proposal | JobProposal, action: ApprovalAction) -> str:
    fields: list[Field] = [(_TITLES[action], proposal.spec.description)]
    if isinstance(proposal, JobProposal):
        fields += _job_fields(proposal, action)
    elif action in ("cancel", "pause"):  # Nothing will run, so nothing secret need be shown.
        fields.append(("Waits for", proposal.spec.condition.describe(Part.describe_briefly)))
    elif action == "check":
        fields += [*_check_fields(proposal.spec, "Met if"), ("Warning", _warning(proposal.spec))]
    else:
        spec = proposal.spec
        if proposal.edits:
            fields.append(("Differs in", ", ".join(differences(proposal.edits.spec, spec))))
        fields += [*_check_fields(spec, "Until"), *_watch_fields(spec), ("Warning", _warning(spec))]
    return "\n".join(f"{name}: {spelled_out(value)}" for name, value in fields if value)


def _job_fields(proposal: JobProposal, action: ApprovalAction) -> Iterator[Field]:
    spec = proposal.spec
    if action == "run":
        yield "Runs", proposal.command
        yield "In", f"{spec.cwd}, under {spec.shell}"
        yield "Tells", ", ".join(map(_target, spec.deliver))
        yield "Warning", _odd_characters([proposal.command or ""])
        return
    yield "Waits for", spec.describe()
    if proposal.edits and action == "edit":
        yield "Differs in", ", ".join(proposal.edits.changed_flags(spec))
        yield "Deadline", local_time(spec.until) if spec.until else None
        yield "Runs when it fires", spec.then
        yield "In", spec.then and spec.cwd
        yield from _message_fields(spec)


def _check_fields(spec: Spec, label: str) -> Iterator[Field]:
    """Credentials are not hidden in a command: `http://$(reboot)@host` would pass for one."""
    commands = list(dict.fromkeys(each for part in spec.condition.parts for each in part.commands))
    for command in commands:
        yield _numbered("Runs", commands, command), command
    if spec.commands:
        yield "In", f"{spec.cwd}, under {spec.shell}"
    yield label, spec.condition.describe(partial(_condition, commands))
    for part in spec.condition.parts:
        yield from _request_fields(part)


def _request_fields(part: Part) -> Iterator[Field]:
    """What an HTTP request sends, which no other view shows."""
    trigger = part.trigger
    if any(map(trigger.get, ("method", "header", "data"))):
        method = trigger.get("method") or ("POST" if trigger.get("data") else "GET")
        yield "Sends", f"{method} {hide_credentials(trigger['url'])}"
    for option in part.kind.options:
        if option.secret and (value := trigger.get(option.name)):
            for each in value if option.repeatable else [value]:
                yield "Body" if option.name == "data" else option.name.capitalize(), each


def _watch_fields(spec: Spec) -> Iterator[Field]:
    yield "Every", format_duration(spec.interval)
    yield "Budget", _budget(spec)
    yield "Fires", FIRING.get((spec.alert, spec.repeat))
    yield "Starts", local_time(spec.start_at) if spec.start_at else None
    yield "After", spec.after
    yield "Deadline", local_time(spec.until) if spec.until else None
    checked = Counter(each for part in spec.condition.parts for each in part.commands)
    for command in Counter(spec.commands) - checked:
        yield "Runs when it fires", command
    yield from _message_fields(spec)


def _message_fields(spec: BaseSpec) -> Iterator[Field]:
    yield "Composes", spec.compose
    yield "Or says" if spec.compose else "Says", spec.message
    yield "Tells", ", ".join(map(_target, spec.deliver))


def _numbered(word: str, commands: list[str], command: str) -> str:
    return f"{word} {commands.index(command) + 1}" if len(commands) > 1 else word


def _character(character: str, before: str) -> str:
    if character == "\ufe0f" and unicodedata.category(before) == "So":
        return character  # It colours an emoji, as in ⚠️.
    if character.isprintable() and not _BLANK.match(character):
        return character
    return f"⟨{_NAMES.get(character) or f'U+{ord(character):04X}'}⟩"


def _budget(spec: Spec) -> str:
    costs = ", each a model call" * bool(spec.condition.model_calls)
    if (count := spec.max_checks) is None:
        return f"checks until the deadline{costs}"
    span = format_duration(spec.duration or spec.interval * count)
    return f"{count:,} check{'s' * (count != 1)} ({span}){costs}"


def _condition(commands: list[str], part: Part) -> str:
    """The commands have lines of their own, so they are not repeated."""
    rules = describe_rules(part.trigger, part.rules.given())
    aside = rules and f" ({rules})"
    which = "".join(_numbered(" command", commands, each) for each in part.commands)
    which = which * (len(commands) > 1)
    if part.kind.calls_model:
        reader = f"a model that reads{which}" if which else "a model"
        wanted = "no" if part.rules.negate else "yes"
        return f"{reader} says {wanted} to: {part.trigger['question']}{aside}"
    if part.commands and part.rules.given().keys() - _OF_EXIT_STATUS:
        rules = rules if rules.startswith(_VERBS) else f"passes{aside}"
        return f"the output of{which} {rules}" if which else f"its output {rules}"
    if part.commands:
        return f"{which.strip() or 'it'} {'fails' if part.rules.negate else 'exits 0'}{aside}"
    return hide_credentials(part.describe()) if part.kind.name == "url" else part.describe()


def _target(target: str) -> str:
    if target.startswith("terminal:chat.") and ends_with_a_process(target):
        return "the terminal of this chat, or any terminal once it has ended"
    return shown(target)


def _warning(spec: Spec) -> str | None:
    if any(part.kind.calls_model and not part.commands for part in spec.condition.parts):
        return "there is no evidence command, so the model can see nothing"
    return _odd_characters(spec.commands)


def _odd_characters(commands: list[str]) -> str | None:
    odd = sorted({each for command in commands for each in command if not each.isascii()})
    if not odd:
        return None
    codes = " ".join(f"U+{ord(each):04X}" for each in odd[:8]) + " …" * (len(odd) > 8)
    return f"the command has characters outside ASCII, which may look like others: {codes}"
