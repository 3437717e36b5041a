"""Rows that depend on the other rows of their order or event, in every format."""

import csv
import io
import json
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from rankdeck.rules.events import event_key
from tests.workers.importing.conftest import EUROS, sold, sold_in
from tests.workers.importing.reading.test_event_files import workbook

AT = "2026-04-13 10:30"
HEADER = "type,orderId,sku,timestamp,qty,price,userId,currency"


def in_every_format(text):
    header, *rows = csv.reader(io.StringIO(text))
    records = [{name: cell or None for name, cell in zip(header, row, strict=True)} for row in rows]
    pq.write_table(pa.Table.from_pylist(records), parquet := io.BytesIO())
    return text, "\n".join(map(json.dumps, records)), workbook(A=[header, *rows]), parquet.getvalue()


def table(*rows, header=HEADER):
    width = header.count(",")
    return "".join(f"{row}{',' * (width - row.count(','))}\n" for row in [header, *rows])


@pytest.fixture(autouse=True)
def _small_batches(monkeypatch):
    monkeypatch.setattr("workers.importing.reading.events.LINES_PER_BATCH", 2)
    monkeypatch.setattr("workers.importing.formats.input_file.BLOCK_CHARACTERS", 1)


def test_a_row_takes_what_it_lacks_from_its_order_s_first_row(read_events):
    rows = [f"order,1,MUG,{AT},2,1000,ann,JPY", f"order_cancelled,2,RUG,{AT}", ",1,LAMP,,1,5000", ",2,PEN"]
    rows += [",3,CAP,,1,4", "order,3,HAT,2026-04-14 09:00,1,6,bo", ",,BAG,,1,7", "order,1,JAR,2025-01-01,1,9"]
    for contents in in_every_format(table(*rows)):
        result = read_events(contents, EUROS)
        assert sold(result.events) == {"MUG": (2, 12), "LAMP": (1, 30)} | {
            sku: (1, price) for sku, price in [("CAP", 4), ("HAT", 6), ("BAG", 7), ("JAR", 9)]
        }
        mug, rug, lamp, pen, cap, hat, bag, jar = result.events
        for row, first in [(lamp, mug), (pen, rug), (cap, hat), (bag, hat)]:
            assert (row.kind, row.at, row.user, row.order) == (first.kind, first.at, first.user, first.order)
        assert jar.user is None and not result.rejected


def test_a_row_that_only_gains_a_user_or_a_discount_keeps_its_key(read_events):
    first, second = f"order,1,MUG,{AT},2,10,ann", f"order,1,LAMP,{AT},1,80"
    together = read_events(table(first, second, f"order,1,OFF,{AT},1,-10")).events
    assert [event.key for event in together] == [read_events(table(row)).events[0].key for row in (first, second)]
    assert together[1].user == "ann"


def test_where_sees_the_first_row_s_cells_and_a_heading_is_no_fault(read_events):
    rows = [f"order,1,,{AT},,,paid", ",1,MUG,,1,5", f"order,2,RUG,{AT},1,9,draft", ",2,PEN,,1,3"]
    for contents in in_every_format(table(*rows, header="type,orderId,sku,timestamp,qty,price,state")):
        result = read_events(contents, where=("state=paid",))
        assert (sold(result.events), result.rejected) == ({"MUG": (1, 5)}, {})


def test_a_line_with_a_negative_price_is_spread_over_its_order(read_events):
    rows = [f"order,1,OFF,{AT},1,(4.00)", f"order,1,MUG,{AT},2,10", f"order,2,PEN,{AT},1,3", f"order,1,LAMP,{AT},1,80"]
    rows += [",1,,,2,-3", f"order,2,OFF,{AT},1,-4", f"order,,OFF,{AT},1,-1", f"order,1,MUG,{AT},-1,9"]
    for contents in in_every_format(table(*rows)):
        result = read_events(contents)
        assert sold(result.events) == {"MUG": (1, 9), "LAMP": (1, 72), "PEN": (1, 3)}
        uncovered, without_order = result.rejected.values()
        assert "don't cover it" in uncovered and "unitPrice is negative" in without_order
        assert result.file.ignored.total() == 2


def test_a_rejected_line_keeps_its_share_of_the_discount(read_events):
    rows = [f"order,1,MUG,{AT},2,10", f"order,1,,{AT},1,80", ",1,NOTE,,0", f"order,1,OFF,{AT},1,-10"]
    for contents in in_every_format(table(*rows)):
        result = read_events(contents)
        assert sold(result.events) == {"MUG": (2, 18)} and len(result.rejected) == 2


@pytest.mark.parametrize("broken", [f"order,1,RUG,{AT},1,lots", f"order,1,#REF!,{AT},1,80"])
def test_a_discount_is_rejected_while_the_amount_of_a_line_is_unknown(read_events, broken):
    result = read_events(table(broken, f"order,1,MUG,{AT},2,10", f"order,1,OFF,{AT},1,-10"))
    assert sold(result.events) == {"MUG": (2, 20)} and "can't be spread" in result.rejected[4]


def test_a_message_s_item_with_a_negative_price_is_spread_too(read_events):
    items = [{"sku": "MUG", "qty": 2, "price": 10}, {"sku": "LAMP", "price": 80}, {"price": -10}]
    message = {"type": "order", "orderId": 1, "timestamp": AT, "items": items}
    assert sold(read_events(json.dumps(message)).events) == {"MUG": (2, 18), "LAMP": (1, 72)}


@pytest.mark.parametrize(("field", "cell"), [("discount", "4"), ("discount", "-4"), ("discount", "($4.00)"),
                                             ("discountPercent", "10"), ("discountPercent", "-10 %")])  # fmt: skip
def test_a_discount_has_any_sign_and_may_be_a_percentage(read_events, field, cell):
    for contents in in_every_format(table(f"order,MUG,{AT},2,20,{cell}", header="type,sku,timestamp,qty,price,off")):
        assert sold(read_events(contents, columns=(f"{field}=off",)).events) == {"MUG": (2, 36)}


def test_a_slow_path_row_among_plain_ones_is_converted(read_events, monkeypatch):
    monkeypatch.setattr("workers.importing.formats.input_file.BLOCK_CHARACTERS", 1000)
    contents = table(f"order,1,MUG,{AT},1,1000,,JPY", ",1,PEN,,1,500").replace("JPY", "").replace("1000", "¥1000")
    assert sold(read_events(contents, EUROS).events) == {"MUG": (1, 6), "PEN": (1, 3)}


def events_table(*rows):
    return table(*(f"order,{AT},1,10,{row}" for row in rows), header="type,timestamp,qty,price,event_id,sku")


def test_rows_with_one_event_id_and_different_products_are_its_lines(read_events):
    for contents in in_every_format(events_table("e1,MUG", "e2,MUG", "e1,LAMP", "e1,MUG", "e1,LAMP")):
        mug, other, lamp, mug_again, lamp_again = (event.key for event in read_events(contents).events)
        assert (mug, other, mug_again, lamp_again) == (event_key("e1"), event_key("e2"), mug, lamp) and lamp != mug


def test_what_an_earlier_import_lost_comes_in_once(shop, tmp_path):
    def applied(contents):
        (tmp_path / "a").write_text(contents)
        return json.loads(shop.run("import", "events", "a", "--json").stdout)["applied"]

    whole = {"eventId": "e2", "type": "order", "timestamp": AT, "items": [{"sku": s, "price": 10} for s in "AB"]}
    assert applied(events_table("e1,MUG")) == applied(json.dumps(whole)) == 1
    rows = ["e1,LAMP", "e1,MUG", "e1,PEN", "e2,B", "e2,A"]
    assert (applied(events_table(*rows)), applied(events_table(*reversed(rows)))) == (2, 0)
    assert sold_in(shop) == dict.fromkeys(["MUG", "LAMP", "PEN", "A", "B"], (1, 10))

    lines, discount = [f"order,1,CUP,{AT},2,10", f"order,1,RUG,{AT},1,80"], f"order,1,OFF,{AT},1,-10"
    assert [applied(table(*lines, *more)) for more in ([], [discount], [discount])] == [2, 1, 0]
    assert (sold_in(shop)["CUP"], sold_in(shop)["RUG"]) == ((2, Decimal(18)), (1, Decimal(72)))

    # One line comes in with its share off, and the other's share follows.
    first, rest = "order,2,HAT,2026-04-14,1,50", [",2,CAP,,1,50", ",2,OFF,,1,-20"]
    assert [applied(table(first, *more)) for more in ([], rest, rest)] == [1, 2, 0]
    assert sold_in(shop)["HAT"][1] + sold_in(shop)["CAP"][1] == 80


@pytest.mark.parametrize("last", ["Total,,,,3,25", ",,Grand total:,,3,25", ",,,,3,25", ",,,Summe,3,25", "합계,,,,3"])
def test_a_row_of_totals_is_named_as_one(read_events, last):
    text, _, sheet, _ = in_every_format(table(f"order,1,MUG,{AT},2,10", ",1,PEN,,1,5", last))
    for contents in (text, sheet):
        result = read_events(contents)
        assert sold(result.events) == {"MUG": (2, 20), "PEN": (1, 5)}
        assert "looks like a row of totals" in result.rejected[4]


def test_a_row_of_totals_is_no_product_where_flags_give_the_rest(read_events):
    result = read_events("sku,qty\nMUG,2\nTotal,2\n", constants=("type=order", f"timestamp={AT}"))
    assert list(sold(result.events)) == ["MUG"] and "totals" in result.rejected[3]
