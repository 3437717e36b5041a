"""Validates and converts an event's values: ids, numbers, times and order lines."""

import math
import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta, tzinfo
from decimal import ROUND_HALF_UP, Context, Decimal
from hashlib import blake2b
from typing import Any

from rankdeck.rules.events import AMOUNT_SCALE, Line, Rejected
from rankdeck.rules.parsing import times

MAX_PRODUCT_ID = 64
MAX_EVENT_ID = 128
MAX_LINES = 1000
MAX_QUANTITY = 10**7
MAX_AMOUNT = 10**12

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d{1,4})?", re.ASCII)
EXACT = Context(prec=100, rounding=ROUND_HALF_UP)
HUGE = 10**40  # Values are checked against this first, since arithmetic on 1e999999 would hang.
_HUGE = Decimal(HUGE)  # converting it for each comparison would cost more than reading the number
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


def fitted_id(text: str, longest: int = MAX_PRODUCT_ID) -> str:
    """Shortens a name that is too long for an id, with a hash. The result is stored, so it must never change."""
    text = text.strip()
    if len(text) <= longest:
        return text
    digest = blake2b(text.encode(errors="surrogatepass"), digest_size=longest // 16).hexdigest()
    return f"{text[: longest - len(digest) - 1]}~{digest}"


def number(value: Any, field: str) -> int | Decimal:
    if type(value) is str and len(value) < 100 and NUMBER.fullmatch(value.strip()):
        value = Decimal(value)
    if (type(value) is int and abs(value) < HUGE) or (type(value) is Decimal and value.copy_abs() < _HUGE):
        return value
    raise Rejected(f"{field} {'is too large' if type(value) in (int, Decimal) else 'must be a number'}: {shown(value)}")


def instant(value: Any, zone: tzinfo) -> int:
    """Parses a time into epoch microseconds. Raises Rejected."""
    if type(value) is int and 100_000_000_000 <= value < 100_000_000_000_000:
        return value * 1000
    if type(value) is str and value.isdigit() and value.isascii() and len(value) < 20:
        value = int(value)
    if type(value) is int and 10**14 <= value < 10**17:
        return value
    if type(value) is str and (len(value) > 100 or ":" in value or not NUMBER.fullmatch(value.strip())):
        try:
            moment: datetime | None = datetime.fromisoformat(value.strip())
        except ValueError:
            moment = times.from_text(value.strip(), zone)
    elif type(value) is list:
        moment = times.from_array(value)
    else:
        epoch = number(value, "occurredAt")
        scale = 10**6 if epoch < 10**11 else 10**3 if epoch < 10**14 else 1
        return int(EXACT.multiply(epoch, scale)) // (1 if epoch < 10**17 else 1000)
    if moment is None:
        raise Rejected(f"occurredAt must be ISO 8601 or an epoch time: {shown(value)}")
    if not moment.tzinfo:
        moment = datetime.combine(moment, moment.time(), zone)  # `replace` takes several times as long
    return (moment - EPOCH) // MICROSECOND


def sale(fields: dict[str, Any], refund: bool, rate: int | Decimal = 1) -> tuple[Line, bool]:
    """Returns an order or refund line, and whether it lacks a price. `rate` converts its currency."""
    get = fields.get
    product, written = product_id(get("productId")), get("quantity")
    quantity = 1 if written is None else number(written, "quantity")
    if not quantity:
        raise Rejected(f"quantity must be a number other than 0: {shown(written)}")
    if quantity < 0:
        refund, quantity = True, -quantity if type(quantity) is int else Decimal(quantity).copy_abs()
    if quantity > MAX_QUANTITY:
        raise Rejected(f"quantity is over {MAX_QUANTITY:,}: {shown(written)}")
    units = math.ceil(quantity)

    price, total = get("unitPrice"), get("totalPrice")
    if price is None:
        price = get("price")
    if price is not None and (price := number(price, "unitPrice")) < 0:
        raise Rejected(f"unitPrice is negative: {shown(price)}")
    if total is not None and (total := number(total, "totalPrice")) < 0 and not refund:
        raise Rejected(f"totalPrice is negative on a line that is no refund: {shown(total)}")

    amount = _product(price or 0, quantity) if total is None else abs(total) if type(total) is int else EXACT.abs(total)
    if (discount := get("discount")) is not None:
        amount = EXACT.subtract(amount, _discount(discount))
        if amount < 0:
            raise Rejected(f"discount is more than the line's amount: {shown(discount)}")
    return (product, -units if refund else units, _scaled(amount, rate)), price is None and total is None


def _product(one: int | Decimal, other: int | Decimal) -> int | Decimal:
    return one * other if type(one) is int and type(other) is int else EXACT.multiply(one, other)


def _scaled(amount: int | Decimal, rate: int | Decimal) -> int:
    if rate != 1:
        amount = EXACT.multiply(amount, rate)
    if amount > MAX_AMOUNT:
        raise Rejected(
            f"the line's amount (totalPrice, or unitPrice × quantity) is over {MAX_AMOUNT:,}: {shown(amount)}"
        )
    if type(amount) is int:
        return amount * AMOUNT_SCALE
    return int(EXACT.to_integral_value(EXACT.multiply(amount, AMOUNT_SCALE)))


def _discount(written: Any) -> Decimal:
    """Parses a discount, ignoring its sign, since many exports write it as a negative number."""
    return EXACT.abs(number(written, "discount"))


def discounted(lines: Sequence[Line], written: Any, refund: bool, rate: int | Decimal = 1) -> tuple[Line, ...]:
    """Spreads an order's discount over its lines in proportion to their amounts. The shares add up to it exactly."""
    discount = _scaled(_discount(written), rate)
    left = sum(amount for _, quantity, amount in lines if refund or quantity > 0)
    if discount > left + len(lines):  # each line was rounded
        raise Rejected(f"discount is more than the order's amount: {shown(written)}")
    spread = []
    for product, quantity, amount in lines:
        share = 0
        if amount and (refund or quantity > 0):
            share = min((2 * discount * amount + left) // (2 * left), amount)
            discount, left = discount - share, left - amount
        spread.append((product, quantity, amount - share))
    return tuple(spread)


def is_unlike(fields: dict[str, Any]) -> bool:
    liked, delta = fields.get("liked"), fields.get("delta")
    if liked is not None and str(liked).strip().lower() in ("false", "0"):
        return True
    return delta is not None and number(delta, "delta") == -1
