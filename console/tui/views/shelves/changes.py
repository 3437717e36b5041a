"""Changes to a shelf. Each is previewed first, so that the confirmation can list the products added and removed."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from textual.app import ComposeResult

from console.client import is_transient, path_part
from console.equivalents import command, pin_command
from console.formatting import text
from console.formatting.shelf_rules import rule_differences
from console.tui.dialogs.confirm import Change, Confirm, Outcome, Report
from console.tui.dialogs.dialog import Dialog
from console.tui.remote import Json, Poller, Remote, error_message
from console.tui.views.common.board_table import product_key
from console.tui.views.shelves.editor import with_edits
from console.tui.widgets.canvas import Prose
from console.tui.widgets.keys import Hint
from console.tui.widgets.lines import Line, facts, span, verdict
from rankdeck.errors import RankdeckError

SHELVES = "/admin/v1/shelves"
MAX_NAMES = 4
MAX_LINES = 8
WIDTH = 70


def shelf_path(shelf: Json) -> str:
    return f"{SHELVES}/{path_part(shelf['name'])}"


def _saving(
    shelf: Json, rules: Json | None, title: str, description: str, line: str, saved: Callable[[], object] = lambda: None
) -> Change:
    """Returns the change that saves the rules, or deletes the shelf if `rules` is None. A new shelf has version 0.

    The API rejects the save if the shelf has changed since it was read, so no update is lost.
    """
    name = shelf["name"]

    async def apply(remote: Remote, _: Report) -> Outcome:
        condition = {"ifVersion": shelf["version"]} if rules else {}
        after = (await remote.call("PUT" if rules else "DELETE", shelf_path(shelf), rules, **condition)).data
        saved()
        undo = rollback(after if rules else after | {"version": 0}, shelf) if shelf["version"] else deletion(after)
        return Outcome(f"{name} is now at version {after['version']}" if rules else f"{name} is deleted", undo=undo)

    return Change(title, description, line, apply, destructive=not rules)


def deletion(shelf: Json) -> Change:
    description = f"Storefronts that ask for /api/v1/shelves/{shelf['name']} will get 404."
    return _saving(shelf, None, "Delete this shelf?", description, command("shelf", "delete", shelf["name"]))


def rollback(shelf: Json, earlier: Json) -> Change:
    name, version = shelf["name"], earlier["version"]
    description = f"Gives {name} the rules and pins of version {version} again."
    change = _saving(
        shelf, earlier["rules"], "Go back?", description, command("shelf", "set", name, "--version", version)
    )
    lines = facts(((rule, [span(how)]) for rule, how in rule_differences(shelf["rules"], earlier["rules"])), WIDTH)
    return replace(change, details=lines[:MAX_LINES] + [[span("…", "muted")]] * (len(lines) > MAX_LINES))


class Proposal(NamedTuple):
    shelf: Json
    rules: Json
    change: Change
    later: Json | None = None  # the rules at the time that a future pin starts


def editing(shelf: Json, words: list[str], saved: Callable[[], object]) -> Proposal:
    name, rules = shelf["name"], with_edits(shelf["rules"], words)
    if shelf["version"]:
        title, description = "Apply these rules?", f"Shoppers see {name} under these rules within 2 s."
    else:
        title, description = "Create this shelf?", f"Storefronts can then ask for /api/v1/shelves/{name}."
    return Proposal(
        shelf, rules, _saving(shelf, rules, title, description, command("shelf", "set", name, *words), saved)
    )


def excluded(shelf: Json) -> list[str]:
    return shelf["rules"]["except"].get("productId", [])


def excluding(shelf: Json, item: Json, leave_out: bool = True) -> Proposal:
    name, product = shelf["name"], product_key(item)
    ids = [each for each in excluded(shelf) if each != product] + [product] * leave_out
    words = [f"except.productId={each}" for each in ids or [""]]
    if leave_out:
        title, description = (
            "Exclude this product?",
            f"Keeps {text.product_name(item)} off {name}. It stays on the boards.",
        )
    else:
        title, description = (
            "Let this product back?",
            f"Lets {text.product_name(item)} compete for a slot of {name} again.",
        )
    rules = with_edits(shelf["rules"], words)
    return Proposal(shelf, rules, _saving(shelf, rules, title, description, command("shelf", "set", name, *words)))


def repinning(shelf: Json, item: Json, pin: Json | None, description: str) -> Proposal:
    """Proposes replacing the product's pins with `pin`, or removing them if it is None."""
    product = product_key(item)
    pins = [each for each in shelf["rules"]["pins"] if each["productId"] != product]
    rules = shelf["rules"] | {"pins": [*pins, {"productId": product, **pin}] if pin else pins}
    title = "Pin this product?" if pin else "Unpin this product?"
    return Proposal(shelf, rules, _saving(shelf, rules, title, description, pin_command(shelf["name"], product, pin)))


def _named(items: list[Json], style: str) -> Line:
    names = ", ".join(f"{text.product_name(item)} (slot {item['slot']})" for item in items[:MAX_NAMES])
    return [span(names, style), span(f" and {len(items) - MAX_NAMES} more" * (len(items) > MAX_NAMES), "muted")]


def slot_changes(before: list[Json], after: list[Json]) -> list[Line]:
    was, now = ({product_key(item): item for item in items} for items in (before, after))
    added, removed = (
        [item for key, item in one.items() if key not in other] for one, other in ((now, was), (was, now))
    )
    moved = [item for key, item in now.items() if key in was and item["slot"] != was[key]["slot"]]
    moved.sort(key=lambda item: item["reason"] != "pinned")
    groups = ("Comes in", added, "good"), ("Goes out", removed, "bad"), ("Moves", moved, "")
    lines = facts(((label, _named(items, style)) for label, items, style in groups if items), WIDTH)
    return lines or [[span("The same products keep the same slots.", "muted")]]


class PreviewDialog(Dialog):
    """Previews the rules, and then opens the confirmation dialog unless the API rejects them."""

    def __init__(self, proposal: Proposal) -> None:
        super().__init__("Preview")
        self.proposal, self.state = proposal, Prose([span("Working out the shelf. Nothing changes yet.", "muted")])
        self.poller = Poller(self, self._try, self._failed, seconds=3600)

    def contents(self) -> ComposeResult:
        yield self.state

    def hints(self) -> list[Hint]:
        return [Hint("escape", "Back")]

    def on_mount(self) -> None:
        self.poller.start()

    async def _items(self, rules: Json) -> list[Json]:
        return (await self.remote.call("POST", f"{SHELVES}/preview", rules)).data

    async def _try(self) -> None:
        shelf, rules, change, later = self.proposal
        after = await self._items(rules)
        before = await self._items(shelf["rules"]) if shelf["version"] else []
        when = [[span("When it starts, if the board stays as it is:", "muted")]] if later else []
        details = [*when, *slot_changes(before, await self._items(later) if later else after)]
        self.call_later(self.replace_with, Confirm(replace(change, details=details)))

    def _failed(self, error: RankdeckError) -> None:
        self.state.set_text(verdict(False, error_message(error) if is_transient(error) else str(error)))
        if not is_transient(error):
            self.poller.stop()
