"""--log: which lines count."""

import os

import pytest

from pepectl.client import Refusal
from tests.support.polling import eventually
from tests.triggers.watcher import append

LOG = {"kind": "log", "path": "app.log"}


@pytest.fixture
def log(watcher):
    path = watcher.work / "app.log"
    path.write_text("READY long ago\n")
    return path


def test_only_a_new_line_counts_and_it_is_the_output(watcher, log):
    watcher.pepe.add("w", "--log", "app.log", "--contains", "READY", "--message", "<{output}>")
    append(log, "starting\n")
    watcher.unmet()
    append(log, "before\n\x1b[32mREA\x1b[0mDY now\r\nREADY again\n")
    watch = watcher.fired()
    assert (watch["text"], watch["checks"]) == ("<READY now>", 1)
    eventually(lambda: str(log) not in watcher.open_files().values(), "the log to be closed")


def test_a_line_in_two_pieces_is_one_line(watcher, log):
    watcher.add(LOG, matches="^state: ok$")
    for piece in ("state: ok", "ay\nsta"):
        append(log, piece)
        watcher.unmet()
    with watcher.down():
        append(log, "te: ")
    append(log, "ok\n")
    assert watcher.output() == "state: ok"


def test_a_line_that_never_gets_its_newline_counts_after_a_while(watcher, log):
    watcher.add(LOG, contains="READY")
    watcher.add(LOG, "anchored", matches="READY>$")
    append(log, "READY>")
    assert watcher.output() == "READY>"
    watcher.unmet("anchored")


def test_a_line_that_was_half_written_at_the_add(watcher, log):
    append(log, "Starting db... ")
    watcher.add(LOG, "old half", contains="Starting")
    watcher.add(LOG, "new half", matches="db.*done")
    append(log, "done\n")
    assert watcher.output("new half") == "Starting db... done"
    watcher.unmet("old half")
    append(log, "Starting web\n")
    assert watcher.output("old half") == "Starting web"


def test_lines_written_while_the_daemon_was_down_count(watcher, log):
    watcher.add(LOG, contains="READY")
    with watcher.down():
        append(log, "READY meanwhile\n")
    assert watcher.output() == "READY meanwhile"


def test_lines_written_during_a_pause_count_at_the_resume(watcher, log):
    client = watcher.pepe.client
    watcher.add(LOG, contains="READY")
    client.pause("w")
    append(log, "READY meanwhile\n")
    looked = client.check("w")
    assert (looked["met"], looked["state"]) == (True, "paused")
    client.resume("w")
    assert watcher.output() == "READY meanwhile"


def test_a_log_that_does_not_exist_yet_is_read_from_its_start(watcher):
    watch = watcher.add({"kind": "log", "path": "new/app.log"}, contains="READY")
    assert "does not exist yet" in watch["notices"][0]
    (watcher.work / "new").mkdir()
    (watcher.work / "new/app.log").write_text("READY first\n")
    assert watcher.output() == "READY first"


@pytest.mark.parametrize(
    ("lines", "text"), [("ERROR x\nDONE\n", "❌ w\nERROR x"), ("DONE\nERROR x\n", "✅ w")]
)
def test_the_earlier_ending_wins(watcher, log, lines, text):
    watcher.add(LOG, contains="DONE", fail_matches="^ERROR")
    append(log, lines)
    assert watcher.fired()["text"] == text


@pytest.mark.own_daemon
def test_much_output_and_an_endless_line_need_little_memory(watcher, log):
    watcher.add(LOG, matches="RE+ADY")
    before = watcher.peak_megabytes()
    for block in (b"a line that is of no interest\n" * 35_000, b"x" * 2**20):
        for _ in range(40):
            append(log, block)
    append(log, b"\xf1 READY " + b"y" * 10_000 + b"\n")
    assert "x� READY y" in watcher.output()
    assert watcher.peak_megabytes() - before < 20
    log.unlink()


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir])
def test_only_a_regular_file_is_a_log(watcher, make):
    watcher.add(LOG, contains="READY")
    make(watcher.work / "app.log")
    watcher.noted("not a regular file")
    with pytest.raises(Refusal, match="not a regular file"):
        watcher.add(LOG, "second", contains="x")


def test_after_an_error_reading_goes_on_from_the_saved_place(watcher, log):
    watcher.add(LOG, contains="READY")
    with watcher.frozen():
        log.rename(f"{log}.1")
        log.mkdir()
    watcher.noted("not a regular file")
    append(f"{log}.1", "READY late\n")
    log.rmdir()
    assert watcher.output() == "READY late"


def test_a_bare_cr_ends_a_line_at_once_and_an_old_one_stays_old(watcher, log):
    append(log, "copied 100%\r")
    watcher.add(LOG, matches="^copied 100%$")
    watcher.add(LOG, "blank", matches="^$")
    append(log, "\ncopied 50%\r")
    watcher.unmet()
    watcher.unmet("blank")
    append(log, "copied 100%\r")
    assert watcher.output() == "copied 100%"
