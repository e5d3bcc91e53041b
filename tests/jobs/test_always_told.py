"""Whatever is missing, the command runs, and its ending is told."""

import os
import resource
import signal
import subprocess
from contextlib import closing

import pytest

from pepectl.jobs.room import ALL_OUTPUT_BYTES, Room
from pepewatchd.linux.process import Identity
from pepewatchd.protocol.jobs import PIECE_BYTES, Ending, JobFile, is_private
from pepewatchd.protocol.limits import MIB
from tests.reliability.test_real_faults import fill, small_disk  # noqa: F401
from tests.support.polling import DEADLINE_SECONDS, eventually

FAILS = ("sh", "-c", "echo out; echo E: no >&2; exit 3")


def ended(pepe, name):
    eventually(lambda: name in [each["id"] for each in pepe.client.watches()], name)
    return pepe.until(name, state="done")


def test_runs_without_a_daemon_are_told_once_and_in_order_when_one_starts(pepe):
    told = ("--name", "dump", "--deliver", "terminal")
    assert "is kept" in pepe.ctl("run", *told, *FAILS, status=3).stderr
    pepe.ctl("run", *told, "--then", "echo $WORD >ran", "true", env={"WORD": "hello"})
    pepe.ctl("run", "-d", "--name", "odd", "--deliver", "webhook:", "--then", "if", *FAILS)
    pepe.start()
    odd = ended(pepe, "odd")
    assert (odd["deliver"], odd["then"], odd["failed"]) == (["log"], None, True)
    assert b"".join(pepe.client.output(odd)) == b"out\nE: no\n"
    eventually(
        lambda: (pepe.work / "ran").exists() and (pepe.work / "ran").read_text() == "hello\n"
    )
    eventually(lambda: not list((pepe.state / "jobs").glob("request.*")))
    pepe.crash_and_restart()
    failure, success = pepe.client.outbox()
    assert (failure["watch"], success["watch"], success["outcome"]) == ("dump", "dump", "met")
    assert failure["text"].endswith("\nout\nE: no")


def test_a_target_or_model_that_is_not_configured_is_left_out(daemon):
    daemon.configure('[defaults]\ndeliver = ["terminal"]')
    daemon.reload()
    mistakes = ("--deliver", "typo", "--deliver", "log", "--compose", "Be brief")
    assert "typo" in daemon.ctl("run", *mistakes, *FAILS, status=3).stderr
    watch = ended(daemon, "sh")
    assert (watch["deliver"], watch["compose"]) == (["log", "terminal"], None)


def test_a_run_on_a_full_disk_is_told(pepe, small_disk):  # noqa: F811
    pepe.start()
    fill(small_disk)
    pepe.ctl("run", "--message", "More than the journal's last block. " * 200, *FAILS, status=3)
    assert ended(pepe, "sh")["text"].count("\nout\nE: no") == 1


def test_a_directory_that_others_can_write_to_is_not_read(pepe):
    pepe.ctl("run", "--name", "planted", "true")
    (pepe.state / "jobs").chmod(0o777)
    pepe.ctl("run", "false", status=1)
    pepe.start()
    ended(pepe, "false")
    assert [each["id"] for each in pepe.client.watches()] == ["false"]


@pytest.mark.parametrize("fault", ["unreadable", "another user's"])
def test_a_bad_request_runs_nothing_and_holds_up_no_ending(pepe, fault):
    pepe.ctl("run", "--then", "touch ran", "true")
    (request,) = (pepe.state / "jobs").glob("request.*")
    if fault == "unreadable":
        request.unlink()
        request.mkdir()  # Root can read a file of any mode.
    elif os.geteuid() == 0:
        os.chown(request, 65534, -1)
    else:
        pytest.skip("Only root can give a file away.")
    pepe.ctl("run", "false", status=1)
    pepe.start()
    assert ended(pepe, "false")["failed"]
    assert ended(pepe, "job")["then"] is None


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can give a file away.")
@pytest.mark.parametrize("theirs", [(), ("link",), ("directory",)])
def test_a_link_is_private_only_if_both_ends_are_ours(tmp_path, theirs):
    (tmp_path / "directory").mkdir(0o700)
    (tmp_path / "link").symlink_to("directory")
    for name in theirs:
        os.lchown(tmp_path / name, 65534, -1)
    assert is_private(str(tmp_path / "link")) == (not theirs)


def test_output_leaves_half_of_a_small_disk_to_the_store(pepe, small_disk):  # noqa: F811
    pepe.start()
    for name in ("one", "two"):
        pepe.ctl("run", "-d", "--name", name, "head", "-c", "20M", "/dev/zero")
    for name in ("one", "two"):
        assert ended(pepe, name)["outcome"] == "met"
    disk = os.statvfs(small_disk)
    assert disk.f_bavail / disk.f_blocks > 0.35  # Less a piece each, which they may write at once.
    pepe.add_probe("fire", "true", message="long " * 5000)  # An add may not use the reserve.
    pepe.until("fire", state="done")


def test_the_oldest_output_makes_way_but_not_that_of_a_running_job(tmp_path):
    running, old, newer = (
        tmp_path / str(each) for each in (Identity.of(os.getpid()), "1.1.a", "1.2.a")
    )
    for age, path in enumerate((running, old, newer)):
        with closing(JobFile(str(path), create=True)) as file:
            file.append(b"output", lambda _: True)
            file.write_ending(Ending(0, 1, []))
        os.truncate(path, ALL_OUTPUT_BYTES // 3 + MIB)
        os.utime(path, (age, age))
    assert Room(str(tmp_path)).make(PIECE_BYTES)
    assert [each.stat().st_size > MIB for each in (running, old, newer)] == [True, False, True]
    with closing(JobFile(str(old))) as file:
        assert (file.counts(), file.read_ending().status) == ((0, 6), 0)
    os.truncate(running, ALL_OUTPUT_BYTES + MIB)
    assert not Room(str(tmp_path)).make(PIECE_BYTES)


LIMITS = {
    "over 1,024 descriptors open": "ulimit -n 2000; for n in {3..1100}; do eval exec $n'<&0'; done",
    "no thread": "ulimit -s 4000000000",  # A thread's stack is as large, and cannot be mapped.
    "little memory": "ulimit -v 100000",
}


@pytest.mark.parametrize("limit", LIMITS.values(), ids=LIMITS)
def test_output_is_passed_on_and_searched_under_a_limit(shared_daemon, limit):
    job = "--name sh --fail-matches ^E: sh -c 'seq 99999; echo E: no >&2'"
    done = shared_daemon.run("bash", "-c", f"{limit}; exec pepectl run {job}")
    assert (len(done.stdout.split()), done.stderr) == (99999, "E: no\n")
    assert ended(shared_daemon, "sh")["text"].endswith("\n99999\nE: no")


@pytest.mark.parametrize("descriptors", [6, 8])
def test_output_that_no_descriptor_is_left_to_search_is_no_success(shared_daemon, descriptors):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (descriptors, descriptors))

    done = shared_daemon.ctl(
        "run", "--name", "echo", "--fail-matches", "^E:", "echo", "ran", preexec_fn=limit
    )
    assert done.stdout == "ran\n"
    assert "could not read it all" in ended(shared_daemon, "echo")["text"]


@pytest.mark.own_daemon
def test_after_ctrl_c_a_detached_command_does_not_start(daemon):
    daemon.process.send_signal(signal.SIGSTOP)
    run = daemon.background("run", "--detach", "touch", "ran", stderr=subprocess.DEVNULL)
    with open(f"/proc/{run.pid}/task/{run.pid}/children") as children:
        eventually(lambda: children.seek(0) or children.read(), "the supervisor")
    run.send_signal(signal.SIGINT)
    assert run.wait(DEADLINE_SECONDS) in (130, -signal.SIGINT)
    daemon.process.send_signal(signal.SIGCONT)
    assert "before it started" in ended(daemon, "touch")["text"]
    assert not (daemon.work / "ran").exists()


@pytest.mark.parametrize(
    ("first_line", "cause"),
    [(b"#! /opt/python9 -u\n", "interpreter /opt/python9 is"), (b"#!/bin/sh\r\n", "in a CR")],
)
def test_a_script_that_cannot_start_is_not_called_missing(shared_daemon, first_line, cause):
    (shared_daemon.work / "script").write_bytes(first_line)
    (shared_daemon.work / "script").chmod(0o755)
    assert cause in shared_daemon.ctl("run", "--name", "script", "./script", status=127).stderr
    assert cause in ended(shared_daemon, "script")["text"]


@pytest.mark.own_daemon
def test_a_job_whose_file_cannot_be_read_has_an_unknown_outcome(daemon):
    run = daemon.background("run", "sh", "-c", "echo; read line", stdin=subprocess.PIPE)
    run.stdout.readline()
    (path,) = (daemon.state / "jobs").iterdir()
    path.unlink()
    path.mkdir()  # Root can read a file of any mode.
    run.communicate("\n", timeout=DEADLINE_SECONDS)
    unknown = f"❌ sh (cannot read {path}: Is a directory, so the outcome is unknown)"
    assert ended(daemon, "sh")["text"] == unknown
