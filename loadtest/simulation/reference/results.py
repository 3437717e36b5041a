"""A slow and obvious implementation of docs/reference/results.md. It shares no code with the product."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import date, datetime
from fractions import Fraction
from typing import NamedTuple

from loadtest.simulation.reference.model import Counted, Experiment
from loadtest.simulation.reference.orders import SAME_ORDER_SECONDS
from loadtest.simulation.reference.sim_events import SALES, SimEvent

CLICK_SECONDS = 7 * 86400
ALL_SHELVES = ""

# By day, shelf, breakdown ("", "slot" or "product"), the slot or product, and the figure's name.
Figures = Counter[tuple[date, str, str, object, str]]


class Bought(NamedTuple):
    """What remains of a buyer's lines of one product in one order."""

    order: str  # the tag of its first sale
    day: date
    at: float
    buyer: set[str]
    products: set[str]  # itself and its parent
    units: int
    revenue: int  # in ten-thousandths


def seconds(event: Counted) -> float:
    return event.sim_event.at.timestamp()


def orders_among(events: Iterable[Counted]) -> Iterator[list[Counted]]:
    """Groups sales and refunds into orders, each in order of time."""
    by_id: dict[str, list[Counted]] = defaultdict(list)
    for event in sorted(events, key=seconds):
        if event.sim_event.kind in SALES:
            by_id[event.sim_event.order or event.sim_event.tag].append(event)
    for some in by_id.values():
        # A set, since a sale whose id has expired may be counted again.
        sold = sorted({seconds(event) for event in some if event.sim_event.kind == "order"})
        starts = [at for at in sold if not any(0 < at - other <= SAME_ORDER_SECONDS for other in sold)]
        for start in starts:
            yield [e for e in some if max((at for at in starts if at <= seconds(e)), default=starts[0]) == start]


def _bought_in(order: list[Counted]) -> Iterator[Bought]:
    sales = [event for event in order if event.sim_event.kind == "order"]
    counting = [sale for sale in sales if sale.parts]
    is_shared = len({sale.sim_event.user for sale in counting} - {None}) > 1

    def owner(event: Counted) -> str | None:
        return event.sim_event.user if is_shared else None

    for product in {part.product for sale in counting for part in sale.parts}:
        of_product = [sale for sale in counting if any(part.product == product for part in sale.parts)]
        owners = list(dict.fromkeys(map(owner, of_product)))
        for user in owners:
            first = next(sale for sale in of_product if owner(sale) == user)
            theirs = [event for event in order if (owner(event) if owner(event) in owners else owners[0]) == user]
            parts = [part for event in theirs for part in event.parts if part.product == product]
            units = sum(part.quantity if part.kind == "order" else -part.quantity for part in parts)
            revenue = sum(part.amount if part.kind == "order" else -part.amount for part in parts)
            buyer = {each for sale in sales if owner(sale) == user for each in sale.sim_event.ids}
            family, opening = {product, dict(first.parents).get(product, product)}, counting[0].sim_event
            if units > 0 or revenue > 0:
                yield Bought(opening.tag, opening.at.date(), seconds(first), buyer, family, units, revenue)


def bought(events: Iterable[Counted]) -> list[Bought]:
    return [each for order in orders_among(events) for each in _bought_in(order)]


def _places(click: SimEvent) -> list[tuple[str, str, object]]:
    shelf = click.shelf or ""
    return [(ALL_SHELVES, "", ""), (shelf, "", ""), (shelf, "slot", click.slot), (shelf, "product", click.lines[0][0])]


def showings(events: Iterable[Counted]) -> Figures:
    """Counts the impressions and clicks."""
    figures: Figures = Counter()
    for sim_event in (event.sim_event for event in events):
        day, shelf = sim_event.at.date(), sim_event.shelf or ""
        if sim_event.kind == "click":
            figures.update((day, *place, "clicks") for place in _places(sim_event))
        elif sim_event.kind == "impression":
            places: list[tuple[str, str, object]] = [(ALL_SHELVES, "", ""), (shelf, "", "")]
            for slot, (product, _, _) in enumerate(sim_event.lines, 1):
                places += [(shelf, "slot", slot), (shelf, "product", product)]
            figures.update((day, *place, "impressions") for place in places)
    return figures


def credit(events: Iterable[Counted], purchases: list[Bought]) -> Figures:
    """Credits each purchase to its buyer's last click on it."""
    clicks = [event.sim_event for event in sorted(events, key=seconds) if event.sim_event.kind == "click"]
    figures: Figures = Counter()
    orders = set()
    for each in purchases:
        theirs = (click for click in clicks if click.user in each.buyer and click.lines[0][0] in each.products)
        earning = [click for click in theirs if each.at - CLICK_SECONDS <= click.at.timestamp() <= each.at]
        for place in _places(earning[-1]) if earning else ():
            figures[each.day, *place, "units"] += each.units
            figures[each.day, *place, "revenue"] += each.revenue
            orders.add((each.order, (each.day, *place, "orders")))
    figures.update(key for _, key in orders)
    return figures


def exposures(events: Iterable[Counted], experiment: Experiment) -> dict[str, list[Counted]]:
    """Returns each visitor's impressions."""
    found = defaultdict(list)
    for event in events:
        sim_event, is_during = event.sim_event, experiment.start <= seconds(event) < experiment.end
        is_shown = sim_event.kind == "impression" and sim_event.shelf == experiment.shelf
        if is_shown and sim_event.user and is_during and event.serial > experiment.after_serial:
            found[sim_event.user].append(event)
    return found


def spending(shown: dict[str, list[Counted]], purchases: list[Bought], end: float) -> dict[str, Fraction]:
    """Returns what each buyer among the visitors went on to spend, capped at the 99th percentile."""
    spent = {}
    for user, impressions in shown.items():
        entered = min(map(seconds, impressions))
        if theirs := [each.revenue for each in purchases if user in each.buyer and entered <= each.at < end]:
            spent[user] = Fraction(sum(theirs), 10**4)
    if len(amounts := sorted(spent.values())) < 2:
        return spent
    below, share = divmod(Fraction(99, 100) * (len(amounts) - 1), 1)
    cap = amounts[below] + (amounts[below + 1] - amounts[below]) * share
    return {user: min(amount, cap) for user, amount in spent.items()}


def has_exact_end(experiment: Experiment, times: Iterable[datetime]) -> bool:
    """Returns false if an event that was sent before the end is dated after it, since that may count or not."""
    return not any(at.microsecond <= experiment.last_made and at.timestamp() >= experiment.end for at in times)
