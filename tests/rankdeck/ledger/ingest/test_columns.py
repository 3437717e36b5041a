"""Events that stay in columns are counted and stored exactly as if each had been read into an object."""

import json
import random

import msgspec
import numpy as np
import pytest

from rankdeck.ledger.abuse import blocks, erasures
from rankdeck.ledger.counts import countries, folding
from rankdeck.ledger.ingest import event_expiry, event_packing, offsets, result_changes
from rankdeck.ledger.ingest.offsets import Offset
from rankdeck.ledger.merchandising import experiments, shelves
from rankdeck.ledger.mysql import blobs
from rankdeck.rules.counting import arrays
from rankdeck.rules.events import Event, event_key
from rankdeck.rules.results.figures import Increments
from rankdeck.rules.shelves.definition import Shelf
from rankdeck.rules.vocabulary import IMPRESSION, LIKE, VIEW
from tests.workers.aggregator.stepping import StillClock
from workers.consumer.batch import Batch

PARTITIONS = [("topic", 0), ("topic", 1), ("other", 0)]


def random_message(rng, now):
    message = {
        "eventId": f"e{rng.randrange(2500)}",
        "eventType": rng.choices(["view", "like", "unlike", "cart", "order"], [12, 2, 1, 2, 2])[0],
        "productId": rng.choice([1, 2, "mug", "mug-red", " "]),
        "userId": rng.choice([*range(30), None, "bot", "gone"]),
        "occurredAt": int(now - rng.randrange(7200)) * 1000,
        "country": rng.choice([None, "de", "FR"]),
    }
    if rng.random() < 0.3:
        message |= {
            "eventType": "impression",
            "productId": None,
            "items": [{"productId": each} for each in rng.sample([1, 2, "mug", "mug-red"], rng.randrange(4))],
            "shelf": rng.choice(["home", " home", "cart", "unknown"]),
            "anonymousId": rng.choice([None, None, None, "guest", "bot", "gone"]),
            "occurredAt": int(now - rng.randrange(-600, 7200)) * 1000,
        }
    return json.dumps(message | rng.choices([{}, {"orderId": 5}, {"unusual": 1}], [18, 1, 1])[0]).encode()


def queued_for_results(ledger):
    with ledger.change():
        changes, _ = result_changes.take(ledger)
    sums = Increments()
    for change in changes:
        sums.add_rows(change.figures)
        sums.add_shown(change.shown)
    exposures = [each for change in changes for each in change.added.exposures]
    return sorted(sums.rows()), sorted(sums.shown()), sorted(exposures)


def ledger_after(shop, in_columns):
    ledger, rng, held = shop.stores.ledger, random.Random(1), 0
    position = {partition: Offset("id", 0) for partition in PARTITIONS}
    with ledger.change():
        offsets.save(ledger, position)
        erasures.add(ledger, "gone", "forgotten-1", int((shop.clock() - 3600) * 10**6), False)
    shop.serve("api").catalogue({"productId": "mug-red", "parentId": "mug"})
    blocks.block(ledger, "bot", "test")
    for name in ("home", "cart"):
        shelves.put(ledger, name, Shelf(), "test")
    experiments.start(ledger, "home", Shelf(period="7d"), 1000, "test")
    for number in range(5):
        batch, now = Batch(shop.stores.stream_reader(), position), shop.clock() - 5400 * (number == 0)
        for partition in rng.choices(PARTITIONS, k=4):
            values, first = [random_message(rng, now) for _ in range(100)], batch.next[partition]
            if in_columns:
                batch.add_all(partition, list(range(first, first + 100)), values, lambda _: 1, shop.clock())
            for offset, value in [] if in_columns else enumerate(values, first):
                batch.add(partition, offset, value, 1, shop.clock())
        held, position = held + len(batch.columns), batch.end
        batch.commit(ledger)
        while number == 0 and event_expiry.purge_step(ledger, shop.clock() + 1):
            pass
    assert held > 500 if in_columns else not held
    folding.fold_all(ledger)
    events = [event for (blob,) in shop.sql("SELECT events FROM event_batch") for event in event_packing.unpack(blob)]
    return [
        sorted(events, key=lambda event: event.key),
        *queued_for_results(ledger),
        shop.sql("SELECT SUM(event_count), SUM(line_count), MIN(first_at), MAX(last_at) FROM event_batch"),
        countries.sums(ledger),
        shop.sql("SELECT * FROM product_metric_hourly"),
        shop.sql("SELECT * FROM day_traffic"),
        shop.sql("SELECT * FROM topic_expiry"),
        shop.sql("SELECT reason, payload, topic, partition_id, kafka_offset FROM dead_letter ORDER BY 3, 4, 5"),
        shop.sql("SELECT applied, duplicate, ignored, rejected, remembered, recent_duplicates FROM rankdeck_ledger"),
    ]


def test_columns_and_objects_give_the_same_ledger(new_shop):
    clock = StillClock()
    with_columns, with_objects = (ledger_after(new_shop(clock), in_columns) for in_columns in (True, False))
    assert with_columns == with_objects and all(with_columns) and all(with_columns[-1][0])


def test_stored_columns_keep_their_meaning():
    lists = [["a", "b"], ["mug-red"], ["ann", None], ["topic"], [None, "DE"], [{"mug-red": "mug"}], [None], [None]]
    differences = np.array([[VIEW, LIKE - VIEW], [10**15, -1], [480, 0], [2, 0], [7, 3]], "<i8").tobytes()
    packed = blobs.seal(6, msgspec.msgpack.encode((lists, differences)))
    common = {"hour": 480, "lines": (("mug-red", 1, 0),), "topic": "topic", "partition": 2, "parents": lists[5][0]}
    assert event_packing.unpack(packed) == [
        Event(event_key("a"), "a", VIEW, 10**15, user="ann", offset=7, **common),
        Event(event_key("b"), "b", LIKE, 10**15 - 1, country="DE", offset=10, **common),
    ]


def test_stored_impressions_keep_their_meaning():
    lists = [["a"], [None], ["ann"], ["topic"], [None], [None], ["home"], [msgspec.msgpack.encode(["mug", "7"])]]
    differences = np.array([IMPRESSION, 10**15, 480, 2, 7], "<i8").tobytes()
    rest = {"topic": "topic", "partition": 2, "offset": 7, "standing": (), "shelf": "home"}
    assert event_packing.unpack(blobs.seal(6, msgspec.msgpack.encode((lists, differences)))) == [
        Event(event_key("a"), "a", IMPRESSION, 10**15, 480, (("mug", 1, 0), ("7", 1, 0)), "ann", **rest)
    ]


@pytest.mark.parametrize("bits", [1, 16, 17, 32, 33, 62])
def test_the_radix_sort_equals_numpys(bits):
    values = np.random.default_rng(bits).integers(2**bits, size=3000)
    assert (arrays.sort_order(values, bits) == np.argsort(values, kind="stable")).all()
