"""The search, on made-up shops whose best weights are known."""

from datetime import date, timedelta

import numpy as np
import pytest

from console.equivalents import weight_arguments
from rankdeck.rules.analysis.count_arrays import CountArrays
from rankdeck.rules.analysis.weight_search import PEOPLE, Search

FIRST, PRODUCTS, SIZE = date(2026, 1, 1), 200, 10
POPULARITY = 1 / np.arange(1, PRODUCTS + 1) ** 0.7


class MadeUpPast:
    ids, listed = list(map(str, range(PRODUCTS))), np.ones(PRODUCTS, bool)

    def __init__(self, buyers, **others):
        """Each by day and product."""
        self.columns = dict.fromkeys(PEOPLE.values(), buyers * 0) | {"visitors": buyers, "buyers": buyers} | others
        self.columns["order_lines"] = buyers

    def day(self, ordinal):
        number = ordinal - FIRST.toordinal()
        rows = np.arange(PRODUCTS if number >= 0 else 0)
        return CountArrays(rows, {name: each[max(number, 0), rows] for name, each in self.columns.items()})

    def suggestion(self):
        search = Search(self, {}, SIZE)
        for number in range(1, len(self.columns["buyers"])):
            search.learn(FIRST + timedelta(number))
        weights, period = search.choice()
        return weights.by_name, period


@pytest.mark.parametrize("seed", range(5))
def test_a_short_and_sparse_log_of_orders_is_not_fitted(seed):
    weights, period = MadeUpPast(np.random.default_rng(seed).poisson(2 * POPULARITY, (10, PRODUCTS))).suggestion()
    assert (weight_arguments(weights), period) == (["buyer=1"], "30d")


def test_where_tastes_change_daily_the_carry_over_is_low():
    rng = np.random.default_rng(1)
    fads = np.exp(rng.normal(size=(41, PRODUCTS)))
    weights, period = MadeUpPast(rng.poisson(5 * fads[1:] * fads[:-1])).suggestion()
    assert period == "daily" and weights["carryOver"] <= 0.3


def test_signals_that_predict_orders_gain_weight_and_misleading_ones_lose_it():
    rng = np.random.default_rng(1)
    carters = rng.poisson(np.exp(rng.normal(size=(41, PRODUCTS))))
    buyers, idlers = rng.poisson(carters[:-1]), rng.poisson(500 * POPULARITY, (40, PRODUCTS))
    weights, _ = MadeUpPast(buyers, carters=carters[1:], visitors=buyers + carters[1:] + idlers).suggestion()
    assert weights["carter"] > weights["buyer"] and weights["visitor"] <= 0.01 and not weights["liker"]
