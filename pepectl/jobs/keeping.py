"""What is kept of a job's output. Only the supervisor has the job's variables, so it masks it."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from pepectl.client import Client, Refusal, Unreachable
from pepectl.jobs.registration import SHORTAGES, Job
from pepectl.jobs.relay import Relay
from pepewatchd.catalog.credentials import Mask, secret_values
from pepewatchd.linux.process import is_ok
from pepewatchd.protocol.jobs import TAIL_BYTES, Ending
from pepewatchd.protocol.limits import KIB

_ANSWER_SECONDS = 1


def mask_for(job: Job) -> Mask:
    ours = job.secrets or []
    if job.secrets is None:
        with suppress(Refusal, *SHORTAGES):
            from pepectl import offline

            ours = offline.answer("secrets")["secrets"]
    return Mask([*ours, *secret_values(os.environ)])


def with_output(ending: Ending, relays: Sequence[Relay], job: Job) -> Ending:
    """Add the end of the output, unless the caller alone has a use for it."""
    if not any(relay.tail for relay in relays):
        return ending
    is_success = not ending.trouble and is_ok(ending.status or 0, job.request.get("ok_status"))
    if is_success and not _uses_output(job):
        return ending
    with suppress(*SHORTAGES):
        mask, line = mask_for(job), b""
        tails = [mask.cut(each.tail, -TAIL_BYTES) for each in relays]
        if found := [each.search.line for each in relays if each.search and each.search.line]:
            data, start, end, complete = found[0]
            line = mask.cut(data, start, end, complete=complete)[:KIB]
        return ending._replace(tails=[each[-TAIL_BYTES:] for each in tails], matching_line=line)
    return ending


def _uses_output(job: Job) -> bool:
    if job.request["detached"] or _names_output(job.request):
        return True
    with suppress(Refusal, Unreachable, *SHORTAGES):  # It may have been edited while it ran.
        if job.watch:
            with Client(timeout=_ANSWER_SECONDS) as client:
                return _names_output(client.show(job.watch))
    return False


def _names_output(options: Mapping[str, Any]) -> bool:
    message = options.get("message") or ""
    return bool("{output}" in message or options.get("compose") or options.get("then"))
