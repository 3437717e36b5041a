from datetime import timedelta

import msgspec
import pytest

from loadtest.recount import recount
from loadtest.workload import Workload
from rankdeck.errors import StoreDown
from rankdeck.ledger import journal, recording
from rankdeck.ledger.counts import folding, metrics
from rankdeck.ledger.ingest import event_packing, offsets
from rankdeck.ledger.ingest.offsets import Offset, OffsetsMoved
from rankdeck.rules.events import Event, event_key
from rankdeck.rules.scoring.periods import Span
from rankdeck.rules.scoring.scorer import Scorer
from rankdeck.rules.scoring.weights import DEFAULT_WEIGHTS, Weights
from rankdeck.runtime.limits import Limits
from tests.shop import Clock
from workers.consumer.batch import Batch


def batch_of(shop, *messages):
    start = {("topic", 0): Offset("id", 0)}
    offsets.save(shop.stores.ledger, start)
    batch = Batch(shop.stores.stream_reader(), start)
    for offset, message in enumerate(messages):
        batch.add(("topic", 0), offset, message, 0, shop.clock())
    return batch


def test_a_batch_that_is_committed_again_changes_nothing(shop):
    view = shop.act("view", "1").message()
    batch = batch_of(shop, view, view, b"{")
    batch.commit(shop.stores.ledger)
    with pytest.raises(OffsetsMoved):
        batch.commit(shop.stores.ledger)
    shop.counts(0, applied=1, duplicate=1, rejected=1, remembered=1)
    assert shop.sql("SELECT COUNT(*) FROM dead_letter") == ((1,),)


def test_a_batch_that_fails_at_its_last_step_leaves_nothing(shop):
    batch = batch_of(shop, shop.act("view", "1").message(), b"{")
    shop.sql("RENAME TABLE dead_letter TO elsewhere")
    with pytest.raises(StoreDown):
        batch.commit(shop.stores.ledger)
    shop.counts(0, applied=0, rejected=0, position=0)
    assert not shop.sql("SELECT 1 FROM id_run UNION SELECT 1 FROM journal WHERE count_rows")


def test_the_largest_sales_weights_and_rates_neither_overflow_nor_round(shop):
    days = [shop.today - timedelta(back) for back in range(7)]
    sales = [shop.act("order", "1", shop.now - timedelta(n % 7), quantity=10**7, cents=10**7) for n in range(7000)]
    shop.record([*sales, shop.act("view", "1")])
    folding.fold_all(shop.stores.ledger)
    weights = dict.fromkeys(["view", "order", "unit", "amount", "logAmount"], 999999.999999)
    weights |= {"amountUnit": 999_999_937, "carryOver": 0.999999}
    rates = {days[2]: 0.333331}
    scoring = Scorer.of(Span("daily", shop.today), msgspec.convert(weights, Weights), rates)
    total = metrics.totals(shop.stores.ledger, scoring)["1"]
    counts = metrics.product_days(shop.stores.ledger, "1", scoring)
    assert total == sum(scoring.window.days[day.toordinal()] * scoring.weigh({"1": counts[day]})["1"] for day in days)
    expected = recount([*sales, shop.act("view", "1")], "daily", shop.today, weights=weights, rates=rates)
    assert [("1", scoring.score(total))] == expected


def test_stored_events_keep_their_format():
    event = Event(b"k" * 16, "id", 4, 1776043800000000, 17753386, (("101", -2, 25000),), "7", "9", True, "t", 1, 2)
    stored = (
        "28b52ffd20398d0100a402919cc4106ba2696404cf00064f4d6bcdf600ce010e"
        "e52a9193a3313031fecd61a8a137a139c3a174010201001dd002"
    )
    assert event_packing.unpack(bytes.fromhex(stored)) == [event]


@pytest.mark.parametrize("repeats", [5, 2000], ids=["named in warnings", "too many for warnings"])
def test_any_key_is_recognised_as_a_duplicate(shop, repeats):
    odd = [b"\\x41" + b"a" * 12, b"' for key '" + b"\0" * 5, b"\0" * 16, b"\n\r\t\xff" * 4, b"trailing spaces "]
    old = odd + [event_key(str(n)) for n in range(repeats - len(odd))]

    def duplicates(*keys):
        events = [Event(key, "", 0, 10**15, 17_000_000, (("1", 1, 0),)) for key in keys]
        return recording.record(shop.stores.ledger, events).duplicate

    assert duplicates(*old) == 0
    assert [duplicates(key, event_key(f"new {n}")) for n, key in enumerate(odd)] == [1] * len(odd)
    assert duplicates(*old, event_key("new")) == len(old)


def test_counts_read_the_same_before_between_and_after_folds(new_shop):
    shop = new_shop(limits=Limits(rows_per_fold=100))
    ledger, workload = shop.stores.ledger, Workload(1, 20)
    for _ in range(6):
        shop.record(workload.acts(100, shop.now, days=2))
    spans = [Span.containing(period, shop.today, shop.now.hour - 1) for period in ("hourly", "daily", "7d")]
    scorings = [Scorer.of(span, DEFAULT_WEIGHTS, {}) for span in spans]

    def read():
        counts = [(metrics.totals(ledger, scoring), metrics.product_days(ledger, "1", scoring)) for scoring in scorings]
        return counts, *(each in metrics.ever_counted(ledger, {"1", "none"}) for each in ("1", "none"))

    before = read()
    folding.fold_if_due(ledger)
    assert 0 < journal.folded_position(ledger) < 6 and read() == before
    folding.fold_all(ledger)
    assert journal.folded_position(ledger) == 6 and read() == before and before[1:] == (True, False)


def test_old_journal_entries_are_purged_only_once_folded(new_shop):
    clock = Clock("2026-05-01T12:00:00Z")
    shop = new_shop(clock)
    for _ in range(3):
        shop.record([shop.act("view", "1")])
    clock.set("2026-05-02T12:00:00Z")
    assert journal.purge_step(shop.stores.ledger) == 0
    folding.fold_if_due(shop.stores.ledger)
    assert journal.purge_step(shop.stores.ledger) == 3
    assert journal.latest(shop.stores.ledger).number == 3


def test_an_absurd_record_time_makes_a_dead_letter(shop):
    batch = batch_of(shop)
    batch.add(("topic", 0), 0, b'{"type":"view","productId":1}', 1776043800 * 10**12, shop.clock())
    batch.commit(shop.stores.ledger)
    shop.counts(0, rejected=1)


def test_a_half_loaded_backup_is_neither_written_nor_summed(shop):
    shop.record([shop.act("view", "1")])
    shop.sql("DELETE FROM journal WHERE position = 1")
    with pytest.raises(StoreDown, match="backup"):
        shop.record([shop.act("view", "1")])
    with pytest.raises(StoreDown, match="backup"):
        metrics.ever_counted(shop.stores.ledger, {"1"})


def test_unfolded_entries_are_read_a_few_at_a_time_and_in_order(shop, monkeypatch):
    monkeypatch.setattr(journal, "COUNT_ROWS_PER_READ", 3)
    ledger, statements = shop.stores.ledger, []
    for number in range(6):
        shop.record([shop.act("view", f"{number}-{side}") for side in "ab"])
    execute = ledger.execute_sql
    monkeypatch.setattr(ledger, "execute_sql", lambda sql, *values: statements.append(sql) or execute(sql, *values))
    with ledger.snapshot():
        read = [min(products) for _, hours in journal.unfolded(ledger) for products in hours.values()]
    assert read == [f"{number}-a" for number in range(6)]
    assert sum("body" in sql for sql in statements) == 4
