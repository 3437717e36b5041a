from datetime import date, datetime

import pytest

from console.tui.dates import read_day
from console.tui.views.shelves.pins import read_pin

NOW = datetime(2026, 4, 15, 14, 30)  # a Wednesday
OTHER_PINS = [
    {"productId": "ended", "slot": 2, "until": "2026-04-01T00:00:00+09:00"},
    {"productId": "coming", "slot": 3, "from": "2026-04-19T00:00:00+09:00"},
]


def pin(slot="1", start="", until=""):
    answers = {"slot": slot, "from": start, "until": until, "label": ""}
    return read_pin(answers, {"rules": {"size": 4, "pins": OTHER_PINS}}, "7", NOW)


@pytest.mark.parametrize(
    "typed, day", [("Yesterday", 14), ("today", 15), ("wed", 15), ("friday", 10), ("3 days ago", 12), ("20260402", 2)]
)
def test_a_day_is_read_as_people_type_it(typed, day):
    assert read_day(typed, NOW.date()) == date(2026, 4, day)


@pytest.mark.parametrize(
    "start, until, expected",
    [
        ("sat", "mon", ("2026-04-18T00:00", "2026-04-20T00:00")),
        ("wednesday", "wednesday", ("2026-04-15T00:00", "2026-04-22T00:00")),
        ("fri 18:00", "fri 20:00", ("2026-04-17T18:00", "2026-04-17T20:00")),
        ("", "18:00", (None, "2026-04-15T18:00")),
        ("2026-05-01T09:30", "mon", ("2026-05-01T09:30", "2026-05-04T00:00")),
    ],
)
def test_a_pins_weekdays_lie_ahead(start, until, expected):
    read = pin("1", start, until)
    assert (read.get("from"), read["until"]) == expected


def test_a_pin_does_not_overlap_one_that_has_ended():
    assert pin("2") == {"slot": 2, "from": "2026-04-15T14:30:00"}


@pytest.mark.parametrize(
    "typed, complaint",
    [
        (["5"], "slot must be 1 to 4"),
        (["1", "soon"], "must be written as"),
        (["1", "sat 25:00"], "00:00 to 23:59"),
        (["1", "", "yesterday"], "in the future"),
        (["3", "sat", "mon"], "coming has slot 3 from Sun 19 Apr"),
    ],
)
def test_an_invalid_pin_is_rejected_with_the_reason(typed, complaint):
    with pytest.raises(ValueError, match=complaint):
        pin(*typed)
