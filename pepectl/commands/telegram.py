"""`pepectl telegram setup`"""

import re
import sys
import time

import click

from pepectl import exits
from pepectl.client import Client, Refusal
from pepectl.config_file import ConfigFile, editable_path, editing
from pepectl.display import output
from pepectl.options import DURATION, json_option
from pepectl.transport.connecting import connect
from pepewatchd.catalog.durations import format_duration
from pepewatchd.catalog.presenter import delivery
from pepewatchd.protocol.views import PairingView, TelegramView

_TOKEN = r"[0-9]+:[A-Za-z0-9_-]+"
_TEST_SECONDS = 20


@click.group()
def telegram() -> None:
    """Connect a Telegram bot.

    \b
    Example:
      pepectl telegram setup
    """


@telegram.command()
@click.option("--api-url", metavar="URL", help="A self-hosted Bot API server.")
@click.option("--proxy", metavar="URL", help="An http://, https:// or socks5:// proxy.")
@click.option(
    "--timeout", type=DURATION, default="10m", metavar="D", help="How long the code is good: 10m."
)
@json_option
def setup(api_url: str | None, proxy: str | None, timeout: float, as_json: bool) -> int:
    """Ask for a bot's token, and allow the user who sends the bot a one-time code.

    Saves the configuration, sends a test message, and prints the value for --deliver. Run it again
    to allow another user. The token is read from the terminal or stdin, and never shown.

    \b
    Examples:
      pepectl telegram setup
      pass show telegram-bot | pepectl telegram setup --proxy socks5://127.0.0.1:1080
    """
    with connect() as client:
        path = editable_path(client)
        token = _ask_for_token(client.call("telegram.status"))
        given = {"token": token, "api_url": api_url, "proxy": proxy}
        settings = {name: value for name, value in given.items() if value}
        try:
            paired: PairingView = client.run("telegram.pair", settings, timeout, _show_code)
        except TimeoutError:
            raise Refusal(
                "timeout",
                f"The code did not come within {format_duration(timeout)}. Nothing was saved.",
            ) from None
        with editing(client) as config:
            _allow(config, settings, paired["user_id"])
        output.notice(f"Allowed {paired['name']} (user {paired['user_id']}), and saved {path}.")
        delivered = _send_test(client, paired["target"])
        if delivered and not as_json and sys.stdin.isatty():
            _offer_away(client, path, paired["target"])
    if as_json:
        output.print_json({**paired, "config": path, "delivered": delivered})
    else:
        output.notice("To be told there, add this to a watch:")
        output.say(f"--deliver {paired['target']}")
    return 0 if delivered else exits.FAILED


def _ask_for_token(status: TelegramView) -> str | None:
    """Return None to keep the configured one."""
    if status["token_from_environment"]:
        output.notice("Using the daemon's PEPEWATCH_TELEGRAM_TOKEN, which overrides any other.")
        return None
    configured = status["configured"]
    while True:
        if sys.stdin.isatty():
            if not configured:
                output.notice("In Telegram, send /newbot to @BotFather. It answers with a token.")
            prompt = "Token (Enter keeps the present one)" if configured else "Token"
            typed = click.prompt(prompt, "", hide_input=True, show_default=False, err=True)
        else:
            typed = sys.stdin.buffer.readline(4096).decode(errors="replace")
        if found := re.search(_TOKEN, typed):  # It is often pasted with quotes, or after "bot".
            return found[0]
        if configured and not typed.strip():
            return None
        complaint = "That is not a bot's token, which looks like 123456789:AAF0x…"
        if not sys.stdin.isatty():
            raise Refusal("invalid", f"{complaint} Give one from @BotFather on stdin.")
        output.notice(complaint, "red")


def _show_code(item: dict[str, str]) -> None:
    bot, code = item["bot"], item["code"]
    output.notice(
        f"The token is @{bot}'s. Send it this one-time code:\n\n    {code}\n\n"
        f"or open https://t.me/{bot}?start={code}\n"
        f"For a group or a topic, add the bot and write there: /start@{bot} {code}"
    )
    output.notice("Waiting for the code…", "dim")


def _allow(config: ConfigFile, settings: dict[str, str], user_id: int) -> None:
    with config.section("telegram") as section:
        for name, value in settings.items():
            if name == "token" and "token_file" in section:
                config.save_secret(section["token_file"], value)
            else:
                section[name] = value
        allowed = section.get("allowed_users", [])
        if not isinstance(allowed, list) or not allowed:
            section["allowed_users"] = [allowed] if allowed else []
        if user_id not in [int(each) for each in section["allowed_users"]]:
            section["allowed_users"].append(user_id)


def _offer_away(client: Client, path: str, target: str) -> None:
    """Ask only someone who has not set it, not even to []."""
    if "away" in ConfigFile(path).document.get("defaults", {}):
        return
    question = "Also send there what nobody has seen at a terminal in time ([defaults] away)?"
    if click.confirm(question, default=True, err=True):
        with editing(client) as config, config.section("defaults") as section:
            section["away"] = [target]
        output.notice("Saved. away_after sets that time, which is 1m by default.")


def _send_test(client: Client, target: str) -> bool:
    text = f"✅ Pepewatch on {client.status()['host']} can reach you here. Try /watches"
    held = client.notify(text, [target], _TEST_SECONDS)["held"]
    if held:
        output.notice(
            f"The test message is held for {delivery.held(held[0], time.time())}", "yellow"
        )
    else:
        output.notice("Sent a test message.")
    return not held
