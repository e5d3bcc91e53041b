"""`pepectl telegram setup`"""

import codecs
import json
import re
import subprocess
import tomllib
from dataclasses import replace

import pexpect
import pytest

from pepectl.commands.telegram import _allow
from pepectl.config_file import ConfigFile
from pepewatchd.config import loading
from tests.support.installation import BIN
from tests.support.polling import DEADLINE_SECONDS, eventually
from tests.support.telegram_server import ALICE, BOB, FORUM, STRANGER, TOKEN, TOPIC


@pytest.fixture
def fresh(pepe, telegram):
    """A daemon with no token."""
    pepe.config.write_text(f'# Mine.\n[telegram]\napi_url = "{telegram.url}"  # Ours.\n')
    return pepe.start("--debug")


def begin(pepe, token, *options):
    """Return the waiting process, and its code."""
    process = pepe.background("telegram", "setup", *options, stdin=subprocess.PIPE)
    process.stdin.write(f"{token}\n")
    process.stdin.flush()
    said = ""
    while "Waiting" not in said:
        said += (line := process.stderr.readline())
        assert line, said
    return process, re.search(r"start=(\w+)", said)[1]


def finish(process, status=0):
    stdout, stderr = process.communicate(timeout=DEADLINE_SECONDS)
    assert process.returncode == status, stderr
    return stdout, stderr


def test_on_a_terminal_from_nothing_to_a_working_bot(pepe, telegram):
    pepe.config = pepe.root / "new" / "config.toml"
    pepe.env["PEPEWATCH_CONFIG"] = str(pepe.config)
    pepe.start("--debug")
    arguments = ["telegram", "setup", "--api-url", telegram.url]
    child = pexpect.spawn(
        str(BIN / "pepectl"), arguments, env=pepe.env, encoding="utf-8", timeout=DEADLINE_SECONDS
    )
    try:
        child.expect("@BotFather.*Token: ")
        child.sendline("my bot")
        child.expect("not a bot's token.*Token: ")
        child.sendline(f' "{TOKEN}" ')
        child.expect(r"t\.me/pepe_test_bot\?start=(\w+)\s")
        shown, code = child.before, child.match[1]
        telegram.say("/start", user=STRANGER)
        telegram.say("/start 22222222", user=STRANGER)
        telegram.say(code.lower())
        telegram.say(code, user=STRANGER)
        child.expect(r"away\)\? \[Y/n\]: ")
        shown += child.before
        child.sendline()
        shown += child.read()
    finally:
        child.close(force=True)
    assert child.exitstatus == 0 and shown.rstrip().endswith(f"--deliver telegram:{ALICE}")
    assert tomllib.loads(pepe.config.read_text()) == {
        "telegram": {"token": TOKEN, "api_url": telegram.url, "allowed_users": [ALICE]},
        "defaults": {"away": [f"telegram:{ALICE}"]},
    }
    assert pepe.config.stat().st_mode & 0o777 == 0o600
    assert pepe.config.parent.stat().st_mode & 0o777 == 0o700

    telegram.say("/watches")
    test, listing = telegram.wait_for(2)
    assert "can reach you here" in test.text and "no active watches" in listing.text
    assert telegram.sent(STRANGER) == [] and TOKEN not in shown + pepe.log


def test_a_second_user_joins_from_a_topic_while_the_bot_serves_the_first(bot, telegram):
    eventually(lambda: telegram.calls("getUpdates"))
    process, code = begin(bot, "", "--json")
    assert "is waiting" in bot.ctl("telegram", "setup", input="\n", status=1).stderr
    telegram.say("/id")
    telegram.wait_for(1, ALICE)
    anonymous = {"sender_chat": {"id": FORUM, "type": "supergroup"}}
    telegram.say(f"/start@pepe_test_bot {code}", user=STRANGER, chat=FORUM, **anonymous)
    telegram.say(f"/start@pepe_test_bot {code}", user=BOB, chat=FORUM, topic=TOPIC)
    assert json.loads(finish(process)[0])["target"] == f"telegram:{FORUM}/{TOPIC}"
    assert [each.topic for each in telegram.sent(FORUM)] == [TOPIC]
    assert tomllib.loads(bot.config.read_text())["telegram"]["allowed_users"] == [ALICE, BOB]
    telegram.say("/watches", user=BOB)
    telegram.wait_for(1, BOB)
    assert "cannot read its messages" not in bot.log


def test_comments_a_link_and_a_token_file_are_kept(fresh, telegram):
    real, token_file = fresh.root / "dotfiles.toml", fresh.root / "token"
    token_file.write_text("1:old\n")
    text = f'{fresh.config.read_text()}token_file = "token"\nallowed_users = {BOB}\n\n[limits]\n'
    real.write_text(text)
    fresh.config.unlink()
    fresh.config.symlink_to(real)
    process, code = begin(fresh, TOKEN)
    telegram.say(f"/start {code}")
    assert finish(process)[0] == f"--deliver telegram:{ALICE}\n"
    assert fresh.config.is_symlink()
    assert real.read_text() == text.replace(str(BOB), f"[{BOB}, {ALICE}]")
    assert token_file.read_text() == f"{TOKEN}\n"
    assert {path.stat().st_mode & 0o777 for path in (real, token_file)} == {0o600}


def test_whatever_goes_wrong_is_named_and_nothing_is_saved(fresh, telegram):
    def refusal(token, *options):
        stderr = fresh.ctl("telegram", "setup", *options, input=token, status=1).stderr
        assert fresh.config.read_text() == before and token[11:] not in stderr + fresh.log
        return stderr

    before = fresh.config.read_text()
    assert "@BotFather" in refusal("my password is hunter22")
    assert "rejects the bot's token" in refusal(TOKEN + "x")
    assert "must be a URL" in refusal(TOKEN, "--proxy", "127.0.0.1:1")
    assert "did not come within 1s" in refusal(TOKEN, "--timeout", "1")
    telegram.webhook = True
    assert "Another program has a webhook" in refusal(TOKEN)
    telegram.down()
    assert "Cannot reach Telegram (connection refused)" in refusal(TOKEN)
    fresh.config.write_text(before := f"{before}tokn = 1\n")
    assert "unknown key 'tokn'" in refusal(TOKEN)


def test_the_bot_goes_on_after_an_interrupted_setup(bot, telegram):
    process, code = begin(bot, "")
    process.kill()
    eventually(lambda: bot.client.call("telegram.status")["polling"])
    telegram.say(code, user=STRANGER)
    telegram.say("/id")
    assert [each.chat for each in telegram.wait_for(1)] == [ALICE]


def test_a_token_in_the_daemon_s_environment_is_used_and_not_written_down(pepe, telegram):
    pepe.configure(f'[telegram]\napi_url = "{telegram.url}"')
    pepe.start(env={"PEPEWATCH_TELEGRAM_TOKEN": TOKEN})
    process, code = begin(pepe, "1:made-up-other-token")
    telegram.say(code)
    finish(process)
    assert "token" not in pepe.config.read_text() and len(telegram.sent(ALICE)) == 1


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[limits]\nmax_active = 5",
        "[telegram]\nallowed_users = []  # Nobody yet.\n[limits]\nmax_active = 5\n",
        '[telegram]\ntoken = ""\nallowed_users = [\n  "7",  # Me.\n]\n',
        "telegram.timeout = 5\ntelegram.allowed_users = [8]\n[limits]\nmax_active = 5\n",
        "[telegram]\ntimeout = 5",
        "[telegram]\n# Nothing yet.",
        "[telegram]",
        "telegram = { timeout = 5 }\n",
    ],
)
def test_any_layout_of_the_file_can_be_added_to(tmp_path, text):
    (path := tmp_path / "config.toml").write_text(text)
    before = loading.load(str(path), {})
    _allow(config := ConfigFile(str(path)), {"token": TOKEN}, 7)
    config.save()
    users = tuple(dict.fromkeys((*before.telegram.allowed_users, 7)))
    wanted = replace(before.telegram, token=TOKEN, allowed_users=users)
    assert loading.load(str(path), {}) == replace(before, telegram=wanted)
    assert re.findall("#.*", path.read_text()) == re.findall("#.*", text)


@pytest.mark.parametrize(
    ("mark", "encoding", "newline"),
    [
        (b"", "utf-8", "\n"),
        (codecs.BOM_UTF8, "utf-8", "\r\n"),
        (codecs.BOM_UTF16_LE, "utf-16-le", "\r\n"),
    ],
)
def test_a_file_is_saved_as_its_editor_wrote_it(tmp_path, mark, encoding, newline):
    def encoded(text):
        return mark + text.replace("\n", newline).encode(encoding)

    path = tmp_path / "config.toml"
    first, rest = "# Señal\n[telegram]\ntimeout = 5  # Short.\n", "\n# Generous.\n[limits]\n"
    path.write_bytes(encoded(first + rest))
    config = ConfigFile(str(path))
    with config.section("telegram") as section:
        section["token"] = "1:a"
    config.save()
    assert path.read_bytes() == encoded(f'{first}token = "1:a"\n{rest}')
    assert list(tmp_path.iterdir()) == [path]
