from datetime import date, datetime
from zoneinfo import ZoneInfo

import pytest

from rankdeck.rules.schedule import ROUTINES
from rankdeck.rules.scoring.boards import live_boards
from rankdeck.rules.scoring.explanation import explain
from rankdeck.rules.scoring.periods import Span
from rankdeck.rules.scoring.presets import ACTIVITY
from rankdeck.rules.scoring.scorer import Scorer
from rankdeck.rules.scoring.weights import Weights

MONDAY = date(2026, 4, 13)
DAY = Span("daily", MONDAY)


def views(count):
    return [count, 0, 0, 0, 0, 0, 0]


def score(weights, counts):
    scoring = Scorer.of(Span("weekly", MONDAY), weights, {})
    return scoring.score(scoring.weigh({"p": counts})["p"])


def test_scores_are_exact_decimals():
    assert score(ACTIVITY, [1, 1, 0, 0, 0, 0, 0]) == 0.3
    assert score(ACTIVITY, [10, 3, 0, 1, 2, 25000_0000, 0]) == 3.35


def test_scores_round_half_up():
    weights = Weights(amount=1, amount_unit=1000)
    assert [score(weights, [0, 0, 0, 1, 1, revenue, 0]) for revenue in (4, 5, 15, 25)] == [
        0,
        0.000001,
        0.000002,
        0.000003,
    ]


def test_carry_over_compounds_and_ends_after_six_days():
    days = {date(2026, 4, 13 - back): views(10**7) for back in range(7)}
    assert explain(DAY, ACTIVITY, {}, days)[0] == 1_111_111
    assert len(Scorer.of(DAY, ACTIVITY, {}).window.days) == 7


def test_a_days_rate_replaces_carry_over_only_where_there_is_any():
    rates = {MONDAY: 0.5, date(2026, 4, 12): 0}
    assert list(Scorer.of(DAY, ACTIVITY, rates).window.days.values()) == [2, 1]
    assert list(Scorer.of(DAY, Weights(view=1), rates).window.days.values()) == [1]


def test_the_parts_add_up_though_each_would_round_down():
    weights = Weights(amount=0.000004, log_amount=0.4, amount_unit=10)
    total, parts = explain(DAY, weights, {}, {MONDAY: [0, 0, 0, 1, 1, 1_0000, 1]})
    assert total == sum(part.points for part in parts) == 0.000001


@pytest.mark.parametrize(
    "wrong",
    [{}, {"carry_over": 0.5}, {"view": -1}, {"view": 1e6 + 1}, {"view": 0.0000001}, {"view": float("nan")}],
)
def test_weights_outside_the_limits_are_refused(wrong):
    with pytest.raises(ValueError, match="view"):
        Weights(**wrong)


@pytest.mark.parametrize(
    "period, first, last, previous",
    [
        ("daily", "2028-03-01", "2028-03-01", "2028-02-29"),
        ("weekly", "2028-02-28", "2028-03-05", "2028-02-21"),
        ("monthly", "2028-03-01", "2028-03-31", "2028-02-01"),
        ("7d", "2028-02-24", "2028-03-01", "2028-02-23"),
        ("30d", "2028-02-01", "2028-03-01", "2028-01-31"),
        ("hourly", "2028-03-01", "2028-03-01", "2028-02-29"),
    ],
)
def test_periods_around_a_leap_day(period, first, last, previous):
    span = Span.containing(period, date(2028, 3, 1))
    assert [str(day) for day in (span.first, span.last, span.previous.first)] == [first, last, previous]


def test_the_next_periods_are_live_from_ten_minutes_before():
    def live(moment):
        return {str(board) for board in live_boards(datetime.fromisoformat(moment).timestamp(), ZoneInfo("UTC"))}

    added = live("2026-05-31T23:50:00Z") - live("2026-05-31T23:49:59Z")
    assert added == {"hourly 2026-06-01 00:00", "daily 2026-06-01", "weekly 2026-06-01", "monthly 2026-06-01"}


@pytest.mark.parametrize("noon, hours", [("2026-03-29T12:00:00Z", 23), ("2026-10-25T12:00:00Z", 25)])
def test_carry_over_stays_at_ten_to_midnight_across_daylight_saving(noon, hours):
    london = ZoneInfo("Europe/London")
    last, coming = ROUTINES[0].around(datetime.fromisoformat(noon).timestamp(), london)
    assert coming - last == hours * 3600
    assert {f"{datetime.fromtimestamp(due, london):%H:%M}" for due in (last, coming)} == {"23:50"}
