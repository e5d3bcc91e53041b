"""The log's thread, in a process of its own because it writes to descriptor 2."""

import sys

PRELUDE = """
import logging, threading
from pepewatchd import logs
handler, log = logs.start(None, debug=False), logging.getLogger("pepewatchd")
"""


def logged(pepe, script):
    process = pepe.spawn(sys.executable, "-c", f"{PRELUDE}{script}\nhandler.drain(45)")
    return process.communicate()[1]


def test_a_burst_is_logged_whole(pepe):
    script = "for n in range(10_000): log.log(logs.NOTICE, 'Watch %d fired', n)"
    assert logged(pepe, script).count(" fired\n") == 10_000


def test_a_failure_in_a_thread_or_in_logging_itself_is_logged_and_the_log_goes_on(pepe):
    script = """
(thread := threading.Thread(target=lambda: 1 / 0)).start()
thread.join()
log.info("%d", "no number")
log.info("still here")
"""
    died, lost, last = logged(pepe, script).splitlines()
    assert "A thread failed" in died and "ZeroDivisionError" in died
    assert "could not be logged" in lost
    assert last.endswith("still here")
