"""The server: each call of a tool becomes operations on the daemon's socket."""

import asyncio
import os
import re
import time
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

from mcp import MCPError
from mcp.server import Server, ServerRequestContext
from mcp.server.session import ServerSession
from mcp.server.stdio import stdio_server
from mcp.types import (
    INVALID_PARAMS,
    CallToolRequestParams,
    CallToolResult,
    InputRequiredResult,
    ListToolsResult,
)

from pepectl.mcp import results
from pepectl.mcp.approvals import Approvals, Call
from pepectl.mcp.jobs import Jobs, approval_of
from pepectl.mcp.tools import INSTRUCTIONS, TOOLS, WAIT_SECONDS
from pepectl.transport.connecting import connect
from pepectl.transport.daemon import Daemon
from pepectl.transport.wire import Unreachable
from pepewatchd import __version__
from pepewatchd.catalog.arguments import in_argument_names, watch_request
from pepewatchd.catalog.durations import parse_duration
from pepewatchd.protocol.chat import OutcomeView
from pepewatchd.protocol.errors import Refusal
from pepewatchd.protocol.views import WatchView

Result = CallToolResult | InputRequiredResult

_PROGRESS_SECONDS = 10
_FIRST_CHECK_SECONDS = 1
_NEEDED = {"id": "the watch's id. watch_list shows them.", "command": "a command for the shell."}


async def serve(client_approves: bool) -> None:
    with closing(Daemon()) as daemon:
        server = WatchTools(daemon, client_approves).server
        async with stdio_server() as (reader, writer):
            await server.run(reader, writer, server.create_initialization_options())


class WatchTools:
    def __init__(
        self,
        daemon: Daemon,
        client_approves: bool,
        wait_seconds: float = WAIT_SECONDS,
        now: Callable[[], float] = time.time,
    ) -> None:
        self._daemon = daemon
        self._wait_seconds = wait_seconds
        self._approvals = Approvals(daemon, client_approves, now)
        self._jobs = Jobs(daemon)
        self._own: set[str] = set()  # The keys of the watches that this client has made.
        self.server: Server[Any] = Server(
            "pepewatch",
            version=__version__,
            instructions=INSTRUCTIONS,
            on_list_tools=self._list_tools,
            on_call_tool=self._call,
        )

    async def _list_tools(self, _context: object, _params: object) -> ListToolsResult:
        return ListToolsResult(tools=list(TOOLS.values()))

    async def _call(
        self, context: ServerRequestContext[Any], params: CallToolRequestParams
    ) -> Result:
        if params.name not in TOOLS:
            message = f"There is no tool '{params.name[:80]}'. There are: {', '.join(TOOLS)}."
            raise MCPError(INVALID_PARAMS, message)
        deadline = asyncio.get_running_loop().time() + self._wait_seconds
        hears_progress = (context.meta or {}).get("progress_token") is not None
        reporting = asyncio.create_task(_report_progress(context.session))
        try:
            return await self._run(Call(context.session, params, deadline, hears_progress))
        except Refusal as refusal:
            is_job = params.name == "job_run"  # Its `command` is no probe.
            return results.failure(
                refusal.message if is_job else in_argument_names(refusal.message)
            )
        except Unreachable as error:
            return results.failure(str(error))
        finally:
            reporting.cancel()

    async def _run(self, call: Call) -> Result:
        name, args = call.params.name, _arguments(call.params)
        if name == "watch_wait":
            seconds = _seconds(args, "timeout") or self._wait_seconds
            return await self._wait_for(args["id"], call.in_time(seconds))
        # Like any command, a call starts the daemon where that is pepectl's job.
        with await asyncio.to_thread(connect) as client:
            place = client.from_here({})
        if isinstance(cwd := args.get("cwd"), str):
            args["cwd"] = os.path.normpath(os.path.join(place["cwd"], cwd))
            if not os.path.isdir(args["cwd"]):
                raise Refusal("invalid", f"cwd {cwd[:200]} is not a directory. Create it first.")
        match name:
            case "watch_add":
                return await self._add(call, args, place)
            case "job_run":
                return await self._run_job(call, args, place["cwd"])
            case "job_output":
                return results.of_output(await self._jobs.output(args["id"], _offset(args)))
            case "watch_list":
                states = [str(args["state"])] if "state" in args else []
                watches = await self._daemon.collect("watch.list", states=states)
                return results.of_watches(watches, _offset(args) or 0)
            case "watch_show":
                return results.in_full(await self._daemon.call("watch.show", **args))
        return await self._change(call, name.removeprefix("watch_"), args["id"])

    async def _add(self, call: Call, args: dict[str, Any], place: dict[str, Any]) -> Result:
        seconds, is_check = _seconds(args, "wait"), args.pop("dry_run", False)
        if not isinstance(is_check, bool):
            raise Refusal("invalid", "dry_run must be true or false.")
        asked = watch_request(args) | {"check": is_check}
        outcome = await self._approvals.settle(call, await self._approvals.open(call, asked, place))
        if isinstance(outcome, InputRequiredResult) or not (watch := outcome["watch"]):
            return _unmade(outcome)
        self._own.add(watch["key"])
        deadline = call.in_time(seconds or _FIRST_CHECK_SECONDS)
        await self._wait(watch["key"], deadline, until_checked=not seconds)
        return results.of_watch(await self._show(watch["key"]), outcome["notices"])

    async def _run_job(self, call: Call, args: dict[str, Any], cwd: str) -> Result:
        seconds = _seconds(args, "wait")
        request = await self._approvals.open(call, args | {"action": "run"}, {"cwd": cwd})
        start = self._jobs.start_once_approved(request.id)
        async with self._jobs.attending(request.id if seconds else None):
            outcome = await self._approvals.settle(call, request)
            if isinstance(outcome, InputRequiredResult) or not outcome["job"]:
                return _unmade(outcome)
            job = await asyncio.shield(start)
            assert job is not None
            self._own.add(job["key"])
            if seconds:
                await self._wait(job["key"], call.in_time(seconds))
        return results.of_watch(await self._show(job["key"]))

    async def _change(self, call: Call, verb: str, name: str) -> Result:
        key = (await self._daemon.call("watch.show", id=name))["key"]
        if verb == "resume" or key in self._own:
            return results.of_watch(await self._daemon.call(f"watch.{verb}", key=key))
        request = await self._approvals.open(call, {"action": verb, "key": key}, {})
        outcome = await self._approvals.settle(call, request)
        if isinstance(outcome, InputRequiredResult) or not outcome["watch"]:
            return _unmade(outcome)
        return results.of_watch(outcome["watch"])

    async def _wait_for(self, name: str, deadline: float) -> Result:
        with suppress(Unreachable):  # It may be restarting.
            (await asyncio.to_thread(connect)).close()
        try:
            async with asyncio.timeout_at(deadline):
                watch = await self._daemon.wait("watch.show", id=name)
        except TimeoutError:
            return results.of_watch(await self._daemon.call("watch.show", id=name))
        async with self._jobs.attending(approval_of(watch)):
            await self._wait(watch["key"], deadline, watch["fires"])  # Its id may pass on.
        return results.of_watch(await self._show(watch["key"]))

    async def _wait(
        self, key: str, deadline: float, fires: int = 0, *, until_checked: bool = False
    ) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout_at(deadline):
                await self._daemon.wait(
                    "watch.wait", key=key, fires=fires, until_checked=until_checked
                )

    async def _show(self, key: str) -> WatchView:
        watch: WatchView = await self._daemon.call("watch.show", key=key)
        return watch


async def _report_progress(session: ServerSession) -> None:
    """Tell the seconds waited, which keeps a client that has asked for that from giving up."""
    waited, gap = 0, 1
    while True:
        await asyncio.sleep(gap)
        waited, gap = waited + gap, min(2 * gap, _PROGRESS_SECONDS)
        await session.report_progress(waited, message=f"Waiting, for {waited} s so far")


def _unmade(outcome: OutcomeView | InputRequiredResult) -> Result:
    return outcome if isinstance(outcome, InputRequiredResult) else results.of_request(outcome)


def _arguments(call: CallToolRequestParams) -> dict[str, Any]:
    """Return those that are not blank. The daemon checks their values."""
    given = call.arguments or {}
    if call.name == "watch_add":  # `watch_request` knows which of a watch's are blank.
        ours = ("wait", "dry_run", "cwd")
        return {name: value for name, value in given.items() if value or name not in ours}
    args = {name: value for name, value in given.items() if value}
    if type(given.get("offset")) is int:  # 0 is the start.
        args["offset"] = given["offset"]
    schema = TOOLS[call.name].input_schema
    for name in args.keys() - schema["properties"].keys():
        known = ", ".join(schema["properties"])
        raise Refusal("invalid", f"{call.name} takes {known}, not '{name[:80]}'.")
    for name in schema.get("required", ()) - args.keys():
        raise Refusal("invalid", f"{call.name} needs {_NEEDED[name]}")
    return args


def _seconds(args: dict[str, Any], name: str) -> float:
    """Take that argument out."""
    try:
        return parse_duration(args.pop(name, 0))
    except (ValueError, TypeError):
        raise Refusal("invalid", f"{name} is a number of seconds.") from None


def _offset(args: dict[str, Any]) -> int | None:
    if "offset" in args and not re.fullmatch("[0-9]{1,15}", str(args["offset"])):
        raise Refusal("invalid", "offset is a whole number: the next_offset of the last call.")
    return int(args["offset"]) if "offset" in args else None
