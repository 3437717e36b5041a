"""Values that read two ways, and the other values in a file that settle which is meant."""

from collections.abc import Iterable, Mapping
from itertools import combinations
from typing import Generic, TypeVar

from rankdeck.rules.parsing.values import shown

T = TypeVar("T")


class Unreadable(str):
    """Text that no rule takes for a number, time or id. It rejects its row only if the row needs the value."""


class FormatDetector(Generic[T]):
    """Narrows down which convention a file follows. A value's `readings` are its meanings under those that fit it."""

    def __init__(self, conventions: Iterable[str]) -> None:
        self.possible = set(conventions)
        self.evidence = ""  # the value that last ruled a convention out
        self._disputes: dict[tuple[str, str], str] = {}  # the first value on which two conventions differ
        self._stated = False
        self.unit = "line"  # what the file's rows are numbered as

    def state(self, convention: str) -> None:
        """The user's word, which no value overrules."""
        self.possible, self._stated = {convention}, True

    def observe(self, readings: Mapping[str, T], text: str, line: int) -> None:
        if self._stated or not readings:
            return
        if not self.possible <= readings.keys():
            self.possible &= readings.keys()
            self.evidence = self._place(text, line)
        for pair in combinations(readings, 2):
            if pair not in self._disputes and readings[pair[0]] != readings[pair[1]]:
                self._disputes[pair] = self._place(text, line)

    @property
    def disputed(self) -> bool:
        return bool(self._disputes)

    @property
    def unsettled(self) -> str | None:
        """A value that still reads two ways. In a file that mixes conventions, nothing settles one."""
        return next(
            (place for pair, place in self._disputes.items() if not self.possible or self.possible.issuperset(pair)),
            None,
        )

    def choose(self, readings: Mapping[str, T]) -> T | None:
        meanings = {value for name, value in readings.items() if name in self.possible or not self.possible}
        return meanings.pop() if len(meanings) == 1 else None

    def _place(self, text: str, line: int) -> str:
        return f"{shown(text)} on {self.unit} {line}" if line else f"{shown(text)} in --set"
