"""The ledger's people and sales, read for comparison with the model's."""

from collections import Counter
from datetime import date

import numpy as np

from loadtest.simulation.reference.model import Model, Visit
from rankdeck.ledger import journal
from rankdeck.ledger.dedupe import lsm_runs
from rankdeck.ledger.dedupe.visit_lookup import Search
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.rules.counting import people
from rankdeck.rules.counting.counts import COLUMNS

COMPARED = ("visitors", "likers", "carters", "buyers", "order_lines", "units", "revenue")
SIGNS = {"order": 1, "refund": -1, "deduction": -1}

Cells = Counter[tuple[date, int, str, str]]  # by day, hour, product and count


def remembered(ledger: Ledger, visits: list[Visit]) -> set[Visit]:
    """Returns the visits for which the ledger would not count the person again."""
    if not visits:
        return set()
    persons, products, dates = zip(*visits, strict=True)
    names = [b"" if name == "anonymous" else name.encode().replace(b"order ", b"\xff") for name in persons]
    days = np.array([day.toordinal() for day in dates])
    search = Search(people.visit_keys(people.digests(names), people.product_digests(products), days), days)
    with ledger.snapshot():
        search.look(ledger, ledger.head(), lsm_runs.live_runs(ledger))
    return {visits[number] for number in search.marks.visit.tolist()}


def _in_ledger(ledger: Ledger) -> Cells:
    cells: Cells = Counter()
    with ledger.snapshot():
        query = f"SELECT metric_hour, product_id, {', '.join(COMPARED)} FROM product_metric_hourly"
        for at, product, *counts in ledger.execute_sql(query):
            counts[-1] = int(counts[-1] * 10**4)
            cells.update({(at.date(), at.hour, product.decode(), n): c for n, c in zip(COMPARED, counts, strict=True)})
        for hour, products in (each for _, counts in journal.unfolded(ledger) for each in counts.items()):
            at = date.fromordinal(hour // 24), hour % 24
            cells.update({(*at, p, n): counts[COLUMNS.index(n)] for p, counts in products.items() for n in COMPARED})
    return cells


def difference(ledger: Ledger, model: Model) -> dict[str, int]:
    """Returns the ledger's excess over the model, in every hour. The boards that are read cover only some hours."""
    cells = _in_ledger(ledger)
    for act in (act for each in model.acts.values() for act in each.counted()):
        cell, is_line = (act.at.date(), act.at.hour, act.product), act.kind != "deduction"
        if act.user:
            cells[*cell, f"{act.kind.removeprefix('un')}s"] -= -1 if act.kind == "unliker" else 1
        elif sign := SIGNS.get(act.kind):
            cells[*cell, "order_lines"] -= sign * is_line
            cells[*cell, "units"] -= sign * act.quantity
            cells[*cell, "revenue"] -= sign * int(act.cents * 100 * (act.quantity if is_line else 1))
    return {" ".join(map(str, cell)): excess for cell, excess in cells.items() if excess}
