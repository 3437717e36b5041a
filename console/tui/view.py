"""The base classes of the app, the views and the dialogs."""

from collections.abc import Awaitable, Callable
from functools import wraps
from typing import Any, cast

from textual.app import App
from textual.containers import Container
from textual.dom import DOMNode
from textual.screen import Screen
from textual.widget import Widget

from console.tui.remote import Poller, Remote
from console.tui.telemetry import Telemetry
from console.tui.widgets.keys import Hint, hints_of

READ_ONLY = "This token may only read. To change things, set RANKDECK_TOKEN to the operator token."
TYPING_DEBOUNCE = 0.25
CURSOR_DEBOUNCE = 0.06


class BaseApp(App[None]):
    """The application state that views and dialogs use."""

    label: str
    remote: Remote
    telemetry: Telemetry
    undo: Callable[[], Screen[None]] | None = None  # builds the dialog that undoes the last undoable change


class AppMixin(DOMNode):
    @property
    def base_app(self) -> BaseApp:
        return cast(BaseApp, self.app)

    @property
    def remote(self) -> Remote:
        return self.base_app.remote

    @property
    def telemetry(self) -> Telemetry:
        return self.base_app.telemetry

    def require_operator(self) -> bool:
        """Returns whether the token allows changes, and notifies the user if it does not."""
        if self.telemetry.read_only:
            self.app.clear_notifications()
            self.app.notify(READ_ONLY, title="Read-only", severity="warning", markup=False)
        return not self.telemetry.read_only

    async def action_undo(self) -> None:
        if self.base_app.undo:
            await self.app.push_screen(self.base_app.undo())
        else:
            self.app.notify("There is nothing to undo.")

    def changed(self) -> None:
        """Called after the operator makes a change, so that the screen can refresh before its next poll."""


def needs_operator(action: Callable[[Any], Awaitable[None]]) -> Callable[[Any], Awaitable[None]]:
    """Guards an action. With a viewer token its key is struck out, and pressing it explains why."""

    @wraps(action)
    async def guarded(part: AppMixin) -> None:
        if part.require_operator():
            await action(part)

    vars(guarded)["needs_operator"] = True
    return guarded


class View(Container, AppMixin):
    """A tab of the console. It polls only while it is visible."""

    ABOUT = ""
    pollers: tuple[Poller, ...] = ()

    @property
    def first_focus(self) -> Widget:
        return self.query("Table").exclude("Listing").first()

    def hints(self) -> list[Hint]:
        return hints_of(self, self.telemetry.read_only)

    def activate(self) -> None:
        self.status_changed()
        for poller in self.pollers:
            poller.start()

    def deactivate(self) -> None:
        for poller in self.pollers:
            poller.stop()

    def status_changed(self) -> None:
        """Redraws the widgets that show telemetry."""
