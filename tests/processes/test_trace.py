"""The records of a pipeline's stages come in whatever order their processes run."""

import pytest

from pepewatchd.triggers.probe.trace import Trace

STAGE = ["11 10 o 1 0,0 curl -s db", "11   1 7,7 curl -s db", "11"]


@pytest.mark.parametrize("before", range(len(STAGE) + 1))
def test_a_subshell_that_reports_first_is_not_taken_for_the_shell(before):
    trace = Trace("{ curl -s db; } | wc -l")
    records = [*STAGE[:before], "10   1 0,0 wc -l", *STAGE[before:], "10   1 0,7,0 builtin exit"]
    trace.feed(b"".join(b"\0\x1e%s\0" % record.encode() for record in records))
    last = trace.pipelines(0)[-1]
    assert (last.commands, last.statuses) == (("curl -s db", "wc -l"), (7, 0))
