"""--log through rotations by the real logrotate: no new line is missed, and no old one fires."""

import os
import re
import shutil
import time

import pytest

from tests.support.polling import eventually
from tests.support.programs import need
from tests.triggers.watcher import append

LOG = {"kind": "log", "path": "app.log"}
STYLES = ["create", "nocreate\ncompress", "copytruncate", "copytruncate\ncompress",
          "create\ncompress\ndelaycompress", "create\ndateext\ndateformat -%s"]  # fmt: skip


class Log:
    def __init__(self, watcher, style, directory="."):
        self.path, self.style = watcher.work / directory / "app.log", style
        self.path.parent.mkdir(exist_ok=True)
        self._pepe = watcher.pepe
        self._config = self.path.with_name("logrotate.conf")
        self._config.write_text(f"{self.path} {{\nrotate 9\nmissingok\n{style}\n}}\n")
        self._config.chmod(0o644)
        self.path.parent.chmod(0o755)
        self._rotated_at = 0

    def write(self, text):
        time.sleep(0.02)  # Files are dated by a clock that ticks this coarsely.
        append(self.path, text)

    def rotate(self):
        if "dateext" in self.style:  # It would refuse a second rotation under the same name.
            eventually(lambda: int(time.time() - 0.02) > self._rotated_at)
        state = self._config.with_suffix(".state")
        self._pepe.run(need("logrotate"), "--force", "--state", state, self._config)
        self._rotated_at = int(time.time())


class Logs:
    """A log for each style, in a directory and under a watch that are named after it.

    Each has an archive, and both have lines that must not count.
    """

    def __init__(self, watcher, styles):
        names = ("-".join(re.findall(r"[a-z]+", style)) for style in styles)
        self.each = {n: Log(watcher, style, n) for n, style in zip(names, styles, strict=True)}
        self.write("READY older\n")
        self.rotate()
        self.write("READY old\n")

    def __iter__(self):
        return iter(self.each)

    def write(self, text):
        for log in self.each.values():
            log.write(text)

    def rotate(self):
        for log in self.each.values():
            log.rotate()


@pytest.mark.own_daemon
def test_following_through_rotations(watcher):
    logs = Logs(watcher, STYLES)
    for name in logs:
        watcher.add(LOG | {"path": f"{name}/app.log"}, name, contains="READY")
    for _ in range(2):
        logs.rotate()
        logs.write("noise\n")
        for name in logs:
            watcher.unmet(name)
    watcher.pepe.crash_and_restart()
    for name in logs:
        watcher.unmet(name)
    logs.write("READY new\n")
    for name in logs:
        assert watcher.output(name) == "READY new", name
    eventually(lambda: not any("app.log" in name for name in watcher.open_files().values()))


@pytest.mark.parametrize("unwatched", ["frozen", "down"])
@pytest.mark.parametrize("starts_empty", [False, True])
def test_lines_rotated_away_unseen_are_found(watcher, unwatched, starts_empty):
    logs, words = Logs(watcher, STYLES), ("first", "second", "third")
    for name, log in logs.each.items():
        if starts_empty:
            log.rotate()
            log.path.touch()
        for word in (*words, "READY"):
            watcher.add(LOG | {"path": str(log.path)}, f"{name} {word}", contains=word)
    with getattr(watcher, unwatched)():
        logs.write("first\n")
        logs.rotate()
        logs.write("second\n")
        logs.rotate()
        logs.write("third, and longer than all that the log held before\n")
    for name in logs:
        for word in words:
            assert watcher.output(f"{name} {word}").startswith(word), name
        assert watcher.unmet(f"{name} READY")["note"] == "no matching line yet", name


@pytest.mark.parametrize("path", ["app.log", "*.log"])
def test_lines_are_found_in_an_olddir_and_in_zstd(watcher, path):
    zstd = f"compress\ncompresscmd {need('zstd')}\ncompressext .zst"
    olddir = "olddir old\ncreateolddir"
    styles = {"zstd": f"create\n{zstd}", "olddir": f"create\n{olddir}"}
    styles["both"] = f"copytruncate\n{olddir}\n{zstd}"
    logs = {name: Log(watcher, style, name) for name, style in styles.items()}
    for name, log in logs.items():
        log.write("READY older\n")
        log.rotate()
        log.write("READY old\n")
        for word in ("first", "second", "READY"):
            watcher.add(LOG | {"path": f"{name}/{path}"}, f"{name} {word}", contains=word)
    with watcher.down():
        for log in logs.values():
            for line in ("first\n", "second\n"):
                log.write(line)
                log.rotate()
    for name in logs:
        for word in ("first", "second"):
            assert watcher.output(f"{name} {word}") == word
        assert watcher.unmet(f"{name} READY")["note"] == "no matching line yet", name


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("added_after", [False, True])
def test_a_writer_that_has_not_reopened_yet_is_still_heard(watcher, restart, added_after):
    log = Log(watcher, "create")
    with open(log.path, "ab", 0) as writer:
        writer.write(b"READY old\n")
        steps = [log.rotate, lambda: watcher.add(LOG, contains="READY")]
        for step in steps if added_after else reversed(steps):
            step()
        writer.write(b"noise\n")
        watcher.unmet()
        if restart:
            watcher.pepe.crash_and_restart()
            watcher.unmet()
        writer.write(b"READY late\n")
    assert watcher.output() == "READY late"


def test_a_writer_that_keeps_its_offset_through_a_truncation(watcher):
    log = Log(watcher, "copytruncate")
    with open(log.path, "wb", 0) as writer:
        writer.write(b"READY old\n" * 5000)
        watcher.add(LOG, matches="^READY")
        log.rotate()
        writer.write(b"READY new\n")
    assert watcher.output() == "READY new"


@pytest.mark.parametrize("restart", [False, True])
def test_a_busy_log_grows_between_the_copy_and_the_truncation(watcher, restart):
    log = watcher.work / "app.log"
    log.write_text("READY old\n")
    watcher.add(LOG, contains="READY")
    shutil.copy(log, f"{log}.1")
    append(log, "read by us, but not in the copy\n")
    watcher.unmet()
    if restart:
        watcher.pepe.stop()
    log.write_text("")
    if restart:
        watcher.pepe.start()
    watcher.unmet()
    append(log, "READY new\n")
    assert watcher.output() == "READY new"


def test_a_truncation_is_remembered_through_a_crash(watcher):
    log = watcher.work / "app.log"
    log.write_text("start\nDONE\n")
    watcher.add(LOG, contains="DONE")
    log.write_text("")
    watcher.unmet()
    with watcher.down():
        log.write_text("start\nDONE\n")  # The job ran again, and said just the same.
    assert watcher.output() == "DONE"


def test_a_log_that_is_deleted_and_written_again_is_new(watcher):
    log = watcher.work / "app.log"
    log.write_text("DONE\n")
    watcher.add(LOG, contains="DONE")
    with watcher.frozen():
        log.unlink()
        log.write_text("DONE\n")
    watcher.fired()


def test_old_lines_stay_old_when_the_file_is_copied_over_or_moved_back(watcher):
    log, aside = watcher.work / "app.log", watcher.work / "aside"
    log.write_text("READY old\n")
    watcher.add(LOG, contains="READY")
    shutil.copy(log, aside)
    aside.rename(log)
    watcher.unmet()
    log.rename(aside)
    watcher.unmet()
    with watcher.down():
        aside.rename(log)
    watcher.unmet()
    append(log, "READY new\n")
    assert watcher.output() == "READY new"


def test_a_link_that_moves_to_the_next_file(watcher):
    work = watcher.work
    (work / "monday").write_text("READY old\n")
    (work / "app.log").symlink_to("monday")
    watcher.add(LOG, contains="READY")
    (work / "tuesday").touch()
    (work / "next").symlink_to("tuesday")
    (work / "next").rename(work / "app.log")
    watcher.unmet()
    append(work / "tuesday", "READY new\n")
    assert watcher.output() == "READY new"


@pytest.mark.own_daemon
def test_a_deleted_log_is_let_go_so_that_its_space_comes_back(watcher):
    log = watcher.work / "app.log"
    log.write_text("old\n")
    watcher.add(LOG, contains="READY")
    log.rename(f"{log}.1")
    watcher.unmet()
    os.unlink(f"{log}.1")
    eventually(lambda: not any("app.log" in name for name in watcher.open_files().values()))


def test_a_gap_that_cannot_be_closed_is_admitted(watcher):
    log = watcher.work / "app.log"
    log.write_text("old\n")
    watcher.add(LOG, contains="READY")
    with watcher.down():
        log.write_text("something else\n")
    watcher.noted("lines may have been missed")
