"""--file with *, ? and **."""

import asyncio
import os
import time

import pytest

from pepectl.client import Refusal
from pepewatchd.linux.inotify import Inotify
from pepewatchd.triggers.file.matches import Matches
from tests.support.polling import eventually
from tests.triggers.file.test_file import file
from tests.triggers.watcher import append

TREE = ["a.txt", "ab.txt", "a[1].txt", "a*.txt", ".a.txt", "d/a.txt", "d/e/a.txt", "d/.h/a.txt"]


def make(directory, *names):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).touch()


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("*.txt", "a.txt ab.txt a[1].txt a*.txt"),
        ("a?.txt", "ab.txt a*.txt"),
        ("a[1]*", "a[1].txt"),
        (r"a\*.txt", "a*.txt"),
        (r"a\?.txt", ""),
        (".*", ".a.txt"),
        ("*/a.txt", "d/a.txt link/a.txt"),
        ("**/a.txt", "a.txt d/a.txt d/e/a.txt"),
        ("d/**", "d/a.txt d/e d/e/a.txt"),
        ("*/", "d link"),
        ("broken*", ""),
        ("missing/*", ""),
    ],
)
def test_what_matches(tmp_path, pattern, expected):
    make(tmp_path, *TREE)
    (tmp_path / "link").symlink_to("d")
    (tmp_path / "broken").symlink_to("nothing")

    async def unarmed():
        return Matches(f"{tmp_path}/{pattern}", Inotify(), print, hears_writes=False)

    matches = asyncio.run(unarmed())
    matches.refresh()
    assert {os.path.relpath(each, tmp_path) for each in matches.paths} == set(expected.split())
    assert matches.problem is None


@pytest.mark.own_daemon
def test_a_new_match_in_new_directories_is_the_output(watcher):
    work = watcher.work
    watcher.add(file("in/**/*.csv"))
    make(work, "in/a/x.tmp", "in/a/.x.csv")
    watcher.unmet()
    (work / "in/a").rename(work / "out")
    make(work, "out/late.csv")
    watcher.unmet()
    make(work, "in/b/c/x.csv")
    assert watcher.fired()["text"] == "✅ w"
    assert watcher.output() == f"{work}/in/b/c/x.csv"
    eventually(lambda: watcher.inotify_watches() == 0, "the inotify watches to go")


@pytest.mark.parametrize("moved", ["in/directory", "far/target", "far"])
@pytest.mark.parametrize("stays", [False, True])
def test_what_is_made_out_of_reach_does_not_count(watcher, moved, stays):
    work = watcher.work
    make(work, "in/directory/other", "far/target/other")
    (work / "in/link").symlink_to("../far/target")
    watcher.add(file("in/*/ready"))
    ready = work / "out" / ("target/ready" if moved == "far" else "ready")
    with watcher.frozen():
        (work / moved).rename(work / "out")
        ready.touch()
        if not stays:
            ready.unlink()
    watcher.unmet()
    make(work, "in/new/ready")
    assert watcher.output() == f"{work}/in/new/ready"


@pytest.mark.parametrize("pattern", ["in/*/ready", "in/*"])
def test_a_links_target_may_come_later(watcher, pattern):
    (watcher.work / "in").mkdir()
    (watcher.work / "in/link").symlink_to("../far/target")
    watcher.add(file(pattern))
    make(watcher.work, "far/target/ready")
    watcher.fired()


def test_not_waits_for_the_last_match_however_it_moves(watcher):
    work = watcher.work
    make(work, "a/1.lock", "b/2.lock")
    watcher.add(file("*/*.lock"), negate=True)
    (work / "b/2.lock").unlink()
    deadline = time.monotonic() + 1
    while time.monotonic() < deadline:
        (work / "a/1.lock").rename(work / "b/1.lock")
        (work / "b/1.lock").rename(work / "a/1.lock")
    watcher.unmet()
    (work / "a/1.lock").unlink()
    watcher.fired()


def test_a_place_that_cannot_be_looked_at_is_not_empty(watcher):
    (watcher.work / "loop").symlink_to("loop")
    watcher.add(file("*/*.lock"), negate=True)
    assert "too many levels" in watcher.unmet()["error"]


def test_only_what_was_typed_is_a_pattern(watcher):
    make(watcher.work, "a*/x", "ab/f", "ab/f.csv")
    cwd = str(watcher.work / "a*")
    plain = watcher.add(file("f"), "plain", cwd=cwd)
    assert plain["trigger"] == file(f"{cwd}/f")
    watcher.add(file("*.csv"), cwd=cwd)
    watcher.pepe.crash_and_restart()
    watcher.unmet("plain")
    watcher.unmet()
    make(watcher.work, "a*/g.csv")
    assert watcher.output() == f"{cwd}/g.csv"


def test_settled_waits_for_every_match(watcher):
    make(watcher.work, "1.part", "2.part")
    watcher.add(file("*.part", settled=2))
    for _ in range(4):
        time.sleep(0.25)
        last_write = time.monotonic()
        append(watcher.work / "2.part", "x")
    assert watcher.output().endswith("2.part")
    assert time.monotonic() - last_write >= 2


@pytest.mark.own_daemon
def test_too_many_paths_are_refused(watcher):
    make(watcher.work, "many/first")
    for number in range(10_000):
        os.link(watcher.work / "many/first", watcher.work / f"many/{number}")
    for trigger, rules in ((file("many/*"), {}), ({"kind": "log", "path": "many/*"}, {"stale": 9})):
        with pytest.raises(Refusal, match="more than 10,000 paths"):
            watcher.add(trigger, **rules)
    assert watcher.dry_run(file("many/f*"))["met"] is True
