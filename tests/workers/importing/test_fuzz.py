"""Whatever its cells hold, a file is refused, or each row has an outcome. FUZZ_ROUNDS makes the search longer."""

import csv
import io
import os
import random
from contextlib import suppress

import pytest

from rankdeck.errors import RankdeckError
from rankdeck.ledger.ingest.event_store import pack, unpack

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 60))
TIMES = [
    *("2026-04-13T10:30:00.5+09:00", "2026-04-13 10:30:00 UTC", "25/04/2026 4:05 PM PST", "[2026,4,13,10,5]"),
    *("2026. 4. 25. 오후 4:05", "Mon Apr 13 10:30:00 KST 2026", "2026-04-13T10:30[Europe/Paris]", "20260425160500"),
    *("1776043800000", "46125.5", "1,776,043,800", "0001-01-01 00:00 -2359", "9999-12-31 23:59 HST"),
]
NUMBERS = ["2", "0", "0.5", "-1", "12,500.50", "€ 8.90", "(5.00)", "1e3", "9e999", "1e-999", "１２", "9" * 99, "#REF!"]
PIECES = [*"0159 .,:;+-/()[]'eETZ%$²١½\0\n", "", "", "9" * 30, "e999", "00", "PM", "'-"]
ORDER = {"Name": ["#1", "#2"], "Id": ["7", ""], "Financial Status": ["paid", "", "voided"], "Created at": TIMES}
ORDER |= {"Lineitem sku": ["A", ""], "Lineitem name": ["Jar", "Tip"], "Vendor": ["Aro", ""]}
ORDER |= dict.fromkeys(["Lineitem quantity", "Lineitem price"], NUMBERS)
ORDER |= dict.fromkeys(["Subtotal", "Discount Amount", "Lineitem discount"], NUMBERS + [""] * 20)
EVENT = {"type": ["order", "refund", "like"], "sku": ["A"], "timestamp": TIMES}
EVENT |= dict.fromkeys(["qty", "price", "totalPrice", "delta"], NUMBERS + [""] * 10)
PRODUCT = {"SKU": ["A", "B", "'07", ""], "Parent": ["", "A", "id:1"], "ID": ["1", "2"], "Type": ["simple", "variation"]}
PRODUCT |= {"Name": ["Jar"], "Title": ["Jar", ""], "Handle": ["A", "jar"], "Published": ["1", "'-1"]}
PRODUCT |= {"Price": NUMBERS, "Regular price": NUMBERS, "releasedAt": TIMES}
STATED = {"date_format": "DMY", "decimal": "point"}  # or most files would be refused as ambiguous


def damaged(text, rng):
    while rng.random() < 0.25:
        place = rng.randint(0, len(text))
        text = text[:place] + rng.choice(PIECES) + text[place + rng.randrange(3) :]
    return text


def tables(columns, seed):
    rng = random.Random(seed)
    for _ in range(ROUNDS):
        rows = [[damaged(rng.choice(cells), rng) for cells in columns.values()] for _ in range(rng.randint(1, 12))]
        csv.writer(text := io.StringIO()).writerows([list(columns), *rows])
        yield text.getvalue(), rng.choice([STATED, STATED, {}])


@pytest.mark.parametrize("source, columns", [(None, EVENT), ("shopify", ORDER)], ids=["plain", "shopify"])
def test_any_cells_of_events_end_in_an_outcome(read_events, source, columns):
    counted = rejected = 0
    for text, flags in tables(columns, f"events {source}"):
        with suppress(RankdeckError):
            read = read_events(text, source=source, **flags)
            assert unpack(pack(read.events)) == read.events
            assert all(amount >= 0 for event in read.events for _, _, amount in event.lines)
            counted, rejected = counted + len(read.events), rejected + len(read.rejected)
    assert counted and rejected


@pytest.mark.parametrize("source", [None, "shopify", "woocommerce"])
def test_any_cells_of_products_end_in_an_outcome(read_products, source):
    accepted = rejected = 0
    for text, flags in tables(PRODUCT, f"products {source}"):
        with suppress(RankdeckError):
            listing, _ = read_products(text, source=source, **flags)
            accepted, rejected = accepted + listing.accepted, rejected + listing.rejected
    assert accepted and rejected
