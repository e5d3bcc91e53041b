"""Ask `pepewatchd.offline` for what needs the store's or the configuration's code."""

import json
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

from pepewatchd.protocol.errors import Refusal


def lines(job: str) -> Iterator[dict[str, Any]]:
    command = [sys.executable, "-P", "-m", "pepewatchd.offline", job]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        for text in process.stdout or ():
            line = json.loads(text)
            if "error" in line:
                raise Refusal("failed", line["error"])
            yield line
    if process.returncode:
        raise Refusal("failed", f"The {job} job ended with status {process.returncode}.")


def answer(job: str) -> dict[str, Any]:
    (line,) = lines(job)
    return line
