"""`pepectl doctor`"""

import click

from pepectl import exits
from pepectl.display import output
from pepectl.options import json_option
from pepewatchd.catalog.text import visible

_STYLES = {"ok": "green", "warn": "yellow", "fail": "red"}
_NAME_COLUMNS = 14


@click.command()
@json_option
def doctor(as_json: bool) -> int:
    """Look for faults, and say how to mend each.

    It checks the service, linger, socket, permissions, free space, journal, configuration,
    channels, watches and model, and changes nothing. Exits 1 if a check fails; warnings do not
    count.
    """
    from pepectl.doctor import delivery, findings, model, running, storage

    checks = (
        running.service, running.linger, running.socket, storage.permissions, storage.space,
        storage.journal, delivery.configuration, delivery.channels, delivery.watches, model.model,
    )  # fmt: skip
    facts = findings.Facts()
    not_tried = [findings.Finding("ok", "Not tried, as no daemon answers.")]
    report = [
        {"check": check.__name__, **each._asdict()}
        for check in checks
        for each in [*check(facts)] or not_tried
    ]
    if as_json:
        output.print_json(report)
    for each in () if as_json else report:
        verdict = output.paint(each["result"].ljust(4), _STYLES[each["result"]])
        output.write(f"{verdict} {each['check']:{_NAME_COLUMNS}}{visible(each['text'])}")
        if each["fix"]:
            fix = output.paint(visible(each["fix"]), "bold")
            output.write(f"     {'':{_NAME_COLUMNS}}Run: {fix}")
    return exits.FAILED if any(each["result"] == "fail" for each in report) else 0
