"""Explains in a sentence why a product is or is not on a shelf."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple, Protocol

from rankdeck.rules.catalogue.products import Product
from rankdeck.rules.scoring.boards import EVERYTHING, Board, Segment
from rankdeck.rules.shelves.arrangement import Catalogue, Conditions, Placed, arrange, brand_limit, brand_of
from rankdeck.rules.shelves.definition import Shelf


class Rankings(Protocol):
    def ranked(self, board: Board) -> Iterable[str]:
        """Returns the board's products, as `arrange` needs them."""

    def place(self, board: Board, product: str) -> tuple[int, float] | tuple[None, None]:
        """Returns the product's rank and score."""


class Verdict(NamedTuple):
    slot: int | None
    reason: str


def why(shelf: Shelf, segment: Segment, rankings: Rankings, catalogue: Catalogue, now: datetime, asked: str) -> Verdict:
    """Returns the product's slot and the explanation. For a variant, it explains the parent."""
    case = _Explainer(shelf, segment, rankings, catalogue, now, catalogue.parent_of(asked))
    slot = next((slot for slot, each in enumerate(case.shown, 1) if each.product_id == case.product), None)
    finding = case.presence(case.shown[slot - 1]) if slot else case.absence() + case.inactive_pin()
    subject = "It" if case.product == asked else f"It is a variant of {case.product}, which"
    return Verdict(slot, f"{subject} {finding}.")


def _time(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M}"


def _exclusion_reason(field: str, product: Product) -> str:
    side, part, *name = field.split(".", 2)
    if name:
        value = product.attributes.get(name[0])
        fact = f"has no {name[0]}" if value is None else f"has the {name[0]} {value!r}"
    elif part == "productId":
        return f"is excluded by {field}"
    elif part == "category":
        fact = f"is in {', '.join(product.categories) or 'no category'}"
    elif part == "brand":
        fact = f"has the brand {brand_of(product)}" if brand_of(product) else "has no brand"
    elif part == "newWithinDays":
        fact = f"has the release date {product.released_at}" if product.released_at else "has no release date"
    else:
        fact = "has no price" if product.price is None else f"has the price {product.price.normalize():f}"
    return f"{fact}, and so {'does not meet' if side == 'where' else 'is excluded by'} {field}"


class _Explainer:
    def __init__(
        self, shelf: Shelf, segment: Segment, rankings: Rankings, catalogue: Catalogue, now: datetime, product: str
    ) -> None:
        self.shelf, self.rankings, self.catalogue, self.now, self.product = shelf, rankings, catalogue, now, product
        self.entry, self.boards = catalogue.entry(product), shelf.boards(segment, now)
        self.shown = arrange(shelf, segment, rankings.ranked, catalogue, now)

    def _rank(self, board: Board, product: str) -> int:
        return self.rankings.place(board, product)[0] or 0

    def _ranks(self, board: Board) -> str:
        return f"has rank {self._rank(board, self.product):,} on the board {board}"

    def presence(self, placed: Placed) -> str:
        if pin := placed.pin:
            return f"is pinned to slot {pin.slot}" + (f" until {_time(pin.until)}" if pin.until else "")
        return self._ranks(placed.board) + ", which fills the slots that were left" * (placed.reason == "fill")

    def absence(self) -> str:
        entry, catalogue = self.entry, self.catalogue
        if not catalogue.lists(entry.id, EVERYTHING):
            states = {"hidden": entry.hidden, "not active": not entry.active, "out of stock": entry.in_stock is False}
            state = next((name for name, holds in states.items() if holds), "not in the catalogue")
            return f"is {state}, and so may not be listed"
        if not (within := [board for board in self.boards if catalogue.lists(entry.id, board.segment)]):
            return f"is not within {' and '.join(filter(None, self.boards[0].segment))}, to which the shelf is narrowed"
        if field := Conditions(self.shelf, catalogue, self.now.date()).exclusion_reason(entry):
            return _exclusion_reason(field, entry)
        if (board := next((board for board in within if self._rank(board, entry.id)), None)) is None:
            return f"has no score on the board {', or on '.join(dict.fromkeys(map(str, within)))}"
        if self._was_reached(board):
            brand = brand_of(entry)
            limit = brand_limit(self.shelf, brand)
            return f"{self._ranks(board)}, but its brand {brand} already has the {limit} that maxPerBrand allows"
        return f"{self._ranks(board)}, but the shelf is full before its turn"

    def _was_reached(self, board: Board) -> bool:
        """Returns whether `arrange` got as far as the product. If so, only its brand's limit can have excluded it."""
        if len(self.shown) < self.shelf.size:
            return True
        taken = [(each.board, each.product_id) for each in self.shown if not each.pin]
        positions = [
            (self.boards.index(on), self._rank(on, product)) for on, product in [(board, self.product), *taken]
        ]
        return positions[0] < max(positions)

    def inactive_pin(self) -> str:
        now = self.now.timestamp()
        pins = [pin for pin in self.shelf.pins if self.catalogue.parent_of(pin.product_id) == self.product]
        if any(pin.starts_at <= now < pin.ends_at for pin in pins):
            return "; its pin holds only where it may be listed"
        if starts := [pin.start for pin in pins if pin.start and now < pin.starts_at]:
            return f"; its pin starts at {_time(min(starts))}"
        ends = [pin.until for pin in pins if pin.until]
        return f"; its pin ended at {_time(max(ends))}" if ends else ""
