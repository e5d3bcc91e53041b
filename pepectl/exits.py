"""Exit statuses. Scripts rely on them; 2 is click's, for a usage error."""

from pepectl.display import output
from pepewatchd.protocol.errors import Refusal

FAILED = 1
UNREACHABLE = 3
NO_SUCH_WATCH = 4
NOT_FIRED = 5
FIRED_BY_FAILURE = 6
TIMED_OUT = 124
INTERRUPTED = 130

USAGE_CODES = ("invalid", "too_large")  # The refusals that `run` and `wait` call usage errors.


def complain(refusal: Refusal) -> int:
    """Print a refusal, and return its exit status."""
    output.notice(f"pepectl: {refusal.message}", "red")
    return {"not_found": NO_SUCH_WATCH, "unavailable": UNREACHABLE}.get(refusal.code, FAILED)
