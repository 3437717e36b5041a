"""The pickers and forms that choose what a view shows."""

import re
from collections.abc import Callable, Iterable
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any, cast

from textual.app import App

from console.formatting import text
from console.formatting.arguments import format_weights
from console.tui import changes
from console.tui.dates import read_day
from console.tui.dialogs.confirm import Change, Confirm
from console.tui.dialogs.form import Form, Question, Step
from console.tui.dialogs.picker import Picker, search_choices
from console.tui.remote import Json, Remote
from console.tui.view import BaseApp
from console.tui.views.common.board_table import name_cell, rank_cell, score_cell
from console.tui.widgets.lines import Line, span
from console.tui.widgets.table import Column, plain
from rankdeck.rules.scoring.periods import PERIOD_NAMED
from rankdeck.rules.scoring.presets import PRESETS

PERIODS = {name: period.about for name, period in PERIOD_NAMED.items()}
NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,39}")
MAX_MATCHES = 100
NAMED = (Column("", plain("name"), share=1), Column("", plain("about", "muted"), share=2))
Pick = Callable[[Json], Any]


def period_picker(pick: Pick) -> Picker:
    async def load() -> list[Json]:
        return [{"name": name, "about": about} for name, about in PERIODS.items()]

    return Picker("Period", NAMED, search_choices(load), pick)


def preset_picker(pick: Pick) -> Picker:
    async def load() -> list[Json]:
        return [{"name": name, **preset._asdict()} for name, preset in PRESETS.items()]

    return Picker("Presets", (NAMED[0]._replace(share=0), NAMED[1]), search_choices(load), pick, verb="Try it")


def formula_picker(remote: Remote, pick: Pick) -> Picker:
    async def load() -> list[Json]:
        formulas = (await remote.get("/admin/v1/formulas")).data
        return [formula | {"about": format_weights(formula["weights"])} for formula in formulas]

    return Picker("Formula", NAMED, search_choices(load), pick)


def segment_picker(remote: Remote, kind: str, pick: Pick) -> Picker:
    """Returns a picker of categories or brands. `kind` is `category` or `brand`."""
    plural = {"category": "categories", "brand": "brands"}[kind]

    async def load() -> list[Json]:
        labels = (await remote.get("/api/v1/segments")).data[plural]
        every = {"name": f"All {plural}", "value": None, "about": "" if labels else "the catalogue names none"}
        return [
            every,
            *(row | {"value": row["name"], "about": text.count(row["products"], "product")} for row in labels),
        ]

    columns = (Column("", plain("name"), share=1), Column("", plain("about", "muted"), right=True))
    return Picker(kind.capitalize(), columns, search_choices(load), pick)


def _standing(match: Json) -> Line:
    if why := text.why_unlisted(match):
        return [span(why, "gold")]
    return score_cell(match)


def product_picker(
    remote: Remote, board: Json, pick: Pick, hidden: bool = False, title: str = "Find a product", verb: str = "Go to it"
) -> Picker:
    async def search(words: str) -> list[Json]:
        return (await remote.get("/admin/v1/products", q=words, hidden=hidden, size=MAX_MATCHES, **board)).data

    columns = (
        Column("Rank", rank_cell, right=True),
        Column("Product", name_cell, share=3),
        Column("Id", plain("productId", "muted"), share=1),
        Column("Brand", plain("brandName", "muted"), share=1),
        Column("Score", _standing, right=True),
    )
    prompt = "Part of a name or a brand, or an id"
    if hidden:
        return Picker("Hidden products", columns, search, pick, prompt, "No such product is hidden.", "Unhide")
    return Picker(title, columns, search, pick, prompt, "No product matches.", verb)


def read_name(answer: str, kind: str, taken: Iterable[Json]) -> str:
    """Validates the name of a new formula or shelf, or raises ValueError."""
    if not NAME.fullmatch(answer):
        raise ValueError("A name is 1 to 40 letters, digits, '-', '_' or '.', and starts with a letter or digit.")
    if any(row["name"] == answer for row in taken):
        raise ValueError(f"There is a {kind} named {answer} already.")
    return answer


def date_form(day: date, go: Callable[[date], Any], today: date) -> Form:
    about = "Any day in the period: a date, yesterday, friday or 3 days ago."
    questions = [Question("date", "Date", str(day))]
    return Form("Go to a date", about, questions, lambda given: partial(go, read_day(given["date"], today)))


def carry_over_form(app: App, day: date) -> Form:
    def read(answers: dict[str, str]) -> Step:
        chosen = read_day(answers["date"], cast(BaseApp, app).telemetry.now.date())
        try:
            rate = float(answers["rate"]) if answers["rate"] else None
        except ValueError:
            rate = -1
        if rate is not None and not (0 <= rate <= 1 and round(rate, 6) == rate):
            raise ValueError("The rate must be 0 to 1, such as 0.1, with at most 6 decimals.")
        return partial(app.push_screen, Confirm(changes.carry_over(str(chosen), rate)))

    about = "The rate is the share of the previous day's scores that this day starts with: 0 after a sale, say."
    questions = [
        Question("date", "Date", str(day)),
        Question("rate", "Rate", example="0 to 1; empty leaves it as it is"),
    ]
    return Form("Carry over", about, questions, read)


def file_form(app: App, suggested: str, export: Callable[[Path, bool], Change]) -> Form:
    """Returns a form that asks for a file name. `export` receives the path and whether the file exists."""

    def read(answers: dict[str, str]) -> Step:
        if not answers["file"]:
            raise ValueError("Name a file.")
        path = Path(answers["file"])
        try:
            exists = path.expanduser().exists()
        except (OSError, RuntimeError) as error:
            raise ValueError(f"That file can't be used: {error}") from None
        return partial(app.push_screen, Confirm(export(path, exists)))

    about = "A file on this machine, safe to open in a spreadsheet."
    return Form("Export as CSV", about, [Question("file", "File", suggested)], read)


def export_form(app: App, board: Json, name: str) -> Form:
    suggested = "-".join(str(board[part]) for part in ("formula", "period", "date", "hour") if part in board)
    return file_form(app, f"rankings-{suggested}.csv", partial(changes.export, board, name))
