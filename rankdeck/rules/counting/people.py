"""Counting people, once a day each, in the hour of their first event.

A *visit* is all that one person did with one product, or with a parent's variants, on one day. Its *marks* say how many
events of each kind it has in each hour. People's counts follow from the marks alone, so they are the same in any order
of adding and taking back.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_128_digest

from rankdeck.rules.counting.counts import COUNTS
from rankdeck.rules.counting.line_columns import Addends, CountKey, LineColumns, column, sums_by
from rankdeck.rules.events import Event

CODES, MARK_KINDS = 256, 8  # a mark's stored code is its hour of the day * MARK_KINDS + its kind
ANONYMOUS = b""
KEY_WORDS = 3  # of 32 bits

# Each count of people, once for the kinds that add to it and once for those that subtract.
ROLES = [
    (place, sign, kinds)
    for place, count in enumerate(COUNTS)
    for sign in (1, -1)
    if count.of_people and (kinds := np.array([count.adds(kind, 1, 0) == sign for kind in range(MARK_KINDS)])).any()
]


def persons_of(events: Iterable[Event]) -> list[bytes]:
    """An event's user, else its order, else nobody. No text begins as an order does here."""
    return [e.user.encode() if e.user else b"\xff" + e.order.encode() if e.order else ANONYMOUS for e in events]


def digests(names: Iterable[bytes]) -> np.ndarray:
    return np.frombuffer(b"".join(map(xxh3_128_digest, names)), "<u4").reshape(-1, 4)[:, :KEY_WORDS]


def product_digests(products: Iterable[str]) -> np.ndarray:
    return digests([b"\xfe" + product.encode() for product in products])


def visit_keys(persons: np.ndarray, products: np.ndarray, days: np.ndarray) -> np.ndarray:
    """From digests and days' ordinals. Keys are stored, so this must not change."""
    distinct, among = np.unique(days, return_inverse=True)
    return persons ^ products ^ digests([b"\xfd%d" % day for day in distinct.tolist()]).take(among, axis=0)


def grouped(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The order that sorts keys, and in that order, whether each differs from the one before."""
    high, low = keys[:, 0].astype(np.uint64) << np.uint64(32) | keys[:, 1], keys[:, 2]
    order = np.argsort(high)
    same = np.diff(high[order]) == 0
    if (same & (np.diff(low[order]) != 0)).any():  # sorting by all of it is slow, and hardly ever needed
        order = np.lexsort((low, high))
        same &= np.diff(low[order]) == 0
    return order, np.concatenate([np.ones(min(len(keys), 1), bool), ~same])


class Marks(NamedTuple):
    slot: np.ndarray  # a visit's number * CODES + a code; ascending
    events: np.ndarray

    @classmethod
    def of(cls, visits: np.ndarray, codes: np.ndarray, events: np.ndarray) -> "Marks":
        (slot,), sums = sums_by(events, visits * CODES + codes)
        return cls(slot, sums)

    @property
    def visit(self) -> np.ndarray:
        return self.slot // CODES

    @property
    def code(self) -> np.ndarray:
        return self.slot % CODES

    @property
    def kind(self) -> np.ndarray:
        return self.slot % MARK_KINDS

    def plus(self, more: "Marks") -> "Marks":
        """What is taken back without having been marked is passed over."""
        slot, events = more
        if len(self.slot):
            (slot,), events = sums_by(np.concatenate([self.events, events]), np.concatenate([self.slot, slot]))
        return Marks(slot[events > 0], events[events > 0])

    def per_visit(self, visits: int) -> np.ndarray:
        return np.bincount(self.visit, self.events, visits).astype(np.int64)

    def firsts(self) -> Iterator[tuple[int, int, np.ndarray]]:
        """For each role: its place in the counts, its sign, and each visit's first slot in it."""
        kind = self.kind
        for place, sign, kinds in ROLES:
            slots = self.slot[kinds[kind]]
            yield place, sign, slots[np.diff(slots // CODES, prepend=-1) != 0]


class Visits:
    """The distinct visits of some lines, numbered in the order of their keys. Refunds belong to none."""

    def __init__(self, lines: LineColumns) -> None:
        self.lines = lines
        self.persons = digests(persons_of(lines.events))  # of each event
        quantities = column([quantity for quantity, _ in lines.sales], len(lines.sales))
        is_pending = np.array([event.people_pending for event in lines.events], bool)
        self.rows = rows = np.flatnonzero((quantities[lines.sale] > 0) & ~is_pending[lines.event])
        days, hours = np.divmod(lines.hour[rows], 24)
        products = product_digests(lines.products).take(lines.parent[rows], axis=0)
        keys = visit_keys(self.persons.take(lines.event[rows], axis=0), products, days)
        order, begins = grouped(keys)
        self.of_row = np.empty(len(rows), np.int64)
        self.of_row[order] = np.cumsum(begins) - 1
        self.keys, self.day = keys.take(order[begins], axis=0), days[order[begins]]
        self.sample = rows[order[begins]]  # one line of each
        codes = np.ravel_multi_index((hours, lines.kind[rows]), (24, MARK_KINDS))  # raises for a kind beyond them
        self.change = Marks.of(self.of_row, codes, lines.sign[rows])

    def people(self, before: Marks, after: Marks) -> Addends:
        """The difference to the counts that going from some marks to others makes."""
        product, parts = self.lines.parent[self.sample], []
        for marks, way in ((before, -1), (after, 1)):
            for place, sign, slots in marks.firsts():
                visits, codes = np.divmod(slots, CODES)
                key = CountKey(self.day[visits] * 24 + codes // MARK_KINDS, product[visits])
                parts.append(Addends(key, np.full(len(slots), place), np.full(len(slots), sign * way)))
        key, places, addends = Addends.joined(parts)
        (*changed, places), sums = sums_by(addends, *key, places)
        return Addends(CountKey(*changed), places, sums)
