"""`rankdeck up`: runs the Procfile's processes, and local servers for any store that is not configured."""

import sys
from contextlib import suppress

import click
from honcho.environ import parse_procfile

from rankdeck.errors import StoreDown
from rankdeck.first_run import ask_zone_unless_linked
from rankdeck.resources import resource
from rankdeck.runtime.lifecycle import RANKDECK, at_terminal, raise_on_signal
from rankdeck.service.supervisor import Supervisor
from rankdeck.settings import load_settings
from rankdeck.stack import Stack
from rankdeck.stores import Stores


def _commands() -> dict[str, list[str]]:
    lines = parse_procfile(resource("Procfile").read_text()).processes
    return {name: [*RANKDECK, *line.rpartition("rankdeck ")[2].split()] for name, line in lines.items()}


@click.command()
def up() -> None:
    """Run the worker, the aggregator and the API until Ctrl-C, and restart any that dies.

    Starts a local MySQL, Redis or Kafka if none is configured, restarts those too, and on exit stops the servers that
    it started.
    """
    settings = load_settings()
    raise_on_signal(lambda number: SystemExit(128 + number))
    servers = [name for name, address in settings.addresses.items() if not address]
    with Supervisor(Stack(settings.home), servers) as supervisor:
        if at_terminal():
            with suppress(StoreDown):  # the processes wait for MySQL, and then for a zone
                ask_zone_unless_linked(Stores(settings))
        sys.exit(supervisor.run(_commands()))
