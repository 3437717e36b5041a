"""The options, API client and confirmation prompt that the commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import click

from console.client import Client, Reply, patiently
from console.export import STANDARD_OUTPUT
from console.formatting.equivalents import ENCODED_OPTION
from console.formatting.text import printable
from rankdeck.errors import RankdeckError
from rankdeck.rules.scoring.periods import PERIODS
from rankdeck.runtime.lifecycle import at_terminal
from rankdeck.settings import load_settings

Decorator = Callable[[Callable[..., Any]], Any]


def together(*options: Decorator) -> Decorator:
    def decorate(command: Callable[..., Any]) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, and nothing else, on standard output.")
yes_option = click.option("--yes", "-y", is_flag=True, help="Don't ask, even at a terminal.")
date_option = click.option("--date", metavar="DATE", help="Any day in the period, as 2026-04-15. Default: today.")
hour_option = click.option(
    "--hour", type=click.IntRange(0, 23), help="The hour, for hourly, 24h or trending. Default: the latest."
)
formula_option = click.option("--formula", metavar="NAME", help="Default: default.")
size_option = click.option("--size", type=click.IntRange(1, 100), default=20, show_default=True, help="Rows to show.")
paging_options = together(
    click.option("--page", type=click.IntRange(1), default=1, help="The page to show, starting at 1."), size_option
)
board_options = together(
    click.option("--period", type=click.Choice(PERIODS, case_sensitive=False), help="Default: daily."),
    date_option,
    hour_option,
    click.option("--from", metavar="DATE", help="With --to, in place of --period and --date: any range of days."),
    click.option("--to", metavar="DATE", help="The last day of the range, inclusive."),
    formula_option,
    click.option("--category", help="Only this category. `Home` includes `Home > Lamps`."),
    click.option("--brand", help="Only this brand's products."),
)


def csv_option(what: str) -> Decorator:
    path = click.Path(dir_okay=False, allow_dash=True, path_type=Path)
    return click.option("--csv", "file", type=path, help=f"Write {what} to this CSV file; `-` is standard output.")


def check_one_output(file: Path | None, as_json: bool) -> None:
    if file == STANDARD_OUTPUT and as_json:
        raise click.UsageError("--csv - and --json would both write to standard output.")


class Command(click.Command):
    """A command that rejects arguments that are not UTF-8, and escapes control characters in its error messages."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        about = "Percent-decode the arguments, so that %E2%80%8B is a zero-width space."
        self.params.append(click.Option([ENCODED_OPTION, "encoded"], is_flag=True, expose_value=False, help=about))

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if ENCODED_OPTION in args and self.make_parser(ctx).parse_args(list(args))[0].get("encoded") is True:
            args = [unquote(argument, errors="surrogateescape") for argument in args]
        for argument in args:
            if argument != argument.encode(errors="replace").decode():
                raise RankdeckError(f"{printable(argument)} is not UTF-8 text")
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except RankdeckError as error:
            raise RankdeckError(printable(error)) from None
        except (KeyboardInterrupt, click.Abort):  # click would exit 1, which here means drift or failure
            raise RankdeckError("interrupted") from None


class Group(click.Group):
    command_class = Command


def command(name: str | None = None) -> Callable[[Callable[..., Any]], Command]:
    return click.command(name, cls=Command)


def api() -> Client:
    """Returns the current command's API client, creating it on first use."""
    context = click.get_current_context()
    if "client" not in context.meta:
        context.meta["client"] = Client.of(load_settings())
        context.call_on_close(context.meta["client"].close)
    return context.meta["client"]


def read(path: str, **query: Any) -> Reply:
    return patiently(lambda: api().get(path, **query))


def given(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None and value is not False}


def should_ask(yes: bool) -> bool:
    """Returns whether to ask for confirmation: only at a terminal, and not with --yes."""
    return not yes and at_terminal()


def confirm(question: str) -> None:
    if not click.confirm(printable(question), err=True):
        raise RankdeckError("nothing was changed")
