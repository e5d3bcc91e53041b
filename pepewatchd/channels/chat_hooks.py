"""The webhooks of chat services, which take a format of their own.

A message stays text in Discord and Slack: no markup is drawn, nobody pinged, and no link fetched.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlencode, urlsplit

from pepewatchd.channels.parts import NOTE_ROOM, split, without_mentions

DISCORD_HOST = r"(?:ptb\.|canary\.)?discord(?:app)?\.com"
SLACK_HOST = r"hooks\.slack(?:-gov)?\.com"

_TEAMS_HOST = r".+\.(?:logic\.azure|(?:power|apps)platform(?:\.microsoft)?)\.\w+"
_TEAMS_CHARACTERS = 4000  # A card may be 28 KB.
_MATTERMOST_PATH = r".*/hooks/[a-z0-9]{26}"
_DISCORD_PATH = r"/api(?:/v\d+)?(/webhooks/\d+/[\w-]+)(?:/slack)?/?"
_DISCORD_CHARACTERS = 2000
_SLACK_CHARACTERS = 4000  # It cuts longer ones up by itself.
_SUPPRESS_EMBEDS = 4
# A link comes first, to be left alone: in one, Discord would show the backslash.
_MARKDOWN = re.compile(r"(?m)(https?://[^\s<]+)|[\\*_~|`<\[]|^ *[>#-]")


@dataclass(frozen=True, slots=True)
class ChatHook:
    url: str
    characters: int
    escape: Callable[[str], str]
    text_key: str
    options: dict[str, object]

    def split(self, text: str) -> list[str]:
        def size(part: str) -> int:
            return len(self.escape(part).encode("utf-16-le")) // 2

        return split(text, self.characters - NOTE_ROOM, size)

    def body(self, text: str) -> dict[str, object]:
        return {self.text_key: self.escape(text), **self.options}


def recognize(address: str) -> ChatHook | None:
    """Return None for any other webhook, such as a Slack workflow's, which takes any JSON."""
    url = urlsplit(address)
    host = url.hostname or ""
    if re.fullmatch(DISCORD_HOST, host) and (path := re.fullmatch(_DISCORD_PATH, url.path)):
        # Without `wait`, Discord confirms a message that it may then fail to save.
        query = urlencode({**dict(parse_qsl(url.query)), "wait": "true"})
        options = {"allowed_mentions": {"parse": []}, "flags": _SUPPRESS_EMBEDS}
        # Before version 8, which an address without one means, Retry-After is in milliseconds.
        address = url._replace(path=f"/api/v10{path[1]}", query=query).geturl()
        return ChatHook(address, _DISCORD_CHARACTERS, _for_discord, "content", options)
    if re.fullmatch(SLACK_HOST, host) and url.path.startswith("/services/"):
        off = dict.fromkeys(("mrkdwn", "link_names", "unfurl_links", "unfurl_media"), False)
        return ChatHook(address, _SLACK_CHARACTERS, _for_slack, "text", {**off})
    return None


def extra_fields(address: str, text: str, chat_text: str) -> dict[str, object]:
    """Return what Teams or Mattermost needs in our JSON.

    Other programs have such addresses too, so the rest of the JSON stays.
    """
    url = urlsplit(address)
    if re.fullmatch(_MATTERMOST_PATH, url.path):
        return {"text": without_mentions(text, "Mattermost")}
    if not re.fullmatch(_TEAMS_HOST, url.hostname or ""):
        return {}
    shown = chat_text[:_TEAMS_CHARACTERS] + "…" * (len(chat_text) > _TEAMS_CHARACTERS)
    # A TextBlock would draw Markdown.
    block = {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": shown}]}
    card = {"type": "AdaptiveCard", "version": "1.2", "body": [block]}
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
    return {"type": "message", "attachments": [attachment]}


def _for_discord(text: str) -> str:
    return _MARKDOWN.sub(lambda found: found[1] or f"{found[0][:-1]}\\{found[0][-1]}", text)


def _for_slack(text: str) -> str:
    import html  # Its table of entities is large.

    return html.escape(text, quote=False)  # Each mention is in angle brackets.
