"""A slow and obvious implementation of the pairs in docs/reference/together.md. It shares no code with the product."""

from collections.abc import Iterator
from fractions import Fraction

from loadtest.simulation.reference.model import Counted, Listing, Model
from loadtest.simulation.reference.results import orders_among

MIN_PEOPLE = 3


def _baskets(model: Model, expired: list[Counted]) -> Iterator[tuple[str, set[str]]]:
    sales = (event for event in (*model.kept.values(), *expired) if event.sim_event.kind == "order" and event.parts)
    for order in orders_among(sales):
        buyer = next((sale for sale in order if sale.sim_event.user), order[0]).sim_event.person
        products = {part.product for sale in order for part in sale.parts}
        yield buyer, {model.catalogue.get(product, Listing()).parent_id or product for product in products}


def pairs(model: Model, expired: list[Counted]) -> dict[tuple[str, str], tuple[int, Fraction, int]]:
    """Returns, for each two products, the baskets with the first, their pair, and how many people bought both."""
    baskets, found = list(_baskets(model, expired)), {}
    for first, second in {(a, b) for _, products in baskets for a in products for b in products if a != b}:
        both = [(buyer, products) for buyer, products in baskets if {first, second} <= products]
        if (people := len({buyer for buyer, _ in both})) >= MIN_PEOPLE:
            pair = sum((Fraction(1, len(products)) for _, products in both), Fraction())
            found[first, second] = sum(first in products for _, products in baskets), pair, people
    return found
