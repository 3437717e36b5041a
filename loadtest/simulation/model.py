"""What the ledger should hold. It shares no code with the product."""

from collections import Counter
from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass, field
from datetime import date
from functools import lru_cache
from typing import Any, NamedTuple

from loadtest.recount import DEFAULT_WEIGHTS, ROLES, Act, recount
from loadtest.simulation.deeds import IGNORED, SALES, Deed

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
    out: frozenset[str] = frozenset()  # the products whose lines a cancel or a newer state has taken out

    def visits(self) -> set[Visit]:
        deed = self.deed
        products = {line[0] for line in deed.lines} - self.out if deed.kind in ROLES else ()
        return {(deed.person, product, deed.at.date()) for product in products}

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
        listed = listing.active and not listing.hidden and not listing.parent_id
        return listed and (not self.category or any(within)) and self.brand in ("", listing.brand)


class Rules(NamedTuple):
    """All that decides a board's scores, besides the events."""

    weights: tuple[tuple[str, float], ...]
    rates: tuple[tuple[date, float], ...]


class Acts:
    """All that counts for one product, by serial. Each change makes a new one, so its scores can be kept."""

    def __init__(self, acts: Iterable[tuple[int, Act]] = ()) -> None:
        self.acts = tuple(acts)
        self._scores: dict[object, float | None] = {}

    def score(self, question: Question, rules: Rules) -> float | None:
        if (key := (question[:3], rules)) not in self._scores:
            acts = [act for _, act in self.acts]
            board = recount(acts, *question[:3], dict(rules.weights), dict(rules.rates))
            self._scores[key] = board[0][1] if board else None
        return self._scores[key]


@lru_cache(maxsize=10_000)
def _together(*family: Acts) -> Acts:
    """As if they had been done to one product. People still count for each variant, since its visits are its own."""
    return Acts((serial, act._replace(product="")) for member in family for serial, act in member.acts)


def _taken_out(event: Counted, rulings: list[Counted]) -> frozenset[str]:
    deed = event.deed
    return frozenset(line[0] for line in deed.lines if any(each.deed.takes_out(deed, line[0]) for each in rulings))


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
    catalogue_only: bool = False

    def copy(self) -> "Model":
        return Model(**{name: copy(value) for name, value in vars(self).items()})

    def receive(self, event: Counted, now: float) -> str:
        """Returns the message's outcome."""
        deed = event.deed
        if deed.is_rejected(now):
            outcome = "rejected"
        elif deed.kind == IGNORED or deed.user in self.blocked:
            outcome = "ignored"
        else:
            outcome = "applied" if self.count(event) else "duplicate"
        self.counters[outcome] += 1
        if outcome == "applied" and deed.kind in SALES:
            self.counters["unpriced"] += any(cents is None for _, _, cents in deed.lines)
        return outcome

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
            self.kept[deed.tag] = event = event._replace(serial=self.serial)
            others = self._of_order(deed.order)
            self._recount(event, _taken_out(event, others))
            for other in others:
                if other is not event and (out := other.out | _taken_out(other, [event])) != other.out:
                    self._recount(other, out)
        return is_new

    def void(self, job_id: int, tag: str, now: float) -> None:
        event = self.kept.pop(tag)
        self._take_acts(event)
        self.voided[job_id, tag] = event._replace(since=now, lasting=tag in self.lasting)
        self.lasting.discard(tag)
        if event.deed.kind == "cancel" or event.deed.version:
            for other in (others := self._of_order(event.deed.order)):
                self._recount(other, _taken_out(other, others))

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

    def _of_order(self, order: str | None) -> list[Counted]:
        return [event for event in self.kept.values() if event.deed.order == order] if order else []

    def _take_acts(self, event: Counted) -> None:
        for product in {line[0] for line in event.deed.lines} & self.acts.keys():
            self.acts[product] = Acts(each for each in self.acts[product].acts if each[0] != event.serial)

    def _recount(self, event: Counted, out: frozenset[str]) -> None:
        deed = event.deed
        self._take_acts(event)
        self.kept[deed.tag] = event._replace(out=out)
        for product, quantity, cents in deed.lines if deed.kind != "cancel" else ():
            if product not in out:
                visit, unique = (deed.person, product, deed.at.date()), f"{event.serial} {self.serial} {product}"
                user = self.visits.setdefault(visit, unique) if deed.kind in ROLES else None
                act = Act(deed.tag, deed.kind, product, deed.at, quantity, cents or 0, user)
                self.acts[product] = Acts([*self.acts.get(product, Acts()).acts, (event.serial, act)])

    def rules(self, formula: str) -> Rules | None:
        weights = self.formulas.get(formula)
        return Rules(tuple(weights.items()), tuple(self.rates.items())) if weights else None

    def score(self, product: str, question: Question, rules: Rules) -> float | None:
        """None if it is not on the board."""
        return self.earned(product, question, rules) if self.lists(product, question) else None

    def lists(self, product: str, question: Question) -> bool:
        return question.admits(self.catalogue.get(product, Listing(active=not self.catalogue_only)))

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
