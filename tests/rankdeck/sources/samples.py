"""Messages in each platform's shape, with invented values."""

import json
from datetime import datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

from rankdeck.rules.reading import EventReader
from rankdeck.rules.vocabulary import KIND_NAMES
from rankdeck.sources.topics import TopicReaders

TIME = "2026-04-13T10:00:00Z"
AT = int(datetime.fromisoformat(TIME).timestamp())
NOW = AT + 86400


def read(source, message, headers=None, zone="UTC", received=NOW, **options):
    readers = TopicReaders(EventReader(ZoneInfo(zone), **options), {"topic": str(source)})
    value = message if message is None or isinstance(message, bytes) else json.dumps(message).encode()
    return readers.read("topic", value, headers, received, received * 10**6)


def told(events):
    """Such as `order JAR 2/18.5, LID 1/3`."""

    def line(product, units, amount):
        return f"{product} {units}/{(Decimal(amount) / 10**4).normalize():f}" if amount else product

    def lines(event):
        return ", ".join(line(*each) for each in event.lines) or (f"of {event.total / 10**4:g}" if event.total else "")

    return [f"{KIND_NAMES[event.kind]} {lines(event)}".strip() for event in events]


def track(event, message_id="m1", **properties):
    call = {"type": "track", "event": event, "messageId": message_id, "anonymousId": "a7", "timestamp": TIME}
    return call | {"properties": properties}


def ga4(name, *items, **more):
    parameters = [{"key": "currency", "value": {"string_value": "SEK"}}]
    row = {"event_name": name, "event_timestamp": str(AT * 10**6), "user_pseudo_id": "1.2", "event_params": parameters}
    return row | {"items": list(items), "ecommerce": {"transaction_id": "(not set)"}} | more


def cloud_event(kind, data, **more):
    return {"specversion": "1.0", "id": "1", "source": "/till", "type": kind, "time": TIME, "data": data} | more


ROW = {"id": 4, "order_id": 9, "product_id": "JAR", "quantity": 2, "unit_price": "9.25", "created_at": AT * 1000}


def change(op, before=None, after=None, position=100):
    return {"before": before, "after": after, "op": op, "source": {"db": "shop", "table": "lines", "lsn": position}}


def with_schema(payload, time_type="io.debezium.time.Timestamp"):
    price = {"field": "unit_price", "name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}}
    columns = [{"field": "id", "type": "int64"}, price, {"field": "created_at", "name": time_type}]
    return {
        "schema": {"fields": [{"field": row, "fields": columns} for row in ("before", "after")]},
        "payload": payload,
    }


def money(amount):
    return {"shop_money": {"amount": amount, "currency_code": "EUR"}, "presentment_money": {"amount": "999.00"}}


def shopify_line(sku, quantity=1, price="10.00", **more):
    line = {"product_id": 5, "sku": sku, "name": "Jar - Blue", "quantity": quantity, "price": price}
    return line | {"price_set": money(price), "total_discount": "0.00", "discount_allocations": []} | more


def shopify_order(*lines, **more):
    order = {"id": 70, "created_at": TIME, "financial_status": "paid", "test": False, "currency": "EUR"}
    return order | {"customer": {"id": 3}, "line_items": list(lines)} | more


def shopify_refund(*lines, **more):
    return {"id": 80, "order_id": 70, "created_at": TIME, "refund_line_items": list(lines)} | more


def woo_line(sku="JAR", **more):
    line = {"id": 1, "product_id": 5, "variation_id": 0, "sku": sku, "quantity": 2}
    return line | {"total": "18.00", "total_tax": "3.60"} | more


def woo_order(status, *lines, modified="10:05:00", **more):
    times = {"date_created_gmt": TIME[:-1], "date_modified_gmt": f"{TIME[:11]}{modified}"}
    return {"id": 60, "status": status, "customer_id": 0, **times, "line_items": list(lines or [woo_line()])} | more


JARS = [{"product_id": "JAR", "sku": "J-1", "price": 10, "quantity": 3}, {"sku": "LID", "price": 10}]
ONE_OF_EACH = {
    "segment": track("Order Completed", order_id="o1", discount=4, currency="EUR", products=JARS),
    "ga4": ga4("purchase", {"item_id": "JAR", "price": 9.5, "quantity": "2"}, ecommerce={"transaction_id": "o1"}),
    "cloudevents": cloud_event("order", {"items": JARS}),
    "debezium": with_schema(change("u", ROW | {"unit_price": "A50="}, ROW | {"unit_price": "A+g="})),
    "shopify": shopify_order(shopify_line("JAR", discount_allocations=[{"amount": "1.00"}])),
    "woocommerce": woo_order("processing", prices_include_tax=True),
}
