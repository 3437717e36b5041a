"""The help dialog, which describes the current view and lists every key."""

from textual.app import ComposeResult
from textual.binding import Binding

from console.tui.dialogs.dialog import Dialog
from console.tui.view import READ_ONLY, View
from console.tui.widgets.keys import Hint, key, key_name
from console.tui.widgets.lines import Line, prose, span
from console.tui.widgets.scrolling import Pager

EVERYWHERE = {
    "1 to 9": "Go to a view",
    "↑ ↓ j k": "Move; also PgUp, PgDn, Home, End and the mouse",
    "Tab": "Go to the next panel",
    "Esc": "Back out of a dialog or a field",
    "u U": "Undo the last change; in views 6 and 7, only U",
    "!": "List the suspects, other warnings and blocked users",
    ": Ctrl+P": "Open the palette, which finds commands and products",
    "t": "Switch between light and dark",
    "q": "Quit",
}
STATES = {
    "LIVE": "The boards have everything that reached Kafka this long ago",
    "BEHIND": "That was over 5 s ago; view 2 shows where it is stuck",
    "UNREACHABLE": "The API does not answer; the last data stays until it does",
}


def _section(title: str, entries: dict[str, str]) -> list[Line]:
    rows = [[span(f"{name:>11}  ", "bold gold"), span(about)] for name, about in entries.items()]
    return [[], [span(title, "bold blue")], *rows]


class Help(Dialog):
    BINDINGS = [key("question_mark", "close")]

    def __init__(self, title: str, view: View) -> None:
        super().__init__(f"Help · {title}")
        self.view = view

    def contents(self) -> ComposeResult:
        bindings = Binding.make_bindings(self.view.BINDINGS)
        keys = {key_name(binding): binding.tooltip for binding in bindings if binding.tooltip}
        pager = Pager()
        pager.paragraphs = [
            prose(self.view.ABOUT),
            *([[], [span(READ_ONLY, "gold")]] if self.telemetry.read_only else []),
            *_section("In this view", keys),
            *_section("Everywhere", EVERYWHERE),
            *_section("The header", STATES),
        ]
        yield pager

    def hints(self) -> list[Hint]:
        return [Hint("pagedown", "Scroll", "↑ ↓"), Hint("escape", "Close")]
