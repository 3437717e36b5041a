"""From checked files to batches of events."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from rankdeck.errors import RankdeckError
from rankdeck.rules import values
from rankdeck.rules.events import Event, Rejected
from rankdeck.rules.reading import EventReader
from workers.importing import columnar
from workers.importing.columnar import ColumnarReader, Outcome, outcome_of
from workers.importing.columns import LABELS
from workers.importing.descriptions import Descriptions
from workers.importing.files import CheckedFile
from workers.importing.keys import RowKeys

LINES_PER_BATCH = 7000  # about 0.3 s of the ledger's lock, for which the live worker waits

# The rules advise a producer; an import has flags for the same ends.
ADVICE = {
    f"; {values.RENAME_HINT}": "; if another column holds it, name that with --column",
    "name it in RANKDECK_EVENT_TYPES": "name it with --type NAME=KIND",
    "occurredAt must be ISO 8601 or an epoch time": "occurredAt is no such date or time",
    "occurredAt must be a number": "occurredAt can't be read; give its pattern with --date-format",
}

OnRejected = Callable[[CheckedFile, int, str], None]


@dataclass
class Batch:
    events: list[Event] = field(default_factory=list)
    ignored: int = 0
    rejected: int = 0


def reworded(reason: Rejected) -> str:
    cause, colon, value = str(reason).partition(":")
    for old, new in ADVICE.items():
        cause = cause.replace(old, new)
    return cause + colon + value


def check_constants(file: CheckedFile, reader: EventReader, now: float) -> None:
    """Refuses a --set value that would reject every row."""
    try:
        reader.read({"eventType": "order", "productId": "1", "occurredAt": int(now)} | file.constant_values, now)
    except Rejected as reason:
        raise RankdeckError(f"--set {reworded(reason)}") from None


def row_by_row(
    file: CheckedFile, reader: EventReader, now: float, descriptions: Descriptions
) -> Iterator[tuple[int, Outcome]]:
    describes = any(name in file.mapping or name in file.constants for name in LABELS)
    for line, fields in file.records():
        outcome = outcome_of(fields, reader, now)
        if describes and isinstance(outcome, Event) and isinstance(fields, dict):
            descriptions.vote(fields)
        yield line, outcome


def batches(
    file: CheckedFile, reader: EventReader, now: float, descriptions: Descriptions, on_rejected: OnRejected
) -> Iterator[Batch]:
    if columnar.suits(file, reader):
        outcomes = ColumnarReader(file, reader, now, descriptions).outcomes()
    else:
        outcomes = row_by_row(file, reader, now, descriptions)
    keys, batch, size = RowKeys(), Batch(), 0

    def completed(batch: Batch) -> Batch:
        nameless = [event for event in batch.events if not event.key]
        for event, key in zip(nameless, keys.of(nameless), strict=True):
            event.key = key
        descriptions.saw(batch.events)
        return batch

    for line, outcome in outcomes:
        if size >= LINES_PER_BATCH:
            yield completed(batch)
            batch, size = Batch(), 0
        if isinstance(outcome, Event):
            batch.events.append(outcome)
            size += len(outcome.lines)
            continue
        size += 1
        if outcome is None:
            batch.ignored += 1
        else:
            batch.rejected += 1
            on_rejected(file, line, reworded(outcome))
    if size:
        yield completed(batch)
