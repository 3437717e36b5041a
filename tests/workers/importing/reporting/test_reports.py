"""Which rows an import takes, and what it says of the others."""

import json

import pytest

from rankdeck.errors import RankdeckError
from rankdeck.ledger.abuse import blocks
from tests.rankdeck.sources.samples import ROW, change
from tests.workers.importing.reading.test_event_files import workbook

AT = "2026-04-13 10:30"
VIEWS = ("type=view", f"timestamp={AT}")
ROWS = [["sku", "state", "left"], ["A", "paid", "0.0000"], ["B", "NULL", "2.000"], ["C", "Paid", "007"], ["D", "", 2]]
CHOSEN = {
    "state=paid": "A",
    "State!=paid": "BCD",
    "state=": "BD",
    "2!=": "AC",
    "state=paid state=Paid": "AC",
    "state!=paid state!=": "C",
    "left=0": "A",
    "left=2.0": "D",
    "left=7": "",
}


def test_where_chooses_rows_in_every_format(read_events):
    text = "".join(",".join(map(str, row)) + "\n" for row in ROWS)
    messages = json.dumps([{"data": dict(zip(ROWS[0], row, strict=True))} for row in ROWS[1:]])
    for conditions, expected in CHOSEN.items():
        for contents in (text, workbook(A=ROWS) if conditions == "left=2.0" else text, messages)[
            : 2 + (conditions != "2!=")
        ]:
            result = read_events(contents, constants=VIEWS, where=conditions.split())
            assert "".join(event.lines[0][0] for event in result.events) == expected, conditions
            assert sum(batch.ignored for batch in result.batches) == 4 - len(expected) and not result.rejected
    for contents in (text, messages):
        with pytest.raises(RankdeckError, match="--where status: "):
            read_events(contents, constants=VIEWS, where=("status!=void",))


HEADER = "Code,Maker,Kind,Sold on\n"


@pytest.mark.parametrize(
    "contents",
    [
        HEADER + "1,Brand,x,2026-04-13\n2,Aro,x,2026-04-13\n",
        "Price\n" + HEADER + "1,Aro,x,2026-04-13\n",
        "Price; in euros\n" + HEADER + "1,Aro,x,2026-04-13\n",
    ],
)
def test_a_message_about_missing_columns_lists_the_real_header(read_events, contents):
    with pytest.raises(RankdeckError, match=r"the columns are 'Code', 'Maker', 'Kind', 'Sold on'$"):
        read_events(contents)


def test_the_report_is_short_and_rejects_has_every_row(shop, tmp_path):
    kinds = ["wish"] * 300 + ["scroll"] * 100 + ["order_completed"] * 5 + ["ping"] * 2 + ["view"]
    (tmp_path / "a.csv").write_text("type,sku,timestamp\n" + "".join(f"{k},A,{AT}\n" for k in kinds) + f"view,,{AT}\n")
    done = shop.run("import", "events", "a.csv", "--type=ping=ignore", "--rejects=bad.txt", "--dry-run")
    assert "1 applied, 0 duplicate, 7 ignored, 401 rejected" in done.stdout and done.returncode == 1
    assert "Ignored: 5 of type 'order_completed', 2 of type 'ping'" in done.stdout
    assert done.stderr.splitlines()[2:] == [
        "a.csv, line 4: eventType is unknown; name it with --type NAME=KIND: 'wish'",
        "  and 397 more rows with this cause; in all 300 'wish', 100 'scroll'",
        "a.csv, line 410: productId is missing; if another column holds it, name that with --column",
        "All rejected rows are listed in bad.txt",
    ]
    assert len((tmp_path / "bad.txt").read_text().splitlines()) == 401
    for path in ("./a.csv", "no/such/folder"):
        refused = shop.run("import", "events", "a.csv", f"--rejects={path}")
        assert refused.returncode == 2 and f"--rejects {path}" in refused.stderr
    shop.counts(applied=0)


def test_a_named_source_reads_messages_and_counts_what_it_ignores(read_events):
    call = {"type": "track", "messageId": "m", "anonymousId": "a", "timestamp": "2026-04-13T01:30:00Z"}
    calls = [call | {"event": name, "properties": {"product_id": "A"}} for name in ("Product Viewed", "Signed In")]
    contents = "\n".join(map(json.dumps, calls))
    named, recognised = read_events(contents, source="segment"), read_events(json.dumps(calls))
    assert [(event.lines, event.user) for event in named.events] == [((("A", 1, 0),), "a")]
    assert named.file.ignored == {"of type 'Signed In'": 1}
    assert recognised.events == named.events and "--source segment" in recognised.file.warnings[0]
    with pytest.raises(RankdeckError, match="drop --column"):
        read_events(contents, source="segment", columns=("userId=a",))
    with pytest.raises(RankdeckError, match="this is a table"):
        read_events(HEADER, source="segment")


def test_a_file_s_tombstone_is_ignored_as_a_topic_s_is(read_events):
    read = read_events(json.dumps(change("c", after=ROW)) + "\nnull\n", source="debezium")
    assert (len(read.events), read.rejected, read.file.ignored) == (1, {}, {"of type 'tombstone'": 1})


def test_a_dry_run_counts_as_the_import_does_where_a_user_is_blocked(shop, tmp_path):
    (tmp_path / "a.csv").write_text("type,sku,timestamp,userId\norder,A,2026-04-13,bot\norder,A,2026-04-13,ann\n")
    blocks.block(shop.stores.ledger, "bot", "operator")
    for flags in (["--dry-run"], []):
        report = shop.run("import", "events", "a.csv", *flags).stdout
        assert "1 applied, 0 duplicate, 1 ignored" in report and "Ignored: 1 of blocked users" in report
        assert "No price on 1 event:" in report
