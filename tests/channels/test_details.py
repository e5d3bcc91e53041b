"""What a person's chat shows under a message."""

import re

from tests.channels.holding import without_lateness
from tests.support.telegram_server import ALICE

TO_ALICE = f"telegram:{ALICE}"
PRIVATE = "echo hunter22"


def under_the_text(pepe, telegram, name, *options):
    """Return the lines after the first, with the host and time as WHERE."""
    before = len(telegram.sent())
    pepe.add(name, *options, "--deliver", TO_ALICE)
    return lambda: _lines(pepe, telegram.wait_for(before + 1)[before].text)


def _lines(pepe, text):
    where = rf"(?m)^{re.escape(pepe.client.status()['host'])}, after [\d. ms]+$"
    return re.sub(where, "WHERE", without_lateness(text)).split("\n")[1:]


def test_a_reason_has_what_a_rule_picked_out_and_nothing_else(sender, telegram, hook):
    long_line = "printf '%0999d ready %0999d' 0 0"
    port = f"127.0.0.1:{hook.server_port}"
    cases = [
        (["--probe", PRIVATE], ["echo: exit 0"]),
        (["--probe", f"KEY='a hunter22' {PRIVATE}"], ["echo: exit 0"]),
        (["--probe", f"{PRIVATE}; exit 3", "--not"], ["echo: exit 3"]),
        (["--probe", f"{PRIVATE}; echo is UP", "--contains", "up", "-i"], ["echo: is UP"]),
        (["--probe", r"printf 'a\ncaf\351'", "--contains", "caf\udce9"], ["printf: caf\ufffd"]),
        (["--probe", PRIVATE, "--contains", "up", "--not"], ["echo: the output does not match"]),
        (["--probe", f"{PRIVATE} $(date +%N)", "--changed", "--every", "1"],
         ["echo: the output has changed"]),
        (["--probe", "echo 93%", "--above", "90"], ["echo: the value is 93"]),
        (["--probe", """echo '{"a": "ok", "b": "hunter22"}'""", "--field", "a", "--equals", "ok"],
         ["echo: a is ok"]),
        (["--probe", f"cat {sender.config}", "--matches", "^token"], ['cat: token = "***"']),
        (["--probe", long_line, "--contains", "ready"], [f"printf: …{0:074} ready {0:0219}…"]),
        (["--url", hook.url, "--status", "501"], ["HTTP 501"]),
        (["--file", str(sender.config)], [f"{sender.config}: it exists"]),
        (["--port", port, "--and", "--probe", PRIVATE],
         [f"port {port}: connected to {port}", "echo: exit 0"]),
    ]  # fmt: skip
    found = [under_the_text(sender, telegram, f"w{n}", *c[0])() for n, c in enumerate(cases)]
    assert found == [["WHERE", *lines] for _, lines in cases]

    (log := sender.work / "log").touch()
    lines = under_the_text(sender, telegram, "log", "--log", str(log), "--contains", "ERROR")
    log.write_text("hunter22\nERROR no space\nhunter22\n")
    assert lines() == ["WHERE", "ERROR no space"]


def test_an_expiry_has_them_and_the_user_s_own_words_have_none(sender, telegram):
    expiring = ("--probe", "false", "--max-checks", "1", "--notify-expiry")
    assert under_the_text(sender, telegram, "expires", *expiring)() == ["WHERE"]
    assert under_the_text(sender, telegram, "own", "--probe", "true", "--message", "up")() == []
    sender.configure(f"{telegram.config()}[defaults]\ndetails = false")
    sender.reload()
    assert under_the_text(sender, telegram, "off", "--probe", "true")() == []
