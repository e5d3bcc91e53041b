"""A real model on a real server: the one that `serve-model` starts, or one that already runs.

PEPEWATCH_TEST_MODEL_URL and PEPEWATCH_TEST_MODEL_NAME choose the latter.
"""

import os
import subprocess
from pathlib import Path

import pytest

from tests.support.network import reserved_port
from tests.support.programs import need

DEFAULT_NAME = "SmolLM3-3B"
PATIENCE_SECONDS = 1800  # For one call. One slow core reads three tokens a second.


@pytest.fixture(scope="session")
def model_url():
    if url := os.environ.get("PEPEWATCH_TEST_MODEL_URL"):
        yield url
        return
    for program in ("micromamba", "cmake", "c++"):
        need(program)
    with reserved_port() as port:
        command = [Path(__file__).with_name("serve-model"), str(port)]
        server = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        try:
            url = server.stdout.readline().strip()
            assert url, "serve-model stopped before it was ready; its reason is on stderr"
            yield url
        finally:
            server.kill()
            server.wait()
            server.stdout.close()


@pytest.fixture
def agent(pepe, model_url):
    """An installation whose running daemon has the real model."""
    name = os.environ.get("PEPEWATCH_TEST_MODEL_NAME", DEFAULT_NAME)
    pepe.configure(
        f'[model]\nbase_url = "{model_url}"\nname = "{name}"\ntimeout = {PATIENCE_SECONDS}\n'
        f"[agent]\ncompose_timeout = {PATIENCE_SECONDS}\n"
    )
    return pepe.start()
