"""Weights, and exact scores from counts. SQL and Python both take their coefficients from `Scoring`."""

import math
from collections.abc import Mapping
from datetime import date
from fractions import Fraction
from typing import Self

from msgspec import Struct

from rankdeck.rules.counts import SCALES, Counts, ProductCounts
from rankdeck.rules.periods import DAY, Board, Span, hour_number

MICRO = 10**6
MAX_WEIGHT = 10**6
MAX_AMOUNT_UNIT = 10**9
MAX_FORMULAS = 8
CARRIED_DAYS = 6
WEIGHT_NAMES = ("view", "like", "cart", "order", "unit", "amount", "logAmount")  # in the order of counts.COLUMNS


def exact(weight: float) -> Fraction:
    """The decimal that was typed. Within the limits on weights, a double's shortest form is just that."""
    return Fraction(repr(weight))


def check_weight(name: str, weight: float, most: int) -> None:
    if not 0 <= weight <= most or (exact(weight) * MICRO).denominator != 1:
        raise ValueError(f"{name} must be 0 to {most:,}, with at most 6 decimals")


class Weights(Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    view: float = 0
    like: float = 0
    cart: float = 0
    order: float = 0
    unit: float = 0
    amount: float = 0
    amount_unit: int = 1
    log_amount: float = 0
    carry_over: float = 0

    def __post_init__(self) -> None:
        for name, weight in zip(WEIGHT_NAMES, self.per_column, strict=True):
            check_weight(name, weight, MAX_WEIGHT)
        check_weight("carryOver", self.carry_over, 1)
        if not 1 <= self.amount_unit <= MAX_AMOUNT_UNIT:
            raise ValueError(f"amountUnit must be a whole number from 1 to {MAX_AMOUNT_UNIT:,}")
        if not any(self.per_column):
            raise ValueError(f"one of {', '.join(WEIGHT_NAMES)} must be above 0")

    @property
    def per_column(self) -> tuple[float, ...]:
        return (self.view, self.like, self.cart, self.order, self.unit, self.amount, self.log_amount)

    @property
    def points_per_count(self) -> list[Fraction]:
        divisors = (1, 1, 1, 1, 1, self.amount_unit, 1)
        return [exact(w) / scale / d for w, scale, d in zip(self.per_column, SCALES, divisors, strict=True)]


DEFAULT_WEIGHTS = Weights(view=0.1, like=0.2, amount=0.7, amount_unit=10000, carry_over=0.1)


def day_shares(span: Span, carry_over: float, rates: Mapping[date, float]) -> dict[date, Fraction]:
    """How much of each day's raw score a span takes."""
    shares = dict.fromkeys(span.days, Fraction(1))
    if span.period == "daily" and carry_over:
        for day in (span.first - DAY * back for back in range(CARRIED_DAYS)):
            shares[day - DAY] = shares[day] * exact(rates.get(day, carry_over))
    return {day: share for day, share in shares.items() if share}


class Scoring(Struct, frozen=True):
    """A span's score in whole numbers: total = Σ share × Σ coefficient × count, and score = total / denominator."""

    coefficients: tuple[int, ...]
    shares: dict[int, int]  # by the date's ordinal
    hour: int | None  # of an hourly span, which takes only that hour of its day
    denominator: int

    @classmethod
    def of(cls, span: Span, weights: Weights, rates: Mapping[date, float]) -> Self:
        points, shares = weights.points_per_count, day_shares(span, weights.carry_over, rates)
        point_scale = math.lcm(*(value.denominator for value in points))
        share_scale = math.lcm(*(value.denominator for value in shares.values()))
        return cls(
            tuple(int(value * point_scale) for value in points),
            {day.toordinal(): int(share * share_scale) for day, share in shares.items()},
            hour_number(span.first, span.hour) if span.period == "hourly" else None,
            point_scale * share_scale,
        )

    def share_of(self, hour: int) -> int:
        return self.shares.get(hour // 24, 0) if self.hour in (None, hour) else 0

    def weigh(self, products: ProductCounts) -> dict[str, int]:
        """Each product's total, before its day's share."""
        c0, c1, c2, c3, c4, c5, c6 = self.coefficients
        return {
            product: c0 * n0 + c1 * n1 + c2 * n2 + c3 * n3 + c4 * n4 + c5 * n5 + c6 * n6
            for product, (n0, n1, n2, n3, n4, n5, n6) in products.items()
        }

    def millionths(self, total: int) -> int:
        return (2 * MICRO * total + self.denominator) // (2 * self.denominator)

    def score(self, total: int) -> float:
        return self.millionths(total) / MICRO


def add_points(totals: dict[str, int], points: dict[str, int], share: int) -> None:
    before = totals.get
    for product, value in points.items():
        totals[product] = before(product, 0) + value * share


class Rules(Struct, frozen=True):
    """Everything that operators set which decides a score."""

    formulas: dict[str, Weights]
    rates: dict[date, float]

    def scoring(self, board: Board) -> Scoring | None:
        weights = self.formulas.get(board.formula)
        return None if weights is None else Scoring.of(board.span, weights, self.rates)


class Part(Struct):
    name: str
    count: float
    weight: float
    points: float


def explain(
    span: Span, weights: Weights, rates: Mapping[date, float], days: Mapping[date, Counts]
) -> tuple[float, list[Part]]:
    """A product's score, and parts that add up to it. `days` has its counts on the days that the span takes."""
    per_count, shares = weights.points_per_count, day_shares(span, weights.carry_over, rates)
    own = [sum(counts[n] for day, counts in days.items() if day >= span.first) for n in range(len(SCALES))]
    terms = [
        (name, Fraction(count, scale), points * scale)
        for name, count, scale, points in zip(WEIGHT_NAMES, own, SCALES, per_count, strict=True)
    ]
    if rate := shares.get(span.first - DAY):
        carried = sum(
            shares[day] * count * points
            for day, counts in days.items()
            if day < span.first
            for count, points in zip(counts, per_count, strict=True)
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
