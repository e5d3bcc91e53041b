"""What logs and files tell a joined condition: that they are behind, and what came and went."""

import pytest

from tests.triggers.watcher import append


@pytest.mark.parametrize("path", ["app.log", "*.log"])
@pytest.mark.parametrize(("unread", "line"), [(0, "FATAL"), (80, "FATAL\n")], ids=["open", "late"])
def test_a_fatal_line_beats_a_yes_that_came_after_it(watcher, path, unread, line):
    log = watcher.work / "app.log"
    log.touch()
    watcher.pepe.add("w", "--file", "done", "--unless", "--log", path, "--contains", "FATAL")
    watcher.unmet()
    with watcher.frozen():
        for _ in range(unread):
            append(log, b"nothing of interest\n" * 50_000)
        append(log, line)
        (watcher.work / "done").touch()
    assert watcher.fired()["failed"]
    log.unlink()


@pytest.mark.parametrize("path", ["a", "a*"])
@pytest.mark.parametrize(("story", "met"), [("+a -a +b", False), ("+a +b -a", True)])
def test_brief_files_hold_together_only_if_they_overlap(watcher, path, story, met):
    watcher.pepe.add("w", "--file", "b", "--and", "--file", path)
    watcher.unmet()
    with watcher.frozen():
        for sign, name in story.split():
            file = watcher.work / name
            (file.touch if sign == "+" else file.unlink)()
    assert not watcher.fired()["failed"] if met else watcher.unmet()


@pytest.mark.parametrize("path", ["d/a", "d/*", "*/a"])
def test_a_file_does_not_hold_while_its_directory_is_away(watcher, path):
    work = watcher.work
    (work / "d").mkdir()
    (work / "d/a").touch()
    watcher.pepe.add("w", "--file", "b", "--and", "--file", path)
    watcher.unmet()
    with watcher.frozen():
        (work / "d").rename(work / ".away")
        (work / "b").touch()
        (work / "b").unlink()
        (work / ".away").rename(work / "d")
    watcher.unmet()
    (work / "b").touch()
    watcher.fired()
