"""Sums events into counts. Their lines become arrays, which avoids a Python step per line."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from msgspec import Raw

from rankdeck.rules.counting.arrays import column, group_by, numbered, sums_by
from rankdeck.rules.counting.by_country import COUNTRIES, COUNTRY_NUMBERS, CountColumns, CountryCounts, HourlyColumns
from rankdeck.rules.counting.counts import COLUMNS, COUNTS, DEDUCTION, HourlyCounts, addends_of
from rankdeck.rules.counting.event_columns import NO_COLUMNS, EventColumns
from rankdeck.rules.events import Event, Line


class CountKey(NamedTuple):
    """The key of counts, as columns."""

    hour: np.ndarray
    product: np.ndarray  # an index into `LineColumns.products`


class CountryKey(NamedTuple):
    """The key of counts by country, as columns."""

    country: np.ndarray  # an index into `COUNTRIES`
    day: np.ndarray
    product: np.ndarray


class Addends(NamedTuple):
    """Increments to the counts, as columns."""

    key: Sequence[np.ndarray]  # a `CountKey` or a `CountryKey`
    place: np.ndarray  # an index into `Counts`
    addend: np.ndarray

    @classmethod
    def joined(cls, parts: Iterable["Addends"]) -> "Addends":
        keys, places, addends = zip(*parts, strict=True)
        key = list(map(np.concatenate, zip(*keys, strict=True)))
        return cls(key, np.concatenate(places), np.concatenate(addends))

    def table(self) -> tuple[list[np.ndarray], np.ndarray]:
        """Returns the sorted distinct keys, and a row of counts for each."""
        key, row = group_by(*self.key)
        table = np.zeros((len(key[0]), len(COUNTS)), self.addend.dtype)
        np.add.at(table.reshape(-1), row * len(COUNTS) + self.place, self.addend)
        return key, table


def _sales(rows: list[Line], length: int) -> tuple[list[tuple[int, int]], np.ndarray]:
    """Factorises lines' quantities with their amounts. Most are a view's, as are all from there up to `length`."""
    others = [n for n, (_, quantity, amount) in enumerate(rows) if amount or quantity != 1]
    sales, numbers = numbered([(1, 0), *((rows[n][1], rows[n][2]) for n in others)], len(others) + 1)
    sale = np.zeros(length, np.int64)
    sale[others] = numbers[1:]
    return sales, sale


class LineColumns:
    """Holds a row for each line that counts. Cancelled lines are left out."""

    def __init__(self, events: Sequence[Event], signs: np.ndarray | int = 1, more: EventColumns = NO_COLUMNS) -> None:
        """A sign of -1 subtracts an event. The events in `more` are numbered after the others."""
        lines = [event.lines if event.standing is None else event.standing for event in events]
        # One pass finds the events that need more than their lines, since each pass over a batch shows in a drain.
        unusual = [
            n for n, e in enumerate(events) if e.country or e.parents or e.deductions or e.people_pending or e.sold_in
        ]
        noted = [n for n in unusual if (e := events[n]).parents or e.deductions or e.people_pending or e.sold_in]
        deducted = [(number, line) for number in noted for line in events[number].deductions or ()]
        self.pending = [number for number in noted if events[number].people_pending]
        rows = [*itertools.chain.from_iterable(lines), *map(itemgetter(1), deducted)]
        of_lines = np.repeat(np.arange(len(events)), column(map(len, lines), len(events)))
        self.events, self.more = events, more
        event = np.concatenate([of_lines, column(map(itemgetter(0), deducted), len(deducted))])
        self.event = np.concatenate([event, np.arange(len(more)) + len(events)])
        self.sign = np.broadcast_to(signs, len(events) + len(more))[self.event]
        self.kind = np.concatenate([column([event.kind for event in events], len(events))[event], more.kind])
        self.kind[len(of_lines) : len(rows)] = DEDUCTION
        self.hour = np.concatenate([column([event.hour for event in events], len(events))[event], more.hour])
        self.sales, self.sale = _sales(rows, len(self.event))
        names = [*map(itemgetter(0), rows), *more.product.tolist()]
        if (noted or more.parents.any()) and any(
            parents := [event.parents for event in events] + more.parents.tolist()
        ):
            pairs = zip(names, map(parents.__getitem__, self.event.tolist()), strict=True)
            names += [each.get(name, name) if each else name for name, each in pairs]
        self.products, numbers = numbered(names, len(names))
        # Each row's own product, and the one under which its person is counted.
        self.product, self.parent = numbers[: len(self.event)], numbers[len(names) - len(self.event) :]
        self.country: np.ndarray | None = None  # each row's index into `COUNTRIES`, unless no row has a country
        any_sold_elsewhere = any(events[number].sold_in for number in noted)
        if any_sold_elsewhere or more.country.any() or any(events[number].country for number in unusual):
            self.country = self._countries(rows, any_sold_elsewhere)

    def user_of(self, event: int) -> str | None:
        return self.events[event].user if event < len(self.events) else self.more.user[event - len(self.events)]

    def _countries(self, rows: list[Line], any_sold_elsewhere: bool) -> np.ndarray:
        codes: list[Any] = [*(event.country for event in self.events), *self.more.country.tolist()]
        country = column(map(COUNTRY_NUMBERS.get, codes, itertools.repeat(0)), len(codes))[self.event]
        if any_sold_elsewhere:
            is_noted = np.array([bool(event.sold_in) for event in self.events])
            for row in np.flatnonzero(is_noted[self.event[: len(rows)]]).tolist():
                (product, quantity, _), sold_in = rows[row], self.events[self.event[row]].sold_in or {}
                if quantity <= 0 and product in sold_in:
                    country[row] = COUNTRY_NUMBERS[sold_in[product]]
        return country

    def summed(self, *more: Addends) -> HourlyColumns:
        """Returns the counts per hour and product. People are included only through `more`."""
        (hour, product), table = Addends.joined(
            [self._addends(CountKey(self.hour, self.product), self.sign), *more]
        ).table()
        starts = np.flatnonzero(np.diff(hour, prepend=-1))
        return dict(zip(hour[starts].tolist(), self._parts(product, table, starts), strict=True))

    def summed_by_country(self, *more: Addends) -> CountryCounts:
        """Returns the counts per country, day and product. People are included only through `more`."""
        if self.country is None and not more:
            return {}
        known = np.zeros_like(self.hour) if self.country is None else self.country
        own = self._addends(CountryKey(known, self.hour // 24, self.product), self.sign * (known > 0))
        key, table = Addends.joined([own, *more]).table()
        changed = np.flatnonzero(table.any(axis=1))
        country, day, product = (each[changed] for each in key)
        starts = np.flatnonzero(np.diff(country, prepend=-1) | np.diff(day, prepend=-1))
        counts: CountryCounts = defaultdict(dict)
        for first, part in zip(starts, self._parts(product, table.take(changed, axis=0), starts), strict=True):
            counts[COUNTRIES[country[first]]][int(day[first])] = Raw(part.encoded())
        return counts

    def _parts(self, product: np.ndarray, table: np.ndarray, starts: np.ndarray) -> Iterator[CountColumns]:
        """Splits a table of products' counts at the given rows."""
        products = list(map(self.products.__getitem__, product.tolist()))
        used = {name: values.tolist() for name, values in zip(COLUMNS, table.T, strict=True) if values.any()}
        for first, end in itertools.pairwise([*starts.tolist(), len(products)]):
            named = {name: some for name, values in used.items() if any(some := values[first:end])}
            yield CountColumns(products[first:end], named)

    def _addends(self, key: Sequence[np.ndarray], signs: np.ndarray) -> Addends:
        """Returns the lines' increments under a key. A line whose sign is 0 is left out."""
        sort, table = self._sorts
        (*key, sort), times = sums_by(signs, *key, sort)
        line, places = np.nonzero((table != 0)[sort])
        return Addends([each[line] for each in key], places, table[sort[line], places] * times[line])

    @cached_property
    def _sorts(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's combination of kind, quantity and amount, and the counts that each combination adds."""
        (kinds, sales), sort = group_by(self.kind, self.sale)
        values = [
            addends_of(kind, *self.sales[sale]) for kind, sale in zip(kinds.tolist(), sales.tolist(), strict=True)
        ]
        largest = max((abs(addend) for each in values for _, addend in each), default=0)
        table = np.zeros((len(values), len(COUNTS)), np.int64 if largest * len(self.sign) < 2**63 else object)
        for number, each in enumerate(values):
            for place, addend in each:
                table[number, place] = addend
        return sort, table


def count(events: Iterable[Event], sign: int = 1) -> HourlyCounts:
    """Sums events per hour and product, excluding people. A sign of -1 gives the counts that undo them."""
    return {hour: part.by_row() for hour, part in LineColumns(list(events), sign).summed().items()}
