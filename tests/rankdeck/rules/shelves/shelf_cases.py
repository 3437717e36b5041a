"""Seeded catalogues and shelves."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal

from loadtest.plain_shelf import ReferenceProduct
from rankdeck.rules.catalogue.products import Product

NOW = datetime(2026, 5, 20, 12, 20, tzinfo=UTC)
CATEGORIES = ["Home", "Home > Lamps", "Home > Lamps > Desk", "Home > Rugs", "Homeware", "Toys"]
BRANDS = ["Aro", "Nol", "Birch"]
PRICES = [0, 19.99, 20, 80, 80.01]


def some(random, choices, most=2):
    return random.sample(choices, random.randint(0, most))


def any_product(random, product):
    categories, price = tuple(some(random, CATEGORIES)), random.choice([None, *PRICES])
    return Product(
        product,
        brand=random.choice([None, *BRANDS]),
        category=next(iter(categories), None),
        price=None if price is None else Decimal(str(price)),
        active=random.random() < 0.93,
        hidden=random.random() < 0.07,
        categories=categories,
        released_at=random.choice([None, *(NOW.date() - timedelta(days) for days in (-1, 0, 14, 15))]),
        attributes={name: random.choice("xyz") for name in some(random, ["gender", "fit"])},
    )


def ware_of(product, catalogue_only=False):
    if product is None:
        return ReferenceProduct(listed=not catalogue_only)
    listed = product.active and not product.hidden
    described = product.categories, product.brand, product.price, product.released_at, product.attributes
    return ReferenceProduct(listed, product.parent_id, *described)


def any_rules(random, ids, periods=("daily", "7d", "30d"), formulas=("default", "other")):
    def partly(share, **fields):
        return {name: value for name, value in fields.items() if random.random() < share}

    def lists():
        attributes = {name: some(random, list("xyz")) for name in some(random, ["gender", "fit"])}
        return {"category": some(random, CATEGORIES), "brand": some(random, BRANDS), "attributes": attributes}

    def board():
        return {"period": random.choice(periods), "formula": random.choice(formulas)}

    size, pins = random.randint(1, 9), []
    before, at, after = ((NOW + timedelta(hours=hours)).isoformat() for hours in (-1, 0, 1))
    times = [[{}], [{"until": at}, {"from": at}], [{"from": before, "until": after}, {"from": after}]]
    products = random.sample(ids, 6)
    for slot in some(random, range(1, size + 1), min(size, 3)):
        pins += [{"productId": products.pop(), "slot": slot, **time} for time in random.choice(times)]
    limits = {"minPrice": random.choice([0, 20]), "maxPrice": random.choice([20, 80]), "newWithinDays": 14}
    return {"size": size} | partly(
        0.7,
        where=partly(0.2, **lists(), **limits),
        maxPerBrand=random.randint(1, 3),
        pins=pins,
        fill=[partly(0.6, **board(), category="parent") for _ in range(random.randint(0, 3))],
        **{"except": partly(0.3, **lists(), productId=some(random, ids, 5))},
        **board(),
    )


def any_segment(random):
    return random.choice(["", "", *CATEGORIES]), random.choice(["", "", "", "Aro"])
