"""What the messages of one order come to, in any order of arrival, and beside what the last release stored."""

from collections import Counter
from decimal import Decimal
from itertools import permutations

import pytest
from msgspec.structs import replace

from rankdeck.rules.counting.orders import Arrival, counted_lines, settled
from rankdeck.rules.events import event_key
from rankdeck.rules.vocabulary import CANCEL, REFUND
from tests.rankdeck.sources.samples import (
    AT,
    NOW,
    ROW,
    TIME,
    change,
    ga4,
    money,
    read,
    shopify_line,
    shopify_order,
    shopify_refund,
    track,
    woo_line,
    woo_order,
)


def sold(events):
    """As the ledger counts them, such as `JAR 2/18`."""
    orders = {}
    for event in {event.key: event for event in reversed(events)}.values():
        orders.setdefault(event.order, []).insert(0, Arrival(event))
    counted = [arrival.event for arrival in orders.pop(None, [])]
    counted += [event for arrivals in orders.values() for event in settled(arrivals)]
    units, amounts = Counter(), Counter()
    for event in (event for event in counted if event.kind != CANCEL):
        for product, quantity, amount in counted_lines(event):
            units[product] += quantity
            amounts[product] += amount if quantity > 0 else -amount
        for product, quantity, amount in event.deductions or ():
            units[product] += quantity
            amounts[product] -= amount
    products = sorted(product for product in units if units[product] or amounts[product])
    return ", ".join(f"{each} {units[each]}/{(Decimal(amounts[each]) / 10**4).normalize():f}" for each in products)


def events_of(source, messages, **options):
    """A message may be a tuple with its headers, and the seconds by which it was received late."""
    records = [message if type(message) is tuple else (message, None, 0) for message in messages]
    return [e for value, headers, late in records for e in read(source, value, headers, received=NOW + late, **options)]


def updated(minute, *lines, **more):
    return shopify_order(*lines or [JARS], updated_at=f"{TIME[:14]}{minute:02}:00Z", **{"total_price": "25.00"} | more)


def repaid(amount, **more):
    return [{"kind": "refund", "status": "success", "amount": amount, "currency": "EUR"} | more]


def row(op, position, before=None, after=None, base=ROW, **more):
    rows = [None if each is None else base | each for each in (before, after)]
    return change(op, *rows, position) | {"ts_ms": AT * 1000 + position // 100} | more


JARS = shopify_line("JAR", 2)
ONE_BACK = {"quantity": 1, "subtotal": 10, "line_item": JARS}
IN_KRONOR = {"shop_money": {"amount": "-5.00", "currency_code": "EUR"}, "presentment_money": {"amount": "-50.00"}}
WOO = woo_order("processing", total="24.00", refunds=[])
WOO_DELETED = {"id": 60}, {"X-WC-Webhook-Topic": "order.deleted"}, 1
WOO_RESTORED = WOO, {"X-WC-Webhook-Topic": "order.restored"}, 2
JAR = {"product_id": "JAR", "price": 10, "quantity": 2}
BOUGHT = track("Order Completed", order_id="o1", total=25, products=[JAR])
PURCHASE = ga4("purchase", {"item_id": "JAR", "price": 10}, ecommerce={"transaction_id": "t", "purchase_revenue": 10})
LOOSE = ROW | {"order_id": None}
MORE, MOST = {"quantity": 3}, {"quantity": 4}

STORIES = {
    "woocommerce: restored, then cancelled": (
        [WOO, WOO_DELETED, WOO_RESTORED, woo_order("cancelled", modified="10:09:00")],
        "",
    ),
    "segment: a sum of an order that came in two parts": (
        [
            *(
                track("Order Completed", sku, order_id="o1", total=20, products=[JAR | {"product_id": sku}])
                for sku in "AB"
            ),
            track("Order Refunded", "m3", order_id="o1", total=10),
        ],
        "A 2/15, B 2/15",
    ),
    "ga4: one of two users with one id is refunded": (
        [
            PURCHASE,
            PURCHASE | {"user_pseudo_id": "3.4", "items": [{"item_id": "LID", "price": 10}]},
            ga4("refund", ecommerce={"transaction_id": "t"}),
        ],
        "LID 1/10",
    ),
    "shopify: expired, then paid": ([updated(0, financial_status="expired"), updated(9)], "JAR 2/20"),
    "shopify: pending, then expired": ([updated(0, financial_status=s) for s in ("pending", "expired")], ""),
    "shopify: cancelled for good": ([updated(0, cancelled_at=TIME), updated(9)], ""),
    "shopify: deleted for good": ([{"id": 70}, updated(9)], ""),
    "shopify: a price is edited": ([updated(0), updated(1, shopify_line("JAR", 2, "8.00"))], "JAR 2/16"),
    "shopify: a sum": ([updated(0), shopify_refund(transactions=repaid("5.00"))], "JAR 2/16"),
    "shopify: a sum that failed": (
        [updated(0), shopify_refund(transactions=repaid("5", status="failure"))],
        "JAR 2/20",
    ),
    "shopify: a sum in the customer's currency": (
        [
            updated(0),
            shopify_refund(transactions=repaid("50", currency="SEK"), order_adjustments=[{"amount_set": IN_KRONOR}]),
        ],
        "JAR 2/16",
    ),
    "shopify: a sum known only from the order": (
        [updated(0), updated(1, total_price_set=money("25.00"), refunds=[{"transactions": repaid("199.80")}])],
        "JAR 2/16",
    ),
    "shopify: a line and a sum, both also in the order": (
        [
            shopify_refund(ONE_BACK, transactions=repaid("12.00")),
            shopify_refund(id=81, transactions=repaid("5.00")),
            updated(1, refunds=[{"transactions": repaid("12.00")}, {"transactions": repaid("5.00")}]),
        ],
        "JAR 1/6",
    ),
    "woocommerce: a sum within the second": ([WOO, WOO | {"refunds": [{"total": "-6.00"}]}], "JAR 2/13.5"),
    "woocommerce: a refund is deleted": (
        [WOO | {"refunds": [{"total": "-6.00"}]}, woo_order("completed", modified="10:06:00", refunds=[])],
        "JAR 2/18",
    ),
    "woocommerce: a sub-order": ([WOO | {"parent_id": 0}, WOO | {"id": 61, "parent_id": 60}], "JAR 2/18"),
    "woocommerce: trashed": ([WOO, WOO_DELETED], ""),
    "woocommerce: trashed and restored": ([WOO, WOO_DELETED, WOO_RESTORED], "JAR 2/18"),
    "woocommerce: emptied": ([WOO, woo_order("processing", woo_line("", product_id=0), modified="10:06:00")], ""),
    "segment: a sum": ([BOUGHT, track("Order Refunded", "m2", order_id="o1", total=5)], "JAR 2/16"),
    "segment: a discounted order is refunded": (
        [
            track("Order Completed", order_id="o1", discount=5, products=[JAR]),
            track("Order Refunded", "m2", order_id="o1", products=[JAR]),
        ],
        "",
    ),
    "ga4: a sum": ([PURCHASE, ga4("refund", ecommerce={"transaction_id": "t", "refund_value": 4})], "JAR 1/6"),
    "ga4: two users": (
        [PURCHASE, PURCHASE | {"event_timestamp": AT * 10**6 + 5}, PURCHASE | {"user_pseudo_id": "3"}],
        "JAR 2/20",
    ),
    **{
        f"debezium: {story}, {name}": ([row(*each, base=base) for each in changes], expected)
        for name, base in (("with an order", ROW), ("without one", LOOSE))
        for story, changes, expected in [
            ("an update in place of the read", [("u", 500, {}, MORE)], "JAR 3/27.75"),
            (
                "an update beside it",
                [("u", 500, {}, MORE), ("r", 600, None, MORE), ("u", 601, MORE, MOST)],
                "JAR 4/37",
            ),
            ("an update without its old row", [("c", 400, None, {}), ("u", 500, None, MORE)], "JAR 3/27.75"),
            ("none left", [("c", 400, None, {}), ("u", 500, {}, {"quantity": "0.000"})], ""),
            ("deleted", [("r", 400, None, {}), ("d", 401, {}), ("c", 402, None, {"id": 5})], "JAR 2/18.5"),
            ("inserted again", [("c", 400, None, {}), ("d", 500, {}), ("c", 600, None, {})], "JAR 2/18.5"),
            ("another product", [("c", 400, None, {}), ("u", 500, {}, {"product_id": "LID"})], "LID 2/18.5"),
            ("another order", [("c", 400, None, {}), ("u", 500, {}, {"order_id": 10})], "JAR 2/18.5"),
            ("another time", [("c", 400, None, {}), ("u", 500, {}, {"created_at": AT * 1000 - 10**10})], "JAR 2/18.5"),
        ]
    },
}


@pytest.mark.parametrize("story", STORIES)
def test_the_order_of_arrival_changes_nothing(story):
    messages, expected = STORIES[story]
    for arriving in permutations(messages):
        assert sold(events_of(story.partition(":")[0], arriving * 2)) == expected


def test_a_draft_without_lines_leaves_an_older_order_of_its_number():
    (draft,) = read("woocommerce", woo_order("checkout-draft") | {"line_items": []})
    older = replace(read("segment", BOUGHT)[0], order=draft.order, at=draft.at - 300 * 86400 * 10**6)
    assert sold([older, draft]) == "JAR 2/20"


def as_stored(source, message, event_id, version=None, **changes):
    """As release e7109fe read it, which gave no routes."""
    unknown = dict.fromkeys(["route", "total", "refunded", "part", "stable_ids"])
    return replace(
        read(source, message)[-1], key=event_key(event_id), id=event_id, state_at=version, **unknown | changes
    )


INSERTED, LOOSE_INSERTED = row("c", 400, None, {}), row("c", 400, None, {}, LOOSE)
ROW_ID, UPDATE_ID = "debezium:lines:4:10f574d3b41b4bd29dfcb550", "debezium:lines:4:2b57e0c3ae86fb5f1be2d95b"
MIGRATED = {"processed_at": "2025-01-01T00:00:00Z"}
LOOSE_UPDATE = row("u", 500, {}, MORE, LOOSE)
STORED = {
    "shopify": (
        [as_stored("shopify", updated(0), "shopify:70:2", 2)],
        [
            (updated(0, **MIGRATED), "JAR 2/20"),
            (updated(1, shopify_line("JAR", 3), **MIGRATED), "JAR 3/30"),
            (updated(2, cancelled_at=TIME, **MIGRATED), ""),
        ],
    ),
    "woocommerce": (
        [as_stored("woocommerce", WOO, "woocommerce:60:1776074700000001:8cbfa864426ed7331c1636b3", 1776074700000001)],
        [(WOO, "JAR 2/18"), (WOO | {"refunds": [{"total": "-6.00"}]}, "JAR 2/13.5"), (WOO_DELETED, "")],
    ),
    "segment": (
        [as_stored("segment", BOUGHT, "segment:o1:27149dc15539eba90db535bc")],
        [(BOUGHT, "JAR 2/20"), (track("Order Cancelled", "m2", order_id="o1"), "")],
    ),
    "ga4": (
        [as_stored("ga4", PURCHASE, "ga4:purchase:t")],
        [(PURCHASE, "JAR 1/10"), (ga4("refund", ecommerce={"transaction_id": "t"}), "")],
    ),
    "debezium": (
        [as_stored("debezium", INSERTED, ROW_ID)],
        [(INSERTED, "JAR 2/18.5"), (row("u", 500, {}, MORE), "JAR 3/27.75"), (row("d", 600, MORE), "")],
    ),
    "debezium: without an order": (
        [
            as_stored("debezium", LOOSE_INSERTED, ROW_ID, order=None),
            as_stored(
                "debezium", INSERTED, f"{UPDATE_ID}:before", order=None, kind=REFUND, lines=(("JAR", -2, 185_000),)
            ),
            as_stored("debezium", LOOSE_UPDATE, UPDATE_ID, order=None),
        ],
        [
            (LOOSE_INSERTED, "JAR 3/27.75"),
            (LOOSE_UPDATE, "JAR 3/27.75"),
            (row("r", 550, None, MORE, LOOSE), "JAR 3/27.75"),
            (row("u", 600, MORE, MOST, LOOSE), "JAR 4/37"),
            (row("d", 700, MOST, None, LOOSE), ""),
        ],
    ),
}


@pytest.mark.parametrize("case", STORED)
def test_an_order_that_the_last_release_counted_still_counts_once(case):
    events, steps = STORED[case]
    for message, expected in steps:
        events = events + events_of(case.partition(":")[0], [message], upgraded_at=NOW * 10**6)
        assert sold(events) == expected
