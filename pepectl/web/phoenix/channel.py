"""One client's stay in `agent:default`: its prompts, its permissions and its notifications."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pepectl.client import Refusal, Unreachable
from pepectl.transport.daemon import Daemon, Request
from pepectl.web.phoenix.relay import Push, Relay
from pepewatchd.protocol.chat import ChatEvent
from pepewatchd.protocol.limits import TEXT_BYTES, check_size
from pepewatchd.protocol.views import AnswerView, ApprovalView, TurnView

_OPEN_PROMPTS = 8
_EVENTS = "prompt, reset, ack, permission_reply"


class Channel:
    def __init__(
        self,
        daemon: Daemon,
        relay: Relay,
        push: Push,
        session: str,
        group: asyncio.TaskGroup,
    ) -> None:
        """`session` is `ws:NAME`: the conversation, and where its watches answer."""
        self.push = push
        self.relay = relay
        self._daemon = daemon
        self._session = session
        self._group = group
        self._turns: list[asyncio.Task[None]] = []
        self._tasks = [group.create_task(job) for job in (self._ask_again(), self.relay.run())]

    def stop(self) -> None:
        for task in (*self._tasks, *self._turns):
            task.cancel()

    async def take(self, event: str, payload: dict[str, Any]) -> Mapping[str, object]:
        """Return the reply's response, or raise a Refusal. It never waits for a model."""
        match event:
            case "prompt":
                self._prompt(_text(payload, "text"))
            case "reset":
                await self._daemon.call("chat.reset", conversation=self._session)
            case "ack":
                if not self.relay.acknowledge(_text(payload, "id")):
                    raise Refusal("not_found", "No message with that id was sent since the join.")
            case "permission_reply":
                return await self._permit(_text(payload, "id"), payload.get("allow"))
            case _:
                raise Refusal("invalid", f"There is no event '{event[:80]}'. Use {_EVENTS}.")
        return {}

    def _prompt(self, text: str) -> None:
        self._turns = [turn for turn in self._turns if not turn.done()]
        if len(self._turns) >= _OPEN_PROMPTS:
            raise Refusal("busy", f"{_OPEN_PROMPTS} prompts await their reply. Wait for 'done'.")
        self._turns.append(self._group.create_task(self._turn(text, self._turns[:])))

    async def _turn(self, text: str, earlier: list[asyncio.Task[None]]) -> None:
        """End in one `done` or one `error`, and keep the events of two turns apart.

        The daemon is asked at once, because that releases a turn that waits for approval.
        """
        try:
            async with self._daemon.stream(
                "chat.prompt", conversation=self._session, target=self._session, text=text
            ) as turn:
                if earlier:
                    await asyncio.wait(earlier)
                await self._forward(turn)
        except (Refusal, Unreachable) as error:
            await self.push("error", {"reason": str(error)})

    async def _forward(self, turn: Request[ChatEvent, TurnView]) -> None:
        notices = []
        async for item in turn:
            if item["event"] == "notice":
                notices.append(item["text"])
            await self.push(item["event"], {k: v for k, v in item.items() if k != "event"})
        # A client that knows no `notice` must not be left with an empty answer.
        await self.push("done", {"content": turn.result["content"] or "\n\n".join(notices)})

    async def _permit(self, request_id: str, allow: object) -> AnswerView:
        if not isinstance(allow, bool):
            raise Refusal("invalid", "'allow' must be true or false.")
        answer: AnswerView = await self._daemon.call(
            "approvals.answer", id=request_id, allow=allow, conversation=self._session
        )
        return answer

    async def _ask_again(self) -> None:
        """Repeat the open permission requests, which outlive the socket that they were made on."""
        with suppress(Refusal, Unreachable):
            requests: list[ApprovalView] = await self._daemon.collect("approvals.list")
            for each in requests:
                if each["conversation"] == self._session:
                    await self.push("permission", {"id": each["id"], "summary": each["summary"]})


def _text(payload: dict[str, Any], name: str) -> str:
    value = payload.get(name)
    if not isinstance(value, str) or not value.strip():
        raise Refusal("invalid", f"The payload needs '{name}': text that is not empty.")
    check_size(f"'{name}'", len(value.encode(errors="replace")), TEXT_BYTES)
    return value
