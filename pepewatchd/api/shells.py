"""`shell.*`"""

from dataclasses import dataclass

from pepewatchd.api.call import Call
from pepewatchd.shells.shell import Shells


@dataclass(repr=False, eq=False)
class ShellApi:
    _shells: Shells

    async def register(self, call: Call) -> None:
        """Answers once what is held is where the shell's first prompt will find it."""
        directory = call.args.required("directory")
        call.args.finish()
        shell = self._shells.register(directory)
        shell.expect_prompt()
        await shell.spooled.wait()
