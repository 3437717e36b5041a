"""Searches for the person weights, carry-over and period that best predict the next day's orders.

The best fit to a few days is mostly noise. So the search starts from a good default for the shop's traffic, and leaves
it only for a candidate that wins by more than the day-to-day variance.
"""

from collections.abc import Mapping
from datetime import date
from itertools import product
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from rankdeck.rules.analysis.backtesting import History, eve
from rankdeck.rules.analysis.count_arrays import CountArrays
from rankdeck.rules.scoring.presets import PRESETS
from rankdeck.rules.scoring.scorer import window_of
from rankdeck.rules.scoring.weights import Weights

PEOPLE = {"visitor": "visitors", "liker": "likers", "carter": "carters", "buyer": "buyers"}
POPULAR = np.array([PRESETS["popular"].weights[name] for name in PEOPLE])
_LIKERS, _CARTERS = (0, 0.2, 0.7), (0, 0.2, 0.7, 2)
MIXES = np.array(
    [*product((0, 0.01, 0.03, 0.1, 0.3, 1), _LIKERS, _CARTERS, [0.7]), *product([0.1], _LIKERS, _CARTERS, [0])]
)
DENSE_VISITORS = 10  # a week, at the lowest rank shown. With fewer, weekly ranks are noise and a month does better.


class Lookback(NamedTuple):
    """How far back a board looks."""

    period: str
    carry_over: float = 0


DENSE, WEEK, SPARSE = Lookback("daily", 0.8), Lookback("7d"), Lookback("30d")
LOOKBACKS = [*(Lookback("daily", rate) for rate in (0.1, 0.3, 0.5, 0.7, 0.8, 0.9)), WEEK, SPARSE]


class Search:
    """Learns from one day at a time. It works in floats; its choice is then backtested exactly, like any candidate."""

    def __init__(self, history: History, rates: Mapping[date, float], size: int) -> None:
        self._history, self._rates, self._size = history, rates, size
        # Ranks are discounted gradually down to twice the size, which has less variance than a hard cutoff.
        self._rank_discount = np.minimum((2 * size - np.arange(2 * size)) / (1.5 * size), 1)
        self._captured: list[NDArray] = []  # by day, lookback and mix
        self._is_seen = np.zeros(len(PEOPLE), bool)
        self._is_dense = False

    @property
    def days(self) -> int:
        """The number of days with sales."""
        return len(self._captured)

    def learn(self, day: date) -> None:
        sold = self._history.day(day.toordinal())
        if not sold.columns["order_lines"].any():
            return
        windows = {lookback: self._window(lookback, day) for lookback in LOOKBACKS}
        people = {lookback: self._people(window) for lookback, window in windows.items()}
        lines = np.bincount(sold.products, sold.columns["order_lines"].astype(float), len(self._history.ids))
        self._captured.append(np.array([self._captured_by_mix(each, lines) for each in people.values()]))

        visitors, likers, carters, buyers = people[WEEK]
        self._is_seen |= [(visitors != buyers).any(), likers.any(), carters.any(), buyers.any()]
        open_days = sum(len(rows.products) > 0 for rows, _ in windows[WEEK])
        self._is_dense = (7 * visitors >= DENSE_VISITORS * max(open_days, 1)).sum() >= self._size

    def _window(self, lookback: Lookback, day: date) -> list[tuple[CountArrays, float]]:
        shares = window_of(eve(lookback.period, day), lookback.carry_over, self._rates).days
        return [(self._history.day(ordinal), float(share)) for ordinal, share in shares.items()]

    def _people(self, window: list[tuple[CountArrays, float]]) -> NDArray:
        """Returns the number of people, indexed by role and product."""
        people = np.zeros((len(PEOPLE), len(self._history.ids)))
        for (rows, share), (role, column) in product(window, enumerate(PEOPLE.values())):
            if rows.columns[column].any():
                people[role] += np.bincount(rows.products, rows.columns[column].astype(float), people.shape[1]) * share
        return people * self._history.listed

    def _captured_by_mix(self, people: NDArray, lines: NDArray) -> NDArray:
        """Returns the order lines that each mix captures. Only products near the top for some role are scored."""
        near = min(2 * len(self._rank_discount), len(lines))
        leaders = np.unique([np.argpartition(-each, near - 1)[:near] for each in (*people, POPULAR @ people)])
        scores = MIXES @ people[:, leaders]
        order = np.argsort(-scores, kind="stable")[:, : len(self._rank_discount)]
        captured = lines[leaders][order] * (np.take_along_axis(scores, order, 1) > 0)
        return captured @ self._rank_discount[: order.shape[1]]

    def choice(self) -> tuple[Weights, str]:
        """Returns the best weights and period.

        Roles that never occur get no weight, nor do visitors if all are buyers.
        """
        is_seen = self._is_seen | (not self._is_seen[-1])  # with no buyer, nothing has been learnt
        mixes = MIXES[allowed := ~MIXES[:, ~is_seen].any(1)]
        lookback = LOOKBACKS.index(DENSE if self._is_dense else SPARSE)
        mix = mixes.tolist().index((POPULAR * is_seen).tolist())
        if self.days > 2:
            captured = np.array(self._captured)[:, :, allowed]
            gains = captured - captured[:, lookback, mix, None, None]
            errors = 2 + 10 / self.days  # standard errors; more when they are estimated from few days
            lower_bound = gains.mean(0) - errors * gains.std(0, ddof=1) / np.sqrt(self.days)
            if lower_bound.max() > 0:
                lookback, mix = map(int, np.unravel_index(lower_bound.argmax(), lower_bound.shape))
        weights = {name: weight for name, weight in zip(PEOPLE, mixes[mix].tolist(), strict=True) if weight}
        simplest = dict.fromkeys(weights, 1) if len(weights) == 1 else weights
        period, carry_over = LOOKBACKS[lookback]
        return msgspec.convert(simplest | {"carryOver": carry_over}, Weights), period
