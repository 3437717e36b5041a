import json
from datetime import date, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rankdeck.rules.counting.line_columns import count
from rankdeck.rules.events import Rejected
from rankdeck.rules.reading import EventReader, parse_message
from rankdeck.rules.scoring.periods import hour_start
from rankdeck.rules.vocabulary import FIELD_SYNONYMS, FIELDS, KIND_NAMES, TYPE_NAMES

SEOUL = ZoneInfo("Asia/Seoul")
NOW = datetime.fromisoformat("2026-12-01T12:00:00+09:00").timestamp()
VIEW = {"eventId": "e", "eventType": "view", "productId": 1, "occurredAt": "2026-04-13T10:30:00+09:00"}
ORDER = VIEW | {"eventType": "order", "price": 100}


def read(message, zone=SEOUL, **options):
    raw = message if message is None or isinstance(message, bytes) else json.dumps(message).encode()
    return EventReader(zone, **options).read(parse_message(raw), NOW, int(NOW) * 10**6)


@pytest.mark.parametrize(
    "message",
    [
        b'{"eventId":"a","eventType":"ORDERED","productId":101,"memberId":7,"occurredAt":1776043800000,'
        b'"price":12500,"quantity":2}',
        b'{"eventId":"b","eventType":"PRODUCT_ORDERED","occurredAt":1776043800.000000000,'
        b'"payload":{"productId":101,"userId":7,"delta":null,"quantity":2,"unitPrice":12500,"totalPrice":25000}}',
        b'{"eventId":301891741286400002,"type":"PAYMENT_COMPLETED",'
        b'"payload":{"userId":"7","orderedProducts":[{"productId":101,"price":12500,"quantity":2}]}}',
        {
            "type": "buy",
            "productId": None,
            "data": {"productId": " 101 ", "userId": 7.0, "price": "12500.00", "quantity": "2"},
        },
        json.dumps(
            {
                "type": "Purchase",
                "payload": json.dumps({"productId": 101.0, "userId": 7, "totalPrice": 25000, "quantity": 2.0}),
            }
        ),
    ],
)
def test_every_shape_gives_the_same_sale(message):
    event = read(message)
    assert (KIND_NAMES[event.kind], event.lines, event.user) == ("order", (("101", 2, 25000_0000),), "7")


def test_ids_keep_every_digit_and_their_case():
    ids = [301891741286400002, 301891741286400003, "a", "A", "a "]
    assert len({read(VIEW | {"eventId": event_id}).key for event_id in ids}) == len(ids)
    assert read(VIEW | {"eventId": 5}).key == read(VIEW | {"eventId": "5"}).key


def test_the_key_of_an_id_never_changes():
    assert read(VIEW).key.hex() == "91ff88b2f8a3cd1daf39da6e7eccfe7b"


@pytest.mark.parametrize(
    "written",
    ["2026-04-13 10:30:00", "2026-04-13T01:30:00Z", 1776043800, 1776043800.0, "1776043800000", 1776043800000000],
)
def test_spellings_of_one_instant(written):
    event = read(VIEW | {"occurredAt": written})
    assert (event.at, hour_start(event.hour)) == (1776043800 * 10**6, datetime(2026, 4, 13, 10))


def test_an_hour_that_daylight_saving_repeats_is_one_hour():
    times = ["2026-10-25T01:30:00+01:00", "2026-10-25T01:30:00+00:00"]
    first, second = (read(VIEW | {"occurredAt": at}, ZoneInfo("Europe/London")) for at in times)
    assert first.hour == second.hour and first.at != second.at


def test_a_zone_with_a_half_hour_offset_changes_day_at_its_own_midnight():
    times = ["2026-03-31T18:29:59Z", "2026-03-31T18:30:00Z"]
    days = [hour_start(read(VIEW | {"occurredAt": at}, ZoneInfo("Asia/Kolkata")).hour).date() for at in times]
    assert days == [date(2026, 3, 31), date(2026, 4, 1)]


@pytest.mark.parametrize(
    "changes",
    [
        {"eventType": "refund", "quantity": 2},
        {"eventType": "refund", "quantity": -2},
        {"quantity": -2},
        {"quantity": -2, "totalPrice": -200},
        {"eventType": "refund", "quantity": 2, "totalPrice": -200},
    ],
)
def test_a_refund_cancels_its_order_whatever_its_signs(changes):
    (products,) = count([read(ORDER | {"quantity": 2}), read(ORDER | changes)]).values()
    assert list(products) == ["1"] and not any(products["1"])


def test_amounts_round_half_up_to_four_decimals():
    assert [read(ORDER | {"price": price}).lines[0][2] for price in ("0.00005", "0.00004999", 1.00015)] == [1, 0, 10002]


@pytest.mark.parametrize(
    "changes, kind",
    [({"delta": 1}, "like"), ({"delta": -1}, "unlike"), ({"delta": "-1"}, "unlike"), ({"liked": False}, "unlike")],
)
def test_a_like_can_be_taken_back(changes, kind):
    assert KIND_NAMES[read(VIEW | {"eventType": "liked"} | changes).kind] == kind


def test_only_sales_have_quantities_and_prices():
    assert read(VIEW | {"quantity": 0, "price": -5}).lines == (("1", 1, 0),)
    assert read(ORDER | {"price": None}).unpriced and not read(ORDER | {"price": 0}).unpriced


def test_a_shop_can_name_its_own_types_and_fields():
    options = {"types": {"wished": "like", "ORDERED": "ignore"}, "renames": {"sku": "productId", "ts": "occurredAt"}}
    event = read({"type": "PRODUCT_WISHED", "ts": 1776043800, "data": {"sku": "x"}}, **options)
    assert (KIND_NAMES[event.kind], event.lines[0][0], event.at) == ("like", "x", 1776043800 * 10**6)
    assert read({"type": "buy", "items": [{"sku": "y"}]}, **options).lines == (("y", 1, 0),)
    assert read(VIEW | {"eventType": "ordered"}, **options) is None


def test_the_cutover_instant_belongs_to_the_stream():
    cutover = datetime.fromisoformat(VIEW["occurredAt"])
    assert read(VIEW, since=cutover) and read(VIEW, until=cutover) is None


def nested(depth):
    return json.dumps(VIEW)[:-1].encode() + b',"x":' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"


def test_the_limits_themselves_are_allowed():
    assert read(nested(32))
    assert read(ORDER | {"quantity": 10**7, "price": 10**5}).lines == (("1", 10**7, 10**16),)
    assert len(read(ORDER | {"items": [{"productId": 1}] * 1000}).lines) == 1000
    assert read(json.dumps(VIEW).encode().ljust(1 << 20))
    assert read(VIEW | {"productId": "한" * 64, "eventId": "한" * 128})


REJECTED = {
    "empty": [None, b""],
    "not JSON": [b"{", b"\xff\xfe", b'{"a":"\\ud800"}', b'{"a":NaN}', b'{"a":1e99999999999999999999}', b"1" * 10**5],
    "not a JSON object": [b"[]", b"5"],
    "over 1 MiB": [b" " * (1 << 20) + b"{}"],
    "nested over 32": [nested(33), b"[" * 10**6, VIEW | {"payload": '{"a":' * 10**4}],
    "RANKDECK_EVENT_TYPES": [VIEW | {"eventType": "TELEPORTED"}],
    "eventType is missing.*RANKDECK_FIELDS": [VIEW | {"eventType": None}],
    "productId is missing.*RANKDECK_FIELDS": [VIEW | {"productId": None}, ORDER | {"items": [{"productId": 1}, {}]}],
    "productId must": [VIEW | {"productId": value} for value in (True, 1.5, " ", "x" * 65, [1])],
    "eventId must": [VIEW | {"eventId": value} for value in ("", "x" * 129, {})],
    "userId must": [VIEW | {"userId": []}],
    "occurredAt must": [VIEW | {"occurredAt": value} for value in ("soon", "04/05/2026", True, [2026, 4])],
    "before 2000": [VIEW | {"occurredAt": value} for value in (0, -5, "0001-01-01T00:00:00")],
    "ahead of the clock": [VIEW | {"occurredAt": NOW + 3601}, VIEW | {"occurredAt": "9999-12-31T23:59:59-23:00"}],
    "quantity": [ORDER | {"quantity": value} for value in (0, "two", 10**7 + 1, "1e9999", True)],
    "negative": [ORDER | {"price": -1}, ORDER | {"totalPrice": -1}],
    "amount": [ORDER | {"price": 10**6, "quantity": 10**6 + 1}],
    "too large": [json.dumps(ORDER).replace("100", "1e999999999").encode()],
    "1,000 lines": [ORDER | {"items": [{"productId": 1}] * 1001}],
}


@pytest.mark.parametrize("reason", REJECTED)
def test_a_rejection_names_its_cause(reason):
    for message in REJECTED[reason]:
        with pytest.raises(Rejected, match=reason):
            read(message)


def ends_well(message):
    try:
        event = read(message)
    except Rejected as reason:
        return 0 < len(str(reason).encode()) < 1000
    return event is None or bool(count([event]))


scalars = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-(10**45), 10**45),
    st.floats(),
    st.text(max_size=20),
    st.datetimes().map(datetime.isoformat),
    st.sampled_from([*TYPE_NAMES, "1", "-1", "1e-9999", "1e9999", "١", '{"productId":1}', '"{}"', 1776043800]),
)
names = st.sampled_from([*FIELDS, *FIELD_SYNONYMS, "payload", "data"])
values = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(names, inner, max_size=4), max_leaves=6
)


@settings(max_examples=600)
@given(st.sampled_from([VIEW, ORDER, VIEW | {"eventType": "like"}]), st.dictionaries(names, values, max_size=3))
def test_any_fields_end_in_an_outcome(valid, changes):
    assert ends_well(valid | changes)


@settings(max_examples=600)
@given(st.integers(0, 120), st.integers(0, 120), st.binary(max_size=30))
def test_any_bytes_end_in_an_outcome(start, cut, noise):
    valid = json.dumps(ORDER).encode()
    assert ends_well(valid[:start] + noise + valid[start + cut :])


SALE = {"eventType": "ordered", "orderId": 9, "productId": "JAR", "price": 5, "occurredAt": VIEW["occurredAt"]}


def test_only_what_concerns_an_order_has_a_route():
    messages = [SALE, SALE | {"eventType": "Refund"}, SALE | {"eventType": "cart"}, SALE | {"orderId": None}]
    assert [read(message).route for message in messages] == [":ORDERED", ":REFUND", None, None]


@pytest.mark.parametrize(
    "changes, lines",
    [
        ({}, None),
        ({"quantity": "many"}, None),
        ({"eventType": "refund", "orderId": None}, None),
        ({"eventType": "refund"}, (("JAR", -1, 50_000),)),
        ({"eventType": "cancel", "productId": None}, ()),
        ({"items": [{"sku": "JAR"}, {"sku": "LID", "quantity": -1}]}, (("LID", -1, 0),)),
    ],
)
def test_what_amends_an_order_crosses_the_cutover(changes, lines):
    event = read(SALE | changes, until=datetime.fromisoformat(VIEW["occurredAt"]))
    assert event is None if lines is None else (event.past_cutover, event.lines) == (True, lines)


def test_order_completed_is_an_order_if_it_has_an_order_and_a_product():
    completed = SALE | {"eventType": "order_completed"}
    assert (read(completed).kind, read(completed).route) == (read(SALE).kind, ":ORDER_COMPLETED")
    assert read(completed | {"productId": None, "items": [{"sku": "LID"}]}).lines[0][0] == "LID"
    assert read(completed | {"orderId": None}) is read(completed | {"productId": None, "items": [{}]}) is None
    assert read(completed, types={"ORDER_COMPLETED": "ignore"}) is None


def test_a_refund_may_name_only_its_order_and_a_sum():
    refund = read(SALE | {"eventType": "refund", "productId": None, "totalPrice": "-2.5"})
    assert (refund.lines, refund.total) == ((), 25_000)


@pytest.mark.parametrize(
    "agent, is_crawler",
    [
        ("Mozilla/5.0 (compatible; bingbot/2.0; +http://www.bing.com/bingbot.htm)", True),
        ("Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko; compatible; GPTBot/1.2)", True),
        ("facebookexternalhit/1.1", True),
        ("Scrapy/2.11.0", True),
        ("Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 Chrome/126.0.0.0 Safari/537.36", False),
        (
            "Mozilla/5.0 (Linux; Android 13; CUBOT KingKong; wv) Chrome/126.0 Mobile [FB_IAB/FB4A;] MetaIAB Facebook",
            False,
        ),
        ("okhttp/4.12.0", False),
        ("python-requests/2.32.3", False),
        ("node-fetch/1.0", False),
        (7, False),
    ],
)
def test_a_crawler_s_views_likes_and_carts_are_ignored(agent, is_crawler):
    kinds = ("view", "like", "cart", "order")
    ignored = [read(SALE | {"eventType": kind, "user_agent": agent}) is None for kind in kinds]
    assert ignored == [is_crawler] * 3 + [False]
