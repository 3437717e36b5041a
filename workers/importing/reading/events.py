"""Turns checked files into batches of events."""

from collections.abc import Callable, Iterator
from itertools import accumulate
from operator import attrgetter

from rankdeck.errors import RankdeckError
from rankdeck.rules.events import Rejected, event_key
from rankdeck.rules.parsing import values
from rankdeck.rules.reading import EventReader
from workers.importing.exports.shopify_orders import SHOPIFY_ORDERS, ShopifyOrders
from workers.importing.mapping.columns import LABELS
from workers.importing.outcomes import SPREAD, Accepted, Discount, Ignored, RowOutcome, outcome_of, with_sum_as_line
from workers.importing.rows import columnar
from workers.importing.rows.batch import Batch
from workers.importing.rows.columnar import ColumnarReader
from workers.importing.rows.descriptions import Descriptions
from workers.importing.rows.files import CheckedFile
from workers.importing.rows.keys import RowKeys, SharedIdLines, line_key
from workers.importing.rows.named_messages import NamedMessages
from workers.importing.rows.order_lines import OrderLines

LINES_PER_BATCH = 30_000  # a worker waits for the ledger's lock while one is written

# The rules' messages name settings for a producer. An import has flags for the same purposes.
ADVICE = {
    f"; {values.RENAME_HINT}": "; if another column holds it, name that with --column",
    "name it in RANKDECK_EVENT_TYPES": "name it with --type NAME=KIND",
    "choose one in RANKDECK_FIELDS": "choose one with --column",
    "occurredAt must be ISO 8601 or an epoch time": "occurredAt is no such date or time",
    "occurredAt must be a number": "occurredAt can't be read; give its language with --locale, or --date-format",
}

OnRejected = Callable[[CheckedFile, int, str], None]
_lines = attrgetter("lines")


def with_import_advice(reason: Rejected) -> str:
    cause, colon, value = str(reason).partition(":")
    for old, new in ADVICE.items():
        cause = cause.replace(old, new)
    return cause + colon + value


def check_constants(file: CheckedFile, reader: EventReader, now: float) -> None:
    """Refuses a --set value that would reject every row."""
    try:
        sound = {"eventType": "order", "productId": "1", "orderId": "1", "occurredAt": int(now)}
        reader.read_mapped(sound | {name: v for name, v in file.constant_values.items() if name != "discount"}, now)
    except Rejected as reason:
        raise RankdeckError(f"--set {with_import_advice(reason)}") from None


def row_by_row(
    file: CheckedFile, reader: EventReader, now: float, descriptions: Descriptions
) -> Iterator[tuple[int, RowOutcome]]:
    describes = any(name in file.mapping or name in file.constants for name in LABELS)
    order_lines = OrderLines(file, reader, now)
    for line, fields in file.records():
        outcome = order_lines.up_to(line).get(line) or outcome_of(fields, reader, now)
        if describes and isinstance(outcome, Accepted) and isinstance(fields, dict):
            descriptions.vote(fields)
        yield line, outcome


def _outcomes(
    file: CheckedFile, reader: EventReader, now: float, descriptions: Descriptions
) -> Iterator[tuple[int, RowOutcome]]:
    if file.reading.columns.schema is SHOPIFY_ORDERS.schema:
        return ShopifyOrders(file, reader, now, descriptions).outcomes()
    if isinstance(file.layout, NamedMessages):
        return file.layout.outcomes(reader, now, file.remarks)
    if columnar.is_supported(file):
        return ColumnarReader(file, reader, now, descriptions).outcomes()
    return row_by_row(file, reader, now, descriptions)


class _KeyAssigner:
    """Gives one file's accepted rows their keys, a batch at a time."""

    def __init__(self, file: CheckedFile) -> None:
        self._keys, self._former_keys = RowKeys(), RowKeys()
        self._shared_id_lines = SharedIdLines() if file.profile and file.profile.repeats_event_ids else None

    def complete(self, batch: Batch, accepted: list[Accepted]) -> None:
        batch.events = [event for row in accepted for event in row.events]
        as_keyed = [event for row in accepted for event in row.as_keyed if not event.key]
        keyless = batch.events if len(as_keyed) == len(batch.events) else [e for e in batch.events if not e.key]
        if self._shared_id_lines:
            named = [event for event in batch.events if event.key] if keyless else batch.events
            for event in self._shared_id_lines.among(named):
                event.key = line_key(event)
                batch.shared_ids.add(event.id)
        if refunds := [discount.refund for discount in batch.discounts]:
            keyless, as_keyed = keyless + refunds, as_keyed + list(map(with_sum_as_line, refunds))
        for event, key in zip(keyless, self._keys.of(as_keyed), strict=True):
            event.key = key
        places = accumulate((len(row.events) for row in accepted), initial=0)
        pairs = [(place, row.legacy) for place, row in zip(places, accepted, strict=False) if row.legacy]
        derived = iter(self._former_keys.of([former for _, former in pairs if not former.key]))
        former_keys = ((place, former.key or next(derived)) for place, former in pairs)
        further = batch.shared_ids  # an earlier release kept one row of each, and `reconciled` finds which
        batch.former_keys = [
            (place, key)
            for place, key in former_keys
            if key != (event := batch.events[place]).key and not (event.id in further and key == event_key(event.id))
        ]


def batches(
    file: CheckedFile, reader: EventReader, now: float, descriptions: Descriptions, on_rejected: OnRejected
) -> Iterator[Batch]:
    assigner = _KeyAssigner(file)
    batch, accepted, size = Batch(), list[Accepted](), 0

    def completed() -> Batch:
        assigner.complete(batch, accepted)
        descriptions.observe(batch.events)
        batch.undated_states = file.reading.columns.schema is SHOPIFY_ORDERS.schema
        return batch

    for line, outcome in _outcomes(file, reader, now, descriptions):
        if size >= LINES_PER_BATCH:
            yield completed()
            batch, accepted, size = Batch(), [], 0
        if isinstance(outcome, Accepted):
            accepted.append(outcome)
            size += max(len(outcome.events), sum(map(len, map(_lines, outcome.events))))
            continue
        size += 1
        if isinstance(outcome, Discount):
            batch.discounts.append(outcome)
            outcome = SPREAD
        if isinstance(outcome, Ignored):
            batch.ignored += 1
            file.count_ignored(outcome)
        else:
            batch.rejected += 1
            on_rejected(file, line, with_import_advice(outcome))
    if size:
        yield completed()
