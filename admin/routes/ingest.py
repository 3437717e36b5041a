"""Events from shops that have no Kafka producer."""

from typing import Any

from flask import Response, request
from marshmallow import Schema
from werkzeug.exceptions import BadRequest

from admin.services.api import api
from admin.web import fields
from admin.web.envelope import Answer, answers, encode, respond
from admin.web.parsing import Blueprint, json_body
from admin.web.tokens import for_producers
from rankdeck.rules.events import Rejected
from rankdeck.rules.values import shown
from rankdeck.sources.definition import header_key
from rankdeck.sources.topics import LONGEST_HEADER, SOURCE_HEADER

MAX_EVENTS = 1000
EVENT = {"type": "object", "examples": [{"eventId": "7c9e", "eventType": "VIEWED", "productId": 101}]}
BODY = {"oneOf": [EVENT, {"type": "array", "items": EVENT, "maxItems": MAX_EVENTS}]}

routes = Blueprint("Events", __name__, url_prefix="/api/v1", description="Takes the ingest or the operator token.")


class Accepted(Answer):
    accepted: int


class SourceSchema(Schema):
    source = fields.text(100, least=1, about="A built-in source, or one in RANKDECK_SOURCES by its file's name.")


def _headers(source: str | None) -> dict[str, str]:
    """What travels with each message: its source's name, and those of the request's headers that the source reads."""
    readers = api.stores.topic_readers
    if source and source not in readers.names:
        raise BadRequest(f"source must be one of {', '.join(readers.names)}, not {shown(source)}")
    headers = {SOURCE_HEADER: source} if source else {}
    if reader := readers.source_of(api.settings.http_topic, headers):
        wanted = [pair for pair in request.headers.items() if header_key(pair[0]) in reader.source.headers]
        headers |= {name: text for name, text in wanted if 0 < len(text.encode()) <= LONGEST_HEADER}
    return headers


def _check(message: bytes, headers: dict[str, str]) -> None:
    now, readers, topic = api.clock(), api.stores.topic_readers, api.settings.http_topic
    events = readers.read(topic, message, headers, now, int(now * 10**6))
    has_ids = all(event.id for event in events)
    if not events and not readers.source_of(topic, headers):  # it is ignored now, and may not be when it is read
        has_ids = readers.reader.finder.find(readers.decoded(message), headers).get("eventId") is not None
    if not has_ids:
        raise Rejected("eventId is missing, and without it a retry would count twice")


@routes.post("/events")
@for_producers
@routes.doc(requestBody={"required": True, "content": {"application/json": {"schema": BODY}}})
@routes.arguments(SourceSchema, location="query")
@answers(Accepted, status=202)
def post_events(query: dict[str, Any] | None = None) -> Response:
    """Send one event, or up to 1,000

    202 once Kafka has them all. After a 400, none was sent. After a 503, send them all again.
    """
    headers = _headers((query or {}).get("source"))
    body: Any = json_body()
    events = body if isinstance(body, list) else [body]
    if len(events) > MAX_EVENTS:
        raise BadRequest(f"send at most {MAX_EVENTS:,} events at a time, not {len(events):,}")
    messages, faults = [encode(event) for event in events], []
    for index, message in enumerate(messages):
        try:
            _check(message, headers)
        except Rejected as reason:
            faults.append(f"[{index}] {reason}")
    if faults:
        raise BadRequest("; ".join(faults))
    with api.stores.kafka.health.one_at_a_time():
        api.stores.kafka.send(api.settings.http_topic, messages, headers)
    return respond(Accepted(len(messages)), status=202)
