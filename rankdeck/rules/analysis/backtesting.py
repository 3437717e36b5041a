"""Computes past boards' top products, and the share of the next day's sales that they captured."""

from collections.abc import Callable, Iterator
from datetime import date
from fractions import Fraction
from heapq import nlargest
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from rankdeck.rules.analysis.count_arrays import CountArrays, Numbers, summed
from rankdeck.rules.counting.counts import COLUMNS
from rankdeck.rules.scoring.periods import DAY, Span
from rankdeck.rules.scoring.rankers import MICRO, Ranker
from rankdeck.rules.scoring.scorer import Scorer

SALES = ("order_lines", "revenue")
FLOAT_ERROR = 1e-9  # a sum's relative rounding error; ample for millions of terms


class History(Protocol):
    """Gives the ledger's counts. Reading a day or an hour may add products to `ids`."""

    @property
    def ids(self) -> list[str]: ...

    @property
    def listed(self) -> NDArray[np.bool_]: ...

    def day(self, ordinal: int) -> CountArrays: ...

    def hour(self, number: int) -> CountArrays: ...


class Sales(NamedTuple):
    """Order lines and revenue, net of refunds."""

    lines: int = 0
    revenue: int = 0

    def plus(self, other: "Sales") -> "Sales":
        return Sales(self.lines + other.lines, self.revenue + other.revenue)

    def shares_of(self, whole: "Sales") -> dict[str, float]:
        """Returns each figure's share of `whole`, clamped to 0..1 because refunds can push it outside."""
        pairs = zip(self._fields, self, whole, strict=True)
        return {name: min(max(part / total, 0.0), 1.0) if total > 0 else 0.0 for name, part, total in pairs}


def eve(period: str, day: date) -> Span:
    """Returns the period's span at the end of the previous day."""
    return Span.containing(period, day - DAY, 23)


def sales(rows: CountArrays, products: Numbers | None = None) -> Sales:
    """Sums the sales of the given products, or of all products."""
    chosen = slice(None) if products is None else np.isin(rows.products, products)
    return Sales(*(sum(rows.columns[name][chosen].tolist()) for name in SALES))


def best_possible(history: History, rows: CountArrays, size: int) -> Sales:
    """Returns the most that `size` listed products could capture with hindsight, for lines and revenue separately."""
    each = (summed(rows.products, rows.columns[name], len(history.ids))[history.listed] for name in SALES)
    return Sales(*(sum(np.sort(sold[sold > 0])[-size:].tolist()) for sold in each))


def top(history: History, scoring: Scorer, size: int) -> Numbers:
    """Returns the board's exact top products. Floats are used only to prune products that can't be among them."""
    window = list(_window(history, scoring))
    terms = [
        (name, coefficient) for name, coefficient in zip(COLUMNS, scoring.coefficients, strict=True) if coefficient
    ]
    is_candidate = np.zeros(len(history.ids), bool)
    for rows, _ in window:
        is_candidate[rows.products] = True
    is_candidate &= history.listed
    if type(scoring.ranker) is Ranker and is_candidate.sum() > size:
        is_candidate &= _may_reach_top(window, terms, scoring.ranker.denominator, is_candidate, size)

    candidates = np.flatnonzero(is_candidate)
    places, totals = np.cumsum(is_candidate) - 1, np.zeros(len(candidates), object)
    for rows, factor in window:
        theirs = np.flatnonzero(is_candidate[rows.products])
        for name, coefficient in terms:
            counts = summed(places[rows.products[theirs]], rows.columns[name][theirs], len(candidates))
            some = np.flatnonzero(counts)
            totals[some] += counts[some].astype(object) * (coefficient * factor)
    return _first(candidates, totals.tolist(), scoring.score, history.ids, size)


def _window(history: History, scoring: Scorer) -> Iterator[tuple[CountArrays, int]]:
    """Yields the window's counts with their factors. At the end of a day, its hours are one hour or the whole day."""
    days, hours = scoring.window.days, scoring.window.hours
    if len(hours) == 24:
        days, hours = days | {hour // 24: factor for hour, factor in hours.items()}, {}
    yield from ((history.day(day), factor) for day, factor in days.items())
    yield from ((history.hour(hour), factor) for hour, factor in hours.items())


def _may_reach_top(
    window: list[tuple[CountArrays, int]], terms: list[tuple[str, int]], denominator: int, among: NDArray, size: int
) -> NDArray[np.bool_]:
    scores, magnitude = np.zeros(len(among)), 0.0
    for rows, factor in window:
        points = np.zeros(len(rows.products))
        for name, coefficient in terms:
            term = rows.columns[name].astype(float) * float(Fraction(coefficient * factor, denominator))
            points += term
            magnitude += np.abs(term).max(initial=0)
        scores += np.bincount(rows.products, points, len(among))
    last = np.partition(scores[among], -size)[-size]
    margin = FLOAT_ERROR * magnitude
    return (scores >= last - 2 * margin - 1 / MICRO) & (scores > -margin)  # scores that round alike are tied


def _first(products: Numbers, totals: list[int], score: Callable[[int], float], ids: list[str], size: int) -> Numbers:
    scores = {total: score(total) for total in set(totals)}
    listed = (
        (scores[total], ids[n], n) for n, total in zip(products.tolist(), totals, strict=True) if scores[total] > 0
    )
    return np.array([number for _, _, number in nlargest(size, listed)], int)
