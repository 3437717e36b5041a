"""Names, places, times and money beyond the three usual shapes."""

import json
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rankdeck.rules.events import Rejected
from rankdeck.rules.parsing import values
from rankdeck.rules.parsing.currencies import Currencies
from rankdeck.rules.parsing.fields import FieldFinder
from rankdeck.rules.reading import EventReader, parse_json
from rankdeck.rules.vocabulary import KIND_NAMES
from tests.rankdeck.rules.test_reading import NOW, ORDER, SEOUL, VIEW, read

AT = 1776043800
FIVE_MUGS = {"product_id": "MUG", "QTY": 5, "Price": 12}
SALE = {"eventType": "order", "productId": "MUG", "price": 12}


def sold(message, **options):
    return [(product, units, Decimal(amount) / 10**4) for product, units, amount in read(message, **options).lines]


@pytest.mark.parametrize(
    "message",
    [
        {"event_id": "e", "event_type": "order", "event_time": AT, "sku": "MUG", "qty": 5, "unit_price": 12},
        {"Event ID": "e", "TYPE": "order", "timestamp": AT, "item-id": "MUG", "Quantity": 5, "Total Price": 60},
        {"payload": {"eventId": "e", "eventType": "order", "occurredAt": AT, "Items": [FIVE_MUGS]}},
        {"data": json.dumps({"event_id": "e", "type": "order", "timestamp": AT, **FIVE_MUGS})},
    ],
)  # fmt: skip
def test_names_hold_in_any_spelling_and_in_an_envelope(message):
    event = read(message)
    assert (event.id, event.at, event.lines) == ("e", AT * 10**6, (("MUG", 5, 60_0000),))
    assert EventReader(SEOUL).read_mapped(FieldFinder().find(message), NOW) == event


def test_the_most_exact_name_wins():
    assert sold(SALE | {"qty": 5, "quantity": 2, "sku": "X"}) == [("MUG", 2, 24)]
    assert sold({"type": "order", "sku": "X", "payload": {"productId": "MUG", "eventType": "view"}}) == [("MUG", 1, 0)]
    assert sold({"event_type": "order", "sku": "X", "product_id": "MUG", "data": {"type": "view"}}) == [("MUG", 1, 0)]
    assert sold(SALE | {"orderedProducts": [], "items": [{"productId": "X"}]}) == [("X", 1, 0)]


def test_two_equal_names_that_disagree_are_rejected_unless_the_type_is_ignored():
    both = {"eventType": "view", "sku": "A", "item_id": "B"}
    with pytest.raises(Rejected, match=r"two names could each be productId.*'item_id' and 'sku'"):
        read(both)
    assert read(both | {"item_id": "A"}) and read(both | {"eventType": "ORDER_COMPLETED", "payload": "{"}) is None


@pytest.mark.parametrize(
    "more",
    [
        {"qty": "a few"},
        {"qty": 0},
        {"timestamp": "yesterday"},
        {"timestamp": 17},
        {"event_id": ""},
        {"user_id": {"a": 1}},
        {"sessionId": [1]},
        {"total_price": -3},
        {"Items": 3},
        {"payload": {"occurredAt": "soon"}},
    ],
)
def test_another_spelling_with_an_unusable_value_is_skipped_in_a_stream_and_rejects_a_row(more):
    assert read(SALE | more) == read(SALE)
    with pytest.raises(Rejected):
        EventReader(SEOUL).read_mapped(FieldFinder().find(SALE | more), NOW, AT * 10**6)


def test_only_the_unusable_value_is_skipped():
    lines = [{"sku": "A", "qty": 2, "total_price": -8}, {"sku": "B", "qty": "?"}]
    assert sold({"type": "refund", "timestamp": "?", "items": lines}) == [("A", -2, 8), ("B", -1, 0)]
    with pytest.raises(Rejected, match="eventType is unknown"):
        read({"event_type": "teleported", "sku": "A"})


def test_headers_fill_in_the_id_type_and_time_only():
    headers = {"event-id": "h", "eventType": "cart", "timestamp": str(AT), "productId": "X", "userId": "u"}
    event = EventReader(SEOUL).read({"productId": "MUG"}, NOW, None, headers)
    assert (event.id, KIND_NAMES[event.kind], event.at, event.user) == ("h", "cart", AT * 10**6, None)
    assert EventReader(SEOUL).read(VIEW, NOW, None, headers) == read(VIEW)


@pytest.mark.parametrize("sku", ["item.sku", "order.lines.item.sku"])
def test_renames_take_dotted_paths(sku):
    renames = {"meta.ids.0": "eventId", "meta.Kind": "type", "order.lines": "items", sku: "productId", "N": "quantity"}
    message = {"meta": {"ids": ["e"], "kind": "order"}, "order": {"lines": [{"item": {"sku": "A"}, "n": 2}]}}
    event = read(message, renames=renames)
    assert (event.id, event.lines) == ("e", (("A", 2, 0),))


def test_a_renamed_field_loses_its_old_meaning_and_a_name_may_have_a_dot():
    assert read(VIEW | {"payload": {"userId": 5}}, renames={"payload.userId": "orderId"}).user is None
    assert sold({"type": "order", "a.b": "X"}, renames={"a.b": "productId"}) == [("X", 1, 0)]
    assert sold({"type": "order", "data": [{"sku": "X"}]}, renames={"data": "items"}) == [("X", 1, 0)]


def test_a_view_without_a_product_counts_for_each_item():
    items = {"items": [{"sku": "A", "qty": 3}, {"productId": "B"}]}
    assert read({"type": "view"} | items).lines == (("A", 1, 0), ("B", 1, 0))
    assert read(VIEW | items).lines == (("1", 1, 0),)


def test_the_user_is_the_first_that_is_named():
    names = ["userId", "memberId", "anonymous_id", "sessionId"]
    assert [read(VIEW | {name: name for name in names[n:]}).user for n in range(5)] == [*names, None]


@pytest.mark.parametrize(
    "written, zone, utc",
    [
        ([2025, 3, 3, 10, 5], "Asia/Seoul", "2025-03-03 01:05"),
        ([2025, 3, 3, 10, 5, 4, 783706186], "UTC", "2025-03-03 10:05:04.783706"),
        ("2025-03-03T10:00:00.123456789Z[UTC]", "Asia/Seoul", "2025-03-03 10:00:00.123456"),
        ("2025-03-03T10:00[Europe/Paris]", "Asia/Seoul", "2025-03-03 09:00"),
        ("2025-10-26T02:30+01:00[Europe/Paris]", "UTC", "2025-10-26 01:30"),
        ("2025-03-03 10:00:00 PST", "Asia/Seoul", "2025-03-03 18:00"),
        ("2025-03-03 10:00:00 PST", "Asia/Manila", "2025-03-03 02:00"),
        ("2025-03-03 10:00:00 CST", "Asia/Shanghai", "2025-03-03 02:00"),
        ("2025-11-02 01:30:00 EST", "America/New_York", "2025-11-02 06:30"),
        ("Thu Jul 03 10:00:00 EDT 2025", "UTC", "2025-07-03 14:00"),
        ("Mon, 03 Mar 2025 10:00:00 GMT", "Asia/Seoul", "2025-03-03 10:00"),
        (1740996000123456789, "UTC", "2025-03-03 10:00:00.123456"),
    ],
)
def test_more_spellings_of_time(written, zone, utc):
    assert read(VIEW | {"occurredAt": written}, ZoneInfo(zone)).at == values.instant(utc + "Z", SEOUL)


@pytest.mark.parametrize("written", ["2025-03-03 10:00 IST", "2025-03-03T10:00[../x]", [2025, 13, 1], [2025, 3, 3, 1]])
def test_an_ambiguous_time_is_rejected(written):
    with pytest.raises(Rejected, match="occurredAt must"):
        read(VIEW | {"occurredAt": written})


def test_a_weight_gives_its_exact_amount_and_whole_units():
    assert sold(SALE | {"quantity": 0.5}) == [("MUG", 1, 6)]
    assert sold(SALE | {"quantity": "-2.25"}) == [("MUG", -3, 27)]


def test_a_discount_counts_only_where_it_is_named():
    named = {"renames": {"discount": "discount"}}
    assert sold(SALE | {"discount": 2}) == [("MUG", 1, 12)]
    assert sold(SALE | {"discount": 2, "quantity": 2}, **named) == [("MUG", 2, 22)]
    assert sold(SALE | {"discount": -1}, **named) == [("MUG", 1, 11)]
    order = {
        "type": "order",
        "discount": 10,
        "items": [{"sku": "A", "price": 90, "discount": 10}, {"sku": "B", "price": 20}],
    }
    assert sold(order, **named) == [("A", 1, 72), ("B", 1, 18)]
    for message in (SALE | {"discount": 13}, order | {"discount": 101}):
        with pytest.raises(Rejected, match="discount is"):
            read(message, **named)


@given(st.lists(st.integers(0, 10**6), min_size=1, max_size=6), st.fractions(0, 1))
def test_the_shares_of_a_discount_add_up(amounts, part):
    discount = int(sum(amounts) * part)
    lines = values.discounted([("A", 1, amount) for amount in amounts], Decimal(discount) / 10**4, False)
    assert sum(line[2] for line in lines) == sum(amounts) - discount and min(line[2] for line in lines) >= 0


def test_amounts_are_converted_or_rejected():
    euros = {"currencies": Currencies("EUR", {"SEK": Decimal("0.09"), "NOK": Decimal("0.08"), "JPY": Decimal("0.006")})}
    marks = [None, "", "EUR", "€", "sek", "¥"]
    amounts = [sold(ORDER | {"currency": mark}, **euros)[0][2] for mark in marks]
    assert amounts == [100, 100, 100, 100, 9, Decimal("0.6")]
    lines = [{"sku": "A", "price": 100}, {"sku": "B", "price": 100, "currency": "EUR"}]
    assert sold({"type": "order", "currency_code": "SEK", "items": lines}, **euros) == [("A", 1, 9), ("B", 1, 100)]
    for mark, reason in {"USD": "no rate: USD", "$": "no rate", "kr": "NOK or SEK"}.items():
        with pytest.raises(Rejected, match=reason):
            read(ORDER | {"Currency": mark}, **euros)
    assert read(VIEW | {"currency": "USD"}, **euros)


def test_a_long_name_always_gives_the_same_id():
    assert values.fitted_id(" " + "x" * 64) == "x" * 64
    assert values.fitted_id("x" * 65) == "x" * 55 + "~dc05afb2"


texts = st.text('[]{}"\\x', max_size=4)


@settings(max_examples=200)
@given(st.recursive(texts, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3)))
def test_brackets_in_strings_do_not_hide_the_depth(value):
    def depth(value):
        children = value.values() if type(value) is dict else value
        return 0 if type(value) is str else 1 + max(map(depth, children), default=0)

    text = json.dumps([value]).encode()
    assert parse_json(text, depth=depth([value])) == [value]
    with pytest.raises(Rejected, match="nested"):
        parse_json(text, depth=depth(value))


clock_words = st.sampled_from(["2025-03-03", "0001-01-01", "9999-12-31", "T", " ", "10:00", "+24:00", "[", "]", "PST"])


@settings(max_examples=300)
@given(st.lists(clock_words | st.text(max_size=3), max_size=6).map("".join) | st.lists(st.integers(), max_size=8))
def test_any_time_is_read_or_rejected(written):
    try:
        assert type(values.instant(written, SEOUL)) is int
    except Rejected as reason:
        assert "occurredAt" in str(reason)
