"""The command that opens the local page."""

import contextlib

import click

from mmwd.cli.client import ask
from mmwd.cli.output import Json, say, warn
from mmwd.texts import tr


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="On 127.0.0.1. Default: any free one.")
@click.option("--no-open", is_flag=True, help="Print the link without opening a browser.")
def ui(port: int, no_open: bool) -> None:
    """Search and read your memory in a browser, until you press Ctrl-C.

    \b
    mmwctl ui
    mmwctl ui --port 8400 --no-open    for an SSH tunnel
    """

    def show(links: Json) -> None:
        say(links["lasting"])
        warn(tr("Anyone on this computer who has that link can read your memory. Press Ctrl-C to close the page."))
        if not no_open:
            import webbrowser

            # Other users can see a browser's arguments, so it gets a link that works once.
            webbrowser.open(links["once"])

    with contextlib.suppress(KeyboardInterrupt):
        ask("ui", port=port, on_part=show)
        warn(tr("The daemon has stopped, and the page with it. Run `mmwctl ui` to open it again."))


COMMANDS = [ui]
