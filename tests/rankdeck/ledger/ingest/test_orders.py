"""Orders, expired ids and erasures, as the ledger meets them batch by batch."""

import json

from rankdeck.ledger import recording, voiding
from rankdeck.ledger.abuse import blocks
from rankdeck.ledger.counts import folding
from rankdeck.ledger.ingest import event_expiry, event_packing, offsets, orders
from rankdeck.ledger.ingest.offsets import Offset
from rankdeck.ledger.mysql.models import DeadLetter
from rankdeck.ledger.ops import imports
from rankdeck.rules.events import Event, event_key
from rankdeck.rules.reading import parse_message
from rankdeck.rules.vocabulary import ORDER
from tests.shop import Clock
from workers.consumer.batch import Batch

AT = "2026-05-01T10:00:00Z"


def message(name, kind, order=None, quantity=1, product="MUG", at=AT, **more):
    fields = {"eventId": name, "eventType": kind, "orderId": order, "productId": product, "quantity": quantity}
    return json.dumps(fields | {"price": 10, "occurredAt": at} | more).encode()


def stream(shop, *messages, topic="orders"):
    """Commits messages as a worker would."""
    ledger, partition = shop.stores.ledger, (topic, 0)
    read = shop.sql("SELECT next_offset FROM kafka_offset WHERE topic = %s", topic)
    start = {partition: Offset("id", read[0][0] if read else 0)}
    offsets.save(ledger, start)
    batch = Batch(shop.stores.stream_reader(), start)
    for offset, value in enumerate(messages, start[partition].next):
        batch.add(partition, offset, value, 10**15, shop.clock())
    batch.commit(ledger)


def import_(shop, *messages):
    ledger, reader = shop.stores.ledger, shop.stores.stream_reader()
    import_id = imports.start(ledger, ["orders.json"])
    recording.record(ledger, [reader.read(parse_message(each), shop.clock()) for each in messages], import_id=import_id)
    return import_id


def total(shop, column="units"):
    folding.fold_all(shop.stores.ledger)
    return shop.sql(f"SELECT COALESCE(SUM({column}), 0) FROM product_metrics_daily")[0][0]


def letters(shop):
    return [(each.reason, bytes(each.payload)) for each in DeadLetter.select().execute(shop.stores.ledger)]


def test_a_sale_counts_from_one_route_and_from_the_next_when_that_is_voided(shop):
    first = import_(shop, message("row", "order", 1, 3))
    stream(shop, message("a", "ORDERED", 1, 2), message("b", "PAYMENT_COMPLETED", 1, 2))
    stream(shop, message("c", "ORDER_COMPLETED", 1, 2), message("d", "ORDER_COMPLETED", 2, 10))
    assert total(shop) == 13
    voiding.void_import(shop.stores.ledger, first, "test")
    assert total(shop) == 12


def test_an_order_is_kept_for_good_so_that_a_late_export_adds_nothing(new_shop):
    shop = new_shop(clock := Clock(AT))
    stream(shop, message("a", "ORDERED", 1, 2), message("b", "view"))
    clock.set("2026-11-01T10:00:00Z")
    shop.sql("UPDATE event_batch SET applied_at = '2020-01-01'")
    shop.serve("aggregator", "api").job("purge")
    shop.counts(0, remembered=1)
    import_(shop, message("row", "order", 1, 2))
    assert total(shop) == 2


def test_a_blocked_or_voided_sale_takes_its_refunds_whichever_comes_first(shop):
    blocks.block(shop.stores.ledger, "bot", "test")
    stream(shop, message("a", "order", 1, 20), message("b", "refund", 2), message("c", "order", 3, userId="bot"))
    assert total(shop) == 19
    stream(shop, message("d", "order", 2, userId="bot"), message("e", "refund", 3))
    assert total(shop) == 20
    voided = import_(shop, message("f", "order", 4, 5))
    stream(shop, message("g", "refund", 4, 2))
    voiding.void_import(shop.stores.ledger, voided, "test")
    stream(shop, message("h", "refund", 4, 2))
    assert total(shop) == 20


def test_a_topic_that_is_sent_again_after_its_ids_expired_waits_for_a_replay(shop):
    old = message("a", "view")
    stream(shop, old, message("b", "order", 1))
    event_expiry.purge_step(shop.stores.ledger, shop.clock() + 1)
    stream(shop, old, message("b", "order", 1), message("c", "order", 2), message("d", "view", at=shop.clock()))
    stream(shop, message("e", "view"), topic="another")
    ((reason, payload),) = letters(shop)
    assert "ids have expired" in reason and payload == old
    shop.counts(0, applied=5, duplicate=1, rejected=1, ignored=0)
    assert shop.serve("aggregator", "api").job("replay-dead-letters")["result"]["applied"] == 1
    assert total(shop, "views") == 4


def test_an_order_of_many_states_takes_linear_work_up_to_its_limit(shop, monkeypatch):
    def state(n):
        return Event(
            event_key(str(n)), str(n), ORDER, 10**15, 17_000_000, (("A", n, 0),), None, "1", state_at=n, route="s:"
        )

    ledger, import_id = shop.stores.ledger, imports.start(shop.stores.ledger, ["states.json"])
    monkeypatch.setattr(orders, "MAX_EVENTS", 16_000)
    for first in range(1, 16_000, 4000):
        recording.record(ledger, list(map(state, range(first, first + 4000))), import_id=import_id)
    stream(shop, beyond := message("a", "order", 1), message("b", "order", 2))
    assert letters(shop) == [("its order has over 16,000 events: '1'", beyond)] and total(shop) == 16_001
    assert shop.serve("aggregator", "api").job("replay-dead-letters")["result"]["rejected"] == 1
    assert len(letters(shop)) == 1
    assert shop.job("void", where={"orderId": "1"})["result"]["events"] == 16_000 and total(shop) == 1


def test_a_forgotten_users_earlier_events_are_renamed_when_they_are_read_again(shop):
    shop.serve("aggregator", "api")
    blocks.block(shop.stores.ledger, "bot", "test")
    stand_in, _ = (shop.job("forget", userId=user)["result"]["standIn"] for user in ("ann@example.com", "bot"))
    earlier = [message("ann@example.com-1", "view", userId="ann@example.com"), message("b", "view", userId="bot")]
    stream(shop, *earlier, message("c", "?", userId="ann@example.com"), other := message("d", "?", note="bot"))
    shop.counts(0, applied=1, ignored=1)
    ((blob,),) = shop.sql("SELECT events FROM event_batch")
    assert [(each.user, each.id) for each in event_packing.unpack(blob)] == [(stand_in, f"{stand_in}-1")]
    assert [payload for _, payload in letters(shop)] == [other]
    stream(shop, message("e", "view", at=shop.clock() + 5, userId="bot"))
    assert shop.job("void", where={"userId": "bot"})["result"]["events"] == 1


def test_a_person_counts_once_per_parent_and_again_when_parents_change(shop):
    shop.serve("aggregator", "api").api.call("PUT", "/admin/v1/formulas/people", {"visitor": 1})
    shop.catalogue(*({"productId": f"shoe-{n}", "parentId": "shoe"} for n in range(3)))
    shop.record([shop.act("view", f"{style}-{n}", user="ann") for style in ("shoe", "hat") for n in range(2)])
    shop.shows([("shoe", 1), ("hat-1", 1), ("hat-0", 1)], formula="people")
    shop.catalogue(
        {"productId": "shoe-0", "parentId": None}, *({"productId": f"hat-{n}", "parentId": "hat"} for n in range(2))
    )
    shop.shows([("shoe-0", 1), ("shoe", 1), ("hat", 1)], formula="people")


def test_a_forgotten_users_expired_event_leaves_no_dead_letter_when_it_is_sent_again(shop):
    ledger, old = shop.stores.ledger, message("a", "view", userId="ann")
    stream(shop, old)
    event_expiry.purge_step(ledger, shop.clock() + 1)
    shop.serve("aggregator", "api").job("forget", userId="ann")
    start = {("orders", 0): Offset("id", 1)}
    batch = Batch(shop.stores.stream_reader(), start)
    batch.add(("orders", 0), 1, old, int((shop.clock() + 60) * 10**6), shop.clock())
    batch.commit(ledger)
    shop.counts(0, applied=1, rejected=1)
    assert letters(shop) == []
