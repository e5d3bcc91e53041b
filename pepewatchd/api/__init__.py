"""The socket API of pepewatch-protocol(7). `registry` says which module has which operations."""
