"""What shoppers do, and how producers send it."""

from datetime import datetime, timedelta

from loadtest.simulation.environment.world import DAY, World
from loadtest.simulation.reference.sim_events import BAD, IGNORED, ON_SHELF, SALES, Line, SimEvent

PRODUCTS = [*(f"p{n}" for n in range(9)), "P1", "램프 'x'"]
USERS = ["ann", "bo", "cy", "di", "bot"]
USER_FIELDS = {"userId": 5, "anonymousId": 1, "sessionId": 1}
CATEGORIES = ["Home", "Home > Lamps", "Toys"]
BRANDS = ["Acme", "Birch"]
COUNTRIES = ["DE", "KR"]
SHELVES = {"home": 6, "side": 3, "never-made": 0.5}
KINDS = {"view": 8, "like": 3, "unlike": 1, "cart": 2, "order": 6, "refund": 2.5, "cancel": 2, IGNORED: 1, BAD: 0.5}
KINDS |= {"impression": 2, "click": 4}
ORDER_ID_CHANCES = {"order": 0.85, "refund": 0.85, "cancel": 1, IGNORED: 0, "impression": 0, "click": 0}
LATENESS = {0: 12, 3600: 3, DAY: 3, 9 * DAY: 1, 45 * DAY: 1, -5000: 1.5}  # the last is rejected for a while
TYPE_NAMES = {"order": [None, None, None, "PAYMENT_COMPLETED", "ORDER_COMPLETED"], "refund": [None, None, "REFUNDED"]}
CENTS = [1999, 250_000, 1_000_000, None]


class Traffic:
    def __init__(self, world: World) -> None:
        self.world, self.random = world, world.random
        self.named: list[SimEvent] = []
        self.files: list[list[SimEvent]] = []
        self.orders: list[SimEvent] = []  # the events that have an orderId
        self.made: list[SimEvent] = []  # each has its number, from 1, as the microseconds of its time
        self.countries = self.random.choice([[""], *[["", *COUNTRIES, COUNTRIES[0]]] * 4])

    def _recent(self, sim_events: list[SimEvent]) -> SimEvent:
        return self.random.choice(sim_events[-self.random.choice([5, 40, 10_000]) :])

    def _lines(self, kind: str, first: str) -> tuple[Line, ...]:
        random = self.random
        if kind == "impression":
            return tuple((product, 1, None) for product in random.sample(PRODUCTS, random.choice([0, 1, 3, 3])))
        if kind not in SALES:
            return () if kind == "cancel" and self.world.chance(0.6) else ((first, 1, None),)
        products = [first, *random.choices(PRODUCTS, k=random.choice([0, 0, 1, 4]))]
        return tuple((product, random.randint(1, 3), random.choice(CENTS)) for product in products)

    def _new(self, named: bool, streamed: bool = True) -> SimEvent:
        world, random, number = self.world, self.random, len(self.made) + 1
        kind, late = world.pick(KINDS), world.pick(LATENESS)
        late = late if streamed else abs(late)
        at = datetime.fromtimestamp(int(world.now - late * random.uniform(0.75, 1)) - 1, world.zone)
        user, product, order = random.choice([*USERS, None, None]), random.choice(PRODUCTS), None
        if world.chance(ORDER_ID_CHANCES.get(kind, 0.05)):
            order = f"o{number}"
        # A follow-up to an order, which may have only a cancel so far, or to a visit, in any hour of its day.
        follows_order = order and self.orders and world.chance(0.4 if kind == "order" else 0.8)
        if follows_order or (self.made and world.chance(0.4)):
            earlier = self._recent(self.orders if follows_order else self.made)
            order = earlier.order if follows_order else order
            user, product = earlier.user, random.choice(earlier.lines)[0] if earlier.lines else product
            at = min(earlier.at.replace(hour=random.randrange(4, 24), fold=0), at) if world.chance(0.7) else at
        field, country = world.pick(USER_FIELDS), random.choice(self.countries)
        sim_event = SimEvent(named, kind, at, self._lines(kind, product), user, field, order, country=country)
        if user and field == "userId" and kind in ("order", *ON_SHELF) and world.chance(0.25):
            sim_event = sim_event._replace(anonymous=random.choice([each for each in USERS if each != user]))
        if kind in ON_SHELF:
            slot = random.choice([1, 2, None]) if kind == "click" else None
            sim_event = sim_event._replace(shelf=world.pick(SHELVES), slot=slot)
        if streamed and order and kind in ("order", "cancel") and int(order[1:]) % 3 == 0 and world.chance(0.9):
            sim_event = sim_event._replace(named=True, version=random.randint(1, 5) * 10**6 + number)
        elif order and kind in TYPE_NAMES:
            sim_event = sim_event._replace(type_name=random.choice(TYPE_NAMES[kind]))
            if kind == "refund" and named and world.chance(0.3):
                sim_event = sim_event._replace(lines=(), sum_cents=random.choice([500, 300_000]))
        return self._numbered(sim_event)

    def _numbered(self, sim_event: SimEvent) -> SimEvent:
        sim_event = sim_event._replace(at=sim_event.at.replace(microsecond=len(self.made) + 1))
        self.made.append(sim_event)
        self.named += [sim_event] if sim_event.named else []
        self.orders += [sim_event] if sim_event.order else []
        return sim_event

    def _again(self) -> SimEvent:
        """Returns an earlier event to resend, usually a recent one, and sometimes with corrected lines."""
        sim_event = self._recent(self.named)
        is_corrected = not sim_event.version and not sim_event.sum_cents and self.world.chance(0.1)
        return sim_event._replace(lines=((self.random.choice(PRODUCTS), 1, 1999),)) if is_corrected else sim_event

    def message(self) -> SimEvent:
        return self._again() if self.named and self.world.chance(0.3) else self._new(self.world.chance(0.8))

    def visit(self, user: str, events: int) -> list[SimEvent]:
        """Returns views by one person of one product, just now."""
        random, at = self.random, self.world.local - timedelta(seconds=1)
        view = SimEvent(True, "view", at, ((random.choice(PRODUCTS), 1, None),), user)
        return [self._numbered(view._replace(country=random.choice(self.countries))) for _ in range(events)]

    def tied_states(self) -> list[SimEvent]:
        """Returns a new order's sale and its cancel, at one version, in either order."""
        random, at, order = self.random, self.world.local - timedelta(seconds=1), f"o{len(self.made) + 1}"
        sale = SimEvent(True, "order", at, self._lines("order", random.choice(PRODUCTS)), random.choice(USERS))
        sale = sale._replace(order=order, version=3 * 10**6 + len(self.made) + 1)
        cancel = sale._replace(kind="cancel", lines=random.choice([(), ((sale.lines[0][0], 1, None),)]))
        return list(map(self._numbered, random.sample([sale, cancel], 2)))

    def journey(self) -> list[SimEvent]:
        """Returns a shopper's impression, click, sale and perhaps refund, in any order."""
        world, random, user = self.world, self.random, self.random.choice(USERS)
        at = datetime.fromtimestamp(int(world.now) - 1, world.zone)
        lines = self._lines("order", random.choice(PRODUCTS))
        sale = SimEvent(True, "order", at, lines, user, order=f"o{len(self.made) + 1}")
        earlier = random.choice([-1, 0, 60, 60, 7 * DAY - 1, 7 * DAY])
        seen_at = datetime.fromtimestamp(at.timestamp() - earlier, world.zone)
        if world.chance(0.3):  # they sign in only to buy
            sale = sale._replace(user=random.choice([each for each in USERS if each != user]), anonymous=user)
        click = SimEvent(True, "click", seen_at, ((lines[0][0], 1, None),), user, shelf=world.pick(SHELVES), slot=1)
        refund = sale._replace(kind="refund", anonymous=None, lines=((lines[0][0], 1, None),))
        steps = [click._replace(kind="impression", slot=None), click, sale, *[refund] * world.chance(0.4)]
        return list(map(self._numbered, random.sample(steps, len(steps))))

    def amended_order(self, shelf: str, clicked: str, sold: str, cancelled: str) -> list[SimEvent]:
        """Returns a new visitor's impression and two clicks, and their order's two sales, refund and cancel."""
        number, at = len(self.made) + 1, self.world.local
        click = SimEvent(True, "click", at, ((clicked, 1, None),), f"guest{number}", shelf=shelf)
        lines = (sold, 2, 1999), (cancelled, 1, 1999)
        sale = SimEvent(True, "order", at, lines, f"member{number}", order=f"o{number}")
        first, second = self.countries[1:3] or ["", ""]
        steps = [
            click._replace(kind="impression"),
            click,
            click._replace(lines=((cancelled, 1, None),)),
            sale._replace(anonymous=click.user, country=first),
            sale._replace(lines=lines[:1], country=second),
            sale._replace(kind="refund", lines=lines[:1]),
            sale._replace(kind="cancel", lines=((cancelled, 1, None),)),
        ]
        return list(map(self._numbered, steps))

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
