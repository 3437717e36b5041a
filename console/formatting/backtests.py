"""Text for a backtest's result, shared by the console and the commands."""

from collections.abc import Iterator
from operator import itemgetter
from typing import Any

from console.formatting.arguments import weight_arguments
from rankdeck.rules.scoring.presets import PRESETS

TIE_MARGIN = 0.02  # shares within this fraction of each other count as a tie
SUGGESTION, HINDSIGHT = "suggestion", "best possible, in hindsight"

Json = dict[str, Any]


def _name(candidate: Json) -> str:
    if candidate["period"] == "trending":
        return "trending"
    words = weight_arguments(candidate["weights"])
    presets = (
        f"{name} (preset)" for name, each in PRESETS.items() if set(weight_arguments(each.weights)) == set(words)
    )
    return candidate.get("formula") or next(presets, " ".join(words))


def measure(result: Json) -> str:
    return f"How much of each day's sales was on the top {result['size']} of the evening before"


def standings(result: Json) -> list[Json]:
    """Returns the result's rows, best first and hindsight last, each with a `name` and a `bar` length from 0 to 1."""
    rows = [candidate | {"name": _name(candidate)} for candidate in result["candidates"]]
    if SUGGESTION in result:
        rows.insert(0, result[SUGGESTION] | {"name": SUGGESTION})
    rows.sort(key=lambda row: -row["lines"])
    rows.append(result["hindsight"] | {"name": HINDSIGHT})
    most = max(row["lines"] for row in rows) or 1
    return [row | {"bar": row["lines"] / most} for row in rows]


def carry_over_last(weights: Json) -> Json:
    return dict(sorted(weights.items(), key=lambda pair: pair[0] == "carryOver"))


def suggestion_comparisons(result: Json) -> Iterator[str]:
    if candidates := result["candidates"]:
        suggestion = result[SUGGESTION]
        best, top_revenue = (max(candidates, key=itemgetter(share)) for share in ("lines", "revenue"))
        yield _verdict(suggestion["lines"], best["lines"], f"{_name(best)} as {best['period']}")
        if top_revenue["revenue"] > suggestion["revenue"] * (1 + TIE_MARGIN):
            name = f"{_name(top_revenue)} as {top_revenue['period']}"
            yield f"{name} caught more revenue, which a few large orders can decide."


def _verdict(share: float, other: float, name: str) -> str:
    if abs(share - other) <= TIE_MARGIN * other:
        return f"It ties with the best of the others, {name}."
    if share < other:
        return f"It caught {1 - share / other:.0%} fewer order lines than {name}."
    more = f"{share / other - 1:.0%} more" if other else "more"
    return f"It caught {more} order lines than the best of the others, {name}."
