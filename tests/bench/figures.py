"""What a benchmark reports. Each benchmark module has `measure(directory)`, which yields these."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    what: str
    ours: str
    beside: str
    target: str
    holds: bool


def at_most(what, ours, beside, name, unit, limit):
    """Return the figure for a cost that may be `limit` times that of `name`."""
    ratio = ours / beside
    return Figure(
        what,
        f"{ours:,.2f} {unit} ({ratio:.2f}×)",
        f"{name}: {beside:,.2f} {unit}",
        f"at most {limit:g}×",
        ratio <= limit,
    )
