import gzip
import io
import tracemalloc
import zipfile

import pytest

from rankdeck.errors import RankdeckError
from tests.workers.importing.reading.test_event_files import workbook
from workers.importing.formats import bounded

TABLE = [["eventType", "productId", "occurredAt"], ["view", "1", "2026-04-13 10:30"]]
END = "</sheetData>"
ODS = (
    '<office:document-content><office:body><office:spreadsheet><table:table table:name="A">'
    '<table:table-row table:number-rows-repeated="1000000">'
    '<table:table-cell office:value-type="float" office:value="1" table:number-columns-repeated="50"/>'
    "</table:table-row></table:table></office:spreadsheet></office:body></office:document-content>"
)


def zipped(parts):
    with zipfile.ZipFile(contents := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in parts.items():
            archive.writestr(name, text)
    return contents.getvalue()


def edited(old, new, **others):
    """A workbook whose sheet A is the table, with a change to its XML."""
    archive = zipfile.ZipFile(io.BytesIO(workbook(A=TABLE, **others)))
    parts = {name: archive.read(name).decode() for name in archive.namelist()}
    return zipped(parts | {"xl/worksheets/A.xml": parts["xl/worksheets/A.xml"].replace(old, new)})


def with_cell(column, row, **others):
    return edited(END, f'<row r="{row}"><c r="{column}{row}"><v>1</v></c></row>{END}', **others)


TOO_LARGE = {
    "far cell": lambda: with_cell("AZ", 1048576),
    "farthest cell": lambda: with_cell("XFD", 1048576),
    "inflating cell": lambda: edited("view", "v" * 40_000_000),
    "inflating gzip": lambda: gzip.compress(workbook(A=TABLE)) + gzip.compress(bytes(10_000_000)) * 8,
    "repeated rows": lambda: zipped(
        {"mimetype": "application/vnd.oasis.opendocument.spreadsheet", "META-INF/manifest.xml": "", "content.xml": ODS}
    ),
}


@pytest.mark.parametrize("kind", TOO_LARGE)
def test_a_small_workbook_that_asks_for_much_memory_is_refused(read_events, monkeypatch, kind):
    monkeypatch.setattr(bounded, "MIN_MEMORY", 60 << 20)
    contents = TOO_LARGE[kind]()
    tracemalloc.start()
    try:
        with pytest.raises(RankdeckError, match=r"(MB of memory|too large to read|limit exceeded).*stray cell.*CSV"):
            read_events(contents)
        assert tracemalloc.get_traced_memory()[1] < 20 << 20
    finally:
        tracemalloc.stop()


def test_the_refusal_names_the_sheet_and_another_can_be_chosen(read_events):
    contents = with_cell("AZ", 1048576, B=TABLE)
    with pytest.raises(RankdeckError, match=r"sheet 'A' needs over 200 MB.*--sheet"):
        read_events(contents)
    assert len(read_events(contents, sheet="B").events) == 1


def test_a_workbook_that_takes_too_long_is_refused(read_events, monkeypatch):
    monkeypatch.setattr(bounded, "MIN_SECONDS", 0)
    with pytest.raises(RankdeckError, match="too long for a file of this size"):
        read_events(with_cell("C", 1048576))


def test_declared_dimensions_cost_nothing_and_a_stray_cell_within_bounds_is_reported(read_events):
    assert len(read_events(edited("<sheetData>", '<dimension ref="A1:XFD1048576"/><sheetData>')).events) == 1
    result = read_events(with_cell("C", 1048576))
    assert (len(result.events), list(result.rejected)) == (1, [1048576])
