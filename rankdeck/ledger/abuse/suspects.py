"""Finds signs that today's rankings are being manipulated, from the data that `suspect_signals.py` records."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import date
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from rankdeck.ledger.abuse import suspect_signals
from rankdeck.ledger.catalogue import product_store
from rankdeck.ledger.counts import metrics
from rankdeck.ledger.dedupe import lsm_runs
from rankdeck.ledger.dedupe.visit_lookup import Search
from rankdeck.ledger.merchandising import formulas
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.rules.counting import people
from rankdeck.rules.counting.counts import COLUMNS, COUNTS, Counts
from rankdeck.rules.events import AMOUNT_SCALE
from rankdeck.rules.vocabulary import UNLIKE

PERSON, PRICE = KINDS = ("person", "price")
MIN_EVENTS = 100
TOP = 100
PRICE_FACTOR = 10
MAX_CANDIDATES = 5000
CANDIDATES_PER_PRODUCT = 3  # recorded counts are within a factor of two, so at most two people can outrank the busiest
EVENT_INDEXES = [COLUMNS.index(column) for column in ("views", "likes", "carts", "order_lines")]
ANONYMOUS_DIGEST = people.digests([people.ANONYMOUS]).tobytes()


class Suspect(NamedTuple):
    kind: str
    product: str  # never a variant
    user: str | None
    events: int
    share: float  # of the product's events today
    unit_price: Decimal | None = None
    catalogue_price: Decimal | None = None


def _mostly(ledger: Ledger, part: str, whole: str, first_day: date) -> bool:
    query = f"SELECT 2 * SUM({part}) > SUM({whole}) FROM day_traffic WHERE metric_date >= %s"
    return bool(ledger.execute_sql(query, [first_day]).fetchone()[0])


def anonymous_views_warning(ledger: Ledger) -> tuple[str, str] | None:
    """Returns a warning and its remedy if a formula counts people while most recent views are anonymous."""
    if not _mostly(ledger, "anonymous_views", "views", date.fromordinal(suspect_signals.today(ledger).toordinal() - 1)):
        return None
    names = [
        name
        for name, weights in formulas.rules(ledger).formulas.items()
        if any(weight for weight, count in zip(weights.per_column, COUNTS, strict=True) if count.of_people)
    ]
    if not names:
        return None
    return (
        f"formula {', '.join(names)} counts people, but most views name none, and all those count as one person",
        "Send a userId, anonymousId or sessionId with each view, or name that field in RANKDECK_FIELDS.",
    )


def find(ledger: Ledger, top_products: Callable[[int], list[str]]) -> list[Suspect]:
    """Returns today's suspects. `top_products(n)` gives today's top n, and is called only if some visit is busy."""
    today = suspect_signals.today(ledger)
    busy, overpriced = _busy_people(ledger, today), _overpriced_lines(ledger, today)
    busy = {product: busy[product] for product in top_products(TOP) if product in busy} if busy else {}
    if not busy and not overpriced:
        return []
    with ledger.snapshot():
        families = {
            product: product_store.family(ledger, product) for product in {*busy, *(s.product for s in overpriced)}
        }
        counts = metrics.day_counts(ledger, today, [member for family in families.values() for member in family])
        totals = {product: sum(_events(counts.get(each)) for each in family) for product, family in families.items()}
        found = list(_dominant(ledger, today, busy, families, totals))
    return found + [each._replace(share=each.events / max(totals[each.product], each.events)) for each in overpriced]


def _events(counts: Counts | None) -> int:
    """Returns a product's number of events. The counts are net, so an unlike or a refund subtracts one."""
    return sum(counts[index] for index in EVENT_INDEXES) if counts else 0


class _Busy(NamedTuple):
    person: bytes
    user: str | None
    estimate: int


def _busy_people(ledger: Ledger, today: date) -> dict[str, list[_Busy]]:
    skipped = ANONYMOUS_DIGEST if _mostly(ledger, "anonymous_events", "events", today) else b""
    rows = ledger.execute_sql(
        "SELECT COALESCE(parent_id, product_id) AS product, person, MAX(user_id), SUM(events) AS noted"
        " FROM busy_visit LEFT JOIN catalogue_product USING (product_id) WHERE metric_date = %s AND person != %s"
        " GROUP BY product, person HAVING noted >= %s ORDER BY noted DESC LIMIT %s",
        [today, skipped, MIN_EVENTS // 4, MAX_CANDIDATES],
    )
    busy = defaultdict(list)
    for product, person, user, estimate in rows:
        busy[product.decode()].append(_Busy(person, user, int(estimate)))
    return {product: some[:CANDIDATES_PER_PRODUCT] for product, some in busy.items()}


def _dominant(
    ledger: Ledger, today: date, busy: dict[str, list[_Busy]], families: dict[str, list[str]], totals: dict[str, int]
) -> Iterator[Suspect]:
    head, live = ledger.head(), lsm_runs.live_runs(ledger)
    for product, some in busy.items():
        family = families[product]
        for person, user, estimate in some:
            if 2 * (2 * estimate + ledger.host.limits.busy_visit_events * len(family)) <= totals[product]:
                continue
            days = np.full(len(family), today.toordinal())
            visits = Search(people.visit_keys(np.frombuffer(person, "<u4"), people.product_digests(family), days), days)
            visits.look(ledger, head, live)
            marks, _ = visits.marks.split()
            events, unlikes = int(marks.events.sum()), int(marks.events[marks.kind == UNLIKE].sum())
            share = events / max(totals[product] + 2 * unlikes, events, 1)
            if events >= MIN_EVENTS and share > 0.5:
                yield Suspect(PERSON, product, user, events, share)


def _overpriced_lines(ledger: Ledger, today: date) -> list[Suspect]:
    """Returns one suspect per overpriced product, with its highest price.

    A variant without a price uses its parent's.
    """
    rows = ledger.execute_sql(
        "SELECT COALESCE(own.parent_id, product_id), user_id, line_count, unit_price, COALESCE(own.price, parent.price)"
        " AS usual FROM (SELECT * FROM sale_price WHERE metric_date = %s AND line_count > 0) sold"
        " JOIN catalogue_product own USING (product_id)"
        " LEFT JOIN (SELECT product_id AS id, price FROM catalogue_product) parent ON parent.id = own.parent_id"
        " HAVING usual > 0 AND unit_price >= usual * %s ORDER BY unit_price / usual DESC LIMIT %s",
        [today, PRICE_FACTOR * AMOUNT_SCALE, MAX_CANDIDATES],
    )
    found: dict[str, Suspect] = {}
    for key, user, lines, unit_price, usual in rows:
        product = key.decode()
        first = found.get(product) or Suspect(PRICE, product, user, 0, 0, Decimal(unit_price) / AMOUNT_SCALE, usual)
        found[product] = first._replace(events=first.events + lines)
    return list(found.values())[:TOP]
