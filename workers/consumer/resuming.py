"""Finds where to resume a partition whose log may have been truncated, and grown again, since it was last read.

Each record carries the epoch of the leader that wrote it, and only a new leader truncates a log. So the logs diverge at
the first record with a later epoch than the last one read. If the broker has no epochs, or the ledger stored none, a
record is new if its timestamp is later than the ledger's last commit.
"""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

from rankdeck.kafka.client import Extent, Tip, same_topic
from rankdeck.ledger.ingest import offsets
from rankdeck.ledger.ingest.offsets import Bookmark, Fingerprint, LogIdentity, Offset

CLOCK_SLACK_SECONDS = 1

RecordFrom = Callable[[int], Fingerprint | None]  # the first record at or after an offset
Test = Callable[[Fingerprint], bool]


class Resumption(NamedTuple):
    offset: Offset
    identity: LogIdentity
    deleted: int = 0  # messages that Kafka dropped before they were read
    lost: int = 0  # offsets that Kafka lost after they were read
    warning: str | None = None  # to log


@dataclass
class Log:
    first: int
    written: int
    record_from: RecordFrom

    def start_of_series(self, end: int, test: Test) -> int:
        """Returns where the unbroken series of records that pass the test, and end at `end`, starts."""

        def in_series(offset: int) -> bool:
            record = self.record_from(offset)
            return record is None or record.offset >= end or test(record)

        high, stride = min(end, self.written), 1
        while high - stride >= self.first and in_series(high - stride):  # the series is usually short, or empty
            high, stride = high - stride, stride * 2
        low = max(high - stride + 1, self.first)
        return low + bisect_left(range(low, high), True, key=in_series)

    def record_before(self, end: int) -> Fingerprint | None:
        after = self.start_of_series(end, lambda _: False)
        return self.record_from(after - 1) if after > self.first else None

    def contradicts(self, fingerprint: Fingerprint) -> bool:
        """Returns whether the log no longer has this record. Removal by retention or compaction does not count."""
        if fingerprint.offset >= self.written:
            return True
        found = self.record_before(fingerprint.offset + 1)
        return found is not None and (
            found != fingerprint if found.offset == fingerprint.offset else _later(found, fingerprint)
        )


def resumption(bookmark: Bookmark | None, extent: Extent, tip: Tip, record_from: RecordFrom, now: float) -> Resumption:
    offset, deleted = offsets.resume_point(bookmark and bookmark.offset, extent._replace(end=tip.written))
    if bookmark is None:
        return Resumption(offset, LogIdentity())
    if not same_topic(bookmark.offset.topic_id, extent.topic_id):
        return Resumption(
            offset, LogIdentity(), deleted, warning=f"was re-created, with {deleted} messages deleted unread"
        )
    if deleted:
        return Resumption(offset, bookmark.identity, deleted, warning=f"had {deleted} messages deleted unread")

    log, (origin, fingerprints) = Log(extent.first, tip.written, cache(record_from)), bookmark.identity

    def is_recent(record: Fingerprint) -> bool:
        return bookmark.moved_at + CLOCK_SLACK_SECONDS < record.time / 1000 <= now + CLOCK_SLACK_SECONDS

    if not fingerprints:
        divergence = _divergence_by_time(log, offset.next, is_recent)
    elif log.contradicts(fingerprints[-1]):
        divergence = _divergence(log, fingerprints, tip, is_recent)
    else:
        # Transaction markers followed the last record, and a new leader may have reused their offsets for records.
        after = max(fingerprints[-1].offset + 1, extent.first)
        settled = tip.epoch is not None and tip.epoch == fingerprints[-1].epoch
        return Resumption(offset if settled else offset._replace(next=after), bookmark.identity)

    last = log.record_before(divergence)
    identity, lost = LogIdentity(origin, (last,) if last else ()), bookmark.offset.next - divergence
    if not lost:
        return Resumption(offset, identity)
    generation = int(origin.rpartition("~")[2]) if origin else 0
    identity = identity._replace(origin=f"{offset.topic_id}~{generation + 1}")
    return Resumption(
        offset._replace(next=divergence), identity, lost=lost, warning=f"lost {lost} offsets that had been read"
    )


def _later(record: Fingerprint, other: Fingerprint) -> bool:
    return record.epoch is not None and other.epoch is not None and record.epoch > other.epoch


def _divergence(log: Log, fingerprints: tuple[Fingerprint, ...], tip: Tip, is_recent: Test) -> int:
    last = fingerprints[-1]
    found = log.record_before(last.offset + 1)
    elected = tip.epoch is not None and last.epoch is not None and tip.epoch > last.epoch
    if found is None or _later(found, last) or (elected and found.offset < last.offset):
        return log.start_of_series(last.offset + 1, lambda record: _later(record, last))
    earliest_gone = next(fingerprint.offset for fingerprint in fingerprints if log.contradicts(fingerprint))
    kept = max((fingerprint.offset for fingerprint in fingerprints if fingerprint.offset < earliest_gone), default=-1)
    return log.start_of_series(earliest_gone, lambda record: record.offset > kept and is_recent(record))


def _divergence_by_time(log: Log, end: int, is_recent: Test) -> int:
    """Finds the divergence by timestamps.

    Producers' clocks can be wrong, so only whole epochs after the first count.
    """
    while (last := log.record_before(end)) and last.epoch != 0 and is_recent(last):
        if last.epoch is None:
            return log.start_of_series(end, is_recent)
        start = log.start_of_series(end, partial(_same_epoch, last))
        if not is_recent(log.record_from(start) or last):
            break
        end = start
    return end


def _same_epoch(record: Fingerprint, other: Fingerprint) -> bool:
    return record.epoch == other.epoch
