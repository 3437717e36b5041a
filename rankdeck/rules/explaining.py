"""Why a product has its score."""

import math
from collections.abc import Mapping
from datetime import date
from fractions import Fraction

from msgspec import Struct

from rankdeck.rules.counts import COUNTS, Counts
from rankdeck.rules.periods import Span
from rankdeck.rules.rankers import MICRO
from rankdeck.rules.scoring import window_of
from rankdeck.rules.weights import Weights


class Part(Struct):
    name: str
    count: float
    weight: float
    points: float


def explain(
    span: Span, weights: Weights, rates: Mapping[date, float], days: Mapping[date, Counts]
) -> tuple[float, list[Part]]:
    """A product's score, and parts that add up to it. `days` has its counts in the span's window, day by day."""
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
