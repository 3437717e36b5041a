"""Gathers the rows of each order in an export, however a spreadsheet has sorted them."""

import pickle
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from decimal import Decimal
from itertools import groupby, islice
from typing import NamedTuple

from rankdeck.rules.events import Rejected
from rankdeck.rules.parsing.values import MAX_LINES
from rankdeck.rules.reading import Fields
from workers.importing.rows.tables import Record

ORDER_FIELDS = ("orderId", "status", "subtotal")  # on an order's first row only
LINE_FIELDS = ("productId", "productName", "quantity", "unitPrice")
MOST_ROWS = 4 * MAX_LINES


class Row(NamedTuple):
    line: int
    fields: Fields
    before_broken: bool = False  # whether the next row can't be read, and may be this order's too

    @property
    def is_head(self) -> bool:
        return any(self.fields.get(name) is not None for name in ORDER_FIELDS)


def by_order(records: Iterable[Record]) -> Iterator[list[Row] | tuple[int, Rejected]]:
    """The rows that can't be read, and then the orders. Rows wait on disk."""
    with closing(sqlite3.connect("")) as spilled:
        spilled.execute("CREATE TABLE row (line INTEGER PRIMARY KEY, name TEXT, fields BLOB, before_broken INTEGER)")
        name, last = "", None
        for line, fields in records:
            if isinstance(fields, Rejected):
                spilled.execute("UPDATE row SET before_broken = 1 WHERE line = ?", [last])
                yield line, fields
                continue
            continues = not Row(line, fields).is_head and any(fields.get(each) for each in ("productId", "productName"))
            name, last = fields.get("orderName") or (name if continues else f"\n{line}"), line
            spilled.execute("INSERT INTO row VALUES (?, ?, ?, 0)", [line, name, pickle.dumps(fields)])
        ordered = spilled.execute(
            "SELECT MIN(line) OVER (PARTITION BY name) AS first, line, fields, before_broken FROM row ORDER BY 1, 2"
        )
        for _, found in groupby(ordered, lambda row: row[0]):
            rows = [Row(line, pickle.loads(fields), broken) for _, line, fields, broken in islice(found, MOST_ROWS)]
            if len(rows) == MOST_ROWS:
                yield rows[0].line, Rejected(f"the order has over {MAX_LINES:,} lines")
            else:
                yield from _copies(rows)


def _copies(rows: list[Row]) -> Iterator[list[Row]]:
    """Exports that were joined have an order twice. But a user may also have copied its fields down to every line."""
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
