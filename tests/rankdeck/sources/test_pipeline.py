"""Sources through Kafka, HTTP, a replay and the commands."""

import json
from base64 import b64encode
from datetime import UTC
from decimal import Decimal

import httpx
import pytest

from loadtest.installation import eventually
from rankdeck.doctor.messages import latest
from rankdeck.ledger.ingest import event_packing
from rankdeck.ledger.ops import shop as ledger_shop
from rankdeck.rules.reading import EventReader
from rankdeck.sources.topics import TopicReaders
from tests.rankdeck.sources.samples import JARS, ONE_OF_EACH, change, cloud_event, ga4, track

CE_HEADERS = {"ce_specversion": "1.0", "ce_id": "1", "ce_source": "/shop", "ce_type": "view"}


def encoded(*messages):
    return [json.dumps(message).encode() for message in messages]


def url_of(shop):
    return f"{shop.settings.client_url}/api/v1/events"


def token_of(shop):
    return {"Authorization": f"Bearer {shop.settings.effective_operator_token()}"}


def post(shop, source, body, headers=()):
    headers = token_of(shop) | dict(headers)
    return httpx.post(url_of(shop), params={"source": source}, json=body, headers=headers, timeout=30)


def test_a_replay_has_the_letter_s_headers_and_its_topic_s_new_source(shop):
    shop.serve("worker")
    headers = CE_HEADERS | {"Authorization": "Bearer hunter2", "binary": b"\xff"}
    shop.stores.kafka.send(shop.topic, encoded({"sku": "JAR"}), headers)
    shop.stores.kafka.send(shop.topic, encoded({"sku": "LID"}), {"eventType": '"view"'})
    shop.counts(applied=1, rejected=1)
    assert json.loads(shop.sql("SELECT headers FROM dead_letter")[0][0]) == CE_HEADERS
    shop.halt()
    shop.configure(sources=f"{shop.topic}=cloudevents")
    shop.serve("aggregator", "api").submit("replay-dead-letters")
    shop.counts(applied=2, rejected=0)


def test_a_request_names_its_source_but_never_a_path(shop, tmp_path):
    (path := tmp_path / "till.toml").write_text('[[event]]\nkind = "view"\neventId = "n"\nproductId = "thing"')
    shop.configure(sources=f"{shop.topic}={path}")
    shop.serve()
    looks_plain = {"eventId": "e", "eventType": "cart", "productId": "JAR", "occurredAt": shop.now.isoformat()}
    binary = {name.replace("_", "-"): value for name, value in CE_HEADERS.items()}
    assert shop.api.call("POST", "/api/v1/events", looks_plain | {"productId": "CUP"})
    for _ in range(2):
        assert post(shop, "cloudevents", looks_plain, binary).status_code == 202
    assert post(shop, "till", [{"n": 1, "thing": "LID"}, {"n": 2, "thing": "LID"}]).status_code == 202
    assert post(shop, "till", {"thing": "LID"}).status_code == 202
    response = post(shop, str(path), {"n": 3, "thing": "LID"})
    assert response.status_code == 400 and "source must be one of" in response.text
    shop.counts(applied=4, duplicate=1, rejected=1)
    assert "eventId is missing" in shop.sql("SELECT reason FROM dead_letter")[0][0]
    shop.api.call("PUT", "/admin/v1/formulas/views", {"view": 1})
    shop.shows([("LID", 2), ("JAR", 1)], formula="views")


def test_a_platform_s_request_is_accepted_whatever_is_in_it_and_leaves_no_details(shop):
    ledger_shop.update(shop.stores.ledger, {"currency": "EUR"}, "test")
    shop.serve()
    details = {"timestamp": shop.now.isoformat(), "traits": {"email": "ann@mail.example"}}
    views = [track("Product Viewed", f"m{n}", sku="JAR") | details for n in range(3996)]
    crawled = views[0] | {"messageId": "c", "context": {"userAgent": "Googlebot/2.1"}}
    unrated = track("Order Completed", order_id="o1", currency="SEK", products=JARS) | details
    bad = [track("Product Viewed") | details, "ann@mail.example", track("Product Viewed", sku="J" * 2**20)]
    assert post(shop, "segment", {"batch": [*views, crawled, *bad, unrated]}).status_code == 400
    assert post(shop, "segment", {"batch": [*bad, *views, crawled]}).json()["data"] == {"accepted": 4000}
    shop.counts(applied=3996, ignored=1, rejected=3)
    post(shop, "segment", unrated)
    shop.counts(rejected=4)
    kept = [
        message.value()
        for message in latest(shop.stores, shop.stores.kafka.extents([shop.settings.http_topic]), 20_000)
    ]
    assert len(kept) == 4001 and "mail.example" not in repr([kept, shop.sql("SELECT * FROM dead_letter")])
    ledger_shop.update(shop.stores.ledger, {"rates": {"SEK": Decimal("0.1")}}, "test")
    shop.counts(applied=3997, rejected=3)

    ping = httpx.post(url_of(shop), params={"source": "woocommerce"}, data={"webhook_id": 7}, headers=token_of(shop))
    assert ping.status_code == 200


def test_segment_s_delete_call_forgets_its_user(shop):
    shop.serve()
    view = track("Product Viewed", sku="JAR") | {"userId": "annika", "timestamp": shop.now.isoformat()}
    post(shop, "segment", view)
    shop.counts(applied=1)
    assert post(shop, "segment", {"type": "delete", "userId": "annika"}).status_code == 202

    def is_forgotten():
        ((event,),) = [event_packing.unpack(blob) for (blob,) in shop.sql("SELECT events FROM event_batch")]
        assert event.user.startswith("forgotten-")

    eventually(is_forgotten)
    shop.counts(ignored=1, rejected=0)


def test_the_doctor_suggests_a_source_and_try_shows_its_effect(shop):
    order = track("Order Completed", order_id="o1", products=JARS) | {"timestamp": shop.now.isoformat()}
    shop.send(encoded(order, order, track("Signed Up"), order | {"properties": {}}))
    assert f"Add {shop.topic}=segment to RANKDECK_SOURCES" in " ".join(shop.run("doctor").stdout.split())
    output = shop.run("source", "try", "segment", "--topic", shop.topic).stdout
    assert "order JAR × 3 = 30, LID × 1 = 10;" in output and "1 counted, 1 duplicate, 1 ignored, 1 rejected" in output
    shop.counts(applied=0)


def test_a_shown_source_can_be_tried_on_a_saved_message(shop):
    (shop.folder / "mine.toml").write_text(shop.run("source", "show", "woocommerce").stdout)
    (shop.folder / "order.json").write_text(json.dumps(ONE_OF_EACH["woocommerce"], indent=2), "utf-8-sig")
    assert "order JAR × 2 = 21.6;" in shop.run("source", "try", "mine.toml", "order.json").stdout


def test_a_user_who_came_through_a_source_is_forgotten_in_ids_and_dead_letters(shop, tmp_path):
    (path := tmp_path / "till.toml").write_text(
        '[[event]]\nkind = "view"\neventId = "key(card.holder, n)"\nuserId = "card.holder"\nproductId = "thing"'
    )
    shop.configure(sources=f"{shop.topic}={path}")
    shop.serve()
    seen = {"card": {"holder": "annika"}, "n": 1, "thing": "JAR"}
    shop.send(encoded(seen, seen, seen | {"thing": None}, {"card": {"holder": "bo"}}))
    shop.counts(applied=1, duplicate=1, rejected=2)
    assert shop.job("forget", userId="annika")["result"]["deadLetters"] == 1
    stored = [shop.sql(f"SELECT * FROM {table}") for (table,) in shop.sql("SHOW TABLES")]
    kept = [event_packing.unpack(blob) for (blob,) in shop.sql("SELECT events FROM event_batch")]
    assert "annika" not in repr([stored, kept])
    shop.send(encoded(seen))
    shop.counts(applied=1, duplicate=2)


@pytest.mark.parametrize("source", ["segment", "ga4", "cloudevents", "debezium", "shopify", "woocommerce"])
def test_a_rejected_message_in_a_source_s_shape_is_known_for_its_user_s(source):
    message = {
        "segment": track("Order Completed") | {"userId": 77},
        "ga4": ga4("purchase", user_id="77"),
        "cloudevents": cloud_event("view", None, data_base64=b64encode(b'{"user_id": 77}').decode()),
        "debezium": change("d", before={"member_id": 77}),
        "shopify": {"customer": {"consent": {"state": "none"}, "id": 77}, "id": 78},
        "woocommerce": {"id": 78, "customer_id": 77},
    }[source]
    readers = TopicReaders(EventReader(UTC), {"topic": source})
    assert [readers.is_from(user, "topic", *encoded(message), None) for user in ("77", "78")] == [True, False]
