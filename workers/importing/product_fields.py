"""A row's parent, categories, release date and attributes. Each reader raises Rejected."""

from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import Any

from rankdeck.rules import values
from rankdeck.rules.events import Rejected
from rankdeck.rules.products import category_path, checked_attributes, checked_categories
from rankdeck.rules.reading import parse_json

YEARS = range(1971, 3000)  # a bare `2026`, read as an epoch time, falls before them


def _parent(value: Any) -> str | None:
    if type(value) is str and not value.strip():
        return None
    try:
        return values.product_id(value)
    except Rejected as reason:
        raise Rejected(str(reason).replace("productId", "parentId", 1)) from None


def _categories(value: Any) -> tuple[str, ...] | None:
    if type(value) is str:
        if value.startswith(('["', "[]", "[ ", "[\n")):
            value = parse_json(value, "categories", 2)
        elif "|" not in value and ("," in value or ";" in value):
            raise Rejected(f"categories could be one or several; end each with |, or use JSON: {values.shown(value)}")
        else:
            value = [part for part in value.split("|") if part.strip()]
    return tuple(filter(None, map(category_path, checked_categories(value)))) or None


def _released_at(value: Any) -> date:
    if type(value) is int:  # as JSON has 20260301
        with suppress(ValueError):
            value = date.fromisoformat(str(value))
    if type(value) is not date or value.year not in YEARS:
        raise Rejected(f"releasedAt must be a date from {YEARS[0]} to {YEARS[-1]}: {values.shown(str(value))}")
    return value


def _attributes(value: Any) -> dict[str, str] | None:
    if type(value) is str and value.startswith("{"):
        value = parse_json(value, "attributes", 2)
    if type(value) is dict:  # a size of 42 is text to a shop
        value = {
            name: str(text) if type(text) in (int, Decimal) else text
            for name, text in value.items()
            if text is not None
        }
    return checked_attributes(value) or None


# By the field's name in files: its name in a patch, and its reader, which gives None where there is no value.
READERS = {
    "parentId": ("parent_id", _parent),
    "categories": ("categories", _categories),
    "releasedAt": ("released_at", _released_at),
    "attributes": ("attributes", _attributes),
}
