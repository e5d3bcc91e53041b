"""Watches of one log each have their own lines."""

import pytest

from tests.support.polling import eventually
from tests.triggers.watcher import append

LOG = {"kind": "log", "path": "app.log"}


@pytest.mark.own_daemon
def test_each_keeps_its_place_through_a_rotation_and_a_restart(watcher):
    log, client = watcher.work / "app.log", watcher.pepe.client

    def descriptors():
        return list(watcher.open_files().values()).count(str(log))

    for number in range(8):
        append(log, f"<{number}> before its add\n")
        watcher.add(LOG, f"w{number}", contains=f"<{number}>")
    client.cancel("w0")
    client.pause("w1")
    append(log, "<1> new\n<2> new\n<3> new\n")
    assert [watcher.output(name) for name in ("w2", "w3")] == ["<2> new", "<3> new"]
    client.resume("w1")
    assert watcher.output("w1") == "<1> new"
    log.rename(f"{log}.1")
    append(log, "<4> new\n")
    assert watcher.output("w4") == "<4> new"
    with watcher.down():
        append(log, "<5> new\n")
    assert watcher.output("w5") == "<5> new"
    for name in ("w6", "w7"):
        watcher.unmet(name)
    append(log, "<6> unfinished")
    watcher.noted("waiting for its end", "w6")
    append(log, " <7>\n")
    assert watcher.output("w6") == watcher.output("w7") == "<6> unfinished <7>"
    eventually(lambda: descriptors() == watcher.inotify_watches() == 0)


def test_what_another_watch_has_half_read_is_old_to_a_new_one(watcher):
    log = watcher.work / "app.log"
    log.touch()
    watcher.add(LOG, "first", contains="never")
    append(log, "DONE")
    watcher.unmet("first")
    log.rename(f"{log}.1")
    append(log, "the next run\nDONE in part")
    watcher.add(LOG, contains="DONE")
    append(log, "\n")
    (watcher.work / "app.log.1").unlink()
    watcher.unmet()
