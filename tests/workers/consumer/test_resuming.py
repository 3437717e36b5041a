"""Finding where logs diverge, for logs held in lists."""

from hypothesis import assume, given, settings
from hypothesis import strategies as st

from rankdeck.kafka.client import NO_TOPIC_ID, Extent, Tip
from rankdeck.ledger.ingest.offsets import Bookmark, Fingerprint, LogIdentity, Offset
from workers.aggregator.health.watermark import Backlog
from workers.consumer.resuming import resumption

READ_AT, NOW = 1000, 2000
shapes = st.lists(st.booleans(), max_size=40)  # for each offset, whether it holds a record or a transaction's marker


def records(shape, start, epoch, at):
    return [Fingerprint(start + n, epoch, at * 1000, at + n) for n, is_record in enumerate(shape) if is_record]


def resume(log, written, epoch, read_to, fingerprints, first=0, origin=None, ids=("id", "id")):
    def record_from(offset):
        assert first <= offset <= written
        return next((record for record in log if record.offset >= offset), None)

    bookmark = Bookmark(Offset(ids[0], read_to), LogIdentity(origin, tuple(fingerprints)), READ_AT)
    return resumption(bookmark, Extent(ids[1], first, written), Tip(written, epoch), record_from, NOW)


@settings(max_examples=500)
@given(shapes, shapes, shapes, st.sampled_from(["epochs", "no epochs", "epoch reused", "no landmarks"]))
def test_exactly_the_new_records_are_read_and_none_takes_an_old_name(kept, lost, added, case):
    assume(any(kept + lost))
    if case in ("no epochs", "epoch reused"):  # these are told by a record that differs, which a marker can hide
        kept, lost, added = ([True] * len(shape) for shape in (kept, lost, added))
    old_epoch, new_epoch = {"no epochs": (None, None), "epoch reused": (3, 3)}.get(case, (3, 5))
    made_at = READ_AT - 500 if case == "epochs" else READ_AT + 500  # with epochs, clocks have no say
    read = records(kept + lost, 0, old_epoch, READ_AT - 1)
    new = records(added, len(kept), new_epoch, made_at)
    log = [record for record in read if record.offset < len(kept)] + new
    fingerprints = [] if case == "no landmarks" else read[::-3][:8][::-1]
    found = resume(log, len(kept + added), new_epoch, len(kept + lost), fingerprints)
    assert [record for record in log if record.offset >= found.offset.next] == new
    assert found.offset.next <= len(kept + added)
    if {record.offset for record in new} & {record.offset for record in read}:
        assert found.lost and found.identity.origin == "id~1"


@given(shapes, shapes, st.integers(0, 40), st.booleans())
def test_a_log_that_was_only_compacted_and_trimmed_is_not_mistaken_for_truncated(
    survivors, added, first, has_landmarks
):
    read = records([True] * len(survivors), 0, 3, READ_AT - 1)
    first, written = min(first, len(read)), len(survivors + added)
    log = records(survivors, 0, 3, READ_AT - 1) + records(added, len(read), 5, READ_AT + 500)
    found = resume([r for r in log if r.offset >= first], written, 5, len(read), read[-8:] * has_landmarks, first)
    assert (found.offset.next, found.lost, found.identity.origin) == (len(read), 0, None)


def test_each_truncation_brings_a_new_origin():
    read = records([True] * 5, 0, 3, READ_AT)
    assert resume(read[:2], 2, 5, 5, read, origin="id~9").identity.origin == "id~10"


def test_a_topic_keeps_its_id_while_some_brokers_give_none():
    read = records([True] * 5, 0, 3, READ_AT)
    for ids in ((NO_TOPIC_ID, "id"), ("id", NO_TOPIC_ID)):
        assert resume(read, 5, 3, 5, read, ids=ids).offset == Offset("id", 5)


def test_messages_that_were_lost_unread_are_not_waited_for():
    backlog = Backlog("id")
    for probed_at, end, read_to in [(1, 5, 5), (2, 9, 5), (3, 5, 5)]:
        backlog.update(probed_at, end, read_to)
    assert backlog.complete_until == 3
