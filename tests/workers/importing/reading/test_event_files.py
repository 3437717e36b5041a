import gzip
import io
import json
import zipfile
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from rankdeck.errors import RankdeckError
from rankdeck.rules.vocabulary import ORDER, VIEW

HEADER = "eventType,productId,occurredAt,quantity,price\n"
ROWS = "order,007,2026-04-13 10:30:00,2,12500.50\nview,셔츠,2026-04-25 09:00:00,,\n"
CLEAN = HEADER + ROWS
EXPECTED = [(ORDER, 1776043800_000000, (("007", 2, 25001_0000),)), (VIEW, 1777075200_000000, (("셔츠", 1, 0),))]
MESSAGES = (
    '{"Event Type": "order", "sku": "007", "timestamp": "2026-04-13 01:30:00 UTC", "qty": "2", "price": 12500.5}\n\n'
    + json.dumps(json.dumps({"type": "VIEWED", "occurredAt": 1777075200, "payload": '{"productId": "셔츠"}'}))
)


def workbook(**sheets):
    """Text is a text cell, a number a number cell, and a 1-tuple a date cell."""

    def cell(value):
        if isinstance(value, str):
            return f'<c t="inlineStr"><is><t>{value}</t></is></c>'
        return f'<c s="1"><v>{value[0]}</v></c>' if isinstance(value, tuple) else f"<c><v>{value}</v></c>"

    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    links = "".join(f'<Relationship Id="{n}" Type="{kind}/worksheet" Target="worksheets/{n}.xml"/>' for n in sheets)
    names = "".join(f'<sheet name="{name}" r:id="{name}"/>' for name in sheets)
    book = f'<Relationship Id="book" Type="{kind}/officeDocument" Target="xl/workbook.xml"/>'
    with zipfile.ZipFile(contents := io.BytesIO(), "w") as archive:
        archive.writestr("_rels/.rels", f"<Relationships>{book}</Relationships>")
        archive.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        archive.writestr("xl/workbook.xml", f'<workbook xmlns:r="{kind}"><sheets>{names}</sheets></workbook>')
        archive.writestr("xl/styles.xml", '<styleSheet><cellXfs><xf/><xf numFmtId="22"/></cellXfs></styleSheet>')
        for name, rows in sheets.items():
            data = "".join(f'<row r="{n}">{"".join(map(cell, row))}</row>' for n, row in enumerate(rows, 1))
            archive.writestr(f"xl/worksheets/{name}.xml", f"<worksheet><sheetData>{data}</sheetData></worksheet>")
    return contents.getvalue()


COLUMNS = HEADER.strip().split(",")
SHEET = [["April"], [], COLUMNS, ["order", "007", (46125.4375,), 2, 12500.5], ["view", "셔츠", 46137.375]]


def essentials(result):
    return [(event.kind, event.at, event.lines) for event in result.events]


FORMS = {
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": "sep=;\n" + CLEAN.replace(",", ";").replace("12500.50", "12.500,50 €"),
    "title": "Price; April report,,,,\n,,,,\n" + HEADER + "\n" + ROWS + ",,,,\n",
    "typed": "Event Type, Product ID ,OCCURRED_AT,Qty,Price\n" + ROWS.replace("order,007", ' Order , "007" '),
    "excel text": CLEAN.replace("007", '="007"'),
    "ragged": CLEAN.replace(",,\n", "\n").replace(".50\n", ".50,,\n"),
    "joined files": HEADER + ROWS.replace("\n", "\n\ufeff" + HEADER, 1),
    "nulls": CLEAN.replace(",,\n", ",NULL,\\N\n"),
    "words in a view's numbers": CLEAN.replace(",,\n", ",none,free\n"),
    "gzip": gzip.compress(CLEAN.encode()),
    "json lines": MESSAGES,
    "workbook": workbook(Notes=[["Read me"]], Empty=[], Orders=SHEET),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_saved_form_is_the_clean_file(read_events, form):
    result = read_events(FORMS[form])
    assert (essentials(result), result.rejected) == (EXPECTED, {})
    assert result.events == read_events(CLEAN).events


NUMBERED = ("eventType=1", "productId=2", "occurredAt=3", "quantity=4", "price=5")
SETTLED = {
    "encoding": (CLEAN.encode("cp949"), "line 3 .*--encoding", {"encoding": "cp949"}),
    "utf-16": (CLEAN.encode("utf-16"), "--encoding", {"encoding": "utf-16"}),
    "late encoding": ((HEADER + "\n" * 50_000 + ROWS).encode("cp949"), "line 50003", {"encoding": "cp949"}),
    "no header": (ROWS, "--no-header", {"no_header": True, "columns": NUMBERED}),
    "other name": (CLEAN.replace("productId", "Code"), "--column productId=", {"columns": ("productId=code",)}),
    "producer's name": (CLEAN.replace("occurredAt", "TS"), "occurredAt", {"fields": "ts=occurredAt"}),
    "two columns": (CLEAN.replace("price", "price,sku"), "'productId'.*'sku'", {"columns": ("productId=2",)}),
    "two sheets": (workbook(A=SHEET[:4], B=SHEET), "--sheet", {"sheet": "b"}),
    "other key": (MESSAGES.replace('"qty"', '"item_id": 1, "qty"'), "could each be productId", None),
    "date and time": (
        CLEAN.replace("occurredAt", "Date,Time").replace(" ", ","),
        "occurredAt",
        {"columns": ("occurredAt=Date+Time",)},
    ),
    "open quote": (CLEAN.replace("007", '"007'), "line 2 opens a quotation mark", None),
    "damaged gzip": (gzip.compress(CLEAN.encode())[:-12], "damaged", None),
    "damaged workbook": (workbook(A=SHEET)[:-40], "no readable workbook", None),
    "cut-off array": ('[{"productId": 1}, {"prod', "item 2 of the JSON array is cut off", None),
    "fenced array": ('```json\n[\n{"productId": 1}]', "a line stands before the JSON array", None),
    "empty": ("", "empty", None),
}


@pytest.mark.parametrize("case", SETTLED)
def test_an_unusable_file_names_what_would_settle_it(read_events, case):
    contents, message, flags = SETTLED[case]
    with pytest.raises(RankdeckError, match=message):
        read_events(contents)
    if flags:
        assert essentials(read_events(contents, **flags)) == EXPECTED


@pytest.mark.parametrize(
    "flags",
    [
        {"columns": ("Code=productId",)},
        {"columns": ("productId=9",)},
        {"constants": ("eventType=bought",)},
        {"constants": ("quantity=many",)},
        {"constants": ("eventId=1",)},
        {"encoding": "rot13"},
        {"date_format": "%d/%m"},
    ],
)
def test_a_wrong_flag_is_named(read_events, flags):
    with pytest.raises(RankdeckError, match=r"--(column|set|encoding|date-format) "):
        read_events(CLEAN, **flags)


@pytest.mark.parametrize(
    "contents",
    [
        CLEAN + "order,7,2026-04-13 10:30:00,2",
        CLEAN + 'order,7,2026-04-13 10:30:00,2,"12,5',
        (CLEAN + "view,셔").encode()[:-1],
        "eventType,productId,occurredAt\n" + "view,7,2026-04-13 10:30:00\n" * 2 + "view,7,2026-04-1",
        MESSAGES + '\n{"eventType": "vi',
    ],
)
def test_a_cut_off_last_line_is_one_rejected_row(read_events, contents):
    result = read_events(contents)
    assert (len(result.events), result.rejected) == (2, {4: "the line is cut off"})


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("wish,1,2026-04-13,,", "--type NAME=KIND: 'wish'"),
        ("view,,2026-04-13,,", "productId is missing; if another column"),
        ("view,1,yesterday,,", "--date-format: 'yesterday'"),
        ("view,8.80123E+12,2026-04-13,,", "changed by a spreadsheet"),
        ("order,1,2026-04-13,2,12,500.50", "6 cells for 5 columns"),
        ("order,1,2026-04-13,2,12k", "unitPrice must be a number: '12k'"),
        pytest.param("view," + "x" * (3 << 20), "over 1 MiB", id="long"),
    ],
)
def test_a_bad_row_is_reported_with_its_line_and_the_rest_count(read_events, row, reason):
    result = read_events(f"{HEADER}{row}\n{ROWS}")
    assert essentials(result) == EXPECTED
    assert list(result.rejected) == [2] and reason in result.rejected[2]


def test_a_workbook_reports_its_own_row_numbers_and_keeps_whole_ids(read_events):
    result = read_events(workbook(A=[[], [], COLUMNS, ["view", 101, (46125,)], ["view", 2**60, (46125,)]]))
    assert essentials(result) == [(VIEW, 1776006000_000000, (("101", 1, 0),))]
    assert list(result.rejected) == [5]


def test_ids_stay_text_but_lose_a_float_s_zero(read_events):
    rows = "".join(f"{product},17850.0\n" for product in ["007", "7", "7.0", "7.10", "1e3", "NA"])
    events = read_events("sku,userId\n" + rows, constants=("type=view", "timestamp=2026-04-13")).events
    assert [event.lines[0][0] for event in events] == ["007", "7", "7", "7.10", "1e3", "NA"]
    assert {event.user for event in events} == {"17850"}


def test_large_orders_make_smaller_batches_and_nested_keys_are_mapped(read_events, monkeypatch):
    monkeypatch.setattr("workers.importing.reading.events.LINES_PER_BATCH", 7000)
    order = {"type": "order", "occurredAt": 1776043800, "data": {"items": [{"code": 1, "price": "1,200.50"}] * 1000}}
    result = read_events(f"{json.dumps(order)}\n" * 12, columns=("productId=code",))
    assert [len(batch.events) for batch in result.batches] == [7, 5]
    assert set(result.events[0].lines) == {("1", 1, 1200_5000)}


@pytest.mark.parametrize("held", [0, 1000])
def test_the_most_frequent_description_wins(read_events, monkeypatch, held):
    monkeypatch.setattr("workers.importing.rows.descriptions.HELD_IN_MEMORY", held)
    monkeypatch.setattr("workers.importing.reading.events.LINES_PER_BATCH", 1)
    rows = f"1,damaged,A>B\n1,Lamp,\n1,Lamp,C\n1,,\n2,{'x' * 501},\n"
    result = read_events("sku,productName,category\n" + rows, constants=("type=view", "timestamp=2026-04-13"))
    assert (len(result.events), result.patches) == (5, [{"id": "1", "name": "Lamp", "category": "A > B"}])


@settings(max_examples=200, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.sampled_from([CLEAN, MESSAGES]), st.integers(0, 200), st.text('019,.;:-/eE+" \n\r\0{}[²٣원', max_size=8))
def test_any_damage_is_refused_or_leaves_events_with_keys(read_events, contents, position, damage):
    with suppress(RankdeckError):
        result = read_events(contents[:position] + damage + contents[position:])
        assert all(len(event.key) == 16 for event in result.events)
