"""Twenty shelves for benchmarks and load tests. Half of them must scan a whole board."""

from datetime import timedelta
from decimal import Decimal
from functools import partial
from typing import Any

from loadtest.installation import Installation, eventually
from loadtest.workload import Workload
from rankdeck.ledger.catalogue import product_store

FILL = [{"period": "30d"}, {"period": "30d", "category": "parent"}]
KINDS: dict[str, dict[str, Any]] = {
    "top": {"size": 20, "maxPerBrand": 2, "fill": FILL},
    "sponsored": {"except": {"category": ["Aisle 3"]}, "pins": [{"productId": "77", "slot": 3, "label": "sponsored"}]},
    "new": {"where": {"newWithinDays": 14, "maxPrice": 100}, "fill": FILL},
    "two-brands": {"where": {"brand": ["Brand 1", "Brand 2"]}, "maxPerBrand": 2},
}
BOARDS = {
    "daily": {},
    "weekly": {"period": "weekly"},
    "7d": {"period": "7d"},
    "24h": {"period": "24h"},
    "sold": {"period": "30d", "formula": "best-sellers"},
}
SHELVES = {f"{kind}-{name}": rules | board for kind, rules in KINDS.items() for name, board in BOARDS.items()}
PATH = "/api/v1/shelves"


def create_shelves(shop: Installation, workload: Workload) -> None:
    """Creates the shelves and waits for them. The hundred least popular products are marked as new."""
    new = {"released_at": shop.now.date() - timedelta(3), "price": Decimal(80)}
    product_store.update(
        shop.stores.ledger, [{"id": product} | new for product in workload.products[-100:]], "benchmark"
    )
    shop.api.call("PUT", "/admin/v1/formulas/best-sellers", {"unit": 1})
    for name, rules in SHELVES.items():
        shop.api.call("PUT", f"/admin/v1/shelves/{name}", rules)

    def is_ready(name: str) -> None:
        meta = shop.api.get(f"{PATH}/{name}").meta
        assert meta["previousReady"] and not meta["stale"]

    for name in SHELVES:
        eventually(partial(is_ready, name), 120)
