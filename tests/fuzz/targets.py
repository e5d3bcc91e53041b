"""What is fuzzed. Each target takes any bytes, and raises only if the product is at fault."""

import asyncio
import json
import tempfile
from contextlib import suppress
from functools import cache

from pepewatchd.admission.resolve import read_spec
from pepewatchd.catalog.durations import LONGEST_SECONDS, format_duration, parse_duration
from pepewatchd.catalog.text import well_formed
from pepewatchd.channels.targets import shown
from pepewatchd.config.live import LiveConfig
from pepewatchd.config.loading import BadConfig, load
from pepewatchd.config.settings import Config, Telegram
from pepewatchd.fields import Fields
from pepewatchd.linux.clock import SystemClock
from pepewatchd.llm.verdict import parse_verdict
from pepewatchd.protocol import frames as socket_frames
from pepewatchd.protocol.errors import Refusal
from pepewatchd.store import frames, inspection, reading
from pepewatchd.store.errors import Unreadable
from pepewatchd.store.records import decode_events, encode_events
from pepewatchd.store.repair import repair
from pepewatchd.watches import events
from pepewatchd.watches.model import Watch
from pepewatchd.wiring import Wiring
from tests.fuzz import (
    condition_targets,
    database_targets,
    output_targets,
    path_targets,
    record_targets,
)
from tests.reliability.history import COMMITS
from tests.reliability.simulated_disk import SimulatedDisk

_HEADER = frames.Header(frames.JOURNAL, b"store id", b"\xffsalty..", 0)
_CONFIG = Config(telegram=Telegram(token="1:a"), targets={"desk": "terminal:ops"})


def _journal(*payloads):
    framed = (frames.encode_frame(_HEADER.salt, n, each) for n, each in enumerate(payloads, 1))
    return _HEADER.encode() + b"".join(framed)


def _text(data):
    return data.decode(errors="surrogateescape")


def journal(data):
    """Whatever cannot be read can be dumped and repaired, and then it can be read."""
    disk = SimulatedDisk({frames.JOURNAL: data})
    with suppress(Unreadable):
        reading.read(disk)
        return
    try:
        json.dumps(list(inspection.dump(disk, lambda field, text: shown(text))))
        repair(disk)
    except Unreadable as error:
        assert "newer" in str(error)
    else:
        reading.read(disk)


def commit(data):
    """Behind good checksums, which a fuzzer could not guess."""
    journal(_journal(encode_events(COMMITS[0]), data))


@cache
def _parts():
    async def wire():
        return Wiring(None, LiveConfig(_CONFIG), SystemClock(), None, "host")

    return asyncio.run(wire())


def request(data):
    """What decodes and passes as a watch can be stored, and comes back the same."""
    with suppress(Refusal):
        spec = read_spec(
            Fields(socket_frames.decode(data), "watch.add"), _CONFIG, _parts().triggers, []
        )
        added = [events.Added(Watch("key", "id", spec, 0))]
        assert decode_events(encode_events(added)) == added


def duration(data):
    try:
        seconds = parse_duration(_text(data))
    except ValueError:
        return
    assert 0 <= seconds <= LONGEST_SECONDS
    assert abs(parse_duration(format_duration(seconds)) - seconds) <= seconds / 20 + 0.5


def target(data):
    channels = _parts().channels
    try:
        accepted = channels.accept([well_formed(_text(data))])
    except Refusal:
        return
    assert channels.accept(accepted) == accepted
    shown(accepted[0])


def configuration(data):
    with tempfile.NamedTemporaryFile(buffering=0) as file, suppress(BadConfig):
        file.write(data.replace(b"_file", b""))  # No other file is to be read.
        load(file.name, {})


def verdict(data):
    parse_verdict(_text(data), cut_short=len(data) % 2 == 0)


def _request(trigger, **options):
    return socket_frames.pack({"description": "w", "trigger": trigger, **options})


# Each target, with inputs to start from.
TARGETS = {
    **condition_targets.TARGETS,
    **database_targets.TARGETS,
    **output_targets.TARGETS,
    **path_targets.TARGETS,
    **record_targets.TARGETS,
    journal: [_journal(*map(encode_events, COMMITS))],
    commit: [encode_events(each) for each in COMMITS],
    request: [
        _request({"kind": "probe", "command": "x"}, matches="^a+$", interval="5m", max_checks=3),
        _request({"kind": "file", "path": "a/b", "settled": 5}, negate=False, duration=1.5),
        _request({"kind": "log", "path": "/a"}, contains="x", message="{output}"),
        _request({"kind": "pid", "pid": 1}, then="true", umask=18),
        _request({"kind": "port", "address": "[::1]:22"}, times=2),
        _request({"kind": "url", "url": "http://a:b@127.0.0.1:1/?k=v", "status": 200}),
        _request({"kind": "unit", "name": "a@b.service", "states": ["failed"], "user": True}),
        _request({"kind": "cert", "address": "a:1"}, below="14", until="+1h"),
        _request(None, parts=[{"trigger": {"kind": "process", "name": "a"}, "group": 1}] * 2),
        _request({"kind": "agent", "question": "up?", "evidence": "x"}),
    ],
    configuration: [
        b'[telegram]\ntoken = "1:a"\n[targets]\ndesk = "terminal:ops"\n[web]\nport = 1\n',
        b'[model]\nbase_url = "http://[::1]:1/v1"\nname = "m"\nextra = {a = [1.5]}\n',
    ],
    duration: [b"1h30m", b"5 min", b"1.5H", b"120"],
    target: [b"telegram:-100123/7", b"telegram:@name", b"webhook:https://a:b@[::1]:1/x?y", b"ws:a"],
    verdict: [b'```json\n{"met": true, "reason": "x"}\n```', b"<think>yes?</think>No", b"**YES**"],
}
