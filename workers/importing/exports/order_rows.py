"""Groups an export's rows by order, however a spreadsheet has sorted them."""

from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import chain, islice, pairwise
from typing import Any, NamedTuple

from rankdeck.rules.events import Rejected
from rankdeck.rules.parsing.values import MAX_LINES
from rankdeck.rules.reading import Fields
from workers.importing.rows.spill import grouped_on_disk
from workers.importing.rows.tables import Record

ORDER_FIELDS = ("orderId", "status", "subtotal")  # on an order's first row only
LINE_FIELDS = ("productId", "productName", "quantity", "unitPrice")
MAX_ROWS = 4 * MAX_LINES


class Row(NamedTuple):
    line: int
    fields: Fields
    before_broken: bool = False  # whether the next row can't be read, and may be this order's too

    @property
    def is_head(self) -> bool:
        return any(self.fields.get(name) is not None for name in ORDER_FIELDS)


def by_order(records: Iterable[Record]) -> Iterator[list[Row] | tuple[int, Rejected]]:
    """Yields each order's rows, or the line and the reason for what can't be read."""
    for group in grouped_on_disk(_with_order_names(records)):
        rows: list[Any] = list(islice(group, MAX_ROWS))
        if not isinstance(rows[0], Row):
            yield rows[0]
        elif len(rows) == MAX_ROWS:
            yield rows[0].line, Rejected(f"the order has over {MAX_LINES:,} lines")
        else:
            yield from _copies(rows)


def _with_order_names(records: Iterable[Record]) -> Iterator[tuple[int | str, Row | Record]]:
    """Pairs each row with its order's name, or with its own line number if it belongs to no order."""
    name: int | str = ""
    for (line, fields), (_, following) in pairwise(chain(records, [(0, {})])):
        if isinstance(fields, Rejected):
            yield line, (line, fields)
            continue
        row = Row(line, fields, isinstance(following, Rejected))
        continues = not row.is_head and any(fields.get(each) for each in ("productId", "productName"))
        name = fields.get("orderName") or (name if continues else line)
        yield name, row


def _copies(rows: list[Row]) -> Iterator[list[Row]]:
    """Splits an order's rows into copies.

    Concatenated exports repeat an order, but a user may also have filled its fields down to every line.
    """
    copy: list[Row] = []
    head, gross = None, Decimal()
    for row in rows:
        if row.is_head and head:
            is_whole = not isinstance(subtotal := head.fields.get("subtotal"), Decimal) or gross >= subtotal
            if not _agree(row, head, ORDER_FIELDS) or (is_whole and _agree(row, head, LINE_FIELDS)):
                yield copy
                copy, head, gross = [], None, Decimal()
        head = head or (row if row.is_head else None)
        copy.append(row)
        quantity, price = row.fields.get("quantity"), row.fields.get("unitPrice")
        gross += quantity * price if isinstance(quantity, Decimal) and isinstance(price, Decimal) else 0
    yield copy


def _agree(row: Row, head: Row, names: Iterable[str]) -> bool:
    return all(row.fields.get(name) in (None, head.fields.get(name)) for name in names)
