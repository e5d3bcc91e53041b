"""Run the released commands as a script would, noting exit statuses and JSON."""

import json
import re
import shlex
import signal
import subprocess

from tests.promises.notes import Notes, unchecked
from tests.promises.talking import ask, proposal
from tests.support import model_server
from tests.support.network import reserved_port
from tests.support.polling import DEADLINE_SECONDS
from tests.support.telegram_server import TelegramServer

_ADDS = (
    "all --probe 'echo $A' --contains a --matches b --fail-matches c --not --after-false --times 3"
    " --message Now. --compose 'Say it.' --then true --deliver log --deliver terminal --every 1h"
    " --max-checks 7 --notify-expiry --notify-errors --check-timeout 40 --shell /bin/bash"
    " --cwd / --env A=b --env B=c --clean-env --allow-duplicate --if-absent",
    "file --file 'a*b' --settled 1m --for 2d",
    "log --log app.log --contains DONE",
    "pid --pid {pid}",
    "port --port {address}",
    "url --url http://{address}/ --status 204 --changed",
    "unit --unit backup --unit-state failed,inactive --user-unit",
    "cert --cert {address} --below 14",
    "joined --probe 'echo 5' --above 7 --and --file x --stale 1h --unless --process no-such-program"
    " --not --start +1h --until +2h",
    "agent --ask 'Is it over?' --evidence 'echo no'",
)


class _Script:
    def __init__(self, pepe, **varying):
        self.pepe, self.notes = pepe, Notes(pepe.root, **varying)
        self._varying = varying

    def run(self, line, keep=lambda printed: printed, **values):
        """`keep` picks the part of the JSON that is the same in every run."""
        words = shlex.split(line.format(**self._varying, **values))
        done = self.pepe.ctl(*words, status=None)
        seen = {"status": done.returncode}
        if "--json" in words:
            assert done.stdout, f"{line}: {done.stderr}"
            seen["json"] = keep(json.loads(done.stdout))
        self.notes.add(line, seen)


def _watches(script):
    pepe, run = script.pepe, script.run
    for line in _ADDS:
        run(f"watch add {line} --json", unchecked)
    pepe.checked("all")
    run("watch show all --json")
    run("watch check all --json")
    run("watch pause all --json")
    run("watch list --state paused --json")
    run("watch resume all --json", lambda watches: list(map(unchecked, watches)))
    run("watch wait all --timeout 0")
    run("watch cancel all nonsense file --json", lambda watches: list(map(unchecked, watches)))
    run("watch wait all")
    run("watch add tried --probe false --dry-run --json")
    run("watch add bad --probe 'echo BAD' --fail-matches BAD --wait --timeout 40 --json")
    run("watch add log --probe true")
    run("watch add nothing")
    run("watch prune --json")


def _changes(script):
    run = script.run
    run("watch edit joined --every 5m --message Now. --json", unchecked)
    run("watch add next --probe 'false next' --after joined --json")
    run("rm next --json")
    run("watch history next --json")
    run("watch again next --after joined --json")
    run("ls --state expired --json")


def _any_process(job):
    return json.loads(json.dumps(job).replace(job["trigger"]["process"], "<process>"))


def _waits_and_jobs(script):
    run = script.run
    run("wait --probe 'echo 8' --above 7 --json")
    run("wait --probe 'echo BAD' --fail-matches BAD --json")
    run("wait --port {address} --timeout 0.1")
    run("wait --probe true --unless --file .")
    run("run -- sh -c 'exit 7'")
    run("run --detach --name job --json -- sh -c 'exit 3'", lambda job: {"state": job["state"]})
    run("watch wait job --json", _any_process)
    run("watch output job")


def _messages(script):
    pepe, run = script.pepe, script.run
    run("notify Held. --deliver terminal:ops --timeout 0 --json")
    run("outbox list --json")
    run("outbox retry {id} --deliver terminal:app --json", id=pepe.client.outbox()[0]["id"])
    run("attach --session app --count 1 --json")
    run("outbox drop {id} --json", id=pepe.client.notify("Held.", ["terminal:ops"])["id"])


def _approvals(script, model):
    def propose(name):
        model.script(proposal(script.pepe, name, f"false {name}"))
        ask(script.pepe.client, "Watch it.", cwd="/")
        return script.pepe.client.collect("approvals.list")[0]["id"]

    script.pepe.checked("agent")  # Or its check could take a step of the script.
    request = propose("yes")
    script.run("approvals list --json")
    script.run(
        "approvals approve {id} --json",
        lambda answer: answer | {"watch": unchecked(answer["watch"])},
        id=request,
    )
    script.run("approvals deny {id} --json", id=propose("no"))


def tour(pepe):
    """The commands that ask the daemon."""
    with model_server.ModelServer() as model, reserved_port() as port:
        model.default = model_server.verdict(False)
        pepe.configure(model.config)
        pid = pepe.spawn("sleep", "600").pid
        script = _Script(pepe.start(), address=f"127.0.0.1:{port}", pid=pid)
        _watches(script)
        _messages(script)
        _approvals(script, model)
        _changes(script)
        _waits_and_jobs(script)
        for line in ("status --json", "reload", "stop", "watch list"):
            script.run(line)
    return script.notes


def _telegram_setup(script):
    with TelegramServer() as telegram:
        words = "telegram", "setup", "--api-url", telegram.url, "--timeout", "40", "--json"
        process = script.pepe.background(*words, stdin=subprocess.PIPE)
        print(telegram.token, file=process.stdin, flush=True)
        telegram.say(
            next(m[1] for line in process.stderr if (m := re.search(r"start=(\w+)", line)))
        )
        printed = json.loads(process.communicate(timeout=DEADLINE_SECONDS)[0])
        script.notes.add("telegram setup --json", {"status": process.returncode, "json": printed})
        script.pepe.stop()


def _model_setup(script):
    with model_server.ModelServer() as model:
        model.script(model_server.verdict(False), model_server.say("No tools."))
        script.run("model setup --url {url} --name scripted --json", url=model.url)


def upkeep_tour(pepe):
    """The commands that read the state or the configuration themselves."""
    script = _Script(pepe.start())
    run = script.run
    for name in ("first", "second"):
        pepe.add_probe(name, f"false {name}")

    pepe.client.notify("Held.", ["terminal"])
    reader = pepe.background("attach")
    reader.stdout.readline()
    reader.send_signal(signal.SIGINT)
    script.notes.add("attach, Ctrl-C", {"status": reader.wait(DEADLINE_SECONDS)})

    # The findings, and so the status, depend on the machine.
    findings = pepe.json("doctor", status=None)
    named = {each["check"]: each | {"fix": each["fix"] or ""} for each in findings}
    script.notes.add("doctor --json", named)
    _model_setup(script)
    _telegram_setup(script)

    run("journal verify --json")
    # Events are the stored format's own, and change with it.
    frames = map(json.loads, pepe.ctl("journal", "dump", "--json").stdout.splitlines())
    frame = next(each for each in frames if each["events"])
    script.notes.add("journal dump --json", frame | {"events": [frame["events"][0]["event"]]})
    journal = pepe.state / "journal"
    whole = journal.read_bytes()
    journal.write_bytes(whole + b"torn")
    run("journal verify --json")
    journal.write_bytes(whole.replace(b"false second", b"false SECOND"))
    run("journal verify --json")
    script.notes.add("pepewatchd, damage", {"status": pepe.daemon_status()})
    run("journal repair --json", lambda report: report | {"originals": report["originals"][:1]})
    return script.notes
