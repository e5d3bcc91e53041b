"""Wait for things by looking, with a deadline that only a failing test reaches."""

import time

DEADLINE_SECONDS = 45


def eventually(look, what="the condition", timeout=DEADLINE_SECONDS):
    """Return the first true value of `look()`."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not (value := look()):
        if time.monotonic() > deadline:
            raise AssertionError(f"Waited {timeout} s for {what}; last saw {value!r}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return value
