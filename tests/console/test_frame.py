import json
import os
import pty
import socket
import subprocess
import sys
import threading

import pytest
from rich.cells import cell_len

from admin.services.boards import Boards
from admin.services.computed import NotReady
from console.client import Client
from console.tui.views.common.score_details import breakdown
from console.tui.views.formulas.weights import read_weights
from console.tui.widgets.lines import fit, span, width_of, wrap
from tests.console.canned import ROUTES, items
from tests.console.conftest import NARROW, asked_jobs

HOSTILE = "[/bold]\x1b[2J[@click=app.quit]x"
DISARMED = r"[/bold]\x1b[2J[@click=app.quit]x"


async def test_a_viewer_sees_everything_and_is_told_why_keys_do_nothing(stocked, console):
    stocked.send([b"junk"])
    async with console(role="viewer") as operator:
        await operator.sees("viewer (read-only)", "Coat", "Dead letters (1)")
        for view, keys in {"1": "rchwvBV", "4": "cra", "5": "rx", "6": "anxb", "7": "vux", "8": "pPxnD"}.items():
            for key in keys:
                operator.app.clear_notifications()
                await operator.sees(without=["may only read"])
                await operator.press(view, key)
                await operator.sees("may only read")
                assert operator.app.screen is operator.app.frame
        await operator.press("6", "enter", "down", "3")
        await operator.sees("was 0.2", "9.0")
    assert asked_jobs(stocked) == []


async def test_the_last_data_stays_while_the_api_is_gone_and_moves_on_when_it_returns(stocked, console):
    async with console() as operator:
        await operator.sees("LIVE", "Coat")
        stocked.halt("api")
        await operator.sees("UNREACHABLE", "This is the data of", "not updating", "Coat", without=["mysql up"])
        await operator.press("r")
        await operator.confirm("rankdeck rebuild", "No answer")
        await operator.press("escape", "7")
        await operator.sees("This fills in when it answers")
        stocked.record([stocked.act("like", "newcomer")])
        stocked.serve("api")
        await operator.sees("LIVE", "update-products", without=["UNREACHABLE"])
        await operator.press("1")
        await operator.sees("newcomer", without=["not updating"])


async def test_a_board_that_is_being_computed_says_so_and_then_fills(stocked, console, monkeypatch):
    def not_yet(*_):
        raise NotReady

    async with console(NARROW) as operator:
        await operator.sees("Coat")
        with monkeypatch.context() as slow:
            slow.setattr(Boards, "page_if_published", lambda *_: None)
            slow.setattr(Boards, "page", not_yet)
            await operator.press("right")
            await operator.sees("computed", "Trying again")
        await operator.sees("Weekly ·", "Tote")


async def test_every_view_opens_before_the_api_does_and_an_empty_shop_says_what_to_do(shop, console):
    async with console(NARROW) as operator:
        await operator.sees("UNREACHABLE", "rankdeck up")
        for view in "234567891":
            await operator.press(view, "down", "enter", "escape", "x", "escape", "u", "escape", "?")
            await operator.sees("Help ·")
            await operator.press("escape")
        shop.serve()
        await operator.sees("No product has a score yet")
    async with console(client=Client(shop.settings.client_url, "wrong")) as operator:
        await operator.sees("REFUSED", "set RANKDECK_TOKEN")


async def test_markup_and_escape_codes_show_as_text_and_wide_names_align(shop, console):
    shop.configure(numeric_ids="true")
    shop.serve()
    shop.catalogue(
        {"productId": "1", "productName": HOSTILE, "brandName": "[red]", "category": "[/]"},
        {"productId": "2", "productName": "린넨 셔츠 🧥" * 12},
    )
    liked = shop.act("like", "1", user=HOSTILE)._replace(id=HOSTILE)
    shop.emit([liked, liked, shop.act("view", "2")])
    shop.send([json.dumps({"eventType": HOSTILE}).encode()])
    shop.shows([(1, 0.2), (2, 0.1)])  # or the cursor would stay on whichever came first
    async with console() as operator:
        await operator.sees(f"{DISARMED} · 1 · [red] · [/]", "린넨 셔츠 🧥", "Dead letters (1)")
        assert {cell_len(line) for line in operator.screen.split("\n")} == {140}
        await operator.press("w")
        await operator.sees("100.0%", "of 1 kept event")
        await operator.press("enter")
        await operator.sees(f"--user '{HOSTILE.replace(chr(27), '%1B')}'", "--percent-encoded")
        await operator.press("escape", "escape", "g", *"[/", "enter")
        await operator.sees("Category  [/]", without=["Choose", "린넨"])
        await operator.is_on("[/bold]")
        await operator.press("h")
        await operator.sees("$ rankdeck hide 1")
        await operator.press("y", "escape")
        await operator.sees(f"{DISARMED} is hidden")
        operator.app.clear_notifications()
        for view, shown in {"3": DISARMED, "5": r"[/bold]\u001b[2J", "7": "hidden false → true"}.items():
            await operator.press(view)
            await operator.sees(shown, without=["\x1b", "is hidden"])


async def test_the_mouse_the_palette_and_the_theme_work(stocked, console):
    async with console() as operator:
        await operator.sees("Tote", "LIVE")
        await operator.click("Tote", times=2)
        await operator.sees("Product 3")
        await operator.click("Esc Close")
        await operator.sees(without=["Product 3"])
        await operator.click("Drift")
        await operator.sees("Redis against the ledger")
        paper = operator.app.screen.get_style_at(5, 5).bgcolor
        await operator.press("t")
        await operator.until(lambda: operator.app.screen.get_style_at(5, 5).bgcolor != paper, "the theme stays")
        await operator.press(":")
        await operator.sees("Check for drift now")
        await operator.press(*"mv_")
        await operator.sees("Refresh the mv_ tables", without=["Check for drift now"])
        await operator.press("enter")
        await operator.sees("$ rankdeck aggregate")
        await operator.press("escape", ":")
        await operator.sees("Check for drift now")
        await operator.press(*"tolda")
        await operator.sees("Tote · 3 · Tolda", "#3 today")
        await operator.press("enter")
        await operator.sees("Product 3", "Places")


async def test_the_palettes_commands_do_not_wait_for_its_products(canned_console, monkeypatch):
    async with canned_console(NARROW) as operator:
        await operator.sees("daily #1 of 5")
        answering = threading.Event()
        monkeypatch.setitem(ROUTES, ("GET", "/admin/v1/products"), lambda *_: answering.wait() and items())
        await operator.press(":")
        await operator.sees("Carry scores over")
        await operator.press(*"shelves")
        await operator.sees("Go to Shelves", without=["Carry scores over"])
        answering.set()
        await operator.sees("Go to Shelves", "Canvas tote [sale] · 3 · Tolda")


def test_quitting_does_not_wait_for_a_request_that_hangs():
    ours, its = pty.openpty()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        settings = {"RANKDECK_API_URL": f"http://127.0.0.1:{silent.getsockname()[1]}", "RANKDECK_TOKEN": "any"}
        # Without a timeout the request hangs forever, so a console that waited for it would never end.
        program = "import console.client as c; c.TIMEOUT_SECONDS = None; from console.cli import console; console()"
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = subprocess.Popen([sys.executable, "-c", program], env=os.environ | settings, stdin=its, **quiet)
        try:
            silent.settimeout(30)
            with silent.accept()[0]:
                os.write(ours, b"q")
                assert process.wait(30) == 0
        finally:
            process.kill()
            os.close(ours)
            os.close(its)


@pytest.mark.parametrize("words", ["plain words here", "린넨 셔츠 울 코트", "👩‍👩‍👧 family 🧥🧥🧥🧥", "x" * 40])
def test_text_is_truncated_and_wrapped_by_cell_width(words):
    line = [span(words[:3], "bold"), span(words[3:])] if words.isascii() else [span(words)]
    for width in range(2, 24):
        assert width_of(fit(line, width)) == width
        wrapped = wrap(line, width)
        assert max(map(width_of, wrapped)) <= width
        assert "".join(part.text for piece in wrapped for part in piece).replace(" ", "") == words.replace(" ", "")


def test_no_figure_of_a_score_is_ever_truncated():
    revenue = {"name": "amount", "count": 123_456_789_012, "weight": 0.00007, "points": 8_641_975.2}
    for width in range(30, 80):
        first = "".join(part.text for part in breakdown({"score": 8_641_975.2, "parts": [revenue]}, width, 5)[0])
        assert "123,456,789,012" in first and "8,641,975.2" in first


@pytest.mark.parametrize(
    "points, shown",
    [
        ([0.25, 0.25, 0.25], ["0.2", "0.3", "0.3", "0.8"]),
        ([1250.5, 0.004, -2], ["1,250.500", "0.004", "-2.000", "1,248.504"]),
    ],
)
def test_the_parts_of_a_score_have_one_rounding_and_add_up(points, shown):
    parts = [{"name": "view", "count": 1, "weight": 1, "points": each} for each in points]
    lines = breakdown({"score": sum(points), "parts": parts}, 36, 4)
    assert [line[-1].text for line in lines] == shown


def test_a_part_that_takes_points_away_is_not_drawn_as_a_gain():
    parts = [{"name": "like", "count": count, "weight": 1, "points": count} for count in (30, -10)]
    gain, loss, _ = ("".join(part.text for part in line) for line in breakdown({"score": 20, "parts": parts}, 60, 3))
    assert "━━━━━━━━━───   75%" in gain and "─────────━━━  -25%" in loss


def test_weights_are_read_as_people_type_them():
    weights = read_weights({"view": " .5", "like": "", "amount": "1.", "amountUnit": "10,000"})
    assert (weights["view"], weights["like"], weights["amount"], weights["amountUnit"]) == (0.5, 0, 1, 10_000)


@pytest.mark.parametrize(
    "name, typed",
    [("view", "0,5"), ("view", "0,125"), ("view", "-1"), ("view", "nan"), ("carryOver", "2"), ("amountUnit", "1.5")],
)
def test_an_invalid_weight_is_reported_by_name(name, typed):
    with pytest.raises(ValueError, match=name):
        read_weights({"like": "1", name: typed})
