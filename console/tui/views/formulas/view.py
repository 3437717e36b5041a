"""The Formulas view, which shows weights beside the ranks that they would produce."""

from functools import partial

from textual import on
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.widgets import Input

from console.client import path_part
from console.formatting import text
from console.formatting.arguments import format_weights
from console.tui import changes
from console.tui.dialogs.confirm import Confirm
from console.tui.dialogs.form import Form, Question, Step
from console.tui.dialogs.picker import Picker, search_choices
from console.tui.remote import Json, Poller
from console.tui.view import TYPING_DEBOUNCE, View, needs_operator
from console.tui.views.common.board_pickers import period_picker, preset_picker, read_name
from console.tui.views.common.board_table import movement_cell, name_cell, product_key, rank_cell, score_cell
from console.tui.views.formulas.backtest import Backtest, confirm_backtest
from console.tui.views.formulas.weights import NAME_WIDTH, WeightsEditor
from console.tui.widgets.canvas import Canvas, caption
from console.tui.widgets.keys import Hint, key
from console.tui.widgets.lines import Line, span
from console.tui.widgets.table import Column, Listing, Table, actor, plain
from rankdeck.errors import RankdeckError

FORMULAS = "/admin/v1/formulas"
PREVIEWED = 50
PREVIEW_SECONDS = 10  # a preview is summed from the ledger
MAX_VERSIONS = 100


def _weights_cell(formula: Json) -> Line:
    return [span(format_weights(formula["weights"]))]


PRODUCT, SCORE = Column("Product", name_cell, share=1), Column("Score", score_cell, right=True)
PROPOSED_COLUMNS = (
    Column("New", rank_cell, right=True),
    Column("Now", lambda item: [span(text.count(item["currentRank"]), "muted")], right=True),
    Column("", lambda item: movement_cell(item["rank"], item["currentRank"]), min_width=3),
    PRODUCT,
    SCORE,
)


class FormulasView(View):
    ABOUT = (
        "A formula is a named set of weights; storefronts pick one with ?formula=NAME. "
        "Typing in a weight only previews it: nothing changes until you apply and confirm. "
        "The visitor, liker, carter and buyer weights count a person once a day, so a bot gains little. "
        "A backtest shows how well each evening's ranking predicted the next day's sales."
    )
    BINDINGS = [
        key("enter", "proceed", "Edit / apply", "Edit the weights; from a field, apply them"),
        key("P", "preset", "Presets", "Try a preset's weights"),
        key("b", "backtest", "Backtest", "Run a backtest, with the typed weights if there are any"),
        key("s", "suggestion", "", "Try the backtest's suggestion; Enter tries any of its rows"),
        key("a", "apply", "", "Apply the typed weights"),
        key("escape", "back", "", "Leave the fields; again, drop what was typed"),
        key("u", "earlier", "Earlier", "Go back to earlier weights"),
        key("n", "create", "New", "Save the typed weights as a new formula"),
        key("x", "delete", "Delete", "Delete this formula"),
        key("p", "period", "Period", "Choose the period to preview"),
    ]
    period = "daily"
    _created = ""  # selected once it is listed

    def compose(self) -> ComposeResult:
        version = Column("", lambda row: [span(f"v{row['version']}", "muted")], right=True)
        when = Column("", lambda row: [span(self.telemetry.clock(row["changedAt"]), "muted")])
        who, weights = Column("", actor("changedBy"), hide_below=100), Column("", _weights_cell, share=1)
        self.version_columns = version, when, who, weights
        listed = (Column("", plain("name"), share=1), version, when._replace(hide_below=40))
        self.formulas = Table("Formulas", listed, lambda row: row["name"], id="formulas")
        self.editor = WeightsEditor()
        self.versions = Listing("Versions", self.version_columns, lambda row: row["version"], id="versions")
        now = (Column("Now", rank_cell, right=True), PRODUCT, SCORE)
        self.current = Listing("Current", now, product_key, id="current")
        self.proposed = Table("Proposed", PROPOSED_COLUMNS, lambda item: item["rank"])
        self.preview = Poller(self, self._preview, self._not_previewed, PREVIEW_SECONDS)
        self.backtest = Backtest()
        self.pollers = Poller(self, self._load, self.formulas.failed, seconds=3), self.preview, self.backtest.poller
        self.equation = Canvas(lambda width, _: self.editor.equation(width), "Score", id="equation")
        editing = Vertical(self.formulas, self.editor, self.equation, id="editor")
        effects = Vertical(Horizontal(self.current, self.proposed), self.backtest)
        yield from (Horizontal(editing, effects), self.versions)

    def hints(self) -> list[Hint]:
        locked, usual = self.telemetry.read_only, super().hints()
        if isinstance(self.screen.focused, Input):
            return [*usual, Hint("escape", "Back")]
        if self.backtest.table.has_focus:
            usual[0] = Hint("enter", "Try these")
        if not self.editor.edited:
            return [usual[0], *[Hint("s", "Suggestion")] * bool(self.backtest.suggestion), *usual[1:]]
        draft = [Hint("a", "Apply", locked=locked), Hint("n", "Save as new", locked=locked), Hint("escape", "Drop")]
        return [*draft, *(hint for hint in usual if hint.key != "n")]

    async def _versions(self, name: str) -> list[Json]:
        return (await self.remote.get(f"{FORMULAS}/{path_part(name)}/versions", size=MAX_VERSIONS)).data

    async def _load(self) -> None:
        formulas = (await self.remote.get(FORMULAS)).data
        self.formulas.show(sorted(formulas, key=lambda formula: formula["name"] != "default"))
        if (place := self.formulas.index_of({"name": self._created})) is not None:
            self._created = ""
            self.formulas.action_move(place - self.formulas.cursor)
        formula = self.formulas.selected
        if formula["weights"] != self.editor.saved:
            if self.editor.rebase(formula["weights"]) and self.editor.has_focus_within:
                self.screen.set_focus(self.formulas)
            self.preview.start()
        if self.versions.display:
            self.versions.show(await self._versions(formula["name"]))

    @on(Table.Moved, "#formulas")
    def _formula_selected(self) -> None:
        formula = self.formulas.selected
        self.editor.saved = formula["weights"]
        self.editor.fill(formula["weights"])
        caption(self.editor, f"Weights · {formula['name']}")
        caption(self.versions, f"Versions · {formula['name']}")
        for poller in self.pollers[:2] if self.display else ():
            poller.start(TYPING_DEBOUNCE / 2)

    @on(Input.Changed)
    def _typed(self) -> None:
        self.editor.annotate()
        self.equation.redraw()
        self.refresh_bindings()
        if self.display:
            caption(self.proposed, subtitle="computing…")
            self.preview.start(TYPING_DEBOUNCE)

    async def _preview(self) -> None:
        if not (formula := self.formulas.selected):
            return
        board = {"period": self.period, "formula": formula["name"], "size": PREVIEWED}
        nothing = "No product has a score in this period. `p` chooses another."
        if self.current.display:
            items, meta = await self.remote.get("/api/v1/rankings", **board)
            self.current.show(items, nothing)
            caption(self.current, f"Current · v{formula['version']}")
        try:
            weights = self.editor.weights()
        except ValueError as error:
            self.proposed.show_error(str(error))
            caption(self.proposed, subtitle="")
            return
        items, meta = await self.remote.call("POST", "/admin/v1/preview", board | {"weights": weights})
        self.proposed.show(items, nothing)
        moves = sum(item["rank"] != item["currentRank"] for item in items)
        effect = f"{moves} of the top {len(items)} move" if self.editor.edited else "edit a weight to compare"
        caption(self.proposed, f"Proposed · {text.board_title(meta)}", effect)

    def _not_previewed(self, error: RankdeckError) -> None:
        self.proposed.clear()  # ranks under other weights than those typed would mislead
        for table in (self.proposed, self.current):
            table.failed(error)

    @on(Table.Chosen)
    def action_proceed(self) -> None:
        if isinstance(field := self.screen.focused, Input):
            field.call_later(self.call_later, self.action_apply)  # after the field's pending keystrokes
        elif field is self.backtest.table:
            self._try(self.backtest.table.selected)
        else:
            self.screen.set_focus(next(iter(self.editor.fields.values())))

    def _try(self, choice: Json | None) -> None:
        """Fills in the weights of a preset or a backtest row, and previews them in the row's period."""
        if choice and "weights" in choice and self.editor.saved:
            self.period = choice.get("period", self.period)
            self.editor.fill({"amountUnit": 1} | choice["weights"])
            self.screen.set_focus(self.formulas)
            self.preview.start()

    async def action_preset(self) -> None:
        await self.app.push_screen(preset_picker(self._try))

    def action_suggestion(self) -> None:
        if self.backtest.suggestion:
            self._try(self.backtest.suggestion)
        else:
            self.notify("There is no suggestion yet: b runs a backtest.")

    @needs_operator
    async def action_backtest(self) -> None:
        params = {}
        if self.editor.edited:
            if not (weights := self._typed_weights()):
                return
            candidates = {"weights": weights}, {"formula": self.formulas.selected["name"]}
            periods = dict.fromkeys((self.period, "7d"))
            params["candidates"] = [candidate | {"period": period} for candidate in candidates for period in periods]
        await self.app.push_screen(confirm_backtest(self.base_app, params))

    def _typed_weights(self) -> Json | None:
        """Returns the typed weights. If they are invalid, notifies the user and returns None."""
        try:
            return self.editor.weights()
        except ValueError as error:
            self.notify(str(error), severity="error", markup=False)
            return None

    def action_back(self) -> None:
        if self.screen.focused is not self.formulas:
            self.screen.set_focus(self.formulas)
        elif self.editor.saved:
            self.editor.fill(self.editor.saved)

    async def _propose(self, name: str, weights: Json | None, before: Json | None) -> None:
        change = changes.set_formula(name, weights, before)
        if weights and before:
            change.details = [
                [
                    span(f"{weight:<{NAME_WIDTH}} "),
                    span(f"{text.number(was)} → ", "muted"),
                    span(text.number(now), "bold"),
                ]
                for weight in before | weights
                for was, now in [(before.get(weight, 0), weights.get(weight, 0))]
                if was != now
            ]
        await self.app.push_screen(Confirm(change))

    @needs_operator
    async def action_apply(self) -> None:
        if (formula := self.formulas.selected) and (weights := self._typed_weights()):
            if weights == formula["weights"]:
                self.notify("These are the current weights. Change one first.")
            else:
                await self._propose(formula["name"], weights, formula["weights"])

    async def action_earlier(self) -> None:
        async def load() -> list[Json]:
            earlier = [row for row in (await self._versions(formula["name"]))[1:] if row["weights"]]
            return [row | {"name": f"v{row['version']} {_weights_cell(row)[0].text}"} for row in earlier]

        async def pick(version: Json) -> None:
            self.editor.fill(version["weights"])
            await self.action_apply()

        if formula := self.formulas.selected:
            title, none = f"Earlier weights of {formula['name']}", "It has no such earlier version."
            await self.app.push_screen(Picker(title, self.version_columns, search_choices(load), pick, empty=none))

    @needs_operator
    async def action_create(self) -> None:
        def read(answers: dict[str, str]) -> Step:
            name = read_name(answers["name"], "formula", self.formulas.rows.values())
            self._created = name
            return partial(self._propose, name, self.editor.weights(), None)

        question = Question("name", "Name", example="best-sellers")
        await self.app.push_screen(Form("New formula", "It starts with the weights as typed.", [question], read))

    @needs_operator
    async def action_delete(self) -> None:
        if (formula := self.formulas.selected) and formula["name"] == "default":
            self.notify("The default formula can be changed but not deleted.", severity="warning")
        elif formula:
            await self._propose(formula["name"], None, formula["weights"])

    async def action_period(self) -> None:
        def pick(period: Json) -> None:
            self.period = period["name"]
            self.preview.start()

        await self.app.push_screen(period_picker(pick))
