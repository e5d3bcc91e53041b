"""Two WebSocket clients: Phoenix's own, and a bare one that can misbehave."""

import json
import queue
import subprocess
import threading
from itertools import count

from aiohttp import WSMsgType

from tests.support.polling import DEADLINE_SECONDS
from tests.web.serving import TOKEN

TOPIC = "agent:default"


class PhoenixClient:
    def __init__(self, server, script, **joining):
        self.events = []  # All that have been read, as (event, payload).
        self._lines = queue.Queue()
        self._process = server.pepe.spawn(
            "node", script, f"ws://127.0.0.1:{server.port}/socket", TOKEN, json.dumps(joining),
            stdin=subprocess.PIPE, stderr=None,
        )  # fmt: skip
        threading.Thread(target=self._read, daemon=True).start()
        self.history = self.expect("joined")["history"]

    def push(self, event, **payload):
        print(json.dumps([event, payload]), file=self._process.stdin, flush=True)

    def expect(self, wanted):
        """Read up to the next such event, and return its payload."""
        while True:
            try:
                event, payload = json.loads(self._lines.get(timeout=DEADLINE_SECONDS))
            except queue.Empty:
                raise AssertionError(f"No '{wanted}' came after {self.events}") from None
            self.events.append((event, payload))
            if event == wanted:
                return payload

    def seen(self, wanted):
        return [payload for event, payload in self.events if event == wanted]

    def close(self):
        self._process.stdin.close()
        assert self._process.wait(DEADLINE_SECONDS) == 0

    def _read(self):
        for line in self._process.stdout:
            self._lines.put(line)


class BareClient:
    """It reads, and answers pings, only while the test waits on it."""

    def __init__(self, run, socket):
        self.socket = socket
        self.answers_pings = True
        self.pings = []
        self.pushed = []  # Frames that were read while a reply was awaited.
        self._run = run
        self._refs = map(str, count(1))

    def join(self, **payload):
        reply = self.call("phx_join", payload)
        assert reply["status"] == "ok", reply
        return self

    def call(self, event, payload, topic=TOPIC):
        """Send a frame, and return its reply."""
        ref = next(self._refs)
        self.send(json.dumps(["1", ref, topic, event, payload]))
        while (frame := self.frame())[1] != ref:
            self.pushed.append(frame)
        assert frame[:4] == ["1", ref, topic, "phx_reply"]
        return frame[4]

    def sync(self):
        """Return once the server has read all that was sent."""
        assert self.call("heartbeat", {}, "phoenix") == {"status": "ok", "response": {}}

    def expect(self, event):
        """Return the payload of the next push, which must be this event."""
        frame = self.pushed.pop(0) if self.pushed else self.frame()
        assert frame[:4] == ["1", None, TOPIC, event], frame
        return frame[4]

    def send(self, data):
        self._run((self.socket.send_str if isinstance(data, str) else self.socket.send_bytes)(data))

    def pong(self, data):
        self._run(self.socket.pong(data))

    def frame(self):
        message = self.message()
        assert message.type is WSMsgType.TEXT, message
        return message.json()

    def message(self):
        while (message := self._run(self.socket.receive(DEADLINE_SECONDS))).type is WSMsgType.PING:
            self.pings.append(message.data)
            if self.answers_pings:
                self.pong(message.data)
        return message

    def close(self):
        self._run(self.socket.close())
