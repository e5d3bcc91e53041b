"""A crash, or an error, at every file-system call that the store makes."""

import errno
import random
from collections import defaultdict
from contextlib import suppress
from itertools import count
from unittest.mock import patch

import pytest

from pepewatchd.store import reading
from pepewatchd.store.errors import DiskFailed, DiskFull
from pepewatchd.store.journal import Journal
from tests.reliability import LONG
from tests.reliability.history import COMMITS, check_recovery, journal_on, replay, summary
from tests.reliability.simulated_disk import Crash, SimulatedDisk, error


class Life:
    """Creation, commits, compaction, a stop, a recovery, and a spell with a full disk."""

    def __init__(self, fault):
        self.disk = SimulatedDisk()
        self.disk.fault = lambda call: fault(len(self.disk.calls), call)
        self.confirmed, self.in_doubt = [], []
        self.ending = None
        try:
            with patch("os.urandom", random.Random(0).randbytes):  # So that lives can be compared.
                self._live()
        except (Crash, DiskFailed, DiskFull) as ending:
            self.ending = ending
        self.disk.fault = lambda call: None

    @property
    def histories(self):
        return self.confirmed, self.confirmed + self.in_doubt

    def _live(self):
        self._start()
        self._commit(*COMMITS[:2])
        with suppress(DiskFull):
            self.journal.compact(replay(self.confirmed))
        self._commit(COMMITS[2])
        self.journal.close()
        self._start()
        self.disk.full = True
        self._commit(*COMMITS[3:5])
        self._start()
        self._commit(COMMITS[5])
        self.disk.full = False
        self._commit(COMMITS[6])
        self.disk.full = True
        self._commit(COMMITS[7])
        self.disk.full = False
        with suppress(DiskFull):
            self.journal.compact(replay(self.confirmed))

    def _start(self):
        self.journal = journal_on(self.disk)
        assert summary(self.journal.recover()) == summary(replay(self.confirmed))

    def _commit(self, *commits):
        for commit in commits:
            self.in_doubt = [commit]
            with suppress(DiskFull):  # Refused, so it must never turn up.
                self.journal.append(commit, essential=True)
                self.confirmed.append(commit)
            self.in_doubt = []


def crash_at(number):
    def fault(current, call):
        if current == number:
            raise Crash

    return fault


def calls_of_a_life():
    life = Life(lambda number, call: None)
    assert (life.ending, life.confirmed) == (None, COMMITS)
    return list(enumerate(life.disk.calls, 1))


def frozen(disk):
    return frozenset(disk.contents().items())


def distinct(cuts):
    """Most subsets of the unsynced writes leave the same files as some other one."""
    return {frozen(cut): cut for cut in cuts}.values()


def cuts_in_recovery(files):
    for number in count(1):
        disk = SimulatedDisk(files)
        disk.fault = lambda call, disk=disk, n=number: crash_at(n)(len(disk.calls), call)
        with suppress(Crash):
            journal_on(disk).recover()
            return
        yield from disk.power_cuts(most=400 if LONG else 3)


def test_a_power_cut_at_every_call_with_every_subset_of_the_unsynced_writes():
    tried = defaultdict(set)
    for number, _ in calls_of_a_life():
        life = Life(crash_at(number))
        assert isinstance(life.ending, Crash)
        alike = tried[len(life.confirmed), len(life.in_doubt)]
        cuts = [cut for cut in distinct(life.disk.power_cuts()) if frozen(cut) not in alike]
        alike.update(map(frozen, cuts))
        allowed = [summary(replay(history)) for history in life.histories]
        for second in distinct(each for cut in cuts for each in cuts_in_recovery(cut.contents())):
            assert summary(journal_on(second).recover()) in allowed
        for cut in cuts:
            check_recovery(cut, *life.histories)


def test_what_a_restart_shows_after_a_kill_survives_a_later_power_cut():
    """The kill may fall between a write and its fsync, and the restart may deliver that fire."""
    for number, _ in calls_of_a_life():
        life = Life(crash_at(number))
        check_recovery(life.disk, *life.histories)


@pytest.mark.parametrize("for_good", [False, True], ids=["once", "for good"])
@pytest.mark.parametrize("failure", ["EIO", "ENOSPC", "short write"])
def test_every_call_fails(failure, for_good):
    for first, failed_call in calls_of_a_life():

        def fault(number, call, first=first):
            if number == first or (for_good and number > first):
                if failure == "short write":
                    return True
                raise error(getattr(errno, failure))
            return False

        life = Life(fault)
        if failure == "short write":
            assert (life.ending, life.confirmed) == (None, COMMITS)
        elif failed_call.startswith("sync"):
            assert isinstance(life.ending, DiskFailed)
            assert len(life.disk.calls) == first, "a failed fsync is the last call"
        for cut in distinct(life.disk.power_cuts(most=400 if LONG else 10)):
            check_recovery(cut, *life.histories)
        life.disk.full = False
        check_recovery(life.disk, *life.histories)


def test_a_power_cut_with_no_write_under_way_raises_no_alarm():
    """Neither a wiped reserve nor a tail that was set aside may come back as a torn tail."""
    wiped = Life(lambda number, call: None).disk
    files = wiped.contents()
    trimmed = SimulatedDisk(files | {"journal": files["journal"] + b"torn"})
    journal_on(trimmed).recover()
    for disk in (wiped, trimmed) * 20:
        disk.names()  # Another call, and so another seed.
        assert not any(reading.read(cut).torn for cut in disk.power_cuts())


def test_a_compaction_without_room_is_not_tried_after_every_commit():
    disk = SimulatedDisk()
    journal = Journal(disk, compact_after_bytes=200, reserve_bytes=1024)
    journal.recover()
    journal.append(COMMITS[0])
    assert journal.wants_compaction
    disk.full = True
    with pytest.raises(DiskFull):
        journal.compact(replay(COMMITS[:1]))
    disk.full = False
    journal.append(COMMITS[3])
    assert not journal.wants_compaction
    journal.append(COMMITS[1])
    assert journal.wants_compaction


def test_a_torn_tail_waits_for_room_and_meanwhile_commits_go_on():
    life = Life(lambda number, call: None)
    files = life.disk.contents()
    disk = SimulatedDisk(files | {"journal": files["journal"] + b"torn"})
    disk.full = True
    check_recovery(disk, COMMITS)
    disk.full = False
    journal_on(disk).recover()
    assert disk.contents()["torn.1"] == b"torn"
