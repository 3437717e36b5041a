"""Reading the counts: the metric tables, plus the journal's entries that are not yet folded into them."""

from collections.abc import Iterable, Iterator
from datetime import date
from sys import intern

from peewee import Field

from rankdeck.ledger import journal
from rankdeck.ledger.database import Ledger
from rankdeck.ledger.models import Metrics, ProductMetricHourly, ProductMetricsDaily
from rankdeck.rules.counts import COLUMNS, SCALES, Counts, ProductCounts, merge
from rankdeck.rules.periods import hour_number, hour_start
from rankdeck.rules.scoring import Scoring, add_points

SHARE_DIGITS = 10**15  # a DECIMAL holds 65 digits, of which a day's total may take 50


def total_sql(scoring: Scoring) -> str:
    """`Scoring.weigh` as SQL over the count columns. The `.0` makes it DECIMAL arithmetic, which won't overflow."""
    terms = zip(COLUMNS, scoring.coefficients, SCALES, strict=True)
    return "(" + " + ".join(f"{column} * {factor * scale}.0" for column, factor, scale in terms if factor) + ")"


def _unfolded(ledger: Ledger) -> Iterator[tuple[int, ProductCounts]]:
    return (hour for _, counts in journal.unfolded(ledger) for hour in counts.items())


def totals(ledger: Ledger, scoring: Scoring) -> dict[str, int]:
    """Each product's total."""
    with ledger.snapshot():
        result = _folded_totals(ledger, scoring)
        for hour, products in _unfolded(ledger):
            if share := scoring.share_of(hour):
                add_points(result, scoring.weigh(products), share)
    return result


def _folded_totals(ledger: Ledger, scoring: Scoring) -> dict[str, int]:
    total = total_sql(scoring)
    if scoring.hour is not None:
        where = f"metric_hour = '{hour_start(scoring.hour)}'"
        return _by_product(ledger, f"SELECT product_id, {total} FROM product_metric_hourly WHERE {where}")

    # Rates with many decimals give shares too long for one DECIMAL; those take a query per group of digits.
    result: dict[str, int] = {}
    shares, place = {date.fromordinal(day): share for day, share in scoring.shares.items()}, 1
    while shares:
        cases = " ".join(f"WHEN DATE'{day}' THEN {share % SHARE_DIGITS}" for day, share in shares.items())
        weighted = total if set(shares.values()) == {1} else f"{total} * CASE metric_date {cases} END"
        where = "metric_date IN (" + ",".join(f"'{day}'" for day in shares) + ")"
        part = _by_product(
            ledger, f"SELECT product_id, SUM({weighted}) FROM product_metrics_daily WHERE {where} GROUP BY product_id"
        )
        result |= part if place == 1 else {product: result[product] + place * n for product, n in part.items()}
        shares = {day: share // SHARE_DIGITS for day, share in shares.items() if share >= SHARE_DIGITS}
        place *= SHARE_DIGITS
    return result


def _by_product(ledger: Ledger, query: str) -> dict[str, int]:
    return {intern(product.decode()): int(total) for product, total in ledger.stream(query)}


def whole_counts(values: Iterable) -> Counts:
    """The count columns as MySQL returns them, scaled to whole numbers."""
    ratios = (value.as_integer_ratio() for value in values)
    return [above * scale // below for (above, below), scale in zip(ratios, SCALES, strict=True)]


def _counts(row: Metrics) -> Counts:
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


def product_days(ledger: Ledger, product: str, scoring: Scoring) -> dict[date, Counts]:
    """A product's counts on each day that a scoring takes."""
    if scoring.hour is None:
        days = list(map(date.fromordinal, scoring.shares))
        found = _product_counts(ledger, product, ProductMetricsDaily.metric_date, days, 24)
    else:
        found = product_hours(ledger, product, [scoring.hour])
    return {hour_start(hour).date(): counts for hour, counts in found.items()}


def ever_counted(ledger: Ledger, product: str) -> bool:
    # One key look-up a day, which spares every write an index on product_id.
    query = (
        "SELECT 1 FROM counted_day d STRAIGHT_JOIN product_metrics_daily m"
        " ON m.metric_date = d.metric_date AND m.product_id = %s LIMIT 1"
    )
    with ledger.snapshot():
        folded = ledger.execute_sql(query, [product.encode()]).rowcount
        return bool(folded) or any(product in products for _, products in _unfolded(ledger))
