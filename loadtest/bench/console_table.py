"""The console's table against Textual's DataTable, on the boards' work. It needs no server.

Each runs headless in a process of its own, with the same columns and rows. The rows are at hand: no request is timed.
"""

import asyncio
import json
import random
import subprocess
import sys
import time
from importlib import import_module
from typing import Any

import click
import psutil
from rich.text import Text
from textual.app import App, ComposeResult
from textual.containers import Horizontal

from console import text
from console.tui.remote import Json

SIZE = 140, 40
PAGE = 50
CHANGING = 0.3  # the share of a page's scores that move between two refreshes


def product(index: int) -> Json:
    return {"rank": index + 1, "previousRank": index % 7 + 1, "productId": index, "score": 1e6 / (index + 1)}


def cells(item: Json) -> list[str]:
    moved = text.movement(item["rank"], item["previousRank"])
    return [text.count(item["rank"]), moved, f"Product {item['productId']}", text.score(item["score"])]


class Ours:
    module = "console.tui.widgets.table"

    def __init__(self) -> None:
        from console.tui.widgets.lines import span
        from console.tui.widgets.table import Column, Table

        def column(n: int, **shape: Any) -> Column:
            return Column("", lambda row: [span(row[n])], **shape)

        columns = column(0, right=True), column(1), column(2, share=1), column(3, right=True)
        self.widget: Any = Table("", columns, lambda row: row[2], stays_on_top=True)

    def show(self, items: list[Json]) -> None:
        self.widget.show([cells(item) for item in items])

    def open_at_the_end(self, total: int) -> None:
        self.widget.show([cells(product(n)) for n in range(PAGE)], total=total)
        self.widget.action_move(total)
        self.widget.show([cells(product(n)) for n in range(total - PAGE, total)], first=total - PAGE, total=total)


class Textuals:
    """Used as sparingly as it allows: fixed widths, and only the cells that differ are set."""

    module = "textual.widgets"

    def __init__(self) -> None:
        from textual.widgets import DataTable

        self.widget: Any = DataTable(show_header=False, cursor_type="row")
        self.shown: list[list[str]] = []

    def show(self, items: list[Json]) -> None:
        rows = [cells(item) for item in items]
        if not self.shown:
            for width in (7, 6, 14, 9):
                self.widget.add_column("", width=width)
            self.widget.add_rows([Text(cell) for cell in row] for row in rows)
        for y, (before, now) in enumerate(zip(self.shown, rows, strict=False)):
            for x in (x for x, cell in enumerate(now) if cell != before[x]):
                self.widget.update_cell_at((y, x), Text(now[x]))
        self.shown = rows

    def open_at_the_end(self, total: int) -> None:
        """It can scroll only through rows that it holds."""
        self.widget.clear()
        self.widget.add_rows([Text(cell) for cell in cells(product(n))] for n in range(total))
        self.widget.move_cursor(row=total - 1)


TABLES: dict[str, type[Ours | Textuals]] = {"Table": Ours, "DataTable": Textuals}


class Boards(App[None]):
    CSS = "Horizontal > * { width: 1fr; height: 1fr; }"

    def __init__(self, tables: list[Ours | Textuals]) -> None:
        super().__init__()
        self.tables = tables

    def compose(self) -> ComposeResult:
        yield Horizontal(*(table.widget for table in self.tables))

    async def shows(self, words: str) -> None:
        """Returns once the screen has been repainted, with these words in the first table."""
        widget = self.tables[0].widget
        while True:
            await asyncio.sleep(0.05)
            await widget.wait_for_refresh()
            if any(words in widget.render_line(y).text for y in (0, widget.size.height - 1)):
                return


async def measure(name: str, refreshes: int, rows: int) -> dict[str, float]:
    started = time.process_time()
    getattr(import_module(TABLES[name].module), name)
    figures = {"import, ms": 1000 * (time.process_time() - started)}
    app, chance, page = Boards([TABLES[name]() for _ in range(3)]), random.Random(1), list(map(product, range(PAGE)))

    async def refresh() -> None:
        for item in chance.sample(page, int(PAGE * CHANGING)):
            item["score"] += chance.uniform(1, 200)
        page.sort(key=lambda item: -item["score"])
        for table in app.tables:
            table.show([item | {"rank": rank} for rank, item in enumerate(page, 1)])
        await app.shows("Product 0")

    async with app.run_test(size=SIZE):
        await refresh()
        started = time.process_time()
        for _ in range(refreshes):
            await refresh()
        figures["a refresh of three boards, ms"] = 1000 * (time.process_time() - started) / refreshes

        started, held = time.process_time(), psutil.Process().memory_info().rss
        app.tables[0].open_at_the_end(rows)
        await app.shows(f"Product {rows - 1}")
        figures[f"to the end of {rows:,} rows, ms"] = 1000 * (time.process_time() - started)
        figures["memory for that, MB"] = (psutil.Process().memory_info().rss - held) / 1e6
    return figures


@click.command()
@click.option("--refreshes", default=60, show_default=True, help="The console makes one a second.")
@click.option("--rows", default=100_000, show_default=True, help="Of the long board.")
@click.option("--only", type=click.Choice(list(TABLES)), help="Measure this one here, and print JSON.")
def main(refreshes: int, rows: int, only: str | None) -> None:
    if only:
        click.echo(json.dumps(asyncio.run(measure(only, refreshes, rows))))
        return
    command = [sys.executable, "-m", __spec__.name, f"--refreshes={refreshes}", f"--rows={rows}", "--only"]
    results = [json.loads(subprocess.check_output([*command, name])) for name in TABLES]
    click.echo(f"{'Times are CPU time':<36}" + "".join(f"{name:>12}" for name in TABLES))
    for figure in results[0]:
        click.echo(f"{figure:<36}" + "".join(f"{result[figure]:>12,.1f}" for result in results))


if __name__ == "__main__":
    main()
