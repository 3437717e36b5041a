"""Statistics on today's and yesterday's events, from which suspects are found. They commit with the counts.

The SQL is built by hand, only from integers, dates and hex, before the ledger's lock is taken.
"""

from collections.abc import Iterator
from datetime import date, datetime

import numpy as np

from rankdeck.ledger.mysql.database import Ledger
from rankdeck.rules.counting.arrays import group_by, sums_by
from rankdeck.rules.counting.people import ANONYMOUS, Marks, Visits, digests
from rankdeck.rules.parsing.user_ids import short_user
from rankdeck.rules.vocabulary import ORDER, VIEW

ROWS_PER_STATEMENT = 2000
TRAFFIC_COLUMNS = ("events", "anonymous_events", "views", "anonymous_views")


def today(ledger: Ledger) -> date:
    return datetime.fromtimestamp(ledger.clock(), ledger.zone).date()


def _is_recent(ledger: Ledger, days: np.ndarray) -> np.ndarray:
    return days >= today(ledger).toordinal() - 1


def _text(text: str | None) -> str:
    return f"x'{short_user(text).encode().hex()}'" if text else "NULL"


def _upserts(table: str, columns: str, rows: list[str], changes: str) -> Iterator[str]:
    for first in range(0, len(rows), ROWS_PER_STATEMENT):
        values = ",".join(rows[first : first + ROWS_PER_STATEMENT])
        yield f"INSERT INTO {table} (metric_date, {columns}) VALUES {values} ON DUPLICATE KEY UPDATE {changes}"


def traffic(ledger: Ledger, visits: Visits) -> list[str]:
    """Returns the statements that record the anonymous share of traffic, and the prices at which products sold."""
    lines = visits.lines
    rows = visits.rows[_is_recent(ledger, lines.hour[visits.rows] // 24)]
    days, signs, viewed = lines.hour[rows] // 24, lines.sign[rows], lines.kind[rows] == VIEW
    anonymous = np.logical_and.reduce(visits.persons.T == digests([ANONYMOUS]).T)[lines.event[rows]]
    parts = signs, signs * anonymous, signs * viewed, signs * (anonymous & viewed)
    sums = [
        f"('{date.fromordinal(day)}',{','.join(str(part[days == day].sum()) for part in parts)})"
        for day in group_by(days)[0][0].tolist()
    ]
    added = ",".join(f"{name} = {name} + VALUES({name})" for name in TRAFFIC_COLUMNS)
    sold = rows[lines.kind[rows] == ORDER]
    return [*_upserts("day_traffic", ",".join(TRAFFIC_COLUMNS), sums, added), *_prices(visits, sold)]


def _prices(visits: Visits, rows: np.ndarray) -> Iterator[str]:
    """Yields the upserts for `sale_price`. A row names its latest buyer, until a line at that price is taken back."""
    lines, values = visits.lines, []
    groups, among = group_by(lines.hour[rows] // 24, lines.product[rows], lines.sale[rows])
    latest = dict(zip(among.tolist(), lines.event[rows].tolist(), strict=True))
    (labels,), sums = sums_by(lines.sign[rows], among)
    columns = labels, sums, *(column[labels] for column in groups)
    dates = {day: str(date.fromordinal(day)) for day in set(groups[0].tolist())}
    for label, times, day, number, sale in zip(*(column.tolist() for column in columns), strict=True):
        product, (quantity, amount) = lines.products[number].encode().hex(), lines.sales[sale]
        buyer = lines.user_of(latest[label]) if times > 0 else None
        values.append(f"('{dates[day]}',x'{product}',{amount // quantity},{times},{_text(buyer)})")
    changes = "line_count = line_count + VALUES(line_count), user_id = VALUES(user_id)"
    return _upserts("sale_price", "product_id, unit_price, line_count, user_id", values, changes)


def busy_people(ledger: Ledger, visits: Visits, before: Marks, after: Marks) -> list[str]:
    """Returns the statements that record visits with unusually many events."""
    was, now = (marks.per_visit(len(visits.keys)) for marks in (before, after))
    threshold = ledger.host.limits.busy_visit_events
    doubled = np.frexp(was // threshold)[1] != np.frexp(now // threshold)[1]
    lines, rows = visits.lines, []
    for visit in np.flatnonzero(doubled & _is_recent(ledger, visits.day)).tolist():
        event, number = lines.event[visits.sample[visit]], lines.parent[visits.sample[visit]]
        day, person = date.fromordinal(visits.day[visit]), visits.persons[event].tobytes().hex()
        product, user = _text(lines.products[number]), _text(lines.user_of(event))
        rows.append(f"('{day}',{product},x'{person}',{user},{now[visit]})")
    return list(_upserts("busy_visit", "product_id, person, user_id, events", rows, "events = VALUES(events)"))


def rename(ledger: Ledger, user: str, stand_in: str) -> None:
    old, new = (digests([name.encode()]).tobytes() for name in (user, stand_in))
    ledger.defer("UPDATE IGNORE busy_visit SET person = %s, user_id = %s WHERE person = %s", [new, stand_in, old])
    ledger.defer("DELETE FROM busy_visit WHERE person = %s", [old])
    ledger.defer("UPDATE sale_price SET user_id = %s WHERE BINARY user_id = %s", [stand_in, short_user(user)])


def purge_step(ledger: Ledger, now: float) -> int:
    before = date.fromordinal(datetime.fromtimestamp(now, ledger.zone).date().toordinal() - 2)
    with ledger.writing():
        return sum(
            ledger.execute_sql(f"DELETE FROM {table} WHERE metric_date < %s LIMIT 5000", [before]).rowcount
            for table in ("day_traffic", "sale_price", "busy_visit")
        )
