"""Many times to act at, on one alarm."""

import heapq
from collections.abc import Callable

from pepewatchd.linux.clock import Clock

_CALLS_PER_TURN = 16  # Then the loop serves its clients, however much is overdue.


class Agenda:
    """Each key has at most one time: an uptime, or with `wall` one of the wall clock."""

    def __init__(self, clock: Clock, on_due: Callable[[str], None], *, wall: bool = False) -> None:
        self._now = clock.now if wall else clock.uptime
        self._on_due = on_due
        self._alarm = clock.alarm(self._ring, wall=wall)
        self._times: dict[str, float] = {}
        self._heap: list[tuple[float, str]] = []  # May hold times that were replaced or dropped.

    def plan(self, key: str, when: float) -> None:
        self._times[key] = when
        heapq.heappush(self._heap, (when, key))
        if self._heap[0][1] == key:
            self._set_alarm()

    def drop(self, key: str) -> None:
        if self._times.pop(key, None) is None:
            return
        if len(self._heap) > 2 * len(self._times) + 16:
            self._heap = sorted((when, each) for each, when in self._times.items())
        self._set_alarm()

    def close(self) -> None:
        self._alarm.close()

    def _ring(self) -> None:
        now = self._now()
        try:
            for _ in range(_CALLS_PER_TURN):
                if not self._heap or self._heap[0][0] > now:
                    break
                when, key = heapq.heappop(self._heap)
                if self._times.get(key) == when:
                    del self._times[key]
                    self._on_due(key)
        finally:  # A fault with one key must not silence the rest.
            self._set_alarm()

    def _set_alarm(self) -> None:
        while self._heap and self._times.get(self._heap[0][1]) != self._heap[0][0]:
            heapq.heappop(self._heap)
        self._alarm.set(self._heap[0][0] if self._heap else None)
