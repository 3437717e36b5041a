import json
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rankdeck.errors import StoreDown
from rankdeck.ledger.ingest.offsets import Offset
from rankdeck.rules.fast_path import read_fast_path
from rankdeck.rules.reading import EventReader
from workers.consumer.batch import Batch

NOW = datetime(2026, 4, 13, tzinfo=UTC).timestamp()
PARTITION = ("topic", 0)
VIEW = {"eventId": "a", "eventType": "VIEWED", "productId": 101, "memberId": 7, "occurredAt": int(NOW) * 1000}

odd = st.sampled_from(
    [None, True, "", " ", " 7 ", "é" * 65, "x" * 129, "\ud800", 0, -1, 2.0, 2.5, 10**70, 10**130, [], {}]
)
times = st.sampled_from(
    [10**11 - 1, 10**11, 946_684_799_999, 10**14, int(NOW), "2026-04-13 08:00", "soon", str(int(NOW))]
)
near = st.sampled_from([-86_400_001, -86_400_000, 3_600_000, 3_600_001]).map(lambda ms: int(NOW) * 1000 + ms)
kinds = st.sampled_from(["like", "unlike", "cart", "order", "refund", "ORDER_COMPLETED", "wished", "?", "click"])
shown = st.lists(st.sampled_from([1, " a ", "", 2.5]).map(lambda product: {"productId": product}), max_size=3)
names = st.sampled_from(
    [*VIEW, "userId", "orderId", "price", "quantity", "delta", "liked", "payload", "other"]
) | st.sampled_from(["country", "anonymousId", "shelf", "slot", "items"])
prices = st.sampled_from([0, -1, 25000, 19.99, 0.00005, 10**12, "12", "1_2"])
changes = st.fixed_dictionaries(
    {},
    optional={
        "eventType": kinds | st.sampled_from(["order", "impression", "click"]),
        "shelf": st.sampled_from(["home", " home", ""]),
        "slot": st.sampled_from([0, 2, 1001]),
        "country": st.sampled_from(["de", "Narnia"]),
        "anonymousId": st.sampled_from(["guest", "7"]),
        "memberId": st.sampled_from([None, "", 7]),
        "price": prices,
        "quantity": st.integers(-1, 2),
        "occurredAt": times | near,
    },
)
impressions = st.builds(
    lambda items: VIEW | {"eventType": "impression", "shelf": "home", "productId": None, "items": items}, shown
)
messages = st.one_of(
    st.builds(lambda a, b: json.dumps(a | b).encode(), impressions, changes | st.dictionaries(names, odd, max_size=1)),
    st.builds(lambda a, b: json.dumps(VIEW | a | b).encode(), changes, st.dictionaries(names, odd, max_size=2)),
    st.sampled_from(
        [None, b"", b"[]", json.dumps(json.dumps(VIEW)).encode(), json.dumps(VIEW).encode() + b" " * 2**20]
    ),
    st.sampled_from([b'"price":1e999', b'"price":1e99999999999999999999', b'"productId":5', b'"userId":"\xff"']).map(
        lambda more: json.dumps(VIEW).encode()[:-1] + b"," + more + b"}"
    ),
)
readers = st.sampled_from(
    [
        {},
        {"types": {"wished": "like"}},
        {"renames": {"memberId": "orderId"}},
        {"since": datetime(2026, 4, 12, tzinfo=UTC)},
    ]
)


def outcome(batch):
    for event in batch.events:
        if event.shelf is not None:
            event.standing = ()  # as `Plan` does for objects, and columns do for themselves
    return [
        msgspec.to_builtins(batch.columns.merged_with(batch.events)),
        batch.letters,
        batch.ignored,
        batch.messages,
        batch.bytes,
        batch.end,
    ]


@settings(max_examples=300)
@given(st.lists(messages, max_size=8), readers, st.integers(0, 3))
def test_the_fast_path_equals_the_full_reader(values, options, already_read):
    reader = EventReader(ZoneInfo("Asia/Seoul"), **options)
    long, short = (Batch(reader, {PARTITION: Offset("id", already_read)}) for _ in range(2))
    offsets = list(range(0, 2 * len(values), 2))
    for offset, value in zip(offsets, values, strict=True):
        long.add(PARTITION, offset, value, int(NOW) * 10**6 + offset, NOW)
    short.add_all(PARTITION, offsets, values, lambda index: int(NOW) * 10**6 + offsets[index], NOW)
    assert outcome(short) == outcome(long)


def test_the_usual_view_takes_the_fast_path_once_its_type_is_known():
    reader = EventReader(UTC)
    event = reader.read(VIEW, NOW)
    (plain,) = read_fast_path(reader, [json.dumps(VIEW).encode()], NOW, PARTITION, [5]).columns.events()
    assert plain == msgspec.structs.replace(event, topic="topic", partition=0, offset=5)


def test_a_registry_outage_leaves_the_messages_from_its_own_on_unread(monkeypatch):
    def is_down(*_):
        raise StoreDown

    reader = EventReader(UTC)
    reader.read(VIEW, NOW)
    batch = Batch(reader, {PARTITION: Offset("id", 0)})
    monkeypatch.setattr(batch.readers, "read", is_down)
    first, second, last = (json.dumps(VIEW | more).encode() for more in ({}, {"orderId": 1}, {}))
    with pytest.raises(StoreDown):
        batch.add_all(PARTITION, [0, 1, 2, 3, 4], [first, second, first, b"\0avro", last], lambda _: 1, NOW)
    assert [event.offset for event in batch.columns.merged_with(batch.events)] == [0, 1, 2]
    assert (len(batch.columns), batch.messages, batch.next) == (2, 3, {PARTITION: 3})
