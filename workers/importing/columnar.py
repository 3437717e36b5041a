"""Reads a block of a text table's rows column by column, which spares most of them the way through the rules.

A row is taken apart into its ids, its time and its shape, which is all the rest. The rules read each shape once, and
later rows of that shape differ from its event only in ids and time. A row with anything doubtful goes the usual way.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any

from rankdeck.rules import values
from rankdeck.rules.events import Event, Rejected, event_key
from rankdeck.rules.reading import CLOCK_TOLERANCE, MINUTE, YEAR_2000, EventReader
from workers.importing.cells import plain_ids
from workers.importing.columns import LABELS
from workers.importing.descriptions import Descriptions
from workers.importing.files import CheckedFile
from workers.importing.row_readers import Block
from workers.importing.tables import Table

Outcome = Event | Rejected | None  # None for an ignored row

SHAPE = ("eventType", "quantity", "unitPrice", "totalPrice", "delta", "liked")
IDS = ("eventId", "productId", "userId", "orderId")
UNDERSTOOD = {*SHAPE, *IDS, *LABELS, "occurredAt"}  # a file with any other field is read row by row
MOST_REMEMBERED = 50_000  # shapes, and minutes
LONGEST_REMEMBERED = 200


def outcome_of(fields: dict[str, Any] | Rejected, reader: EventReader, now: float) -> Outcome:
    try:
        return fields if isinstance(fields, Rejected) else reader.read(fields, now)
    except Rejected as reason:
        return reason.with_traceback(None)


def suits(file: CheckedFile, reader: EventReader) -> bool:
    """Not a worksheet, where cells that are equal may read differently, as 1 and TRUE do."""
    is_text = isinstance(file.layout, Table) and file.layout.is_text
    return is_text and not reader.renames and {*file.mapping, *file.constants} <= UNDERSTOOD


class ColumnarReader:
    def __init__(self, file: CheckedFile, reader: EventReader, now: float, descriptions: Descriptions) -> None:
        assert isinstance(file.layout, Table)
        self.file, self.table = file, file.layout
        self.reader, self.now, self.descriptions = reader, now, descriptions
        self._converters = file.converters()
        self._fields_of = self.table.row_reader(self._converters)
        self._earliest = max(YEAR_2000, reader.since)
        self._latest = min(int((now + CLOCK_TOLERANCE) * 10**6), reader.until - 1)
        self._shapes: dict[tuple[str, ...], tuple[int, int, int, bool]] = {}  # kind, quantity, amount, unpriced
        self._hours: dict[int, int] = {}  # by minute, as the rules gave them

    def outcomes(self) -> Iterator[tuple[int, Outcome]]:
        return chain.from_iterable(zip(block.lines, self._read(block), strict=True) for block in self.table.blocks())

    def _read(self, block: Block) -> list[Outcome]:
        for memo in (self._shapes, self._hours):
            if len(memo) > MOST_REMEMBERED:
                memo.clear()
        size, shapes, hours = len(block.rows), self._shapes, self._hours
        columns = self.table.columns_of(block, UNDERSTOOD)
        columns |= {field: [text] * size for field, text in self.file.constants.items()}
        times = _each_once(self._instant, columns["occurredAt"])
        ids = [self._ids(field, columns[field], times) if field in columns else [None] * size for field in IDS]
        shaping = zip(*(columns[field] for field in SHAPE if field in columns), strict=True)

        outcomes: list[Outcome] = []
        add = outcomes.append
        for shape, at, name, product, user, order in zip(shaping, times, *ids, strict=True):
            if at and product and (known := shapes.get(shape)) and (hour := hours.get(at // MINUTE)):
                kind, quantity, amount, unpriced = known
                key = event_key(name) if name else b""
                add(Event(key, name or "", kind, at, hour, ((product, quantity, amount),), user, order, unpriced))
            else:
                add(self._read_row(block.rows[len(outcomes)], shape))
        for field in LABELS:
            if field in columns:
                labels = _each_once(self._converters[field], columns[field])
                self.descriptions.vote_column(field, outcomes, labels)
        return outcomes

    def _read_row(self, cells: list[str] | Rejected, shape: tuple[str, ...]) -> Outcome:
        fields = self._fields_of(cells)
        if not isinstance(fields, Rejected):
            fields |= self.file.constant_values
        event = outcome_of(fields, self.reader, self.now)
        if isinstance(event, Event):
            self._hours[event.at // MINUTE] = event.hour
            if sum(map(len, shape)) < LONGEST_REMEMBERED:
                _, quantity, amount = event.lines[0]
                self._shapes[shape] = event.kind, quantity, amount, event.unpriced
        return event

    def _instant(self, cell: str) -> int | None:
        """None unless the rules would count an event of this time."""
        try:
            written = self._converters["occurredAt"](cell)
            at = 0 if written is None else values.instant(written, self.reader.zone)
        except Rejected:
            return None
        return at if self._earliest <= at <= self._latest else None

    def _ids(self, field: str, cells: Sequence[str], times: list[int | None]) -> Sequence[str | None]:
        """Takes the time from each row whose id is in doubt, which sends it the usual way."""
        longest = values.MAX_PRODUCT_ID if field == "productId" else values.MAX_EVENT_ID
        if max(map(len, cells)) <= longest and (plain := plain_ids(field, cells)):
            return plain
        convert = self._converters[field]

        def read(cell: str) -> str | None:
            """Empty if in doubt."""
            try:
                text = convert(cell)
            except Rejected:
                return ""
            return text if text is None or (len(text) <= longest and text == text.strip()) else ""

        ids = _each_once(read, cells)
        for place, text in enumerate(ids):
            if text == "":
                times[place] = None
        return ids


def _each_once(convert: Callable[[str], Any], cells: Sequence[str]) -> list[Any]:
    converted = {cell: convert(cell) for cell in set(cells)}
    return list(map(converted.__getitem__, cells))
