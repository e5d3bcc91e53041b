"""`pepectl serve`"""

import click

from pepectl.display import output


@click.command()
@click.option("--host", default="127.0.0.1", metavar="H", help="Listen here, not on 127.0.0.1.")
@click.option(
    "--port",
    default=4000,
    type=click.IntRange(0, 65535),
    metavar="P",
    help="Listen on this port, not on 4000; 0 picks a free one.",
)
@click.option(
    "--origin",
    "origins",
    multiple=True,
    metavar="URL",
    help="Also answer at this address, such as a reverse proxy's. Repeatable.",
)
@click.option("--link", is_flag=True, help="Print the link that logs in, and exit.")
@click.option("--print-token", is_flag=True, help="Print the token, and exit.")
def serve(host: str, port: int, origins: tuple[str, ...], link: bool, print_token: bool) -> None:
    """Serve the dashboard, the WebSocket and the HTTP API.

    Every request needs the token: [web] token in the configuration, or else one that is made
    now and kept. From another machine, use an ssh tunnel or a reverse proxy with TLS.

    \b
    Examples:
      pepectl serve
      pepectl serve --origin https://watch.example.com
      curl -H "Authorization: Bearer $(pepectl serve --print-token)" \\
        http://127.0.0.1:4000/api/watches
    """
    from pepectl.web.addresses import Addresses
    from pepectl.web.credentials import load_token

    try:
        addresses = Addresses(host, origins)
    except ValueError as error:
        raise click.UsageError(str(error)) from None
    if link and print_token:
        raise click.UsageError("Give --link or --print-token, not both.")
    token = load_token()
    if link or print_token:
        output.say(addresses.link(port, token=token) if link else token)
        return

    from pepectl.web.server import run

    run(addresses, port, token)
