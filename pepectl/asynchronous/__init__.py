"""The daemon's socket for asyncio programs: `pepectl serve` and `pepectl chat`."""
