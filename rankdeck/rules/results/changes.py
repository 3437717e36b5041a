"""What shelves' results need to know of a change to the stored events. It names people only by their hashes."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from msgspec import Struct
from xxhash import xxh3_128_digest

from rankdeck.rules.counting.event_columns import NO_COLUMNS, EventColumns, lines_shown
from rankdeck.rules.counting.orders import counted_lines, is_sale
from rankdeck.rules.events import Event
from rankdeck.rules.results.arms import person_key
from rankdeck.rules.results.credit import Click, OrderEvent
from rankdeck.rules.results.figures import Increments, Row, Shown
from rankdeck.rules.vocabulary import CLICK, IMPRESSION, ORDER, REFUND

Exposure = tuple[int, bytes, int, bytes]  # an impression in an experiment: that id, person, time and the event's key


class Period(NamedTuple):
    """When an experiment ran, in epoch microseconds."""

    experiment: int
    shelf: str
    start: int
    end: int  # exclusive


class Facts(Struct, omit_defaults=True):
    """Events that were added or revised, or else removed."""

    clicks: list[Click] = []
    exposures: list[Exposure] = []
    orders: list[OrderEvent] = []


class Change(Struct, omit_defaults=True):
    figures: list[Row] = []  # to be added
    shown: list[Shown] = []  # likewise
    added: Facts | None = None
    removed: Facts | None = None
    erased: tuple[bytes, bytes] | None = None  # a person, and their pseudonym


def order_events(events: Sequence[Event]) -> list[OrderEvent]:
    """Returns the events that may be or change a purchase. A cancel acts through the events that it revises."""
    return [
        OrderEvent(
            key=event.key,
            order=event.key if event.order is None else xxh3_128_digest(event.order.encode()),
            at=event.at,
            day=event.hour // 24,
            person=person_key(event.user) if event.user else None,
            anonymous=person_key(event.anonymous) if event.anonymous else None,
            is_sale=is_sale(event),
            lines=counted_lines(event),
            deductions=event.deductions or (),
            parents=event.parents or {},
        )
        for event in [event for event in events if event.kind >= ORDER]
        if event.kind <= REFUND and (event.order is not None or event.user)
    ]


def change_of(
    on_shelves: Sequence[Event],
    others: Sequence[Event],
    periods: Sequence[Period],
    sign: int,
    more: EventColumns = NO_COLUMNS,
) -> Change | None:
    """Describes the addition of events, or with a sign of -1 their removal. Returns None if it affects no result.

    `more` are further impressions.
    """
    impressions = [event for event in on_shelves if event.kind == IMPRESSION]
    clicks = [event for event in on_shelves if event.kind == CLICK]
    increments = Increments()
    increments.add_impressions([(e.shelf or "", e.hour // 24, e.lines, 1) for e in impressions], sign)
    equal = Counter(zip(more.shelf, (more.hour // 24).tolist(), more.shown, strict=True))
    increments.add_impressions([(shelf, day, lines_shown(shown), n) for (shelf, day, shown), n in equal.items()], sign)
    increments.add_clicks(clicks, sign)
    facts = Facts(
        clicks=[Click(e.key, person_key(e.user), e.at, e.shelf or "", e.lines[0][0], e.slot) for e in clicks if e.user],
        exposures=[
            (experiment, person_key(user), at, key)
            for experiment, tested, start, end in periods
            for shelf, user, at, key in chain(
                [(event.shelf, event.user, event.at, event.key) for event in impressions],
                zip(more.shelf, more.user, more.at.tolist(), more.key.tolist(), strict=True),
            )
            if shelf == tested and start <= at < end and user
        ],
        orders=order_events(others),
    )
    if not (on_shelves or len(more) or facts.orders):
        return None
    added, removed = (facts, None) if sign > 0 else (None, facts)
    return Change(increments.rows(), increments.shown(), added, removed)
