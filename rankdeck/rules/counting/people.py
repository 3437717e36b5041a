"""Counts each person once a day, in the hour of their first event.

A *visit* is everything one person did with one product, or with a parent's variants, on one day. Its *marks* are its
numbers of events by hour and kind. Counts of people derive from the marks alone, so they don't depend on the order in
which events are added and removed.

An event with a country also adds to a second mark, which is by country and kind.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_128_digest

from rankdeck.rules.counting.arrays import column, group_by, sort_order, sums_by
from rankdeck.rules.counting.by_country import CountryCounts, HourlyColumns
from rankdeck.rules.counting.counts import COUNTS
from rankdeck.rules.counting.line_columns import Addends, CountKey, CountryKey, LineColumns
from rankdeck.rules.events import Event

# A mark's code is its place * MARK_KINDS + its kind. The place is the hour of the day, or HOURS + the country's number.
CODES, MARK_KINDS, HOURS = 8192, 8, 24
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
    """Returns each event's person: its user, else its order, else ANONYMOUS.

    An order's prefix is invalid UTF-8, so it can't collide with a user.
    """
    return [e.user.encode() if e.user else b"\xff" + e.order.encode() if e.order else ANONYMOUS for e in events]


def digests(names: Iterable[bytes]) -> np.ndarray:
    return np.fromiter(map(xxh3_128_digest, names), "S16").view("<u4").reshape(-1, 4)[:, :KEY_WORDS]


def product_digests(products: Iterable[str]) -> np.ndarray:
    return digests(b"\xfe" + product.encode() for product in products)


def visit_keys(persons: np.ndarray, products: np.ndarray, days: np.ndarray) -> np.ndarray:
    """Combines the digests and the days' ordinals into keys. Keys are stored, so this must not change."""
    (distinct,), among = group_by(days)
    return persons ^ products ^ digests([b"\xfd%d" % day for day in distinct.tolist()]).take(among, axis=0)


def grouped(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the permutation that sorts the keys, and whether each sorted key differs from the previous one."""
    order = sort_order(keys[:, 0])
    same = np.diff(keys[:, 0][order]) == 0
    alike = np.flatnonzero(same)

    def differ() -> np.ndarray:
        before, after = keys.take(order[alike], axis=0), keys.take(order[alike + 1], axis=0)
        return (before[:, 1] != after[:, 1]) | (before[:, 2] != after[:, 2])

    if (is_mixed := differ()).any():  # the few different keys with one first word are sorted by the rest
        group = np.concatenate([[0], np.cumsum(~same)])
        some = np.flatnonzero(np.isin(group, group[alike[is_mixed]], kind="table"))
        order[some] = order[some][np.lexsort(keys[order[some], :KEY_WORDS].T[::-1])]
        same[alike] = ~differ()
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
        """Adds marks. Subtracting a mark that was never added has no effect."""
        slot, events = more
        if len(self.slot):
            (slot,), events = sums_by(np.concatenate([self.events, events]), np.concatenate([self.slot, slot]))
        return Marks(slot[events > 0], events[events > 0])

    def split(self) -> tuple["Marks", "Marks"]:
        """Returns the marks by hour, and those by country."""
        by_hour = self.code < HOURS * MARK_KINDS
        if by_hour.all():
            return self, Marks(self.slot[:0], self.events[:0])
        return Marks(self.slot[by_hour], self.events[by_hour]), Marks(self.slot[~by_hour], self.events[~by_hour])

    def per_visit(self, visits: int) -> np.ndarray:
        by_hour, _ = self.split()
        return np.bincount(by_hour.visit, by_hour.events, visits).astype(np.int64)

    def firsts(self, slots_per_group: int) -> Iterator[tuple[int, int, np.ndarray]]:
        """Yields, for each role, its index in the counts, its sign, and each group's first slot in that role."""
        kind = self.kind
        for place, sign, kinds in ROLES:
            slots = self.slot[kinds[kind]]
            yield place, sign, slots[np.diff(slots // slots_per_group, prepend=-1) != 0]


class Visits:
    """The distinct visits of some lines, numbered in the order of their keys. Refunds belong to none."""

    def __init__(self, lines: LineColumns) -> None:
        self.lines = lines
        users = (user.encode() if user else ANONYMOUS for user in lines.more.user)
        self.persons = digests(chain(persons_of(lines.events), users))  # one per event
        quantities = column([quantity for quantity, _ in lines.sales], len(lines.sales))
        self.rows = rows = np.flatnonzero((quantities[lines.sale] > 0) & ~np.isin(lines.event, lines.pending))
        days, hours = np.divmod(lines.hour[rows], 24)
        products = product_digests(lines.products).take(lines.parent[rows], axis=0)
        keys = visit_keys(self.persons.take(lines.event[rows], axis=0), products, days)
        order, begins = grouped(keys)
        self.of_row = np.empty(len(rows), np.int64)  # the visit of each of `self.rows`
        self.of_row[order] = np.cumsum(begins) - 1
        self.keys, self.day = keys.take(order[begins], axis=0), days[order[begins]]
        self.sample = rows[order[begins]]  # one line per visit
        visits, places = self.of_row, hours
        if lines.country is not None:
            again = np.flatnonzero(lines.country[rows])
            places = np.concatenate([hours, HOURS + lines.country[rows[again]]])
            visits, rows = np.concatenate([visits, visits[again]]), np.concatenate([rows, rows[again]])
        # This raises for a kind that is out of range.
        codes = np.ravel_multi_index((places, lines.kind[rows]), (CODES // MARK_KINDS, MARK_KINDS))
        self.change = Marks.of(visits, codes, lines.sign[rows])

    def summed(self, *changes: tuple[Marks, Marks]) -> tuple[HourlyColumns, CountryCounts]:
        """Returns the lines' counts, with the change in people as each pair's first marks become its second."""
        lines, product = self.lines, self.lines.parent[self.sample]
        whole, by_country = list[Addends](), list[Addends]()
        for marks, way in (each for before, after in changes for each in ((before, -1), (after, 1))):
            of_hours, of_countries = marks.split()
            for place, sign, slots in of_hours.firsts(CODES):
                visits, hours = slots // CODES, slots % CODES // MARK_KINDS
                whole.append(_alike(CountKey(self.day[visits] * 24 + hours, product[visits]), place, sign * way))
            for place, sign, slots in of_countries.firsts(MARK_KINDS) if len(of_countries.slot) else ():
                visits, countries = slots // CODES, slots % CODES // MARK_KINDS - HOURS
                by_country.append(_alike(CountryKey(countries, self.day[visits], product[visits]), place, sign * way))
        key, places, addends = Addends.joined(whole)
        (*changed, places), sums = sums_by(addends, *key, places)
        return lines.summed(Addends(changed, places, sums)), lines.summed_by_country(*by_country)


def _alike(key: Sequence[np.ndarray], place: int, addend: int) -> Addends:
    return Addends(key, np.full(len(key[0]), place), np.full(len(key[0]), addend))
