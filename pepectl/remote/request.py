"""What the near end asks of the far end, as one word that no login shell can misread."""

import base64
import json
import zlib
from typing import NamedTuple

from pepewatchd.protocol.errors import Refusal

# Whatever comes before this on stdout is from the remote login's startup files.
START = b"\0pepectl output\0"

_WORD_BYTES = 127 * 1024  # Linux allows one argument 128 KiB.


class Request(NamedTuple):
    args: list[str]
    relayed: bool = False  # Otherwise stdin is the user's, and nothing is acknowledged.
    acknowledged: bool = False
    terminals: tuple[bool, bool] = (False, False)  # Whether our stdout and stderr are.
    columns: int = 0
    colour: bool = True

    def encode(self) -> str:
        word = base64.b64encode(zlib.compress(json.dumps(self._asdict()).encode())).decode()
        if len(word) > _WORD_BYTES:
            raise Refusal("too_large", "The command is too long for -H. Put it in a remote script.")
        return word

    @classmethod
    def decode(cls, word: str) -> "Request":
        try:
            fields = json.loads(zlib.decompress(base64.b64decode(word)))
            return cls(**{name: fields[name] for name in cls._fields if name in fields})
        except (ValueError, TypeError, zlib.error):
            raise Refusal(
                "invalid", "The request from pepectl -H is unreadable. Upgrade both ends."
            ) from None
