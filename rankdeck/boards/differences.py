"""The differences that a drift check finds between a board in Redis and a recount."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

SAMPLES = 20


@dataclass
class Differences:
    checked: int = 0
    products: set[str] = field(default_factory=set)
    samples: list[dict[str, Any]] = field(default_factory=list)

    def compare(self, found: Mapping[str, float | None], expected: dict[str, float]) -> None:
        if found == expected:
            return
        for product, score in found.items():
            if score != expected.get(product) and product not in self.products:
                self.products.add(product)
                if len(self.samples) < SAMPLES:
                    self.samples.append({"productId": product, "redis": score, "ledger": expected.get(product)})
