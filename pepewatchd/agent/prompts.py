"""What the chat model is told. After a change here, run the evaluation again.

It is short, since local models have small contexts. What varies comes late, so that a server can
keep the rest in its cache: the time and the news go with the newest message. The host and the
directory do not, for there a small model takes them for what is to be watched.
"""

import json
from collections.abc import Sequence
from typing import Any

from pepewatchd.agent.arguments import PARAMETERS
from pepewatchd.catalog.arguments import KINDS
from pepewatchd.llm.prompts import local_time
from pepewatchd.llm.replies import Message

_INTRODUCTION = (
    "You are Pepewatch, on a Linux host. A watch re-checks a condition, tells the user once, in "
    "this conversation, and stops. Reply briefly, in plain text, in the user's language."
)
_WITH_TOOL = """\
Manage watches with the watch tool. Its arguments:
{arguments}

The triggers, and what each waits for:
{triggers}
Prefer a built-in trigger, then probe. Use agent only if it takes judgement: each check costs a \
model call. Give only the arguments that the user asked for; in an edit, only what changes. \
explain tells the user what a watch saw. Never invent a path, host, name or command. To find one, \
use look, whose subject is a path, or a word to find among programs, units and listening ports. \
For a JSON reply, give field. For a summary in the message, give compose.

Examples:
{examples}

For such a request, call the tool at once: only a call does anything, and the user is asked to \
approve it. Claim only what its result confirms. Reply in words, with no call, to thanks, \
greetings and questions about you. If the user names nothing that could be checked, ask which \
file, process, URL or command would tell. Copy names, paths and commands exactly as the user gave \
them. To wait until something is gone, down or stopped, set negate, except with pid and process."""
_WITHOUT_TOOL = "You cannot create, see or change watches here. The user can: pepectl watch --help"

# Shorter than the catalog's help, which serves for a trigger that is not here.
_TRIGGERS = {
    "file": "a path exists, or with negate is gone; it may be a pattern with *, ? or **",
    "log": "a new line in a file, or in a pattern's files, passes contains or matches",
    "pid": "the process with this number has ended; it tells whether it failed",
    "process": "no process of this name is left; it cannot tell how it ended, so prefer pid",
    "port": "HOST:PORT accepts connections, or with negate refuses them",
    "url": "a URL answers 2xx, or with negate is down; also postgres://, mysql:// and redis://",
    "unit": "a systemd service is active, or with negate has stopped",
    "journald": "a unit logs a line with the text in contains",
    "cert": "HOST has a valid certificate; its output is the days left",
    "probe": "a quick, read-only sh command exits 0, or prints the text in contains",
    "agent": "a model reads an sh command's output, and answers yes to the question in ask",
}


def _create(trigger: str, subject: str, **arguments: Any) -> dict[str, Any]:
    return {"action": "create", "trigger": trigger, "subject": subject, **arguments}


# Their arguments are in the schema's order, which a server's grammar may enforce.
EXAMPLES = {
    "Tell me when a PDF lands in /srv/fax": _create("file", "/srv/fax/*.pdf"),
    "Pausa wiki-caida": {"action": "pause", "id": "wiki-caida"},
    "I want to know once /run/sync.flag is removed": _create("file", "/run/sync.flag", negate=True),
    "Read `last -9` and tell me if a login looks odd":
        _create("agent", "last -9", ask="Does a login look odd?"),
    "Wait for 'cache warm' to appear in /opt/shop/out.log":
        _create("log", "/opt/shop/out.log", contains="cache warm"),
    "Say when 912 is done": _create("pid", "912"),
    "Is mq1 listening on port 5672 yet? Try every 3 minutes":
        _create("port", "mq1:5672", every="3m"),
    "Check mq1-up hourly instead": {"action": "edit", "id": "mq1-up", "every": "1h"},
    "Dime cuando el servicio redis esté en marcha": _create("unit", "redis"),
    "Avisa si http://wiki.lan se cae": _create("url", "http://wiki.lan", negate=True),
    "Tell me when /var/spool/out holds over 20 files":
        _create("probe", "ls /var/spool/out | wc -l", above="20"),
    "Which watches do I have?": {"action": "list"},
    "nas se reinicia; avisa cuando caiga y vuelva su puerto 445":
        _create("port", "nas:445", after_false=True),
    "Let me know when tar is no longer running": _create("process", "tar"),
    "Cada 20 minutos, mira si http://ci.lan/7 muestra 'Listo'":
        _create("url", "http://ci.lan/7", every="20m", contains="Listo"),
    "Alert me under 21 days before the certificate of id.lan expires":
        _create("cert", "id.lan", below="21"),
    "Did my encoder stop? Tell me when it does, and if it crashed":
        {"action": "look", "subject": "encode"},
    "Say when the JSON at http://ci.lan/api/9 has state passed":
        _create("url", "http://ci.lan/api/9", field="state", equals="passed"),
    "Cuando acabe el 3310, resume lo que diga `tail etl.log`":
        _create("pid", "3310", compose="Resume cómo acabó", evidence="tail etl.log"),
    "Delete scan-in": {"action": "cancel", "id": "scan-in"},
    "Cuando `vpn test` funcione, envíame 'VPN ok'": _create("probe", "vpn test", message="VPN ok"),
    "Try `zpool status` every 6 minutes until it says ONLINE":
        _create("probe", "zpool status", every="6m", contains="ONLINE"),
}  # fmt: skip

# A chat template puts the tool between the examples and the user's message. Without descriptions
# it is short, so that a small model still has the examples in mind.
_BARE = {
    name: {key: value for key, value in schema.items() if key != "description"}
    for name, schema in PARAMETERS.items()
}
WATCH_TOOL = {
    "type": "function",
    "function": {
        "name": "watch",
        "description": "Create and manage watches. Omit unneeded arguments.",
        "parameters": {"type": "object", "properties": _BARE, "required": ["action"]},
    },
}


def opening(
    history: Sequence[Message],
    text: str,
    *,
    has_tool: bool,
    host: str,
    cwd: str,
    now: float,
    news: Sequence[str] = (),
) -> list[Message]:
    """Return the messages that a turn begins with."""
    abilities = _instructions() if has_tool else _WITHOUT_TOOL
    system = f"{_INTRODUCTION}\n{abilities}\nYou run on the host {host}, in the directory {cwd}"
    notes = "".join(f"\n[Earlier, {line}]" for line in news)
    return [
        {"role": "system", "content": system},
        *history,
        {"role": "user", "content": f"{text}\n\n[{local_time(now)}]{notes}"},
    ]


def _instructions() -> str:
    triggers = {kind.name: kind.subject.help for kind in KINDS.values()} | _TRIGGERS
    described = {name: each.get("description") for name, each in PARAMETERS.items()}
    return _WITH_TOOL.format(
        arguments="\n".join(f"- {name}: {text}" for name, text in described.items() if text),
        triggers="\n".join(f"- {name}: {text}" for name, text in triggers.items()),
        examples="\n".join(map(_example, EXAMPLES, EXAMPLES.values())),
    )


def _example(request: str, arguments: object) -> str:
    call = json.dumps({"name": "watch", "arguments": arguments}, ensure_ascii=False)
    return f"User: {request}\nCall: {call}"
