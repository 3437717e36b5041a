"""The base command class, its API client and the confirmation prompt."""

from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

import click

from console.client import Client, Reply, with_retries
from console.equivalents import ENCODED_OPTION
from console.formatting.text import printable
from rankdeck.errors import RankdeckError
from rankdeck.runtime.lifecycle import at_terminal
from rankdeck.settings import load_settings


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
    return with_retries(lambda: api().get(path, **query))


def given(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None and value is not False}


def should_ask(yes: bool) -> bool:
    """Returns whether to ask for confirmation: only at a terminal, and not with --yes."""
    return not yes and at_terminal()


def confirm(question: str) -> None:
    if not click.confirm(printable(question), err=True):
        raise RankdeckError("nothing was changed")
