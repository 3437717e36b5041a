"""`rankdeck up`: runs the Procfile's processes, and local servers for any store that is not configured."""

import os
import shlex
import signal
import sys
from contextlib import suppress

import click
from honcho.environ import parse_procfile
from honcho.manager import Manager
from honcho.printer import Printer

from rankdeck.errors import StoreDown
from rankdeck.first_run import require_zone
from rankdeck.resources import resource
from rankdeck.runtime.lifecycle import RANKDECK, at_terminal, silence_output
from rankdeck.settings import load_settings
from rankdeck.stack import Stack
from rankdeck.stores import Stores


def _manager() -> Manager:
    manager = Manager(Printer(sys.stdout, colour=sys.stdout.isatty()))
    this_rankdeck = shlex.join(RANKDECK)
    for name, command in parse_procfile(resource("Procfile").read_text()).processes.items():
        arguments = command.rpartition("rankdeck ")[2]
        manager.add_process(name, f"exec {this_rankdeck} {arguments}", env=os.environ | {"PYTHONUNBUFFERED": "1"})
    return manager


def _hang_up(*_: object) -> None:
    silence_output()
    signal.raise_signal(signal.SIGTERM)


@click.command()
def up() -> None:
    """Run the worker, the aggregator and the API until Ctrl-C.

    Starts a local MySQL, Redis or Kafka if none is configured, and on exit stops the servers that it started.
    """
    settings = load_settings()
    stack, manager = Stack(settings.home), _manager()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # until honcho takes over, it acts as Ctrl-C
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # so does closing the terminal, except under nohup
        signal.signal(signal.SIGHUP, _hang_up)
    started = stack.up(name for name, address in settings.addresses.items() if not address)
    try:
        if at_terminal():
            with suppress(StoreDown):  # the processes wait for MySQL, and then for a zone
                require_zone(Stores(settings))
        manager.loop()
    finally:
        stack.down(started)
    sys.exit(manager.returncode)
