"""What the ledger should hold. It shares no code with the product."""

from collections import Counter
from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass, field
from datetime import date, datetime
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

from loadtest.recount import DEFAULT_WEIGHTS, ROLES, Act, recount
from loadtest.simulation import orders
from loadtest.simulation.deeds import IGNORED, SALES, Deed
from loadtest.simulation.orders import Part, Sent

COUNTERS = ("applied", "duplicate", "ignored", "rejected", "unpriced")

Scores = list[tuple[str, float]]
Visit = tuple[str, str, date]  # a person, a product and a day


class Counted(NamedTuple):
    deed: Deed
    topic: str | None
    import_id: int | None
    since: float = 0
    serial: int = 0
    lasting: bool = False  # of a voided event: whether an import had met its id
    parts: tuple[Part, ...] = ()  # what it counts, given the rest of its order
    parents: tuple[tuple[str, str], ...] = ()  # under which its variants' person is counted

    def visit(self, product: str) -> Visit:
        return self.deed.person, dict(self.parents).get(product, product), self.deed.at.date()

    def visits(self) -> set[Visit]:
        return {self.visit(part.product) for part in self.parts if part.kind in ROLES}

    def matches(self, where: dict[str, Any], *states: "Model") -> bool:
        """A product takes in those that are its variants in any of the states."""
        deed = self.deed
        family = (member for state in states for member in state.family(where["productId"]))
        return (
            where.get("userId", deed.user) == deed.user
            and where.get("orderId", deed.order) == deed.order
            and ("eventId" not in where or (deed.named and where["eventId"] == deed.tag))
            and ("anonymous" not in where or deed.user is None)
            and (deed.kind != "cancel" or not where.keys() & {"anonymous", "productId"})
            and where.get("topic", self.topic) == self.topic
            and where.get("importId", self.import_id) == self.import_id
            and where.get("from", deed.at).timestamp() <= deed.at.timestamp()
            and ("to" not in where or deed.at.timestamp() < where["to"].timestamp())
            and ("productId" not in where or not {line[0] for line in deed.lines}.isdisjoint(family))
        )


class Listing(NamedTuple):
    categories: tuple[str, ...] = ()
    brand: str | None = None
    active: bool = True
    hidden: bool = False
    parent_id: str | None = None
    in_stock: bool | None = None

    @property
    def is_for_sale(self) -> bool:
        return self.active and self.in_stock is not False

    def changed(self, fields: dict[str, Any]) -> "Listing":
        alone: dict[str, Any] = (
            {"categories": tuple(filter(None, [fields["category"]]))} if "category" in fields else {}
        )
        return self._replace(**{name: value for name, value in fields.items() if name != "category"} | alone)


class Question(NamedTuple):
    """A board, as a reader asks for it."""

    period: str
    day: date
    hour: int | None = None
    formula: str = "default"
    category: str = ""
    brand: str = ""

    def __str__(self) -> str:
        return " ".join(str(part) for part in self if part not in (None, ""))

    def admits(self, listing: Listing) -> bool:
        within = (f"{category} > ".startswith(f"{self.category} > ") for category in listing.categories)
        listed = listing.is_for_sale and not listing.hidden and not listing.parent_id
        return listed and (not self.category or any(within)) and self.brand in ("", listing.brand)


class Rules(NamedTuple):
    """All that decides a board's scores, besides the events."""

    weights: tuple[tuple[str, float], ...]
    rates: tuple[tuple[date, float], ...]


class Acts:
    """All that counts for one product, by serial. Each change makes a new one, so its scores can be kept.

    An event's person is in it as further acts, whose kinds are roles and whose user stands for the visit.
    """

    def __init__(self, acts: Iterable[tuple[int, Act]] = ()) -> None:
        self.acts = tuple(acts)
        self._scores: dict[object, float | None] = {}

    def counted(self) -> list[Act]:
        """With each visit's first act in each role."""
        acts = sorted((act for _, act in self.acts), key=lambda act: -act.at.hour)
        return [act for act in acts if not act.user] + list({(a.kind, a.user): a for a in acts if a.user}.values())

    def score(self, question: Question, rules: Rules) -> float | None:
        if (key := (question[:3], rules)) not in self._scores:
            board = recount(self.counted(), *question[:3], dict(rules.weights), dict(rules.rates))
            self._scores[key] = board[0][1] if board else None
        return self._scores[key]


@lru_cache(maxsize=10_000)
def _together(*family: Acts) -> Acts:
    """As if they had been done to one product."""
    return Acts((serial, act._replace(product="")) for member in family for serial, act in member.acts)


class Erasure(NamedTuple):
    user: str
    stand_in: str
    until: float
    blocked: bool


class Job(NamedTuple):
    kind: str
    params: dict[str, Any]
    owed: frozenset[int] = frozenset()  # the serials of events, or the ids of letters, that it must have dealt with
    last_letter: int = 0  # when it was asked for
    last_serial: int | None = None  # when a void first took something


@dataclass
class Model:
    counters: Counter[str] = field(default_factory=Counter)
    acts: dict[str, Acts] = field(default_factory=dict)  # by product
    kept: dict[str, Counted] = field(default_factory=dict)  # by tag
    visits: dict[Visit, str] = field(default_factory=dict)  # that are remembered, each with the user that its acts have
    blocked: set[str] = field(default_factory=set)
    erasures: tuple[Erasure, ...] = ()
    withdrawn: set[tuple[str, datetime]] = field(default_factory=set)  # sales that were voided or blocked
    expired: dict[tuple[str | None, bool], float] = field(default_factory=dict)  # by topic, and whether with an order
    lasting: set[str] = field(default_factory=set)  # tags that an import has met, and so outlive their events
    voided: dict[tuple[int, str], Counted] = field(default_factory=dict)  # by job and tag
    letters: dict[int, Counted] = field(default_factory=dict)  # by id
    records: set[int] = field(default_factory=set)  # of Kafka, that have been read
    offsets: dict[tuple[str, int], tuple[str, int]] = field(default_factory=dict)
    rows_imported: dict[int, int] = field(default_factory=dict)
    formulas: dict[str, dict[str, float]] = field(default_factory=lambda: {"default": DEFAULT_WEIGHTS})
    rates: dict[date, float] = field(default_factory=dict)
    catalogue: dict[str, Listing] = field(default_factory=dict)
    shelves: dict[str, dict[str, Any]] = field(default_factory=dict)  # their rules, by name
    jobs: dict[int, Job] = field(default_factory=dict)  # that were asked for
    serial: int = 0
    visits_made: int = 0
    catalogue_only: bool = False

    def copy(self) -> "Model":
        return Model(**{name: copy(value) for name, value in vars(self).items()})

    def receive(self, event: Counted, now: float, is_replay: bool = False) -> str:
        """Returns the message's outcome."""
        deed, erasure = event.deed, self.erasure_of(event.deed.user, event.deed.at.timestamp())
        expired = self.expired.get((event.topic, bool(deed.order)), 0)
        if deed.is_rejected(now):
            outcome = "rejected"
        elif deed.kind == IGNORED or deed.user in self.blocked or (erasure and erasure.blocked):
            outcome = "ignored"
            self._settle(deed.order, withdrawn=deed)
        elif deed.at.timestamp() <= expired and deed.tag not in self.remembered and not is_replay:
            outcome = "rejected"
        else:
            outcome = "applied" if self.count(event) else "duplicate"
        self.counters[outcome] += 1
        if outcome == "applied" and deed.kind in SALES:
            self.counters["unpriced"] += any(cents is None for _, _, cents in deed.lines)
        return outcome

    def erasure_of(self, user: str | None, at: float) -> Erasure | None:
        covering = (each for each in self.erasures if each.user == user and at <= each.until)
        return min(covering, key=lambda each: each.until, default=None)

    @property
    def remembered(self) -> set[str]:
        return self.kept.keys() | self.lasting

    def count(self, event: Counted) -> bool:
        """Unless its id is remembered."""
        deed = event.deed
        is_new = deed.tag not in self.kept and deed.tag not in self.lasting
        if event.import_id or event.lasting:
            self.lasting.add(deed.tag)
        if is_new:
            self.serial += 1
            if erasure := self.erasure_of(deed.user, deed.at.timestamp()):
                deed = deed._replace(user=erasure.stand_in)
            event = event._replace(deed=deed, serial=self.serial, parents=self.parents_of(deed), parts=())
            if deed.order and deed.kind in (*SALES, "cancel"):
                self._settle(deed.order, added=event)
            else:
                self.recount(event._replace(parts=tuple(orders.parts_of(deed))))
        return is_new

    def void(self, job_id: int, tags: list[str], now: float) -> None:
        """Those of one transaction."""
        going = [self.kept[tag] for tag in tags]
        for order in dict.fromkeys(event.deed.order for event in going):
            self._settle(order, gone=[event.deed for event in going if event.deed.order == order])
        for event in going:
            self._take_acts(self.kept.pop(tag := event.deed.tag))
            self.voided[job_id, tag] = event._replace(since=now, lasting=tag in self.lasting)
            self.lasting.discard(tag)

    def parents_of(self, deed: Deed) -> tuple[tuple[str, str], ...]:
        parents = {product: self.catalogue.get(product, Listing()).parent_id for product, _, _ in deed.lines}
        return tuple(sorted((product, parent) for product, parent in parents.items() if parent))

    def rename(self, tag: str, stand_in: str) -> None:
        """Its visits go with it, so whatever the user does later is another person's, until that is renamed too."""
        event = self.kept[tag]
        self.kept[tag] = event._replace(deed=event.deed._replace(user=stand_in))
        for visit in event.visits() & self.visits.keys():
            user, product = self.visits.pop(visit), visit[1]
            if (heir := self.visits.setdefault((stand_in, *visit[1:]), user)) != user:
                acts = self.acts[product].acts
                self.acts[product] = Acts((n, act._replace(user=heir) if act.user == user else act) for n, act in acts)

    def visits_of_kept(self) -> set[Visit]:
        return {visit for event in self.kept.values() for visit in event.visits()}

    def _settle(
        self, order: str | None, added: Counted | None = None, withdrawn: Deed | None = None, gone: Sequence[Deed] = ()
    ) -> None:
        """What is out for no reason that is still kept, stays out."""
        sales = {(order, deed.at) for deed in (*gone, withdrawn) if order and deed and deed.kind == "order"}
        if not order or not (added or sales or any(deed.kind in ("refund", "cancel") for deed in gone)):
            return

        def counted(events: list[Counted], out: dict[str, set[str]]) -> dict[str, list[Part]]:
            sent = [Sent(event.deed, bool(event.import_id)) for event in events]
            return orders.counted(sent, [at for each, at in self.withdrawn if each == order], out)

        kept = [e for e in self.kept.values() if e.deed.order == order and e.deed.kind in (*SALES, "cancel")]
        kept.sort(key=lambda event: event.serial)
        out = {
            tag: {part.product for part in explained} - {part.product for part in self.kept[tag].parts}
            for tag, explained in counted(kept, {}).items()
        }
        self.withdrawn |= sales
        events = [event for event in kept if event.deed not in gone] + ([added] if added else [])
        for event, parts in zip(events, counted(events, out).values(), strict=True):
            if event is added or tuple(parts) != event.parts:
                self.recount(event._replace(parts=tuple(parts)))

    def _take_acts(self, event: Counted) -> None:
        for product in {part.product for part in event.parts} | {visit[1] for visit in event.visits()}:
            self.acts[product] = Acts(each for each in self.acts[product].acts if each[0] != event.serial)

    def recount(self, event: Counted) -> None:
        """Keeps it, in place of what it has counted so far."""
        deed = event.deed
        if before := self.kept.get(deed.tag):
            self._take_acts(before)
        self.kept[deed.tag] = event
        for kind, product, quantity, amount in event.parts:
            cents = Fraction(amount, 100 * (1 if kind == "deduction" else quantity))
            acts = [Act(deed.tag, kind, product, deed.at, quantity, cents, counts_person=False)]
            if kind in ROLES:
                self.visits_made += 1
                user = self.visits.setdefault(visit := event.visit(product), f"visit {self.visits_made}")
                acts += [Act(deed.tag, role, visit[1], deed.at, user=user) for role in ROLES[kind]]
            for act in acts:
                self.acts[act.product] = Acts([*self.acts.get(act.product, Acts()).acts, (event.serial, act)])

    def rules(self, formula: str) -> Rules | None:
        weights = self.formulas.get(formula)
        return Rules(tuple(weights.items()), tuple(self.rates.items())) if weights else None

    def score(self, product: str, question: Question, rules: Rules) -> float | None:
        """None if it is not on the board."""
        return self.earned(product, question, rules) if self.lists(product, question) else None

    def lists(self, product: str, question: Question) -> bool:
        return question.admits(self.listing(product) or Listing(active=not self.catalogue_only))

    def listing(self, product: str) -> Listing | None:
        """A parent follows its variants."""
        variants = [self.catalogue[member] for member in sorted(self.family(product)[1:])]
        if not variants:
            return self.catalogue.get(product)
        family = [own := self.catalogue.get(product, Listing()), *variants]
        return own._replace(
            categories=next((each.categories for each in family if each.categories), ()),
            brand=next((each.brand for each in family if each.brand), None),
            active=own.active and any(variant.is_for_sale for variant in variants),
        )

    def earned(self, product: str, question: Question, rules: Rules) -> float | None:
        """Its score, were it listed."""
        family = [self.acts[member] for member in self.family(product) if member in self.acts]
        return _together(*family).score(question, rules) if family else None

    def family(self, product: str) -> list[str]:
        return [product, *(key for key, listing in self.catalogue.items() if listing.parent_id == product)]

    def catalogue_after(self, changes: dict[str, dict[str, Any]]) -> dict[str, Listing] | None:
        """None if a parent would be a variant."""
        after = self.catalogue | {key: self.catalogue.get(key, Listing()).changed(new) for key, new in changes.items()}
        parents = (after.get(listing.parent_id, Listing()) for listing in after.values() if listing.parent_id)
        return None if any(parent.parent_id for parent in parents) else after

    def board(self, question: Question) -> Scores:
        rules = self.rules(question.formula)
        assert rules
        products = {*self.acts, *filter(None, (listing.parent_id for listing in self.catalogue.values()))}
        scores = [(product, score) for product in products if (score := self.score(product, question, rules))]
        return sorted(scores, key=lambda entry: (entry[1], entry[0].encode()), reverse=True)
