"""Delimited text and worksheets, as numbered rows of cells."""

import csv
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import chain, islice, repeat
from typing import Any, NamedTuple

from rankdeck.rules.events import Rejected
from rankdeck.rules.reading import MAX_MESSAGE_BYTES
from workers.importing.formats.input_file import LINE_ENDS, UNDECODED, InputFile
from workers.importing.formats.workbooks import Workbook

Row = tuple[int, list[Any] | Rejected]

DELIMITERS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars"}
WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
WORKSHEET_ROWS_PER_BLOCK = 100
CUT_OFF = "the line is cut off"


class UniformRows(Sequence[list[str]]):
    """Rows of text of equal width. The cells are in one flat list, so a column is a cheap slice."""

    def __init__(self, cells: list[str], width: int) -> None:
        self._cells, self.width = cells, width

    def __len__(self) -> int:
        return len(self._cells) // self.width

    def __getitem__(self, place: Any) -> Any:
        start = range(0, len(self._cells), self.width)[place]
        return self._cells[start : start + self.width]

    def column(self, position: int) -> list[str]:
        return self._cells[position :: self.width]


class Block(NamedTuple):
    """Consecutive rows, and the line on which each begins."""

    lines: Sequence[int]
    rows: Sequence[Any]  # each a list of cells, or Rejected
    unfinished: bool = False  # whether the last row lacks a line end


def in_blocks(rows: Iterator[Row], size: int) -> Iterator[Block]:
    while some := list(islice(rows, size)):
        yield Block([line for line, _ in some], [cells for _, cells in some])


class DelimitedText:
    unit = "line"

    def __init__(self, source: InputFile, delimiter: str) -> None:
        self.source, self.delimiter = source, delimiter
        self.description = f"separated by {DELIMITERS[delimiter]}"
        # Where the decimal mark is a comma, spreadsheets separate with semicolons: so here 12,500 is thousands.
        self.assume_point_for = "," if delimiter == "," else ""
        self.last_line = "\n"
        self._dialect: dict[str, Any] = {"delimiter": delimiter, "skipinitialspace": True}
        csv.field_size_limit(MAX_MESSAGE_BYTES)

    @property
    def unfinished(self) -> bool:
        """Whether the latest row lacks a line end, as only a file's last can."""
        return not self.last_line.endswith(LINE_ENDS)

    def rows(self) -> Iterator[Row]:
        return self._rows(self.source.lines(), 0)

    def blocks(self) -> Iterator[Block]:
        """Yields the same rows as `rows`, in blocks."""
        upcoming, done = self.source.line_blocks(), 0
        waiting: deque[str] = deque()

        def one_by_one() -> Iterator[str]:
            """Yields lines, continuing into the next block if a quoted cell spans the boundary."""
            nonlocal done
            while waiting:
                done += 1
                yield waiting.popleft()
                if not waiting:
                    waiting.extend(next(upcoming, []))

        while lines := list(waiting) or next(upcoming, []):
            waiting.clear()
            end = done + len(lines)
            if whole := self._one_row_per_line(lines):
                yield Block(range(done + 1, end + 1), whole)
                done = end
                continue
            waiting.extend(lines)
            numbers, rows = [], []
            for number, cells in self._rows(one_by_one(), done):
                numbers.append(number)
                rows.append(cells)
                if done >= end:
                    break
            yield Block(numbers, rows, self.unfinished)

    def _one_row_per_line(self, lines: list[str]) -> Sequence[list[str]] | None:
        """Parses a block whose lines are each a whole row, or returns None.

        Only its last line can be oversized or unterminated.
        """
        if len(lines[-1]) > MAX_MESSAGE_BYTES or not lines[-1].endswith(LINE_ENDS):
            return None
        text, delimiter = "".join(lines), self.delimiter
        if '"' not in text and len(counts := set(map(str.count, lines, repeat(delimiter)))) == 1:
            if "\r" in text:
                text = text.replace("\r\n", "\n").replace("\r", "\n")
            text = text[:-1].replace("\n", delimiter)
            if not text.startswith(" ") and f"{delimiter} " not in text:  # so `csv` would do no more than this
                return UniformRows(text.split(delimiter), counts.pop() + 1)
        try:
            rows = list(csv.reader(lines, strict=True, **self._dialect))
        except csv.Error:
            return None
        if len(rows) < len(lines):
            return None
        is_uniform = rows[0] and len(set(map(len, rows))) == 1
        return UniformRows(list(chain.from_iterable(rows)), len(rows[0])) if is_uniform else rows

    def _watched(self, lines: Iterator[str]) -> Iterator[str]:
        for line in lines:
            self.last_line = line
            yield line if len(line) <= MAX_MESSAGE_BYTES else "\n"

    def _rows(self, lines: Iterator[str], before: int) -> Iterator[Row]:
        dialect = self._dialect
        reader = csv.reader(self._watched(lines), strict=True, **dialect)
        while True:
            line = before + reader.line_num + 1
            try:
                cells = next(reader)
            except StopIteration:
                return
            except csv.Error as error:
                if before + reader.line_num > line:  # it may have swallowed any number of rows
                    raise self.source.unusable(f"line {line} opens a quotation mark that is not closed") from None
                if "end of data" in str(error):
                    yield line, Rejected(CUT_OFF)
                    return
                cells = next(csv.reader([self.last_line], **dialect))  # text after a closing quote, such as padding
            last = self.last_line
            if len(last) > MAX_MESSAGE_BYTES:
                yield line, Rejected("the line is over 1 MiB")
            elif not last.isascii() and UNDECODED.match(last[-1]):
                yield line, Rejected(CUT_OFF)
            else:
                yield line, cells


class Worksheet:
    assume_point_for, unit = "", "line"
    unfinished = False

    def __init__(self, source: InputFile, name: str, workbook: Workbook | None = None) -> None:
        self.source, self.name, self._workbook = source, name, workbook
        self.description = f"sheet {name!r}"

    def rows(self) -> Iterator[Row]:
        """Yields the rows that are not empty."""
        self._workbook = self._workbook or Workbook(self.source, self.name)
        return self._workbook.rows(self.name)

    def blocks(self) -> Iterator[Block]:
        return in_blocks(self.rows(), WORKSHEET_ROWS_PER_BLOCK)


def worksheets(source: InputFile, wanted: str | None) -> list[Worksheet]:
    """Returns the requested sheet, or else the visible ones."""
    workbook = Workbook(source, wanted)
    return [Worksheet(source, name, workbook) for name in workbook.sheets]
