"""Reading the counts: the metric tables, plus the journal's entries that are not yet folded into them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import date
from itertools import count
from sys import intern
from threading import Lock

import msgspec
from peewee import Field, fn

from rankdeck.ledger import journal
from rankdeck.ledger.catalogue import product_store
from rankdeck.ledger.counts import countries, packed_days
from rankdeck.ledger.mysql.connection import PACKED_BYTES
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.ledger.mysql.models import CountedDay, ProductMetricHourly, ProductMetricsDaily
from rankdeck.rules.counting.counts import COLUMNS, SCALES, Counts, ProductCounts, merge, whole_counts
from rankdeck.rules.scoring.periods import hour_number, hour_start
from rankdeck.rules.scoring.scorer import Scorer, add_points

DAY_CACHE_BYTES = 64_000_000

# Product ids separated by 0xFF (not valid in UTF-8), and their comma-separated points.
Packed = list[tuple[bytes, bytes]]
_decode_points = msgspec.json.Decoder(list[int]).decode
# Sums take turns. They need the GIL, so at once they are no faster, and each takes a share of it from the publisher.
_adding = Lock()


class DayCache:
    """Caches each day's points, so that boards which are built together read a shared day only once."""

    def __init__(self) -> None:
        self._days: dict[tuple[str, int, int], Packed] = {}
        self._bytes = 0

    def get(self, ledger: Ledger, total: str, day: int, changed_at: int) -> Packed:
        if (packed := self._days.get((total, day, changed_at))) is None:
            packed = _packed_day(ledger, total, day)
            self._bytes += sum(len(products) + len(points) for products, points in packed)
            if self._bytes <= DAY_CACHE_BYTES:
                self._days[total, day, changed_at] = packed
        return packed


def total_sql(scoring: Scorer) -> str:
    """Returns `Scorer.weigh` as SQL over the count columns.

    The `.0` forces DECIMAL arithmetic, which won't overflow.
    """
    terms = zip(COLUMNS, scoring.coefficients, SCALES, strict=True)
    return "(" + " + ".join(f"{column} * {factor * scale}.0" for column, factor, scale in terms if factor) + ")"


def _unfolded(ledger: Ledger) -> Iterator[tuple[int, ProductCounts]]:
    return (hour for _, counts in journal.unfolded(ledger) for hour in counts.items())


def totals(ledger: Ledger, scoring: Scorer, day_cache: DayCache | None = None, quick: bool = False) -> dict[str, int]:
    """Returns each product's total. Variants have their own: see `rules.catalogue.variants.under_parents`.

    `quick` reads packed days where it can. Published boards and their checks always go by the rows.
    """
    with ledger.snapshot(), ledger.without_timeout():
        if scoring.country:
            return _country_totals(ledger, scoring)
        result = _added_up(_folded_points(ledger, scoring, day_cache, quick))
        for hour, products in _unfolded(ledger):
            if share := scoring.window.factor(hour):
                add_points(result, scoring.weigh(products), share)
    return result


def family_totals(ledger: Ledger, scoring: Scorer, products: list[str]) -> dict[str, int]:
    """Returns a few products' totals in the whole shop, each with its variants', by primary-key lookups."""
    total, window, sums = total_sql(scoring), scoring.window, Counter[str]()
    tables = (
        ("product_metrics_daily", "metric_date", {date.fromordinal(day): n for day, n in window.days.items()}),
        ("product_metric_hourly", "metric_hour", {hour_start(hour): n for hour, n in window.hours.items()}),
    )
    with ledger.snapshot():
        parents = dict(zip(products, products, strict=True)) | product_store.variants(ledger, products)
        for table, time, factors in tables:
            query = f"SELECT {time}, product_id, {total} FROM {table} WHERE {time} IN %s AND product_id IN %s"
            wanted = [list(factors), list(map(str.encode, parents))]
            for moment, product, points in ledger.execute_sql(query, wanted) if all(wanted) else ():
                sums[parents[product.decode()]] += int(points) * factors[moment]
        for hour, counted in _unfolded(ledger):
            for product, points in scoring.weigh({key: counted[key] for key in parents if key in counted}).items():
                sums[parents[product]] += points * window.factor(hour)
    return sums


def _country_totals(ledger: Ledger, scoring: Scorer) -> dict[str, int]:
    sums: dict[str, int] = {}
    for day, part in countries.read(ledger, scoring.country, scoring.window.days):
        points = dict(zip(part.products, part.points(scoring.coefficients), strict=True))
        add_points(sums, points, scoring.window.days[day])
    return {intern(product): total for product, total in sums.items() if total}


def _added_up(days: Iterable[tuple[Packed, int]]) -> dict[str, int]:
    """Sums the days, with one lookup per row.

    It loops in Python because one long C call would hold the GIL, and block the publisher's thread.
    """
    indexes: dict[bytes, int] = defaultdict(count().__next__)
    sums: list[int] = []
    for packed, factor in days:
        for products, text in packed:
            with _adding:
                points = _decode_points(b"[%b]" % text)
                sums += [0] * (len(indexes) + len(points) - len(sums))
                for index, value in zip(map(indexes.__getitem__, products.split(b"\xff")), points, strict=True):
                    sums[index] += value * factor
    with _adding:
        return {intern(product.decode()): total for product, total in zip(indexes, sums, strict=False)}


def folded_days(ledger: Ledger) -> set[int]:
    """Returns the ordinals of the days that have rows in the metric tables. It may include days that have none left."""
    return set(_changed_at(ledger))


def counted_days(ledger: Ledger) -> set[int]:
    """Returns `folded_days`, plus the days whose counts are still in the journal."""
    with ledger.snapshot():
        return {*folded_days(ledger), *(hour // 24 for hour, _ in _unfolded(ledger))}


def _changed_at(ledger: Ledger, *conditions: object) -> dict[int, int]:
    days = CountedDay.select(CountedDay.metric_date, CountedDay.position).where(True, *conditions)
    return {day.toordinal(): position for day, position in days.tuples().execute(ledger)}


def _folded_points(
    ledger: Ledger, scoring: Scorer, day_cache: DayCache | None, quick: bool
) -> Iterator[tuple[Packed, int]]:
    """Yields each day's points and factor. They are summed in Python, because GROUP BY takes MySQL twice as long."""
    total, window = total_sql(scoring), scoring.window
    if day_cache:
        dates = list(map(date.fromordinal, window.days))
        # A catalogue change marks days with a position ahead of the fold, which may then change them without moving the
        # mark.
        folded = journal.folded_position(ledger)
        for day, position in _changed_at(ledger, CountedDay.metric_date.in_(dates)).items():
            yield day_cache.get(ledger, total, day, min(position, folded)), window.days[day]
    else:
        for day, factor in window.days.items():
            if quick and (found := packed_days.points(ledger, date.fromordinal(day), scoring.coefficients)):
                yield [(found[0], msgspec.json.encode(found[1])[1:-1])], factor
            else:
                yield _packed_day(ledger, total, day), factor
    for hour, factor in window.hours.items():
        yield _packed(ledger, total, f"product_metric_hourly WHERE metric_hour = TIMESTAMP'{hour_start(hour)}'"), factor


def _packed_day(ledger: Ledger, total: str, day: int) -> Packed:
    return _packed(ledger, total, f"product_metrics_daily WHERE metric_date = DATE'{date.fromordinal(day)}'")


def _packed(ledger: Ledger, total: str, rows: str) -> Packed:
    return packed_rows(ledger, f"CAST({total} AS DECIMAL(65))", rows)


def packed_rows(ledger: Ledger, values: str, rows: str) -> Packed:
    """Returns rows concatenated into values. A result that is too large for one value is split in half recursively."""
    columns = f"GROUP_CONCAT(product_id SEPARATOR x'ff'), CAST(GROUP_CONCAT({values}) AS BINARY)"
    found, products, points = ledger.execute_sql(f"SELECT COUNT(*), {columns} FROM {rows}").fetchone()
    if not found:
        return []
    if max(len(products), len(points)) < PACKED_BYTES:
        return [(products, points)]
    query = f"SELECT HEX(product_id) FROM {rows} ORDER BY product_id LIMIT 1 OFFSET {found // 2}"
    middle = ledger.execute_sql(query).fetchone()[0]
    halves = (f"{rows} AND product_id {side} x'{middle}'" for side in ("<", ">="))
    return [part for half in halves for part in packed_rows(ledger, values, half)]


def _product_counts(
    ledger: Ledger, product: str, time_column: Field, moments: list[date], hours: int
) -> dict[int, Counts]:
    """Returns the counts of a product's whole family in each period of `hours` hours, by the period's first hour."""
    table = time_column.model
    wanted = {_hour_of(moment) for moment in moments}
    with ledger.snapshot():
        family = set(product_store.family(ledger, product))
        sums = table.select(time_column, *(fn.SUM(getattr(table, column)).coerce(False) for column in COLUMNS))
        rows = sums.where(time_column.in_(moments), table.product_id.in_(family)).group_by(time_column)
        found = {_hour_of(moment): whole_counts(counts) for moment, *counts in rows.tuples().execute(ledger)}
        for hour, products in _unfolded(ledger):
            if hour - hour % hours in wanted:
                for member in family & products.keys():
                    merge(found, {hour - hour % hours: products[member]})
    return found


def _hour_of(moment: date) -> int:
    return hour_number(moment, getattr(moment, "hour", 0))


def product_hours(ledger: Ledger, product: str, hours: Iterable[int]) -> dict[int, Counts]:
    return _product_counts(ledger, product, ProductMetricHourly.metric_hour, list(map(hour_start, hours)), 1)


def product_days(ledger: Ledger, product: str, scoring: Scorer) -> dict[date, Counts]:
    """Returns the daily counts of a product's whole family within a scorer's window."""
    if scoring.country:
        return _product_days_in_country(ledger, product, scoring)
    days, hours = list(map(date.fromordinal, scoring.window.days)), scoring.window.hours
    found: dict[date, Counts] = {}
    with ledger.snapshot():
        of_days = _product_counts(ledger, product, ProductMetricsDaily.metric_date, days, 24) if days else {}
        of_hours = product_hours(ledger, product, hours) if hours else {}
    for hour, counts in [*of_days.items(), *of_hours.items()]:
        merge(found, {hour_start(hour).date(): counts})
    return found


def _product_days_in_country(ledger: Ledger, product: str, scoring: Scorer) -> dict[date, Counts]:
    found: dict[date, Counts] = {}
    with ledger.snapshot():
        family = set(product_store.family(ledger, product))
        for day, part in countries.read(ledger, scoring.country, scoring.window.days):
            for member in family.intersection(part.products):
                merge(found, {date.fromordinal(day): part.row(part.products.index(member))})
    return found


def day_counts(ledger: Ledger, day: date, products: list[str]) -> ProductCounts:
    """Returns some products' own counts on one day."""
    table = ProductMetricsDaily
    with ledger.snapshot():
        rows = table.select().where(table.metric_date == day, table.product_id.in_(products)).execute(ledger)
        found = {row.product_id: whole_counts(getattr(row, column) for column in COLUMNS) for row in rows}
        for hour, counted in _unfolded(ledger):
            if hour // 24 == day.toordinal():
                merge(found, {product: counted[product] for product in counted.keys() & products})
    return found


def ever_counted(ledger: Ledger, among: set[str]) -> set[str]:
    """Returns those of the products that have counts on any day."""
    if not among:
        return set()
    # One primary-key lookup per day and product, so that writes need not maintain an index on product_id.
    query = (
        f"SELECT DISTINCT m.product_id FROM ({' UNION ALL '.join(['SELECT %s AS id'] * len(among))}) wanted"
        " STRAIGHT_JOIN counted_day d STRAIGHT_JOIN product_metrics_daily m"
        " ON m.metric_date = d.metric_date AND m.product_id = wanted.id"
    )
    with ledger.snapshot():
        rows = ledger.execute_sql(query, [product.encode() for product in among])
        found = {product.decode() for (product,) in rows}
        for _, products in _unfolded(ledger) if found != among else ():
            found |= among & products.keys()
    return found
