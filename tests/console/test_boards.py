import csv
from datetime import datetime, timedelta

import pytest

from console.tui.views.boards.view import stepped
from tests.console.conftest import NARROW, asked_jobs


async def test_boards_follow_events_and_the_cursor_stays_on_its_product(stocked, console):
    async with console() as operator:
        await operator.sees("Daily", "Weekly", "Monthly", "LIVE", "mysql up", "Coat · 1 · Aro · Outerwear")
        await operator.press("down")
        await operator.sees("Shirt · 2 · Aro · Tops", "× 0.2", "daily #2 of 3")

        stocked.record([stocked.act("like", f"p{n}") for n in range(120) for _ in range(4)])
        await operator.is_on("122", "Shirt")
        await operator.sees(" 1 new  p99")  # on the boards beside it
        await operator.press("home")
        await operator.is_on(" 1 ", "p99")
        await operator.press("end")
        await operator.is_on("123", "Tote")
        await operator.press("/", *"coat", "enter")
        await operator.is_on("121 new  Coat", "Aro")
        await operator.press("enter")
        await operator.sees("Product 1", "Places", "monthly 121")
    assert asked_jobs(stocked) == []  # `c`, typed right after `/`, is also the key for carry-over


async def test_a_board_is_chosen_by_date_period_formula_category_and_brand(stocked, console):
    stocked.api.call("PUT", "/admin/v1/formulas/viewed", {"view": 1})
    yesterday = stocked.now - timedelta(days=1)
    stocked.record([stocked.act("view", "3"), stocked.act("like", "old", yesterday)])
    async with console(NARROW) as operator:
        await operator.sees("Daily", "Coat", without=["Weekly ·"])
        await operator.press("[")
        await operator.sees(str(yesterday.date()), "1 product", without=["Coat"])
        await operator.press("]")
        await operator.sees("Date now", "Coat")
        await operator.press("d", *"yesterday", "enter")
        await operator.sees(str(yesterday.date()), "1 product", without=["Coat"])
        await operator.press("d", *"2020-13-01", "enter")
        await operator.sees("must be written as")
        await operator.press("escape", "d", *"20200105", "enter")
        await operator.sees("Sun 5 Jan 2020", "Nothing was counted")
        await operator.press("escape", "g", *"top", "enter")
        await operator.sees("Shirt", "1 product ", without=["Coat", "Narrow"])
        await operator.press("escape", "b", *"aro", "enter")
        await operator.sees("Coat", "Shirt", "2 products ·", without=["Tote"])
        await operator.press("escape", "f", *"viewed", "enter")
        await operator.is_on("Tote", "1.0")
        await operator.press("escape", "right")
        await operator.sees("Weekly ·", "Coat", without=["Daily ·"])
        await operator.press("p", *"30", "enter")
        await operator.sees("30d ·", "4 products")
        await operator.press("T")
        await operator.sees("Trending · to", "Nothing is trending")
        await operator.press("T")
        await operator.sees("24h · to", "Coat")


async def test_rebuild_and_carry_over_ask_first_and_report(stocked, console):
    today, tomorrow = str(stocked.today), str(stocked.today + timedelta(days=1))
    async with console() as operator:
        await operator.sees("Coat", "LIVE")
        for key, command in (("r", "rebuild"), ("c", "carry-over"), ("h", "hide")):
            await operator.press(key)
            await operator.sees(f"$ rankdeck {command}")
            await operator.press("enter", "escape")
            await operator.sees(without=["$ rankdeck"])
        assert asked_jobs(stocked) == []

        await operator.press("r")
        await operator.confirm(f"rankdeck rebuild --period daily --date {today}", f"Rebuilt daily {today}: 3 products")
        await operator.press("y", "escape", "r", "a")
        await operator.sees("every live board")
        await operator.press("y", "escape")
        await operator.sees("Rebuilt", " boards: ", without=["$ rankdeck"])  # the dialog is gone, and a notice tells
        await operator.press("c", "e")
        await operator.sees("Rate")
        await operator.press("down", "2", "enter")
        await operator.sees("must be 0 to 1")
        await operator.press("backspace", *"0.5", "enter")
        await operator.confirm(f"rankdeck carry-over --date {tomorrow} --rate 0.5", "carry-over rate 0.5")
    assert asked_jobs(stocked) == [
        ("rebuild", {"period": "daily", "date": today}),
        ("rebuild", {}),
        ("carry-over", {"date": tomorrow, "rate": 0.5}),
    ]
    stocked.shows([("1", 0.3), ("2", 0.2), ("3", 0.1)], date=tomorrow)


async def test_a_product_is_hidden_and_unhidden_and_the_board_exported(stocked, console, tmp_path):
    async with console() as operator:
        await operator.is_on("Coat")
        await operator.press("h")
        await operator.confirm("rankdeck hide 1", "Coat is hidden")
        await operator.press("escape")
        await operator.is_on("Shirt")
        await operator.press("e", *"missing/out.csv", "enter")
        await operator.confirm("rankdeck top --period daily", "cannot write missing/out.csv")
        await operator.press("escape", "e", *"out.csv", "enter")
        await operator.confirm("rankdeck top --period daily", "Wrote 2 products to out.csv")
        await operator.press("escape", "H", "enter")
        await operator.confirm("rankdeck unhide 1", "no longer hidden")
    stocked.shows([("1", 0.6), ("2", 0.4), ("3", 0.2)])
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        assert [row["productName"] for row in csv.DictReader(file)] == ["Shirt", "Tote"]


async def test_a_bot_is_found_voided_and_restored_from_its_product(stocked, console):
    stocked.record([stocked.act("view", product, user="bot") for product in "3" * 19 + "2"])
    polluted = [("3", 2.1), ("1", 0.6), ("2", 0.5)]
    stocked.shows(polluted)
    async with console(NARROW) as operator:
        await operator.is_on("Tote")
        await operator.press("w")
        await operator.sees("bot", "95.0%", "of 20 kept events")
        await operator.press("enter")
        await operator.sees("Voids 19 events", "$ rankdeck void --user bot --product 3")
        await operator.press("a")
        await operator.sees("Voids 20 events", "Shirt")
        assert stocked.board() == polluted
        await operator.confirm("rankdeck void --user bot", "Voided 20 events")
        stocked.shows([("1", 0.6), ("2", 0.4), ("3", 0.2)])
        await operator.press("u")
        await operator.confirm("rankdeck restore", "Restored 20 events")
    stocked.shows(polluted)


async def test_a_suspect_is_marked_and_two_keys_from_a_void_or_a_block(stocked, console):
    stocked.record([stocked.act("view", product, user="bot") for product in "3" * 120 + "2"])
    polluted = [("3", 12.2), ("1", 0.6), ("2", 0.5)]
    async with console(NARROW) as operator:
        await operator.sees("⚑ User bot sent 99%", "⚑ Tote")
        await operator.press("home")
        await operator.sees("B Block  V Void")
        await operator.press("V")
        await operator.sees("Voids 120 events", "$ rankdeck void --user bot --product 3")
        await operator.press("escape", "B")
        await operator.confirm("rankdeck block bot", "Blocked bot. Voided 121 events")
        stocked.shows([("1", 0.6), ("2", 0.4), ("3", 0.2)])
        assert [row["userId"] for row in stocked.api.get("/admin/v1/blocks").data] == ["bot"]
        await operator.press("escape")
        await operator.sees("u Undo", without=["⚑"])
        await operator.press("u")
        await operator.confirm("rankdeck unblock bot && rankdeck restore", "Unblocked bot. Restored 121 events")
        await operator.press("escape", "u")
        await operator.sees("nothing to undo")
        stocked.api.call("PUT", "/admin/v1/blocks/eve")
        await operator.press("!")
        await operator.sees("eve")
        await operator.press("tab")
        await operator.is_on("eve")
        await operator.press("enter")
        await operator.confirm("rankdeck unblock eve", "Unblocked eve")
    stocked.shows(polluted)
    assert stocked.api.get("/admin/v1/blocks").data == []


@pytest.mark.parametrize(
    "period, start, steps, end",
    [
        ("monthly", "2026-03-31 09:00", -1, "2026-02-01 09:00"),
        ("monthly", "2026-12-31 09:00", 1, "2027-01-01 09:00"),
        ("hourly", "2026-01-01 00:00", -1, "2025-12-31 23:00"),
        ("weekly", "2026-01-01 00:00", 1, "2026-01-08 00:00"),
        ("7d", "2026-01-01 00:00", 1, "2026-01-02 00:00"),
    ],
)
def test_a_step_lands_in_the_neighbouring_period(period, start, steps, end):
    assert stepped(period, datetime.fromisoformat(start), steps) == datetime.fromisoformat(end)
