"""The shelf's owner at the console: shelves, reports and backtests."""

import csv
import shlex
from datetime import timedelta

from click.testing import CliRunner

from console.client import Client
from console.tui.views.shelves.editor import as_typed, edits, with_edits
from rankdeck.__main__ import rankdeck
from tests.console.conftest import NARROW

HOME = "/admin/v1/shelves/home"


def rules_of(shop):
    return shop.api.get(HOME).data["rules"]


async def test_a_shelf_is_made_edited_with_a_preview_and_asked_why(stocked, console):
    async with console() as operator:
        await operator.press("8")
        await operator.sees("There is no shelf yet")
        await operator.press("n", *"home", "enter")
        await operator.sees("home · preview", "3 products")
        await operator.press("down", "x")
        await operator.sees("✗ maxPerBrand must be")
        await operator.press("backspace", "1")
        await operator.sees("2 products", without=["Shirt"])
        assert stocked.api.get("/admin/v1/shelves").data == []
        await operator.press("enter")
        await operator.sees("Comes in  Coat (slot 1), Tote (slot 2)")
        await operator.confirm("rankdeck shelf set home maxPerBrand=1", "home is now at version 1")
        await operator.press("escape")
        await operator.sees("2 of 12 slots", "Skipped", "Shirt", "It has rank 1")
        await operator.press("w", *"shirt", "enter")
        await operator.sees("Not on home", "Aro", "maxPerBrand")

        await operator.press("escape", "x")
        await operator.sees("Comes in  Shirt (slot 1)", "Goes out  Coat (slot 1)")
        await operator.confirm("rankdeck shelf set home except.productId=1", "version 2")
        await operator.press("escape")
        await operator.sees("Not ids")
        await operator.press("w", *"coat", "enter")
        await operator.sees("Not on home", "excluded by except.productId", "Let it back in")
        await operator.press("i")
        await operator.confirm("rankdeck shelf set home except.productId=", "version 3")
        assert rules_of(stocked)["except"] == {}
        await operator.press("escape", "D")
        await operator.confirm("rankdeck shelf delete home", "home is deleted")
        await operator.press("escape")
        await operator.sees("There is no shelf yet")
        await operator.press("u")
        await operator.sees("with 1")
        await operator.confirm("rankdeck shelf set home --version 3", "version 5")
    assert rules_of(stocked)["maxPerBrand"] == 1


async def test_a_product_is_pinned_for_a_weekend_as_the_command_shown_would(stocked, console, monkeypatch):
    stocked.api.call("PUT", HOME, {"size": 2})
    async with console(NARROW) as operator:
        await operator.press("8")
        await operator.sees("2 of 2 slots", "No pins")
        await operator.press("P", *"tote", "enter")
        await operator.sees("Pin Tote on home")
        await operator.press("down", *"sat", "down", *"mon", "down", *"sale", "enter")
        await operator.sees("Holds slot 1 of home for Tote, from Sat", "Comes in  Tote (slot 1)", "Goes out  Shirt")
        command = operator.app.screen.change.command
        await operator.confirm("rankdeck shelf pin home 3 --slot 1 --from", "version 2")
        pinned = rules_of(stocked)
        await operator.press("escape")
        await operator.sees("Tote", without=["No pins"])
        await operator.press("shift+tab")
        await operator.sees("It has slot 1 from Sat", "x Unpin")
        await operator.press("x")
        await operator.sees("$ rankdeck shelf unpin home 3")
        stocked.api.call("PUT", HOME, {"size": 2})  # someone else
        await operator.confirm("rankdeck shelf unpin", "Not done")
    monkeypatch.setattr(Client, "of", lambda settings: stocked.client("operator"))
    assert CliRunner().invoke(rankdeck, shlex.split(command)[1:]).exit_code == 0
    assert rules_of(stocked) == pinned and pinned["pins"][0]["label"] == "sale"


def test_rules_round_trip_through_the_editors_fields():
    where = {"brand": ["Aro, Inc", 'The "Nol"'], "attributes": {"gender": ["f", "u"], "fit": ["a=b"]}}
    plain = {"period": "daily", "where": {}, "fill": [], "pins": []}
    rules = plain | {"where": where, "fill": [{"period": "30d"}, {"formula": "liked", "category": "parent"}]}
    assert with_edits(plain, edits(as_typed(plain), as_typed(rules))) == rules
    fewer = as_typed(rules) | {"where.attributes": "gender = m", "fill": ""}
    assert edits(as_typed(rules), fewer) == ["where.attributes.gender=m", "where.attributes.fit=", "fill="]


async def test_last_week_is_reported_and_backtested_and_the_suggestion_stored(stocked, console, tmp_path):
    def sold(products, weeks_ago):
        at = stocked.now - timedelta(weeks=weeks_ago)
        return [stocked.act("order", p, at, cents=1000, user=f"u{n}") for n, p in enumerate(products)]

    stocked.record(sold("1113", 1) + sold("133", 2) + sold("11", 3))
    async with console(NARROW) as operator:
        await operator.press("9")
        await operator.sees("Range last week", "Revenue", "▲33%")
        await operator.is_on("Coat", "30", "▲200%")
        await operator.press("right")
        await operator.sees("Rising", "+20", "Falling", "-10")
        await operator.press("right", "right")
        await operator.sees("Tolda", "Outerwear")
        await operator.press("[", "s", *"units", "enter")
        await operator.is_on("Tolda", "2", "▲")
        await operator.press("e", *"out.csv", "enter")
        await operator.confirm("rankdeck report --from", "Wrote 2 rows to out.csv")

        await operator.press("escape", "6")
        await operator.sees("Weights · default", "replays history")
        await operator.press("P", *"best", "enter")
        await operator.sees("was 0.1", "not applied")
        await operator.press("b")
        await operator.confirm("rankdeck backtest --suggest --candidate 'unit=1 daily'", "Backtested")
        await operator.press("escape")
        await operator.sees("best-sellers (preset)", "suggestion", "prediction, not sales caused")
        await operator.press("s", "n", *"chosen", "enter")
        await operator.confirm("rankdeck formula set chosen", "chosen is now at version 1")
    (backtest,) = stocked.api.get("/admin/v1/jobs", kind="backtest").data
    assert (
        stocked.api.get("/admin/v1/formulas/chosen/versions").data[0]["weights"]
        == backtest["result"]["suggestion"]["weights"]
    )
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        assert [(row["key"], row["units"]) for row in csv.DictReader(file)] == [("Tolda", "2"), ("Aro", "1")]
