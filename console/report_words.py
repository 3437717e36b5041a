"""A report's figures in words, as the console and the commands show them."""

from typing import Any

from console import text
from rankdeck.rules.analysis.report_terms import REPORTED

IN_ROWS = ("views", "purchases", "units", "revenue")  # the figures that stand beside the one sorted by

Json = dict[str, Any]


def label(field: str) -> str:
    return REPORTED[field].label.capitalize()


def figure(row: Json, field: str, totals: Json) -> str:
    """Revenue has cents in every row, or in none."""
    with_cents = field == "revenue" and (totals["revenue"] % 1 or totals["previous"]["revenue"] % 1)
    return f"{row[field]:,.2f}" if with_cents else text.count(row[field])


def difference(row: Json, field: str) -> float:
    return row[field] - row["previous"][field]


def change(row: Json, field: str) -> str:
    """+12%, -3% or =. A dash where there was nothing before."""
    now, before = row[field], row["previous"][field]
    if now == before:
        return "="
    return f"{now / before - 1:+,.0%}" if before > 0 else text.NOTHING


def dates_before(meta: Json) -> str:
    return text.dates({"from": meta["previousFrom"], "to": meta["previousTo"]})
