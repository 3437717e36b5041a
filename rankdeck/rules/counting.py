"""Summing events into counts. Their lines become arrays, which spares a Python step for each."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from rankdeck.rules.counts import COUNTS, HourlyCounts, addends_of
from rankdeck.rules.events import Event, Line

KIND_ROOM = 8  # beyond the number of every kind


def column(values: Iterable[int], length: int) -> np.ndarray:
    return np.fromiter(values, np.int64, length)


class LineColumns:
    """A row for each line that counts: a cancelled one is left out."""

    def __init__(self, events: Sequence[Event], signs: np.ndarray | int = 1) -> None:
        """A sign of -1 takes an event back."""
        lines = [event.lines if event.standing is None else event.standing for event in events]
        self.events = events
        self.event = np.repeat(np.arange(len(events)), column(map(len, lines), len(events)))
        self.sign = np.broadcast_to(signs, len(events))[self.event]
        self.kind = column([event.kind for event in events], len(events))[self.event]
        self.hour = column([event.hour for event in events], len(events))[self.event]
        firsts: dict[Line, int] = {}
        first = column(map(firsts.setdefault, itertools.chain.from_iterable(lines), itertools.count()), len(self.event))
        self.distinct = list(firsts)
        self.line = (np.cumsum(first == np.arange(len(first))) - 1)[first]  # which of those it is

    def summed(self) -> HourlyCounts:
        """Per hour and product, people apart."""
        hours: HourlyCounts = defaultdict(dict)
        distinct, zeros, last = self.distinct, [0] * len(COUNTS), None
        alike, sums = sums_by((self.hour * KIND_ROOM + self.kind) * len(distinct) + self.line, self.sign)
        moments, numbers = np.divmod(alike, len(distinct))
        for moment, number, times in zip(moments.tolist(), numbers.tolist(), sums.tolist(), strict=True):
            if moment != last:
                last, kind, products = moment, moment % KIND_ROOM, hours[moment // KIND_ROOM]
            product, quantity, amount = distinct[number]
            counts = products.get(product)
            if counts is None:
                counts = products[product] = zeros.copy()
            for place, addend in addends_of(kind, quantity, amount):
                counts[place] += addend * times
        return hours


def sums_by(labels: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The labels whose values don't come to 0, in order, and their sums."""
    distinct, among = np.unique(labels, return_inverse=True)
    sums = np.bincount(among, values).astype(np.int64)
    return distinct[sums != 0], sums[sums != 0]


def count(events: Iterable[Event], sign: int = 1) -> HourlyCounts:
    """Sums per hour and product, people apart. A sign of -1 gives what takes the events back."""
    return LineColumns(list(events), sign).summed()
