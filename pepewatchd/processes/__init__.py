"""Other processes: running a user's command, cleaning up after it, and recognising one later."""
