"""`shell.*`"""

from pepewatchd.api.call import Call, Operation
from pepewatchd.shells.service import Shells


async def register(call: Call) -> None:
    """Answers once what is held is where the shell's first prompt will find it."""
    directory = call.args.required("directory")
    call.args.finish()
    shell = call.core.service(Shells).register(directory)
    shell.expect_prompt()
    await shell.spooled.wait()


OPERATIONS: dict[str, Operation] = {"register": register}
