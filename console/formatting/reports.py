"""Formats a report's figures for the console and the commands."""

from typing import Any

from console.formatting import text
from rankdeck.rules.analysis.report_terms import REPORTED

SECONDARY_COLUMNS = ("views", "purchases", "units", "revenue")  # the columns shown beside the sort column

Json = dict[str, Any]


def label(field: str) -> str:
    return REPORTED[field].label.capitalize()


def figure(row: Json, field: str, totals: Json) -> str:
    """Formats a figure. Revenue has decimals in every row or in none."""
    with_cents = field == "revenue" and (totals["revenue"] % 1 or totals["previous"]["revenue"] % 1)
    return f"{row[field]:,.2f}" if with_cents else text.count(row[field])


def difference(row: Json, field: str) -> float:
    return row[field] - row["previous"][field]


def change(row: Json, field: str) -> str:
    """Formats the change as +12%, -3% or =, or as a dash if the previous value was 0."""
    now, before = row[field], row["previous"][field]
    if now == before:
        return "="
    return f"{now / before - 1:+,.0%}" if before > 0 else text.NOTHING


def dates_before(meta: Json) -> str:
    return text.dates({"from": meta["previousFrom"], "to": meta["previousTo"]})
