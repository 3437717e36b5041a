"""What shoppers do, and how producers send it."""

from datetime import datetime

from loadtest.simulation.environment.world import DAY, World
from loadtest.simulation.reference.sim_events import BAD, IGNORED, SALES, Line, SimEvent

PRODUCTS = [*(f"p{n}" for n in range(9)), "P1", "램프 'x'"]
USERS = ["ann", "bo", "cy", "di", "bot"]
USER_FIELDS = {"userId": 5, "anonymousId": 1, "sessionId": 1}
CATEGORIES = ["Home", "Home > Lamps", "Toys"]
BRANDS = ["Acme", "Birch"]
KINDS = {"view": 10, "like": 3, "unlike": 1, "cart": 2, "order": 5, "refund": 2.5, "cancel": 2, IGNORED: 1, BAD: 0.5}
LATENESS = {0: 12, 3600: 3, DAY: 3, 9 * DAY: 1, 45 * DAY: 1, -5000: 1.5}  # the last is rejected for a while
TYPE_NAMES = {"order": [None, None, None, "PAYMENT_COMPLETED", "ORDER_COMPLETED"], "refund": [None, None, "REFUNDED"]}
CENTS = [1999, 250_000, 1_000_000, None]


class Traffic:
    def __init__(self, world: World) -> None:
        self.world, self.random = world, world.random
        self.named: list[SimEvent] = []
        self.files: list[list[SimEvent]] = []
        self.orders: list[SimEvent] = []  # the events that have an orderId
        self._made: list[SimEvent] = []

    def _recent(self, sim_events: list[SimEvent]) -> SimEvent:
        return self.random.choice(sim_events[-self.random.choice([5, 40, 10_000]) :])

    def _lines(self, kind: str, first: str) -> tuple[Line, ...]:
        random = self.random
        if kind not in SALES:
            return () if kind == "cancel" and self.world.chance(0.6) else ((first, 1, None),)
        products = [first, *random.choices(PRODUCTS, k=random.choice([0, 0, 1, 4]))]
        return tuple((product, random.randint(1, 3), random.choice(CENTS)) for product in products)

    def _new(self, named: bool, streamed: bool = True) -> SimEvent:
        world, random, number = self.world, self.random, len(self._made) + 1
        kind, late = world.pick(KINDS), world.pick(LATENESS)
        late = late if streamed else abs(late)
        at = datetime.fromtimestamp(int(world.now - late * random.uniform(0.75, 1)) - 1, world.zone)
        user, product, order = random.choice([*USERS, None, None]), random.choice(PRODUCTS), None
        if world.chance({"order": 0.85, "refund": 0.85, "cancel": 1, IGNORED: 0}.get(kind, 0.05)):
            order = f"o{number}"
        # A follow-up to an order, which may have only a cancel so far, or to a visit, in any hour of its day.
        follows_order = order and self.orders and world.chance(0.4 if kind == "order" else 0.8)
        if follows_order or (self._made and world.chance(0.4)):
            earlier = self._recent(self.orders if follows_order else self._made)
            order = earlier.order if follows_order else order
            user, product = earlier.user, random.choice(earlier.lines)[0] if earlier.lines else product
            at = min(earlier.at.replace(hour=random.randrange(4, 24), fold=0), at) if world.chance(0.7) else at
        at, field = at.replace(microsecond=number), world.pick(USER_FIELDS)
        sim_event = SimEvent(named, kind, at, self._lines(kind, product), user, field, order)
        if streamed and order and kind in ("order", "cancel") and int(order[1:]) % 3 == 0 and world.chance(0.9):
            sim_event = sim_event._replace(named=True, version=random.randint(1, 5) * 10**6 + number)
        elif order and kind in TYPE_NAMES:
            sim_event = sim_event._replace(type_name=random.choice(TYPE_NAMES[kind]))
            if kind == "refund" and named and world.chance(0.3):
                sim_event = sim_event._replace(lines=(), sum_cents=random.choice([500, 300_000]))
        self._made.append(sim_event)
        self.named += [sim_event] if sim_event.named else []
        self.orders += [sim_event] if order else []
        return sim_event

    def _again(self) -> SimEvent:
        """Returns an earlier event to resend, usually a recent one, and sometimes with corrected lines."""
        sim_event = self._recent(self.named)
        is_corrected = not sim_event.version and not sim_event.sum_cents and self.world.chance(0.1)
        return sim_event._replace(lines=((self.random.choice(PRODUCTS), 1, 1999),)) if is_corrected else sim_event

    def message(self) -> SimEvent:
        return self._again() if self.named and self.world.chance(0.3) else self._new(self.world.chance(0.8))

    def file(self) -> list[SimEvent]:
        """Returns a file to import: one that was imported before, or a new one that overlaps the stream."""
        if self.files and self.world.chance(0.35):
            return self.random.choice(self.files)
        rows = [
            self._again() if self.named and self.world.chance(0.4) else self._new(self.world.chance(0.6), False)
            for _ in range(self.random.choice([3, 15, 40]))
        ]
        self.files.append([row for row in rows if row.at.timestamp() <= self.world.now and not row.version])
        return self.files[-1]
