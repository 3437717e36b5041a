"""What becomes of a row: events, or the reason why it is ignored or rejected."""

from typing import Any, NamedTuple

from rankdeck.rules.events import Event, Rejected
from rankdeck.rules.fields import LINES
from rankdeck.rules.reading import IGNORED, EventReader, Fields
from rankdeck.rules.vocabulary import UNKEYED_FIELDS

FORMERLY = "formerly"  # among a row's fields: those that the first release found in it, where the two may differ
NO_PRODUCT = "Lines that are no product, such as tips, passed over"


class Ignored(Rejected):
    """A row that is left out on purpose. Its text is its heading in the report. It travels as a rejected row does."""


AFTER_CUTOVER = Ignored("from RANKDECK_CUTOVER on")


class Accepted(NamedTuple):
    events: list[Event]
    as_keyed: list[Event]  # each without what came after the first release, which keys leave out
    formerly: Event | None = None  # as that release read the row


Outcome = Accepted | Rejected


def outcome_of(fields: Fields | Rejected, reader: EventReader, now: float) -> Outcome:
    if isinstance(fields, Rejected):
        return fields
    try:
        event = reader.read_mapped(fields, now)
    except Rejected as reason:
        return reason.with_traceback(None)
    if event is None:
        name = fields["eventType"]
        return Ignored(f"of type {str(name).strip()!r}") if reader.kind_of(name) == IGNORED else AFTER_CUTOVER
    as_keyed = (not event.key and _has_unkeyed(fields) and _keyed_event(fields, reader, now)) or event
    return Accepted([event], [as_keyed], _keyed_event(fields[FORMERLY], reader, now) if FORMERLY in fields else None)


def _has_unkeyed(fields: Fields) -> bool:
    return LINES in fields or not fields.keys().isdisjoint(UNKEYED_FIELDS)


def _keyed(fields: Any) -> Any:
    if type(fields) is not dict:
        return fields
    kept = {name: value for name, value in fields.items() if name not in UNKEYED_FIELDS}
    return kept | {LINES: list(map(_keyed, kept[LINES]))} if type(kept.get(LINES)) is list else kept


def _keyed_event(fields: Fields, reader: EventReader, now: float) -> Event | None:
    try:
        return reader.read_mapped(_keyed(fields), now)
    except Rejected:
        return None
