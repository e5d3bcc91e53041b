"""Runs in the guest, and makes calls of the Python client, so that a look starts no Python."""

import json
from pathlib import Path

from pepectl.client import Client

while True:
    socket, method, arguments = json.loads(Path("/run/call").read_text())
    try:
        with Client(socket, timeout=240) as client:
            reply = {"result": getattr(client, method)(*arguments)}
    except Exception as error:
        reply = {"error": repr(error)}
    Path("/run/reply").write_text(json.dumps(reply))
