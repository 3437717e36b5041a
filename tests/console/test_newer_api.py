"""The API may be of a newer release, with weights, parts and jobs that this console has never heard of."""

import pytest
from click.testing import CliRunner

from console.client import Client
from console.tui.views.operations.jobs import difference
from rankdeck.__main__ import rankdeck
from tests.console.canned import USUAL, change, job


@pytest.fixture(autouse=True)
def newer(canned):
    canned.formulas[0]["weights"] = USUAL | {"gift": 3}
    canned.parts.append({"name": "gift", "count": 5, "weight": 3, "points": 15})
    canned.jobs.insert(0, job(5, "polish", {"gently": True}, {"shine": "high"}))


async def test_the_views_show_them_by_name_and_an_edit_keeps_the_weight(canned_console):
    async with canned_console() as operator:
        await operator.sees("gift", "× 3")
        await operator.press("7")
        await operator.is_on("polish", "Done")
        await operator.press("6")
        await operator.sees("3 × gift", "edit a weight to compare", without=["not applied"])
        await operator.press("enter", "7", "enter")
        await operator.sees("0.1 → 7", "view=7", without=["3 → 0"])
        assert operator.app.screen.change.command.endswith("gift=3")
        await operator.press("escape", "escape", "u", "enter")
        await operator.sees("gift        3 → 0")


@pytest.mark.parametrize(
    "line, shown", [("explain 1", "gift 5 3 15"), ("formula list", "gift=3"), ("jobs 5", "Done (job 5)")]
)
def test_the_commands_show_them_by_name(canned, monkeypatch, line, shown):
    monkeypatch.setattr(Client, "of", lambda settings: canned)
    assert shown in " ".join(CliRunner().invoke(rankdeck, line, catch_exceptions=False).stdout.split())


def test_a_weight_that_is_left_out_was_or_became_0():
    changed = change(1, "set-formula", "default", USUAL | {"gift": 3}, USUAL | {"wish": 2})
    assert difference(changed)[0].text == "gift 3 → 0, wish 0 → 2"
