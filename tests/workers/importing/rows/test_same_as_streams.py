"""A file's record gives the event that it gives on Kafka, and keeps the key that the first release gave it."""

import json
from contextlib import closing
from datetime import datetime

import pytest

from rankdeck.errors import RankdeckError
from rankdeck.rules.reading import EventReader, parse_message
from rankdeck.rules.vocabulary import CANCEL
from tests.workers.importing.conftest import EUROS, NOW, sold
from workers.importing.mapping.columns import EVENTS
from workers.importing.reading.events import batches
from workers.importing.rows.descriptions import Descriptions

AT = "2026-04-13 10:30:00"
SALE = {"eventType": "order", "occurredAt": AT}
FIELDS = "who.id=userId,cart.lines=orderedProducts,cart.lines.article.code=productId,off=discount"
MESSAGES = [
    SALE | {"SKU": "A", "Qty": 0.5, "unit_price": "3.10", "session-id": 7, "discount": 0.2},
    SALE | {"productId": "A", "price": 9, "off": 2, "who": {"id": "u"}, "anonymousId": "x"},
    SALE | {"cart": {"lines": [{"article": {"code": "A"}, "qty": 2, "price": 5}]}, "off": 1},
    {"payload": {"event_id": "e", "eventType": "view", "occurredAt": [2026, 4, 13, 10, 30], "productId": 1}},
    {"type": "view", "timestamp": 1, "sku": "outer", "data": {"productId": "inner", "occurredAt": f"{AT} PDT"}},
    {"type": "cart", "event_time": AT, "timestamp": 1, "items": [{"sku": "A"}, {"sku": "B"}]},
    {"type": "order_cancelled", "occurredAt": f"{AT}[UTC]", "order_id": 7, "productId": None},
]


@pytest.mark.parametrize("message", MESSAGES)
def test_a_line_of_json_gives_the_event_that_a_stream_does(read_events, message):
    result = read_events(json.dumps(message), fields=FIELDS)
    stream = EventReader(result.reader.zone, renames=dict(pair.split("=") for pair in FIELDS.split(",")))
    (event,), streamed = result.events, stream.read(parse_message(json.dumps(message).encode()), NOW)
    streamed.key = streamed.key or event.key
    assert event == streamed


def test_column_takes_a_dotted_path(read_events):
    line = json.dumps(SALE | {"productId": "no", "item": {"ids": ["A"], "cost": "1,200.50"}})
    assert sold(read_events(line, columns=("productId=item.ids.0", "price=item.cost")).events) == {"A": (1, 1200.5)}
    with pytest.raises(RankdeckError, match=r"--column productId=item\.id: no line has that key"):
        read_events(line, columns=("productId=item.id",))


def table(header, *rows):
    return "".join([f"type,timestamp,{header}\n", *(f"order,{AT},{row}\n" for row in rows)])


def test_a_discount_comes_off_only_when_it_is_named(read_events):
    contents = table("sku,qty,price,Discount", "A,1.5,10,0.5")
    assert sold(read_events(contents, columns=("discount=",)).events) == {"A": (2, 15)}
    assert sold(read_events(contents, columns=("discount=Discount",)).events) == {"A": (2, 14.5)}


def test_a_currency_comes_from_its_column_or_else_a_symbol(read_events):
    contents = table("sku,price,Currency", "A,1000,JPY", "B,¥1000,", "C,5 €,", "D,5,", "E,$5,", "F,5,sek")
    result = read_events(contents, EUROS)
    assert sold(result.events) == {"A": (1, 6), "B": (1, 6), "C": (1, 5), "D": (1, 5)}
    assert list(result.rejected) == [6, 7] and result.reader.currencies.unrated == {"$", "SEK"}
    assert sold(read_events(json.dumps(SALE | {"sku": "A", "price": "¥1000"}), EUROS).events) == {"A": (1, 6)}


def test_cancels_need_no_product(read_events):
    (event,) = read_events(f"order id,timestamp\n7,{AT}\n", constants=("eventType=cancel",)).events
    assert (event.kind, event.order, event.lines) == (CANCEL, "7", ())


def test_a_visitor_is_the_user_of_last_resort(read_events):
    rows = "A,u,a,s", "A,,a,s", "A,,,s", "A,,,1.2E+15"
    events = read_events(table("sku,user id,anonymous id,session id", *rows)).events
    assert [event.user for event in events] == ["u", "a", "s", None]


def lines(*messages):
    return "".join(json.dumps(SALE | message) + "\n" for message in messages)


# Each with the flags of both runs, and those that only today's has.
RELEASED = {
    "visitors": (table("sku,sessionId,anonymous_id", "A,s,", "A,t,", "A,,a"), {}, {}),
    "currencies": (table("sku,price,currency", "A,1900,JPY", "A,¥1900,", "A,1900,EUR"), {}, {"currencies": EUROS}),
    "discount": (table("sku,price,discount", "A,9,1", "A,9,2"), {}, {"columns": ("discount=discount",)}),
    "once rejected": (table("sku,qty,price", "A,0.5,3", "A,2,3"), {}, {}),
    "lines": (
        lines({"currency": "JPY", "sessionId": "s", "items": [{"sku": "A", "price": 9}]}),
        {},
        {"currencies": EUROS},
    ),
    "inner id": (lines({"sku": "A"}, *({"sku": "A", "payload": {"eventId": n}} for n in "ab")), {}, {}),
    "inner name": (lines({"sku": "A", "data": {"productId": "B"}}), {}, {}),
    "dotted": (lines({"sku": "A", "line": {"n": 5}}, {"sku": "A"}), {"fields": "line.n=quantity"}, {}),
}
# As that release's own code gave them.
KEYS = {
    "visitors": "36781059 c7667536 cf919d9f",
    "currencies": "f80f551c d3501bea a3de0306",
    "discount": "ffacdff3 3920e814",
    "once rejected": "6d7521de",
    "lines": "ffacdff3",
    "inner id": "36781059 c7667536 cf919d9f",
    "inner name": "36781059",
    "dotted": "36781059 c7667536",
}


@pytest.mark.parametrize("case", RELEASED)
def test_a_row_that_the_first_release_accepted_is_known_by_its_key(read_events, case):
    contents, flags, more = RELEASED[case]
    (batch,) = read_events(contents, **flags, **more).batches
    former = dict(batch.former_keys)
    keys = [former.get(place, event.key)[-4:].hex() for place, event in enumerate(batch.events)]
    assert keys[case == "once rejected" :] == KEYS[case].split()


def test_a_row_whose_id_is_now_found_adds_nothing_to_the_first_release_s_import(shop, tmp_path):
    (tmp_path / "then.jsonl").write_text(lines({"sku": "A"}, {"sku": "A"}))  # has the keys that it gave the next
    (tmp_path / "now.jsonl").write_text(lines(*({"sku": "A", "payload": {"eventId": n}} for n in "abcc")))
    assert "2 applied" in shop.run("import", "events", "then.jsonl").stdout
    for flags in (["--dry-run"], []):
        assert "1 applied, 3 duplicate" in shop.run("import", "events", "now.jsonl", *flags).stdout


def test_crawlers_completions_and_the_cutover_are_read_as_on_a_stream(check_file):
    later = "2026-04-20 10:00"
    rows = [f"view,{AT},A,,1,Googlebot/2.1", f"ORDER_COMPLETED,{AT},B,1,1,", f"ORDER_COMPLETED,{AT},C,,1,"]
    rows += [f"order,{later},D,2,1,", f"order,{later},B,1,-1,", f"cancel,{later},,1,,"]
    file, zone = check_file("\n".join(["type,timestamp,sku,orderId,qty,User Agent", *rows, ""]), EVENTS)
    reader = EventReader(zone, until=datetime(2026, 4, 15, tzinfo=zone))
    with closing(Descriptions()) as descriptions:
        (batch,) = batches(file, reader, NOW, descriptions, print)
    assert [(event.route, event.past_cutover) for event in batch.events] == [
        (":ORDER_COMPLETED", False),
        (":ORDER", True),
        (":CANCEL", True),
    ]
    assert list(file.ignored) == ["of crawlers", "of type 'ORDER_COMPLETED'", "from RANKDECK_CUTOVER on"]
