"""The Telegram bot. `polling` is light; the other modules load with the library."""
