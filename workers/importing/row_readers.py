"""Delimited text and worksheets, as numbered rows of cells."""

import csv
import io
from collections.abc import Iterator
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from rankdeck.rules.events import Rejected
from rankdeck.rules.reading import MAX_MESSAGE_BYTES
from workers.importing.source import LINE_ENDS, LINES_PER_PROGRESS, UNDECODED, Source

Row = tuple[int, list[Any] | Rejected]

DELIMITERS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars"}
WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
CUT_OFF = "the line is cut off"


class DelimitedText:
    def __init__(self, source: Source, delimiter: str) -> None:
        self.source, self.delimiter = source, delimiter
        self.description = f"separated by {DELIMITERS[delimiter]}"
        # Where the decimal mark is a comma, spreadsheets separate with semicolons: so here 12,500 is thousands.
        self.point_explains = "," if delimiter == "," else ""
        self.last_line = "\n"
        csv.field_size_limit(MAX_MESSAGE_BYTES)

    @property
    def unfinished(self) -> bool:
        """Whether the latest row lacks a line end, as only a file's last can."""
        return not self.last_line.endswith(LINE_ENDS)

    def _lines(self) -> Iterator[str]:
        for line in self.source.lines():
            self.last_line = line
            yield line if len(line) <= MAX_MESSAGE_BYTES else "\n"

    def rows(self) -> Iterator[Row]:
        dialect: dict[str, Any] = {"delimiter": self.delimiter, "skipinitialspace": True}
        reader = csv.reader(self._lines(), strict=True, **dialect)
        while True:
            line = reader.line_num + 1
            try:
                cells = next(reader)
            except StopIteration:
                return
            except csv.Error as error:
                if reader.line_num > line:  # it may have swallowed any number of rows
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
    point_explains = ""
    unfinished = False

    def __init__(self, source: Source, name: str) -> None:
        self.source, self.name = source, name
        self.description = f"sheet {name!r}"

    def rows(self) -> Iterator[Row]:
        try:
            sheet = _workbook(self.source).get_sheet_by_name(self.name)
        except CalamineError as error:
            raise self.source.unusable(f"{self.description} can't be read ({error})") from None
        if sheet.end is None:
            return
        for line, cells in enumerate(sheet.iter_rows(), 1):
            if not line % LINES_PER_PROGRESS:
                self.source.on_progress(line / (sheet.end[0] + 1))
            yield line, cells


def _workbook(source: Source) -> CalamineWorkbook:
    try:
        return CalamineWorkbook.from_filelike(io.BytesIO(source.read()))
    except CalamineError as error:
        raise source.unusable(f"this is no readable workbook ({error}); if it is a zip archive, unpack it") from None


def worksheets(source: Source, wanted: str | None) -> list[Worksheet]:
    """The sheet that was asked for, or else the visible ones."""
    sheets = [sheet for sheet in _workbook(source).sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted:
        names = [sheet.name for sheet in sheets if sheet.name.casefold() == wanted.casefold()]
    else:
        names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if not names:
        raise source.unusable(f"name one of its sheets with --sheet: {', '.join(repr(each.name) for each in sheets)}")
    return [Worksheet(source, name) for name in names]
