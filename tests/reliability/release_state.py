"""Make the fixture of a released format: python -m tests.reliability.release_state

Run it once for each new format version. The files of earlier versions are never made again.
"""

import json
import os
import resource
import tarfile
import tempfile
from pathlib import Path

from pepewatchd.store.frames import FORMAT_VERSION, JOURNAL, RESERVE, SNAPSHOT
from tests.agent.talking import Turn, talk
from tests.support import model_server
from tests.support.installation import Installation
from tests.support.network import reserved_port

RELEASED = Path(__file__).with_name("released")
KEEP_ALL = 'keep_finished = "36500d"'
_NEVER = 50 * 365 * 86400  # The watches that stay pending must do so for a later test too.
_PLACE = {"cwd": "/", "environment": {"GREETING": "¡hola!", "PATH": "/usr/bin:/bin"}}


def describe(client):
    """Return all that a daemon shows of its state, but for what depends on when it is asked."""
    watches, outbox = client.watches(), client.outbox()
    for each in (*watches, *outbox):
        each.pop("next_check_at", None)
        each["held"] = [held["target"] for held in each["held"]]
    return {
        "watches": watches,
        "outbox": outbox,
        "history": client.collect("chat.history", conversation="ops"),
        "approvals": client.collect("approvals.list"),
    }


def _fill(pepe, model, port):
    def add(name, trigger, **options):
        pepe.client.add(name, trigger, **_PLACE | {"interval": _NEVER, "max_checks": 9} | options)
        pepe.checked(name)

    def probe(command):
        return {"kind": "probe", "command": command}

    add("held ñ", probe("echo up"), message="It is {output}.", deliver=["terminal:ops", "phone"])
    add("acted", probe("true"), then="echo done")
    add("failed", probe("echo BAD"), fail_matches="^BAD$", then="true")
    add("expired", probe("false"), max_checks=1, notify_expiry=True)
    add("cancelled", probe("false 2"))
    pepe.client.cancel("cancelled")
    add("pending", probe('echo "$GREETING"'), changed=True, times=2, umask=0o027)
    model.script(model_server.verdict(False))
    for trigger in (
        {"kind": "file", "path": "/nonexistent/upload", "settled": 60},
        {"kind": "log", "path": "/nonexistent/app.log"},
        {"kind": "pid", "pid": os.getpid()},
        {"kind": "port", "address": f"127.0.0.1:{port}"},
        {"kind": "url", "url": f"http://127.0.0.1:{port}/health", "status": 204},
        {"kind": "unit", "name": "backup.service", "states": ["failed"]},
        {"kind": "agent", "question": "Is it over?", "evidence": "echo no"},
    ):
        add(trigger["kind"], trigger, **{"contains": "DONE"} if trigger["kind"] == "log" else {})
        pepe.client.pause(trigger["kind"])
    model.script(
        model_server.say("Hello."), model_server.create(description="asked", probe_command="x")
    )
    talk(pepe, "Hello?", **_PLACE)
    Turn(pepe, "Watch x.", conversation="other", **_PLACE).until("permission")

    for _ in range(5):  # Enough for a snapshot.
        pepe.client.notify("x" * 60_000, wait=10)
    pepe.client.notify("In the journal.", ["terminal:ops"])
    size = (pepe.state / JOURNAL).stat().st_size
    resource.prlimit(pepe.pid, resource.RLIMIT_FSIZE, (size, size))
    pepe.client.notify("In the reserve.", ["terminal:ops"])
    assert pepe.client.status()["disk_full"]


def main():
    name = RELEASED / f"format-{FORMAT_VERSION}"
    with (
        tempfile.TemporaryDirectory() as root,
        model_server.ModelServer() as model,
        reserved_port() as port,
        tarfile.open(f"{name}.tar.gz", "x:gz") as archive,
    ):
        pepe = Installation(root)
        settings = f'[agent]\napproval_timeout = {_NEVER}\n[targets]\nphone = "terminal:phone"\n'
        pepe.configure(model.config + settings, limits=KEEP_ALL)
        try:
            pepe.start(env={"DBUS_SYSTEM_BUS_ADDRESS": "unix:path=/nonexistent/bus"})
            _fill(pepe, model, port)
            shown = describe(pepe.client)
            pepe.kill()
        finally:
            pepe.close()
        for file in (JOURNAL, SNAPSHOT, RESERVE):
            archive.add(pepe.state / file, file)
    Path(f"{name}.json").write_text(json.dumps(shown, indent=1, ensure_ascii=False) + "\n")


if __name__ == "__main__":
    main()
