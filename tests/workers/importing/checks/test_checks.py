"""Checks that stop an event import before it writes."""

import json
import re
from contextlib import closing
from functools import partial

import pytest

from rankdeck.errors import RankdeckError
from rankdeck.ledger import recording
from rankdeck.ledger.ingest.orders import MAX_EVENTS
from rankdeck.rules.events import event_key
from rankdeck.rules.reading import EventReader
from tests.workers.importing.conftest import NOW, sold_in
from tests.workers.importing.rows.test_order_lines import AT, in_every_format, table
from workers.importing.checks.preflight import Preflight
from workers.importing.mapping.columns import EVENTS
from workers.importing.mapping.lookalikes import field_resembled
from workers.importing.reading.events import batches
from workers.importing.rows.descriptions import Descriptions


@pytest.fixture
def preflight(check_file):
    """Returns why the run stops, or else its Preflight."""

    def run(*contents, ledger=None, types=(), replace=False, **flags):
        files, zones = zip(*(check_file(each, EVENTS, **flags) for each in contents), strict=True)
        reader = EventReader(zones[0], dict(types))
        checks = Preflight(ledger, list(files), reader, dict(types), False, replace)
        with closing(Descriptions()) as found:
            read = partial(batches, reader=reader, now=NOW, descriptions=found, on_rejected=lambda *_: None)
            try:
                with checks.checked_batches(read):
                    return checks
            except RankdeckError as error:
                return str(error)

    return run


def stops(result, *words):
    return isinstance(result, str) and all(word in result for word in words)


NAMES = {
    "quantity": "qty_ordered|Units|quantity-purchased|order_line/product_uom_qty|ti_quantity|Unidades|Quantité|Menge"
    "|Number of Items|itemCount|QtySold|Stück|주문수량|Количество",
    "discount": "Discount Amount|item-promotion-discount|Discounts|Disc.%|Coupon Value|Desconto|Rabatt|할인금액",
    None: "Unit|Unit Price|qty_refunded|Stock Qty|Country|Account|Discount Code|ship-promotion-discount|promotion-ids",
}


def test_columns_are_known_by_their_names_in_many_spellings():
    for field, names in NAMES.items():
        assert [name for name in names.split("|") if field_resembled(name) != field] == []


@pytest.mark.parametrize(
    ("column", "field", "cell"), [("qty_ordered", "quantity", "2"), ("Discount Amount", "discount", "-4")]
)
def test_a_column_that_would_change_the_orders_stops_the_import(preflight, column, field, cell):
    def file(kind, value, price="price"):
        return table(f"view,A,{AT}", f"{kind},A,{AT},9,{value}", header=f"type,sku,timestamp,{price},{column}")

    for contents in in_every_format(file("order", cell)):
        assert stops(preflight(contents), column, f"--column {field}=")
        assert not preflight(contents, columns=(f"{field}=",)).is_needed
        assert not stops(preflight(contents, columns=(f"{field}={column}",)))
    assert not any(stops(preflight(each)) for each in (file("cart", cell), file("order", "0.00"), file("order", "X1")))
    assert stops(preflight(file("order", cell, "totalPrice"))) == (field == "quantity")


def test_an_unmapped_nested_key_or_a_percentage_mapped_as_an_amount_stops_the_import(preflight):
    sale = {"type": "order", "timestamp": AT}
    assert stops(preflight(json.dumps(sale | {"items": [{"sku": "A", "units": 2}]})), "items.units")
    assert stops(preflight(json.dumps(sale | {"line": {"id": "A", "pcs": 2}}), columns=("sku=line.id",)), "line.pcs")
    contents = table(f"order,A,{AT},90,10", header="type,sku,timestamp,price,Disc.%")
    assert stops(preflight(contents, columns=("discount=Disc.%",)), "--column discountPercent=Disc.%")


@pytest.mark.parametrize(
    ("header", "rows", "orphans"),
    [
        ("type,order id", "order,1 Refunded,2 order,3 Refunded,4 ,4", 3),
        ("type,order id", "order,1 Refunded,1 Refunded,2", 0),
        ("type,remark", "Refunded,1", 0),
        ("Status,remark", "Refunded,1 order,2", 1),
    ],
)
def test_refunded_as_an_order_s_status_stops_the_import(preflight, header, rows, orphans):
    text = f"{header},sku,timestamp\n" + "".join(f"{row},A,{AT}\n" for row in rows.split())
    flags = {"columns": (f"eventType={header.split(',')[0]}",)}
    for contents in in_every_format(text):
        assert stops(preflight(contents, **flags), f": {orphans} refund", "--type refunded=ignore") == bool(orphans)
    assert not stops(preflight(text, types={"refunded": "refund"}, **flags))


def test_a_refund_s_sale_may_be_in_another_file_or_in_the_ledger(shop, preflight, read_events):
    sale, refund = table(f"order,1,A,{AT}"), table("refund,1,A,2026-04-20")
    assert stops(preflight(refund)) and not stops(preflight(refund, sale))
    recording.record(ledger := shop.stores.ledger, read_events(sale).events)
    assert not stops(preflight(refund, ledger=ledger))


def orders(numbers, user="", order="{}", day=13):
    return table(*(f"order,{order.format(n)},MUG,2026-04-{day} 10:{n:02},1,12,{user}" for n in numbers))


def test_only_new_rows_that_kept_events_would_double_are_an_overlap(shop, preflight, read_events):
    ledger = shop.stores.ledger
    run = partial(preflight, ledger=ledger)
    recording.record(ledger, read_events(orders(range(10))).events, import_id=1)
    recording.record(ledger, read_events(orders([9, *range(30, 40)], order="till-{}")).events, import_id=2)
    assert not run(orders(range(10), "ann", day=20)).is_needed
    assert stops(run(orders(range(5, 15), "ann")), "5 of the 10 new rows", "--replace", "--add")
    assert run(orders(range(6, 16), "ann")).to_void == []
    assert run(orders(range(10), "ann"), replace=True).to_void == [1]
    # What is left of a --replace that was interrupted.
    assert run(orders(range(25), "ann"), replace=True).to_void == [1]
    # The rest of an interrupted run, or a longer export, may equal the rows that are in.
    assert not stops(run(orders([*range(10), *range(10)])))

    streamed = read_events(orders(range(10), day=25)).events
    for number, event in enumerate(streamed):
        event.key, event.topic = event_key(str(number)), "events"
    recording.record(ledger, streamed)
    assert not stops(run(orders(range(10), day=25)))
    assert stops(run(orders(range(10), order="", day=25), replace=True), "RANKDECK_CUTOVER", "--add")


@pytest.mark.parametrize("time", ["13/04/2026 10:00", "1776042000", "46125.416667", "Apr 13, 2026 10:00 AM KST"])
def test_an_overlap_is_found_in_any_notation(shop, preflight, read_events, time):
    recording.record(shop.stores.ledger, read_events(orders([0])).events, import_id=1)
    contents = orders([0], "ann").replace("2026-04-13 10:00", f'"{time}"')
    assert stops(preflight(contents, ledger=shop.stores.ledger), "--replace")


def test_a_file_under_another_mapping_replaces_or_adds(shop, tmp_path):
    (tmp_path / "a.csv").write_text(orders(range(4), "ann").replace("userId", "customer"))
    again = ("import", "events", "a.csv", "--column=userId=customer")
    assert shop.run("import", "events", "a.csv").returncode == 0
    refused = shop.run(*again)
    assert refused.returncode == 2 and "import 1 (a.csv)" in refused.stderr
    assert "Import 1 would be voided" in shop.run(*again, "--replace", "--dry-run").stdout
    assert shop.sql("SELECT COUNT(*) FROM import_run") == ((1,),)
    assert re.search(r"Voided import 1.*\n.* 4 applied", shop.run(*again, "--replace").stdout)
    assert sold_in(shop) == {"MUG": (4, 48)}
    assert shop.run("import", "events", "a.csv", "--add").returncode == 0
    assert sold_in(shop) == {"MUG": (8, 96)}


def test_no_zone_and_a_currency_without_a_rate_stop_the_import(shop, tmp_path):
    (tmp_path / "a.csv").write_text(table(f"order,1,A,{AT},1,€5", f"order,2,A,{AT},1,¥900"))
    refused = shop.run("import", "events", "a.csv")
    assert refused.returncode == 2 and "rates.¥=" in refused.stderr
    assert shop.sql("SELECT COUNT(*) FROM import_run") == ((0,),) and shop.stores.read_shop().currency is None
    shop.configure(timezone="")
    refused = shop.run("import", "events", "a.csv")
    assert refused.returncode == 2 and "RANKDECK_TIMEZONE" in refused.stderr


def test_what_the_ledger_rejects_is_reported_with_its_reason(shop, tmp_path):
    (tmp_path / "a.csv").write_text(table(f"cancel,1,B,{AT}", *[f"order,1,A,{AT}"] * MAX_EVENTS))
    done = shop.run("import", "events", "a.csv")
    assert done.returncode == 1 and re.search(r"1 row rejected: .*order", done.stderr)
