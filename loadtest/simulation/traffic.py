"""What shoppers do, and how producers send it."""

from datetime import datetime

from loadtest.simulation.model import BAD, IGNORED, Deed
from loadtest.simulation.world import DAY, World

PRODUCTS = [*(f"p{n}" for n in range(9)), "P1", "램프 'x'"]
USERS = ["ann", "bo", "cy", "di", "bot"]
CATEGORIES = ["Home", "Home > Lamps", "Toys"]
BRANDS = ["Acme", "Birch"]
KINDS = {"view": 10, "like": 3, "unlike": 1, "cart": 2, "order": 5, "refund": 1, IGNORED: 1, BAD: 0.5}
LATENESS = {0: 12, 3600: 3, DAY: 3, 9 * DAY: 1, -5000: 1.5}  # the last is rejected, until its time has nearly come
CENTS = [1999, 250_000, 1_000_000, None]


class Traffic:
    def __init__(self, world: World) -> None:
        self.world, self.random = world, world.random
        self.named: list[Deed] = []
        self.files: list[list[Deed]] = []
        self._made = 0

    def _new(self, named: bool, may_be_early: bool = True) -> Deed:
        random = self.random
        kind, late = self.world.pick(KINDS), self.world.pick(LATENESS)
        late = late if may_be_early else abs(late)
        at = datetime.fromtimestamp(int(self.world.now - late * random.uniform(0.75, 1)), self.world.zone)
        lines: list[tuple[str, int, int | None]] = [(random.choice(PRODUCTS), 1, None)]
        if kind in ("order", "refund"):
            products = random.choices(PRODUCTS, k=random.choice([1, 1, 2, 5]))
            lines = [(product, random.randint(1, 2), random.choice(CENTS)) for product in products]
        self._made += 1
        deed = Deed(f"e{self._made}", named, kind, at, random.choice(USERS), tuple(lines))
        if named:
            self.named.append(deed)
        return deed

    def _again(self) -> Deed:
        """Mostly a recent one. Now and then it is corrected."""
        deed = self.random.choice(self.named[-self.random.choice([5, 40, 10_000]) :])
        return deed._replace(lines=((self.random.choice(PRODUCTS), 1, 1999),)) if self.world.chance(0.1) else deed

    def message(self) -> Deed:
        return self._again() if self.named and self.world.chance(0.3) else self._new(self.world.chance(0.8))

    def file(self) -> list[Deed]:
        """One that was imported before, or a new one that overlaps the stream."""
        if self.files and self.world.chance(0.35):
            return self.random.choice(self.files)
        rows = [
            self._again() if self.named and self.world.chance(0.4) else self._new(self.world.chance(0.6), False)
            for _ in range(self.random.choice([3, 15, 40]))
        ]
        self.files.append([row for row in rows if row.at.timestamp() <= self.world.now])
        return self.files[-1]
