"""Distinguishes a table's row of totals from a row that lacks a field."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from rankdeck.rules.events import Rejected
from rankdeck.rules.reading import Fields
from workers.importing.mapping.conversion import text_of

TOTALS = "this looks like a row of totals, not an event; it is left out"
LABEL = re.compile(
    r"((grand|sub|net|order|report)[ -]?)?(totals?|sum)( (general|geral|général|gerais))?|total(e|es|i|t|ais)|totaux"
    r"|totais|totaal|(gesamt|zwischen)?summe|gesamt|suma|soma|summa|razem|toplam|итого|всего|[合総小]計|[合总小]计|[합총소]계",
    re.IGNORECASE,
)


def is_label(text: str) -> bool:
    return bool(LABEL.fullmatch(text.partition("(")[0].strip(" :*")))


def unless_totals(fields: Fields, cells: Sequence[Any], has_times: bool) -> Fields | Rejected:
    """Rejects a row without a readable time if it looks like totals. `has_times`: the table has a time column."""
    first = next(filter(None, map(text_of, cells)), "")
    sums = [n for n in map(fields.get, ("quantity", "unitPrice", "totalPrice")) if isinstance(n, Decimal)]
    is_bare = not any(map(fields.get, ("productId", "orderId", "eventType", "occurredAt")))
    is_labelled = is_label(first) and (has_times or is_label(fields.get("productId") or first))
    if is_labelled or (has_times and is_bare and any(sums) and min(sums) >= 0):
        return Rejected(TOTALS)
    return fields
