"""Reading the metric tables into arrays."""

from collections.abc import Sequence
from datetime import date
from itertools import groupby
from operator import itemgetter

import numpy as np

from rankdeck.ledger import journal
from rankdeck.ledger.counts import countries, metrics, packed_days
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.rules.analysis.count_arrays import (
    CountArrays,
    ProductNumbers,
    add_to,
    by_product,
    exact_array,
    fits_int64,
    joined,
)
from rankdeck.rules.counting.counts import COLUMNS, ProductCounts, merge
from rankdeck.rules.scoring.periods import Span, hour_start

OF_VIEWS = ("views", "visitors")


def folded_day(ledger: Ledger, day: int, columns: Sequence[str], numbers: ProductNumbers) -> CountArrays:
    when = date.fromordinal(day)
    return packed_days.get(ledger, when, columns, numbers) or _read(
        ledger, f"product_metrics_daily WHERE metric_date = DATE'{when}'", columns, numbers
    )


def pack_day(ledger: Ledger, day: date, position: int) -> None:
    """Stores the packed copy of a day that `packed_days.lacking` returned."""
    numbers = ProductNumbers({})
    rows = folded_day(ledger, day.toordinal(), COLUMNS, numbers)
    packed_days.put(ledger, day, position, list(numbers), rows)


def folded_hour(ledger: Ledger, hour: int, columns: Sequence[str], numbers: ProductNumbers) -> CountArrays:
    return _read(ledger, f"product_metric_hourly WHERE metric_hour = TIMESTAMP'{hour_start(hour)}'", columns, numbers)


def _read(ledger: Ledger, rows: str, columns: Sequence[str], numbers: ProductNumbers) -> CountArrays:
    """Reads rows into arrays. Most rows have only views, and formatting their zeros would be half of MySQL's work."""
    usual, rare = ([name for name in columns if (name in OF_VIEWS) == viewed] for viewed in (True, False))
    zeros = ",".join("0" * len(rare))
    rest = f"IF({' OR '.join(rare)}, CONCAT_WS(x'2c', {', '.join(rare)}), _binary'{zeros}')"
    with ledger.snapshot(), ledger.without_timeout():
        packed = metrics.packed_rows(ledger, ", x'2c', ".join([*usual, *([rest] if rare else [])]), rows)
    parts = [_unpack(products, text, usual + rare, numbers) for products, text in packed]
    return joined([_from_counts({}, columns, numbers), *parts])


def _unpack(products: bytes, text: bytes, columns: Sequence[str], numbers: ProductNumbers) -> CountArrays:
    text = text.replace(b".", b"")  # a DECIMAL prints all its places, so this scales it like `Counts`
    table = np.fromstring(text, np.int64, sep=",").reshape(-1, len(columns))
    found = {}
    for index, name in enumerate(columns):
        column = table[:, index]
        found[name] = (
            column if fits_int64(column) else exact_array(list(map(int, text.split(b",")[index :: len(columns)])))
        )
    return CountArrays(numbers.of(products.split(b"\xff")), found)


def _from_counts(products: ProductCounts, columns: Sequence[str], numbers: ProductNumbers) -> CountArrays:
    exact = {name: exact_array([counts[COLUMNS.index(name)] for counts in products.values()]) for name in columns}
    return CountArrays(numbers.of([product.encode() for product in products]), exact)


def span_sums(ledger: Ledger, span: Span, columns: Sequence[str], numbers: ProductNumbers) -> CountArrays:
    """Sums a span's whole days in one snapshot. Returns one row for each product in `numbers`."""
    days, unfolded = {day.toordinal() for day in span.days}, ProductCounts()
    with ledger.snapshot():
        for _, hours in journal.unfolded(ledger):
            for hour, products in hours.items():
                if hour // 24 in days:
                    merge(unfolded, products)
        sums = by_product(_from_counts(unfolded, columns, numbers), numbers)
        for day in sorted(days & metrics.folded_days(ledger)):
            sums = add_to(sums, folded_day(ledger, day, columns, numbers), numbers)
    return sums


def country_sums(
    ledger: Ledger, span: Span, country: str, columns: Sequence[str], numbers: ProductNumbers
) -> CountArrays:
    """Does `span_sums` for one country's events."""
    sums = by_product(_from_counts({}, columns, numbers), numbers)
    with ledger.snapshot():
        for _, parts in groupby(countries.read(ledger, country, {day.toordinal() for day in span.days}), itemgetter(0)):
            of_day = countries.as_arrays([part for _, part in parts], columns, numbers)
            sums = add_to(sums, of_day, numbers)
    return sums
