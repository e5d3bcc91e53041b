"""One client's stay in `agent:default`: its prompts, its permissions and its notifications."""

import asyncio
from typing import Any, NoReturn

from pepectl.client import Refusal, Unreachable
from pepectl.web.courier import Courier, Push
from pepectl.web.site import Site
from pepectl.web.sockets import Socket
from pepewatchd.protocol.limits import TEXT_BYTES, check_size

_PROMPTS_WAITING = 16
_EVENTS = "prompt, reset, ack, permission_reply"


class Channel:
    def __init__(
        self,
        site: Site,
        socket: Socket,
        push: Push,
        session: str,
        acks: bool,
        group: asyncio.TaskGroup,
    ) -> None:
        """`session` is `ws:NAME`: the conversation, and where its watches answer."""
        self.push = push
        self.courier = Courier(site, socket, push, session, acks)
        self._site = site
        self._session = session
        self._group = group
        self._prompts: asyncio.Queue[str] = asyncio.Queue(_PROMPTS_WAITING)
        self._unanswered = 0
        self._carrying = group.create_task(self.courier.run())
        self._talking = group.create_task(self._talk())

    def stop(self) -> None:
        self._carrying.cancel()
        self._talking.cancel()

    async def take(self, event: str, payload: dict[str, Any]) -> dict[str, Any]:
        """Return the reply's response, or raise a Refusal. It never waits for a model."""
        match event:
            case "prompt":
                self._prompt(_text(payload, "text"))
            case "reset":
                await self._reset()
            case "ack":
                if not self.courier.acknowledge(_text(payload, "id")):
                    raise Refusal("not_found", "No message with that id was sent since the join.")
            case "permission_reply":
                return await self._permit(_text(payload, "id"), payload.get("allow"))
            case _:
                raise Refusal("invalid", f"There is no event '{event[:80]}'. Use {_EVENTS}.")
        return {}

    def _prompt(self, text: str) -> None:
        if self._prompts.full():
            raise Refusal("busy", f"{_PROMPTS_WAITING} prompts are waiting. Wait for 'done'.")
        self._prompts.put_nowait(text)
        self._unanswered += 1

    async def _reset(self) -> None:
        self._talking.cancel()
        await asyncio.wait([self._talking])
        dropped, self._unanswered = self._unanswered, 0
        self._prompts = asyncio.Queue(_PROMPTS_WAITING)
        try:
            for _ in range(dropped):
                await self.push("error", {"reason": "The conversation was reset."})
            await self._site.daemon.call("chat.reset", conversation=self._session)
        except (Refusal, Unreachable):
            self._talking = self._group.create_task(self._talk())
            raise
        self._talking = self._group.create_task(self._talk())

    async def _permit(self, request_id: str, allow: object) -> dict[str, Any]:
        if not isinstance(allow, bool):
            raise Refusal("invalid", "'allow' must be true or false.")
        answer: dict[str, Any] = await self._site.daemon.call(
            "approvals.answer", id=request_id, allow=allow, conversation=self._session
        )
        return answer

    async def _talk(self) -> NoReturn:
        """Every prompt ends in one `done` or one `error`, in the order they came."""
        for request in self._site.mirror.approvals:
            if request["conversation"] == self._session:
                await self.push("permission", {name: request[name] for name in ("id", "summary")})
        while True:
            ending = await self._turn(await self._prompts.get())
            self._unanswered -= 1
            await self.push(*ending)

    async def _turn(self, text: str) -> tuple[str, dict[str, Any]]:
        try:
            async with self._site.daemon.stream(
                "chat.prompt", conversation=self._session, target=self._session, text=text
            ) as turn:
                async for item in turn:
                    await self.push(item.pop("event"), item)
        except (Refusal, Unreachable) as error:
            return "error", {"reason": str(error)}
        return "done", {"content": turn.result["content"]}


def _text(payload: dict[str, Any], name: str) -> str:
    value = payload.get(name)
    if not isinstance(value, str) or not value.strip():
        raise Refusal("invalid", f"The payload needs '{name}': text that is not empty.")
    check_size(f"'{name}'", len(value.encode(errors="replace")), TEXT_BYTES)
    return value
