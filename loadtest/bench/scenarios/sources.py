"""How fast each named source drains, beside the same events in the usual shapes."""

import json
import statistics
from collections.abc import Callable
from datetime import UTC
from typing import Any

from loadtest.bench.harness import drain
from loadtest.bench.harness.timing import avoid_hour_change
from loadtest.installation import Installation
from loadtest.recount import Act
from loadtest.shop_setup import NewShop
from loadtest.workload import BENCHMARK_MIX, Workload

PRODUCTS = 100_000
EVENTS = 100_000
ORDERS = 40_000
ROUNDS = 3
RUN_SECONDS = 60
Message = dict[str, Any]


def usual(act: Act) -> Message:
    message = json.loads(act.message())
    return message | {"orderId": act.id} if act.kind == "order" else message


def _line(act: Act) -> Message:
    return {"product_id": act.product, "name": "Speckled mug", "price": act.cents / 100, "quantity": act.quantity}


def segment(act: Act) -> Message:
    names = {"view": "Product Viewed", "like": "Product Added to Wishlist", "order": "Order Completed"}
    sale = {"order_id": act.id, "currency": "KRW", "discount": 0, "products": [_line(act)]}
    return {
        **{"type": "track", "event": names[act.kind], "messageId": act.id, "userId": act.user, "anonymousId": act.id},
        "timestamp": act.at.isoformat(),
        "context": {"library": {"name": "analytics.js", "version": "next"}, "page": {"path": "/"}, "locale": "ko-KR"},
        "properties": sale if act.kind == "order" else _line(act),
    }


def ga4(act: Act) -> Message:
    names = {"view": "view_item", "like": "add_to_wishlist", "order": "purchase"}
    parameters = {"currency": "KRW", "page_location": "/", "ga_session_id": "7"}
    return {
        **{"event_name": names[act.kind], "event_timestamp": str(int(act.at.timestamp()) * 10**6)},
        **{"user_id": act.user, "user_pseudo_id": act.id},
        "event_params": [{"key": key, "value": {"string_value": value}} for key, value in parameters.items()],
        "ecommerce": {"transaction_id": act.id if act.kind == "order" else None},
        "items": [{"item_id": act.product, "item_name": "Mug", "price": act.cents / 100, "quantity": act.quantity}],
    }


def cloudevents(act: Act) -> Message:
    data = {name: value for name, value in usual(act).items() if name not in ("eventId", "eventType", "occurredAt")}
    heading = {"specversion": "1.0", "id": act.id, "source": "/shop", "type": act.kind, "time": act.at.isoformat()}
    return heading | {"data": data}


def debezium(act: Act) -> Message:
    row = {"id": act.id, "order_id": act.id, "user_id": act.user, "product_id": act.product, "quantity": act.quantity}
    row |= {"unit_price": str(act.cents / 100), "created_at": int(act.at.replace(tzinfo=UTC).timestamp()) * 1000}
    source = {"connector": "mysql", "db": "shop", "table": "order_items", "file": "binlog.000001", "pos": 4, "row": 0}
    return {"before": None, "after": row, "source": source, "op": "c", "ts_ms": row["created_at"]}


def shopify(act: Act) -> Message:
    line = _line(act) | {"id": 1, "sku": act.product, "price": str(act.cents / 100), "discount_allocations": []}
    order = {"id": act.id, "created_at": act.at.isoformat(), "financial_status": "paid", "currency": "KRW"}
    return order | {"test": False, "cancelled_at": None, "customer": {"id": act.user}, "line_items": [line]}


def woocommerce(act: Act) -> Message:
    line = _line(act) | {"id": 1, "sku": act.product, "variation_id": 0, "total": str(act.cents * act.quantity / 100)}
    times = dict.fromkeys(["date_created_gmt", "date_modified_gmt"], f"{act.at.astimezone(UTC):%Y-%m-%dT%H:%M:%S}")
    order = {"id": act.id, "status": "processing", "currency": "KRW", "customer_id": act.user}
    return order | times | {"line_items": [line]}


TRAFFIC = {
    "mostly views": (EVENTS, BENCHMARK_MIX, (usual, segment, ga4, cloudevents)),
    "orders only": (ORDERS, {"order": 1}, (usual, debezium, shopify, woocommerce)),
}


def _rate(shop: Installation, shape: Callable[[Act], Message], traffic: Workload, count: int) -> float:
    avoid_hour_change(RUN_SECONDS)
    if shape is not usual:
        shop.configure(sources=f"{shop.topic}={shape.__name__}")
    acts = traffic.acts(count, shop.now)
    drain.start_rankdeck(shop)
    messages = [json.dumps(shape(act)).encode() for act in acts]
    return drain.drain_rankdeck(shop, messages, drain.expected_boards(shop, acts))


def sources(new_shop: NewShop) -> None:
    for title, (count, mix, shapes) in TRAFFIC.items():
        rounds: dict[str, list[float]] = {shape.__name__: [] for shape in shapes}
        for seed in range(ROUNDS):
            for shape in shapes:
                with new_shop() as shop:
                    rounds[shape.__name__].append(_rate(shop, shape, Workload(seed, PRODUCTS, mix), count))
        print(f"Draining {count:,} events, {title}, messages/s")
        for name, figures in rounds.items():
            median, each = statistics.median(figures), ", ".join(f"{figure:,.0f}" for figure in figures)
            print(f"  {name:28}{median:10,.0f}   ({each})   {median / statistics.median(rounds['usual']):.2f} of usual")
