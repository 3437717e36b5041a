"""Generates millions of messages quickly: 100,000 Zipf-distributed products, a million users and 1% duplicates."""

import numpy as np

from loadtest.installation import Installation

PRODUCTS, USERS = 100_000, 1_000_000
CHUNK = 100_000
SHARES = 0.9, 0.06, 0.04
MILLIONTHS = np.array([100_000, 200_000, 1_750_000])
KINDS = '"view"', '"like"', '"order", "price": 25000, "quantity": 1'


class Backlog:
    """A backlog in Kafka. All events have the same timestamp, so the four live boards are equal."""

    def __init__(self, shop: Installation) -> None:
        self.shop, self.events = shop, 0
        self._random, self._at = np.random.default_rng(1), int(shop.clock() * 1000)
        self._totals = np.zeros(PRODUCTS + 1, np.int64)
        self._popularity = np.cumsum(1 / np.arange(1, PRODUCTS + 1))

    def send(self, count: int) -> None:
        for size in [min(CHUNK, count - first) for first in range(0, count, CHUNK)]:
            rng = self._random
            products = np.searchsorted(self._popularity, rng.random(size) * self._popularity[-1]) + 1
            kinds, users, digits = (
                rng.choice(3, size, p=SHARES),
                rng.integers(USERS, size=size),
                rng.bytes(16 * size).hex(),
            )
            np.add.at(self._totals, products, MILLIONTHS[kinds])
            ids = (digits[at : at + 32] for at in range(0, len(digits), 32))
            messages = [
                f'{{"eventId": "{i[:8]}-{i[8:12]}-{i[12:16]}-{i[16:20]}-{i[20:]}", "eventType": {KINDS[kind]},'
                f' "productId": {product}, "memberId": {user}, "occurredAt": {self._at}}}'.encode()
                for i, kind, product, user in zip(ids, kinds.tolist(), products.tolist(), users.tolist(), strict=True)
            ]
            self.shop.send(messages + messages[::100])
        self.events += count

    @property
    def leaders(self) -> list[tuple[str, float]]:
        return [(str(product), int(self._totals[product]) / 1e6) for product in np.argsort(-self._totals)[:3]]
