"""--file and --settled, on real files."""

import os
import shutil
import time

import pytest

from pepectl.client import Refusal
from tests.support.polling import eventually
from tests.triggers.watcher import append


def file(path, **settings):
    return {"kind": "file", "path": str(path), **settings}


@pytest.mark.own_daemon
def test_a_relative_path_fires_on_arrival_and_spends_no_budget(watcher):
    pepe = watcher.pepe
    pepe.add("w", "--file", "./done", "--every", "1h", "--message", "here: {output}")
    assert pepe.until("w", checks=1)["last_check"]["met"] is False
    (watcher.work / "done").touch()
    watch = watcher.fired()
    assert (watch["text"], watch["checks"]) == (f"here: {watcher.work}/done", 1)
    eventually(lambda: watcher.inotify_watches() == 0, "the inotify watches to go")


def test_parents_may_come_later_and_be_replaced(watcher):
    work = watcher.work
    assert "does not exist yet" in watcher.add(file("a/b/c/done"))["notices"][0]
    (work / "a/b/c").mkdir(parents=True)
    watcher.unmet()
    shutil.rmtree(work / "a")
    (work / "a/b/c").mkdir(parents=True)
    watcher.unmet()
    (work / "a").rename(work / "old")
    watcher.unmet()
    (work / "old/b/c/done").touch()
    watcher.unmet()
    (work / "old").rename(work / "a")
    watcher.fired()


def test_arrival_by_rename(watcher):
    (watcher.work / "f.part").touch()
    watcher.add(file("f"))
    (watcher.work / "f.part").rename(watcher.work / "f")
    assert watcher.fired()["text"] == "✅ w"


def test_a_link_counts_once_its_target_is_there(watcher):
    work = watcher.work
    (work / "sub").mkdir()
    watcher.add(file("link"))
    (work / "link").symlink_to("sub/../hop")
    watcher.noted("link to nothing")
    (work / "hop").symlink_to(work / "sub/target")
    watcher.unmet()
    (work / "sub/target").touch()
    watcher.fired()


def test_a_swapped_release_link_is_followed_and_is_never_gone(watcher):
    work = watcher.work
    for name in ("1/app", "2/app", "2/new"):
        (work / name).mkdir(parents=True)
    (work / "current").symlink_to("1")
    watcher.add(file("current/new"), "new")
    watcher.add(file("current/app"), "gone", negate=True)
    with watcher.frozen():
        (work / "next").symlink_to("2")
        (work / "next").rename(work / "current")
        shutil.rmtree(work / "1")
    watcher.fired("new")
    watcher.unmet("gone")


@pytest.mark.parametrize("remove", [lambda d: (d / "f").unlink(), lambda d: d.rename(f"{d}2")])
def test_not_means_gone(watcher, remove):
    directory = watcher.work / "d"
    directory.mkdir()
    (directory / "f").touch()
    watcher.add(file("d/f"), negate=True)
    (directory / "new").touch()
    (directory / "new").rename(directory / "f")  # Replaced, but there at every moment.
    watcher.unmet()
    remove(directory)
    watcher.fired()


@pytest.mark.parametrize("path", ["typo/lock", "typo/*.lock", "job[12].lock"])
def test_not_is_refused_where_it_could_never_have_been(watcher, path):
    with pytest.raises(Refusal, match="--after-false"):
        watcher.add(file(path), negate=True)
    assert watcher.add(file(path), negate=True, after_false=True)["state"] == "pending"
    notice = watcher.pepe.ctl("wait", "--file", path, "--not").stderr
    assert "counts as met" in notice and "process" not in notice


@pytest.mark.own_daemon
def test_a_tilde_is_the_home_directory_also_in_quotes(watcher):
    (home := watcher.work / "home").mkdir()
    (home / "a.lock").touch()
    watcher.pepe.env["HOME"] = str(home)
    watcher.pepe.add("w", "--file", "~/*.lock", "--not")
    watcher.unmet()
    (home / "a.lock").unlink()
    watcher.fired()
    assert watcher.dry_run(file("~"))["met"] is True  # Over the socket it is the daemon's.


def test_what_lasts_only_a_moment_counts(watcher):
    flag, lock = watcher.work / "flag", watcher.work / "lock"
    lock.touch()
    watcher.add(file(flag), "came")
    watcher.add(file("fl?g"), "matched")
    watcher.add(file(lock), "went", negate=True)
    watcher.add(file(lock), "back", after_false=True)
    with watcher.frozen():
        flag.touch()
        flag.unlink()
        lock.unlink()
        lock.touch()
    assert watcher.fired("came")["text"] == "✅ came (only for a moment)"
    assert watcher.output("matched") == str(flag)
    assert watcher.fired("went")["text"] == "✅ went (only for a moment)"
    assert watcher.fired("back")["text"] == "✅ back"


def test_an_error_is_not_gone(watcher):
    (watcher.work / "loop").symlink_to("loop")
    watch = watcher.add(file("loop"), negate=True)
    assert watch["state"] == "pending"
    assert "too many levels of symbolic links" in watch["last_check"]["error"]


def test_a_file_that_came_while_the_daemon_was_down_is_seen_at_its_start(watcher):
    watcher.add(file("a"), "a")
    watcher.add(file("b"), "b")
    watcher.pepe.stop()
    (watcher.work / "a").touch()
    watcher.pepe.start()
    watcher.fired("a")
    (watcher.work / "b").touch()
    watcher.fired("b")


def test_times_counts_intervals_not_events(watcher):
    watcher.add(file("f"), times=3, interval=1)
    (watcher.work / "f").touch()
    for _ in range(10):
        os.utime(watcher.work / "f")
    assert watcher.fired()["checks"] >= 3


def test_a_name_that_is_not_text(watcher):
    name = os.fsdecode(b"a\xf1o\x1b")
    watcher.add(file(name), message="{output}")
    (watcher.work / name).touch()
    assert watcher.fired()["text"].endswith("a�o\x1b")


def test_settled_waits_for_the_last_write(watcher):
    paths = {"file": watcher.work / "file", "tree": watcher.work / "tree/deep/er/part"}
    for name, path in paths.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        watcher.add(file(name, settled=3), name)
    for _ in range(8):
        time.sleep(0.25)
        last_write = time.time()
        for path in paths.values():
            append(path, "x")
            os.utime(path, (0, 0))  # As rsync and tar do.
    for name in paths:
        assert watcher.fired(name)["checks"] == 1
        assert watcher.fired_at(name) >= int(last_write + 2.9), name


def test_a_file_that_settled_earlier_needs_no_wait(watcher):
    (watcher.work / "f").touch()
    assert watcher.dry_run(file("f", settled=600))["met"] is False
    time.sleep(0.5)
    assert watcher.dry_run(file("f", settled=0.3))["met"] is True


def test_settled_after_false_waits_for_the_next_upload(watcher):
    (watcher.work / "f").touch()
    time.sleep(0.5)
    watcher.add(file("f", settled=0.3), after_false=True)
    watcher.unmet()
    append(watcher.work / "f", "new")
    watcher.fired()


@pytest.mark.own_daemon
def test_a_storm_costs_bounded_cpu_and_hides_nothing(watcher):
    watcher.add(file("done"))
    watcher.add({"kind": "log", "path": "busy"}, "log", contains="never")
    cpu, started, count = watcher.cpu_seconds(), time.monotonic(), 0
    while time.monotonic() < started + 3:
        count += 1
        os.link(watcher.pepe.config, watcher.work / str(count))
        os.unlink(watcher.work / str(count))
        append(watcher.work / "busy", "line\n")
    assert watcher.cpu_seconds() - cpu < (time.monotonic() - started) / 4
    (watcher.work / "done").touch()
    assert watcher.fired()["checks"] == 1


@pytest.mark.own_daemon
def test_an_event_lost_to_an_overflow_is_made_up_for(watcher):
    with open("/proc/sys/fs/inotify/max_queued_events") as limit:
        room = int(limit.read())
    watcher.add(file("done"))
    for name in ("brief", "brief*"):
        watcher.add(file(name), f"{len(name)}")
    noise = [watcher.work / "a", watcher.work / "b"]
    noise[0].touch()
    with watcher.frozen():
        for turn in range(room // 2 + 10):
            noise[turn % 2].rename(noise[1 - turn % 2])
        (watcher.work / "done").touch()
    watcher.fired()
    for name in ("5", "6"):
        watcher.noted("the kernel dropped events", name)
        assert "the kernel dropped events" in watcher.unmet(name)["note"]
