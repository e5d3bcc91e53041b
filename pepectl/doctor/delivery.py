"""Is the configuration good, can every watch be checked, and do messages get out?"""

import os
import time
from collections.abc import Iterator
from importlib.util import find_spec
from shlex import quote

from pepectl.doctor.findings import Facts, Finding, Result, configured_targets
from pepewatchd import paths
from pepewatchd.catalog.presenter import delivery, states
from pepewatchd.catalog.text import counted

_FIXES = {
    "broken": "pepectl show {0}  # then mend the cause, or: pepectl edit {0} ...",
    "missing_target": "pepectl edit {0} --deliver TARGET  # or configure it, and: pepectl reload",
}


def configuration(facts: Facts) -> Iterator[Finding]:
    path = paths.config_file()
    edit = f"${{EDITOR:-vi}} {quote(path)}"
    if facts.config_error:
        fix = f"{edit} && pepectl reload" if facts.status else edit
        yield Finding("fail", facts.config_error, fix)
    elif facts.status and facts.status["config_error"]:
        text = f"The daemon refused its last reload: {facts.status['config_error']}"
        yield Finding("fail", text, "pepectl reload")
    elif bool(facts.config["model"]["base_url"]) != bool(facts.config["model"]["name"]):
        yield Finding("warn", "[model] needs both base_url and name.", edit)
    else:
        yield Finding("ok", f"{path} is valid." if os.path.exists(path) else "The defaults apply.")


def channels(facts: Facts) -> Iterator[Finding]:
    faults = [*_telegram(facts), *_apprise(facts)]
    for trouble in facts.status["troubles"] if facts.status else ():
        # The reason names any change to be made; this then sends what is held.
        fix = "pepectl outbox list  # then: pepectl outbox retry ID [--deliver TARGET]"
        result: Result = "fail" if trouble["lasting"] else "warn"
        faults.append(Finding(result, delivery.held(trouble, time.time()), fix))
    if faults or not facts.status:
        yield from faults
    elif held := facts.status["held"]:
        text = f"{counted(held, 'message waits', 'messages wait')} for a reader."
        yield Finding("warn", text, "pepectl outbox list  # to read a terminal's: pepectl attach")
    else:
        yield Finding("ok", "Nothing is held. To try one: pepectl notify hello --deliver TARGET")


def _telegram(facts: Facts) -> Iterator[Finding]:
    bot, setup = facts.telegram, "pepectl telegram setup"
    if bot is None:
        return
    if bot["error"]:
        yield Finding("fail" if bot["lasting"] else "warn", f"Telegram: {bot['error']}", setup)
    elif bot["configured"] and not bot["allowed_users"]:
        yield Finding("warn", "Telegram can send, but nobody may talk to the bot.", setup)
    elif not bot["configured"] and (config := facts.config):
        if config["telegram"]["token"]:
            yield Finding("fail", "The daemon does not have your Telegram token.", "pepectl reload")
        elif any(target.startswith("telegram:") for target in configured_targets(config)):
            yield Finding("fail", "A Telegram target is configured, but no token.", setup)


def _apprise(facts: Facts) -> Iterator[Finding]:
    if not (config := facts.config):
        return
    defaults = (*config["defaults"]["deliver"], *config["defaults"]["away"])
    targets = {f"{url.partition(':')[0]}://***": url for url in defaults} | config["targets"]
    names = [name for name, url in targets.items() if url.partition(":")[2].startswith("//")]
    if names and not find_spec("apprise"):
        text = f"Apprise is not installed, and these targets need it: {', '.join(names)}."
        yield Finding("fail", text, paths.install_command("apprise"))


def watches(facts: Facts) -> Iterator[Finding]:
    if not facts.status:
        return
    for each in facts.status["problems"]:
        fix = _FIXES[each["kind"]].format(quote(each["watch"]))
        yield Finding("fail" if each["lasting"] else "warn", states.problem(each), fix)
    if more := facts.status["more_problems"]:
        yield Finding("warn", f"There are {more:,} more such problems.", "pepectl list")
    elif not facts.status["problems"]:
        yield Finding("ok", "None is broken, and each has its targets.")
