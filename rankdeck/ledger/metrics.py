"""Adding to the hourly and daily counts, and reading them back.

The bulk statements are built by hand, from integers, dates and hex alone: a query builder would cost more than MySQL.
"""

from collections.abc import Iterable
from datetime import date
from sys import intern

from rankdeck.ledger.database import Ledger
from rankdeck.ledger.models import CountedDay, Metrics, ProductMetricHourly, ProductMetricsDaily
from rankdeck.rules.counts import COLUMNS, SCALES, Counts, HourlyCounts, ProductCounts, by_day
from rankdeck.rules.periods import hour_number, hour_start
from rankdeck.rules.scoring import Scoring

ROWS_PER_STATEMENT = 5000
SHARE_DIGITS = 10**15  # a DECIMAL holds 65 digits, of which a day's total may take 50


def add(ledger: Ledger, hours: HourlyCounts, position: int) -> None:
    days = {date.fromordinal(day): products for day, products in by_day(hours).items()}
    _upsert(ledger, "product_metric_hourly", "metric_hour", {hour_start(hour): p for hour, p in hours.items()})
    _upsert(ledger, "product_metrics_daily", "metric_date", days)
    rows = ",".join(f"('{day}',{position})" for day in days)
    ledger.execute_sql(f"INSERT INTO counted_day VALUES {rows} ON DUPLICATE KEY UPDATE position = {position}")


def _upsert(ledger: Ledger, table: str, time_column: str, groups: dict[date, ProductCounts]) -> None:
    # Most products were only viewed, and MySQL's cost grows with the number of columns.
    viewed, others = [], []
    for moment in sorted(groups):
        start, products = f"('{moment}',x'", groups[moment]
        for product in sorted(products):
            views, likes, carts, lines, units, revenue, log = products[product]
            if likes or carts or lines or units or revenue or log:
                sales = f"{lines},{units},{revenue}*0.0001,{log}*0.000001"
                others.append(f"{start}{product.encode().hex()}',{views},{likes},{carts},{sales})")
            else:
                viewed.append(f"{start}{product.encode().hex()}',{views})")
    for rows, columns in ((viewed, COLUMNS[:1]), (others, COLUMNS)):
        sums = ",".join(f"{column} = {column} + VALUES({column})" for column in columns)
        insert = f"INSERT INTO {table} ({time_column},product_id,{','.join(columns)}) VALUES "
        for first in range(0, len(rows), ROWS_PER_STATEMENT):
            values = ",".join(rows[first : first + ROWS_PER_STATEMENT])
            ledger.execute_sql(f"{insert}{values} ON DUPLICATE KEY UPDATE {sums}")


def mark_all_days_changed(ledger: Ledger, position: int) -> None:
    CountedDay.update(position=position).execute(ledger)


def total_sql(scoring: Scoring) -> str:
    """`Scoring.weigh` as SQL over the count columns. The `.0` makes it DECIMAL arithmetic, which won't overflow."""
    terms = zip(COLUMNS, scoring.coefficients, SCALES, strict=True)
    return "(" + " + ".join(f"{column} * {factor * scale}.0" for column, factor, scale in terms if factor) + ")"


def totals(ledger: Ledger, scoring: Scoring) -> dict[str, int]:
    """Each product's total. Call inside a snapshot."""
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


def product_hours(ledger: Ledger, product: str, hours: Iterable[int]) -> dict[int, Counts]:
    table = ProductMetricHourly
    query = table.select().where(table.metric_hour.in_(list(map(hour_start, hours))), table.product_id == product)
    return {hour_number(row.metric_hour, row.metric_hour.hour): _counts(row) for row in query.execute(ledger)}


def product_days(ledger: Ledger, product: str, scoring: Scoring) -> dict[date, Counts]:
    """A product's counts on each day that a scoring takes."""
    if scoring.hour is not None:
        hours = product_hours(ledger, product, [scoring.hour])
        return {hour_start(hour).date(): counts for hour, counts in hours.items()}
    table, days = ProductMetricsDaily, list(map(date.fromordinal, scoring.shares))
    query = table.select().where(table.metric_date.in_(days), table.product_id == product)
    return {row.metric_date: _counts(row) for row in query.execute(ledger)}


def ever_counted(ledger: Ledger, product: str) -> bool:
    # One key look-up a day, which spares every write an index on product_id.
    query = (
        "SELECT 1 FROM counted_day d STRAIGHT_JOIN product_metrics_daily m"
        " ON m.metric_date = d.metric_date AND m.product_id = %s LIMIT 1"
    )
    return ledger.execute_sql(query, [product.encode()]).fetchone() is not None
