"""Any order, batching and duplication of the same events gives the boards of a plain recount."""

import random
from datetime import timedelta

import pytest

from loadtest.recount import DEFAULT_WEIGHTS, recount
from loadtest.workload import Workload
from rankdeck.ledger.counts import folding
from rankdeck.rules.scoring.periods import PERIODS

SHELF = {"cart": 0.333333, "order": 2, "unit": 1, "amount": 3, "amountUnit": 7, "logAmount": 7, "carryOver": 0.25}
SHELF |= {"visitor": 0.5, "liker": 3, "carter": 1, "buyer": 0.000001}


@pytest.mark.parametrize("seed", range(4))
def test_boards_equal_a_recount(shop, seed):
    rng, now = random.Random(seed), shop.now
    workload = Workload(seed, 60)
    acts = workload.acts(900, now, days=40) + workload.acts(300, now, days=0.2)
    acts = [act._replace(user=rng.choice(["ann", "bo", "cy", "bot", None])) for act in acts]
    labels = {key: (rng.choice(["Home", "Home > Lamps", "Homeware"]), rng.choice("AB")) for key in workload.products}
    shop.serve()
    shop.api.call("PUT", "/admin/v1/formulas/shelf", SHELF)
    queries = [
        {"period": period, "date": now.date() - timedelta(back), "hour": now.hour, "formula": formula, **segment}
        for period in PERIODS
        for back, formula, segment in [
            (0, "default", {}),
            (rng.randint(1, 20), "default", {}),
            (0, "shelf", {"category": "Home"}),
            (0, "shelf", {"category": "Home > Lamps", "brand": "B"}),
        ]
    ]

    def agree(counted):
        for query in queries:
            weights = SHELF if query["formula"] == "shelf" else DEFAULT_WEIGHTS
            hour = now.hour if query["period"] in ("hourly", "24h", "trending") else None
            board = recount(counted, query["period"], query["date"], hour, weights)
            if "category" in query:
                within = [query["category"], "Home > Lamps"]
                board = [
                    e for e in board if labels[e[0]][0] in within and query.get("brand") in (None, labels[e[0]][1])
                ]
            shop.shows(board, **query)

    # Half of the boards follow the events as they come; the others are built afterwards, from the counts.
    for query in rng.sample(queries, len(queries) // 2):
        shop.shows([], **query)
    sent = acts + rng.choices(acts, k=rng.randint(1, 600))
    rng.shuffle(sent)
    cuts = sorted(rng.sample(range(len(sent)), 12))
    for number, (start, end) in enumerate(zip([0, *cuts], [*cuts, len(sent)], strict=True)):
        rng.choice([shop.emit, shop.record])(sent[start:end])
        if rng.random() < 0.3:
            folding.fold_all(shop.stores.ledger)
        if number == 6:
            shop.catalogue(*({"productId": key, "category": c, "brandName": b} for key, (c, b) in labels.items()))
    shop.counts(applied=len(acts), duplicate=len(sent) - len(acts))
    agree(acts)

    void = shop.job("void", where={"userId": "bot"})
    agree([act for act in acts if act.user != "bot"])
    shop.job("restore", jobId=void["id"])
    agree(acts)
