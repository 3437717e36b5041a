"""The rules for an event's single values: ids, numbers, times and order lines."""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import Any

from rankdeck.rules.events import AMOUNT_SCALE, Line, Rejected

MAX_PRODUCT_ID = 64
MAX_EVENT_ID = 128
MAX_QUANTITY = 10**7
MAX_AMOUNT = 10**12

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d{1,4})?", re.ASCII)
EXACT = Context(prec=100, rounding=ROUND_HALF_UP)
HUGE = 10**40  # Values are held to this before any arithmetic, which on 1e999999 would not end.
RENAME_HINT = "if the producer has another name for it, set RANKDECK_FIELDS"


def shown(value: object) -> str:
    text = str(value) if isinstance(value, Decimal) else repr(value)
    return text if len(text) <= 40 else text[:40] + "…"


def missing(field: str) -> Rejected:
    return Rejected(f"{field} is missing; {RENAME_HINT}")


def identifier(value: Any, field: str) -> str:
    if type(value) is str:
        return value
    if type(value) is int or (type(value) is Decimal and -HUGE < value < HUGE and value == int(value)):
        return str(int(value))
    raise Rejected(f"{field} must be text or an integer: {shown(value)}")


def product_id(value: Any) -> str:
    if type(value) is str:
        product = value.strip()
    elif value is None:
        raise missing("productId")
    else:
        product = identifier(value, "productId")
    if not 0 < len(product) <= MAX_PRODUCT_ID:
        raise Rejected(f"productId must have 1 to {MAX_PRODUCT_ID} characters: {shown(value)}")
    return product


def number(value: Any, field: str) -> int | Decimal:
    if type(value) is str and len(value) < 100 and NUMBER.fullmatch(value.strip()):
        value = Decimal(value)
    if type(value) is not int and type(value) is not Decimal:
        raise Rejected(f"{field} must be a number: {shown(value)}")
    if not -HUGE < value < HUGE:
        raise Rejected(f"{field} is too large: {shown(value)}")
    return value


def instant(value: Any, zone: tzinfo) -> int:
    """Epoch microseconds."""
    if type(value) is int and 100_000_000_000 <= value < 100_000_000_000_000:
        return value * 1000
    if type(value) is str and (len(value) > 100 or ":" in value or not NUMBER.fullmatch(value.strip())):
        try:
            moment = datetime.fromisoformat(value.strip())
        except ValueError:
            raise Rejected(f"occurredAt must be ISO 8601 or an epoch time: {shown(value)}") from None
        return ((moment if moment.tzinfo else moment.replace(tzinfo=zone)) - EPOCH) // MICROSECOND
    epoch = number(value, "occurredAt")
    scale = 10**6 if epoch < 10**11 else 10**3 if epoch < 10**14 else 1
    return int(EXACT.multiply(epoch, scale))


def sale(fields: dict[str, Any], refund: bool) -> tuple[Line, bool]:
    """An order or refund line, and whether it lacks a price."""
    product = product_id(fields.get("productId"))
    written = fields.get("quantity")
    quantity = 1 if written is None else number(written, "quantity")
    if not quantity or quantity != int(quantity):
        raise Rejected(f"quantity must be a whole number other than 0: {shown(written)}")
    units = abs(int(quantity))
    if units > MAX_QUANTITY:
        raise Rejected(f"quantity is over {MAX_QUANTITY:,}: {shown(written)}")
    refund = refund or quantity < 0

    price, total = fields.get("unitPrice"), fields.get("totalPrice")
    if price is None:
        price = fields.get("price")
    if price is not None and (price := number(price, "unitPrice")) < 0:
        raise Rejected(f"unitPrice is negative: {shown(price)}")
    if total is not None and (total := number(total, "totalPrice")) < 0 and not refund:
        raise Rejected(f"totalPrice is negative on a line that is no refund: {shown(total)}")

    amount = EXACT.multiply(price or 0, units) if total is None else EXACT.abs(total)
    if amount > MAX_AMOUNT:
        raise Rejected(
            f"the line's amount (totalPrice, or unitPrice × quantity) is over {MAX_AMOUNT:,}: {shown(amount)}"
        )
    scaled = int(EXACT.to_integral_value(EXACT.multiply(amount, AMOUNT_SCALE)))
    return (product, -units if refund else units, scaled), price is None and total is None


def takes_like_back(fields: dict[str, Any]) -> bool:
    liked, delta = fields.get("liked"), fields.get("delta")
    if liked is not None and str(liked).strip().lower() in ("false", "0"):
        return True
    return delta is not None and number(delta, "delta") == -1
