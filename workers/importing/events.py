"""From checked files to batches of events."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from operator import attrgetter

from rankdeck.errors import RankdeckError
from rankdeck.rules import values
from rankdeck.rules.events import Event, Rejected
from rankdeck.rules.reading import EventReader
from workers.importing import columnar
from workers.importing.columnar import ColumnarReader
from workers.importing.columns import LABELS
from workers.importing.descriptions import Descriptions
from workers.importing.exports.shopify_orders import SHOPIFY_ORDERS, ShopifyOrders
from workers.importing.files import CheckedFile
from workers.importing.findings.refunds import LoneRefunds
from workers.importing.keys import RowKeys
from workers.importing.named_messages import NamedMessages
from workers.importing.outcomes import Accepted, Ignored, Outcome, outcome_of

LINES_PER_BATCH = 30_000  # a worker waits for the ledger's lock while one is written

# The rules advise a producer; an import has flags for the same ends.
ADVICE = {
    f"; {values.RENAME_HINT}": "; if another column holds it, name that with --column",
    "name it in RANKDECK_EVENT_TYPES": "name it with --type NAME=KIND",
    "choose one in RANKDECK_FIELDS": "choose one with --column",
    "occurredAt must be ISO 8601 or an epoch time": "occurredAt is no such date or time",
    "occurredAt must be a number": "occurredAt can't be read; give its pattern with --date-format",
}

OnRejected = Callable[[CheckedFile, int, str], None]
_lines = attrgetter("lines")


@dataclass
class Batch:
    events: list[Event] = field(default_factory=list)
    ignored: int = 0
    rejected: int = 0
    # Events that the first release gave other keys. If the ledger has one of those, the event is its duplicate.
    former_keys: list[tuple[Event, bytes]] = field(default_factory=list)


def reworded(reason: Rejected) -> str:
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
        raise RankdeckError(f"--set {reworded(reason)}") from None


def row_by_row(
    file: CheckedFile, reader: EventReader, now: float, descriptions: Descriptions
) -> Iterator[tuple[int, Outcome]]:
    describes = any(name in file.mapping or name in file.constants for name in LABELS)
    for line, fields in file.records():
        outcome = outcome_of(fields, reader, now)
        if describes and isinstance(outcome, Accepted) and isinstance(fields, dict):
            descriptions.vote(fields)
        yield line, outcome


def _outcomes(
    file: CheckedFile, reader: EventReader, now: float, descriptions: Descriptions
) -> Iterator[tuple[int, Outcome]]:
    if file.reading.columns.schema is SHOPIFY_ORDERS.schema:
        return ShopifyOrders(file, reader, now, descriptions).outcomes()
    if isinstance(file.layout, NamedMessages):
        return file.layout.outcomes(reader, now, file.remarks)
    if columnar.suits(file):
        return ColumnarReader(file, reader, now, descriptions).outcomes()
    return row_by_row(file, reader, now, descriptions)


class _Keying:
    """Gives one file's accepted rows their keys, a batch at a time."""

    def __init__(self) -> None:
        self._keys, self._former_keys = RowKeys(), RowKeys()

    def complete(self, batch: Batch, accepted: list[Accepted]) -> None:
        batch.events = [event for row in accepted for event in row.events]
        as_keyed = [event for row in accepted for event in row.as_keyed if not event.key]
        nameless = batch.events if len(as_keyed) == len(batch.events) else [e for e in batch.events if not e.key]
        for event, key in zip(nameless, self._keys.of(as_keyed), strict=True):
            event.key = key
        pairs = [(row.events[0], row.formerly) for row in accepted if row.formerly]
        derived = iter(self._former_keys.of([former for _, former in pairs if not former.key]))
        former_keys = ((event, former.key or next(derived)) for event, former in pairs)
        batch.former_keys = [(event, key) for event, key in former_keys if key != event.key]


def batches(
    file: CheckedFile, reader: EventReader, now: float, descriptions: Descriptions, on_rejected: OnRejected
) -> Iterator[Batch]:
    keying, refunds = _Keying(), LoneRefunds(file)
    batch, accepted, size = Batch(), list[Accepted](), 0

    def completed() -> Batch:
        keying.complete(batch, accepted)
        descriptions.saw(batch.events)
        refunds.saw(batch.events)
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
        if isinstance(outcome, Ignored):
            batch.ignored += 1
            file.count_ignored(outcome)
        else:
            batch.rejected += 1
            on_rejected(file, line, reworded(outcome))
    if size:
        yield completed()
    file.warnings += filter(None, [refunds.warning(reader)])
