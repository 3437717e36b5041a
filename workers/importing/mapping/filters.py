"""`--where`: which rows an import takes."""

import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

from rankdeck.errors import RankdeckError
from rankdeck.rules.parsing.values import NUMBER
from workers.importing.mapping.conversion import NO_VALUE, text_of
from workers.importing.outcomes import Ignored

FILTER_CELLS = "chosen by"  # the key, among a row's fields, of its cells in the --where columns
# A spreadsheet saves 2.0000 as 2. But 2.000 may be two thousand, and 007 is not 7.
WHOLE_NUMBER = re.compile(r"(0(?=[.,]0+$)|-?[1-9]\d*(?![.,]000$))[.,]0+")


def _spelling(text: str) -> str:
    whole = WHOLE_NUMBER.fullmatch(text)
    return whole[1] if whole else text.lower() if text.lower() in ("true", "false") else text


def _matches(cell: Any, value: str) -> bool:
    text = "" if cell is None else text_of(cell)
    if not value:
        return text in NO_VALUE
    if type(cell) in (int, float, Decimal) and NUMBER.fullmatch(value):
        return Decimal(text) == Decimal(value)
    return text == value or _spelling(text) == _spelling(value)


class RowFilter:
    """The --where conditions. A row must meet all of them, but several `=` for one column are alternatives."""

    def __init__(self, arguments: Iterable[str] = ()) -> None:
        self._values: dict[tuple[str, bool], list[str]] = {}  # by column, and whether they are wanted
        for argument in arguments:
            left, equals, value = argument.partition("=")
            column = left.removesuffix("!").strip()
            if not column or not equals:
                raise RankdeckError(f"--where takes COLUMN=VALUE or COLUMN!=VALUE: {argument!r}")
            self._values.setdefault((column, not left.endswith("!")), []).append(value.strip())
        self.columns = [column for column, _ in self._values]
        self.headings = [
            Ignored(f"by --where {column}{'=' if wanted else '!='}{' or '.join(values)}")
            for (column, wanted), values in self._values.items()
        ]

    def __bool__(self) -> bool:
        return bool(self._values)

    def exclusion(self, cells: Sequence[Any]) -> Ignored | None:
        """Returns why a row is excluded, or None. Takes a cell for each of `columns`."""
        for ((_, wanted), values), cell, heading in zip(self._values.items(), cells, self.headings, strict=True):
            if any(_matches(cell, value) for value in values) != wanted:
                return heading
        return None


EVERY_ROW = RowFilter()
