"""The last 24 hours, trending, and ranges of dates."""

from datetime import date, timedelta
from decimal import ROUND_HALF_UP, Decimal, localcontext

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rankdeck.rules.counting.counts import COLUMNS
from rankdeck.rules.scoring.explanation import explain, summary
from rankdeck.rules.scoring.periods import Span, hour_number, hour_start
from rankdeck.rules.scoring.presets import PRESETS
from rankdeck.rules.scoring.scorer import Scorer
from rankdeck.rules.scoring.weights import DEFAULT_WEIGHTS, Weights

DAY = date(2028, 3, 1)
TRENDING = Span.containing("trending", DAY, 9)


def visitors(count):
    return [count * (column == "visitors") for column in COLUMNS]


def trend(now, before):
    scoring = Scorer.of(TRENDING, DEFAULT_WEIGHTS, {})
    parts = (hour_number(DAY, 9), now), (hour_number(DAY - timedelta(2), 0), before)
    return scoring.score(sum(scoring.window.factor(hour) * scoring.weigh({"": visitors(n)})[""] for hour, n in parts))


@pytest.mark.parametrize("hour, first", [(0, "2028-02-29 01"), (22, "2028-02-29 23"), (23, "2028-03-01 00")])
def test_24_hours_end_with_the_hour_and_move_on_by_one(hour, first):
    span = Span.containing("24h", DAY, hour)
    hours, earlier = (list(Scorer.of(each, DEFAULT_WEIGHTS, {}).window.hours) for each in (span, span.previous))
    assert (f"{hour_start(hours[0]):%F %H}", len(hours), hours[-1]) == (first, 24, hour_number(DAY, hour))
    assert (str(span.first), span.last) == (first[:10], DAY)
    assert earlier == [number - 1 for number in hours] and span.previous.following == span


def test_the_usual_days_end_two_days_before_the_date():
    days = Scorer.of(TRENDING, DEFAULT_WEIGHTS, {}).window.days
    assert sorted(DAY.toordinal() - day for day in days) == list(range(2, 30))


@given(st.integers(0, 10**9) | st.integers(0, 50), st.integers(0, 10**10) | st.integers(0, 500))
def test_a_trend_is_rounded_exactly_and_its_parts_add_up(now, before):
    with localcontext(prec=60):
        usual = Decimal(before) / 28
        expected = float(((now - usual) / (usual + 3).sqrt()).quantize(Decimal("0.000001"), ROUND_HALF_UP))
    assert trend(now, before) == (expected if now >= 3 else 0)
    score, parts = explain(TRENDING, DEFAULT_WEIGHTS, {}, {DAY: visitors(now), DAY - timedelta(29): visitors(before)})
    assert score == expected == pytest.approx(sum(part.points for part in parts), abs=1e-6)


@pytest.mark.parametrize(
    "now, before, words",
    [
        (41, 168, "41 people in 24 hours, usually 6"),
        (1200, 280, "1,200 people in 24 hours, usually 10"),
        (3, 1, "3 people in 24 hours, usually 0.04"),
        (1, 0, "1 person in 24 hours, usually 0: trending takes at least 3"),
    ],
)
def test_a_trend_in_words(now, before, words):
    assert summary(TRENDING, {DAY - timedelta(1): visitors(now), DAY - timedelta(2): visitors(before)}) == words


def test_a_range_follows_one_of_equal_length():
    span = Span.between(DAY, DAY + timedelta(2))
    assert (str(span), str(span.previous)) == ("2028-03-01 to 2028-03-03", "2028-02-27 to 2028-02-29")
    assert span.previous.following == span
    assert list(Scorer.of(span, DEFAULT_WEIGHTS, {}).window.days) == [day.toordinal() for day in span.days]


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_is_a_formula(name):
    assert msgspec.convert(PRESETS[name].weights, Weights).by_name.items() >= PRESETS[name].weights.items()
