"""Of a message, only what its source reads is kept."""

import json
import random
from base64 import b64decode, b64encode
from datetime import UTC
from decimal import Decimal

import pytest

from rankdeck.rules.events import Rejected
from rankdeck.rules.parsing.currencies import Currencies
from rankdeck.rules.parsing.json_text import parse_message
from rankdeck.rules.reading import EventReader
from rankdeck.sources.definition import Source
from rankdeck.sources.functions import encode_json
from rankdeck.sources.loading import load_source
from rankdeck.sources.posting import messages_in, records
from rankdeck.sources.reader import SourceReader
from rankdeck.sources.topics import FAULT_HEADER, TopicReaders
from tests.rankdeck.sources.samples import NOW, ONE_OF_EACH, cloud_event, ga4, shopify_line, shopify_order, track
from tests.rankdeck.sources.test_built_in import READINGS, REJECTIONS
from tests.rankdeck.sources.test_fuzz import mutated
from tests.rankdeck.sources.test_orders import STORIES

SECRET = "ann@mail.example"


def reader_of(source, **options):
    euros = Currencies("EUR", {"SEK": Decimal("0.1")})
    return SourceReader(source, EventReader(UTC, currencies=euros, **options))


def with_secrets(value):
    if type(value) is dict:
        return {name: with_secrets(inner) for name, inner in value.items()} | {"email": SECRET, "to": {"id": SECRET}}
    return list(map(with_secrets, value)) if type(value) is list else value


def parsed(message):
    return parse_message(json.dumps(message).encode())


def outcome(reader, message):
    try:
        return reader.read(message, NOW, NOW * 10**6)
    except Rejected as reason:
        return str(reason).partition(":")[0]


@pytest.mark.parametrize("name", READINGS)
def test_a_trimmed_message_reads_as_the_whole_one_does(name):
    rng, reader = random.Random(name), reader_of(load_source(name))
    seeds = [message for message, _ in READINGS[name] + REJECTIONS[name]]
    seeds += [message for story, (some, _) in STORIES.items() if story.startswith(name) for message in some]
    seeds = [seed for seed in seeds if type(seed) is dict]
    for message in [*seeds, *map(with_secrets, seeds), *(mutated(rng.choice(seeds), rng) for _ in range(400))]:
        if type(message) is dict:
            trimmed = parse_message(encode_json(reader.trimmed(whole := parsed(message))))
            assert outcome(reader, trimmed) == outcome(reader, whole), message


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_a_built_in_source_keeps_no_details(name):
    message = with_secrets(ONE_OF_EACH[name]) | {"schema": ONE_OF_EACH[name].get("schema")}
    assert SECRET not in str(reader_of(load_source(name)).trimmed(parsed(message)))


def test_details_go_from_filtered_lists_and_from_encoded_data():
    view = ga4("view_item", {"item_id": "JAR"})
    view["event_params"].append({"key": "page_location", "value": {"string_value": SECRET}})
    assert SECRET not in str(reader_of(load_source("ga4")).trimmed(view))
    reader, data = reader_of(load_source("cloudevents")), json.dumps({"sku": "JAR", "email": SECRET})
    as_text = reader.trimmed(cloud_event("view", data))["data"]
    encoded = reader.trimmed(cloud_event("view", None, data_base64=b64encode(data.encode()).decode()))["data_base64"]
    assert json.loads(as_text) == json.loads(b64decode(encoded)) == {"sku": "JAR", "omitted": None}


def test_a_renamed_field_is_kept_without_its_neighbours():
    reader = reader_of(load_source("cloudevents"), renames={"buyer.no": "userId", "items.ref.0": "productId"})
    message = cloud_event("order", {"Buyer": {"no": 7, "email": SECRET}, "items": [{"ref": ["JAR"], "note": SECRET}]})
    (event,) = outcome(reader, trimmed := reader.trimmed(message))
    assert (event.user, event.lines[0][0]) == ("7", "JAR") and SECRET not in str(trimmed)


@pytest.mark.parametrize(
    "expression",
    [
        "things[?kind == 'a'].ref | [0]",
        "things[-1].ref",
        "things[1:].ref | [0]",
        "max_by(things, &size).ref",
        "sort_by(things, &size)[0].ref",
        "map(&ref, things)[0]",
        "[things, things][].ref | [1]",
        "{all: things}.all[0].ref",
        "values(named)[0].ref",
        "named.*.ref | [0]",
        "keys(named)[0]",
        "length(things[0])",
        "merge(things[0], {ref: named.first.ref}).ref",
        "not_null(absent, things[0]).ref",
        "to_array(named.first)[0].ref",
        "reverse(things)[0].ref",
        "named.first && things[0].ref",
        "_first.ref",
    ],
)
def test_the_shops_own_source_keeps_what_it_reads(expression):
    text = f'[let]\n_first = "things[0]"\n[[event]]\nkind = "view"\nproductId = "{expression}"'
    things = [{"kind": kind, "ref": kind.upper(), "size": size, "email": SECRET} for size, kind in enumerate("ba")]
    reader, message = reader_of(Source("own", text)), {"things": things, "named": {"first": things[0]}, "to": SECRET}
    assert outcome(reader, trimmed := reader.trimmed(message)) == outcome(reader, message)
    assert type(outcome(reader, message)) is list and SECRET not in str(trimmed)


def test_a_topic_s_dead_letter_is_trimmed_unless_a_fix_could_need_more():
    readers = TopicReaders(EventReader(UTC), {"orders": "shopify", "wrong": "segment"})
    value = json.dumps(shopify_order(shopify_line("JAR"), email=SECRET)).encode()
    headers = {"X-Shopify-Topic": "orders/paid", "X-Forwarded-For": "10.0.0.1"}
    payload, kept = readers.dead_letter_content("orders", value, headers)
    assert SECRET.encode() not in payload and kept == {"X-Shopify-Topic": "orders/paid"}
    assert readers.read("orders", payload, kept, NOW, 0) == readers.read("orders", value, headers, NOW, 0)
    assert (
        readers.dead_letter_content("wrong", value, headers)
        == readers.dead_letter_content("plain", value, headers)
        == (value, headers)
    )


def test_what_a_strict_parser_refuses_fails_one_message_at_most():
    deep = json.loads("[" * 100 + "]" * 100)
    batch = [track("Product Viewed", sku="JAR", name="\ud83d", more=deep), track("Product Viewed", sku="\ud83d")]
    body = json.dumps({"batch": [*batch, "\ud83d"], "context": {"userAgent": "Firefox", "ip": "10.0.0.1"}}).encode()
    reader = reader_of(load_source("segment"))
    (good, headers), *bad = records(reader, messages_in(reader.source, body), {"Cookie": SECRET})
    assert headers == {"rankdeck-source": "segment"} and [FAULT_HEADER in each for _, each in bad] == [True, True]
    assert parse_message(good)["context"] == {"userAgent": "Firefox", "omitted": None}
    assert outcome(reader, parse_message(good))[0].lines == (("JAR", 1, 0),)
