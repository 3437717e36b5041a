"""The weekly and monthly top 100, for other programs to read."""

from decimal import Decimal
from typing import NamedTuple

from rankdeck.ledger.catalogue import product_store
from rankdeck.ledger.counts.metrics import total_sql
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.ledger.mysql.models import (
    Aggregation,
    CatalogueProduct,
    CountedDay,
    MvProductRankMonthly,
    MvProductRankWeekly,
    RelistedProduct,
)
from rankdeck.rules.catalogue.products import placements
from rankdeck.rules.counting.counts import COLUMNS
from rankdeck.rules.scoring.periods import Span
from rankdeck.rules.scoring.rankers import MICRO
from rankdeck.rules.scoring.scorer import Scorer

TOP = 100
RELISTED_PER_STEP = 2000
TABLES: dict[str, type[MvProductRankWeekly | MvProductRankMonthly]] = {
    "weekly": MvProductRankWeekly,
    "monthly": MvProductRankMonthly,
}


class Ranked(NamedTuple):
    product: str
    score: Decimal
    counts: tuple  # as MySQL sums them


def score_sql(scoring: Scorer) -> str:
    """Returns the score as SQL, rounded half up.

    It divides only exactly, because MySQL would round a quotient first.
    """
    denominator = scoring.ranker.denominator
    above, below = f"(2 * {MICRO} * {total_sql(scoring)} + {denominator})", 2 * denominator
    return f"CAST(({above} - MOD({above}, {below})) / {below} AS DECIMAL(50)) * 0.000001"


def top(ledger: Ledger, span: Span, scoring: Scorer, catalogue_only: bool) -> list[Ranked]:
    """Returns a period's top products, scored and ranked in SQL. Scores are compared as doubles, as on the boards."""
    sums = ", ".join(f"SUM({column}) AS {column}" for column in COLUMNS)
    summed = f"SELECT product_id, {sums} FROM product_metrics_daily WHERE metric_date BETWEEN %s AND %s GROUP BY 1"
    if CatalogueProduct.select().where(CatalogueProduct.parent_id.is_null(False)).exists(ledger):
        summed = (
            f"SELECT COALESCE(parent_id, own.product_id) AS product_id, {sums} FROM ({summed}) own"
            " LEFT JOIN catalogue_product known ON known.product_id = own.product_id GROUP BY 1"
        )
    query = (
        f"SELECT * FROM (SELECT product_id, {score_sql(scoring)} AS score, {', '.join(COLUMNS)} FROM ({summed}) summed)"
        " scored WHERE score > 0 ORDER BY CAST(score AS DOUBLE) DESC, product_id DESC LIMIT %s OFFSET %s"
    )
    listed: list[Ranked] = []
    skipped, limit = 0, 10 * TOP
    with ledger.snapshot(), ledger.without_timeout():
        while len(listed) < TOP and (
            rows := ledger.execute_sql(query, [span.first, span.last, limit, skipped]).fetchall()
        ):
            ranked = [Ranked(product.decode(), score, tuple(counts)) for product, score, *counts in rows]
            known = product_store.get(ledger, [row.product for row in ranked])
            listed += [row for row in ranked if placements(known.get(row.product), catalogue_only)]
            if len(rows) < limit:
                break
            skipped, limit = skipped + limit, 500 * TOP
    return listed[:TOP]


def replace(ledger: Ledger, span: Span, rows: list[Ranked], position: int) -> None:
    """Replaces a period's rows. Call it inside `ledger.change()`."""
    table, now = TABLES[span.period], ledger.clock()
    values = [
        {"start_date": span.first, "rank_position": rank, "product_id": row.product, "total_score": row.score}
        | {"aggregated_at": now, **dict(zip(COLUMNS, row.counts, strict=True))}
        for rank, row in enumerate(rows, 1)
    ]
    table.delete().where(table.start_date == span.first).execute(ledger)
    if values:
        table.insert_many(values).execute(ledger)
    Aggregation.replace(period=span.period, start_date=span.first, position=position, aggregated_at=now).execute(ledger)


def mark_relisted_step(ledger: Ledger, catalogue_only: bool) -> int:
    """Takes a batch of relisted products, and marks the days on which they or their variants have counts as changed.

    Returns the size of the batch.
    """
    some = list(RelistedProduct.select().limit(RELISTED_PER_STEP).execute(ledger))
    if not some:
        return 0
    newest = max(row.position for row in some)
    listed_before = bool(placements(None, catalogue_only))
    relisted = [row.product_id for row in some if not (row.only_added and listed_before)]
    changed = [product.encode() for product in (*relisted, *product_store.variants(ledger, relisted))]
    with ledger.without_timeout():
        days = (
            changed
            and ledger.execute_sql(
                "SELECT metric_date FROM counted_day d WHERE position < %s AND EXISTS (SELECT /*+ NO_SEMIJOIN() */ 1"
                " FROM product_metrics_daily m WHERE m.metric_date = d.metric_date AND product_id IN %s)",
                [newest, changed],
            ).fetchall()
        )
    with ledger.writing():
        chosen = CountedDay.metric_date.in_([day for (day,) in days]) & (CountedDay.position < newest)
        ledger.defer(CountedDay.update(position=newest).where(chosen))
        handled = RelistedProduct.product_id.in_([row.product_id for row in some])
        ledger.defer(RelistedProduct.delete().where(handled, RelistedProduct.position <= newest))
    return len(some)


def outdated(ledger: Ledger) -> list[Span]:
    """Returns the periods whose rows are missing or older than their counts, the least recently aggregated first."""
    done = {Span(row.period, row.start_date): row.position for row in Aggregation.select().execute(ledger)}
    days = CountedDay.select().order_by(CountedDay.metric_date.desc()).execute(ledger)
    changes = [(Span.containing(period, day.metric_date), day.position) for day in days for period in TABLES]
    spans = dict.fromkeys(span for span, position in changes if position > done.get(span, -1))
    return sorted(spans, key=lambda span: done.get(span, -1))
