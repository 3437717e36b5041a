"""Whatever the bytes, a message ends as events, as ignored or as rejected. FUZZ_ROUNDS makes the search longer."""

import json
import os
import random
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest

from rankdeck.ledger.ingest.event_store import pack, unpack
from rankdeck.ledger.ops.dead_letters import cause_of
from rankdeck.rules.counting.line_columns import count
from rankdeck.rules.events import Rejected
from rankdeck.rules.parsing.currencies import Currencies
from rankdeck.rules.reading import EventReader
from rankdeck.sources.topics import TopicReaders
from tests.rankdeck.sources.samples import AT, JARS, NOW
from tests.rankdeck.sources.test_built_in import READINGS

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 1500))
ODD = [
    *(None, True, False, 0, -1, 0.5, -0.0, 10**18, -(10**18), 10**70, 1e308, 1e-308, "", " ", "0", "1e9999", "1e-9999"),
    *("NaN", "١", "²", "x" * 300, "\x00", "{", '"', '{"a": 1}', "A50=", "SEK", "refund", "cancel", "(not set)", "HUGE"),
    *("TINY", "0001-01-01T00:00[Asia/Seoul]", "9999-12-31 23:59 PST", [2026, 4, 13], [9999, 12, 31, 23, 59], [], [[]]),
    *([None], [{}], {}, {"scale": 10**9, "value": "AQ=="}, {"scale": "x", "value": 1}, JARS),
]
NAMES = ["qty", "total_price", "Items", "timestamp", "payload", "data", "currency", "off", "delta", "version", "fault"]
HEADERS = ["eventId", "event-type", "timestamp", "ce_id", "ce_source", "ce_type", "ce_time", "x-shopify-topic"]
PLAIN = [
    {"event_id": 1, "type": "order", "timestamp": AT, "off": 1, "data": {"items": JARS, "currency": "SEK"}},
    {"eventType": "like", "sku": "JAR", "delta": -1, "meta": {"users": [7]}, "qty": 0.5, "price": 2},
]


def mutated(value, rng):
    if type(value) is dict and value and rng.random() < 0.9:
        name = rng.choice(list(value) if rng.random() < 0.85 else NAMES)
        return value | {name: mutated(value.get(name), rng)}
    if type(value) is list and value and rng.random() < 0.8:
        return [mutated(value[0], rng), *value[1:]]
    return rng.choice(ODD)


def damaged(text, rng):
    start = rng.randrange(len(text))
    return rng.choice([b"", b"\0\0\0\0\1", b"\1"]) + text[:start] + rng.randbytes(rng.randrange(3)) + text[start + 1 :]


@pytest.mark.parametrize("source", ["plain", *READINGS])
def test_any_message_ends_in_an_outcome(source):
    rng, outcomes = random.Random(source), set()
    renames, euros = {"off": "discount", "meta.users.0": "userId"}, Currencies("EUR", {"SEK": Decimal("0.09")})
    reader = EventReader(ZoneInfo("Asia/Seoul"), renames=renames, currencies=euros)
    readers = TopicReaders(reader, {name: name for name in READINGS})
    seeds = [message for message, _ in READINGS[source]] if source in READINGS else PLAIN
    for _ in range(ROUNDS):
        message = rng.choice(seeds)
        for _ in range(rng.randint(1, 3)):
            message = mutated(message, rng)
        text = json.dumps(message).replace('"HUGE"', "1e999999999").replace('"TINY"', "1e-999999999").encode()
        text = damaged(text, rng) if rng.random() < 0.1 else text
        headers = {name: str(rng.choice(ODD)) for name in rng.sample(HEADERS, rng.choice([0, 0, 1, 6]))}
        try:
            events = readers.read(source, text, headers, NOW, NOW * 10**6)
        except Rejected as reason:
            assert 0 < len(cause_of(str(reason))) <= 255 and len(str(reason).encode()) < 2000
            outcomes.add("rejected")
            continue
        assert unpack(pack(events)) == events
        assert all(amount >= 0 for event in events for _, _, amount in event.lines)
        outcomes.add("counted" if count(events) else "neither")
    assert outcomes >= {"counted", "rejected"}
