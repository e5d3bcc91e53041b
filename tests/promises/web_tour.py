"""Start everything with the released units' command lines, and ask every released route."""

import asyncio
import json
import re
import shlex

import aiohttp
import httpx

from tests.promises.comparing import recorded
from tests.promises.notes import Notes, unchecked
from tests.promises.talking import ask, proposal
from tests.support import model_server
from tests.support.network import reserved_port
from tests.support.polling import DEADLINE_SECONDS, eventually

_TOKEN = "the-token-of-the-tour"


def _unit_command(unit, key):
    (line,) = {lines[key] for name, lines in recorded("inventory")["units"].items() if unit in name}
    return shlex.split(line.removeprefix("/usr/bin/env "))


def _routes(pepe, notes, http, model):
    def visit(method, route, keep=lambda body: body, values=None, **request):
        response = http.request(method, route.format(**values or {}), **request)
        kind = response.headers.get("Content-Type", "").partition(";")[0]
        seen = {"status": response.status_code}
        if kind == "application/json":
            seen["json"] = keep(response.json())
        notes.add(f"{method} {route}", seen)
        return response

    watch = pepe.add_probe("a b", "false")
    pepe.checked("a b")
    visit("GET", "/healthz")
    visit("GET", "/api/watches", params={"state": "pending,held"})
    visit("GET", "/api/watches", headers={"Authorization": ""})
    for name in ("a%20b", "nonsense"):
        visit("GET", "/api/watches/{id}", values={"id": name})
    visit("GET", "/api/watches/{id}/history", values=watch)
    for verb in ("pause", "resume", "cancel", "pause"):
        visit("POST", f"/api/watches/{{id}}/{verb}", unchecked, watch)

    visit("GET", "/")
    visit("GET", "/login")
    page = visit("GET", "/watches").text
    file = re.search(r"/static/(?P<version>[^/]+)/(?P<name>[\w.-]+)", page).groupdict()
    visit("GET", "/static/{version}/{name}", values=file)
    watch = pepe.add_probe("button", "false")
    for verb in ("pause", "resume", "check", "retry", "cancel"):
        visit("POST", f"/watches/{{key}}/{verb}", values=watch)
    for verb in ("deny", "approve"):
        model.script(proposal(pepe, verb, f"false {verb}"))
        ask(pepe.client, "Watch it.")
        (request,) = pepe.client.collect("approvals.list")
        visit("POST", f"/approvals/{verb}", data={"id": request["id"]})
    visit("POST", "/login", data={"token": _TOKEN})
    visit("POST", "/logout")

    visit("GET", "/v1/models")
    visit("GET", "/v1/models/{name}", values={"name": "pepewatch"})
    chat = {"model": "any", "messages": [{"role": "user", "content": "Hello?"}]}
    visit("POST", "/v1/chat/completions", _undated, json=chat)
    chat |= {"stream": True, "stream_options": {"include_usage": True}}
    *chunks, last = re.findall("data: (.*)", visit("POST", "/v1/chat/completions", json=chat).text)
    notes.add("chunks", [*(_undated(json.loads(each)) for each in chunks), {"event": last}])


def _undated(completion):
    """Here `created` is a time, so only its type counts."""
    return completion | {"created": type(completion["created"]).__name__}


async def _live_page(notes, url, headers):
    async with (
        aiohttp.ClientSession(headers=headers) as session,
        session.ws_connect(f"{url}/watches/live") as socket,
    ):
        notes.add("GET /watches/live", await socket.receive_str(timeout=DEADLINE_SECONDS))


async def _channel(pepe, notes, url):
    async with (
        aiohttp.ClientSession() as session,
        session.ws_connect(f"{url}/socket/websocket?vsn=2.0.0&token={_TOKEN}") as socket,
    ):

        async def until(wanted):
            while True:
                frame = await socket.receive_json(timeout=DEADLINE_SECONDS)
                if frame[3] == wanted:
                    return notes.add(f"GET /socket/websocket {wanted}", frame)[4]

        async def send(event, answer="phx_reply", **payload):
            await socket.send_json(["1", "2", "agent:default", event, payload])
            return await until(answer)

        await send("phx_join", session="app", ack=True)
        await send("prompt", "delta", text="Hello?")
        await until("done")
        pepe.client.notify("Hello.", ["ws:app"])
        await send("ack", id=(await until("watch"))["id"])
        await send("reset")
        await send("phx_leave")


def tour(pepe):
    notes = Notes(pepe.root)
    with model_server.ModelServer() as model, reserved_port() as port:
        model.default = model_server.say("Hi.")
        pepe.configure(f'{model.config}[web]\ntoken = "{_TOKEN}"\n')
        program, *args = _unit_command("pepewatchd.service", "ExecStart")
        assert program == "pepewatchd"
        pepe.start(*args)
        program, *args = _unit_command("pepewatchd.service", "ExecReload")
        pepe.ctl(*args)
        program, *args = _unit_command("pepewatch-web.service", "ExecStart")
        # What `service install --web-host H --web-port P` adds to the line.
        server = pepe.background(*args, "--host", "127.0.0.1", "--port", port)
        assert server.stdout.readline(), server.stderr.read()
        reload = _unit_command("pepewatch-web.service", "ExecReload")
        pepe.run(*(word.replace("$MAINPID", str(server.pid)) for word in reload))

        url, bearer = f"http://127.0.0.1:{port}", {"Authorization": f"Bearer {_TOKEN}"}
        with httpx.Client(
            base_url=url, headers=bearer, trust_env=False, timeout=DEADLINE_SECONDS
        ) as http:
            eventually(lambda: http.get("/healthz").is_success, "serve to reach the daemon")
            _routes(pepe, notes, http, model)
        asyncio.run(_live_page(notes, url, bearer))
        asyncio.run(_channel(pepe, notes, url))
    return notes
