"""The `rankdeck` command. It loads only the module that the chosen command needs."""

import signal
import sys
from importlib import import_module

import click

from rankdeck.errors import RankdeckError
from rankdeck.runtime.printable import printable

# By heading and name: (module:attribute, summary). The summaries are here so that --help imports nothing.
COMMANDS = {
    "Start": {
        "demo": ("rankdeck.demo.cli:demo", "Watch a generated shop's rankings move."),
        "up": ("rankdeck.service.up:up", "Run the worker, the aggregator and the API, and keep them up."),
        "service": ("rankdeck.service.systemd:service", "Print a systemd unit for this installation."),
        "stack": ("rankdeck.stack.cli:stack", "Start, stop or list the local MySQL, Redis and Kafka."),
        "migrate": ("workers.cli:migrate", "Create or upgrade the database and topics."),
        "shop": ("console.commands.merchandising.shop:shop", "Show or set the shop's time zone, currency and rates."),
        "user": ("rankdeck.user_cli:user", "Add, list or remove the admin's accounts."),
        "token": ("console.commands.operations.tokens:token", "Create, list or revoke personal tokens."),
        "connect": (
            "console.commands.merchandising.connections:connect",
            "Show or set up the webhooks and the storefront script.",
        ),
        "receiver": ("console.commands.operations.receivers:receiver", "Choose where notifications are sent."),
        "notify": ("rankdeck.notifications.cli:notify", "Send a test notification."),
        "doctor": ("rankdeck.doctor.cli:doctor", "Check the settings and servers, changing nothing."),
        "source": ("workers.source_cli:source", "List, show or test the mappings for platforms' messages."),
    },
    "Run": {
        "worker": ("workers.cli:worker", "Count Kafka's events into the ledger."),
        "aggregator": ("workers.cli:aggregator", "Keep the boards live and run the jobs."),
        "api": ("admin.cli:api", "Serve the HTTP API."),
        "import": ("workers.importing.cli:import_", "Load events or products from files."),
    },
    "Inspect": {
        "console": ("console.cli:console", "Open the operator's console."),
        "top": ("console.commands.rankings.boards:top", "Show a board, or export it as CSV."),
        "find": ("console.commands.merchandising.products:find", "Find products by id, name or brand."),
        "explain": ("console.commands.rankings.boards:explain", "Show the parts of a product's score."),
        "history": ("console.commands.rankings.boards:history", "Show a product's counts, hour by hour."),
        "report": ("console.commands.rankings.reports:report", "Compare a week's sales with those of the week before."),
        "together": ("console.commands.merchandising.together:together", "List what is bought with a product."),
        "segments": ("console.commands.rankings.boards:segments", "List the categories and brands."),
        "countries": ("console.commands.rankings.boards:countries", "List the countries that have counts."),
        "status": ("console.commands.operations.status:status", "Show counters, lag, stores and processes."),
        "suspects": ("console.commands.operations.users:suspects", "List today's signs of manipulation."),
        "blocks": ("console.commands.operations.users:blocks", "List the blocked users."),
        "jobs": ("console.commands.operations.jobs:jobs", "List the jobs, or show one."),
        "event": ("console.commands.operations.records:event", "Look up an event by id."),
        "imports": ("console.commands.operations.records:imports", "List the imports of events."),
        "audit": ("console.commands.operations.records:audit", "List who changed what."),
    },
    "Operate": {
        "product": (
            "console.commands.merchandising.products:product_group",
            "Show or change a product, its parent and categories.",
        ),
        "feed": ("console.commands.merchandising.feed:feed", "Set, show or run the catalogue feed."),
        "hide": ("console.commands.merchandising.products:hide", "Keep products off every board."),
        "unhide": ("console.commands.merchandising.products:unhide", "Show hidden products again."),
        "formula": ("console.commands.rankings.formulas:formula", "List, try and change the weights."),
        "backtest": (
            "console.commands.rankings.backtest:backtest",
            "See which weights would have predicted sales best.",
        ),
        "shelf": ("console.commands.merchandising.shelves:shelf", "List, try and change the shelves."),
        "rebuild": ("console.commands.operations.jobs:rebuild", "Recompute boards from the ledger."),
        "carry-over": ("console.commands.operations.jobs:carry_over", "Prepare a day's board, or set its rate."),
        "aggregate": ("console.commands.operations.jobs:aggregate", "Rewrite the weekly and monthly mv_ tables."),
        "drift": ("console.commands.operations.jobs:drift", "Compare Redis with the ledger, and repair it."),
        "void": ("console.commands.operations.jobs:void", "Remove bad events from the counts."),
        "restore": ("console.commands.operations.jobs:restore", "Undo a void."),
        "block": ("console.commands.operations.users:block", "Ignore a user's events, and void their earlier ones."),
        "unblock": ("console.commands.operations.users:unblock", "Count a user's events again."),
        "forget": ("console.commands.operations.users:forget", "Erase a user's id, keeping the counts."),
        "dead-letters": (
            "console.commands.operations.dead_letters:dead_letters",
            "List, replay or discard rejected messages.",
        ),
    },
    "Recover": {
        "backup": ("rankdeck.backup.cli:backup", "Back up the ledger to a file, without downtime."),
        "load-backup": ("rankdeck.backup.cli:load_backup", "Replace the ledger with a backup."),
        "reset": ("rankdeck.backup.cli:reset", "Empty the ledger, or only its counts, to start again."),
    },
}
SERVICES = ("worker", "aggregator", "api")
TARGETS = {name: target for section in COMMANDS.values() for name, (target, _) in section.items()}


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(TARGETS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in TARGETS:
            return None
        if cmd_name in SERVICES:  # exit cleanly until the service installs its own handler
            signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        module, attribute = TARGETS[cmd_name].split(":")
        return getattr(import_module(module), attribute)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, section in COMMANDS.items():
            with formatter.section(heading):
                formatter.write_dl([(name, summary) for name, (_, summary) in section.items()])


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="rankdeck")
def rankdeck() -> None:
    """Exact, live product rankings from a shop's Kafka events."""


def main() -> None:
    try:
        rankdeck(prog_name="rankdeck")
    except RankdeckError as error:
        click.echo("\n".join(map(printable, f"rankdeck: {error}".split("\n"))), err=True)
        sys.exit(2)


if __name__ == "__main__":
    main()
