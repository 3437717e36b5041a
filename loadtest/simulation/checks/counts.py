"""The ledger's counts and visits, read for comparison with the model's."""

from collections import Counter
from datetime import date

import numpy as np

from loadtest.recount import Act
from loadtest.simulation.environment.world import DAY
from loadtest.simulation.reference.model import Model, Visit
from loadtest.simulation.traffic import COUNTRIES
from rankdeck.ledger import journal
from rankdeck.ledger.counts import countries, shop_totals
from rankdeck.ledger.counts.shop_totals import TOTALLED
from rankdeck.ledger.dedupe import lsm_runs
from rankdeck.ledger.dedupe.visit_lookup import Search
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.rules.counting import people
from rankdeck.rules.counting.by_country import COUNTRIES as NUMBERED_COUNTRIES
from rankdeck.rules.counting.counts import COLUMNS, SCALES, Counts, whole_counts

COMPARED = [name for name in COLUMNS if name != "log_amount"]
TOTAL = "all products"
TOTALLED_DAYS = 50  # how far back the shop's hourly totals are compared
SIGNS = {"order": 1, "refund": -1, "deduction": -1}

Cells = Counter[tuple[str, date, int | None, str, str]]  # by country, day, hour, product and count


def remembered(ledger: Ledger, visits: list[Visit]) -> set[Visit]:
    """Returns the visits for which the ledger would not count the person again."""
    if not visits:
        return set()
    persons, products, dates, places = zip(*visits, strict=True)
    names = [b"" if name == "anonymous" else name.encode().replace(b"order ", b"\xff") for name in persons]
    days = np.array([day.toordinal() for day in dates])
    keys = people.visit_keys(people.digests(names), people.product_digests(products), days)
    search = Search(keys, days)
    with ledger.snapshot():
        search.look(ledger, ledger.head(), lsm_runs.live_runs(ledger))
    marks = search.marks
    found = zip(marks.visit.tolist(), (marks.code // people.MARK_KINDS - people.HOURS).tolist(), strict=True)
    return {visits[number] for number, country in found if places[number] == NUMBERED_COUNTRIES[max(country, 0)]}


def _in_ledger(ledger: Ledger) -> Cells:
    cells: Cells = Counter()

    def add(where: str, day: date, hour: int | None, product: str, counts: Counts) -> None:
        cells.update({(where, day, hour, product, name): counts[COLUMNS.index(name)] for name in COMPARED})

    with ledger.snapshot():
        query = f"SELECT metric_hour, product_id, {', '.join(COLUMNS)} FROM product_metric_hourly"
        for at, product, *counts in ledger.execute_sql(query):
            add("", at.date(), at.hour, product.decode(), whole_counts(counts))
        for hour, products in (each for _, counts in journal.unfolded(ledger) for each in counts.items()):
            for product, counts in products.items():
                add("", date.fromordinal(hour // 24), hour % 24, product, counts)
        for country, days in countries.counted_days(ledger).items():
            for day, part in countries.read(ledger, country, days):
                for index, product in enumerate(part.products):
                    add(country, date.fromordinal(day), None, product, part.row(index))
    for country, counts in countries.sums(ledger).items():
        add(country, date.min, None, TOTAL, counts)
    first, last = (date.fromtimestamp(ledger.clock() + days * DAY).toordinal() for days in (-TOTALLED_DAYS, 2))
    for hour, totals in zip(hours := range(first * 24, last * 24), shop_totals.read(ledger, hours, 1), strict=True):
        for name, total in zip(TOTALLED, totals, strict=True) if any(totals) else ():
            cells["", date.fromordinal(hour // 24), hour % 24, TOTAL, name] = int(total * SCALES[COLUMNS.index(name)])
    return cells


def _counts_of(act: Act) -> dict[str, int]:
    if sign := SIGNS.get(act.kind):
        is_line = act.kind != "deduction"
        revenue = int(act.cents * 100 * (act.quantity if is_line else 1))
        return {"order_lines": sign * is_line, "units": sign * act.quantity, "revenue": sign * revenue}
    return {f"{act.kind.removeprefix('un')}s": -1 if act.kind.startswith("un") else 1}


def difference(ledger: Ledger, model: Model) -> dict[str, int]:
    """Returns the ledger's excess over the model, in every hour and country. Boards that are read cover only some."""
    cells, first = _in_ledger(ledger), date.fromtimestamp(ledger.clock() - TOTALLED_DAYS * DAY)
    for country in ("", *COUNTRIES):
        for act in (act for each in model.acts.values() for act in each.counted(country)):
            day, hour = act.at.date(), None if country else act.at.hour
            for name, count in _counts_of(act).items():
                cells[country, day, hour, act.product, name] -= count
                if country:
                    cells[country, date.min, None, TOTAL, name] -= count
                elif name in TOTALLED and day >= first:
                    cells["", day, hour, TOTAL, name] -= count
    return {" ".join(str(part) for part in cell if part is not None): n for cell, n in cells.items() if n}
