"""Secrets are planted in long output, often across a cut, and looked for in all that is kept."""

import json
import os
import random
import re
import string
import threading
from contextlib import suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from pepectl.client import Refusal
from tests.support.model_server import say, verdict
from tests.support.polling import eventually

pytestmark = pytest.mark.own_daemon

SEEDS = range(20 if os.environ.get("PEPEWATCH_TEST_LONG") else 1)
CUTS = (60, 80, 200, 300, 512, 1024, 2048, 16384, 65536)  # In bytes, from either end.
PIECE = 6
FORMS = (
    "mysql://root:{}@db/app",
    "postgres://app:Zq7?#/@{}@db/shop",
    "https://host/x?token={}",
    "Authorization: Bearer {}",
)


class Planter:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.secrets = []
        self.ours, self.variable = self.secret(), self.secret()

    def secret(self):
        self.secrets.append("".join(self.random.choices(string.ascii_uppercase, k=24)))
        return self.secrets[-1]

    def line(self):
        """Return a long line, with a secret across each place at which it might be cut."""
        size = self.random.choice((2100, 5000, 40_000, 140_000))
        line = bytearray(b"." * size)
        cuts = [at for cut in CUTS for at in (cut, size - cut) if 50 < at < size - 50]
        for at in self.random.sample(cuts, len(cuts)):
            made = [form.format(self.secret()) for form in FORMS]
            text = f" {self.random.choice([*made, self.ours, self.variable])} ".encode()
            start = max(at - self.random.randrange(len(text)), 0)
            if set(line[start : start + len(text)]) == {ord(".")}:
                line[start : start + len(text)] = text
        return f"{line.decode()} END\n"

    def found_in(self, text):
        pieces = {each[at : at + PIECE] for each in self.secrets for at in range(19)}
        words = re.finditer(f"[A-Z]{{{PIECE}}}", text)
        return [text[max(each.start() - 80, 0) :][:160] for each in words if each[0] in pieces]


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture
def site(pepe):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=pepe.work)) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def on_disk(pepe):
    texts = []
    for path in pepe.state.rglob("*"):
        try:
            texts.append(path.read_bytes().decode(errors="replace"))
        except OSError:  # A directory, or a file that has just been replaced.
            continue
    return "\n".join(texts)


@pytest.mark.parametrize("seed", SEEDS)
def test_no_planted_secret_is_kept_shown_or_sent(pepe, model, site, seed):
    plant = Planter(seed)
    pepe.configure(f'{model.config}\n[web]\ntoken = "{plant.ours}"\n')
    client, variables = pepe.start().client, {"PGPASSWORD": plant.variable}
    place = {"cwd": str(pepe.work), "environment": pepe.env | variables, "max_checks": 1}
    names = []

    def file():
        names.append(f"w{len(names)}")
        (pepe.work / names[-1]).write_text(plant.line())
        return names[-1]

    def add(trigger, **options):
        client.add(names[-1], trigger, **place | {"message": "{output}"} | options)

    for command, match in [
        ("cat {}", {}),
        ("cat {}", {"above": 1}),
        ("cat {}", {"field": "a"}),
        ("cat {}", {"fail_matches": ["END"]}),
        ("cat {}; sleep 9", {"contains": ["..."]}),
        ("cat {} >&2; exit 127", {}),
        ("(cat {} >&2; exit 3) | wc -l", {"below": 1}),
    ] * 3:
        add({"kind": "probe", "command": command.format(file())}, **match)
    add({"kind": "probe", "command": "true"}, then=f"cat {file()}; false")
    for match in ({}, {"contains": ["END"]}, {"above": 1}) * 2:
        add({"kind": "url", "url": f"{site}/{file()}"}, **match)
    for pattern in (r"^", r"END", r"\*|://|Bearer") * 2:
        log = {"kind": "log", "path": str(pepe.work / file()), "from_start": True}
        add(log, matches=[pattern])
    model.script(verdict(False), say("Done."))
    add({"kind": "agent", "question": "Is it done?", "evidence": f"cat {file()}"})
    pepe.until(names[-1], state="expired")
    add({"kind": "probe", "command": f"cat {file()}"}, compose="Sum it up.")
    for flags in ((), ("--detach",), ("--fail-matches", "END")):
        command = ("sh", "-c", f"cat {file()}; false")
        pepe.ctl("run", "--name", names[-1], *flags, "--", *command, env=variables, status=None)

    def is_over(watch):
        then = watch["then_result"]
        return watch["ended_at"] and not watch["held"] and not (then and not then["error"])

    shown = [pepe.until(name, is_over) for name in names]
    assert sum("***" in json.dumps(watch["last_check"]) for watch in shown) > len(names) / 2
    shown.append(client.collect("watch.history"))
    kept = pepe.ctl("watch", "output", names[-2]).stdout
    assert "***" in kept and len(model.requests) == 2
    eventually(lambda: plant.variable not in on_disk(pepe), "the environments to leave the disk")
    for text in (json.dumps(shown), kept, repr(model.requests), pepe.log, on_disk(pepe)):
        assert plant.found_in(text) == []


def test_rules_read_a_secret_and_a_finished_watch_does_not_show_it(daemon):
    secret = "Zq7cd9fXk2"
    command = ("--probe", f"echo {secret}", "--equals", secret, "--then", f": {secret}")
    daemon.add("echo", *command, env={"MYSQL_PWD": secret})
    for _ in range(2):
        watch = daemon.until("echo", lambda each: each["then_result"], delivery="delivered")
        assert watch["last_check"]["output"] == "***" and secret not in json.dumps(watch)
        daemon.ctl("watch", "again", "echo")  # Without the variable.
    assert secret not in daemon.ctl("journal", "dump").stdout + daemon.log


def test_replace_finds_a_watch_whose_name_was_masked(daemon):
    arguments = ("add", "login Zq7cd9fXk2", "--probe", "false", "--replace")
    added = [daemon.json(*arguments, env={"A_TOKEN": "Zq7cd9fXk2"}) for _ in range(2)]
    assert [(each["id"], each["changed"]) for each in added] == [("login", True), ("login", False)]


def test_a_model_is_not_asked_with_a_secret(pepe, model):
    secret = "Zq7cd9fXk2"
    pepe.configure(model.config)
    pepe.start()
    model.script(verdict(True), say("Done."))
    question = f"Is {secret} accepted at mysql://me:Hk3{secret[:5]}@db?"
    asked = ("--ask", question, "--compose", f"Explain {secret}")
    pepe.add("q", *asked, env={"A_TOKEN": secret})
    pepe.until("q", delivery="delivered")
    sent = repr(model.requests)
    assert "Is *** accepted" in sent and "Explain ***" in sent and secret[:5] not in sent


def test_a_request_that_waits_for_the_daemon_is_masked_too(pepe):
    secret, ours = "Zq7cd9fXk2", "Wm4ourown"
    variables = {"A_TOKEN": secret, "B_TOKEN": "Hk3unused", "PEPEWATCH_WEB_TOKEN": ours}
    uses = {"--message": "Got {}", "--fail-matches": "{}", "--deliver": "{}", "--then": ": {} )"}
    for flag, text in uses.items():
        pepe.ctl("run", "--name", flag, flag, text.format(secret), "true", env=variables)
        assert ("Hk3unused" in on_disk(pepe)) == (flag == "--then")
    assert ours not in on_disk(pepe)
    pepe.start()
    eventually(lambda: len(pepe.client.watches()) == len(uses))
    shown = [pepe.until(flag, delivery="delivered") for flag in uses]
    assert secret not in json.dumps(shown) + pepe.log


def test_watches_share_an_environment_until_the_last_has_ended(daemon):
    for name in "ab":
        daemon.add_probe(name, f'test -e {name} && echo "$ANY"', environment={"ANY": "Zq7cd9fXk2"})
    assert on_disk(daemon).count("ANY=") == 1
    daemon.client.cancel("a")
    daemon.crash_and_restart()
    (daemon.work / "b").touch()
    with suppress(Refusal):  # It may have fired at the start.
        daemon.client.check("b")
    assert daemon.until("b", state="done")["last_check"]["output"] == "Zq7cd9fXk2"


def test_an_environment_is_gone_by_the_next_start(daemon):
    daemon.add_probe("a", "false", environment={"ANY": "Zq7cd9fXk2"})
    assert "Zq7cd9fXk2" in on_disk(daemon)
    daemon.client.cancel("a")
    daemon.crash_and_restart()
    assert "Zq7cd9fXk2" not in on_disk(daemon)


def test_a_log_watch_that_becomes_a_probe_gets_an_environment(daemon):
    daemon.add("a", "--log", "x", "--contains", "y", env={"A_TOKEN": "Zq7cd9fXk2"})
    daemon.ctl("watch", "edit", "a", "--probe", 'echo "$ANY y" Zq7cd9fXk2', env={"ANY": "here"})
    assert daemon.until("a", state="done")["last_check"]["output"] == "here y ***"


@pytest.mark.parametrize("flags", [(), ("--message", "{output}")])
def test_a_foreground_success_keeps_output_only_for_a_use(daemon, flags):
    assert daemon.ctl("run", *flags, "--", "echo", "Zq7cd9fXk2").stdout == "Zq7cd9fXk2\n"
    daemon.until("echo", state="done")
    assert ("Zq7cd9fXk2" in on_disk(daemon)) == bool(flags)
