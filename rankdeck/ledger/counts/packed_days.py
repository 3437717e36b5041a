"""Recent days' counts, each day packed into one blob, which reads about ten times as fast as its rows.

The blobs are only a cache: a fold that changes a day deletes its blob, and a day without one is read from its rows.
"""

from collections.abc import Sequence
from datetime import date
from functools import reduce
from operator import add

import msgspec
import numpy as np

from rankdeck.ledger import journal
from rankdeck.ledger.mysql import blobs
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.ledger.mysql.models import CountedDay, PackedDay
from rankdeck.rules.analysis.count_arrays import CountArrays, ProductNumbers, narrowed
from rankdeck.rules.counting.counts import COLUMNS
from rankdeck.rules.scoring.periods import DAY

KEPT_DAYS = 70  # covers last month and the one before, for the first week of a month
MAX_BYTES = 4_000_000  # when escaped, this still fits any server's max_allowed_packet
FORMAT = 1

# The product ids separated by 0xFF, and each column's dtype and bytes.
_decode = msgspec.msgpack.Decoder(tuple[bytes, dict[str, tuple[str, bytes]]]).decode


def _read(ledger: Ledger, day: date, columns: Sequence[str]) -> tuple[bytes, dict[str, np.ndarray]] | None:
    found = ledger.execute_sql("SELECT body FROM packed_day WHERE metric_date = %s", [day]).fetchone()
    if not found or not found[0]:
        return None
    products, stored = _decode(blobs.unseal(found[0], FORMAT)[1])
    if not stored.keys() >= set(columns):  # a count was added since
        return None
    return products, {name: np.frombuffer(stored[name][1], stored[name][0]).astype(np.int64) for name in columns}


def get(ledger: Ledger, day: date, columns: Sequence[str], numbers: ProductNumbers) -> CountArrays | None:
    found = _read(ledger, day, columns)
    return found and CountArrays(numbers.of(found[0].split(b"\xff")), found[1])


def points(ledger: Ledger, day: date, coefficients: Sequence[int]) -> tuple[bytes, list[int]] | None:
    """Returns a day's product ids, separated by 0xFF, and each one's counts times the coefficients."""
    factors = {name: factor for name, factor in zip(COLUMNS, coefficients, strict=True) if factor}
    if not factors or not (found := _read(ledger, day, list(factors))):
        return None
    products, columns = found
    bound = sum((int(np.abs(columns[name]).max()) + 1) * abs(factor) for name, factor in factors.items())
    dtype = np.int64 if bound < 2**63 else object
    return products, reduce(add, (columns[name].astype(dtype) * factor for name, factor in factors.items())).tolist()


def lacking(ledger: Ledger, today: date) -> dict[date, int]:
    """Returns the days that need packing, the latest first, each with the position of its last change."""
    days = CountedDay.select(CountedDay.metric_date, CountedDay.position).order_by(CountedDay.metric_date.desc())
    recent = CountedDay.metric_date.between(today - DAY * KEPT_DAYS, today - DAY)
    unpacked = CountedDay.metric_date.not_in(PackedDay.select(PackedDay.metric_date))
    # A day whose position is ahead of the fold may still change without its position changing.
    return dict(
        days.where(recent, unpacked, CountedDay.position <= journal.folded_position(ledger)).tuples().execute(ledger)
    )


def put(ledger: Ledger, day: date, position: int, products: Sequence[bytes], rows: CountArrays) -> None:
    """Stores a day's blob, unless the day has changed since `position`.

    A day that can't be packed gets an empty blob, so that it is not tried again.
    """
    columns, body = narrowed(rows).columns, b""
    if products and not any(column.dtype == object for column in columns.values()):
        stored = {name: (column.dtype.str, column.tobytes()) for name, column in columns.items()}
        body = blobs.seal(FORMAT, msgspec.msgpack.encode((b"\xff".join(products), stored)))
    with ledger.writing():
        journal.folded_position(ledger, lock=True)
        if CountedDay.select().where(CountedDay.metric_date == day, CountedDay.position == position).exists(ledger):
            PackedDay.replace(metric_date=day, body=body if len(body) <= MAX_BYTES else b"").execute(ledger)


def drop_old(ledger: Ledger, today: date) -> None:
    PackedDay.delete().where(PackedDay.metric_date < today - DAY * KEPT_DAYS).execute(ledger)
