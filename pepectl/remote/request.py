"""What the near end asks of the far end, as one word that no login shell can misread."""

import base64
import json
import zlib
from typing import NamedTuple

from pepewatchd.protocol.errors import Refusal

# Whatever comes before this on stdout is from the remote login's startup files.
START = b"\0pepectl output\0"
# In place of the request on the command line, which every user of either host can read: the
# request is then the line that answers START.
ON_STDIN = "stdin"
# Stderr has no receipts. This byte on stdout gets one, and is not printed.
PING = b"\0"


class Invocation(NamedTuple):
    args: list[str]
    acknowledged: bool = False
    terminals: tuple[bool, bool] = (False, False)  # Whether our stdout and stderr are.
    columns: int = 0
    colour: bool = True
    stdin: str = ""  # What the command is to read, as Latin-1.
    takes_pings: bool = False

    def encode(self) -> str:
        return base64.b64encode(zlib.compress(json.dumps(self._asdict()).encode())).decode()

    @classmethod
    def decode(cls, word: str) -> "Invocation":
        try:
            fields = json.loads(zlib.decompress(base64.b64decode(word)))
            return cls(**{name: fields[name] for name in cls._fields if name in fields})
        except (ValueError, TypeError, zlib.error):
            raise Refusal(
                "invalid", "The request from pepectl -H is unreadable. Upgrade both ends."
            ) from None
