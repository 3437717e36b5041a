"""`rankdeck demo`."""

import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import click

from rankdeck.demo.running import EMAIL, PERIODS, Demo, running_demo
from rankdeck.runtime.lifecycle import RANKDECK, ignore_stop_signals, raise_on_signal

LABEL = "generated shop"
CLIENT_STOP_SECONDS = 3


def _run_client(running: Demo, *arguments: str) -> int:
    # The console saves exports in the working directory, unless a `.env` there would give it the user's settings.
    folder = running.processes.folder if Path(".env").exists() else None
    with subprocess.Popen([*RANKDECK, *arguments], env=running.client_environment, cwd=folder) as client:
        try:
            return client.wait()
        finally:
            client.send_signal(signal.SIGINT)  # so that the console restores the terminal
            with suppress(subprocess.TimeoutExpired):
                client.wait(CLIENT_STOP_SECONDS)
            client.kill()


def _print_boards(running: Demo) -> int:
    click.echo("A generated shop: every name and figure is made up.")
    for period in PERIODS:
        click.echo()
        if status := _run_client(running, "top", "--period", period, "--size", "10"):
            return status
    click.echo("\nFor the admin and the storefront, run this at a terminal, or with --no-console.")
    return 0


def _print_addresses(running: Demo) -> None:
    click.echo(
        "\nA generated shop is running until Ctrl-C.\n\n"
        f"  Admin       {running.url}/admin\n"
        f"  Email       {EMAIL}\n"
        f"  Password    {running.password}\n\n"
        f"  Storefront  {running.storefront}\n"
        f"  API manual  {running.url}/docs\n"
    )


def _offer_console(running: Demo) -> int:
    _print_addresses(running)
    click.echo("Press Enter for the operator's console, where q ends the demo. ", nl=False)
    return _run_client(running, "console", "--label", LABEL) if sys.stdin.readline() else 0


def _serve(running: Demo) -> int:
    _print_addresses(running)
    click.echo(
        "In another terminal:\n\n"
        f"  export RANKDECK_API_URL={running.url} RANKDECK_TOKEN={running.token}\n"
        "  rankdeck console\n"
        "  rankdeck top                      # a bot has taken first place...\n"
        "  rankdeck suspects                 # ...is named...\n"
        "  rankdeck top --formula popular    # ...and gets nowhere where people count\n"
        "  rankdeck shelf show home\n"
        "  rankdeck top --period trending\n"
        "  rankdeck report --last-week\n"
    )
    while True:
        running.processes.check()
        time.sleep(1)


@click.command()
@click.option("--no-console", is_flag=True, help="Keep the shop running, and print its addresses, login and token.")
def demo(no_console: bool) -> None:
    """Watch a generated shop's rankings move, through the local Kafka, MySQL and Redis.

    It prints the admin's address and a login. It has a storefront, six weeks of history, live traffic, shelves, an
    experiment and a bot to catch. It starts from scratch each time, in its own database, topics and keys, and
    ignores all your settings but RANKDECK_HOME. Quitting stops what it started. Without a terminal it prints the three
    boards and exits.
    """
    raise_on_signal(KeyboardInterrupt)
    status = 0
    with suppress(KeyboardInterrupt), running_demo() as running:
        try:
            if no_console:
                status = _serve(running)
            elif sys.stdin.isatty() and sys.stdout.isatty():
                status = _offer_console(running)
            else:
                status = _print_boards(running)
        finally:
            ignore_stop_signals()
    sys.exit(status)
