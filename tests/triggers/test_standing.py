"""`--repeat` and `--alert` on real logs, files and probes."""

import json

import pytest

from pepectl.client import Refusal
from tests.support.polling import eventually
from tests.triggers.watcher import append

STANDS = {"repeat": True, "interval": 1, "deliver": ["terminal:nobody"]}


def told(pepe):
    return [each["text"] for each in pepe.client.collect("outbox.list")]


def events_told(pepe):
    lines = (text.partition("\n")[2] for text in told(pepe))
    return sum(int(line.split()[0].replace(",", "")) if line else 1 for line in lines)


@pytest.mark.parametrize("path", ["app.log", "*.log"])
def test_a_storm_of_lines_is_counted_whole_also_across_a_crash(watcher, path):
    pepe, log = watcher.pepe, watcher.work / "app.log"
    watcher.add({"kind": "log", "path": path}, contains="OOM", alert=True, **STANDS)
    append(log, "OOM first\n")
    pepe.until("w", fires=1)
    for burst in range(20):
        append(log, "".join(f"fine\nOOM {burst}.{line}\n" for line in range(1000)))
    pepe.until("w", lambda watch: watch["fires"] > 1)
    with watcher.down():
        append(log, "OOM while down\n")
        log.rename(watcher.work / "app.log.1")
        append(log, "OOM last\nfine\n")
    eventually(lambda: events_told(pepe) >= 20_003)
    assert events_told(pepe) == 20_003
    assert told(pepe)[0].startswith("🚨 w") and told(pepe)[-1].endswith("the last: OOM last")
    watch = pepe.client.show("w")
    assert (watch["state"], watch["incident_since"]) == ("pending", None)


def test_a_line_that_was_told_without_its_newline_is_not_told_again(watcher):
    pepe, log = watcher.pepe, watcher.work / "app.log"
    watcher.add({"kind": "log", "path": "app.log"}, contains="panic", fail_matches="dead", **STANDS)
    append(log, "panic")
    pepe.until("w", fires=1)
    with watcher.down():
        append(log, ": more words\n")
    watcher.unmet()
    append(log, "panic again\ndead\n")
    assert watcher.fired()["outcome"] == "failed"
    assert told(pepe) == ["✅ w", "❌ w (also 1 matching line)\ndead"]


def test_each_new_match_of_a_pattern_is_an_event(watcher):
    pepe, work = watcher.pepe, watcher.work
    then = 'echo "${PEPEWATCH_OUTPUT##*/} $COLOUR" >> ran'
    watcher.add({"kind": "file", "path": "*.csv"}, then=then, env={"COLOUR": "red"}, **STANDS)
    (work / "a.csv").touch()
    pepe.until("w", lambda watch: (watch["then_result"] or {}).get("state") == "succeeded")
    with watcher.down():
        (work / "b.csv").touch()
    pepe.until("w", fires=2)
    with watcher.frozen():
        (work / "a.csv").unlink()
        (work / "a.csv").touch()
        (work / "brief.csv").touch()
        (work / "brief.csv").unlink()
    eventually(lambda: (work / "ran").read_text() == "a.csv red\nb.csv red\nbrief.csv red\n")
    assert events_told(pepe) == 4 and watcher.unmet()["note"] == "no new match"


def test_a_new_match_counts_once_it_has_settled(watcher):
    watcher.add({"kind": "file", "path": "*.csv", "settled": 0.3}, **STANDS)
    for number, name in enumerate(["a.csv", "b.csv"], 1):
        with open(watcher.work / name, "w"):
            watcher.noted("open for writing")
            assert watcher.pepe.client.show("w")["fires"] == number - 1
        watcher.pepe.until("w", fires=number)


def test_an_alerts_no_needs_evidence(watcher):
    def errors(command, **rules):
        trigger = {"kind": "probe", "command": command}
        return [bool(watcher.dry_run(trigger, alert=a, **rules)["error"]) for a in (False, True)]

    assert errors("cat missing | grep -q FAIL") == [False, True]
    assert errors("cat missing", contains="FAIL") == [False, True]
    assert errors("echo ok; cat missing", contains="ok", negate=True) == [False, True]
    assert errors("echo '{\"a\": null}'", field="a", above=90) == [False, True]
    assert errors("echo '[]'", field="[?bad]", contains="x") == [False, False]
    assert errors("echo fine | grep -q FAIL") == errors("ls missing") == [False, False]


def test_waits_return_at_the_next_fire_and_listings_show_the_incident(watcher):
    pepe, flag = watcher.pepe, watcher.work / "full"
    flag.touch()
    added = pepe.ctl("add", "disk", "--file", "full", "--alert", "--repeat", "--every=1", "--wait")
    assert added.stdout == "🚨 disk\n" and "after 400d" in added.stderr
    assert "pending, incident open, 1 fire" in pepe.ctl("list").stdout
    pepe.ctl("watch", "wait", "disk", "--timeout", "0.1", status=124)
    waiter = pepe.background("watch", "wait", "disk", "--json")
    flag.unlink()
    pepe.until("disk", incident_since=None)
    flag.touch()
    watch = json.loads(waiter.communicate(timeout=20)[0])
    assert (waiter.returncode, watch["state"], watch["fires"]) == (0, "pending", 2)
    assert pepe.client.edit("disk", repeat=False)["incident_since"] is None


def test_repeat_is_refused_where_nothing_can_recur(watcher):
    with pytest.raises(Refusal, match="ends only once"):
        watcher.add({"kind": "pid", "pid": 1}, repeat=True)
    refused = watcher.pepe.ctl("wait", "--file", "x", "--repeat", status=2)
    assert "wait takes no --repeat" in refused.stderr


def test_a_state_that_lasts_hides_neither_the_change_nor_the_failure_of_a_slower_part(watcher):
    pepe, value = watcher.pepe, watcher.work / "value"
    (watcher.work / "flag").touch()
    value.write_text("1")
    slow = "--probe", "sleep 0.1; cat value", "--changed", "--fail-matches", "dead"
    pepe.add("w", "--file", "flag", "--or", *slow, "--repeat", "--every", "1")
    pepe.until("w", lambda watch: watch["parts"][1]["last_check"])
    value.write_text("2")
    pepe.until("w", fires=2)
    value.write_text("dead")
    pepe.until("w", outcome="failed")


def test_an_incident_that_is_open_at_an_edit_still_clears(watcher):
    pepe = watcher.pepe
    watcher.add({"kind": "probe", "command": "echo 92"}, above=90, alert=True, **STANDS)
    pepe.until("w", fires=1)
    assert "has fired" not in pepe.ctl("edit", "w", "--above", "95").stderr
    eventually(lambda: len(told(pepe)) == 2)
    assert told(pepe)[1].startswith("✅ Cleared") and not pepe.client.show("w")["incident_since"]
