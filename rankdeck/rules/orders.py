"""Which of an order's lines count, given its cancels and its states. The order of arrival changes nothing."""

from collections.abc import Iterable

from msgspec.structs import replace

from rankdeck.rules.events import Event
from rankdeck.rules.vocabulary import CANCEL, ORDER, REFUND


def is_ruling(event: Event) -> bool:
    """Whether it can keep other events of its order from counting."""
    return event.order is not None and (event.kind == CANCEL or event.state_at is not None)


def can_be_overruled(event: Event) -> bool:
    return event.order is not None and event.kind in (ORDER, REFUND)


def _recency(state: Event) -> tuple[int, bool, bytes]:
    """Within one tick of a shop's clock, a payment follows a failure more often than a cancel follows a payment."""
    return state.state_at or 0, state.kind != CANCEL, state.key


def overruled(event: Event, rulings: Iterable[Event]) -> Event:
    """The event, less what these rulings of its order take out. A further ruling never brings a line back."""
    before = lines = event.lines if event.standing is None else event.standing
    for ruling in rulings if can_be_overruled(event) else ():
        if ruling.state_at is not None and event.state_at is not None:
            lines = () if _recency(ruling) > _recency(event) else lines
        elif ruling.kind == CANCEL:
            products = {line[0] for line in ruling.lines}
            lines = tuple(line for line in lines if products and line[0] not in products)
    return event if lines == before else replace(event, standing=lines)


def as_sent(event: Event) -> Event:
    return event if event.standing is None else replace(event, standing=None)
