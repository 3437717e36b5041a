"""A model of what the ledger should contain. It shares no code with the product."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

from loadtest.recount import DEFAULT_WEIGHTS, ROLES, Act, recount
from loadtest.simulation.reference import orders
from loadtest.simulation.reference.orders import Part, Sent
from loadtest.simulation.reference.sim_events import IGNORED, SALES, SimEvent

COUNTERS = ("applied", "duplicate", "ignored", "rejected", "unpriced")

Scores = list[tuple[str, float]]
Visit = tuple[str, str, date, str]  # a person, a product, a day, and a country or "" for the whole shop


class Counted(NamedTuple):
    sim_event: SimEvent
    topic: str | None
    import_id: int | None
    since: float = 0
    serial: int = 0
    permanent: bool = False  # for a voided event: whether an import had made its id permanent
    parts: tuple[Part, ...] = ()  # what it counts, given the rest of its order
    parents: tuple[tuple[str, str], ...] = ()  # under which its variants' person is counted
    former_user: str | None = None  # if it was counted before its user was erased

    def visits_to(self, product: str) -> list[Visit]:
        sim_event, parent = self.sim_event, dict(self.parents).get(product, product)
        return [(sim_event.person, parent, sim_event.at.date(), each) for each in sorted({"", sim_event.country})]

    def renamed(self, user: str, stand_in: str) -> "Counted":
        former_user = self.former_user or (user if self.sim_event.user == user else None)
        return self._replace(sim_event=self.sim_event.renamed(user, stand_in), former_user=former_user)

    def visits(self) -> set[Visit]:
        return {visit for part in self.parts if part.kind in ROLES for visit in self.visits_to(part.product)}

    def matches(self, where: dict[str, Any], *states: "Model") -> bool:
        """Tests a void's filter. A product includes its variants in any of the states."""
        sim_event = self.sim_event
        family = (member for state in states for member in state.family(where["productId"]))
        return (
            ("userId" not in where or where["userId"] in sim_event.senders)
            and where.get("orderId", sim_event.order) == sim_event.order
            and ("eventId" not in where or (sim_event.named and where["eventId"] == sim_event.tag))
            and ("anonymous" not in where or sim_event.user is None)
            and (sim_event.kind != "cancel" or not where.keys() & {"anonymous", "productId"})
            and (sim_event.kind != "impression" or "productId" not in where)
            and where.get("topic", self.topic) == self.topic
            and where.get("importId", self.import_id) == self.import_id
            and where.get("from", sim_event.at).timestamp() <= sim_event.at.timestamp()
            and ("to" not in where or sim_event.at.timestamp() < where["to"].timestamp())
            and ("productId" not in where or not {line[0] for line in sim_event.lines}.isdisjoint(family))
        )


class Listing(NamedTuple):
    categories: tuple[str, ...] = ()
    brand: str | None = None
    active: bool = True
    hidden: bool = False
    parent_id: str | None = None
    in_stock: bool | None = None
    price: Decimal | None = None

    @property
    def is_for_sale(self) -> bool:
        return self.active and self.in_stock is not False

    def changed(self, fields: dict[str, Any]) -> "Listing":
        alone: dict[str, Any] = (
            {"categories": tuple(filter(None, [fields["category"]]))} if "category" in fields else {}
        )
        return self._replace(**{name: value for name, value in fields.items() if name != "category"} | alone)


class BoardQuery(NamedTuple):
    """A board, as a reader asks for it."""

    period: str
    day: date
    hour: int | None = None
    formula: str = "default"
    category: str = ""
    brand: str = ""
    country: str = ""
    by: str = ""  # "brand" or "category", to rank those

    def __str__(self) -> str:
        return " ".join(str(part) for part in self if part not in (None, ""))

    def groups(self, listing: Listing) -> set[str]:
        if self.by == "brand":
            return {listing.brand} if listing.brand else set()
        above = self.category.split(" > ") if self.category else []
        paths = (category.split(" > ")[: len(above) + 1] for category in listing.categories)
        return {" > ".join(path) for path in paths if path[:-1] == above}

    def admits(self, listing: Listing) -> bool:
        within = (f"{category} > ".startswith(f"{self.category} > ") for category in listing.categories)
        listed = listing.is_for_sale and not listing.hidden and not listing.parent_id
        return listed and (not self.category or any(within)) and self.brand in ("", listing.brand)


class Rules(NamedTuple):
    """Everything that decides a board's scores, besides the events."""

    weights: tuple[tuple[str, float], ...]
    rates: tuple[tuple[date, float], ...]


class Acts:
    """Everything that counts for one product, by serial. It is immutable, so its scores can be cached.

    An event's person is represented by further acts, whose kinds are roles and whose user identifies the visit.
    Those of a visit to a country count only there.
    """

    def __init__(self, acts: Iterable[tuple[int, Act]] = ()) -> None:
        self.acts = tuple(acts)
        self._scores: dict[object, float | None] = {}

    def counted(self, country: str = "") -> list[Act]:
        """Returns a country's acts or the whole shop's, with only the first of each visit in each role."""
        acts = [act for _, act in self.acts if act.country == country or not (country or act.user)]
        acts.sort(key=lambda act: -act.at.hour)
        return [act for act in acts if not act.user] + list({(a.kind, a.user): a for a in acts if a.user}.values())

    def score(self, board_query: BoardQuery, rules: Rules) -> float | None:
        if (key := (board_query[:3], board_query.country, rules)) not in self._scores:
            acts = self.counted(board_query.country)
            board = recount(acts, *board_query[:3], dict(rules.weights), dict(rules.rates))
            self._scores[key] = board[0][1] if board else None
        return self._scores[key]


@lru_cache(maxsize=10_000)
def _together(*family: Acts) -> Acts:
    """Merges a family's acts as if they were all on one product."""
    return Acts((serial, act._replace(product="")) for member in family for serial, act in member.acts)


class Erasure(NamedTuple):
    user: str
    stand_in: str
    until: float
    blocked: bool


class Job(NamedTuple):
    kind: str
    params: dict[str, Any]
    required: frozenset[int] = frozenset()  # the serials of events, or the ids of letters, that it must handle
    last_letter: int = 0  # when the job was requested
    last_serial: int | None = None  # when a void first removed an event


class Experiment(NamedTuple):
    shelf: str
    rules: dict[str, Any]
    start: float
    after_serial: int  # of the last event that was counted before it was started
    end: float = math.inf
    last_made: int = 0  # the number of the last event that had been made when it was ended


@dataclass
class Model:
    counters: Counter[str] = field(default_factory=Counter)
    acts: dict[str, Acts] = field(default_factory=dict)  # by product
    kept: dict[str, Counted] = field(default_factory=dict)  # by tag
    past: list[Counted] = field(default_factory=list)  # the events that have expired
    times: set[datetime] = field(default_factory=set)  # of every event that was ever counted
    visits: dict[Visit, str] = field(default_factory=dict)  # the stored visits, each with the user that its acts have
    blocked: set[str] = field(default_factory=set)
    erasures: tuple[Erasure, ...] = ()
    withdrawn: set[tuple[str, datetime]] = field(default_factory=set)  # sales that were voided or blocked
    expired: dict[tuple[str | None, bool], float] = field(default_factory=dict)  # by topic, and whether with an order
    permanent: set[str] = field(default_factory=set)  # tags seen in an import, which never expire
    voided: dict[tuple[int, str], Counted] = field(default_factory=dict)  # by job and tag
    last_voided: dict[str, int] = field(default_factory=dict)  # the serial, by tag
    letters: dict[int, Counted] = field(default_factory=dict)  # by id
    records: set[int] = field(default_factory=set)  # the Kafka records that have been read
    offsets: dict[tuple[str, int], tuple[str, int]] = field(default_factory=dict)
    rows_imported: dict[int, int] = field(default_factory=dict)
    formulas: dict[str, dict[str, float]] = field(default_factory=lambda: {"default": DEFAULT_WEIGHTS})
    rates: dict[date, float] = field(default_factory=dict)
    catalogue: dict[str, Listing] = field(default_factory=dict)
    shelves: dict[str, dict[str, Any]] = field(default_factory=dict)  # their rules, by name
    ever_named: set[str] = field(default_factory=set)  # shelves
    first_on_shelf: int | None = None  # the serial of the first impression or click
    experiments: dict[int, Experiment] = field(default_factory=dict)  # by id
    final_credit: dict[date, object] = field(default_factory=dict)  # as it was first seen, on days that can't change
    signals_lost_at: float = 0  # when a writer last committed whose clock may have been days ahead
    jobs: dict[int, Job] = field(default_factory=dict)  # those that were requested
    serial: int = 0
    visits_made: int = 0
    catalogue_only: bool = False

    def copy(self) -> "Model":
        return Model(**{name: copy(value) for name, value in vars(self).items()})

    def receive(self, event: Counted, now: float, is_replay: bool = False) -> str:
        """Applies a message, and returns its outcome."""
        sim_event = event.sim_event
        expired = self.expired.get((event.topic, bool(sim_event.order)), 0)
        if sim_event.is_rejected(now):
            outcome = "rejected"
        elif self._ignores(sim_event):
            outcome = "ignored"
            self._settle(sim_event.order, withdrawn=sim_event)
        elif sim_event.at.timestamp() <= expired and sim_event.tag not in self.remembered and not is_replay:
            outcome = "rejected"
        else:
            outcome = "applied" if self.count(event) else "duplicate"
        self.counters[outcome] += 1
        if outcome == "applied" and sim_event.kind in SALES:
            self.counters["unpriced"] += any(cents is None for _, _, cents in sim_event.lines)
        return outcome

    def _ignores(self, sim_event: SimEvent) -> bool:
        erasures = (self.erasure_of(user, sim_event.at.timestamp()) for user in sim_event.senders)
        is_blocked = bool(sim_event.senders & self.blocked) or any(each and each.blocked for each in erasures)
        return is_blocked or sim_event.kind == IGNORED or sim_event.shelf not in (None, *self.ever_named)

    def erasure_of(self, user: str | None, at: float) -> Erasure | None:
        covering = (each for each in self.erasures if each.user == user and at <= each.until)
        return min(covering, key=lambda each: each.until, default=None)

    @property
    def remembered(self) -> set[str]:
        return self.kept.keys() | self.permanent

    def count(self, event: Counted) -> bool:
        """Counts an event unless its id has been seen, and returns whether it did."""
        sim_event = event.sim_event
        is_new = sim_event.tag not in self.kept and sim_event.tag not in self.permanent
        if event.import_id or event.permanent:
            self.permanent.add(sim_event.tag)
        if is_new:
            self.serial += 1
            self.times.add(sim_event.at)
            if sim_event.shelf and not self.first_on_shelf:
                self.first_on_shelf = self.serial
            for user in sim_event.ids:
                if erasure := self.erasure_of(user, sim_event.at.timestamp()):
                    sim_event = sim_event.renamed(user, erasure.stand_in)
            event = event._replace(
                sim_event=sim_event, serial=self.serial, parents=self.parents_of(sim_event), parts=(), former_user=None
            )
            if sim_event.order and sim_event.kind in (*SALES, "cancel"):
                self._settle(sim_event.order, added=event)
            else:
                self.recount(event._replace(parts=tuple(orders.parts_of(sim_event))))
        return is_new

    def void(self, job_id: int, tags: list[str], now: float) -> None:
        """Voids the events of one transaction."""
        removing = [self.kept[tag] for tag in tags]
        for order in dict.fromkeys(event.sim_event.order for event in removing):
            self._settle(order, gone=[event.sim_event for event in removing if event.sim_event.order == order])
        for event in removing:
            self._take_acts(self.kept.pop(tag := event.sim_event.tag))
            self.voided[job_id, tag] = event._replace(since=now, permanent=tag in self.permanent)
            self.permanent.discard(tag)
            self.last_voided[tag] = event.serial

    def parents_of(self, sim_event: SimEvent) -> tuple[tuple[str, str], ...]:
        parents = {product: self.catalogue.get(product, Listing()).parent_id for product, _, _ in sim_event.lines}
        return tuple(sorted((product, parent) for product, parent in parents.items() if parent and not sim_event.shelf))

    def rename(self, tag: str, erased: str, stand_in: str) -> None:
        """Moves an event and its visits to a pseudonym.

        The user's later events count as another person until renamed.
        """
        event = self.kept[tag]
        self.kept[tag] = event.renamed(erased, stand_in)
        moving = {visit[:3] for visit in event.visits()} if event.sim_event.user == erased else set()
        for visit in [visit for visit in self.visits if visit[:3] in moving]:
            user, product = self.visits.pop(visit), visit[1]
            if (target := self.visits.setdefault((stand_in, *visit[1:]), user)) != user:
                acts = self.acts[product].acts
                self.acts[product] = Acts(
                    (n, act._replace(user=target) if act.user == user else act) for n, act in acts
                )

    def visits_of_kept(self) -> set[Visit]:
        return {visit for event in self.kept.values() for visit in event.visits()}

    def _settle(
        self,
        order: str | None,
        added: Counted | None = None,
        withdrawn: SimEvent | None = None,
        gone: Sequence[SimEvent] = (),
    ) -> None:
        """Recounts an order. A line that was excluded by an event which has since expired stays excluded."""
        sales = {
            (order, sim_event.at)
            for sim_event in (*gone, withdrawn)
            if order and sim_event and sim_event.kind == "order"
        }
        if not order or not (added or sales or any(sim_event.kind in ("refund", "cancel") for sim_event in gone)):
            return

        def counted(events: list[Counted], out: dict[str, set[str]]) -> dict[str, list[Part]]:
            sent = [Sent(event.sim_event, bool(event.import_id), event.parts) for event in events]
            return orders.counted(sent, [at for each, at in self.withdrawn if each == order], out)

        kept = [e for e in self.kept.values() if e.sim_event.order == order and e.sim_event.kind in (*SALES, "cancel")]
        kept.sort(key=lambda event: event.serial)
        out = {
            tag: {part.product for part in explained} - {part.product for part in self.kept[tag].parts}
            for tag, explained in counted(kept, {}).items()
        }
        self.withdrawn |= sales
        events = [event for event in kept if event.sim_event not in gone] + ([added] if added else [])
        for event, parts in zip(events, counted(events, out).values(), strict=True):
            if event is added or tuple(parts) != event.parts:
                self.recount(event._replace(parts=tuple(parts)))

    def _take_acts(self, event: Counted) -> None:
        for product in {part.product for part in event.parts} | {visit[1] for visit in event.visits()}:
            self.acts[product] = Acts(each for each in self.acts[product].acts if each[0] != event.serial)

    def recount(self, event: Counted) -> None:
        """Stores an event, replacing what it counted before."""
        sim_event = event.sim_event
        if before := self.kept.get(sim_event.tag):
            self._take_acts(before)
        self.kept[sim_event.tag] = event
        for kind, product, quantity, amount, country in event.parts:
            cents = Fraction(amount, 100 * (1 if kind == "deduction" else quantity))
            acts = [Act(sim_event.tag, kind, product, sim_event.at, quantity, cents, None, False, country)]
            for visit in event.visits_to(product) if kind in ROLES else ():
                self.visits_made += 1
                user = self.visits.setdefault(visit, f"visit {self.visits_made}")
                person = Act(sim_event.tag, kind, visit[1], sim_event.at, user=user, country=visit[3])
                acts += [person._replace(kind=role) for role in ROLES[kind]]
            for act in acts:
                self.acts[act.product] = Acts([*self.acts.get(act.product, Acts()).acts, (event.serial, act)])

    def rules(self, formula: str) -> Rules | None:
        weights = self.formulas.get(formula)
        return Rules(tuple(weights.items()), tuple(self.rates.items())) if weights else None

    def score(self, product: str, board_query: BoardQuery, rules: Rules) -> float | None:
        """Returns a product's score, or None if it is not on the board."""
        return self.earned(product, board_query, rules) if self.lists(product, board_query) else None

    def lists(self, product: str, board_query: BoardQuery) -> bool:
        return board_query.admits(self.listing(product) or Listing(active=not self.catalogue_only))

    def listing(self, product: str) -> Listing | None:
        """Returns a product's listing. A parent inherits from its variants."""
        variants = [self.catalogue[member] for member in sorted(self.family(product)[1:])]
        if not variants:
            return self.catalogue.get(product)
        family = [own := self.catalogue.get(product, Listing()), *variants]
        return own._replace(
            categories=next((each.categories for each in family if each.categories), ()),
            brand=next((each.brand for each in family if each.brand), None),
            active=own.active and any(variant.is_for_sale for variant in variants),
            price=min((each.price for each in variants if each.price and each.is_for_sale), default=own.price),
        )

    def earned(self, product: str, board_query: BoardQuery, rules: Rules) -> float | None:
        """Returns the score that a product would have if it were listed."""
        family = [self.acts[member] for member in self.family(product) if member in self.acts]
        return _together(*family).score(board_query, rules) if family else None

    def family(self, product: str) -> list[str]:
        return [product, *(key for key, listing in self.catalogue.items() if listing.parent_id == product)]

    def catalogue_after(self, changes: dict[str, dict[str, Any]]) -> dict[str, Listing] | None:
        """Returns the catalogue after the changes, or None if they would make a parent a variant."""
        after = self.catalogue | {key: self.catalogue.get(key, Listing()).changed(new) for key, new in changes.items()}
        parents = (after.get(listing.parent_id, Listing()) for listing in after.values() if listing.parent_id)
        return None if any(parent.parent_id for parent in parents) else after

    def board(self, board_query: BoardQuery) -> Scores:
        rules = self.rules(board_query.formula)
        assert rules
        products = {*self.acts, *filter(None, (listing.parent_id for listing in self.catalogue.values()))}
        scores = [(product, score) for product in products if (score := self.score(product, board_query, rules))]
        if board_query.by:
            sums = Counter[str]()
            for product, score in scores:
                sums.update(dict.fromkeys(board_query.groups(self.listing(product) or Listing()), round(score * 10**6)))
            scores = [(group, total / 10**6) for group, total in sums.items()]
        return sorted(scores, key=lambda entry: (entry[1], entry[0].encode()), reverse=True)
