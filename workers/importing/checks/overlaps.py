"""Detects rows that the ledger holds under other keys, as when a file is imported again with another mapping."""

from array import array
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from peewee import fn

from rankdeck.ledger.ingest import event_packing, event_store
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.ledger.mysql.models import EventBatch, ImportRun
from rankdeck.rules.events import Event
from rankdeck.rules.vocabulary import ORDER, REFUND
from workers.importing.cells.times import ALL_TIME
from workers.importing.questions import Question, Refusal
from workers.importing.rows.files import CheckedFile

MAX_NAMED = 5
NO_LINES = (("", 0, 0),)


class Overlap(NamedTuple):
    """How far a run overlaps the ledger, counted in event lines."""

    new: int
    equal: int  # new lines that equal a stored line
    streamed: int  # equal lines that came from a stream
    holders: list[int]  # the imports that hold the other equal lines
    repeated: list[int]  # the imports of which this run repeats half or more


def may_overlap_ledger(ledger: Ledger, file: CheckedFile) -> bool:
    """Returns whether any stored event may fall in the file's time range."""
    first, last = (file.profile.span.first, file.profile.span.last) if file.profile else ALL_TIME
    return EventBatch.select().where(EventBatch.last_at >= first, EventBatch.first_at <= last).exists(ledger)


def _fingerprints(event: Event) -> list[int]:
    """Hashes each line's kind, time, product and quantity. The quantity is text, as hash(-1) == hash(-2)."""
    return [hash((event.kind, event.at, product, str(quantity))) for product, quantity, _ in event.lines or NO_LINES]


def _among(values: "np.ndarray | list[int]", ordered: np.ndarray) -> np.ndarray:
    if not len(ordered):
        return np.zeros(len(values), bool)
    return ordered[ordered.searchsorted(values).clip(max=len(ordered) - 1)] == values


class Overlaps:
    """Collects a run's events to compare with the ledger. It holds only hashes: about 30 bytes a row."""

    def __init__(self) -> None:
        self._lines, self._line_keys, self._times = array("q"), array("q"), array("q")  # of new events
        self._duplicates, self._orders, self._orders_with_states = array("q"), array("q"), array("q")

    def observe(self, new: list[Event], duplicates: list[Event]) -> None:
        self._duplicates.extend([hash(event.key) for event in duplicates])
        self._times.extend({event.at for event in new})
        for event in new:
            self._lines.extend(found := _fingerprints(event))
            self._line_keys.extend(range(start := hash(event.key) >> 1, start + len(found)))
            if event.order is not None:
                (self._orders if event.state_at is None else self._orders_with_states).append(hash(event.order))

    def measure(self, ledger: Ledger) -> Overlap:
        """Returns the overlap.

        A stored event matches at most one new row, and none if the run has it as a duplicate.
        """
        _, firsts = np.unique(self._line_keys, return_index=True)
        lines, unmatched = np.unique(np.asarray(self._lines)[firsts], return_counts=True)
        matches: dict[int | None, array] = defaultdict(lambda: array("q"))
        for import_id, events in self._candidates(ledger) if len(lines) else ():
            found = np.array([fingerprint for event in events for fingerprint in _fingerprints(event)], np.int64)
            matches[import_id].extend(lines.searchsorted(found[_among(found, lines)]).tolist())
        sizes = EventBatch.select(
            EventBatch.import_id, fn.SUM(fn.GREATEST(EventBatch.event_count, EventBatch.line_count))
        )
        size_of = dict(
            sizes.where(EventBatch.import_id.in_(list(matches))).group_by(EventBatch.import_id).tuples().execute(ledger)
        )
        taken: dict[int | None, int] = {}
        # The largest match goes first, so that an import that shares a row with it by chance is not a holder.
        for import_id in sorted(matches, key=lambda each: (each is not None, -len(matches[each]))):
            places, counts = np.unique(np.asarray(matches[import_id]), return_counts=True)
            unmatched[places] -= (counts := np.minimum(counts, unmatched[places]))
            taken[import_id] = int(counts.sum())
        holders = sorted(each for each in taken if each is not None and taken[each])
        repeated = sorted(
            each for each in taken if each is not None and 0 < size_of.get(each, 0) <= 2 * len(matches[each])
        )
        return Overlap(len(firsts), sum(taken.values()), taken.get(None, 0), holders, repeated)

    def _candidates(self, ledger: Ledger) -> Iterator[tuple[int | None, list[Event]]]:
        """Yields stored events, by import, that have a new event's time and would be counted in addition to it."""
        times, duplicates = np.unique(self._times), np.unique(self._duplicates)
        orders, with_states = np.unique(self._orders), np.unique(self._orders_with_states)
        spans = EventBatch.select(EventBatch.id, EventBatch.first_at, EventBatch.last_at)
        spans = spans.where(EventBatch.last_at >= int(times[0]), EventBatch.first_at <= int(times[-1]))
        near = [row for row, first, last in spans.tuples().execute(ledger) if times[times.searchsorted(first)] <= last]
        for batch in event_store.batches(ledger, near):
            events = event_packing.unpack(batch.events)
            events = [events[place] for place in np.flatnonzero(_among([event.at for event in events], times))]
            is_candidate = ~_among([hash(event.key) for event in events], duplicates)
            # An order that comes by two routes, or as a state, counts once anyway.
            numbers = [
                hash(e.order) if e.order is not None and e.kind != REFUND and e.kind >= ORDER else 0 for e in events
            ]
            is_other_route = np.array([batch.import_id is None or e.state_at is not None for e in events], bool)
            is_candidate &= ~(_among(numbers, with_states) | (is_other_route & _among(numbers, orders)))
            yield batch.import_id, [e for e, keep in zip(events, is_candidate, strict=True) if keep]


def to_void(ledger: Ledger, overlap: Overlap, replace: bool) -> list[int]:
    """Returns the imports that `--replace` voids. Raises Refusal if the run would count its rows twice."""
    is_repeat = 0 < overlap.new <= 2 * overlap.equal
    if replace and not 0 < overlap.new <= 2 * overlap.streamed:
        # With an overlap below half, this finishes a --replace that was interrupted while voiding.
        return sorted({*overlap.repeated, *(overlap.holders if is_repeat else ())})
    if not is_repeat:
        return []
    found = f"{overlap.equal:,} of the {overlap.new:,} new rows equal kept events in kind, time, product and quantity"
    if overlap.new <= 2 * overlap.streamed:
        advice = (
            "Those were streamed, so --replace can't void them: set RANKDECK_CUTOVER to when the stream began,"
            " or take them back with `rankdeck void`"
        )
    else:
        runs = ImportRun.select().where(ImportRun.id.in_(overlap.holders[:MAX_NAMED])).execute(ledger)
        named = ", ".join(f"import {run.id} ({', '.join(run.files[:1])})" for run in runs)
        more = f" and {len(overlap.holders) - MAX_NAMED:,} more" if overlap.holders[MAX_NAMED:] else ""
        advice = (
            f"If they are the same events under another mapping, add --replace, which first voids all of {named}{more}"
        )
    replaceable = sorted({*overlap.repeated, *overlap.holders}) if overlap.new > 2 * overlap.streamed else []
    question = Question("overlap", equal=overlap.equal, new=overlap.new, imports=replaceable)
    raise Refusal(f"{found}, so nothing was written. {advice}. If they are other events, add --add", question)
