"""Use every released operation, argument and client method.

It runs as a process, so that it can be given the released client:
python -m tests.promises.socket_tour DIRECTORY [TREE]
"""

import json
import sys
from contextlib import closing
from itertools import islice
from pathlib import Path

from pepectl.client import Refusal
from tests.promises.notes import Notes, unchecked
from tests.promises.release import Upgradable
from tests.promises.talking import ask, proposal
from tests.support import model_server
from tests.support.network import reserved_port
from tests.support.polling import DEADLINE_SECONDS
from tests.support.telegram_server import TelegramServer

FALSE = {"kind": "probe", "command": "false"}


def probe(command):
    return {"kind": "probe", "command": command}


def _triggers(pepe, notes, address, pid):
    client, url = pepe.client, f"http://{address}/health"
    for name, trigger, options in (
        ("probe", FALSE, {}),
        ("file", {"path": "a*b"}, {}),
        ("file", {"path": "upload", "settled": "1m"}, {"after_false": True}),
        ("log", {"path": "app.log"}, {"matches": "^DONE", "fail_matches": "BAD"}),
        ("pid", {"pid": pid}, {}),
        ("port", {"address": address}, {"times": 2}),
        ("url", {"url": url}, {"contains": "up"}),
        ("url", {"url": url, "status": 204}, {}),
        ("unit", {"name": "backup"}, {}),
        ("unit", {"name": "a.timer", "states": ["failed", "inactive"], "user": True}, {}),
        ("agent", {"question": "Over?"}, {}),
        ("agent", {"question": "Is it over?", "evidence": "echo no"}, {"duration": "1d"}),
        ("probe", probe("echo same"), {"changed": True}),
        ("probe", probe("echo 5"), {"above": 7, "below": 9}),
        ("probe", probe("echo '[1]'"), {"field": "[0]", "equals": "a", "ignore_case": True}),
        ("log", {"path": "app.log", "from_start": True}, {"stale": "1h"}),
        ("port", {"address": address, "stays_open": True}, {}),
        (
            "url",
            {"url": url, "header": ["A: b"], "method": "PUT", "data": "c", "insecure": True},
            {},
        ),
        ("url", {"url": url, "unix_socket": "web.sock"}, {}),
        ("cert", {"address": address}, {"below": 14}),
        ("process", {"name": "no-such-program"}, {"after_false": True}),
    ):
        description = f"{name} {len(notes)}"
        watch = client.add(description, {"kind": name} | trigger, **options)
        notes.add(f"watch.add {name}", unchecked(watch))
        client.run("watch.wait", {"key": watch["key"], "until_checked": True}, DEADLINE_SECONDS)
        notes.add(f"watch.cancel {name}", client.cancel(watch))
    notes.add("watch.prune", client.call("watch.prune"))


def _watches(pepe, notes):
    client = pepe.client
    options = {
        "contains": "a",
        "matches": "b",
        "fail_matches": "c",
        "negate": True,
        "times": 3,
        "after_false": True,
        "message": "Now.",
        "compose": "Say it.",
        "then": "true",
        "deliver": ["log"],
        "origin": "terminal:ops",
        "interval": "1h",
        "max_checks": 7,
        "notify_expiry": True,
        "notify_errors": True,
        "check_timeout": 40,
        "umask": 0o027,
        "shell": "/bin/bash",
        "cwd": "/",
        "environment": {"A": "b"},
        "allow_duplicate": True,
    }
    notes.add("watch.dry_run", client.dry_run("all", probe("echo $A"), **options))
    notes.add("watch.add", unchecked(client.add("all", probe("echo $A"), **options)))
    pepe.checked("all")
    notes.add("watch.add", client.add("all", probe("echo $A"), if_absent=True, **options))
    watch = notes.add("watch.show", client.show("all"))
    notes.add("watch.check", client.check(watch))
    notes.add("watch.pause", client.pause(watch))
    notes.add("watch.list", client.watches(["paused", "held"]))
    notes.add("watch.ids", client.collect("watch.ids"))
    notes.add("watch.resume", unchecked(client.resume("all")))
    client.cancel("all")
    with closing(client.stream("watch.changes", {}, DEADLINE_SECONDS)) as changes:
        notes.add("watch.changes", [unchecked(next(changes)["watch"]), next(changes)])
        notes.add("Client.prune", client.prune())
        notes.add("watch.changes", next(each for each in changes if "gone" in each))

    messages = []
    watch = client.add("waited", probe("echo hello"), wait=True)
    notes.add("watch.wait", client.wait(watch, DEADLINE_SECONDS, messages.append))
    notes.add("watch.wait items", messages)
    client.add("acted", probe("true"), then="exit 3", deliver=["terminal:ops"])
    acted = pepe.until("acted", lambda watch: len(watch["held"]) == 2)
    notes.add("watch.show then", acted["then_result"])


def _changes(pepe, notes):
    client = pepe.client
    parts = [
        {"trigger": probe("false a"), "match": {"contains": "a"}},
        {"trigger": probe("false b"), "group": 1},
        {"trigger": probe("false c"), "group": 2, "unless": True},
    ]
    notes.add("watch.dry_run parts", client.dry_run(None, parts=parts, join="or"))
    client.add("joined", parts=parts, join="or")
    pepe.checked("joined")
    notes.add("watch.show parts", client.show("joined"))
    later = client.add("later", probe("false d"), after="joined", start_at="+1h", until="+2h")
    notes.add("watch.add later", later)
    changes = {"trigger": probe("false e"), "add_environment": {"A": "b"}, "times": 2}
    notes.add("watch.edit", client.edit("later", **changes))
    client.cancel("later")
    notes.add("watch.history", client.history("later"))
    notes.add("watch.again", client.again("later", after="joined", start_at="+1h", until="+3h"))

    pepe.ctl("run", "--detach", "--", "sh", "-c", "echo said; exit 3")
    pieces = list(client.stream("watch.output", {"id": "sh", "follow": True}))
    notes.add("watch.output", pieces[:1])  # How many come depends on when the job ends.
    notes["Client.output"] = b"".join(client.output("sh")).decode()
    ended = client.wait("sh", DEADLINE_SECONDS)
    notes.add("watch.run", {name: ended[name] for name in ("outcome", "failed", "last_check")})


def _requests(pepe, notes, model):
    client = pepe.client
    request = notes.add("approvals.ask", client.call("approvals.ask", trigger=FALSE, check=True))
    notes.add("approvals.wait", client.run("approvals.wait", {"id": request["id"], "timeout": 0}))
    client.call("approvals.answer", id=request["id"], allow=True)
    notes.add("approvals.wait", client.run("approvals.wait", {"id": request["id"]}))

    notes.add("model.status", client.call("model.status"))
    notes.add("model.list", client.call("model.list", base_url=model.url, api_key=""))
    model.script(model_server.verdict(False), model_server.say("No tools."))
    notes.add("model.try", client.call("model.try", name="scripted"))


def _messages(pepe, notes):
    client = pepe.client
    with closing(client.stream("session.attach", {"target": "terminal:ops"})) as items:
        _, first, _ = notes.add("session.attach", list(islice(items, 3)))
    notes.add("session.confirm", client.confirm(first))
    with closing(client.notifications("terminal:ops")) as messages:
        client.confirm(notes.add("Client.notifications", next(messages)))
    notes.add("outbox.notify", client.notify("Hello.", ["log"], DEADLINE_SECONDS))
    held = notes.add("outbox.notify", client.call("outbox.notify", text="Held.", origin="ws:a"))
    notes.add("outbox.list", client.outbox())
    notes.add("outbox.retry", client.call("outbox.retry", id=held["id"], deliver=["ws:b"], wait=0))
    notes.add("outbox.drop", client.call("outbox.drop", id=held["id"]))


def _agent(pepe, notes, model):
    client = pepe.client
    notes.add("chat.begin", client.call("chat.begin", session="ops"))
    model.script(model_server.say("Hi."), proposal(pepe, "x", "x"))
    history = [{"role": "user", "content": "Earlier."}]
    notes.add("chat.prompt", ask(client, "Hello?", conversation=None, history=history))
    notes.add("chat.prompt", ask(client, "Watch x.", cwd="/", environment={}, umask=0o022))
    (request,) = notes.add("approvals.list", client.collect("approvals.list"))
    with closing(client.stream("approvals.changes", {})) as changes:
        notes.add("approvals.changes", next(changes))
    answer = client.call("approvals.answer", id=request["id"], allow=True, conversation="ops")
    notes.add("approvals.answer", answer | {"watch": unchecked(answer["watch"])})
    notes.add("chat.history", client.collect("chat.history", conversation="ops")[0])
    notes.add("chat.reset", client.call("chat.reset", conversation="ops"))

    (tool,) = (
        e["function"] for e in model.requests[-1]["tools"] if e["function"]["name"] == "watch"
    )
    notes["the model's tool"] = {
        name: {"type": schema["type"], "values": dict.fromkeys(schema.get("enum", ()), True)}
        for name, schema in tool["parameters"]["properties"].items()
    }


def _refusals(pepe, notes, address):
    client = pepe.client
    nowhere = {
        "token": "123456:token",
        "api_url": f"http://{address}",
        "proxy": f"http://{address}",
    }
    client.add("taken", FALSE)
    for name, request in {
        "no such operation": lambda: client.call("watch.nonsense"),
        "no such argument": lambda: client.add("a", probe("a"), nonsense=1),
        "no such watch": lambda: client.show("nonsense"),
        "no such message": lambda: client.call("outbox.drop", id="nonsense"),
        "same id": lambda: client.add("taken", probe("a")),
        "same condition": lambda: client.add("other", FALSE),
        "ended": lambda: client.pause("waited"),
        "too long": lambda: client.notify("x" * 1_000_000),
        "no bot": lambda: client.notify("Hello.", ["telegram:1"]),
        "no proxy": lambda: client.run("telegram.pair", nowhere, DEADLINE_SECONDS),
    }.items():
        try:
            request()
        except Refusal as refusal:
            notes.add(f"refusal: {name}", {"code": refusal.code, "text": refusal.message})


def _daemon(pepe, notes, pid):
    client = pepe.client
    # Named as `pepectl shell-init` does, which may be older than the daemon.
    started = Path(f"/proc/{pid}/stat").read_text().split()[21]
    boot = Path("/proc/sys/kernel/random/boot_id").read_text()[:8]
    directory = pepe.root / "shells" / f"shell.{pid}.{started}.{boot}"
    directory.parent.mkdir(0o700, exist_ok=True)
    directory.mkdir(0o700)
    notes.add("shell.register", client.call("shell.register", directory=str(directory)))

    notes.add("telegram.status", client.call("telegram.status"))
    with TelegramServer() as telegram:

        def send_code(item):
            telegram.say(item["code"])
            notes.add("telegram.pair item", {"bot": item["bot"], "its code": item["code"]})

        args = {"token": telegram.token, "api_url": telegram.url}
        notes.add("telegram.pair", client.run("telegram.pair", args, DEADLINE_SECONDS, send_code))
    notes.add("daemon.status", client.status())
    notes.add("daemon.reload", client.call("daemon.reload"))
    notes.add("daemon.stop", client.call("daemon.stop"))


def _tour(pepe):
    with model_server.ModelServer() as model, reserved_port() as port:
        pepe.configure(model.config)
        pid, address = pepe.spawn("sleep", "600").pid, f"127.0.0.1:{port}"
        notes = Notes(pepe.root.parent, address=address, pid=pid)
        model.default = model_server.verdict(False)
        _triggers(pepe.start(), notes, address, pid)
        _watches(pepe, notes)
        _messages(pepe, notes)
        _agent(pepe, notes, model)
        _requests(pepe, notes, model)
        _changes(pepe, notes)
        _refusals(pepe, notes, address)
        _daemon(pepe, notes, pid)
    assert "Traceback" not in pepe.log, pepe.log
    return notes


def tour(pepe):
    return json.loads(pepe.python(__name__, pepe.root / "tour", pepe.tree or ""))


if __name__ == "__main__":
    with closing(Upgradable(sys.argv[1], sys.argv[2])) as installation:
        print(json.dumps(_tour(installation)))
