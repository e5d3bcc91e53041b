"""The Pepewatch daemon."""

__version__ = "0.1.0"
