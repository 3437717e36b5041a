"""The ledger's people, read for comparison with the model's."""

from collections import Counter
from datetime import date

import numpy as np

from loadtest.recount import first_acts
from loadtest.simulation.model import Model, Visit
from rankdeck.ledger import journal
from rankdeck.ledger.database import Ledger
from rankdeck.ledger.id_runs import tables
from rankdeck.ledger.id_runs.visit_lookup import Search
from rankdeck.rules import people
from rankdeck.rules.counts import COLUMNS

COMPARED = ("visitors", "likers", "carters", "buyers", "order_lines")  # the last shows what cancels have done
SIGNED = {"unliker": ("likers", -1), "order": ("order_lines", 1), "refund": ("order_lines", -1)}

Cells = Counter[tuple[date, int, str, str]]  # by day, hour, product and count


def remembered(ledger: Ledger, visits: list[Visit]) -> set[Visit]:
    """Those in which the ledger would not count the person again."""
    if not visits:
        return set()
    persons, products, dates = zip(*visits, strict=True)
    names = [b"" if name == "anonymous" else name.encode().replace(b"order ", b"\xff") for name in persons]
    days = np.array([day.toordinal() for day in dates])
    search = Search(people.visit_keys(people.digests(names), people.product_digests(products), days), days)
    with ledger.snapshot():
        search.look(ledger, ledger.head(), tables.live_runs(ledger))
    return {visits[number] for number in search.marks.visit.tolist()}


def _in_ledger(ledger: Ledger) -> Cells:
    cells: Cells = Counter()
    with ledger.snapshot():
        query = f"SELECT metric_hour, product_id, {', '.join(COMPARED)} FROM product_metric_hourly"
        for at, product, *counts in ledger.execute_sql(query):
            cells.update({(at.date(), at.hour, product.decode(), n): c for n, c in zip(COMPARED, counts, strict=True)})
        for hour, products in (each for _, counts in journal.unfolded(ledger) for each in counts.items()):
            at = date.fromordinal(hour // 24), hour % 24
            cells.update({(*at, p, n): counts[COLUMNS.index(n)] for p, counts in products.items() for n in COMPARED})
    return cells


def difference(ledger: Ledger, model: Model) -> dict[str, int]:
    """What the ledger has too much, in any hour there has been. The boards that are read show only some."""
    cells, acts = _in_ledger(ledger), [act for each in model.acts.values() for _, act in each.acts]
    for act in first_acts(acts) + [act for act in acts if act.kind in SIGNED]:
        name, sign = SIGNED.get(act.kind, (f"{act.kind}s", 1))
        cells[act.at.date(), act.at.hour, act.product, name] -= sign
    return {" ".join(map(str, cell)): excess for cell, excess in cells.items() if excess}
