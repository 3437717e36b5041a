import random
from collections import Counter
from hashlib import blake2b

import msgspec
import numpy as np

from rankdeck.rules.events import Event, event_key
from workers.importing.rows import keys

HEADER = "eventType,productId,occurredAt,userId,orderId,quantity,price\n"
ORDER = "order,007,2026-04-13 10:30:00,u,o,2,1.5\n"
VIEW = "view,007,2026-04-13 10:31:00,,,,\n"


def test_the_derivation_of_stored_keys_never_changes(read_events):
    # MessagePack of [4, 1776043800000000, [["007", 2, 30000]], "u", "o"]
    values = bytes.fromhex("9504cf") + (1776043800000000).to_bytes(8) + bytes.fromhex("9193a330303702cd7530a175a16f")
    first = blake2b(values, digest_size=12).digest()
    second = blake2b(first + b"\0\0\0\1", digest_size=12).digest()
    hour = (493345).to_bytes(4)
    assert [event.key for event in read_events(HEADER + ORDER * 2).events] == [hour + first, hour + second]


def test_an_overlapping_export_shares_its_keys_in_any_order(read_events):
    earlier = {event.key for event in read_events(HEADER + ORDER * 2 + VIEW).events}
    later = {event.key for event in read_events(HEADER + ORDER + VIEW + ORDER * 2).events}
    assert (len(earlier), len(later)) == (3, 4) and earlier < later


def test_a_row_with_an_id_has_the_key_that_it_has_on_kafka(read_events):
    assert read_events(f"eventId,{HEADER}a-1,{VIEW}").events[0].key == event_key("a-1")


def test_the_tally_is_exact_even_where_digests_overlap(monkeypatch):
    monkeypatch.setattr(keys, "BUCKETS", 1)
    chance, tally, plain = random.Random(1), keys.DigestCounter(), Counter()
    for _ in range(5000):
        digest = bytes(chance.choices([0, 1], k=4))
        assert tally.add(digest) == plain[digest]
        plain[digest] += 1


def test_rows_are_numbered_exactly_in_any_batches_even_where_digests_begin_alike(monkeypatch):
    monkeypatch.setattr(keys, "HALVES", np.dtype([("head", "u1"), ("tail", "V11")]))
    chance, row_keys, seen = random.Random(1), keys.RowKeys(), Counter()
    for _ in range(60):
        events = [Event(b"", "", 0, chance.randrange(900) * keys.HOUR, 0, ()) for _ in range(chance.randrange(60))]
        for event, key in zip(events, row_keys.of(events), strict=True):
            digest = blake2b(msgspec.msgpack.encode((0, event.at, (), None, None)), digest_size=12).digest()
            nth = blake2b(digest + seen[digest].to_bytes(4), digest_size=12).digest() if seen[digest] else digest
            assert key == (event.at // keys.HOUR).to_bytes(4) + nth
            seen[digest] += 1
