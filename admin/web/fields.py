"""The values that requests carry."""

import re
from collections.abc import Callable
from datetime import date
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

import msgspec
from marshmallow import Schema, ValidationError, fields, post_load

from rankdeck.rules import values
from rankdeck.rules.periods import DEFAULT_FORMULA, PERIODS
from rankdeck.rules.products import MAX_LABEL, MAX_PRICE, category_path
from rankdeck.rules.scoring import MAX_AMOUNT_UNIT, MAX_WEIGHT, Weights, check_weight

DATE = re.compile(r"^(19|2[0-9])[0-9]{2}([0-9]{4}|-[0-9]{2}-[0-9]{2})$")
FORMULA_NAME = re.compile(r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,39}$")
MAX_ID = 2**63 - 1


class Checked(fields.Field):
    """A value read by a function that raises ValueError or TypeError, with one message for every way to be wrong."""

    def __init__(self, read: Callable[[Any], Any], expected: str, schema: dict[str, Any], **options: Any) -> None:
        about = options.pop("about", None)
        super().__init__(metadata=schema | ({"description": about} if about else {}), **options)
        self.read, self.expected = read, expected
        self.error_messages["null"] = f"must be {expected}"

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> Any:
        try:
            return self.read(value)
        except (ValueError, TypeError):
            raise ValidationError(f"must be {self.expected}") from None


def _require(condition: object, value: Any) -> Any:
    if not condition:
        raise ValueError
    return value


def whole(least: int, most: int | None = None, **options: Any) -> Checked:
    def read(value: Any) -> int:
        number = values.number(value, "")
        return _require(number == int(number) and least <= number and (most is None or number <= most), int(number))

    schema = {"type": "integer", "minimum": least} | ({} if most is None else {"maximum": most})
    return Checked(read, f"{least} or more" if most is None else f"{least} to {most}", schema, **options)


def text(most: int, tidy: Callable[[str], str] = str, least: int = 0, **options: Any) -> Checked:
    def read(value: Any) -> str:
        return _require(least <= len(tidied := tidy(_require(type(value) is str, value))) <= most, tidied)

    return Checked(read, f"text of {least} to {most} characters", {"type": "string", "maxLength": most}, **options)


def choice(choices: tuple[str, ...], **options: Any) -> Checked:
    def read(value: Any) -> str:
        return _require(str.lower(value) in choices, value.lower())

    return Checked(read, f"one of {', '.join(choices)}", {"type": "string", "enum": list(choices)}, **options)


def flag(**options: Any) -> Checked:
    def read(value: Any) -> bool:
        return _require(str(value).lower() in ("true", "false", "1", "0"), str(value).lower() in ("true", "1"))

    return Checked(read, "true or false", {"type": "boolean"}, **options)


def day(**options: Any) -> Checked:
    def read(value: Any) -> date:
        written = str(value) if type(value) is int else value
        return date.fromisoformat(_require(DATE.match(written), written))

    return Checked(read, "a date, as yyyyMMdd or yyyy-MM-dd", {"type": "string", "pattern": DATE.pattern}, **options)


def product_id(**options: Any) -> Checked:
    expected = f"text of 1 to {values.MAX_PRODUCT_ID} characters, or an integer"
    return Checked(values.product_id, expected, {"type": ["string", "integer"]}, **options)


def identifier(**options: Any) -> Checked:
    def read(value: Any) -> str:
        return _require(value != "", values.identifier(value, ""))

    return Checked(read, "text or an integer", {"type": ["string", "integer"]}, **options)


def price(**options: Any) -> Checked:
    def read(value: Any) -> Decimal:
        amount = Decimal(values.number(value, ""))
        return abs(_require(0 <= amount <= MAX_PRICE, amount).quantize(Decimal("0.0001"), ROUND_HALF_UP))

    return Checked(read, f"0 to {MAX_PRICE:,}", {"type": "number", "minimum": 0, "maximum": MAX_PRICE}, **options)


def weight(most: int = MAX_WEIGHT, **options: Any) -> Checked:
    def read(value: Any) -> float:
        check_weight("", number := float(values.number(value, "")), most)
        return abs(number)

    schema = {"type": "number", "minimum": 0, "maximum": most}
    return Checked(read, f"0 to {most:,}, with at most 6 decimals", schema, **options)


class NewWeightsSchema(Schema):
    view = weight()
    like = weight()
    cart = weight()
    order = weight()
    unit = weight()
    amount = weight()
    amountUnit = whole(1, MAX_AMOUNT_UNIT)
    logAmount = weight()
    carryOver = weight(1)

    @post_load
    def as_weights(self, data: dict[str, Any], **_: Any) -> Weights:
        try:
            return msgspec.convert(data, Weights)
        except msgspec.ValidationError as error:
            raise ValidationError(str(error)) from None


class BoardSchema(Schema):
    period = choice(PERIODS, about="In any letter case. Default: daily.")
    date = day(about="Any day in the period. Default: today.")
    hour = whole(0, 23, about="Of an hourly board. Default: this hour today, else 23.")
    formula = text(100, about=f"Default: {DEFAULT_FORMULA}.")
    category = text(2 * MAX_LABEL, category_path, about="`Home` takes in `Home > Lamps`.")
    brand = text(MAX_LABEL, str.strip)


class PagingSchema(Schema):
    page = whole(1, load_default=1)
    size = whole(1, 100, load_default=20)
