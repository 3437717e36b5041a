"""Sums events into counts. Their lines become arrays, which avoids a Python step per line."""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from operator import itemgetter
from typing import NamedTuple, TypeVar

import numpy as np

from rankdeck.rules.counting.counts import COUNTS, DEDUCTION, HourlyCounts, addends_of
from rankdeck.rules.events import Event

Value = TypeVar("Value", bound=Hashable)


def column(values: Iterable[int], length: int) -> np.ndarray:
    return np.fromiter(values, np.int64, length)


def first_indexes(values: Iterable[Value], length: int) -> tuple[dict[Value, int], np.ndarray]:
    """Returns the index of each value's first occurrence: as a dict by value, and as an array by position."""
    firsts: dict[Value, int] = {}
    return firsts, column(map(firsts.setdefault, values, itertools.count()), length)


def numbered(values: Iterable[Value], length: int) -> tuple[list[Value], np.ndarray]:
    """Factorises values: returns the distinct ones in order of appearance, and each value's index among them."""
    firsts, first = first_indexes(values, length)
    return list(firsts), (np.cumsum(first == np.arange(length)) - 1)[first]


def group_by(*columns: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """Returns the columns' sorted distinct rows, and each row's index among them. Raises on overflow."""
    if not len(columns[0]):
        return list(columns), columns[0]
    if len(columns) == 1:
        distinct, among = np.unique(columns[0], return_inverse=True)
        return [distinct], among
    lowest = [column.min() for column in columns]
    shape = [column.max() - low + 1 for column, low in zip(columns, lowest, strict=True)]
    flat = np.ravel_multi_index([column - low for column, low in zip(columns, lowest, strict=True)], shape)
    distinct, among = np.unique(flat, return_inverse=True)
    return [column + low for column, low in zip(np.unravel_index(distinct, shape), lowest, strict=True)], among


def sums_by(values: np.ndarray, *columns: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """Sums the values by distinct row of the columns. Returns the sorted rows and their sums, omitting zero sums."""
    distinct, among = group_by(*columns)
    sums = np.bincount(among, values).astype(np.int64)
    return [column[sums != 0] for column in distinct], sums[sums != 0]


class CountKey(NamedTuple):
    """The key of counts, as columns. A new dimension, such as a country, is a new field."""

    hour: np.ndarray
    product: np.ndarray  # an index into `LineColumns.products`

    def take(self, rows: np.ndarray) -> "CountKey":
        return CountKey(*(column[rows] for column in self))


class Addends(NamedTuple):
    """Increments to the counts, as columns."""

    key: CountKey
    place: np.ndarray  # an index into `Counts`
    addend: np.ndarray

    @classmethod
    def joined(cls, parts: Iterable["Addends"]) -> "Addends":
        keys, places, addends = zip(*parts, strict=True)
        key = CountKey(*map(np.concatenate, zip(*keys, strict=True)))
        return cls(key, np.concatenate(places), np.concatenate(addends))


class LineColumns:
    """Holds a row for each line that counts. Cancelled lines are left out."""

    def __init__(self, events: Sequence[Event], signs: np.ndarray | int = 1) -> None:
        """A sign of -1 subtracts an event."""
        lines = [event.lines if event.standing is None else event.standing for event in events]
        # One pass finds the few events with the ledger's other notes, since each pass over a batch shows in a drain.
        noted = [number for number, e in enumerate(events) if e.parents or e.deductions or e.people_pending]
        deducted = [(number, line) for number in noted for line in events[number].deductions or ()]
        self.pending = [number for number in noted if events[number].people_pending]
        rows = [*itertools.chain.from_iterable(lines), *map(itemgetter(1), deducted)]
        of_lines = np.repeat(np.arange(len(events)), column(map(len, lines), len(events)))
        self.events = events
        self.event = np.concatenate([of_lines, column(map(itemgetter(0), deducted), len(deducted))])
        self.sign = np.broadcast_to(signs, len(events))[self.event]
        self.kind = column([event.kind for event in events], len(events))[self.event]
        self.kind[len(of_lines) :] = DEDUCTION
        self.hour = column([event.hour for event in events], len(events))[self.event]
        self.sales, self.sale = numbered(map(itemgetter(1, 2), rows), len(rows))  # quantities with amounts
        names = list(map(itemgetter(0), rows))
        if noted and any(parents := [event.parents for event in events]):
            pairs = zip(names, map(parents.__getitem__, self.event.tolist()), strict=True)
            names += [each.get(name, name) if each else name for name, each in pairs]
        self.products, numbers = numbered(names, len(names))
        # Each row's own product, and the one under which its person is counted.
        self.product, self.parent = numbers[: len(rows)], numbers[len(names) - len(rows) :]

    def summed(self, *more: Addends) -> HourlyCounts:
        """Returns the counts per hour and product. People are included only through `more`."""
        key, places, addends = Addends.joined([self._addends(), *more])
        (hour, product), row = group_by(*key)
        table = np.zeros((len(hour), len(COUNTS)), addends.dtype)
        np.add.at(table.reshape(-1), row * len(COUNTS) + places, addends)
        rows = zip(map(self.products.__getitem__, product.tolist()), table.tolist(), strict=True)
        hours: HourlyCounts = defaultdict(dict)
        for number, size in zip(*(each.tolist() for each in np.unique(hour, return_counts=True)), strict=True):
            hours[number] = dict(itertools.islice(rows, size))
        return hours

    def _addends(self) -> Addends:
        """Returns the lines' increments, computed once for each combination of kind, quantity and amount."""
        (kinds, sales), sort = group_by(self.kind, self.sale)
        (*key, sort), times = sums_by(self.sign, *CountKey(self.hour, self.product), sort)
        values = [
            addends_of(kind, *self.sales[sale]) for kind, sale in zip(kinds.tolist(), sales.tolist(), strict=True)
        ]
        largest = max((abs(addend) for each in values for _, addend in each), default=0)
        table = np.zeros((len(values), len(COUNTS)), np.int64 if largest * len(self.sign) < 2**63 else object)
        for number, each in enumerate(values):
            for place, addend in each:
                table[number, place] = addend
        line, places = np.nonzero((table != 0)[sort])
        return Addends(CountKey(*key).take(line), places, table[sort[line], places] * times[line])


def count(events: Iterable[Event], sign: int = 1) -> HourlyCounts:
    """Sums events per hour and product, excluding people. A sign of -1 gives the counts that undo them."""
    return LineColumns(list(events), sign).summed()
