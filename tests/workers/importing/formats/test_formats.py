"""JSON arrays, Parquet and workbooks' error cells."""

import gzip
import io
import json
import sys
from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from rankdeck.errors import RankdeckError
from tests.workers.importing.formats.test_workbook_bounds import edited
from tests.workers.importing.reading.test_event_files import CLEAN, EXPECTED, essentials
from workers.importing.formats import input_file, parquet

ORDER = {"eventType": "order", "productId": "007", "occurredAt": "2026-04-13 10:30:00", "quantity": 2, "price": 12500.5}
VIEW = {"eventType": "view", "productId": "셔츠", "occurredAt": "2026-04-25 09:00:00", "note": '"], ['}
ARRAYS = {
    "on one line": json.dumps([ORDER, VIEW]),
    "indented objects": "".join(json.dumps(each, indent=2) + "\n" for each in (ORDER, VIEW)),
    "indented": "\ufeff" + json.dumps([ORDER, VIEW], indent=2, ensure_ascii=False).replace("\n", "\r\n"),
    "encoded twice": json.dumps([json.dumps(ORDER), json.dumps(VIEW)]),
    "joined": json.dumps([ORDER]) + "\n[]" + json.dumps([VIEW]),
    "gzip": gzip.compress(json.dumps([ORDER, VIEW]).encode()),
}


@pytest.mark.parametrize("form", ARRAYS)
def test_an_array_is_its_items_wherever_its_pieces_end(read_events, monkeypatch, form):
    expected, pieces = read_events(CLEAN).events, input_file.InputFile.text_pieces
    assert read_events(ARRAYS[form]).events == expected
    monkeypatch.setattr(input_file.InputFile, "text_pieces", lambda self: iter("".join(pieces(self))))
    assert read_events(ARRAYS[form]).events == expected


def test_an_item_past_a_limit_is_rejected_and_an_array_that_cannot_be_followed_is_refused(read_events):
    deep, long = json.loads("[" * 33 + "]" * 33), "x" * (1 << 20)
    result = read_events(json.dumps([ORDER, VIEW | {"note": deep}, VIEW | {"note": long}, 7, VIEW]))
    assert essentials(result) == EXPECTED and list(result.rejected) == [2, 3, 4]
    assert "32 deep" in result.rejected[2] and "1 MiB" in result.rejected[3]
    start = json.dumps([ORDER])[:-1]
    for rest, cause in {"": "cut off", "," + "[" * 10**5: "32 deep", ',"' + long * 6: "1 MiB", "{}]": "comma"}.items():
        with pytest.raises(RankdeckError, match=cause):
            read_events(gzip.compress((start + rest).encode()))


def stored(columns, **options):
    pq.write_table(pa.table(columns), contents := io.BytesIO(), **options)
    return contents.getvalue()


INSTANTS = [datetime(2026, 4, 13, 1, 30, tzinfo=UTC), datetime(2026, 4, 25, tzinfo=UTC)]
COLUMNS = {
    "Event Type": pa.array(["order", "view"]).dictionary_encode(),
    "sku": pa.array(["007", "셔츠"], pa.large_string()),
    "timestamp": pa.array(INSTANTS, pa.timestamp("ns", "America/Toronto")),
    "qty": [2.0, float("nan")],
    "price": [Decimal("12500.500"), None],
    "unread": [[1], []],
}
LINES = [[{"sku": "007", "qty": 2, "price": Decimal("12500.5")}], [{"sku": "셔츠"}]]
TABLES = {
    "typed": lambda: stored(COLUMNS),
    "in the shop's time": lambda: stored(
        COLUMNS | {"timestamp": [datetime(2026, 4, 13, 10, 30), datetime(2026, 4, 25, 9)]}
    ),
    "from Spark": lambda: stored(COLUMNS, use_deprecated_int96_timestamps=True, store_schema=False),
    "text": lambda: stored(COLUMNS | {"price": ["12.500,50 €", ""], "sku": [b"007", "셔츠".encode()]}),
    "gzip": lambda: gzip.compress(stored(COLUMNS, row_group_size=1)),
    "nested": lambda: stored(
        {
            "type": ["order", "view"],
            "data": [{"timestamp": at, "items": lines} for at, lines in zip(INSTANTS, LINES, strict=True)],
        }
    ),
}


@pytest.mark.parametrize("form", TABLES)
def test_parquet_gives_the_events_of_the_same_rows_in_csv(read_events, form):
    result = read_events(TABLES[form]())
    assert (result.events, result.rejected) == (read_events(CLEAN).events, {})


def test_parquet_s_numbers_are_never_ambiguous_and_its_rows_can_be_chosen(read_events):
    columns = {"product": [{"id": 7}] * 2, "code": [12345678901.0] * 2, "live": [True, False], "qty": [1000, 1]}
    columns["price"] = pa.array([12.991, 1], pa.float32())
    flags = {"constants": ("type=order", "timestamp=2026-04-13"), "where": ("live=true",), "decimal": "comma"}
    for column, product in (("code", "12345678901"), ("product.id", "7")):
        events = read_events(stored(columns), columns=(f"productId={column}",), **flags).events
        assert [event.lines for event in events] == [((product, 1000, 12991_0000),)]


def test_parquet_past_a_limit(read_events, monkeypatch):
    result = read_events(stored(COLUMNS | {"brand": ["x" * (2 << 20), ""]}))
    assert (len(result.events), result.rejected) == (1, {1: "the row is over 1 MiB"})
    monkeypatch.setattr(parquet, "MEMORY", 150 << 20)
    with pytest.raises(RankdeckError, match="needs over 150 MB of memory"):
        read_events(stored(COLUMNS | {"brand": ["x" * (100 << 20), ""]}, compression="zstd", write_statistics=False))


def test_damaged_parquet_is_refused_and_a_missing_library_is_named(read_events, monkeypatch):
    whole = stored(COLUMNS)
    for damaged in (whole[:-20], whole[:5] + bytes(100) + whole[105:]):
        with pytest.raises(RankdeckError, match="Parquet file"):
            read_events(damaged)
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(RankdeckError, match=r"pip install 'rankdeck\[parquet\]'"):
        read_events(whole)


def test_a_workbook_s_error_cell_rejects_its_row(read_events):
    def row(line, *cells):
        xml = (f'<c t="e"><f>X()</f><v>{c}</v></c>' if c[0] == "#" else f'<c t="str"><v>{c}</v></c>' for c in cells)
        return f'<row r="{line}">{"".join(xml)}</row>'

    rows = [("#REF!", "1"), ("1", "#DIV/0!"), ("1", "#N/A"), ("2", "3", "#VALUE!")]
    table = row(5, "sku", "qty", "type", "timestamp", "remark")
    table += "".join(row(n, *cells[:2], "order", "2026-04-13", *cells[2:]) for n, cells in enumerate(rows, 6))
    result = read_events(edited("</sheetData>", table + "</sheetData>"))
    assert [event.lines for event in result.events] == [(("2", 3, 0),)] and list(result.rejected) == [6, 7, 8]
    assert "#REF!" in result.rejected[6] and "#DIV/0!" in result.rejected[7]


def test_a_workbook_with_a_password_is_called_that(read_events):
    container = bytes.fromhex("d0cf11e0a1b11ae1") + bytes(1016) + "EncryptedPackage".encode("utf-16-le") + bytes(500)
    with pytest.raises(RankdeckError, match="protected by a password"):
        read_events(container)
