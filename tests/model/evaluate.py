"""Score a model on the requests and verdicts here, with the daemon's own prompts and client.

    .venv/bin/python -m tests.model.evaluate --base-url http://127.0.0.1:11434/v1 --name qwen3

Without options it takes the model of your configuration. What the model proposes is never run.
"""

import asyncio
import os
import time
from collections import Counter
from dataclasses import replace

import click

from pepewatchd import paths
from pepewatchd.agent.prompts import WATCH_TOOL, opening
from pepewatchd.agent.turn import MAX_ROUNDS
from pepewatchd.catalog.text import visible
from pepewatchd.config import loading, settings
from pepewatchd.config.live import LiveConfig
from pepewatchd.http import Http
from pepewatchd.llm.client import Model
from pepewatchd.llm.prompts import Evidence, local_time
from pepewatchd.llm.verdict import judge
from pepewatchd.protocol.errors import Refusal
from tests.model import scoring

NOW = 1772442000  # Fixed, as are the host and the directory, so that runs can be compared.


async def _request(model, case):
    """Mark the turn's first reply that is neither a mistake nor a look. Those are answered."""
    messages = opening([], case["text"], has_tool=True, host="web1", cwd="/home/ops", now=NOW)
    refused = None
    for _ in range(MAX_ROUNDS):
        reply = await model.complete(messages, tools=[WATCH_TOOL])
        calls = reply.tool_calls
        if len(calls) != 1 or calls[0].arguments == refused:
            break
        if not (answer := scoring.answer(calls[0])):
            break
        refused = calls[0].arguments
        click.echo(f"  {visible(refused)}: {visible(answer)}", err=True)
        messages += [reply.message(), calls[0].result(answer)]
    return scoring.mark_request(case, reply), reply


async def _verdict(model, case):
    evidence = Evidence(case["evidence"], case.get("exit_code"))
    verdict, reply = await judge(model, case["question"], evidence, local_time(NOW))
    return scoring.mark_verdict(case, verdict.answer), reply


SETS = {
    "requests": _request,
    "verdicts": _verdict,
    "fresh_requests": _request,
    "fresh_verdicts": _verdict,
}


async def _score(config, name, numbers):
    """Print each case as it goes, and return the total."""
    model, cases = Model(LiveConfig(config), Http()), scoring.cases(name)
    marks = Counter()
    for number, case in enumerate(cases, 1):
        if numbers and number not in numbers:
            continue
        began = time.monotonic()
        try:
            mark, reply = await SETS[name](model, case)
            said = " ".join([*reply.text.split(), *(call.arguments for call in reply.tool_calls)])
        except Refusal as refusal:
            mark, said = "error", refusal.message
        seconds = time.monotonic() - began
        click.echo(f"{name} {number:2} {seconds:4.0f}s {mark:15} {visible(said)}", err=True)
        marks[mark] += 1
    total = f"{name}: {marks['right']}/{marks.total()} right"
    return total + "".join(f"; {n} {mark}" for mark, n in marks.most_common() if mark != "right")


@click.command(help=__doc__)
@click.option("--base-url", help="The server. Its key, if any, is $PEPEWATCH_MODEL_API_KEY.")
@click.option("--name", help="The model.")
@click.option("--timeout", type=float, default=900, help="Seconds for one call: 900.")
@click.option("--only", type=click.Choice(list(SETS)), help="This set, and not the two fresh ones.")
@click.argument("numbers", type=int, nargs=-1, metavar="[CASE]...")
def main(base_url, name, timeout, only, numbers):
    try:
        if base_url:  # The configured key is not for another server.
            model = settings.Model(base_url, api_key=os.environ.get("PEPEWATCH_MODEL_API_KEY"))
        else:
            model = loading.load(paths.config_file()).model
        config = settings.Config(model=replace(model, name=name or model.name, timeout=timeout))
        config.require_model("The evaluation")
    except (loading.BadConfig, Refusal) as error:
        raise click.UsageError(f"{error} Or give --base-url and --name.") from None
    click.echo(config.model.name)
    for each in [only] if only else ["fresh_requests", "fresh_verdicts"]:
        click.echo(asyncio.run(_score(config, each, numbers)))


if __name__ == "__main__":
    main()
