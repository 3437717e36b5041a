"""A shelf's rules, as requests carry them."""

from collections.abc import Sized
from decimal import Decimal
from typing import Any

import msgspec
from marshmallow import Schema, ValidationError, post_load, validate
from marshmallow.fields import Dict, Field, List, Nested

from admin.services.api import api
from admin.web import fields
from rankdeck.rules.catalogue.products import MAX_ATTRIBUTE, MAX_ATTRIBUTES, MAX_LABEL, category_path
from rankdeck.rules.scoring.periods import PERIODS
from rankdeck.rules.shelves.definition import MAX_SLOTS, Shelf

MAX_VALUES = 1000  # in a list
MAX_PINS = 200
MAX_FILL = 5
MAX_DAYS = 36_500
MAX_BYTES = 256 << 10  # of a shelf as JSON. Every version is kept, and the publisher holds all that are in force.


def _bounded(kind: type[Field], shape: type[Sized], expected: str, most: int, *inner: Field, **options: Any) -> Field:
    """One that is too long is refused before any of its values is read."""

    def measured(value: Any) -> Any:
        if value is not None and (not isinstance(value, shape) or len(value) > most):
            raise ValidationError(f"must be {expected}")
        return value

    return kind(*inner, pre_load=measured, validate=validate.Length(max=most), allow_none=True, **options)


def _list(each: Field, most: int = MAX_VALUES) -> Field:
    return _bounded(List, list, f"an array of at most {most:,} values", most, each)


class _Named(Dict):
    """Names a fault by its path in the request, which has no `key` or `value`."""

    def _deserialize(self, *arguments: Any, **options: Any) -> Any:
        try:
            return super()._deserialize(*arguments, **options)
        except ValidationError as error:
            faults: dict[str, Any] = error.messages_dict
        if bad_names := [fault["key"][0] for fault in faults.values() if "key" in fault]:
            raise ValidationError(f"has a name that {bad_names[0]}")
        raise ValidationError({name: fault["value"] for name, fault in faults.items()})


def _attributes() -> Field:
    expected = f"an object of at most {MAX_ATTRIBUTES} names, each with an array of values"
    names = fields.text(MAX_LABEL, str.strip, least=1)
    return _bounded(_Named, dict, expected, MAX_ATTRIBUTES, keys=names, values=_list(fields.text(MAX_ATTRIBUTE)))


def _categories() -> Field:
    return _list(fields.text(2 * MAX_LABEL, category_path, least=1))


def _brands() -> Field:
    return _list(fields.text(MAX_LABEL, str.strip, least=1))


def _instant(about: str) -> Field:
    return fields.instant(lambda: api.zone, allow_none=True, about=about)


def _formula(default: str) -> Field:
    return fields.text(100, least=1, allow_none=True, about=f"Default: {default}.")


def _period(default: str) -> Field:
    return fields.choice(PERIODS, allow_none=True, about=f"Default: {default}.")


class NewShelfWhereSchema(Schema):
    category = _categories()
    brand = _brands()
    minPrice = fields.price(allow_none=True)
    maxPrice = fields.price(allow_none=True)
    newWithinDays = fields.whole(0, MAX_DAYS, allow_none=True, about="Released today, or at most so many days ago.")
    attributes = _attributes()


class NewShelfExceptSchema(Schema):
    category = _categories()
    brand = _brands()
    productId = _list(fields.product_id())
    attributes = _attributes()


class NewPinSchema(Schema):
    productId = fields.product_id(required=True)
    slot = fields.whole(1, MAX_SLOTS, required=True)
    until = _instant("It holds until just before this. Default: for ever.")
    label = fields.text(MAX_LABEL, allow_none=True)

    class Meta:
        include = {"from": _instant("Without an offset, on the shop's clock. Default: at once.")}


class NewFillSchema(Schema):
    period = _period("the shelf's")
    formula = _formula("the shelf's")
    category = fields.choice(("parent",), allow_none=True, about="Widens the request's category by one level.")


class NarrowingSchema(Schema):
    category = fields.text(2 * MAX_LABEL, category_path, about="`Home` takes in `Home > Lamps`.")
    brand = fields.text(MAX_LABEL, str.strip)


def _given(value: Any) -> Any:
    """Null is the same as leaving a field out."""
    if isinstance(value, dict):
        return {name: _given(inner) for name, inner in value.items() if inner is not None}
    if isinstance(value, Decimal):
        return int(value) if value == int(value) else float(value)
    return list(map(_given, value)) if isinstance(value, list) else value


class NewShelfSchema(Schema):
    formula = _formula("default")
    period = _period("daily")
    size = fields.whole(1, MAX_SLOTS, allow_none=True, about="Default: 12.")
    where = Nested(NewShelfWhereSchema, allow_none=True)
    maxPerBrand = fields.whole(1, MAX_SLOTS, allow_none=True)
    pins = _list(Nested(NewPinSchema), MAX_PINS)
    fill = _list(Nested(NewFillSchema), MAX_FILL)

    class Meta:
        include = {"except": Nested(NewShelfExceptSchema, allow_none=True)}

    @post_load
    def as_shelf(self, data: dict[str, Any], **_: Any) -> Shelf:
        stored = msgspec.json.encode(_given(data))
        if len(stored) > MAX_BYTES:
            raise ValidationError(f"where, except and pins may together take at most {MAX_BYTES >> 10} KiB")
        shelf = msgspec.json.decode(stored, type=Shelf)
        if faults := list(shelf.faults()):
            raise ValidationError(faults)
        return shelf
