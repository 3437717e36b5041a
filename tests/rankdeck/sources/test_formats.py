"""Avro and framed JSON."""

import json
import random
from datetime import datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import SerializationContext

from loadtest.installation import eventually, free_port
from rankdeck.errors import StoreDown
from rankdeck.rules.events import Rejected
from rankdeck.rules.reading import EventReader
from rankdeck.sources.topics import TopicReaders, open_registry
from tests.rankdeck.sources.registry import apicurio, avro, record, stand_in
from tests.rankdeck.sources.samples import AT, NOW, ROW, TIME, change, told
from workers.consumer import membership

PRICE = {"type": "bytes", "logicalType": "decimal", "precision": 10, "scale": 2}
MILLIS = {"type": "long", "logicalType": "timestamp-millis"}
LINE = record("Line", sku="string", qty="int", price=["null", PRICE])
SALE = record(
    "Sale",
    event_id="string",
    event_type={"type": "enum", "name": "Kind", "symbols": ["ORDER"]},
    timestamp=MILLIS,
    items={"type": "array", "items": LINE},
)
JARS = {"sku": "JAR", "qty": 2, "price": Decimal("9.25")}
SALE_OF_JARS = {"event_id": "e", "event_type": "ORDER", "timestamp": datetime.fromisoformat(TIME), "items": [JARS]}
SOLD = avro(SALE, SALE_OF_JARS)
VIEW = json.dumps({"eventId": "v", "eventType": "view", "productId": "JAR"}).encode()


@pytest.fixture
def registry():
    with stand_in() as registry:
        yield registry


def reading(url, source=None, zone="UTC"):
    readers = TopicReaders(EventReader(ZoneInfo(zone)), source and {"topic": source}, registry=open_registry(url))
    return lambda value, headers=None: readers.read("topic", value, headers, NOW, NOW * 10**6)


def test_framed_json_needs_no_registry_and_avro_names_the_setting():
    read = reading(None)
    assert told(read(b"\0\0\0\0\7" + VIEW)) == told(read(b"\1" + bytes(16) + VIEW)) == ["view JAR"]
    with pytest.raises(Rejected, match="RANKDECK_SCHEMA_REGISTRY_URL"):
        read(b"\0\0\0\0\7" + SOLD)


@pytest.mark.servers
def test_avro_is_read_as_its_json_would_be_through_a_real_registry(tmp_path):
    with apicurio(tmp_path) as url:
        client, read = SchemaRegistryClient({"url": url}), reading(url)
        value = AvroSerializer(client, json.dumps(SALE))(SALE_OF_JARS, SerializationContext("sales", "value"))
        (event,) = read(value)
        assert told([event]) == ["order JAR 2/18.5"] and (event.id, event.at) == ("e", AT * 10**6)
        assert read(SOLD, {"__value_schema_id": value[:5].hex()}) == [event]

        client.register_schema("line", Schema(json.dumps(LINE), "AVRO"))
        referring = json.dumps(SALE).replace(json.dumps(LINE), '"Line"')
        number = client.register_schema("sale", Schema(referring, "AVRO", [SchemaReference("Line", "line", 1)]))
        assert read(number.to_bytes(5) + SOLD) == [event]

        for unknown in (b"\0\0\0\0\x63", b"\0\xff\xff\xff\xff", b"\1" + bytes(16)):  # none may hold up its partition
            with pytest.raises(Rejected, match="no schema of the message's id"):
                read(unknown + SOLD)
        with pytest.raises(StoreDown):
            reading(url + "/mistyped")(value)


def test_a_source_reads_avro_too(registry):
    row = record("Row", id="long", product_id="string", quantity="int", unit_price=PRICE, created_at=MILLIS)
    schema = record("Change", after=["null", row], op="string", source=record("Source", table="string"))
    value = registry.add(schema) + avro(schema, change("c", after=ROW | {"unit_price": Decimal("9.25")}))
    (event,) = reading(registry.url, "debezium", "Asia/Seoul")(value)
    assert told([event]) == ["order JAR 2/18.5"] and event.at == (AT - 9 * 3600) * 10**6


NODE = record("Node", eventType="string", productId="string", parent=["null", "Node"])


def test_a_schema_may_refer_to_itself(registry):
    assert told(reading(registry.url)(registry.add(NODE) + b"\10view\2A\2\0\0\0")) == ["view A"]


@pytest.mark.parametrize(
    "schema, kind, body, reason",
    [
        (NODE, "AVRO", b"\0\0\2" * 40 + b"\0\0\0", "nested over 32"),
        (NODE, "AVRO", b"\0\0\2" * 300_000, "nested over 32"),
        (record("A", a={"type": "array", "items": "null"}), "AVRO", b"\xfe" * 8 + b"\1\0", "take no bytes"),
        (record("A", a={"type": "array", "items": "int"}), "AVRO", b"\xfe" * 8 + b"\1\0", "not Avro"),
        (record("A", a=PRICE), "AVRO", avro("bytes", b"\1" * 10**6), "too many digits"),
        (record("A", a="bytes"), "AVRO", avro("bytes", b"\1" * 10**6), "over 1 MiB"),
        (SALE, "AVRO", SOLD[:-4], "not Avro"),
        ("string", "AVRO", b"\2a", "not JSON"),
        ({}, "JSON", b"{", "not JSON"),
        ("", "PROTOBUF", b"\0\1", "only Avro and JSON"),
    ],
    ids=range(10),
)
def test_the_limits_hold_and_bad_bytes_are_rejected(registry, schema, kind, body, reason):
    with pytest.raises(Rejected, match=reason):
        reading(registry.url)(registry.add(schema, kind) + body)


def test_damaged_avro_ends_in_an_outcome(registry):
    read, frame, rng, outcomes = reading(registry.url), registry.add(SALE), random.Random(1), set()
    for place in rng.choices(range(len(SOLD)), k=400):
        try:
            outcomes.add(len(read(frame + SOLD[:place] + rng.randbytes(rng.randrange(9)) + SOLD[place + 1 :])))
        except Rejected:
            outcomes.add("rejected")
    assert outcomes == {1, "rejected"}


def test_only_a_schema_not_found_response_rejects_a_message(registry):
    with pytest.raises(Rejected, match="no schema of the message's id: 9"):
        reading(registry.url)(b"\0\0\0\0\x09" + SOLD)
    frame = registry.add(SALE)
    for registry.status in (401, 404, 503):
        with pytest.raises(StoreDown):
            reading(registry.url)(frame + SOLD)
    with pytest.raises(StoreDown) as failure:
        reading(f"http://user:hunter2@127.0.0.1:{free_port()}")(frame + SOLD)
    assert "hunter2" not in str(failure.value)


def test_a_registry_that_is_down_is_waited_for_while_other_topics_flow(shop, registry, monkeypatch):
    monkeypatch.setattr(membership, "RETRY_SECONDS", 1)
    frame, registry.status = registry.add(SALE), 503
    shop.configure(schema_registry_url=registry.url)
    shop.serve("worker", "api")
    sales = [{"event_id": str(n), "event_type": "ORDER", "timestamp": shop.now, "items": [JARS]} for n in range(9)]
    shop.send([VIEW.replace(b'"v"', b'"first"'), *(frame + avro(SALE, sale) for sale in sales)])
    shop.send([VIEW], shop.settings.http_topic)

    def says_so():
        assert "Schema Registry is unavailable" in " ".join(shop.status()["problems"])

    eventually(says_so)
    shop.counts(applied=2, rejected=0)
    registry.status = 200
    shop.counts(applied=11, duplicate=0, rejected=0)
