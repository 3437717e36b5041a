"""The parameters of a backtest job, and their defaults."""

from datetime import date
from typing import Any

import marshmallow
from marshmallow import Schema, ValidationError, validate, validates_schema
from werkzeug.exceptions import BadRequest

from admin.services.api import api, date_range
from admin.web import fields
from rankdeck.ledger.counts import metrics
from rankdeck.ledger.merchandising import formulas
from rankdeck.rules.scoring.periods import DAY, PERIOD_NAMED, PERIODS

MAX_DAYS = 3660
MAX_CANDIDATES = 32
DEFAULT_DAYS = 90
DEFAULT_SIZE = 20


class CandidateSchema(Schema):
    formula = fields.text(100, minimum=1, about="A stored formula's name, in place of `weights`.")
    weights = marshmallow.fields.Nested(fields.NewWeightsSchema)
    period = fields.choice(PERIODS, load_default="daily")

    @validates_schema
    def check_scoring(self, candidate: dict[str, Any], **_: Any) -> None:
        given = len(candidate.keys() & {"formula", "weights"})
        if given > 1 or not (given or PERIOD_NAMED[candidate["period"]].weights):
            raise ValidationError("must have either formula or weights")


_EXPECTED = f"must be a list of up to {MAX_CANDIDATES} candidates"


class BacktestSchema(Schema):
    size = fields.integer(1, 100, about=f"backtest: how many first places are measured. Default: {DEFAULT_SIZE}.")
    candidates = marshmallow.fields.List(
        marshmallow.fields.Nested(CandidateSchema),
        validate=validate.Length(max=MAX_CANDIDATES, error=_EXPECTED),
        error_messages={"invalid": _EXPECTED},
        metadata={"description": "backtest: what to compare. Default: each formula, as daily and 7d."},
    )
    suggest = fields.flag(
        about="backtest: search person weights on the first half of the days, and measure the second."
    )


def _default_range(params: dict[str, Any]) -> dict[str, date]:
    """Returns the default range. It ends on the last complete day with counts.

    It starts no earlier than the second day with counts, since each day is predicted by the previous day's board.
    """
    yesterday = api.now.date() - DAY
    counted = [day for day in map(date.fromordinal, metrics.counted_days(api.ledger)) if day <= yesterday]
    last = params.get("to") or max([*counted, *filter(None, [params.get("from")])], default=yesterday)
    first = max(last - DAY * (DEFAULT_DAYS - 1), min(counted, default=date.min) + DAY)
    return {"from": min(first, last - DAY), "to": last}


def with_defaults(params: dict[str, Any]) -> dict[str, Any]:
    """Validates the parameters, and fills in the default dates and size."""
    params = _default_range(params) | {"size": DEFAULT_SIZE} | params
    if date_range(params, MAX_DAYS).length < 2 and params.get("suggest"):
        raise BadRequest("suggest needs at least two days between from and to: one to search, and one to measure")
    if params.get("candidates") == [] and not params.get("suggest"):
        raise BadRequest("candidates may be empty only with suggest")
    known = formulas.rules(api.ledger).formulas
    for number, candidate in enumerate(params.get("candidates", ())):
        if (name := candidate.get("formula")) and name not in known and not PERIOD_NAMED[candidate["period"]].weights:
            raise BadRequest(f"candidates[{number}].formula is unknown: there is no formula {name!r}")
    return params
