"""Turn an event of format 2 into one of format 3.

Events are plain data here, and a field that was at its default in format 2 is absent.
"""

import math
from collections.abc import Iterator
from typing import Any

Plain = dict[str, Any]

_RENAMED = {"request": "approval", "request_id": "approval_id"}
_READ_A_BODY = {"contains", "matches", "equals", "field", "above", "below"}
# Of a spec's fields, those that were there only if named, and those that are made anew.
_NAMED = ("message", "compose", "then", "duration", "start_at", "until", "after", "evidence")
_RESOLVED = ("description", "condition", "interval", "quick_looks", "max_checks", "check_timeout")
_OF_A_JOB = (
    "description", "deliver", "message", "compose", "then", "until", "shell", "cwd", "umask",
)  # fmt: skip


def upgraded(name: str, event: Plain) -> tuple[str, Plain]:
    for old, new in _RENAMED.items():
        if old in event:
            event[new] = event.pop(old)
    for spec in _specs(name, event):
        _upgrade_spec(spec)
    _upgrade_ending(name, event)
    _upgrade_job(name, event)
    return name, event


def _specs(name: str, event: Plain) -> Iterator[Plain]:
    if name in ("Added", "Edited"):
        yield event["watch"]["spec"]
    elif name == "Proposed":
        proposal = event["approval"]["proposal"]
        yield proposal["spec"]
        if edit := proposal.get("edits"):
            edit.pop("budget_is_time", None)
            yield edit["spec"]


def _upgrade_spec(spec: Plain) -> None:
    for part in spec["condition"]["parts"]:
        # Its rules, and its --changed baseline, were made for the page's source.
        if part["trigger"]["kind"] == "url":
            part["trigger"]["raw"] = True
            rules = part.get("rules", {})
            if rules.get("negate") and rules.keys() & _READ_A_BODY:  # It took an outage for a yes.
                part["trigger"].setdefault("status", "2xx")
    spec.pop("sends_reason", None)
    _add_request(spec)


def _add_request(spec: Plain) -> None:
    """Work out what was asked for. A value that was the default counts as not named."""
    parts = spec["condition"]["parts"]
    kinds = {part["trigger"]["kind"] for part in parts}
    waits_long = "cert" in kinds or any(part.get("rules", {}).get("stale") for part in parts)
    checks = math.ceil((400 if waits_long else 30) * 86400 / spec["interval"])
    if "agent" in kinds:
        checks = 720 if kinds == {"agent"} else min(checks, 720)
    options = {name: spec[name] for name in _NAMED if name in spec} | {"cwd": spec.get("cwd", "/")}
    if not spec.get("quick_looks"):
        options["interval"] = spec["interval"]
    if spec["check_timeout"] != (120 if "agent" in kinds else 30):
        options["check_timeout"] = spec["check_timeout"]
    is_usual = spec["max_checks"] == checks and "until" not in spec
    if spec["max_checks"] and "duration" not in spec and not is_usual:
        options["max_checks"] = spec["max_checks"]
    if waits_long and not spec.get("notify_expiry"):
        options["notify_expiry"] = False
    context = {name: spec[name] for name in spec if name not in (*options, *_RESOLVED)}
    if "after" in spec:
        context["after"] = spec["after"]
    spec |= {"options": options, "context": context}


def _upgrade_job(name: str, event: Plain) -> None:
    """A job was a watch whose one trigger had the kind "job"."""
    if name in ("Added", "Edited") and (spec := _job_spec(event["watch"]["spec"])):
        event["watch"] |= {"type": "Job", "spec": spec}
    elif name == "Proposed" and (spec := _job_spec(event["approval"]["proposal"]["spec"])):
        old = event["approval"]["proposal"]  # A model could only edit or cancel a job.
        edits = {"key": old["edits"]["key"], "spec": _job_spec(old["edits"]["spec"])}
        kept = {name: old[name] for name in ("environment", "notices") if name in old}
        event["approval"]["proposal"] = kept | {"type": "JobProposal", "spec": spec, "edits": edits}


def _job_spec(spec: Plain) -> Plain | None:
    part = spec["condition"]["parts"][0]
    trigger = dict(part["trigger"])
    if trigger.pop("kind") != "job":
        return None
    if patterns := part.get("rules", {}).get("fail_matches"):
        trigger["fail_matches"] = patterns
    return trigger | {name: spec[name] for name in _OF_A_JOB if name in spec}


def _upgrade_ending(name: str, event: Plain) -> None:
    """A bad ending of a process was `went_wrong`, which did not make its watch `failed`."""
    if name == "Fired" and event["notification"]["outcome"] == "failed":
        event["failed"] = True
    elif name == "Checked":
        _upgrade_checks(event["progress"])
    elif name in ("Added", "Edited"):
        watch = event["watch"]
        if _upgrade_checks(watch.get("progress", {})) and watch.get("state") == "done":
            watch["failed"] = True
            if (watch.get("action") or {}).get("state") == "due":
                watch["action"] = {"state": "skipped"}


def _upgrade_checks(progress: Plain) -> bool:
    """Return whether the last check of the whole watch is a failed ending."""
    for holder in (progress, *progress.get("parts", ())):
        check = holder.get("last_check") or {}
        if check.pop("went_wrong", False) and check.get("met"):
            check["failed"] = True
    return bool((progress.get("last_check") or {}).get("failed"))
