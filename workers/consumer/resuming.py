"""Where to go on reading a partition, whose log may have lost its end and grown again since it was last read.

Each record carries the epoch of the leader that wrote it, and a log loses records only to a new leader. So the logs
part at the first record with a later epoch than the last one read. Where epochs can't tell, because the broker has none
or the ledger kept none, a record is new if it was made after the ledger last moved.
"""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

from rankdeck.kafka.client import Extent, Tip, same_topic
from rankdeck.ledger.ingest import offsets
from rankdeck.ledger.ingest.offsets import Bookmark, Landmark, Offset, Trail

CLOCK_SLACK_SECONDS = 1

RecordFrom = Callable[[int], Landmark | None]  # the first record at or after an offset
Test = Callable[[Landmark], bool]


class Resumption(NamedTuple):
    offset: Offset
    trail: Trail
    deleted: int = 0  # messages that Kafka dropped before they were read
    lost: int = 0  # offsets that it lost after they were read
    news: str | None = None  # for the log


@dataclass
class Log:
    first: int
    written: int
    record_from: RecordFrom

    def start_of_run(self, end: int, test: Test) -> int:
        """Where the records that pass the test begin, of those before `end`: just after the last that fails it."""

        def in_run(offset: int) -> bool:
            record = self.record_from(offset)
            return record is None or record.offset >= end or test(record)

        high, stride = min(end, self.written), 1
        while high - stride >= self.first and in_run(high - stride):  # the run is usually short, or empty
            high, stride = high - stride, stride * 2
        low = max(high - stride + 1, self.first)
        return low + bisect_left(range(low, high), True, key=in_run)

    def record_before(self, end: int) -> Landmark | None:
        after = self.start_of_run(end, lambda _: False)
        return self.record_from(after - 1) if after > self.first else None

    def contradicts(self, landmark: Landmark) -> bool:
        """A record that retention or compaction removed contradicts nothing."""
        if landmark.offset >= self.written:
            return True
        found = self.record_before(landmark.offset + 1)
        return found is not None and (found != landmark if found.offset == landmark.offset else _later(found, landmark))


def resumption(bookmark: Bookmark | None, extent: Extent, tip: Tip, record_from: RecordFrom, now: float) -> Resumption:
    offset, deleted = offsets.resume_point(bookmark and bookmark.offset, extent._replace(end=tip.written))
    if bookmark is None:
        return Resumption(offset, Trail())
    if not same_topic(bookmark.offset.topic_id, extent.topic_id):
        return Resumption(offset, Trail(), deleted, news=f"was re-created, with {deleted} messages deleted unread")
    if deleted:
        return Resumption(offset, bookmark.trail, deleted, news=f"had {deleted} messages deleted unread")

    log, (origin, landmarks) = Log(extent.first, tip.written, cache(record_from)), bookmark.trail

    def is_recent(record: Landmark) -> bool:
        return bookmark.moved_at + CLOCK_SLACK_SECONDS < record.time / 1000 <= now + CLOCK_SLACK_SECONDS

    if not landmarks:
        parting = _parting_without_landmarks(log, offset.next, is_recent)
    elif log.contradicts(landmarks[-1]):
        parting = _parting(log, landmarks, tip, is_recent)
    else:
        # What followed the last record was transactions' markers, whose offsets a new leader may have given to records.
        after = max(landmarks[-1].offset + 1, extent.first)
        settled = tip.epoch is not None and tip.epoch == landmarks[-1].epoch
        return Resumption(offset if settled else offset._replace(next=after), bookmark.trail)

    last = log.record_before(parting)
    trail, lost = Trail(origin, (last,) if last else ()), bookmark.offset.next - parting
    if not lost:
        return Resumption(offset, trail)
    generation = int(origin.rpartition("~")[2]) if origin else 0
    trail = trail._replace(origin=f"{offset.topic_id}~{generation + 1}")
    return Resumption(offset._replace(next=parting), trail, lost=lost, news=f"lost {lost} offsets that had been read")


def _later(record: Landmark, other: Landmark) -> bool:
    return record.epoch is not None and other.epoch is not None and record.epoch > other.epoch


def _parting(log: Log, landmarks: tuple[Landmark, ...], tip: Tip, is_recent: Test) -> int:
    last = landmarks[-1]
    found = log.record_before(last.offset + 1)
    elected = tip.epoch is not None and last.epoch is not None and tip.epoch > last.epoch
    if found is None or _later(found, last) or (elected and found.offset < last.offset):
        return log.start_of_run(last.offset + 1, lambda record: _later(record, last))
    earliest_gone = next(landmark.offset for landmark in landmarks if log.contradicts(landmark))
    kept = max((landmark.offset for landmark in landmarks if landmark.offset < earliest_gone), default=-1)
    return log.start_of_run(earliest_gone, lambda record: record.offset > kept and is_recent(record))


def _parting_without_landmarks(log: Log, end: int, is_recent: Test) -> int:
    """Producers' clocks can be wrong, so their word counts only for whole epochs, after the first."""
    while (last := log.record_before(end)) and last.epoch != 0 and is_recent(last):
        if last.epoch is None:
            return log.start_of_run(end, is_recent)
        start = log.start_of_run(end, partial(_same_epoch, last))
        if not is_recent(log.record_from(start) or last):
            break
        end = start
    return end


def _same_epoch(record: Landmark, other: Landmark) -> bool:
    return record.epoch == other.epoch
