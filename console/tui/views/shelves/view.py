"""The Shelves view, which shows each shelf as shoppers see it, beside its rules."""

from collections.abc import Callable
from functools import partial

import msgspec
from textual import on
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.widget import Widget
from textual.widgets import Input

from console.client import is_transient, path_part
from console.formatting import text
from console.formatting.shelf_rules import format_rules
from console.tui.dialogs.confirm import Confirm
from console.tui.dialogs.dialog import Dialog
from console.tui.dialogs.form import Form, Question, Step
from console.tui.dialogs.picker import Picker, search_choices
from console.tui.remote import Json, Poller, error_message
from console.tui.view import CURSOR_DEBOUNCE, TYPING_DEBOUNCE, View, needs_operator
from console.tui.views.common import board_pickers as pickers
from console.tui.views.common.board_table import product_key
from console.tui.views.common.product import ProductDialog
from console.tui.views.shelves.changes import SHELVES, PreviewDialog, deletion, editing, excluding, rollback, shelf_path
from console.tui.views.shelves.editor import RULES, ShelfEditor, with_edits
from console.tui.views.shelves.panels import ITEM_COLUMNS, SKIPPED_COLUMNS, Sidebar
from console.tui.views.shelves.pins import pin_form, pin_of, pin_times, unpinning
from console.tui.views.shelves.why import WHY_SECONDS, WhyDialog, ask_why
from console.tui.widgets.canvas import Canvas, caption
from console.tui.widgets.keys import Choice, Hint, choices_line, key
from console.tui.widgets.lines import Line, prose, span, spread, width_of, wrap
from console.tui.widgets.table import Column, Table, actor, plain
from rankdeck.errors import RankdeckError
from rankdeck.rules.shelves.definition import Shelf

NO_SHELF = "There is no shelf yet. `n` makes one: a board with filters, pins and fill, ready for a page."
EMPTY = "No product fits. `w` tells what keeps one out."
MAX_LISTED = 100
LIST_SECONDS = 2
FILTERS = {"g": "category", "b": "brand"}


class ShelvesView(View):
    ABOUT = (
        "A shelf is a board with filters, pins and fill, which storefronts read at /api/v1/shelves/NAME. "
        "Each slot is `pinned`, earned by a rank such as `#3`, or taken from a `fill` board. "
        "Typing in a rule only previews it: nothing changes until you apply and confirm."
    )
    BINDINGS = [
        key("e", "edit", "Edit rules", "Edit the shelf's rules, with a preview"),
        key("p", "pin", "Pin", "Pin this product, or change its pin"),
        key("x", "exclude", "Exclude", "Exclude this product, or unpin it"),
        key("w", "why", "Why not…", "Ask why a product is missing"),
        key("slash", "why"),
        key("P", "pin_other", "Pin another", "Find a product and pin it"),
        key("left_square_bracket", "neighbour(-1)", "Shelf", shown_as="[ ]"),
        key("right_square_bracket", "neighbour(1)", "", "Go to the next shelf", "[ ]"),
        key("n", "create", "New", "Make a new shelf"),
        key("v", "earlier", "Versions", "Go back to an earlier version"),
        key("D", "delete", "Delete", "Delete this shelf"),
        key("enter", "proceed", "", "Show the product's details; from a rule, apply"),
        key("g", "segment('category')", "", "See it as on a category's page"),
        key("b", "segment('brand')", "", "See it as on a brand's page"),
        key("escape", "back", "", "Drop what was typed; or see the whole shelf again"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.filters: Json = {}
        self.draft: Json | None = None  # the shelf being edited, as it was when editing began
        self._pending_selection = ""  # selected once it is listed
        self._reasons: Line = []

    def compose(self) -> ComposeResult:
        self.side = Sidebar()
        self.shelves, self.pins = self.side.shelves, self.side.pins
        self.items = Table("As shoppers see it", ITEM_COLUMNS, product_key, id="items")
        self.skipped = Table("Skipped", SKIPPED_COLUMNS, product_key, id="passed")
        self.editor = ShelfEditor()
        self.note = Canvas(lambda width, _: wrap(self._note(), width), "Why", id="why")
        self.bar = Canvas(lambda width, _: [self._choices(width)], id="choices")
        self.items_poller = Poller(self, self._load_items, self._items_failed)
        self.reason_poller = Poller(
            self, self._explain, lambda error: self._show_reason(error_message(error), "muted"), WHY_SECONDS
        )
        self.skipped_poller = Poller(self, self._load_skipped, self.skipped.failed, LIST_SECONDS)
        self.pollers = (
            Poller(self, self._load, self._list_failed, LIST_SECONDS),
            self.items_poller,
            self.reason_poller,
            self.skipped_poller,
        )
        yield from (self.bar, Horizontal(self.side, self.editor, Vertical(self.items, self.skipped, self.note)))

    @property
    def first_focus(self) -> Widget:
        return self.items

    @property
    def shelf(self) -> Json | None:
        """Returns the selected shelf. During an edit it is the latest version, to which the edits apply."""
        if not self.draft:
            return self.shelves.selected
        return self.shelves.rows.get(self.shelves.index_of(self.draft), self.draft)  # type: ignore[arg-type]

    @property
    def product(self) -> Json | None:
        return next((each for each in (self.pins, self.skipped) if each is self.screen.focused), self.items).selected

    @property
    def board(self) -> Json:
        return {name: self.shelf["rules"][name] for name in ("period", "formula")} if self.shelf else {}

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return not self.draft or action in ("proceed", "back", "segment", "edit")

    def hints(self) -> list[Hint]:
        if self.draft:
            apply = Hint("enter", "Apply", locked=self.telemetry.read_only)
            return [apply, Hint("down", "Next rule", "↑ ↓"), Hint("escape", "Drop the changes")]
        if not self.shelf:
            return [hint for hint in super().hints() if hint.key == "n"]
        is_pinned = self.product and pin_of(self.shelf, self.product)
        return [hint._replace(label="Unpin") if is_pinned and hint.key == "x" else hint for hint in super().hints()]

    def _choices(self, width: int) -> Line:
        choices = [Choice(k, kind.capitalize(), self.filters.get(kind), "all") for k, kind in FILTERS.items()]
        line = choices_line(choices, width)
        address = [span(f"/api/v1/shelves/{self.shelf['name']}", "muted")] if self.shelf else []
        return spread(line, address, width) if width_of(line + address) < width else line

    def _note(self) -> Line:
        if self.draft:
            return prose(RULES[rule].about) if (rule := self.editor.focused_rule) else []
        if self.screen.focused is self.pins and (pin := self.pins.selected):
            return [span(f"It has slot {pin['slot']} {pin_times(pin)}.")]
        return self._reasons

    def _show_reason(self, words: str, style: str = "") -> None:
        self._reasons = [span(words, style)]
        self._describe()

    def _describe(self) -> None:
        about = text.product_name(self.product) if self.product else "Why"
        caption(self.note, (self.editor.focused_rule or "Rule") if self.draft else about)
        self.note.redraw()
        self.refresh_bindings()

    def on_descendant_focus(self) -> None:
        self._refresh_explanation()

    async def _load(self) -> None:
        self.shelves.show((await self.remote.get(SHELVES)).data, "None yet.")
        if (place := self.shelves.index_of({"name": self._pending_selection})) is not None:
            self._pending_selection = ""
            self.shelves.action_move(place - self.shelves.cursor)
        if not self.shelf:
            self.items.clear(NO_SHELF)
            caption(self.items, "As shoppers see it", "")
        self.side.describe()
        self._describe()
        await self.side.load_pin_names()

    def _list_failed(self, error: RankdeckError) -> None:
        self.shelves.failed(error)
        if not self.shelf:
            self.items.failed(error)

    async def _load_items(self) -> None:
        if not (shelf := self.shelf):
            return
        live = f"/api/v1/shelves/{path_part(shelf['name'])}"
        items, meta = await self.remote.get(live, **self.filters) if shelf["version"] else ([], {})
        if self.draft:
            await self._preview(shelf, set(map(product_key, items)))
            return
        is_first = not self.items.total
        self.items.show(items, EMPTY)
        if is_first and items:
            self.skipped_poller.start()
        filled = f"{len(items)} of {shelf['rules']['size']} slots"
        caption(self.items, f"{shelf['name']} · as shoppers see it", "stale · " * meta["stale"] + filled)

    async def _load_skipped(self) -> None:
        """Loads the products that were skipped although they rank above the last product on the shelf."""
        if self.skipped.display and (shown := list(self.items.rows.values())):
            lowest = max((item["rank"] or 0 for item in shown if item["reason"] == "ranked"), default=0)
            size = min(lowest or MAX_LISTED, MAX_LISTED)
            leaders = (await self.remote.get("/api/v1/rankings", size=size, **self.board, **self.filters)).data
            placed = set(map(product_key, shown))
            skipped = [item for item in leaders if product_key(item) not in placed]
            self.skipped.show(skipped, "None: the shelf has the top of its board.")

    async def _preview(self, shelf: Json, shown_now: set[str]) -> None:
        caption(self.items, f"{shelf['name']} · preview")
        try:
            rules = with_edits(shelf["rules"], self.editor.words())
        except ValueError as error:
            self.items.show_error(str(error))
            return
        items = (await self.remote.call("POST", f"{SHELVES}/preview", rules, **self.filters)).data
        rows = [item | {"comes": shelf["version"] and product_key(item) not in shown_now} for item in items]
        self.items.show(rows, "No product would fit.")
        going = len(shown_now - set(map(product_key, items)))
        caption(self.items, subtitle=f"{text.count(len(items), 'product')}, {going} out · not applied")

    def _items_failed(self, error: RankdeckError) -> None:
        if self.draft:
            self.items.show_error(error_message(error) if is_transient(error) else str(error))
        else:
            self.items.failed(error)
        caption(self.items, subtitle="" if self.draft else "not updating")

    async def _explain(self) -> None:
        if self.shelf and self.product and not self.draft:
            self._show_reason((await ask_why(self.remote, self.shelf, self.product, self.filters))["reason"])

    def _refresh_explanation(self) -> None:
        self._show_reason("")
        if self.display:
            self.reason_poller.start(TYPING_DEBOUNCE / 2)

    def _reload(self) -> None:
        self.items.clear("Loading…" if self.shelf else NO_SHELF)
        self.skipped.clear("")
        self.side.describe()
        self._describe()
        self.bar.redraw()
        if self.display:
            self.items_poller.start(CURSOR_DEBOUNCE)

    @on(Table.Moved)
    def _moved(self, event: Table.Moved) -> None:
        if event.table is self.shelves and not self.draft:
            self._reload()
        elif event.table.selected is self.product:
            self._refresh_explanation()

    @on(Input.Changed)
    def _typed(self) -> None:
        if self.draft and self.display:
            self.items_poller.start(TYPING_DEBOUNCE)

    def _set_draft(self, shelf: Json | None) -> None:
        self.draft = shelf
        self.set_class(bool(shelf), "-editing")
        self.items_poller.seconds = WHY_SECONDS if shelf else 1
        if shelf:
            self.editor.open(shelf["name"], shelf["rules"])
        self.screen.set_focus(self.editor.fields["size"] if shelf else self.items)
        self._reload()

    def action_edit(self) -> None:
        if self.draft:
            self.screen.set_focus(self.editor.fields["size"])
        elif self.shelf:
            self._set_draft(self.shelf)

    def action_back(self) -> None:
        if self.draft:
            self._set_draft(None)
        elif self.filters:
            self.filters = {}
            self._reload()

    def action_neighbour(self, step: int) -> None:
        self.shelves.action_move(step)

    @on(Table.Chosen)
    async def action_proceed(self) -> None:
        focused = self.screen.focused or self
        if self.draft:
            focused.call_later(self.call_later, self.action_apply)  # after the field's pending keystrokes
        elif focused is self.shelves:
            self.screen.set_focus(self.items)
        elif self.product:
            await self.app.push_screen(ProductDialog(self.product | {"score": None}, self.board))

    @needs_operator
    async def action_apply(self) -> None:
        if not (self.draft and (shelf := self.shelf)):
            return
        try:
            proposal = editing(shelf, words := self.editor.words(), partial(self._saved, shelf["name"]))
        except ValueError as error:
            self.notify(str(error), severity="error", markup=False)
            return
        if words or not shelf["version"]:
            await self.app.push_screen(PreviewDialog(proposal))
        else:
            self.notify("These are the current rules. Change one first.")

    def _saved(self, name: str) -> None:
        self._pending_selection = name
        if self.draft and self.draft["name"] == name:
            self._set_draft(None)

    @needs_operator
    async def action_create(self) -> None:
        async def begin(name: str) -> None:
            self._set_draft({"name": name, "version": 0, "rules": msgspec.json.decode(msgspec.json.encode(Shelf()))})

        def read(answers: dict[str, str]) -> Step:
            return partial(begin, pickers.read_name(answers["name"], "shelf", self.shelves.rows.values()))

        about = "Storefronts ask for it by this name. Its rules come next."
        await self.app.push_screen(Form("New shelf", about, [Question("name", "Name", example="home")], read))

    @needs_operator
    async def action_delete(self) -> None:
        if self.shelf:
            await self.app.push_screen(Confirm(deletion(self.shelf)))

    async def action_earlier(self) -> None:
        if not (shelf := self.shelf):
            return

        async def load() -> list[Json]:
            versions = (await self.remote.get(f"{shelf_path(shelf)}/versions", size=MAX_LISTED)).data
            return [
                row | {"name": f"v{row['version']} {format_rules(row['rules'])}"}
                for row in versions[1:]
                if row["rules"]
            ]

        def pick(version: Json) -> None:
            if self.require_operator():
                self.app.push_screen(Confirm(rollback(shelf, version)))

        when = Column("", lambda row: [span(self.telemetry.clock(row["changedAt"]), "muted")])
        columns = when, Column("", actor("changedBy"), share=1), Column("", plain("name"), share=5)
        title, none = f"Earlier versions of {shelf['name']}", "It has no such earlier version."
        await self.app.push_screen(Picker(title, columns, search_choices(load), pick, empty=none))

    @needs_operator
    async def action_pin(self) -> None:
        if self.shelf and self.product:
            await self.app.push_screen(pin_form(self.base_app, self.shelf, self.product))
        else:
            await self.action_pin_other()

    @needs_operator
    async def action_exclude(self) -> None:
        if (shelf := self.shelf) and (item := self.product):
            await self.app.push_screen(
                unpinning(shelf, item) if pin_of(shelf, item) else PreviewDialog(excluding(shelf, item))
            )

    async def _find(self, title: str, verb: str, then: Callable[[Json, Json], Dialog]) -> None:
        def pick(match: Json) -> None:
            if self.shelf:
                self.app.push_screen(then(self.shelf, match))

        if self.shelf:
            title = title.format(self.shelf["name"])
            await self.app.push_screen(pickers.product_picker(self.remote, self.board, pick, title=title, verb=verb))

    @needs_operator
    async def action_pin_other(self) -> None:
        await self._find("Pin which product on {}?", "Pin it", partial(pin_form, self.base_app))

    async def action_why(self) -> None:
        await self._find("Which product is missing from {}?", "Ask why", partial(WhyDialog, filters=self.filters))

    async def action_segment(self, kind: str) -> None:
        def pick(label: Json) -> None:
            self.filters = {name: each for name, each in (self.filters | {kind: label["value"]}).items() if each}
            self._reload()

        await self.app.push_screen(pickers.segment_picker(self.remote, kind, pick))
