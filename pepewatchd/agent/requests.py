"""A proposed watch that waits for a person's answer, as `State.memory` keeps it."""

from dataclasses import dataclass
from typing import Any

from pepewatchd.agent.summary import summarise
from pepewatchd.engine.admission import Proposal
from pepewatchd.store.records import decode_events, encode_events
from pepewatchd.watches import events
from pepewatchd.watches.messages import timestamp
from pepewatchd.watches.model import Watch

TOPIC = "approvals"


@dataclass(frozen=True, slots=True)
class Request:
    id: str
    conversation: str | None
    proposal: Proposal  # Every default is filled in, so no later setting can change it.
    created_at: float
    expires_at: float

    def view(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "description": self.proposal.spec.description,
            "summary": summarise(self.proposal.spec),
            "conversation": self.conversation,
            "created_at": timestamp(self.created_at),
            "expires_at": timestamp(self.expires_at),
        }

    def remembered(self) -> events.Remembered:
        """The watch is kept in the journal's own encoding, which later versions can read."""
        draft = Watch(self.id, "", self.proposal.spec, self.created_at)
        stored = {
            "conversation": self.conversation,
            "expires_at": self.expires_at,
            "watch": encode_events([events.Added(draft)]),
            "environment": self.proposal.environment,
            "notices": list(self.proposal.notices),
        }
        return events.Remembered(TOPIC, self.id, stored)

    @classmethod
    def recalled(cls, stored: dict[str, Any]) -> "Request":
        (added,) = decode_events(stored["watch"])
        assert isinstance(added, events.Added)
        draft = added.watch
        proposal = Proposal(draft.spec, stored["environment"], False, tuple(stored["notices"]))
        return cls(
            draft.key, stored["conversation"], proposal, draft.created_at, stored["expires_at"]
        )
