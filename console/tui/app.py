"""The console: one screen with nine views, and dialogs on top."""

from collections.abc import Iterable
from functools import partial
from importlib import import_module

from textual.app import SystemCommand
from textual.binding import Binding
from textual.screen import Screen

from console.client import Client
from console.tui.frame import TITLES, Frame
from console.tui.remote import Remote
from console.tui.telemetry import Telemetry
from console.tui.theme import DARK, LIGHT
from console.tui.view import BaseApp
from console.tui.widgets.canvas import Canvas


class Console(BaseApp):
    TITLE = "rankdeck"
    CSS_PATH = "console.tcss"
    BINDINGS = [Binding("ctrl+c", "quit", show=False, priority=True)]
    COMMANDS = BaseApp.COMMANDS | {lambda: import_module("console.tui.palette").Products}
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (120, "-wide")]
    VERTICAL_BREAKPOINTS = [(0, "-short"), (32, "-tall")]

    def __init__(self, client: Client, label: str = "", light: bool = False) -> None:
        super().__init__()
        self.label = label
        self.remote = Remote(client)
        self.telemetry = Telemetry(self.remote)
        self.animation_level = "none"
        self.register_theme(DARK)
        self.register_theme(LIGHT)
        self.theme = (LIGHT if light else DARK).name

    def get_default_screen(self) -> Screen:
        self.frame = Frame()
        return self.frame

    def action_toggle_dark(self) -> None:
        self.theme = (LIGHT if self.current_theme.dark else DARK).name
        for screen in self.screen_stack:
            screen.query(Canvas).refresh()

    def get_system_commands(self, screen: Screen) -> Iterable[SystemCommand]:
        if screen is self.frame:
            view = self.frame.view
            for binding in Binding.make_bindings(view.BINDINGS):
                if binding.tooltip:
                    run = partial(self.run_action, binding.action, view)
                    yield SystemCommand(binding.tooltip, f"Key: {self.get_key_display(binding)}", run)
            for number, (name, title) in enumerate(TITLES.items(), 1):
                yield SystemCommand(f"Go to {title}", f"Key: {number}", partial(self.frame.action_view, name))
            yield SystemCommand("Suspects and blocked users", "Key: !", self.frame.action_suspects)
            if self.undo:
                yield SystemCommand("Undo the last change", "Key: U", self.frame.action_undo)
            yield SystemCommand("Help", "Key: ?", self.frame.action_help)
        yield SystemCommand("Switch between light and dark", "Key: t", self.action_toggle_dark)
        yield SystemCommand("Quit", "Key: q", self.action_quit)
