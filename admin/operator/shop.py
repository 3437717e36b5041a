"""The routes for the shop's own settings."""

from decimal import Decimal
from typing import Any

from flask import Response
from marshmallow import Schema, ValidationError
from werkzeug.exceptions import Conflict

from admin.services.api import api
from admin.web import fields
from admin.web.envelope import ResponseModel, respond, responds_with
from admin.web.parsing import Blueprint
from admin.web.tokens import actor, for_operators, for_viewers
from rankdeck.ledger.ops import shop
from rankdeck.rules.parsing import values
from rankdeck.rules.parsing.currencies import MAX_RATE, MAX_RATES, currency_mark
from rankdeck.rules.shop import Shop, zone_name

routes = Blueprint("Shop", __name__, url_prefix="/admin/v1/shop", description="The shop's own settings.")


class ShopSettings(ResponseModel):
    timezone: str | None
    currency: str | None
    rates: dict[str, float]
    public_scores: bool


def _rate(value: Any) -> Decimal:
    rate = Decimal(values.number(value, ""))
    if not 0 < rate < MAX_RATE or len(f"{rate:f}") > 40:
        raise ValueError
    return rate


def _rates(given: Any) -> dict[str, Decimal | None]:
    if not isinstance(given, dict) or len(given) > MAX_RATES:
        raise TypeError
    rates = {currency_mark(code): None if rate is None else _rate(rate) for code, rate in given.items()}
    if len(rates) < len(given):
        raise ValidationError("names a currency twice")
    return rates


class ShopChangesSchema(Schema):
    timezone = fields.parsed_by(
        lambda name: zone_name(str.strip(name)), "a time zone's name, such as Europe/London", {"type": "string"}
    )
    currency = fields.parsed_by(
        lambda code: currency_mark(str.strip(code)),
        "a currency's code, such as EUR",
        {"type": "string"},
        allow_none=True,
    )
    rates = fields.parsed_by(
        _rates,
        "currencies' codes, each with a number above 0 (such as 0.006), or with null to remove it",
        {"type": "object", "additionalProperties": {"type": ["number", "null"]}},
        about="What one unit of each is worth in `currency`. Those that are left out stay.",
    )
    public_scores = fields.flag(data_key="publicScores", about="Whether scores are shown without a token.")


def _present(settings: Shop) -> Response:
    return respond(ShopSettings(*shop.described(settings).values()))


@routes.get("")
@for_viewers
@responds_with(ShopSettings)
def get_shop() -> Response:
    """The current settings"""
    return _present(api.shop.refresh())


@routes.patch("")
@for_operators
@routes.arguments(ShopChangesSchema)
@responds_with(ShopSettings)
def change_shop(changes: dict[str, Any]) -> Response:
    """Change some settings

    They take effect without a restart, and a new rate replays the dead letters that lacked one. 409 if a `RANKDECK_`
    variable says otherwise, or events have been counted in another zone or currency.
    """
    try:
        shop.update(api.ledger, changes, actor())
    except shop.Conflict as conflict:
        raise Conflict(str(conflict)) from None
    return _present(api.shop.refresh())
