"""Durable state: a snapshot, the journal of commits after it, and a reserve for a full disk.

pepewatch-journal(5) specifies the files.
"""
