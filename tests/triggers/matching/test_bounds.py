"""No expression or document takes more than its share of time and memory."""

import asyncio
import json
import random
import tracemalloc

import pytest

from pepewatchd.triggers.matching.rules import read_rules
from pepewatchd.triggers.matching.values import output_for

DOUBLING = "|".join(["[@,@]"] * 30)
ROWS = json.dumps([{"id": number, "name": f"pod-{number}"} for number in range(9000)])


async def judged(text, timeout=60, **rules):
    output = output_for(read_rules(rules), timeout=timeout)
    for start in range(0, len(text), 65536):
        output.feed(text[start : start + 65536].encode())
    await output.finish_patiently()
    return output


@pytest.mark.parametrize(
    "field",
    [
        DOUBLING,
        f"{DOUBLING}|to_string(@)",
        f"({DOUBLING}) || `1`",
        f"[?{DOUBLING}]",
        f"map(&({DOUBLING}), @)",
        "|".join(["{a:@,b:@}"] * 30),
        "|".join(["[@,@][]"] * 40),
        "|".join(["to_string(to_array(@))"] * 40),
        "join(join('', @), @)",
    ],
    ids=lambda field: field[:12],
)
def test_an_expression_that_builds_too_much_names_the_limit(field):
    output = asyncio.run(judged(json.dumps(["x" * 100] * 300), field=field, changed=True))
    assert "the limit of 4 MiB and 16 times" in output.error


def test_rows_can_be_reshaped():
    field = "length(map(&to_string(@), [*].{a: id, b: [name]}))"
    assert asyncio.run(judged(ROWS, field=field, equals="9000")).found


def test_too_many_lists_name_the_limit():
    output = asyncio.run(judged(f"[{'[],' * 2_000_000}1]", field="length(@)", above=1))
    assert "limit of 2,000,000 lists" in output.error


@pytest.mark.parametrize(
    ("text", "rules"),
    [
        (ROWS, {"field": "|".join(["sort_by(@,&id)"] * 60)}),
        ("a" * 200_000, {"matches": ["a(?:.*b)?"]}),  # Each match looks at all the rest.
        ("".join(random.Random(1).choices("ab", k=50_000)), {"matches": ["a[ab]{999}c"]}),
    ],
    ids=["field", "many matches", "one search"],
)
def test_slow_rules_end_at_the_timeout(text, rules):
    assert "--check-timeout" in asyncio.run(judged(text, 0.05, changed=True, **rules)).error


@pytest.mark.parametrize(
    ("text", "rules"),
    [
        (ROWS, lambda n: {"field": "length(@)"}),
        (ROWS * 10, lambda n: {"matches": [rf"\pL{{2}}\W+(\d+)|x{n}"]}),
    ],
    ids=["field", "large patterns"],
)
def test_large_documents_do_not_add_up(text, rules):
    async def is_found(number):
        return (await judged(text, above=-1, **rules(number))).found

    async def peak(checks):
        tracemalloc.start()
        try:
            assert all(await asyncio.gather(*map(is_found, range(checks))))
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert asyncio.run(peak(4)) < 1.5 * asyncio.run(peak(1))


@pytest.mark.own_daemon
def test_a_watch_s_timeout_bounds_its_field(daemon):
    (daemon.root / "rows").write_text(f"[{'1,' * 300_000}1]")
    field = "|".join(["[?@>`0`]"] * 100)
    probe = f"cat {daemon.root}/rows"
    daemon.add("slow", "--probe", probe, "--field", field, "--check-timeout", "1")
    daemon.until("slow", lambda watch: "the rules took over 1s" in str(watch))
