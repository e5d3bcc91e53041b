"""The variables that come with a watch or a job: what is stored, and the secrets among them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from pepewatchd.admission.request import without_secrets
from pepewatchd.catalog.credentials import Mask, hide_credentials, secret_values
from pepewatchd.config.settings import Config
from pepewatchd.fields import Fields
from pepewatchd.processes import environment
from pepewatchd.protocol.errors import Refusal
from pepewatchd.watches.commands import watch_id
from pepewatchd.watches.events import EnvironmentStored, Event
from pepewatchd.watches.model import Request, Tracked
from pepewatchd.watches.state import State


def kept_environment(
    state: State, old: Tracked, fields: Fields, config: Config
) -> tuple[bytes, bool]:
    """Return the stored environment that an edit goes on with, if any, and whether it changes."""
    is_new = fields.flag("new_environment")
    kept = b"" if is_new else state.environment_of(old)
    if (added := fields.raw("add_environment")) is not None and kept:
        return environment.merged(kept, added, config.secrets), True
    return kept, is_new


def packed_environment(variables: object, config: Config, notices: list[str]) -> bytes:
    """Return a request's variables as they are stored. None stands for those of a plain login."""
    left_out: list[str] = []
    if variables is None:
        variables = environment.login_environment()
    packed = environment.pack(variables, config.secrets, left_out)
    if left_out:
        notices.append(f"Left out, for holding a secret of the daemon's: {', '.join(left_out)}.")
    return packed


def storing(
    state: State, variables: bytes, new_key: Callable[[], str]
) -> tuple[str | None, list[Event]]:
    """Return the key of an environment, and what stores it unless another watch has it already."""
    key = next((key for key, each in state.environments.items() if each == variables), None)
    if key or not variables:
        return key, []
    stored = EnvironmentStored(new_key(), variables)
    return stored.digest, [stored]


def noting_secrets(
    request: Request, variables: bytes, config: Config, notices: list[str]
) -> Request:
    """Mask its description and message, and note the secrets that the rest of it must keep.

    A shell puts `$TOKEN` into a request, which is shown for longer than the variable is stored.
    """
    known = environment.secrets_in(variables).union(request.context.get("secrets", ()))
    mask, options = config.mask.adding(known), dict(request.options)
    description = request.description
    if description:
        description = without_secrets(description, "description", mask, notices)
        if not watch_id(description):
            raise Refusal("invalid", "The description is a secret's value. Choose another.")
    if "message" in options:
        options["message"] = without_secrets(options["message"], "message", mask, notices)
    parts = request.condition.parts if request.condition else ()
    context = {name: value for name, value in request.context.items() if name != "secrets"}
    asked = [options, context, [(part.trigger, part.rules.given()) for part in parts]]
    if held := held_in(asked, known):
        context["secrets"] = held
    return replace(request, description=description, options=options, context=context)


def held_in(value: object, secrets: Iterable[str]) -> list[str]:
    """Return the secrets that would show in the texts of a plain value."""
    text = "\n".join(_texts(value))
    return sorted(each for each in secrets if Mask([each])(text) != hide_credentials(text))


def secrets_among(variables: object) -> list[str]:
    """For an environment as it was sent, which may be anything."""
    pairs = variables.items() if isinstance(variables, dict) else ()
    return secret_values({str(name): value for name, value in pairs if isinstance(value, str)})


def only_secrets(variables: bytes) -> bytes:
    """Return what a watch that runs nothing keeps of its environment, to mask what it reads."""
    pairs = environment.variables_of(variables).items()
    return environment.pack({n: value for n, value in pairs if secret_values({n: value})}, ())


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)
