"""Unpacks the workbook on standard input: `python -m workers.importing.formats.workbook_unpacking [SHEET]`.

Standard output gets pickles: a sheet's name, then lists of its numbered rows, and so on. A ValueError says why
the workbook, or the sheet last named, cannot be read.
"""

import io
import pickle
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import IO
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

CELLS_PER_LIST = 10_000
PIECE_BYTES = 1 << 20
HAS_PASSWORD = "this workbook is protected by a password; save a copy without one, and import that"
ENCRYPTED_PART = "EncryptedPackage".encode("utf-16-le")

# The library gives an error cell as an empty one, so each is first made a text cell: in xlsx, and in ods.
ERROR_MARKS = (b't="e"', b"t='e'", b'value-type="error"')
ERROR_CELLS = (
    # As text, #N/A would be a cell without a value.
    (re.compile(rb"""(\st=["']e["'][^<]*+(?:<[^<]*+){0,2}?<(?:\w+:)?v>#N/A)(?=<)"""), rb"\1!"),
    (re.compile(rb"""(<(?:\w+:)?c\s(?:[^<>]*\s)?t=["'])e(?=["'])"""), rb"\1str"),
    (re.compile(rb' office:string-value=""(?= calcext:value-type="error")'), b""),
)


def _pieces(archive: ZipFile, name: str) -> Iterator[bytes]:
    """Yields an archive member in chunks. A sheet's chunks end at row boundaries."""
    with archive.open(name) as part:
        rest = b""
        while piece := part.read(PIECE_BYTES):
            whole, end, rest = (rest + piece).rpartition(b"row>")
            yield whole + end
        yield rest


def with_errors_as_text(file: IO[bytes]) -> IO[bytes]:
    with suppress(BadZipFile, zlib.error, EOFError, RuntimeError, ValueError), ZipFile(file) as archive:
        sheets = [name for name in archive.namelist() if "worksheets/" in name or name == "content.xml"]
        if any(mark in piece for name in sheets for piece in _pieces(archive, name) for mark in ERROR_MARKS):
            with ZipFile(copy := io.BytesIO(), "w", ZIP_DEFLATED, compresslevel=1) as rewritten:
                for name in archive.namelist():
                    with rewritten.open(name, "w") as part:
                        for piece in _pieces(archive, name) if name in sheets else [archive.read(name)]:
                            for pattern, replacement in ERROR_CELLS if name in sheets else ():
                                piece = pattern.sub(replacement, piece)
                            part.write(piece)
            file = copy
    file.seek(0)  # the library says what is wrong with any other file
    return file


def unpacked(file: IO[bytes], wanted: str | None) -> Iterator[str | list | ValueError]:
    try:
        workbook = CalamineWorkbook.from_filelike(with_errors_as_text(file))
    except CalamineError as error:
        file.seek(0)
        is_locked = isinstance(error, PasswordError) or ENCRYPTED_PART in file.read()
        unreadable = f"this is no readable workbook ({error}); if it is a zip archive, unpack it"
        yield ValueError(HAS_PASSWORD if is_locked else unreadable)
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
