"""Reading the counts: the metric tables, plus the journal's entries that are not yet folded into them."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from sys import intern

from peewee import Field, Model

from rankdeck.ledger import journal
from rankdeck.ledger.database import Ledger
from rankdeck.ledger.models import ProductMetricHourly, ProductMetricsDaily
from rankdeck.rules.counts import COLUMNS, SCALES, Counts, ProductCounts, merge
from rankdeck.rules.periods import hour_number, hour_start
from rankdeck.rules.scoring import Scorer, add_points

SHARE_DIGITS = 10**15  # a DECIMAL holds 65 digits, of which a day's total may take 50


def total_sql(scoring: Scorer) -> str:
    """`Scorer.weigh` as SQL over the count columns. The `.0` makes it DECIMAL arithmetic, which won't overflow."""
    terms = zip(COLUMNS, scoring.coefficients, SCALES, strict=True)
    return "(" + " + ".join(f"{column} * {factor * scale}.0" for column, factor, scale in terms if factor) + ")"


def _unfolded(ledger: Ledger) -> Iterator[tuple[int, ProductCounts]]:
    return (hour for _, counts in journal.unfolded(ledger) for hour in counts.items())


def totals(ledger: Ledger, scoring: Scorer) -> dict[str, int]:
    """Each product's total."""
    with ledger.snapshot():
        result = _folded_totals(ledger, scoring)
        for hour, products in _unfolded(ledger):
            if share := scoring.window.factor(hour):
                add_points(result, scoring.weigh(products), share)
    return result


def _folded_totals(ledger: Ledger, scoring: Scorer) -> dict[str, int]:
    total, window = total_sql(scoring), scoring.window
    days = {f"DATE'{date.fromordinal(day)}'": factor for day, factor in window.days.items()}
    hours = {f"TIMESTAMP'{hour_start(hour)}'": factor for hour, factor in window.hours.items()}
    queries = [
        *_sums(total, "product_metrics_daily", "metric_date", days),
        *_sums(total, "product_metric_hourly", "metric_hour", hours),
    ]
    result: dict[str, int] = {}
    for place, query in queries:
        if result or place > 1:
            add_points(result, _by_product(ledger, query), place)
        else:
            result = _by_product(ledger, query)
    return result


def _sums(total: str, table: str, time_column: str, factors: Mapping[str, int]) -> Iterator[tuple[int, str]]:
    """Queries, and what to multiply their sums by. A factor too long for one DECIMAL takes one per group of digits."""
    place = 1
    while factors:
        cases = " ".join(f"WHEN {moment} THEN {factor % SHARE_DIGITS}" for moment, factor in factors.items())
        weighted = total if set(factors.values()) == {1} else f"{total} * CASE {time_column} {cases} END"
        rows = f"FROM {table} WHERE {time_column} IN ({','.join(factors)})"
        summed = f"SUM({weighted}) {rows} GROUP BY product_id" if len(factors) > 1 else f"{weighted} {rows}"
        yield place, f"SELECT product_id, {summed}"
        factors = {moment: factor // SHARE_DIGITS for moment, factor in factors.items() if factor >= SHARE_DIGITS}
        place *= SHARE_DIGITS


def _by_product(ledger: Ledger, query: str) -> dict[str, int]:
    return {intern(product.decode()): int(total) for product, total in ledger.stream(query)}


def whole_counts(values: Iterable) -> Counts:
    """The count columns as MySQL returns them, scaled to whole numbers."""
    ratios = (value.as_integer_ratio() for value in values)
    return [above * scale // below for (above, below), scale in zip(ratios, SCALES, strict=True)]


def _counts(row: Model) -> Counts:
    return whole_counts(getattr(row, column) for column in COLUMNS)


def _product_counts(
    ledger: Ledger, product: str, time_column: Field, moments: list[date], hours: int
) -> dict[int, Counts]:
    """By the number of each moment's first hour, where a moment spans so many hours."""
    table = time_column.model
    wanted = {_hour_of(moment) for moment in moments}
    with ledger.snapshot():
        rows = table.select().where(time_column.in_(moments), table.product_id == product).execute(ledger)
        found = {_hour_of(getattr(row, time_column.name)): _counts(row) for row in rows}
        for hour, products in _unfolded(ledger):
            if product in products and hour - hour % hours in wanted:
                merge(found, {hour - hour % hours: products[product]})
    return found


def _hour_of(moment: date) -> int:
    return hour_number(moment, getattr(moment, "hour", 0))


def product_hours(ledger: Ledger, product: str, hours: Iterable[int]) -> dict[int, Counts]:
    return _product_counts(ledger, product, ProductMetricHourly.metric_hour, list(map(hour_start, hours)), 1)


def product_days(ledger: Ledger, product: str, scoring: Scorer) -> dict[date, Counts]:
    """A product's counts within a scorer's window, day by day."""
    days, hours = list(map(date.fromordinal, scoring.window.days)), scoring.window.hours
    found: dict[date, Counts] = {}
    with ledger.snapshot():
        of_days = _product_counts(ledger, product, ProductMetricsDaily.metric_date, days, 24) if days else {}
        of_hours = product_hours(ledger, product, hours) if hours else {}
    for hour, counts in [*of_days.items(), *of_hours.items()]:
        merge(found, {hour_start(hour).date(): counts})
    return found


def ever_counted(ledger: Ledger, product: str) -> bool:
    # One key look-up a day, which spares every write an index on product_id.
    query = (
        "SELECT 1 FROM counted_day d STRAIGHT_JOIN product_metrics_daily m"
        " ON m.metric_date = d.metric_date AND m.product_id = %s LIMIT 1"
    )
    with ledger.snapshot():
        folded = ledger.execute_sql(query, [product.encode()]).rowcount
        return bool(folded) or any(product in products for _, products in _unfolded(ledger))
