"""Take credentials out of text that is about to be shown."""

import re

HIDDEN = "***"

# Every repeat is bounded or cannot restart inside itself, since the text may be hostile.
_USERINFO = r"(?<=://)[^\s/?#'\"]+(?=@)"
_QUERY = r"\?[^\s#'\"]+"  # Also of a URL that was typed without its scheme.
_SECRET_PARAMETER = (
    r"(?i)([?&;][\w.-]{0,40}(?:token|key|secret|password|passwd|pass|pwd|auth|sig|signature"
    r"|credentials?)=)[^&]+"
)
_BOT_TOKEN = r"(?<=/bot)\d{1,20}(?::|%3A)[\w-]+"


def hide_credentials(text: str) -> str:
    """Hide the user, password and secret-looking parameters of each URL in `text`."""
    if "?" in text:
        text = re.sub(
            _QUERY, lambda query: re.sub(_SECRET_PARAMETER, rf"\1{HIDDEN}", query[0]), text
        )
    if "://" in text:
        text = re.sub(_BOT_TOKEN, HIDDEN, re.sub(_USERINFO, HIDDEN, text))
    return text
