"""What the chat model is told of watches.

Only `evidence` holds a check's output, or an error, which may quote output. It is for a call that
has no tools: whoever wrote that output must not get to drive one.
"""

import json
from dataclasses import dataclass

from pepewatchd.agent import outcomes
from pepewatchd.agent.asking import Asking
from pepewatchd.catalog.presenter import facts, moments, results, states
from pepewatchd.catalog.text import shortened, well_formed
from pepewatchd.channels.terminal import EVERY_TERMINAL, ends_with_a_process
from pepewatchd.engine.views import Views
from pepewatchd.linux.clock import Clock
from pepewatchd.llm.prompts import local_time
from pepewatchd.protocol.errors import Refusal
from pepewatchd.protocol.views import WatchView
from pepewatchd.store.ledger import Ledger
from pepewatchd.watches import commands
from pepewatchd.watches.model import Tracked

_MAX_LISTED = 50
_MAX_NEWS = 6
_LISTED_CONDITION_CHARACTERS = 120
_SHOWN_CHARACTERS = 1000
# The facts that hold no output.
_DETAILS = ("Created", "Started", "After", "Start", "Deadline", "Gives up", "Fired", "Ended")


@dataclass(repr=False, eq=False)
class Reports:
    _ledger: Ledger
    _clock: Clock
    _views: Views
    _asking: Asking

    def find(self, name: str) -> Tracked:
        """Return a watch whose details may be told here."""
        watch = commands.find(self._ledger.head, name)
        if self._asking.public and not self._answers_here(watch):
            raise Refusal(
                "forbidden", f"'{watch.id}' does not answer in this group. Ask privately."
            )
        return watch

    def news(self) -> list[str]:
        """Return how this conversation's latest requests and watches ended, oldest first."""
        state, conversation = self._ledger.durable, self._asking.conversation
        answered = outcomes.of_conversation(state, conversation) if conversation else []
        news = [(each.at, each.text) for each in answered if each.kind != "cancelled"]
        news += [
            (watch.ended_at, f"The watch {watch.id} {states.STANDINGS[watch.outcome]}.")
            for watch in state.listed()
            if watch.outcome and watch.ended_at and self._answers_here(watch)
        ]
        latest = sorted(news)[-_MAX_NEWS:]
        return [f"{local_time(at)}: {text}" for at, text in latest]

    def listing(self) -> str:
        public = self._asking.public
        latest_first = [
            watch
            for watch in reversed(self._ledger.durable.listed())
            if not public or self._answers_here(watch)
        ]
        watches = sorted(latest_first, key=lambda watch: not watch.active)
        lines = [
            _line(self._views.watch(watch), _LISTED_CONDITION_CHARACTERS)
            for watch in watches[:_MAX_LISTED]
        ]
        if len(watches) > _MAX_LISTED:
            lines.append(f"And {len(watches) - _MAX_LISTED} more: pepectl watch list")
        if public:
            lines.append(
                "Only watches that answer in this group are listed. /watches has them all."
            )
        return "\n".join(lines) or "There are no watches."

    def details(self, watch: Tracked) -> str:
        view, now = self._views.watch(watch), self._clock.now()
        lines = [_line(view, _SHOWN_CHARACTERS)]
        for fact in facts.facts(view, now):
            if fact.name in _DETAILS:
                lines.append(f"{fact.name}: {fact.in_words(now)}")
        if view["message"]:
            lines.append(f"Message: {shortened(view['message'], _SHOWN_CHARACTERS)}")
        if check := view["last_check"]:
            status = f", exit {check['exit_code']}" * bool(check["exit_code"])
            when = moments.in_full(check["at"], now)
            lines.append(f"Last check: {when}, {results.answer(check)}{status}")
        return "\n".join(lines)

    def evidence(self, watch: Tracked) -> str:
        """Return what its last check saw, and the message that it sent."""
        check = watch.progress.last_check
        seen = (check.error, check.note, check.output) if check else ()
        sent = watch.text and f"The message: {watch.text}"
        return well_formed("\n".join(filter(None, (*seen, sent))))

    def _answers_here(self, watch: Tracked) -> bool:
        """A chat without a session also shows what goes to any terminal."""
        target, deliver = self._asking.target or "", watch.spec.deliver
        return target in deliver or (ends_with_a_process(target) and EVERY_TERMINAL in deliver)


def _line(watch: WatchView, room: int) -> str:
    line = f"{watch['id']}: {states.state(watch).text}"
    if not (watch["ended_at"] or results.is_job(watch)):
        line += f"; checks: {facts.pace(watch)}"
    return f"{line}; {json.dumps(shortened(watch['condition'], room), ensure_ascii=False)}"
