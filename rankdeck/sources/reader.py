"""Turns a message into events, following a source's definition."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC
from typing import Any
from urllib.parse import unquote

from rankdeck.rules.events import Event, Rejected
from rankdeck.rules.parsing import values
from rankdeck.rules.parsing.fields import LINES, Headers
from rankdeck.rules.parsing.json_text import Fields, parse_message, unquoted
from rankdeck.rules.reading import IGNORED, YEAR_2000, EventReader, names_a_sale
from rankdeck.rules.vocabulary import CANCEL, KINDS, ORDER, REFUND, name_key, route_of, type_key
from rankdeck.sources.definition import Rule, Source, header_key
from rankdeck.sources.expressions import EVALUATION_ERRORS
from rankdeck.sources.loading import BUILT_IN, load_source
from rankdeck.sources.trimming import Trimmer

EVERY_KIND = (IGNORED, *KINDS.values())
MAX_TYPES = 1000
MAX_TYPE_LENGTH = 100
MAX_CAUSE_LENGTH = 250  # the dead letters' column


class Erasure(Rejected):
    """The message asks to forget a user. Callers that can't do that treat it as rejected."""

    def __init__(self, user: str, source: str) -> None:
        super().__init__("the message asks to forget a user; run `rankdeck forget` for them")
        self.user, self.source = user, source


def parse_record(message: bytes | None) -> Fields:
    """Parses a record from a file. Kafka's tools print a tombstone as `null`."""
    return {"value": None} if message and message.strip() == b"null" else parse_message(message)


def unwrapped(record: Fields) -> tuple[Any, Headers | None]:
    """Returns a file record's message and headers. The record may be `{"headers": …, "value": …}`."""
    headers = record.get("headers") or {}
    if "value" in record and record.keys() <= {"headers", "key", "value"} and type(headers) is dict:
        return unquoted(record["value"], "value"), {name: str(text) for name, text in headers.items()}
    return record, None


class SourceReader:
    def __init__(self, source: Source, reader: EventReader) -> None:
        self.source, self.reader = source, reader
        self.ignored_types: Counter[str] = Counter()
        self.lines_skipped = 0
        self._trimmer = Trimmer(reader.finder)
        self._kinds: dict[str, int] = {} if source.kinds else reader.kinds_as_spelled
        self._rules = {kind: [rule for rule in source.rules if not rule.on or kind in rule.on] for kind in EVERY_KIND}

    def fits(self, message: Fields, headers: Headers | None = None) -> bool:
        try:
            return bool(self.source.fits and self.source.fits(self._document(message, headers, 0)))
        except EVALUATION_ERRORS:
            return False

    def read(
        self, message: Fields | None, now: float, fallback_time: int | None = None, headers: Headers | None = None
    ) -> list[Event]:
        """Returns the message's events, or none if it is ignored.

        Raises Rejected, and then none of its events counts.
        """
        if type(message) is not dict:
            if message is None and self.source.ignores_empty:
                return self._ignored("tombstone")
            raise Rejected("the message is empty" if message is None else "the message is not a JSON object")
        try:
            return self._events(self._document(message, headers, fallback_time or int(now * 10**6)), now, fallback_time)
        except Erasure:
            raise
        except Rejected as reason:
            raise self._with_advice(reason) from None
        except EVALUATION_ERRORS as error:
            raise Rejected(f"the source {self.source.name[:60]} met a value it can't use: {str(error)[:200]}") from None

    def people(self, message: Fields, headers: Headers | None = None) -> Iterator[Fields]:
        """Yields whatever user fields can be extracted, even from a message that is rejected."""
        for rule in self.source.rules:
            with suppress(*EVALUATION_ERRORS):
                yield rule.people(document := self._document(message, headers, 0))
                if rule.fields and type(inner := unquoted(rule.fields(document), "the event's data")) is dict:
                    yield self.reader.finder.find(inner)

    def trimmed(self, message: Fields, headers: Headers | None = None) -> Fields:
        """Returns only the parts that the source reads, independently of the shop's rates, types and cutover."""
        rules = self.source.rules
        with suppress(*EVALUATION_ERRORS):
            document = self._document(message, headers, time.time_ns() // 1000)
            rules = [rule for rule in rules if not rule.when or rule.when(document)]
        return self._trimmer.trimmed(message, self.source.reads.union(*(rule.reads for rule in rules)))

    def own_headers(self, headers: Headers | None) -> dict[str, str]:
        """Returns the headers that the source reads."""
        return {name: text for name, text in (headers or {}).items() if header_key(name) in self.source.headers}

    def _document(self, message: Fields, headers: Headers | None, received: int) -> Fields:
        named = {}
        if self.source.headers and headers:
            named = {header_key(name): _header_value(name, text) for name, text in self.own_headers(headers).items()}
        document = {**message, "_headers": named, "_received": received, "_upgraded": self.reader.upgraded_at or None}
        for name, expression in self.source.lets:
            document[name] = expression(document)
        return document

    def _events(self, document: Fields, now: float, fallback_time: int | None) -> list[Event]:
        source = self.source
        if source.fits and not source.fits(document):
            raise Rejected(f"the message is not one that the source {source.name[:60]} reads")
        if source.forget and (user := source.forget(document)) not in (None, False, ""):
            raise Erasure(values.identifier(user, "userId"), source.name)
        name, kind = source.type(document) if source.type else None, IGNORED
        only_if_sale = False
        if source.reads_type:
            if type(name) is not str or (kind := self._kinds.get(name)) is None:  # type: ignore[assignment]
                kind = self._kind_of(name)
            if kind == IGNORED:
                if source.kinds or not self.reader.is_completion(name):
                    return self._ignored(name)
                kind, only_if_sale = ORDER, True
        route = route_of(source.name, f"{name}" if source.reads_type else "")
        for applies, because in source.rejections:
            if applies(document):
                raise Rejected(because[:MAX_CAUSE_LENGTH])
        events: list[Event] = []
        for rule in self._rules[kind]:
            if rule.when and not rule.when(document):
                continue
            if (fields := self._fields(rule, document)) is None or (only_if_sale and not names_a_sale(fields)):
                continue
            own_kind = kind if rule.kind is None else rule.kind
            if own_kind == ORDER and fields.get("part") is not None and _has_no_units(fields):
                own_kind = CANCEL
            event = self.reader.read_kind(own_kind, fields, now, fallback_time, route)
            if not event or (rule.undo and event.past_cutover):
                continue
            if rule.undo and event.kind in (ORDER, REFUND) and event.lines:
                event.lines = tuple([(product, -units, amount) for product, units, amount in event.lines])
                event.kind = REFUND if event.lines[0][1] < 0 else ORDER
            if rule.has_stable_ids:
                event.stable_ids = self._stable_ids(event, fields)
            if event.part and events and (events[-1].order, events[-1].part) == (event.order, event.part):
                events.pop()  # the row's state before this one
            event.continues = bool(events)
            events.append(event)
        return events or self._ignored(name)

    def _stable_ids(self, event: Event, fields: Fields) -> tuple[str | None, ...] | None:
        written = [line.get("stableId") for line in fields.get(LINES) or [fields]]
        ids = tuple([None if each in (None, "") else stable_id(self.source.name, each) for each in written])
        return ids if any(ids) and len(ids) == len(event.lines) else None

    def _kind_of(self, name: Any) -> int:
        """Returns a type name's kind.

        The shop's names take precedence. A source that lists its types ignores others.
        """
        if name is None or not self.source.kinds:
            return self.reader.kind_of(name)
        spelled = values.identifier(name, "eventType")
        kind = self.reader.own_kinds.get(type_key(spelled), self.source.kinds.get(name_key(spelled), IGNORED))
        if len(self._kinds) < MAX_TYPES and len(spelled) < MAX_TYPE_LENGTH:
            self._kinds[spelled] = kind
        return kind

    def _fields(self, rule: Rule, document: Fields) -> Fields | None:
        """Returns the rule's fields, or None if all of its lines are skipped."""
        fields: Fields = rule.values(document)
        if rule.fields and type(inner := unquoted(rule.fields(document), "the event's data")) is dict:
            stated, fields = fields, self.reader.finder.find(inner)
            for field, value in stated.items():
                if value is not None:
                    fields[field] = value
        if self.source.zone and fields.get("occurredAt") is not None:
            at = values.instant(fields["occurredAt"], self.source.zone)
            fields["occurredAt"] = at if at >= YEAR_2000 else fields["occurredAt"]  # which is then rejected
        if fields.get("part") is not None:
            fields["part"] = values.fitted_id(values.identifier(fields["part"], "part"), values.MAX_EVENT_ID)
            if fields.get("orderId") in (None, ""):  # with its time, since two databases may have such a table
                fields["orderId"] = f"{fields['part']}@{values.instant(fields.get('occurredAt') or 0, UTC)}"
        if fields.get("version") is not None:
            fields["version"] = _version(fields)
        if rule.lines and (items := rule.lines(document)):
            if type(items) is not list or len(items) > values.MAX_LINES:
                raise Rejected(f"the lines must be a list of up to {values.MAX_LINES:,} objects")
            fields[LINES] = lines = []
            for item in items:
                if type(item) is not dict:
                    raise Rejected(f"a line must be an object: {values.shown(item)}")
                if rule.line_when and not rule.line_when(item):
                    self.lines_skipped += 1
                elif rule.line_values:
                    lines.append(rule.line_values(item))
                else:
                    lines.append(self.reader.finder.find(item))
            if not lines:
                return None
        return fields

    def _ignored(self, name: Any) -> list[Event]:
        name = name[:MAX_TYPE_LENGTH] if type(name) is str else "other"
        self.ignored_types[name if name in self.ignored_types or len(self.ignored_types) < MAX_TYPES else "other"] += 1
        return []

    def _with_advice(self, reason: Rejected) -> Rejected:
        cause, colon, value = str(reason).partition(":")
        cause = cause.replace(values.RENAME_HINT, f"`rankdeck source show {self.source.name[:60]}` says where it looks")
        advice = [advice for words, advice in self.source.advice.items() if words in cause]
        return Rejected("; ".join([cause, *advice])[:MAX_CAUSE_LENGTH] + colon + value)


def _header_value(name: str, text: str) -> str:
    """Decodes a header. CloudEvents percent-encodes them in HTTP (`ce-`), but not in Kafka (`ce_`)."""
    return unquote(text, errors="strict") if "%" in text and name[:3].lower() == "ce-" else text


def _has_no_units(fields: Fields) -> bool:
    quantity = fields.get("quantity")
    return quantity is not None and not fields.get(LINES) and not values.number(quantity, "quantity")


def stable_id(source: str, written: Any) -> str:
    """Returns a value for `Event.stable_ids`."""
    return values.fitted_id(f"{source}:{values.identifier(written, 'stableId')}")


def _version(fields: Fields) -> int:
    version = values.number(fields["version"], "version")
    if not 0 < version < 2**63 or version != int(version) or fields.get("orderId") is None:
        raise Rejected(f"version must be a whole number above 0, beside an orderId: {values.shown(version)}")
    return int(version)


def detect_source(messages: Sequence[tuple[Fields, Headers | None]], reader: EventReader) -> str | None:
    """Returns the built-in source that matches the most messages, if it alone does and matches over half."""
    readers = {name: SourceReader(load_source(name), reader) for name in BUILT_IN}
    known = {name: sum(each.fits(*message) for message in messages) for name, each in readers.items()}
    most = max(known.values())
    best = [name for name, count in known.items() if count == most]
    return best[0] if len(best) == 1 and 2 * most > len(messages) else None
