"""The main screen: the header, the current view and the keys."""

from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, cast

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import Input

from console.tui import chrome
from console.tui.dialogs.help import Help
from console.tui.remote import Json, Poller
from console.tui.view import AppMixin, View
from console.tui.widgets.canvas import Canvas, Prose
from console.tui.widgets.keys import Hint, KeyBar, hints_of, key
from rankdeck.errors import RankdeckError

if TYPE_CHECKING:
    from console.tui.views.boards.view import BoardsView

TITLES = {
    "boards": "Boards",
    "pipeline": "Pipeline",
    "dedupe": "Dedupe",
    "drift": "Drift",
    "dead_letters": "Dead letters",
    "formulas": "Formulas",
    "jobs": "Jobs",
    "shelves": "Shelves",
    "report": "Report",
}
OPERATIONS_VIEWS = ("pipeline", "dedupe", "drift", "dead_letters", "jobs")  # the others have a package each


class Frame(Screen[None], AppMixin):
    AUTO_FOCUS = ""
    BINDINGS = [
        *(key(str(number), f"view('{name}')") for number, name in enumerate(TITLES, 1)),
        Binding("slash", "find", show=False),  # without priority, so that a view's own comes first
        Binding("u,U", "undo", show=False),
        key("exclamation_mark", "suspects"),
        key("question_mark", "help", "Help"),
        key("q", "app.quit", "Quit"),
        key("t", "app.toggle_dark"),
        key("colon", "app.command_palette"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.current = ""
        self.views: dict[str, View] = {}
        self._last_focused: dict[str, Widget | None] = {}
        self._status = Poller(self, self._poll_status, self._status_failed)

    @property
    def view(self) -> View:
        return self.views[self.current]

    def compose(self) -> ComposeResult:
        telemetry = self.telemetry
        self._alert = Prose(id="alarm")
        self._bars = (
            Canvas(lambda width, _: [chrome.header(telemetry, self.base_app.label, width)], id="header"),
            Canvas(lambda width, _: [chrome.tabs(telemetry, TITLES, self.current, width)], id="tabs"),
            Canvas(lambda width, _: [chrome.status_line(telemetry, width)], id="pulse"),
        )
        self._warning = Canvas(lambda width, _: [chrome.warning(telemetry, width)], id="warning")
        self._keys = KeyBar(self._hints)
        yield from (*self._bars[:2], self._alert, self._warning, Container(id="views"), self._bars[2], self._keys)

    def _hints(self) -> list[Hint]:
        own = self.view.hints() if self.current else []
        if self.base_app.undo and not isinstance(self.focused, Input):
            taken = any(binding.key == "u" for binding in Binding.make_bindings(self.view.BINDINGS))
            own.insert(min(len(own), 2), Hint("U" if taken else "u", "Undo"))
        return own + hints_of(self, self.telemetry.read_only)

    async def on_mount(self) -> None:
        self._status.start()
        self.set_interval(1, self._redraw_if_unreachable)
        await self.action_view("boards")

    async def _poll_status(self) -> None:
        role = self.telemetry.status.get("role")
        await self.telemetry.fetch_status()
        with suppress(RankdeckError):  # the next status shows the error, and the history is fetched again
            await self.telemetry.extend_history()
        if self.telemetry.status["role"] != role:
            self._keys.redraw()
        self._redraw()

    def _status_failed(self, error: RankdeckError) -> None:
        self.telemetry.failed(error)
        self._redraw()

    def _redraw_if_unreachable(self) -> None:
        """Redraws while the API is unreachable, since a hung request triggers no update."""
        if self.telemetry.state == "unreachable":
            self._redraw()

    def _redraw(self) -> None:
        alert = chrome.alert(self.telemetry)
        self._alert.set_text(*[alert] * bool(alert))
        warned = bool(self.telemetry.warnings) and not alert
        if warned != self._warning.display:
            self._warning.display = warned
        for bar in (*self._bars, self._warning):
            bar.redraw()
        if self.current:
            self.view.status_changed()

    async def action_view(self, name: str) -> None:
        if name == self.current:
            return
        if name not in self.views:
            # Imported on first use, so that the console starts quickly.
            path = f"operations.{name}" if name in OPERATIONS_VIEWS else f"{name}.view"
            module = import_module(f"console.tui.views.{path}")
            view = getattr(module, name.title().replace("_", "") + "View")()
            view.display = False
            await self.query_one("#views").mount(view)
            self.views[name] = view
        if self.current:
            self._last_focused[self.current] = self.focused
            self.view.deactivate()
            self.view.display = False
        self.current = name
        self.view.display = True
        self.set_focus(self._last_focused.get(name) or self.view.first_focus, False)
        self.view.activate()
        self._bars[1].redraw()
        self._keys.redraw()

    def changed(self) -> None:
        self.view.changed()
        self.view.activate()
        self._keys.redraw()

    async def action_find(self) -> None:
        await self.action_view("boards")
        await cast("BoardsView", self.view).action_find()

    async def show_product(self, match: Json) -> None:
        await self.action_view("boards")
        await cast("BoardsView", self.view).show_product(match)

    async def action_suspects(self) -> None:
        await self.app.push_screen(import_module("console.tui.views.boards.suspects").SuspectsDialog())

    async def action_help(self) -> None:
        await self.app.push_screen(Help(TITLES[self.current], self.view))
