"""--stale on files and logs."""

import time

from tests.triggers.watcher import append

STALE = 4


def add_each(watcher, *triggers):
    for number, (kind, path) in enumerate(triggers):
        watcher.add({"kind": kind, "path": path}, f"w{number}", stale=STALE)
    return [f"w{number}" for number in range(len(triggers))]


def test_news_puts_the_end_off_also_when_it_came_while_the_daemon_was_down(watcher):
    path = watcher.work / "f.log"
    append(path, "beat\n")
    names = add_each(watcher, *((kind, p) for kind in ("file", "log") for p in ("f.log", "*.log")))
    watcher.add({"kind": "log", "path": "f.log"}, "unmatched", stale=STALE, contains="beat")
    watcher.add({"kind": "file", "path": "missing"}, "missing", stale=STALE)
    with watcher.down():
        time.sleep(STALE)
        written_at = time.time()
        append(path, "other\n")
    watcher.fired("unmatched")
    watcher.fired("missing")
    for name in names:
        assert watcher.fired_at(name) >= int(written_at + STALE - 0.1), name


def test_a_file_that_comes_and_goes_is_news(watcher):
    names = add_each(watcher, ("file", "spool"), ("file", "sp*"))
    with watcher.frozen():
        time.sleep(STALE)
        written_at = time.time()
        (watcher.work / "spool").touch()
        (watcher.work / "spool").unlink()
    for name in names:
        assert watcher.fired_at(name) >= int(written_at + STALE - 0.1), name


def test_a_file_that_was_written_long_ago_is_stale_at_once(watcher):
    (watcher.work / "old.tar").touch()
    time.sleep(0.5)
    for stale, met in ((0.3, True), (600, False)):
        for path in ("old.tar", "*.tar"):
            assert watcher.dry_run({"kind": "file", "path": path}, stale=stale)["met"] is met
