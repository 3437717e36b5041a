"""Each built-in source's traps."""

import json
from base64 import b64encode
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest

from rankdeck.rules.events import Rejected
from rankdeck.rules.parsing.currencies import Currencies
from rankdeck.rules.parsing.values import fitted_id
from rankdeck.rules.reading import EventReader
from rankdeck.sources.reader import detect_source
from tests.rankdeck.sources.samples import (
    AT,
    JARS,
    ONE_OF_EACH,
    ROW,
    TIME,
    change,
    cloud_event,
    ga4,
    money,
    read,
    shopify_line,
    shopify_order,
    shopify_refund,
    told,
    track,
    with_schema,
    woo_line,
    woo_order,
)

JAR = {"item_id": "JAR", "price": 9.5, "quantity": "2"}
GOOGLEBOT = {"context": {"userAgent": "Mozilla/5.0 (compatible; Googlebot/2.1)"}}
ORDER_1 = {"transaction_id": "o1"}
TIP = shopify_line(None, product_id=None, name="Tip")
UNLINKED = shopify_line("JAR", product_id=None)
REFUNDED_JAR = {"quantity": 1, "subtotal": 999.0, "subtotal_set": money("9.00"), "line_item": shopify_line("JAR", 2)}
CODE_AND_SALE = [{"amount": "1.50"}, {"amount": "999", "amount_set": money("2.00")}]
DISCOUNTED_JARS = shopify_line("JAR", 2, total_discount="2.00", discount_allocations=CODE_AND_SALE)

READINGS = {
    "segment": [
        (track("Product Viewed", product_id="JAR", sku="J-1"), ["view JAR"]),
        (track("viewed_product", id=5), ["view 5"]),
        (track("Product Added", sku="J-1", quantity=3), ["cart J-1"]),
        (track("Product Removed from Wishlist", productId="JAR"), ["unlike JAR"]),
        (ONE_OF_EACH["segment"], ["order JAR 3/27, LID 1/9"]),
        (track("Order Refunded", order_id="o1", total=10, products=JARS[1:]), ["refund LID -1/10"]),
        (track("Order Refunded", order_id="o1"), ["cancel"]),
        (track("Order Refunded", order_id="o1", total=5), ["refund of 5"]),
        (track("Order Refunded", order_id="o1", shipping=5, products=[]), []),
        (track("Order Cancelled", order_id="o1", products=JARS), ["cancel"]),
        (track("Checkout Started", products=JARS), []),
        (track("Product List Viewed", products=JARS), []),
        (track("Product Viewed", sku="JAR") | GOOGLEBOT, []),
        (track("Order Completed", products=JARS[1:]) | GOOGLEBOT, ["order LID 1/10"]),
        ({"type": "page", "messageId": "m", "name": "Product Viewed"}, []),
    ],
    "ga4": [
        (ga4("view_item", JAR, {"item_id": "LID"}), ["view JAR, LID"]),
        (ga4("view_item_list", JAR), []),
        (ga4("purchase", JAR | {"discount": 2, "item_revenue": 19}, ecommerce=ORDER_1), ["order JAR 2/19"]),
        (ga4("purchase", JAR | {"price": None, "item_revenue": 18}), ["order JAR 2/18"]),
        (ga4("refund", JAR, ecommerce=ORDER_1), ["refund JAR -2/19"]),
        (ga4("refund", ecommerce=ORDER_1), ["cancel"]),
        (ga4("refund", {"item_id": "(not set)", "item_name": "(not set)"}, ecommerce=ORDER_1), ["cancel"]),
        (ga4("refund", ecommerce=ORDER_1 | {"refund_value": 5}), ["refund of 5"]),
    ],
    "cloudevents": [
        (cloud_event("view", {"sku": "JAR", "type": "order", "eventId": "x"}), ["view JAR"]),
        (cloud_event("view", json.dumps({"sku": "JAR"})), ["view JAR"]),
        (cloud_event("view", None, data_base64=b64encode(b'{"sku": "JAR"}').decode()), ["view JAR"]),
    ],
    "debezium": [
        (change("c", after=ROW), ["order JAR 2/18.5"]),
        (change("u", ROW, ROW | {"quantity": 3}), ["order JAR 3/27.75"]),
        (change("u", ROW, ROW | {"quantity": 0}), ["cancel JAR"]),
        (change("d", ROW), ["cancel JAR"]),
        (change("u", ROW, ROW | {"order_id": 10}), ["cancel JAR", "order JAR 2/18.5"]),
        (ONE_OF_EACH["debezium"], ["order JAR 2/20"]),
        (change("r", after=ROW | {"unit_price": {"scale": 1, "value": "Cw=="}}), ["order JAR 2/2.2"]),
        (change("t"), []),
        (None, []),
        ({"schema": None, "payload": None}, []),
        ({"ts_ms": 1}, []),
        ({"status": "BEGIN", "id": "7"}, []),
    ],
    "shopify": [
        (shopify_order(DISCOUNTED_JARS, TIP), ["order JAR 2/16.5"]),
        (shopify_order(shopify_line(" ")), ["order Jar - Blue 1/10"]),
        (shopify_order(shopify_line("", name="n" * 80)), [f"order {fitted_id('n' * 80)} 1/10"]),
        (shopify_order(shopify_line("JAR"), financial_status="pending"), ["order JAR 1/10"]),
        (shopify_order(shopify_line("JAR"), financial_status="partially_refunded"), ["order JAR 1/10"]),
        (shopify_order(shopify_line("JAR"), financial_status="voided"), ["cancel JAR"]),
        (shopify_order(shopify_line("JAR", 3, "1.14", discount_allocations=[{"amount": "3.43"}])), ["order JAR"]),
        (shopify_order(UNLINKED), ["order JAR 1/10"]),
        (shopify_refund(REFUNDED_JAR | {"line_item": UNLINKED}), ["refund JAR -1/9"]),
        (shopify_order(shopify_line("JAR"), cancelled_at=TIME), ["cancel"]),
        (shopify_order(shopify_line("JAR"), test=True), []),
        (shopify_order(TIP), []),
        ({"id": 70}, ["cancel"]),
        ({"id": 1, "order_id": 70, "admin_graphql_api_id": "gid://shopify/Fulfillment/1", "line_items": [TIP]}, []),
        (shopify_refund(REFUNDED_JAR), ["refund JAR -1/9"]),
        (shopify_refund(REFUNDED_JAR, transactions=[{"test": True}]), []),
        (shopify_refund(REFUNDED_JAR | {"line_item": TIP}), []),
        (shopify_refund(order_adjustments=[{"kind": "shipping_refund"}]), []),
    ],
    "woocommerce": [
        (woo_order("on-hold", woo_line(subtotal="20.00")), ["order JAR 2/18"]),
        (ONE_OF_EACH["woocommerce"], ["order JAR 2/21.6"]),
        (woo_order("shipped", woo_line(""), woo_line(None, variation_id=6)), ["order 5 2/18, 6 2/18"]),
        (woo_order("completed", woo_line(), woo_line("", product_id=0), woo_line(quantity=0)), ["order JAR 2/18"]),
        *[(woo_order(each), ["cancel JAR"]) for each in ("pending", "failed", "refunded", "trash", "checkout-draft")],
        ({"id": 60}, ["cancel"]),
    ],
}  # fmt: skip

REJECTIONS = {
    "segment": [
        ({"eventType": "view", "productId": 1}, "not one that the source segment reads"),
        (track("Order Completed", order_id="o1", total=5), "productId is missing.*source show segment"),
        (track("Order Completed", order_id="o1", discount=4000, products=JARS), "discount is more"),
        (track("Order Refunded"), "orderId is missing"),
        (track("Order Refunded", total=5), "orderId is missing"),
        (None, "empty"),
        ({"type": "delete", "userId": "ann"}, "forget"),
    ],
    "ga4": [
        (ga4("view_item", {"item_id": "(not set)", "item_name": "Jar"}), "productId is missing"),
        (ga4("refund"), "orderId is missing"),
    ],
    "cloudevents": [
        (cloud_event("com.shop.sold", {}), "RANKDECK_EVENT_TYPES"),
        (cloud_event("order", {"sku": "JAR", "qty": "two"}), "quantity must be a number"),
        ({"eventType": "view", "productId": 1}, "not one that"),
    ],
    "debezium": [
        (change("c", after=ROW | {"unit_price": "A50="}), "decimal.handling.mode=string"),
        (change("d", dict.fromkeys(ROW) | {"id": 4}), "REPLICA IDENTITY FULL"),
        (change("d", dict.fromkeys(ROW, 0) | {"id": 4}), "REPLICA IDENTITY FULL"),
        (change("c", after=ROW | {"created_at": None}), "no created_at"),
        (ROW | {"status": "paid"}, "not one that"),
    ],
    "shopify": [
        ({"id": 1, "token": "checkout", "line_items": [shopify_line("JAR")]}, "not one that"),
        (shopify_refund({"quantity": 1, "line_item_id": 1}), "productId is missing"),
    ],
    "woocommerce": [
        (woo_order("active", billing_period="month"), "not one that"),
        ({"code": "woocommerce_rest_cannot_view", "data": {"status": 401}}, "webhook's user lacks the rights"),
    ],
}


def cases(table):
    return pytest.mark.parametrize(
        "source, message, expected", [(name, *case) for name in table for case in table[name]]
    )


def one(source, message, headers=None, **options):
    (event,) = read(source, message, headers, **options)
    return event


@cases(READINGS)
def test_what_a_message_counts_as(source, message, expected):
    assert told(read(source, message)) == expected


@cases(REJECTIONS)
def test_an_ambiguous_message_is_rejected_with_its_cause(source, message, expected):
    with pytest.raises(Rejected, match=expected):
        read(source, message)


@pytest.mark.parametrize("source", ONE_OF_EACH)
def test_each_sample_fits_its_own_source_and_has_its_time(source):
    assert detect_source([(ONE_OF_EACH[source], None)], EventReader(ZoneInfo("UTC"))) == source
    assert {event.at for event in read(source, ONE_OF_EACH[source])} == {AT * 10**6}


def test_the_usual_shapes_fit_no_source():
    message = {"id": 1, "type": "page", "status": "paid", "productId": 1, "source": "app"}
    assert detect_source([(message, None)], EventReader(ZoneInfo("UTC"))) is None


def test_stored_ids_never_change():
    """Or, where one does, test_orders.py shows that what was stored under the old one still counts once."""
    assert [read(source, message)[-1].id for source, message in ONE_OF_EACH.items()] == [
        "segment:o1:36a0a3ff76f4505be81fa4b5",
        "ga4:purchase:o1:02924b58b07d1af2f84b77e8",
        "ce:/till:1",
        "debezium:lines:4:0d90442955f6fd9fe1ae41a8",
        "shopify:70:1776074400000102",
        "woocommerce:60:1776074700000001:8cbfa864426ed7331c1636b3",
    ]


def test_a_segment_order_counts_once_under_any_message_id():
    first, again, other = (
        one("segment", track("Order Completed", message_id, order_id=order, products=JARS))
        for message_id, order in (("m1", "o1"), ("m2", "o1"), ("m3", "o2"))
    )
    assert first.key == again.key != other.key and first.user == "a7"


def test_the_shop_can_rename_or_ignore_a_source_s_types():
    types = {"Product Clicked": "view", "purchase": "ignore", "order": "ignore"}
    assert told(read("segment", track("Product Clicked", sku="JAR"), types=types)) == ["view JAR"]
    assert read("ga4", ONE_OF_EACH["ga4"], types=types) == []
    assert read("shopify", ONE_OF_EACH["shopify"], types=types)


def test_ga4_tells_events_apart_without_ids():
    later = {"event_timestamp": AT * 10**6 + 1}
    bought = ga4("purchase", JAR, ecommerce=ORDER_1)
    assert one("ga4", bought).key == one("ga4", bought | later).key
    for message in (ga4("purchase", JAR), ga4("add_to_cart", JAR)):
        others = [message, message | later, message | {"batch_event_index": 2}, message | {"user_pseudo_id": "3.4"}]
        assert len({one("ga4", each).key for each in others}) == 4
        assert one("ga4", message).key == one("ga4", message | {"event_timestamp": AT * 10**6}).key
    assert one("ga4", ga4("purchase", JAR, user_id="(not set)")).user == "1.2"
    assert told(read("ga4", bought, currencies=Currencies("EUR", {"SEK": Decimal("0.1")}))) == ["order JAR 2/1.9"]


def test_a_cloud_event_is_its_source_and_id_in_either_mode():
    data, types = {"productId": "JAR"}, {"com.shop.seen": "view"}
    structured = one("cloudevents", cloud_event("com.shop.seen", data), types=types)
    for prefix in ("ce_", "Ce-"):
        headers = {prefix + name: value for name, value in cloud_event("com.shop.seen", "").items()}
        assert one("cloudevents", data, headers, types=types) == structured
    pairs = [("a:b", "c"), ("a", "b:c"), ("s" * 200, "1"), ("s" * 200, "2")]
    assert len({one("cloudevents", cloud_event("view", data, source=source, id=n)).key for source, n in pairs}) == 4


REPEATS = [(200, AT * 1000), (200, AT * 1000 + 9), (300, AT * 1000)]


def test_debezium_s_repeats_have_the_same_ids_and_other_changes_do_not():
    more = ROW | {"quantity": 3}
    updates = [one("debezium", change("u", ROW, more, position) | {"ts_ms": sent}) for position, sent in REPEATS]
    assert updates[0].key == updates[1].key != updates[2].key


@pytest.mark.parametrize(
    "written, time_type, hours_earlier",
    [
        (AT * 1000, None, 9),
        (TIME, None, 0),
        (AT * 10**9, "io.debezium.time.NanoTimestamp", 9),
        (TIME, "io.debezium.time.IsoTimestamp", 9),
        (TIME, "io.debezium.time.ZonedTimestamp", 0),
        (AT // 86400, "io.debezium.time.Date", 19),
        (AT * 1000, "", 0),
    ],
)
def test_a_datetime_is_on_the_shop_s_wall_clock(written, time_type, hours_earlier):
    message = change("c", after=ROW | {"created_at": written, "unit_price": 1})
    message = message if time_type is None else with_schema(message, time_type)
    assert one("debezium", message, zone="Asia/Seoul").at == (AT - hours_earlier * 3600) * 10**6


def test_a_shopify_edit_is_a_newer_state():
    jar = shopify_line("JAR")
    placed, paid, added, raised = (
        one("shopify", order)
        for order in (
            shopify_order(jar, financial_status="pending"),
            shopify_order(jar),
            shopify_order(jar, shopify_line("LID")),
            shopify_order(shopify_line("JAR", 2), shopify_line("LID")),
        )
    )
    assert placed.state_at < paid.state_at < added.state_at < raised.state_at and (paid.order, paid.user) == ("70", "3")


def test_a_migrated_shopify_order_and_its_refund_have_their_own_times():
    migrated = {"created_at": "2026-04-14T09:00:00Z", "processed_at": TIME}
    messages = shopify_order(shopify_line("JAR"), **migrated), shopify_refund(REFUNDED_JAR, **migrated)
    assert [one("shopify", message).at for message in messages] == [AT * 10**6] * 2


def test_shopify_s_test_deliveries_are_ignored():
    for message in (ONE_OF_EACH["shopify"], shopify_refund(REFUNDED_JAR), {"id": 70}):
        assert read("shopify", message, {"X-Shopify-Test": "true"}) == []
        assert read("shopify", message, {"X-Shopify-Test": "false"})


def test_a_cloud_event_s_headers_are_percent_encoded_only_in_http():
    def by_headers(prefix, source):
        attributes = {"id": "1", "source": source, "type": "view"}
        return one("cloudevents", {"sku": "JAR"}, {prefix + name: value for name, value in attributes.items()}).id

    structured = one("cloudevents", cloud_event("view", {"sku": "JAR"}, source="/caf é%41")).id
    assert by_headers("Ce-", "/caf%20%C3%A9%2541") == by_headers("ce_", "/caf é%41") == structured


def test_other_resources_webhooks_are_ignored():
    assert read("shopify", {"id": 70}, {"X-Shopify-Topic": "products/delete"}) == []
    assert read("shopify", {"id": 1, "line_items": [shopify_line("JAR")]}, {"x-shopify-topic": "carts/update"}) == []
    assert read("woocommerce", {"id": 60}, {"X-WC-Webhook-Topic": "customer.deleted"}) == []


def test_woocommerce_s_states_are_ordered_even_within_a_second():
    orders = [woo_order(status) for status in ("pending", "processing", "cancelled")]
    orders += [woo_order("processing", modified="10:05:01"), {"id": 60}]
    events = [one("woocommerce", order, zone="Asia/Seoul") for order in orders]
    assert [event.state_at for event in events] == sorted({event.state_at for event in events})
    assert (events[1].at, events[1].user) == (AT * 10**6, None)
