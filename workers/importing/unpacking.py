"""Unpacks the workbook on standard input: `python -m workers.importing.unpacking [SHEET]`.

Standard output gets pickles: a sheet's name, then lists of its numbered rows, and so on. A ValueError says why
the workbook, or the sheet last named, cannot be read.
"""

import pickle
import sys
from collections.abc import Iterator
from typing import IO

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

CELLS_PER_LIST = 10_000


def unpacked(file: IO[bytes], wanted: str | None) -> Iterator[str | list | ValueError]:
    try:
        workbook = CalamineWorkbook.from_filelike(file)
    except CalamineError as error:
        yield ValueError(f"this is no readable workbook ({error}); if it is a zip archive, unpack it")
        return
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted:
        names = [sheet.name for sheet in sheets if sheet.name.casefold() == wanted.casefold()]
    else:
        names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if not names:
        yield ValueError(f"name one of its sheets with --sheet: {', '.join(repr(each.name) for each in sheets)}")
    for name in names:
        yield name
        try:
            yield from _rows(workbook, name)
        except CalamineError as error:
            yield ValueError(f"sheet {name!r} can't be read ({error})")


def _rows(workbook: CalamineWorkbook, name: str) -> Iterator[list]:
    sheet, rows = workbook.get_sheet_by_name(name), []
    for line, cells in enumerate(sheet.iter_rows() if sheet.end else (), 1):
        if cells.count("") < len(cells):
            rows.append((line, cells))
            if len(rows) * len(cells) > CELLS_PER_LIST:
                yield rows
                rows = []
    if rows:
        yield rows


if __name__ == "__main__":
    for item in unpacked(sys.stdin.buffer, sys.argv[1] if sys.argv[1:] else None):
        sys.stdout.buffer.write(pickle.dumps(item))
        sys.stdout.buffer.flush()
