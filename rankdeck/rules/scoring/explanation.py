"""Why a product has its score."""

import math
from collections.abc import Mapping
from datetime import date
from fractions import Fraction

from msgspec import Struct

from rankdeck.rules.counting.counts import COLUMNS, COUNTS, Counts
from rankdeck.rules.scoring.periods import Span, Trending
from rankdeck.rules.scoring.rankers import BASELINE_DAYS, DAMPING, MICRO, MIN_TRENDING, trend_millionths
from rankdeck.rules.scoring.scorer import window_of
from rankdeck.rules.scoring.weights import Weights


class Part(Struct):
    name: str
    count: float
    weight: float
    points: float


def explain(
    span: Span, weights: Weights, rates: Mapping[date, float], days: Mapping[date, Counts]
) -> tuple[float, list[Part]]:
    """Returns a product's score, and parts that add up to it. `days` has its daily counts in the span's window."""
    if isinstance(span.rule, Trending):
        return _explain_trend(*_visitors(span, days))
    per_count, shares = weights.points_per_count, window_of(span, weights.carry_over, rates).days
    own = [counts for day, counts in days.items() if day >= span.first]
    terms = [
        (count.weight, Fraction(sum(counts[n] for counts in own if n < len(counts)), count.scale), points * count.scale)
        for n, (count, points) in enumerate(zip(COUNTS, per_count, strict=True))
    ]
    if rate := shares.get(span.first.toordinal() - 1):
        carried = sum(
            shares[day.toordinal()] * count * points
            for day, counts in days.items()
            if day < span.first
            for count, points in zip(counts, per_count, strict=False)
        )
        terms.append(("carryOver", carried / rate, rate))

    # Rounding the running sum, not each term, makes the parts add up to the rounded score.
    parts, running, shown = [], Fraction(0), 0
    for name, count, weight in terms:
        if weight:
            running += count * weight
            before, shown = shown, math.floor(running * MICRO + Fraction(1, 2))
            figure = int(count) if count.denominator == 1 else round(float(count), 6)
            parts.append(Part(name, figure, float(weight), (shown - before) / MICRO))
    return shown / MICRO, parts


def summary(span: Span, days: Mapping[date, Counts]) -> str | None:
    """Returns why a product is trending or not, in words for a storefront. Returns None for other periods."""
    if not isinstance(span.rule, Trending):
        return None
    now, before = _visitors(span, days)
    usual = f"{before / BASELINE_DAYS:,.{1 if before >= BASELINE_DAYS else 2}f}".rstrip("0").rstrip(".")
    too_few = f": trending takes at least {MIN_TRENDING}" * (now < MIN_TRENDING)
    return f"{now:,} {'person' if now == 1 else 'people'} in 24 hours, usually {usual}{too_few}"


def _visitors(span: Span, days: Mapping[date, Counts]) -> tuple[int, int]:
    """Returns the visitors in the last 24 hours, and the total over the baseline days."""
    place = COLUMNS.index("visitors")
    now = sum(counts[place] for day, counts in days.items() if day >= span.first)
    return now, sum(counts[place] for counts in days.values()) - now


def _explain_trend(now: int, before: int) -> tuple[float, list[Part]]:
    usual, score = before / BASELINE_DAYS, trend_millionths(now, before)
    weight = 1 / math.sqrt(usual + DAMPING)
    gained = round(now * weight * MICRO) if before else score
    return score / MICRO, [
        Part("now", now, weight, gained / MICRO),
        Part("usual", round(usual, 6), -weight, (score - gained) / MICRO),
    ]
