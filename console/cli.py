"""`rankdeck console`."""

import gc
import sys

import click

from rankdeck.errors import RankdeckError


@click.command()
@click.option("--label", default="", help="A name for this shop, shown in the header.")
@click.option("--light", is_flag=True, help="Start with the light theme; `t` switches.")
def console(label: str, light: bool) -> None:
    """Watch, explain and repair the rankings. Needs only RANKDECK_API_URL and RANKDECK_TOKEN."""
    gc.disable()  # imports create no garbage, and collecting would delay the first screen
    from console.client import Client
    from console.tui.app import Console
    from rankdeck.settings import load_settings

    gc.freeze()
    gc.enable()
    client = Client.of(load_settings())
    if not sys.stdin.isatty():
        raise RankdeckError("the console needs a terminal: in a script, use `rankdeck top` or `rankdeck status`")
    app = Console(client, label, light)
    app.run()
    sys.exit(app.return_code)
