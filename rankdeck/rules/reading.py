"""From a producer's message to an Event."""

from collections.abc import Mapping
from datetime import datetime, tzinfo
from decimal import Decimal
from typing import Any

import msgspec

from rankdeck.rules import values
from rankdeck.rules.events import Event, Line, Rejected, event_key
from rankdeck.rules.periods import hour_number
from rankdeck.rules.vocabulary import CANCEL, IGNORE, KINDS, LIKE, ORDER, REFUND, TYPE_NAMES, UNLIKE, type_key

MAX_MESSAGE_BYTES = 1 << 20
MAX_DEPTH = 32
MAX_LINES = 1000
YEAR_2000 = 946_684_800 * 10**6
CLOCK_TOLERANCE = 3600
MINUTE = 60 * 10**6
IGNORED = -1
MEMO_SIZE = 100_000

Fields = dict[str, Any]
_decode = msgspec.json.Decoder(float_hook=Decimal).decode


def _check_depth(value: Any, allowed: int) -> None:
    if type(value) is dict or type(value) is list:
        if not allowed:
            raise RecursionError
        for child in value.values() if type(value) is dict else value:
            _check_depth(child, allowed - 1)


def _may_be_deep(text: bytes, depth: int) -> bool:
    is_flat = text.rfind(b"{") < 1 and text.find(b"[") < 0 and text.find(b"\\") < 0
    return not is_flat and text.count(b"{") + text.count(b"[") + text.count(b"\\u") > depth


def parse_json(text: bytes | str, what: str = "the message", depth: int = MAX_DEPTH) -> Any:
    """Fractions come as Decimal, so that no digit is lost. What was encoded twice is read as if once."""
    try:
        value = _decode(text)
        if type(value) is str:
            value = _decode(value)
        if type(text) is not bytes or _may_be_deep(text, depth):
            _check_depth(value, depth)
    except RecursionError:
        raise Rejected(f"{what} is nested over {MAX_DEPTH} deep") from None
    except (ValueError, ArithmeticError) as error:
        raise Rejected(f"{what} is not JSON: {error}") from None
    return value


def parse_message(message: bytes | None) -> Fields:
    if not message:
        raise Rejected("the message is empty")
    if len(message) > MAX_MESSAGE_BYTES:
        raise Rejected(f"the message is over 1 MiB: {len(message):,} bytes")
    fields = parse_json(message)
    if type(fields) is not dict:
        raise Rejected("the message is not a JSON object")
    return fields


class EventReader:
    """Applies one shop's vocabulary and zone. Events outside `since` to `until` (excluded) are ignored."""

    def __init__(
        self,
        zone: tzinfo,
        types: Mapping[str, str] | None = None,
        renames: Mapping[str, str] | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> None:
        self.zone = zone
        self.renames = dict(renames or {})
        self.since = values.instant(since.isoformat(), zone) if since else 0
        self.until = values.instant(until.isoformat(), zone) if until else values.HUGE
        names = TYPE_NAMES | {type_key(name): kind for name, kind in (types or {}).items()}
        self._kinds = {name: IGNORED if kind == IGNORE else KINDS[kind] for name, kind in names.items()}
        # What it has met so far.
        self.kinds_as_spelled: dict[str, int] = {}
        self.hours_by_minute: dict[int, int] = {}

    def read(self, fields: Fields, now: float, fallback_time: int | None = None) -> Event | None:
        """None for an ignored event; raises Rejected. Without an eventId, `id` and `key` are the caller's to fill.

        `fields` holds what `parse_json` gives; `now` is in epoch seconds and `fallback_time` in microseconds.
        """
        if self.renames:
            fields = self.renamed(fields)
        get = fields.get

        name = get("eventType")
        if name is None:
            name = get("type")
        kind = self.kinds_as_spelled.get(name) if type(name) is str else None
        if kind is None:
            kind = self._kind(name)
        if kind == IGNORED:
            return None

        written = get("occurredAt")
        at = fallback_time if written is None else values.instant(written, self.zone)
        if at is None:
            raise values.missing("occurredAt")
        if at < YEAR_2000:
            raise Rejected(f"occurredAt is before 2000: {values.shown(written or at)}")
        if at > (now + CLOCK_TOLERANCE) * 10**6:
            raise Rejected(f"occurredAt is over an hour ahead of the clock: {values.shown(written or at)}")
        if not self.since <= at < self.until:
            return None

        event_id = get("eventId")
        if event_id is None:
            event_id, key = "", b""
        else:
            if type(event_id) is not str:
                event_id = values.identifier(event_id, "eventId")
            if not 0 < len(event_id) <= values.MAX_EVENT_ID:
                raise Rejected(f"eventId must have 1 to {values.MAX_EVENT_ID} characters: {values.shown(event_id)}")
            key = event_key(event_id)

        if "payload" in fields or "data" in fields:
            fields = self._flattened(fields)
            get = fields.get
        if kind == CANCEL:
            lines, unpriced = self._cancelled(fields), False
        elif kind >= ORDER:
            lines, unpriced = self._sales(fields, kind == REFUND)
        else:
            lines, unpriced = ((values.product_id(get("productId")), 1, 0),), False
            if kind == LIKE and values.takes_like_back(fields):
                kind = UNLIKE

        user, order = get("userId"), get("orderId")
        if user is None:
            user = get("memberId")
        if user is None or user == "":
            user = get("anonymousId") or get("sessionId") or user
        if user is not None and type(user) is not str:
            user = values.identifier(user, "userId")
        if order is not None:
            order = values.identifier(order, "orderId") or None
        if kind == CANCEL and order is None:
            raise values.missing("orderId")
        hour = self.hours_by_minute.get(at // MINUTE) or self.hour_of(at // MINUTE)
        return Event(key, event_id, kind, at, hour, lines, user or None, order, unpriced)

    def _kind(self, name: Any) -> int:
        if name is None:
            raise values.missing("eventType")
        spelled = values.identifier(name, "eventType")
        kind = self._kinds.get(type_key(spelled))
        if kind is None:
            raise Rejected(f"eventType is unknown; name it in RANKDECK_EVENT_TYPES: {values.shown(name)}")
        if len(self.kinds_as_spelled) < 1000 and len(spelled) < 100:
            self.kinds_as_spelled[spelled] = kind
        return kind

    def hour_of(self, minute: int) -> int:
        if len(self.hours_by_minute) > MEMO_SIZE:
            self.hours_by_minute.clear()
        local = datetime.fromtimestamp(minute * 60, self.zone)
        hour = self.hours_by_minute[minute] = hour_number(local.date(), local.hour)
        return hour

    def renamed(self, fields: Fields) -> Fields:
        """A renamed field loses its old meaning, and wins over one that already had the new name."""
        kept = {name: value for name, value in fields.items() if name not in self.renames}
        return kept | {new: fields[old] for old, new in self.renames.items() if fields.get(old) is not None}

    def _flattened(self, fields: Fields) -> Fields:
        flat: Fields = {}
        for name in ("data", "payload"):
            inner = fields.get(name)
            if type(inner) is str and inner.lstrip()[:1] in ("{", '"'):
                inner = parse_json(inner, name, MAX_DEPTH - 1)
            if type(inner) is dict:
                flat |= _present(self.renamed(inner) if self.renames else inner)
        return flat | _present(fields)

    def _items(self, fields: Fields) -> list[Fields]:
        items = fields.get("orderedProducts") or fields.get("items") or []
        if type(items) is not list or not all(type(item) is dict for item in items):
            raise Rejected("orderedProducts (or items) must be a list of objects")
        if len(items) > MAX_LINES:
            raise Rejected(f"orderedProducts (or items) has over {MAX_LINES:,} lines: {len(items):,}")
        return [self.renamed(item) for item in items] if self.renames else items

    def _sales(self, fields: Fields, refund: bool) -> tuple[tuple[Line, ...], bool]:
        sales = [values.sale(item, refund) for item in self._items(fields) or [fields]]
        return tuple(line for line, _ in sales), any(unpriced for _, unpriced in sales)

    def _cancelled(self, fields: Fields) -> tuple[Line, ...]:
        named = self._items(fields) or ([] if fields.get("productId") is None else [fields])
        return tuple((values.product_id(item.get("productId")), 0, 0) for item in named)


def _present(fields: Fields) -> Fields:
    return {name: value for name, value in fields.items() if value is not None}
