"""The job that replays history, to see which weights would have predicted each day's orders."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any

import msgspec

from rankdeck.errors import RankdeckError
from rankdeck.ledger.counts import folding
from rankdeck.ledger.counts.history import LedgerHistory
from rankdeck.ledger.merchandising import formulas
from rankdeck.rules.analysis.backtesting import SALES, Sales, best_possible, eve, sales, top
from rankdeck.rules.analysis.weight_search import PEOPLE, Search
from rankdeck.rules.counting.counts import COLUMNS
from rankdeck.rules.events import AMOUNT_SCALE
from rankdeck.rules.scoring.boards import DEFAULT_FORMULA
from rankdeck.rules.scoring.periods import PERIOD_NAMED, Span
from rankdeck.rules.scoring.scorer import Rules, Scorer
from rankdeck.rules.scoring.weights import Weights
from workers.jobs.context import Context, Result

LONGEST_WINDOW = 31  # days
FEW_DAYS, FEW_LINES = 14, 1000
CAVEAT = "This measures prediction, not sales caused: a product may well have sold as much without being shown."


@dataclass
class Candidate:
    weights: Weights
    period: str
    formula: str | None = None
    predicted: Sales = Sales()  # noqa: RUF009 (it can't be changed)

    def outcome(self, sold: Sales) -> Result:
        named = {"formula": self.formula} if self.formula else {}
        return {**named, "weights": self.weights, "period": self.period, **self.predicted.shares_of(sold)}


def _candidates(asked: list[dict[str, Any]] | None, rules: Rules) -> Iterator[Candidate]:
    usual = [{"formula": name, "period": period} for name in rules.formulas for period in ("daily", "7d")]
    for each in usual if asked is None else asked:
        period, name = each["period"], each.get("formula", DEFAULT_FORMULA)
        if own := PERIOD_NAMED[period].weights:
            yield Candidate(own, period)
        elif "weights" in each:
            yield Candidate(msgspec.convert(each["weights"], Weights), period)
        elif name in rules.formulas:
            yield Candidate(rules.formulas[name], period, name)
        else:
            raise RankdeckError(f"there is no formula {name!r}")


def _columns(candidates: list[Candidate], suggest: bool) -> list[str]:
    weighed = (column for c in candidates for column, w in zip(COLUMNS, c.weights.per_column, strict=True) if w)
    return list(dict.fromkeys([*SALES, "buyers", *weighed, *(PEOPLE.values() if suggest else ())]))


def backtest(context: Context) -> Result:
    """Runs a backtest. It writes nothing, so an interrupted one simply starts again."""
    ledger, params = context.ledger, context.params
    days = Span.between(date.fromisoformat(params["from"]), date.fromisoformat(params["to"])).days
    size, suggest, rules = params["size"], params.get("suggest", False), formulas.rules(ledger)
    candidates = list(_candidates(params.get("candidates"), rules))
    folding.fold_all(ledger)
    history = LedgerHistory(ledger, _columns(candidates, suggest), context.stores.settings.catalogue_only)

    def walk(some: list[date]) -> Iterator[date]:
        for day in some:
            context.report((day - days[0]).days / len(days))
            history.evict_before(day.toordinal() - LONGEST_WINDOW)
            yield day

    half = len(days) // 2 if suggest else 0
    search = Search(history, rules.rates, size)
    for day in walk(days[:half]):
        search.learn(day)
    suggested = [Candidate(*search.choice())] if suggest else []

    sold, hindsight, selling_days, has_people = Sales(), Sales(), 0, False
    for day in walk(days[half:]):
        rows = history.day(day.toordinal())
        if any(rows.columns[name].any() for name in SALES):
            sold, hindsight = sold.plus(sales(rows)), hindsight.plus(best_possible(history, rows, size))
            selling_days, has_people = selling_days + 1, has_people or rows.columns["buyers"].max() > 1
            for each in (*candidates, *suggested):
                first = top(history, Scorer.of(eve(each.period, day), each.weights, rules.rates), size)
                each.predicted = each.predicted.plus(sales(rows, first))

    result = {
        "from": days[half],
        "to": days[-1],
        "size": size,
        "sold": {"days": selling_days, "orderLines": sold.lines, "revenue": Decimal(sold.revenue) / AMOUNT_SCALE},
        "candidates": [each.outcome(sold) for each in candidates],
        "hindsight": hindsight.shares_of(sold),
        "notes": [*_caveats(sold, selling_days, has_people, search if suggest else None), CAVEAT],
    }
    if suggest:
        result |= {"suggestion": suggested[0].outcome(sold), "searched": {"from": days[0], "to": days[half - 1]}}
    return result


def _caveats(sold: Sales, selling_days: int, has_people: bool, search: Search | None) -> Iterator[str]:
    if search and not search.days:
        yield "Nothing was sold in the first half, so the suggestion is only a usual choice."
    if sold.lines <= 0:
        yield "Nothing was sold on these days, net of refunds, so there is nothing to measure."
        return
    if selling_days < FEW_DAYS or sold.lines < FEW_LINES:
        yield "These are few days or orders, so small differences may be chance."
    if not has_people:
        yield "No product had two buyers on one day. If orders name no user and no order id, person weights say little."
