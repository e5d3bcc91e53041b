"""Every trigger, rule and option, described once as plain data.

The command line, its completions and its manual, the daemon's validation and the wording of a
condition all come from here.
"""

from pepewatchd.catalog.entries import Kind, Option, check_conflicts
from pepewatchd.catalog.options import JOINS, OPTIONS, SECTIONS
from pepewatchd.catalog.rules import RULES
from pepewatchd.catalog.triggers import KINDS

__all__ = [
    "CONDITION_SECTIONS", "JOINS", "OPTIONS", "RULES", "SECTIONS", "TRIGGERS",
    "Kind", "Option", "check_conflicts",
]  # fmt: skip

TRIGGERS = {kind.name: kind for kind in KINDS}
CONDITION_SECTIONS = {
    "Triggers": [option for kind in TRIGGERS.values() for option in kind.settings],
    "What counts as met": list(RULES.values()),
    "Several conditions": list(JOINS),
}
