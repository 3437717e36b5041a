"""Filters out a table's rows that hold no data."""

import re
from itertools import repeat
from typing import Any

from rankdeck.rules.events import Rejected
from workers.importing.formats.row_readers import CUT_OFF, Block, UniformRows
from workers.importing.mapping.conversion import PADDING, text_of


class RowScreen:
    """Separates data rows from titles, blank rows and broken rows, in one pass from the top."""

    def __init__(self, header: list[str], header_line: int, header_cells: list[Any] | None, times: list[int]) -> None:
        self._header_line, self._header_cells, self._time_positions = header_line, header_cells, times
        self._width = len(header)
        self._named = max(n for n, title in enumerate(header, 1) if title)
        self._short_widths: set[int] = set()
        self._previous: list[Any] = []

    def filter(self, block: Block) -> Block:
        if self._all_hold_data(block):
            self._previous = block.rows[-1]
            return block
        lines, rows = [], []
        for line, cells in zip(block.lines, block.rows, strict=True):
            if line > self._header_line and (row := self._row(cells, block.unfinished and line == block.lines[-1])):
                lines.append(line)
                rows.append(row)
        return Block(lines, rows)

    def _all_hold_data(self, block: Block) -> bool:
        """Returns whether all rows hold data. It is a fast check that may give false negatives."""
        rows = block.rows
        if not isinstance(rows, UniformRows) or rows.width != self._width or block.lines[0] <= self._header_line:
            return False
        firsts = rows.column(0)
        has_header = self._header_cells and self._header_cells[0] in firsts
        return not has_header and all(map(str.strip, firsts, repeat(PADDING + '="')))

    def _row(self, cells: list[Any] | Rejected, unfinished: bool) -> list[Any] | Rejected | None:
        if isinstance(cells, Rejected):
            return cells
        if cells == self._header_cells or not any(map(text_of, cells)):
            return None
        if unfinished and (
            (len(cells) < self._named and len(cells) not in self._short_widths)
            or (len(cells) - 1 in self._time_positions and _looks_truncated(cells, self._previous))
        ):
            return Rejected(CUT_OFF)
        width = self._width
        if len(cells) < width:
            self._short_widths.add(len(cells))
            cells = cells + [""] * (width - len(cells))
        elif len(cells) > width and any(map(text_of, cells[width:])):
            return Rejected(f"the row has {len(cells)} cells for {width} columns; is a value missing quotes?")
        self._previous = cells
        return cells


def _looks_truncated(cells: list[str], previous: list[str]) -> bool:
    """Returns whether the last cell looks like a truncated version of the format in the row above."""
    if len(previous) < len(cells):
        return False
    shape, above = (re.sub(r"\d", "0", row[len(cells) - 1].strip()) for row in (cells, previous))
    return (
        shape != above and re.sub(r"(?<=:00)[.,]0+", "", above).startswith(shape) and not above.startswith(shape + ".")
    )
