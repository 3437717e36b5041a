"""Decides which of a batch's events are ignored, renamed or rejected, and which simply count."""

from datetime import datetime
from itertools import accumulate

import numpy as np

from rankdeck.ledger.abuse import blocks, erasures
from rankdeck.ledger.dedupe import layout
from rankdeck.ledger.dedupe.lsm_runs import ORDER_EVENTS, STREAMED
from rankdeck.ledger.ingest import event_expiry, orders
from rankdeck.ledger.merchandising import shelves
from rankdeck.ledger.mysql.database import Ledger
from rankdeck.ledger.mysql.models import Head
from rankdeck.rules.counting.arrays import sort_order
from rankdeck.rules.counting.event_columns import EventColumns
from rankdeck.rules.events import Event
from rankdeck.rules.vocabulary import IMPRESSION

EXPIRED = "it may have been counted already, since its topic's ids have expired; if not, replay it"


def separated(
    ledger: Ledger, head: Head, events: list[Event], columns: EventColumns, seen: list[bytes]
) -> tuple[list[Event], EventColumns]:
    """Leaves in columns only the events that simply count. Any that might not are put among the objects."""
    if not len(columns):
        return events, columns
    keys = np.concatenate([columns.key, layout.as_array([event.key for event in events] + seen)])
    is_doubtful = _may_repeat(keys)[: len(columns)]
    is_doubtful |= columns.at <= max(event_expiry.expired_until(ledger, head).values(), default=0)
    known = erasures.current(ledger, head)
    erased = {user for user in set(columns.user[columns.at <= known.until_at]) if user and known.all_of(user)}
    if noted := blocks.users(ledger, head).union(erased):
        is_doubtful |= np.fromiter(map(noted.__contains__, columns.user), bool, len(columns))
    if named := set(columns.shelf[columns.kind == IMPRESSION]):
        unknown = named - shelves.ever_named(ledger)
        is_doubtful |= np.fromiter(map(unknown.__contains__, columns.shelf), bool, len(columns))
    return columns[is_doubtful].merged_with(events), columns[~is_doubtful]


def _may_repeat(keys: np.ndarray) -> np.ndarray:
    """Marks every key that occurs more than once, and rarely another."""
    words, is_repeated = keys.view(np.uint32)[3::4], np.zeros(len(keys), bool)
    same = np.flatnonzero(np.diff(words[order := sort_order(words)]) == 0)
    is_repeated[order[same]] = is_repeated[order[same + 1]] = True
    return is_repeated


def admitted(
    ledger: Ledger, head: Head, sent: list[Event], restoring: bool
) -> tuple[list[Event], list[Event], list[Event]]:
    """Returns the events with erased users renamed, those that are not ignored, and blocked users' sales."""
    known = erasures.current(ledger, head)
    erased, erased_second = known.among(sent), known.among(sent, "anonymous")
    blocked = () if restoring else blocks.users(ledger, head)
    events = list(sent) if erased or erased_second else sent
    dropped = {place for place, event in enumerate(events) if event.user in blocked} if blocked else set()
    for place, erasure in erased.items():
        events[place] = erasures.renamed(events[place], erasure.stand_in)
        if erasure.stand_in in blocked or (erasure.blocked and not restoring):
            dropped.add(place)
    for place, erasure in erased_second.items():
        event = events[place] = erasures.renamed(events[place], erasure.stand_in, "anonymous")
        if event.shelf is not None and erasure.blocked and not restoring:
            dropped.add(place)
    if named := {event.shelf for event in sent} - {None}:
        unknown = named - shelves.ever_named(ledger)
        for place, event in enumerate(sent) if unknown or blocked else ():
            if event.shelf is not None and (event.shelf in unknown or (event.anonymous and event.anonymous in blocked)):
                dropped.add(place)
    if not dropped:
        return events, events, []
    kept = [event for place, event in enumerate(events) if place not in dropped]
    return events, kept, orders.sales_among(events[place] for place in sorted(dropped))


def reject_expired(
    ledger: Ledger, head: Head, events: list[Event], known: list[bytes], is_new: np.ndarray
) -> dict[int, str]:
    """Unmarks the events that are older than their topics' ids, and returns the reasons by index."""
    expired = event_expiry.expired_until(ledger, head)
    if not expired or min((event.at for event in events), default=0) > max(expired.values()):
        return {}
    reasons, seen = {}, set(known)
    for place, event in enumerate(events):
        until = expired.get((event.topic, STREAMED if event.order is None else ORDER_EVENTS), 0)
        is_new[place] = event.key not in seen and event.at > until
        if is_new[place]:
            seen.add(event.key)
        elif event.key not in seen:
            local = datetime.fromtimestamp(until // 10**6, ledger.zone)
            reasons[place] = f"{EXPIRED}: they are gone up to {local.isoformat()}"
    return reasons


def whole_messages(events: list[Event], reasons: dict[int, str]) -> tuple[list[tuple[Event, str]], np.ndarray]:
    """Rejects whole messages. Returns each one's first rejected event and reason, and a mask of all their events."""
    if not reasons:
        return [], np.zeros(len(events), bool)
    message = np.fromiter(accumulate(not event.continues for event in events), np.int64, len(events))
    firsts = {int(message[place]): (events[place], reasons[place]) for place in sorted(reasons, reverse=True)}
    return [firsts[number] for number in sorted(firsts)], np.isin(message, list(firsts))
