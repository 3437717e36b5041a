"""A table's header, and its rows as fields."""

from collections import deque
from collections.abc import Callable, Container, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from statistics import median_high
from typing import Any

from rankdeck.errors import RankdeckError
from rankdeck.rules.events import Rejected
from rankdeck.rules.reading import Fields
from workers.importing.cells import Converters, text_of
from workers.importing.columns import Columns, MappingError
from workers.importing.row_readers import DELIMITERS, Block, DelimitedText, EvenRows, Worksheet, worksheets
from workers.importing.screening import RowScreen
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
    def is_text(self) -> bool:
        return isinstance(self.grid, DelimitedText)

    @cached_property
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
        fields_of = self.row_reader(converters)
        for block in self.blocks():
            for self.line, cells in zip(block.lines, block.rows, strict=True):
                yield self.line, fields_of(cells)

    def row_reader(self, converters: Converters) -> Callable[[list[Any] | Rejected], Fields | Rejected]:
        """For the rows of `blocks`."""
        plan = [(field, converters[field], some[0]) for field, some in self.positions.items() if field in converters]

        def fields_of(cells: list[Any] | Rejected) -> Fields | Rejected:
            if isinstance(cells, Rejected):
                return cells
            try:
                return {field: convert(cell) for field, convert, n in plan if (cell := cells[n]) != ""}
            except Rejected as reason:
                return reason.with_traceback(None)

        return fields_of

    def columns_of(self, block: Block, fields: Container[str]) -> dict[str, list[Any]]:
        """These fields' cells in one of `blocks`. Those of a rejected row are empty."""
        wanted = {field: some[0] for field, some in self.positions.items() if field in fields}
        if isinstance(rows := block.rows, EvenRows):
            return {field: rows.column(n) for field, n in wanted.items()}
        return {field: [cells[n] if type(cells) is list else "" for cells in rows] for field, n in wanted.items()}

    def observe(self, observers: Converters) -> None:
        """Shows them the cells in the file's order, sparing them most repeats."""
        if not self.is_text:
            deque(self.records(observers), maxlen=0)
            return
        for block in self.blocks():
            sights = []
            for place, (field, cells) in enumerate(self.columns_of(block, observers).items()):
                first_lines = dict(zip(reversed(cells), reversed(block.lines), strict=True))
                sights += [(line, place, field, cell) for cell, line in first_lines.items() if cell]
            for self.line, _, field, cell in sorted(sights):
                observers[field](cell)

    def blocks(self) -> Iterator[Block]:
        """The rows below the header that hold something, each filled to its width or else Rejected."""
        joined = next((some for some in self.positions.values() if len(some) > 1), None)
        screen = RowScreen(self.header, self.header_line, self._header_cells, self.positions.get("occurredAt", []))
        for block in map(screen.passed, self.grid.blocks()):
            if joined:
                block = block._replace(rows=[_joined(cells, *joined) for cells in block.rows])
            if block.rows:
                yield block


def _joined(cells: list[Any] | Rejected, day: int, time: int) -> list[Any] | Rejected:
    if not isinstance(cells, Rejected):
        cells = cells.copy()
        cells[day] = f"{text_of(cells[day])} {text_of(cells[time])}"
    return cells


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
