"""JMESPath's functions, using exact numbers, and our extensions. All are pure."""

import math
from base64 import b64decode
from collections.abc import Callable
from datetime import UTC
from decimal import Decimal
from functools import reduce
from hashlib import blake2b
from typing import Any

import msgspec

from rankdeck.rules.events import Rejected
from rankdeck.rules.parsing import values
from rankdeck.rules.parsing.values import EXACT, shown
from rankdeck.sources import connect

TYPES = {str: "string", int: "number", Decimal: "number", bool: "boolean", list: "array", dict: "object"}
_encode = msgspec.json.Encoder(decimal_format="number", order="sorted").encode
encode_json = msgspec.json.Encoder(decimal_format="number").encode


def equal(one: Any, other: Any) -> bool:
    return one == other and (type(one) is bool) == (type(other) is bool)


def _of(value: Any, *types: type) -> Any:
    if type(value) not in types:
        raise TypeError(f"{shown(value)} is not of the type {' or '.join(TYPES[each] for each in types)}")
    return value


def _number(value: Any) -> int | Decimal:
    """Parses a number. Strings are accepted, since shops send amounts as text."""
    return values.number(value, "what a source calculates with")


def _to_number(value: Any) -> int | Decimal | None:
    try:
        return _number(value)
    except Rejected:
        return None


def _add(one: int | Decimal, other: int | Decimal) -> int | Decimal:
    return one + other if type(one) is int and type(other) is int else EXACT.add(one, other)


def _sum(items: Any) -> int | Decimal:
    return reduce(_add, map(_number, [0, *_of(items, list)]))


def _arithmetic(operation: Callable[[Any, Any], int | Decimal]) -> Callable[[Any, Any], int | Decimal | None]:
    return lambda one, other: None if one is None or other is None else operation(_number(one), _number(other))


def _contains(within: Any, wanted: Any) -> bool:
    if type(wanted) is str or type(within) is str:
        return type(wanted) is str and wanted in _of(within, list, str)
    return any(equal(item, wanted) for item in _of(within, list))


def _sortable(key: Callable[[Any], Any] = lambda item: item) -> Callable[[Any], Any]:
    return lambda item: _of(key(item), int, Decimal, str)


def _key(*parts: Any) -> str | None:
    """Builds an eventId that is unique to its parts. The result is stored, so it must never change."""
    texts = []
    for part in parts:
        if part is None or part == "":
            return None
        text = part if type(part) is str else values.identifier(part, "a part of the eventId")
        texts.append(text.replace("%", "%25").replace(":", "%3A") if ":" in text or "%" in text else text)
    return values.fitted_id(":".join(texts), values.MAX_EVENT_ID)


def _digest(*parts: Any) -> str:
    """Hashes the parts, treating 7 and "7" alike. The result is stored, so it must never change."""
    return blake2b(_encode([str(part) if type(part) is int else part for part in parts]), digest_size=12).hexdigest()


def _has_only(fields: Any, *names: str) -> bool:
    """Returns whether the object has no other fields. Lets, whose names begin with _, are ignored."""
    return all(name in names or name.startswith("_") for name in _of(fields, dict))


def _fitted(value: Any) -> str | None:
    return None if value is None else values.fitted_id(values.identifier(value, "productId")) or None


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": lambda number: EXACT.abs(_number(number)),
    "avg": lambda items: EXACT.divide(_sum(items), len(items)) if _of(items, list) else None,
    "ceil": lambda number: math.ceil(_number(number)),
    "contains": _contains,
    "ends_with": lambda text, end: _of(text, str).endswith(_of(end, str)),
    "floor": lambda number: math.floor(_number(number)),
    "join": lambda separator, texts: _of(separator, str).join(_of(texts, list)),
    "keys": lambda fields: list(_of(fields, dict)),
    "length": lambda value: len(_of(value, str, list, dict)),
    "map": lambda each, items: [each(item) for item in _of(items, list)],
    "max": lambda items: max(_of(items, list), key=_sortable(), default=None),
    "max_by": lambda items, key: max(_of(items, list), key=_sortable(key), default=None),
    "merge": lambda *objects: reduce(lambda merged, more: merged | _of(more, dict), objects, {}),
    "min": lambda items: min(_of(items, list), key=_sortable(), default=None),
    "min_by": lambda items, key: min(_of(items, list), key=_sortable(key), default=None),
    "not_null": lambda *choices: next((choice for choice in choices if choice is not None), None),
    "reverse": lambda value: _of(value, str, list)[::-1],
    "sort": lambda items: sorted(_of(items, list), key=_sortable()),
    "sort_by": lambda items, key: sorted(_of(items, list), key=_sortable(key)),
    "starts_with": lambda text, start: _of(text, str).startswith(_of(start, str)),
    "sum": _sum,
    "to_array": lambda value: value if type(value) is list else [value],
    "to_number": _to_number,
    "to_string": lambda value: value if type(value) is str else _encode(value).decode(),
    "type": lambda value: TYPES.get(type(value), "null"),
    "values": lambda fields: list(_of(fields, dict).values()),
    # Ours. `if` is among the expressions, since it evaluates only the branch that it takes.
    "add": _arithmetic(_add),
    "subtract": _arithmetic(EXACT.subtract),
    "multiply": _arithmetic(EXACT.multiply),
    "divide": _arithmetic(EXACT.divide),
    "modulo": _arithmetic(EXACT.remainder),
    "has_only": _has_only,
    "null_if": lambda value, absent: None if value == absent and equal(value, absent) else value,
    "key": _key,
    "digest": _digest,
    "fitted": _fitted,
    "from_base64": lambda text: None if text is None else b64decode(_of(text, str), validate=True).decode(),
    "instant": lambda time: None if time is None else values.instant(time, UTC),
    "wall_clock": connect.wall_clock,
    "connect_row": connect.decoded_row,
}
