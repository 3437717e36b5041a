"""Seeded traffic."""

import random
import uuid
from collections.abc import Mapping
from datetime import datetime, timedelta
from itertools import accumulate

from loadtest.recount import Act

BENCHMARK_MIX = {"view": 90, "like": 6, "order": 4}
EVERY_KIND = {"view": 60, "like": 10, "unlike": 4, "cart": 8, "order": 14, "refund": 4}


class Workload:
    """Generates actions on products "1" to `products`, with Zipf-distributed popularity."""

    def __init__(self, seed: int, products: int, mix: Mapping[str, int] = EVERY_KIND) -> None:
        self.random, self.mix = random.Random(seed), mix
        self.products = [str(number) for number in range(1, products + 1)]
        self._popularity = list(accumulate(1 / number for number in range(1, products + 1)))

    def acts(self, count: int, until: datetime, days: float = 0) -> list[Act]:
        """Returns actions spread evenly over the days before `until`, in no order."""
        rng = self.random
        products = rng.choices(self.products, cum_weights=self._popularity, k=count)
        kinds = rng.choices(list(self.mix), list(self.mix.values()), k=count)
        acts = []
        for product, kind in zip(products, kinds, strict=True):
            at = until - timedelta(seconds=rng.randint(0, int(days * 86400))) if days else until
            sale = (rng.randint(1, 3), rng.randint(1, 400) * 12_345) if kind in ("order", "refund") else (1, 0)
            event_id = str(uuid.UUID(int=rng.getrandbits(128), version=4))
            acts.append(Act(event_id, kind, product, at, *sale, str(rng.randint(1, 50_000))))
        return acts

    def with_duplicates(self, acts: list[Act], share: float = 0.01) -> list[bytes]:
        """Returns the actions' messages, with random duplicates of earlier ones mixed in."""
        messages: list[bytes] = []
        for act in acts:
            messages.append(act.message())
            if self.random.random() < share:
                messages.append(self.random.choice(messages))
        return messages
