"""`pepectl watch wait`, and the waiting of `watch add --wait`."""

import time
from contextlib import suppress

import click

from pepectl import exits, remote
from pepectl.client import Client, Notification, Refusal, Unreachable, Watch
from pepectl.completers import watch_ids
from pepectl.display import output
from pepectl.options import DURATION, json_option
from pepectl.transport.connecting import connect, reconnect
from pepewatchd.catalog.presenter import delivery, results
from pepewatchd.catalog.text import counted

_ANSWER_SECONDS = 0.25  # Even --timeout 0 has to hear whether the watch has ended.


@click.command()
@click.argument("name", metavar="ID", shell_complete=watch_ids())
@click.option("--timeout", type=DURATION, metavar="D", help="Give up waiting after D.")
@json_option
def wait(name: str, timeout: float | None, as_json: bool) -> int:
    """Block until a watch fires or otherwise ends. With --repeat that is its next fire.

    Exits 0 if it fired, 5 if it expired or was cancelled, 6 if it came to a failed ending or is
    a job that failed, and 124 after --timeout.

    \b
    Example:
      pepectl watch wait db-back --timeout 10m && ./migrate
    """
    client = connect()
    watch = client.show(name)
    return wait_for(client, watch, timeout, as_json, watch["fires"])


def wait_for(client: Client, watch: Watch, timeout: float | None, as_json: bool, fires: int) -> int:
    """Print the message, or with `as_json` the watch, and return the exit status.

    `fires` is how many it has had that do not end the wait.
    """
    waiting = {"key": watch["key"], "fires": fires}
    deadline = None if timeout is None else time.monotonic() + timeout
    printed: dict[str, str] = {}
    unconfirmed: dict[str, Notification] = {}

    def show(notification: Notification) -> None:
        is_last = notification["id"] in (watch["key"], f"{watch['key']}-expired")
        is_last |= notification["id"].startswith(f"{watch['key']}-fire{fires + 1}.")
        if as_json and is_last:  # It is shown as part of the watch, and confirmed after that.
            unconfirmed[notification["id"]] = notification
            return
        if notification["id"] not in printed:
            text = delivery.message(notification, time.time())
            if is_last:
                output.say(text)
            else:  # Such as that its checks are errors. --quiet must not swallow what we confirm.
                output.notice(text, "red")
                if remote.is_far_end():
                    from pepectl.remote.far import await_receipt

                    await_receipt()
            printed[notification["id"]] = notification["text"]
        client.confirm(notification)

    try:
        while True:
            left = deadline and max(deadline - time.monotonic(), _ANSWER_SECONDS)
            try:
                watch = client.run("watch.wait", waiting, left, show)
                break
            except Unreachable:
                client = reconnect(deadline)
    except TimeoutError:
        output.notice(f"Timed out.{_last_result(client, watch)} {_left_running(watch)}")
        return exits.TIMED_OUT
    except KeyboardInterrupt:
        output.notice(f"\n{_left_running(watch)}")
        return exits.INTERRUPTED

    has_fired = watch["state"] == "done" or watch["fires"] > fires
    if as_json:
        output.print_json(watch)
        with suppress(Unreachable):  # A repeat at the next terminal beats holding up a script.
            for notification in unconfirmed.values():
                client.confirm(notification)
    elif has_fired and watch["text"] not in printed.values():
        output.say(delivery.message(watch, time.time()))
    if has_fired:
        return exits.FIRED_BY_FAILURE if watch["failed"] else 0
    checks = counted(watch["checks"], "check")
    ending = f"expired after {checks}" if watch["state"] == "expired" else "was cancelled"
    if not (watch["expiry_text"] and printed):
        output.notice(watch["expiry_text"] or f"{watch['id']} {ending}.{_last_error(watch)}")
    return exits.NOT_FIRED


def _last_result(client: Client, watch: Watch) -> str:
    try:
        watch = client.run("watch.show", {"key": watch["key"]}, _ANSWER_SECONDS * 4)
    except (Unreachable, Refusal, TimeoutError):
        return ""
    return f" Last result: {results.in_one_line(watch, time.time()).text.rstrip('.')}."


def _last_error(watch: Watch) -> str:
    error = watch["last_check"] and watch["last_check"]["error"]
    return f" The last check was an error: {error}" if error else ""


def _left_running(watch: Watch) -> str:
    return f"The watch goes on; to end it: pepectl watch cancel {watch['id']}"
