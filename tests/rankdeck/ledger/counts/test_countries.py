"""The stored counts by country."""

import json
from datetime import timedelta

import msgspec
import numpy as np

from loadtest.recount import recount
from loadtest.workload import Workload
from rankdeck.ledger.counts import countries, folding, metrics
from rankdeck.ledger.dedupe import visit_layout
from rankdeck.ledger.mysql.models import EventBatch
from rankdeck.ledger.recording import record, take_back
from rankdeck.rules.counting import people
from rankdeck.rules.counting.by_country import COUNTRY_NUMBERS
from rankdeck.rules.reading import parse_message
from rankdeck.rules.scoring.periods import Span
from rankdeck.rules.scoring.scorer import Scorer
from rankdeck.rules.scoring.weights import Weights
from rankdeck.runtime.limits import Limits
from tests.shop import Clock

NOON = "2026-05-20T12:00:00+00:00"
EVERY_COUNT = {"view": 1, "like": 2, "cart": 3, "order": 5, "unit": 7, "amount": 0.01, "logAmount": 0.5}
EVERY_COUNT |= {"visitor": 11, "liker": 13, "carter": 17, "buyer": 19, "carryOver": 0.5}


def board(shop, country, weights=EVERY_COUNT):
    scoring = Scorer.of(Span("daily", shop.today), msgspec.convert(weights, Weights), {}, country)
    scores = {product: scoring.score(n) for product, n in metrics.totals(shop.stores.ledger, scoring).items()}
    return {product: score for product, score in scores.items() if score > 0}


def send(shop, *messages):
    reader = shop.stores.stream_reader()
    texts = (
        json.dumps({"eventId": message["eventType"], "occurredAt": shop.now.isoformat(), **message}).encode()
        for message in messages
    )
    record(shop.stores.ledger, [reader.read(parse_message(text), shop.clock()) for text in texts])


def test_runs_stay_few_and_add_up_to_each_countrys_events(new_shop):
    shop = new_shop(Clock(NOON), timezone="UTC", limits=Limits(rows_per_fold_statement=7))
    ledger, workload, acts = shop.stores.ledger, Workload(3, 60), []
    rng = workload.random
    for number in range(30):
        some = workload.acts(rng.choice([3, 20, 200]), shop.now, days=2)
        users, codes = ["ann", "bo", None], ["DE", "DE", "NA", None]
        acts += shop.record([act._replace(user=rng.choice(users), country=rng.choice(codes)) for act in some])
        if number % 3:
            folding.fold_all(ledger)
    shop.record(acts[:50] + (late := [shop.act("view", "1", user="cy", country="DE")]))
    for country in ("DE", "NA", "FR", ""):
        own = [act for act in acts + late if country in ("", act.country)]
        assert board(shop, country) == dict(recount(own, "daily", shop.today, weights=EVERY_COUNT))
    runs = shop.sql("SELECT COUNT(DISTINCT position) FROM country_metrics_daily GROUP BY metric_date, country")
    assert len(runs) == 6 and max(runs)[0] <= 5

    with ledger.change():
        take_back(ledger, list(EventBatch.select().execute(ledger)), lambda event: event.country == "NA")
    assert (board(shop, "NA"), list(countries.sums(ledger))) == ({}, ["DE"])
    folding.fold_all(ledger)
    assert shop.sql("SELECT DISTINCT country FROM country_metrics_daily") == (("DE",),)


def test_a_refund_moves_to_its_orders_country_when_the_order_arrives(new_shop):
    shop = new_shop(Clock(NOON), timezone="UTC")
    line, yesterday = {"orderId": 1, "productId": "a", "price": 5}, shop.now - timedelta(1)
    send(shop, line | {"eventType": "refund", "country": "FR"})
    folding.fold_all(ledger := shop.stores.ledger)
    send(shop, line | {"eventType": "order", "quantity": 3, "country": "DE", "occurredAt": yesterday.isoformat()})
    for _ in range(2):
        assert list(countries.sums(ledger)) == ["DE"]
        assert board(shop, "DE", {"unit": 1, "carryOver": 0.5}) == {"a": 0.5}
        folding.fold_all(ledger)
    send(shop, {"eventType": "cancel", "orderId": 1})
    assert countries.sums(ledger) == {}


def test_sums_beyond_64_bits_are_exact(new_shop):
    shop = new_shop(Clock(NOON), timezone="UTC")
    for _ in range(2):
        shop.record([shop.act("order", "a", quantity=10**6, cents=10**8, country="DE") for _ in range(1000)])
        folding.fold_all(shop.stores.ledger)
    assert board(shop, "DE", {"amount": 1, "amountUnit": 10**9}) == {"a": 2 * 10**6}
    assert shop.sql("SELECT SUM(revenue) FROM country_metrics_daily") == ((2 * 10**15,),)


def test_a_shop_without_countries_stores_nothing_for_them(shop):
    shop.record([shop.act("view", "a", user="ann")])
    folding.fold_all(shop.stores.ledger)
    assert shop.sql("SELECT COUNT(*) FROM country_metrics_daily") == ((0,),)
    assert shop.sql("SELECT SUM(key_count) FROM id_run") == ((2,),)  # its id and its visit


def test_a_visit_with_one_event_needs_no_entry_for_its_country(shop):
    shop.record([shop.act("view", "a", user="ann")._replace(country="DE")])
    assert shop.sql("SELECT SUM(key_count) FROM id_run") == ((2,),)


def test_stored_marks_keep_their_meaning():
    germany = people.HOURS + COUNTRY_NUMBERS["DE"]
    sent = [(0, 5, 1), (0, germany, 1), (1, 23, 20_000), (1, germany, 2)]  # visit, place, events
    visits, places, events = np.array(sent).T
    words = visit_layout.entries_of(np.arange(6).reshape(2, 3), visits, places * people.MARK_KINDS + 1, events)
    assert [hex(mark) for mark in words[:, visit_layout.MARK]] == ["0x1453c9", "0x3fffb9", "0x853c1", "0xe21b9"]
    marks = visit_layout.marks_of(words[:, 0].astype(int) // 3, words[:, visit_layout.MARK].astype(int))
    assert list(zip(marks.visit, marks.code // people.MARK_KINDS, marks.events, strict=True)) == sent
    assert visit_layout.marks_of(np.array([0]), np.array([10**7 << 8 | 9])).events.tolist() == [10**7]
