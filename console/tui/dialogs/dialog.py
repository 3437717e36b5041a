"""The base dialog and its text field."""

from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Input

from console.tui.view import AppMixin
from console.tui.widgets.canvas import caption
from console.tui.widgets.keys import Hint, KeyBar, key


class Field(Input):
    def __init__(self, value: str = "", placeholder: str = "", id: str | None = None) -> None:
        super().__init__(value, placeholder, id=id, compact=True, max_length=1000)
        self.cursor_blink = False

    def on_key(self, event: events.Key) -> None:
        # As a binding, it would run after later characters when keys arrive in a burst over a slow link.
        if event.key == "backspace":
            event.stop()
            self.action_delete_left()


def cycle_focus(fields: list[Field], step: int) -> None:
    """Moves the focus by `step` fields, wrapping around."""
    screen = fields[0].screen
    at = next(n for n, field in enumerate(fields) if field is screen.focused)
    screen.set_focus(fields[(at + step) % len(fields)])


class Dialog(ModalScreen[None], AppMixin):
    BINDINGS = [key("escape", "close"), key("q", "app.quit")]

    def __init__(self, title: str) -> None:
        super().__init__()
        self.box, self.keys = Vertical(classes="box"), KeyBar(self.hints)
        caption(self.box, title)

    def compose(self) -> ComposeResult:
        with self.box:
            yield from self.contents()
            yield self.keys

    def contents(self) -> ComposeResult:
        raise NotImplementedError

    def hints(self) -> list[Hint]:
        return [Hint("escape", "Close")]

    def on_mount(self) -> None:
        self.set_focus(next(iter(self.focus_chain), None))

    def replace_with(self, successor: "Dialog") -> None:
        if self.is_active:
            self.app.switch_screen(successor)

    def action_close(self) -> None:
        if self.is_active:
            self.app.pop_screen()
