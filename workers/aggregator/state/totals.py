"""Running totals."""

from collections.abc import Collection, Mapping
from typing import Protocol, Self

from rankdeck.rules.scoring.boards import EVERYTHING, Segment
from rankdeck.rules.scoring.scorer import Scorer


class Watcher(Protocol):
    def on_change(self, products: Collection[str], urgent: bool = False) -> None:
        """Receives the products that have changed. It must not keep or modify the collection."""


class RunningTotals:
    """Every product's exact total for one span and formula. They follow the journal for as long as they are in use."""

    def __init__(self, scoring: Scorer, totals: dict[str, int], position: int) -> None:
        self.scoring, self.totals = scoring, totals
        self.of_variants: dict[str, int] = {}  # each variant's share, which `totals` includes under its parent
        self.position = position  # at which they were summed
        self.watchers: dict[Segment, list[Watcher]] = {}
        self._holders = 0

    def hold(self) -> Self:
        """Adds a reference, which `close` releases."""
        self._holders += 1
        return self

    def close(self) -> None:
        self._holders -= 1

    @property
    def in_use(self) -> bool:
        return bool(self._holders or self.watchers)

    @property
    def has_segment_watchers(self) -> bool:
        return len(self.watchers) > (EVERYTHING in self.watchers)

    def watch(self, segment: Segment, watcher: Watcher) -> None:
        self.watchers.setdefault(segment, []).append(watcher)

    def unwatch(self, segment: Segment, watcher: Watcher) -> None:
        if others := [other for other in self.watchers.pop(segment, []) if other is not watcher]:
            self.watchers[segment] = others

    def notify(self, products: Mapping[Segment, Collection[str]], urgent: bool = False) -> None:
        """Notifies each segment's watchers of its changed products."""
        for segment in self.watchers.keys() & products.keys():
            for watcher in self.watchers[segment]:
                watcher.on_change(products[segment], urgent)
