"""`pepectl watch output`"""

import codecs
import sys
from typing import Any

import click

from pepectl.client import Unreachable
from pepectl.completers import watch_ids
from pepectl.display import output
from pepectl.transport.connecting import connect, reconnect
from pepewatchd.catalog.text import visible
from pepewatchd.protocol.limits import JOB_OUTPUT_BYTES, MIB


@click.command("output", short_help="Print what a detached job has printed.")
@click.argument("name", metavar="ID", shell_complete=watch_ids())
@click.option("-f", "--follow", is_flag=True, help="Go on until the job ends.")
def print_output(name: str, follow: bool) -> None:
    """Print the last 16 MiB of what a job of 'pepectl run --detach' has printed.

    A pipe gets the very bytes. On a terminal, control characters are spelled out.
    """
    client = connect()
    args: dict[str, Any] = {"key": client.show(name)["key"], "follow": follow, "offset": 0}
    decoder, lost = codecs.getincrementaldecoder("utf-8")("replace"), 0
    while True:
        try:
            for piece in client.stream("watch.output", args):
                if skipped := piece["offset"] - args["offset"]:
                    kept = f"only the last {JOB_OUTPUT_BYTES // MIB} MiB are kept"
                    output.notice(f"{skipped:,} bytes are left out here: {kept}.", "dim")
                data = piece["data"]
                args["offset"], lost = piece["offset"] + len(data), piece["lost"]
                if sys.stdout.isatty():
                    text = visible(decoder.decode(data), keep_lines=True)
                    data = text.encode(sys.stdout.encoding, "backslashreplace")
                sys.stdout.buffer.write(data)
                sys.stdout.flush()
            break
        except Unreachable:
            if not follow:
                raise
            client = reconnect()
    if lost:
        output.notice(f"{lost:,} bytes are missing, for which the disk had no room.", "yellow")
