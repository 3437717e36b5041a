"""Resolves ambiguous values, such as 1.234 or 3/4/25, from the other values in the file."""

from collections.abc import Iterable, Mapping
from itertools import combinations
from typing import Generic, TypeVar

from rankdeck.rules.parsing.values import shown

T = TypeVar("T")


class Unreadable(str):
    """Text that can't be parsed as a number, time or id. It rejects its row only if the row needs the value."""


class FormatDetector(Generic[T]):
    """Narrows down a file's convention. A value's `readings` are its meanings under each convention that fits."""

    def __init__(self, conventions: Iterable[str]) -> None:
        self.possible = set(conventions)
        self.evidence = ""  # the value that last ruled a convention out
        self._ambiguities: dict[tuple[str, str], str] = {}  # the first value on which two conventions differ
        self._stated = False
        self.unit = "line"  # what messages call a row

    def state(self, convention: str) -> None:
        """Sets the convention that the user gave, which no value overrides."""
        self.possible, self._stated = {convention}, True

    def observe(self, readings: Mapping[str, T], text: str, line: int) -> None:
        if self._stated or not readings:
            return
        if not self.possible <= readings.keys():
            self.possible &= readings.keys()
            self.evidence = self._place(text, line)
        for pair in combinations(readings, 2):
            if pair not in self._ambiguities and readings[pair[0]] != readings[pair[1]]:
                self._ambiguities[pair] = self._place(text, line)

    @property
    def has_ambiguity(self) -> bool:
        return bool(self._ambiguities)

    @property
    def unresolved(self) -> str | None:
        """A value that is still ambiguous, if any. In a file that mixes conventions, all ambiguous values remain so."""
        return next(
            (place for pair, place in self._ambiguities.items() if not self.possible or self.possible.issuperset(pair)),
            None,
        )

    def choose(self, readings: Mapping[str, T]) -> T | None:
        meanings = {value for name, value in readings.items() if name in self.possible or not self.possible}
        return meanings.pop() if len(meanings) == 1 else None

    def _place(self, text: str, line: int) -> str:
        return f"{shown(text)} on {self.unit} {line}" if line else f"{shown(text)} in --set"
