from functools import lru_cache

import pytest

from pepewatchd.store import reading


@pytest.fixture(autouse=True)
def each_frame_is_decoded_once(monkeypatch):
    """Thousands of recoveries read the same few commits. Their checksums are checked each time."""
    monkeypatch.setattr(reading, "decode_events", lru_cache(256)(reading.decode_events))
