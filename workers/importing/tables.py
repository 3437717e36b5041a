"""A table's header, and its rows as fields."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from statistics import median_high
from typing import Any

from rankdeck.errors import RankdeckError
from rankdeck.rules.events import Rejected
from rankdeck.rules.reading import Fields
from workers.importing.cells import Converters, text_of
from workers.importing.columns import Columns, MappingError
from workers.importing.row_readers import CUT_OFF, DELIMITERS, DelimitedText, Worksheet, worksheets
from workers.importing.source import Source

Record = tuple[int, Fields | Rejected]
HEAD_ROWS = 100  # the header is among these


def _filled(cells: list[Any]) -> int:
    return sum(1 for cell in cells if text_of(cell))


class Table:
    def __init__(self, grid: DelimitedText | Worksheet, columns: Columns, has_header: bool) -> None:
        self.grid, self.columns = grid, columns
        self.description, self.point_explains = grid.description, grid.point_explains
        self.line = 0
        head: list[tuple[int, list[Any]]] = []
        self.fault: RankdeckError | None = None
        try:
            rows = ((line, cells) for line, cells in grid.rows() if isinstance(cells, list) and _filled(cells))
            head.extend(islice(rows, HEAD_ROWS))
        except RankdeckError as error:  # perhaps only under this delimiter
            self.fault = error

        self.header_line, self.header, recognised = 0, [], 0
        self._header_cells: list[Any] | None = None
        if head and has_header:
            self.header_line, cells = max(head, key=lambda row: columns.recognised(row[1]))
            if not (recognised := columns.recognised(cells)):
                usual = median_high(_filled(cells) for _, cells in head)
                self.header_line, cells = next(row for row in head if _filled(row[1]) >= usual)
            self._header_cells, self.header = cells, list(map(text_of, cells))
        elif head:
            self.header = [str(n + 1) for n in range(max(len(cells) for _, cells in head))]
        self.plausibility = (recognised, median_high([len(cells) for _, cells in head] or [0]))

    @property
    def positions(self) -> dict[str, list[int]]:
        if not self.header:
            raise self.fault or MappingError("the file is empty")
        return self.columns.in_table(self.header)

    def mapping(self) -> tuple[dict[str, str], list[str]]:
        """Each field's column, and the columns that are passed over."""
        titled, positions = self._header_cells is not None, self.positions
        names = [title if title and titled else f"column {n}" for n, title in enumerate(self.header, 1)]
        used = {position for some in positions.values() for position in some}
        unused = [name for n, name in enumerate(names) if n not in used and self.header[n]]
        return {field: " + ".join(names[n] for n in some) for field, some in positions.items()}, unused

    def records(self, converters: Converters) -> Iterator[Record]:
        """The fields that have a converter. Blank rows and repeats of the header are left out."""
        positions, width = self.positions, len(self.header)
        named = max(n for n, title in enumerate(self.header, 1) if title)
        joined = next((some for some in positions.values() if len(some) > 1), None)
        plan = [(field, converters[field], some[0]) for field, some in positions.items() if field in converters]
        short_widths: set[int] = set()
        previous: list[Any] = []
        for line, cells in self.grid.rows():
            if line <= self.header_line:
                continue
            self.line = line
            if isinstance(cells, Rejected):
                yield line, cells
                continue
            if cells == self._header_cells or not (
                cells and (str(cells[0]).isalnum() or text_of(cells[0]) or _filled(cells))
            ):
                continue
            if self.grid.unfinished and (
                (len(cells) < named and len(cells) not in short_widths)
                or (len(cells) - 1 in positions.get("occurredAt", ()) and _stops_short(cells, previous))
            ):
                yield line, Rejected(CUT_OFF)
                continue
            if len(cells) < width:
                short_widths.add(len(cells))
                cells = cells + [""] * (width - len(cells))
            elif len(cells) > width and _filled(cells[width:]):
                yield line, Rejected(f"the row has {len(cells)} cells for {width} columns; is a value missing quotes?")
                continue
            previous = cells
            if joined:
                cells = cells.copy()
                cells[joined[0]] = f"{text_of(cells[joined[0]])} {text_of(cells[joined[1]])}"
            try:
                yield line, {field: convert(cell) for field, convert, n in plan if (cell := cells[n]) != ""}
            except Rejected as reason:
                yield line, reason


def _stops_short(cells: list[str], previous: list[str]) -> bool:
    """Whether the last cell is written like the one above it, but ends sooner."""
    if len(previous) < len(cells):
        return False
    shape, above = (re.sub(r"\d", "0", row[len(cells) - 1].strip()) for row in (cells, previous))
    return (
        shape != above and re.sub(r"(?<=:00)[.,]0+", "", above).startswith(shape) and not above.startswith(shape + ".")
    )


def in_text(source: Source, columns: Columns, has_header: bool) -> Table:
    """Under the delimiter that shows the most column names, or else the most cells."""
    tables = {delimiter: Table(DelimitedText(source, delimiter), columns, has_header) for delimiter in DELIMITERS}
    if not has_header and any(tables[delimiter].plausibility[1] > 1 for delimiter in "\t;,"):
        del tables["|"]  # which then separates the items of a list within a cell
    best = max(tables.values(), key=lambda table: table.plausibility)
    return tables[","] if best.plausibility == tables[","].plausibility and best.plausibility[1] <= 1 else best


def in_workbook(source: Source, columns: Columns, has_header: bool, sheet: str | None) -> Table:
    """The one sheet that has the columns."""
    tables = [Table(grid, columns, has_header) for grid in worksheets(source, sheet)]
    usable = []
    for table in tables:
        with suppress(MappingError):
            usable += [table] if table.positions else []
    if len(usable) > 1:
        raise MappingError(f"{' and '.join(table.description for table in usable)} fit: choose one with --sheet")
    return usable[0] if usable else max(tables, key=lambda table: table.plausibility)
