"""Every view and the main dialogs, on canned answers. UPDATE_SNAPSHOTS=1 rewrites the files in snapshots/."""

import asyncio
import os
import re
from collections import Counter
from difflib import unified_diff
from pathlib import Path

import pytest

from console import tui
from console.tui.capture import capture
from console.tui.dialogs.dialog import Dialog
from tests.console.conftest import NARROW, WIDE

SNAPSHOTS = Path(__file__).with_name("snapshots")
SETTLE_SECONDS = 1.5
# Each view's key, and text that it must show regardless of its snapshot.
VIEWS = {
    "boards": ("1", ["Daily · Wed 15 Apr 2026", "▲2", "Canvas tote [sale]", "× 0.00007", "daily #1 of 5, was #3"]),
    "pipeline": ("2", ["Lag · 40 messages", "orders", "✓ Kafka up", "aggregator", "4102"]),
    "dedupe": ("3", ["Applied · 142,000", "Duplicate · 1,420", "142,000 ids", "e-3"]),
    "drift": ("4", ["1 of 10 entries differed and were repaired", "9,999", "1,250.5", "too high"]),
    "dead_letters": ("5", ["3 letters", "the message is not JSON", '"eventType": "WISHED"']),
    "formulas": (
        "6",
        [
            "Weights · default",
            "liked",
            "carryOver",
            "buyer",
            "edit a weight to compare",
            "s Suggestion",
            "6.0%",
        ],
    ),
    "jobs": ("7", ["Voided 200 events", "Running, 40% done", "$ rankdeck void --product 1", "Failed: its events"]),
    "shelves": ("8", ["home · as shoppers see it", "3 of 4 slots", "from 18 Apr", "30d parent", "It is pinned to"]),
    "report": ("9", ["6–12 Apr 2026 · against 30 Mar–5 Apr 2026", "3,602,000", "▲50%", "▼33%"]),
}
DIALOGS = {
    "product": ("w", ["Product 1 · price 189,000", "95.0%", "of 200 kept events", "monthly"]),
    "find": ("/", ["Find a product", "sku-5"]),
    "period": ("p", ["Monday to Sunday", "30d"]),
    "rebuild": ("r", ["$ rankdeck rebuild --period daily --date 2026-04-15", "All live boards instead"]),
    "void_form": ("v", ["Void events", "Product id  ", "Import id"]),
    "help": ("?", ["Help · Boards", "Rebuild this board from the ledger"]),
}


def picture(screen):
    """Returns the text, and then each style with its number of cells and the first few of them."""
    strips = capture(screen, screen.box.region if isinstance(screen, Dialog) else None)
    cells, samples = Counter(), {}
    for segment in (segment for strip in strips for segment in strip):
        style, words = segment.style, segment.text.strip()
        paper = f"on {style.bgcolor.get_truecolor().hex}"
        cells[paper] += segment.cell_length
        if words:
            manner = [name for name in ("bold", "italic", "strike", "underline", "reverse") if getattr(style, name)]
            key = " ".join([paper, style.color.get_truecolor().hex, *manner])
            cells[key] += len(words.replace(" ", ""))
            samples[key] = samples.get(key, "") + words.replace(" ", "")
    styles = [f"{style:<26}{cells[style]:>5}  {samples.get(style, '')[:40]}" for style in sorted(cells) if cells[style]]
    return "".join(f"{line.rstrip()}\n" for line in [*(strip.text for strip in strips), "", *styles])


async def looks_as_before(operator, name):
    width, height = operator.app.size
    file = SNAPSHOTS / f"{name}-{width}x{height}.txt"
    if os.environ.get("UPDATE_SNAPSHOTS"):
        await asyncio.sleep(SETTLE_SECONDS)
        file.write_text(picture(operator.app.screen), encoding="utf-8")
    kept = file.read_text(encoding="utf-8")

    def difference():
        lines = unified_diff(kept.splitlines(), picture(operator.app.screen).splitlines(), lineterm="", n=0)
        return "\n".join([f"{file.name} differs; if that is meant, run with UPDATE_SNAPSHOTS=1", *lines])

    await operator.until(lambda: picture(operator.app.screen) == kept, difference)


# A size takes one theme, so that both are covered without drawing everything twice.
@pytest.mark.parametrize("size, light", [(NARROW, True), (WIDE, False)], ids=["narrow", "wide"])
async def test_the_views_look_as_before(canned_console, size, light):
    async with canned_console(size, light) as operator:
        for name, (key, shown) in VIEWS.items():
            await operator.press(key)
            await operator.sees("LIVE 0.4 s", "14:30", *shown)
            await looks_as_before(operator, name)


async def test_the_dialogs_look_as_before(canned_console):
    async with canned_console(NARROW, light=True) as operator:
        await operator.sees("LIVE", "daily #1 of 5")
        for name, (key, shown) in DIALOGS.items():
            await operator.press(key)
            await operator.sees(*shown)
            await looks_as_before(operator, name)
            await operator.press("escape")
        await operator.press("v", "enter")
        await operator.sees("Voids 200 events", "$ rankdeck void --product 1", "bot")
        await looks_as_before(operator, "void")


async def test_a_suspect_and_the_editing_of_a_shelf_look_as_before(canned, canned_console):
    canned.status["warnings"] = ["User bot sent 95% of today's events for product 1 (190): see `rankdeck suspects`"]
    steps = {
        "suspect": ("1", ["⚑ Wool coat", "⚑ bot sent 95%", "B Block  V Void"]),
        "suspects": ("!", ["Today's suspects", "190", "crawler-3"]),
        "block": ("B", ["voids their 200 kept", "$ rankdeck block bot"]),
        "shelf_editor": ("escape escape 8", ["3 of 4 slots"], "e", ["home · preview", "not applied", "How many slots"]),
        "pin": ("escape", ["3 of 4 slots"], "p", ["Pin Canvas tote [sale] on home", "sponsored"]),
    }
    async with canned_console(NARROW) as operator:
        for name, step in steps.items():
            for keys, shown in zip(step[::2], step[1::2], strict=True):
                await operator.press(*keys.split())
                await operator.sees(*shown)
            await looks_as_before(operator, name)


async def test_the_product_dialog_uses_a_wide_screen_as_before(canned_console):
    key, shown = DIALOGS["product"]
    async with canned_console(WIDE) as operator:
        await operator.sees("LIVE", "daily #1 of 5")
        await operator.press(key)
        await operator.sees(*shown)
        await looks_as_before(operator, "product")


def test_all_drawing_goes_through_the_canvas():
    """Textual's other widgets read markup, and ignore our styles."""
    sources = "".join(file.read_text(encoding="utf-8") for file in Path(tui.__file__).parent.rglob("*.py"))
    assert set(re.findall(r"from textual\.widgets\S* import (.*)", sources)) == {"Input"}
    assert re.findall(r"def (render\w*)\(", sources) == ["render_line"]
