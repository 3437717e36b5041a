"""A program written against a release keeps working."""

import asyncio
import inspect
from datetime import date
from fractions import Fraction
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import pytest
from marshmallow import ValidationError

from rankdeck.boards.writer import BoardWriter
from rankdeck.compat.names import KEYWORDS, MEMBERS
from rankdeck.rules.boards import Board
from rankdeck.rules.periods import Span

RELEASED = [
    line.split() for line in Path(__file__).with_name("release_1").joinpath("names.txt").read_text().splitlines()
]
VIEWS = ["admin.routes.rankings:rankings"]  # its decorator supplied the argument, so callers never did
MONDAY = date(2026, 4, 13)


def arguments_taken(member):
    """Those by position, under their old names; those by keyword alone; and how many are required."""
    owner, _, name = member.__qualname__.rpartition(".")
    if ":" in (adapter := MEMBERS.get(member.__module__, {}).get(owner, {}).get(name, "")):
        member = resolve_name(adapter)
    renamed = KEYWORDS.get(member.__module__, {}).get(member.__qualname__ + ".__init__" * inspect.isclass(member), {})
    parameters = [p for p in inspect.signature(member).parameters.values() if p.name not in ("self", "cls")]
    old_names = {new: old for old, new in renamed.items()}
    named = [p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    positional = [old_names.get(p.name, p.name) for p in named if p.kind == p.POSITIONAL_OR_KEYWORD]
    return positional, {p.name for p in named if p.kind == p.KEYWORD_ONLY}, sum(p.default is p.empty for p in named)


def test_every_released_name_is_there_and_takes_its_old_arguments_in_their_old_order():
    assert len(RELEASED) > 900
    changed = []
    for path, *arguments in RELEASED:
        member = resolve_name(path)
        if arguments and callable(member) and path not in VIEWS:
            taken, keywords, required = arguments_taken(member)
            in_order = [name for name in arguments if name not in keywords]
            if taken[: len(in_order)] != in_order or required > len(arguments):
                changed.append((path, arguments, taken))
    assert changed == []


def test_constants_that_moved_keep_their_old_paths():
    assert resolve_name("admin.routes.products:PRODUCTS_PER_TRANSACTION") == 2000
    assert resolve_name("console.tui.views.board_pickers:YEARS") == range(2000, 3000)
    assert resolve_name("console.tui.views.formulas:NAME").fullmatch("best-sellers")


def test_scoring_is_made_and_read_as_it_was():
    old = import_module("rankdeck.rules.scoring")
    scoring = old.Scoring.of(Span("hourly", MONDAY, 9), old.DEFAULT_WEIGHTS, {})
    assert (scoring.shares, scoring.hour) == ({MONDAY.toordinal(): 1}, MONDAY.toordinal() * 24 + 9)
    assert (scoring.share_of(scoring.hour), scoring.share_of(scoring.hour + 1)) == (1, 0)
    assert scoring.millionths(scoring.denominator) == old.MICRO
    remade = old.Scoring(scoring.coefficients, scoring.shares, hour=scoring.hour, denominator=scoring.denominator)
    assert remade == scoring and isinstance(remade, old.Scoring)
    assert old.day_shares(Span("daily", MONDAY), 0.5, {})[date(2026, 4, 11)] == Fraction(1, 4)


def test_a_checked_field_reads_and_refuses():
    field = import_module("admin.web.fields").Checked(int, "a number", {"type": "integer"})
    assert field.deserialize("7") == 7
    with pytest.raises(ValidationError, match="must be a number"):
        field.deserialize("seven")


def test_patching_a_module_that_is_gone_reaches_its_successor(monkeypatch):
    monkeypatch.setattr(import_module("rankdeck.ledger.kept"), "EVENTS_PER_ROW", 7)
    assert import_module("rankdeck.ledger.event_store").EVENTS_PER_ROW == 7


async def test_a_publisher_put_together_from_the_old_parts_keeps_a_board_live(shop):
    def old(name):
        return resolve_name(f"workers.aggregator.{name}")

    board, mirror = Board(Span("daily", shop.today)), old("mirror:Mirror")(shop.stores.ledger, False)
    press = old("press:Press")(
        mirror=mirror, writer=BoardWriter(shop.stores.boards, shop.name), demand=old("demand:Demand")(9)
    )
    shop.record([shop.act("like", "1")])
    assert await press.rebuild(board) == 1
    shop.record([shop.act("view", "2")])
    mirror.advance()
    sheet = press.sheets[board]
    assert sheet.tally is mirror.tallies[board] and sheet.tally.unwritten == {("", ""): {"2"}}

    def shown():
        return shop.redis.zrevrange(shop.daily_key(), 0, -1, withscores=True) == [("1", 0.2), ("2", 0.1)]

    publisher = old("publisher:Publisher")(press=press, freshness=old("freshness:Freshness")(shop.stores))
    await asyncio.wait_for(publisher.run(shown), 30)
