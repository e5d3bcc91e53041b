import logging
from functools import lru_cache

import pytest

from pepewatchd.store import reading
from tests.reliability.simulated_disk import Crash


@pytest.fixture(autouse=True)
def each_frame_is_decoded_once(monkeypatch):
    """Thousands of recoveries read the same few commits. Their checksums are checked each time."""
    monkeypatch.setattr(reading, "decode_events", lru_cache(256)(reading.decode_events))


@pytest.fixture
def no_internal_errors():
    """Fail on a logged exception, and let no log record keep a simulated daemon alive."""
    failures = []

    class Failures(logging.Handler):
        def emit(self, record):
            if record.exc_info and not isinstance(record.exc_info[1], Crash):
                failures.append(record.exc_info[1])
            record.exc_info, record.args = None, ()  # pytest keeps the record.

    logger, handler = logging.getLogger("pepewatchd"), Failures()
    logger.addHandler(handler)
    logger.propagate = False
    yield
    logger.propagate = True
    logger.removeHandler(handler)
    assert failures == []
