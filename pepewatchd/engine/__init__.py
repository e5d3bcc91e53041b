"""The running parts. Each follows the ledger's durable events, and commits what it decides."""
