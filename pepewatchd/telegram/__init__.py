"""Telegram. `channel` sends, `polling` listens, and they load the library only when they do."""
