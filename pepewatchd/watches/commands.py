"""What users may ask of the state. Each function returns the events, or raises a Refusal."""

import unicodedata
from collections.abc import Iterator
from itertools import count

from pepewatchd.protocol.errors import Refusal, did_you_mean
from pepewatchd.watches import events
from pepewatchd.watches.model import Tracked, Watch
from pepewatchd.watches.state import State

_MAX_IDS_COMPARED = 1000


def watch_id(description: str) -> str:
    """Return the description in lower case, with `-` for each run of anything but letters."""
    words: list[str] = [""]
    for character in unicodedata.normalize("NFC", description.lower()):
        # Many scripts write vowels as marks, but a variation selector belongs to an emoji.
        is_mark = unicodedata.category(character) in ("Mn", "Mc")
        if character.isalnum() or (is_mark and words[-1] and not "\ufe00" <= character <= "\ufe0f"):
            words[-1] += character
        elif words[-1]:
            words.append("")
    return "-".join(word for word in words if word)


def find(state: State, name: str) -> Tracked:
    """Return the watch with this id or description."""
    wanted = watch_id(name[:1000])
    if watch := state.named(wanted):
        return watch
    hint = did_you_mean(wanted, list(state.key_by_id)[-_MAX_IDS_COMPARED:])
    raise Refusal("not_found", f"No watch '{name[:200]}'.{hint or ' See: pepectl watch list'}")


def get(state: State, key: str) -> Tracked:
    if watch := state.tracked.get(key):
        return watch
    raise Refusal("not_found", "That watch has ended and been forgotten.")


def with_number(state: State, description: str) -> str:
    base = watch_id(description)
    number = next(each for each in count(2) if f"{base}-{each}" not in state.key_by_id)
    return f"{description} {number}"


def followed(state: State, key: str, follower: str | None = None) -> Tracked:
    """Return the watch that an --after names, unless it can no longer fire well."""
    watch = get(state, key)
    if watch.outcome not in (None, "met"):
        raise Refusal(
            "wrong_state",
            f"--after {watch.id} can never begin: that watch has ended as {watch.outcome}. "
            "Add it again first.",
        )
    while key != follower:
        earlier = state.watches.get(key)
        if not (earlier and earlier.waiting and earlier.spec.after_key):
            return watch
        key = earlier.spec.after_key
    raise Refusal("invalid", f"--after {watch.id} would have the watch wait for itself.")


def pause(state: State, key: str, now: float) -> list[events.Event]:
    return [events.Paused(key, now)] if unfinished(state, key, "paused").state == "pending" else []


def resume(state: State, key: str, now: float) -> list[events.Event]:
    return [events.Resumed(key, now)] if unfinished(state, key, "resumed").state == "paused" else []


def cancel(state: State, key: str, now: float) -> list[events.Event]:
    if get(state, key).state == "cancelled":
        return []
    unfinished(state, key, "cancelled")
    return [events.Ended(key, "cancelled", now)]


def active(state: State, key: str, participle: str) -> Watch:
    """Return the active watch for what only a watch with a condition can do."""
    unfinished(state, key, participle)
    return state.watches[key]


def unfinished(state: State, key: str, participle: str) -> Tracked:
    watch = get(state, key)
    if not watch.active:
        ending = {"done": "has already fired", "expired": "has expired"}
        again = f" To watch once more: pepectl watch again {watch.id}" * (key in state.watches)
        raise Refusal(
            "wrong_state",
            f"The watch '{watch.id}' {ending.get(watch.state, 'was cancelled')}, "
            f"so it cannot be {participle}.{again}",
        )
    return watch


def forgettable(state: State) -> Iterator[Tracked]:
    """Yield the finished watches that have no message held and no command running."""
    for key in state.finished:
        watch = state.tracked[key]
        if not state.is_held(key) and not (
            watch.action and watch.action.state in ("due", "running")
        ):
            yield watch
