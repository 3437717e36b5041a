"""The routes for dead letters: messages that were rejected."""

from datetime import datetime
from typing import Any

from flask import Response, g
from marshmallow import Schema
from peewee import fn
from werkzeug.exceptions import NotFound

from admin.services.api import api
from admin.web import fields
from admin.web.envelope import PageMeta, ResponseModel, respond, responds_with
from admin.web.paging import paged
from admin.web.parsing import Blueprint
from admin.web.tokens import actor, for_operators, for_viewers
from rankdeck.ledger.mysql.models import DeadLetter
from rankdeck.ledger.ops import dead_letters

LISTED_BYTES = 8192

routes = Blueprint("Dead letters", __name__, url_prefix="/admin/v1/dead-letters", description="Rejected messages.")


class CauseSchema(Schema):
    cause = fields.text(255, about="Only the letters with this cause.")


class LetterFilterSchema(CauseSchema, fields.PagingSchema):
    pass


class Letter(ResponseModel):
    id: int
    cause: str
    reason: str
    payload: str | None  # null for a viewer
    bytes: int
    topic: str
    partition: int
    offset: int
    at: datetime


class Cause(ResponseModel):
    cause: str
    letters: int


class Discarded(ResponseModel):
    discarded: int


def _letters(max_bytes: int) -> Any:
    names = "id", "cause", "reason", "topic", "partition_id", "kafka_offset", "rejected_at"
    columns = [getattr(DeadLetter, name) for name in names]
    payload = fn.LEFT(DeadLetter.payload, max_bytes).alias("payload"), fn.LENGTH(DeadLetter.payload).alias("size")
    return DeadLetter.select(*columns, *payload).order_by(DeadLetter.id.desc())


def present(row: Any) -> Letter:
    """Hides the payload and the reason from viewers, since both may contain a customer's details."""
    reason, payload = row.cause, None
    if g.role == "operator":
        reason, payload = row.reason, bytes(row.payload).decode(errors="backslashreplace")
    origin = row.topic, row.partition_id, row.kafka_offset
    return Letter(row.id, row.cause, reason, payload, row.size, *origin, api.local(row.rejected_at))


@routes.get("")
@for_viewers
@routes.arguments(LetterFilterSchema, location="query")
@responds_with(list[Letter], PageMeta)
def list_letters(query: dict[str, Any]) -> Response:
    """Dead letters, newest first

    Each payload is cut at 8 KiB here. Bytes that are not UTF-8 show as `\\xff`. A viewer gets no payload, and
    the cause for the reason.
    """
    letters = _letters(LISTED_BYTES)
    return paged(letters.where(DeadLetter.cause == query["cause"]) if "cause" in query else letters, query, present)


@routes.get("/causes")
@for_viewers
@responds_with(list[Cause])
def list_causes() -> Response:
    """How many letters have each cause"""
    return respond([Cause(*row) for row in dead_letters.causes(api.ledger)])


@routes.get("/<int:letter_id>")
@for_viewers
@responds_with(Letter)
def get_letter(letter_id: int) -> Response:
    """One dead letter, with its whole payload for an operator"""
    letter = _letters(dead_letters.MAX_KEPT_BYTES).where(DeadLetter.id == letter_id).first(api.ledger)
    if letter is None:
        raise NotFound(f"there is no dead letter {letter_id}")
    return respond(present(letter))


@routes.delete("")
@for_operators
@routes.arguments(CauseSchema, location="query")
@responds_with(Discarded)
def discard_letters(query: dict[str, Any]) -> Response:
    """Discard all dead letters, or those of one cause"""
    return respond(Discarded(dead_letters.discard(api.ledger, actor(), cause=query.get("cause"))))


@routes.delete("/<int:letter_id>")
@for_operators
@responds_with(Discarded)
def discard_letter(letter_id: int) -> Response:
    """Discard one dead letter"""
    if not dead_letters.discard(api.ledger, actor(), letter_id):
        raise NotFound(f"there is no dead letter {letter_id}")
    return respond(Discarded(1))
