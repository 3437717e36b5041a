"""Events from shops that have no Kafka producer."""

from typing import Any

from flask import Response
from werkzeug.exceptions import BadRequest

from admin.services.api import api
from admin.web.envelope import Answer, answers, encode, respond
from admin.web.parsing import Blueprint, json_body
from admin.web.tokens import for_producers
from rankdeck.rules.events import Rejected
from rankdeck.rules.reading import parse_message

MAX_EVENTS = 1000
EVENT = {"type": "object", "examples": [{"eventId": "7c9e", "eventType": "VIEWED", "productId": 101}]}
BODY = {"oneOf": [EVENT, {"type": "array", "items": EVENT, "maxItems": MAX_EVENTS}]}

routes = Blueprint("Events", __name__, url_prefix="/api/v1", description="Takes the ingest or the operator token.")


class Accepted(Answer):
    accepted: int


def _check(message: bytes) -> None:
    now, reader, fields = api.clock(), api.event_reader, parse_message(message)
    reader.read(fields, now, int(now * 10**6))
    if reader.finder.find(fields).get("eventId") is None:
        raise Rejected("eventId is missing, and without it a retry would count twice")


@routes.post("/events")
@for_producers
@routes.doc(requestBody={"required": True, "content": {"application/json": {"schema": BODY}}})
@answers(Accepted, status=202)
def post_events() -> Response:
    """Send one event, or up to 1,000

    202 once Kafka has them all. After a 400, none was sent. After a 503, send them all again.
    """
    body: Any = json_body()
    events = body if isinstance(body, list) else [body]
    if len(events) > MAX_EVENTS:
        raise BadRequest(f"send at most {MAX_EVENTS:,} events at a time, not {len(events):,}")
    messages, faults = [encode(event) for event in events], []
    for index, message in enumerate(messages):
        try:
            _check(message)
        except Rejected as reason:
            faults.append(f"[{index}] {reason}")
    if faults:
        raise BadRequest("; ".join(faults))
    with api.stores.kafka.health.one_at_a_time():
        api.stores.kafka.send(api.settings.http_topic, messages)
    return respond(Accepted(len(messages)), status=202)
