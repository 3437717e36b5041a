"""A dialog for choosing from a list that is filtered by typing."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from textual import on
from textual.app import ComposeResult

from console.tui.dialogs.dialog import Dialog, Field
from console.tui.remote import Json, Poller
from console.tui.view import TYPING_DEBOUNCE
from console.tui.widgets.keys import Hint, key
from console.tui.widgets.table import Column, Table

Search = Callable[[str], Awaitable[Sequence[Json]]]


def search_choices(load: Callable[[], Awaitable[list[Json]]]) -> Search:
    """Returns a search function that loads the choices once and filters them by name."""
    choices: list[Json] = []

    async def search(words: str) -> list[Json]:
        choices[:] = choices or await load()
        return [choice for choice in choices if words.casefold() in choice["name"].casefold()]

    return search


class Choices(Table):
    """The list of choices. It is controlled from the text field, which keeps the focus."""

    active = True

    def allow_focus(self) -> bool:
        return False


class Picker(Dialog):
    BINDINGS = [
        key("up", "move(-1)"),
        key("down", "move(1)"),
        key("pageup", "move(-10)"),
        key("pagedown", "move(10)"),
    ]

    def __init__(
        self,
        title: str,
        columns: Sequence[Column],
        search: Search,
        pick: Callable[[Json], Any],
        prompt: str = "Type to narrow the list",
        empty: str = "Nothing matches.",
        verb: str = "Choose",
    ) -> None:
        super().__init__(title)
        self.search, self.pick, self.nothing, self.verb = search, pick, empty, verb
        self.field, self.choices = Field(placeholder=prompt), Choices("", columns, id)
        self.poller = Poller(self, self._search, self.choices.failed, seconds=3600)
        self._searched_text: str | None = None
        self.enter_pending = False  # Enter was pressed before the results arrived

    def contents(self) -> ComposeResult:
        yield from (self.field, self.choices)

    def hints(self) -> list[Hint]:
        return [Hint("enter", self.verb), Hint("down", "Move", "↑ ↓"), Hint("escape", "Cancel")]

    def on_mount(self) -> None:
        self.poller.start()

    def on_input_changed(self) -> None:
        self.poller.start(TYPING_DEBOUNCE / 2)

    async def _search(self) -> None:
        words = self.field.value
        found = await self.search(words.strip())
        self._searched_text, self.choices.cursor, self.choices.selected = words, 0, None
        self.choices.show(found, self.nothing)
        if self.enter_pending:
            self.on_input_submitted()

    def action_move(self, lines: int) -> None:
        self.choices.action_move(lines)

    def on_input_submitted(self) -> None:
        """Chooses the selected row, first waiting for pending results so that it is not a match for earlier text."""
        self.enter_pending = self._searched_text != self.field.value
        if not self.enter_pending:
            self.choices.action_choose()

    @on(Table.Chosen)
    def _chosen(self, event: Table.Chosen) -> None:
        if self.is_active:
            self.action_close()
            self.app.call_later(self.pick, event.row)
