"""The tests that prove the store. Seeded and quick; `./run test long` runs many more rounds."""

import os

LONG = bool(os.environ.get("PEPEWATCH_TEST_LONG"))
