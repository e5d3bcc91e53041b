"""Fuzz targets for nested data. Changed bytes would seldom parse, so these change its values."""

import json
from contextlib import suppress
from copy import deepcopy
from functools import cache

from pepectl.web.completions import read_messages
from pepewatchd.agent.arguments import read_arguments, watch_request
from pepewatchd.llm.replies import Assembly
from pepewatchd.protocol.errors import Refusal
from pepewatchd.protocol.frames import pack, unpack
from pepewatchd.store import reading
from pepewatchd.store.records import Unknown, decode_events, encode_events
from tests.promises.release import RELEASES, stored_files
from tests.reliability.simulated_disk import SimulatedDisk

_GONE = object()
_ODD = [_GONE, None, True, 0, -1, 2**62, 0.5, 1e308, "", "x", "\0", "\udcff", [], {}]
_ODD += [[None], [[]], ["x"], [{}], {"x": None}, {"kind": "x"}]

_CALL = {"index": 0, "id": "c", "function": {"name": "watch", "arguments": '{"a": 1}'}}
_COMPLETION = {
    "choices": [
        {
            "delta": {"content": "<think>a</think>b", "reasoning_details": [{"text": "a"}]}
            | {"tool_calls": [_CALL | {"extra_content": {"google": {"signature": "s"}}}]},
            "finish_reason": "stop",
        }
    ],
    "usage": {"prompt_tokens": 1, "completion_tokens_details": {"reasoning_tokens": 1}},
}
_TOOL_CALL = {
    "action": "create",
    "id": "w",
    "probe": "true",
    "contains": ["a"],
    "above": "1",
    "interval": "5m",
    "times": 2,
    "negate": True,
    "unless": [{"file": "a", "negate": True}],
}
_CHAT = {
    "model": "m",
    "messages": [{"role": "user", "content": [{"type": "text", "text": "hello"}]}],
    "n": 1,
    "stream": True,
    "stream_options": {"include_usage": True},
}


def _changed(original, data):
    """Each two bytes pick a value in it, and what to put in its place."""
    whole = deepcopy(original)
    for place, odd in zip(data[:16:2], data[1:16:2], strict=False):
        if places := list(_places(whole)):
            nest, key = places[place % len(places)]
            if (value := _ODD[odd % len(_ODD)]) is _GONE:
                del nest[key]
            else:
                nest[key] = deepcopy(value)
    return whole


def _places(nest):
    for key in nest if isinstance(nest, dict) else range(len(nest)):
        yield nest, key
        if isinstance(nest[key], dict | list):
            yield from _places(nest[key])


@cache
def _old_events():
    stores = (reading.read(SimulatedDisk(stored_files(each))) for each in RELEASES.values())
    frames = (frame for store in stores for file in store.files.values() for frame in file.frames())
    return [event for frame in frames if frame.payload for event in unpack(frame.payload)]


def old_format(data):
    """An event of an earlier release is refused, or can be stored in today's format."""
    event = _old_events()[int.from_bytes(data[:2]) % len(_old_events())]
    try:
        events = decode_events(pack([_changed(event, data[2:])]))
    except (ValueError, Unknown):
        return
    encode_events(events)


def model_reply(data):
    """Whatever a server sends can be handed back to it as JSON."""
    assembly = Assembly()
    for changes in data.split(b"\n")[:4]:
        assembly.add(_changed(_COMPLETION, changes))
    json.dumps(assembly.reply().message(), ensure_ascii=False, allow_nan=False).encode()


def tool_call(data):
    with suppress(Refusal):
        watch_request(read_arguments(json.dumps(_changed(_TOOL_CALL, data))))


def chat_request(data):
    with suppress(Refusal):
        assert read_messages(_changed(_CHAT, data))[1].strip()


TARGETS = {
    old_format: [b"\0\0\5\1", b"\0\x40\x09\2"],
    model_reply: [b"\3\1\n\x09\x0b"],
    tool_call: [b"\3\x0e"],
    chat_request: [b"\3\1"],
}
