"""What boards cost, counted in days read, entries written and round trips."""

import asyncio
from collections import Counter
from datetime import date, timedelta

import pytest

from loadtest.recount import recount
from loadtest.workload import Workload
from rankdeck.boards.writer import BoardWriter
from rankdeck.ledger.catalogue import product_store
from rankdeck.ledger.counts import folding, metrics
from rankdeck.ledger.ingest import offsets
from rankdeck.ledger.merchandising import formulas
from rankdeck.rules.scoring.boards import Board
from rankdeck.rules.scoring.periods import Span
from rankdeck.rules.scoring.weights import Weights
from rankdeck.runtime.limits import Limits
from tests.workers.aggregator.stepping import StillClock
from workers.aggregator.boards import board_cache, published
from workers.aggregator.boards.coalescing import LAST_BATCH_SECONDS, Coalescer


@pytest.fixture
def day_cache(monkeypatch):
    days, honest = [], metrics._packed_day
    monkeypatch.setattr(metrics, "_packed_day", lambda *arguments: days.append(arguments[-1]) or honest(*arguments))
    return days


@pytest.fixture
def write_batches(monkeypatch):
    """Records the number of entries in each write batch."""
    sizes, honest = [], BoardWriter.send

    def send(writer, writes, *arguments):
        sizes.append(sum(len(write.how["put"]) // 2 for write in writes))
        return honest(writer, writes, *arguments)

    monkeypatch.setattr(BoardWriter, "send", send)
    return sizes


def with_history(shop):
    acts = shop.record(Workload(5, 300).acts(3000, shop.now, days=40))
    folding.fold_all(shop.stores.ledger)
    return acts


def test_a_crawler_over_empty_dates_sums_nothing_and_evicts_nothing(stepped, monkeypatch, day_cache):
    monkeypatch.setattr(board_cache, "MAX_SPANS", 20)
    shop, publisher = stepped()
    acts, home = with_history(shop), publisher.board("30d")
    publisher.publish(home, home.previous)
    publisher.run(1)  # for the board before that, which reading it has asked for
    day_cache.clear()
    for back in range(40):
        crawled = publisher.board("daily", shop.today - timedelta(100 + 2 * back))
        publisher.until(lambda crawled=crawled: publisher.read(crawled) == [])
    publisher.run(4.2)
    assert publisher.read(home) == recount(acts, "30d", shop.today)
    assert day_cache == [] and len(publisher.session.builder.published) < 30

    late = shop.record([shop.act("like", "late", shop.now - timedelta(100 + 2 * back))])
    publisher.until(lambda: publisher.read(crawled) == recount(late, "daily", crawled.span.first))


@pytest.mark.parametrize(
    "size, reads, crawled_size",
    [(100_000, 1, 5), (5, 2, 5), (100_000, 2, 100_000)],
    ids=["dear among cheap", "read again among cheap", "read again among dear"],
)
def test_boards_that_a_crawler_read_once_go_first(size, reads, crawled_size):
    now, today = [0.0], date(2026, 5, 20)
    boards, home = board_cache.BoardCache(2_000_000, lambda: now[0]), Board(Span("30d", today))
    for _ in range(reads):
        now[0] += 10
        boards.on_change([home])
    boards.on_change(Board(Span("daily", today - timedelta(back))) for back in range(1000))
    now[0] += 10
    boards.trim(*[lambda board: size if board == home else crawled_size] * 2)
    assert home in boards and len(list(boards)) <= board_cache.MAX_SPANS + 1


def test_boards_in_use_are_ready_at_midnight_and_slide_from_the_ones_before(stepped, day_cache):
    shop, publisher = stepped("2026-05-20T23:49:00+00:00")
    acts, ledger = with_history(shop), shop.stores.ledger
    formulas.put(ledger, "likes", Weights(like=1), "test")
    product_store.update(ledger, [{"id": "1", "category": "Home"}], "test")
    publisher.publish()

    def in_use():
        narrowed = publisher.board("7d", formula="likes", segment=("Home", ""))
        return [publisher.board("30d"), publisher.board("7d"), narrowed]

    publisher.publish(*in_use(), *(board.previous for board in in_use()))
    publisher.run(2)
    day_cache.clear()
    publisher.step(60)
    publisher.run(5)
    today = shop.today.toordinal()
    assert {day for day in day_cache if day < today - 6} == {today - 29}  # the day that leaves
    for _ in range(9):
        assert None not in map(publisher.read, in_use())
        publisher.step(60)
    acts += shop.record([shop.act("like", "1"), shop.act("order", "late", shop.now - timedelta(29))])
    publisher.run(1)

    publisher.clock.now += 60
    assert shop.today.toordinal() == today + 1
    month, week, likes = map(publisher.read, in_use())
    assert (month, week) == (recount(acts, "30d", shop.today), recount(acts, "7d", shop.today))
    recent = Counter(act.kind for act in acts if act.product == "1" and (shop.today - act.at.date()).days < 7)
    assert likes == [("1", recent["like"] - recent["unlike"])]
    assert publisher.reader.page(in_use()[0], 0, 1).entries[0].previous_rank


def test_a_cold_start_reads_each_day_once(stepped, day_cache):
    shop, publisher = stepped()
    acts, periods = with_history(shop), ("daily", "weekly", "monthly", "7d", "30d")
    publisher.step()
    publisher.publish(*map(publisher.board, periods))
    assert max(Counter(day_cache).values()) == 1
    for period in periods:
        assert publisher.read(publisher.board(period)) == recount(acts, period, shop.today)


def test_a_day_is_read_again_once_it_has_changed_and_by_halves_if_it_is_large(shop, monkeypatch):
    monkeypatch.setattr(metrics, "PACKED_BYTES", 100)
    ledger, days = shop.stores.ledger, metrics.DayCache()
    scoring = formulas.rules(ledger).scoring(Board(Span("7d", shop.today)))
    products = ["a,b", "ÿ", "a\x00b", "상품", *map(str, range(100))]
    for views in (1, 2):
        shop.record([shop.act("view", product) for product in products])
        product_store.update(ledger, [{"id": f"new {views}"}], "test")
        metrics.totals(ledger, scoring, days)
        folding.fold_all(ledger)
        scores = {product: scoring.score(total) for product, total in metrics.totals(ledger, scoring, days).items()}
        assert scores == dict.fromkeys(products, views / 10)


def test_hundreds_of_category_boards_share_their_write_batches(stepped, write_batches):
    shop, publisher = stepped()
    products = [str(n) for n in range(500)]
    product_store.update(shop.stores.ledger, [{"id": product, "category": product} for product in products], "test")
    shop.record([shop.act("view", product) for product in products])
    publisher.publish()
    boards = [publisher.board("daily", segment=(product, "")) for product in products]
    write_batches.clear()
    publisher.publish(*boards)
    assert len(write_batches) < 25

    shop.record([shop.act("like", product) for product in products])
    write_batches.clear()
    publisher.run(0.5)
    assert list(map(publisher.read, boards)) == [[(product, 0.3)] for product in products]
    assert len(write_batches) < 15


def pour(shop, publisher, acts, entries):
    for _ in range(entries):
        acts += shop.record([shop.act("view", str(n)) for n in range(1000)])
        publisher.step(0.05)


def test_a_drain_is_coalesced_but_a_hidden_product_leaves_at_once(stepped, write_batches, monkeypatch):
    shop, publisher = stepped()
    acts, boards = shop.record([shop.act("like", "banned")]), [publisher.board("daily"), publisher.board("7d")]
    publisher.publish(*boards)
    publisher.watermark.lag, began = 1_000_000, publisher.clock()
    monkeypatch.setattr(publisher.watermark, "update_lag", lambda: None)
    write_batches.clear()
    pour(shop, publisher, acts, 10)
    product_store.update(shop.stores.ledger, [{"id": "banned", "hidden": True}], "test")
    pour(shop, publisher, acts, 1)
    assert list(map(publisher.read, boards)) == [[], []]
    assert sum(write_batches) < 10 and publisher.reader.as_of() <= began

    publisher.watermark.lag = 0
    publisher.step()
    assert publisher.read(boards[0]) == recount(acts[1:], "daily", shop.today)


def test_a_backlogs_end_is_noticed_without_another_probe(stepped):
    shop, publisher = stepped(limits=Limits(backlog_messages=10))
    acts, ledger = shop.emit([shop.act("view", "1") for _ in range(30)]), shop.stores.ledger
    publisher.publish()
    publisher.watermark.step(), publisher.watermark.step()
    assert publisher.watermark.lag == 30
    ends = shop.stores.kafka.extents(shop.settings.all_topics)
    with ledger.change():
        offsets.save(ledger, {key: offsets.Offset(topic_id=end.topic_id, next=end.end) for key, end in ends.items()})
    shop.record(acts)
    publisher.step()
    assert publisher.watermark.lag == 0


@pytest.mark.parametrize(
    ("lag", "is_due"), [(Limits().backlog_tail_messages, True), (2 * Limits().backlog_tail_messages, False)]
)
def test_counts_are_written_as_a_backlog_nears_its_end(lag, is_due):
    coalescer = Coalescer(StillClock(), Limits())
    coalescer.on_change(50_000)
    assert coalescer.is_due(lag) is is_due


def test_counts_are_not_delayed_while_the_workers_keep_up(stepped):
    shop, publisher = stepped()
    publisher.publish()
    publisher.watermark.lag, acts = 500, []
    pour(shop, publisher, acts, 3)
    assert publisher.read(publisher.board("daily")) == recount(acts, "daily", shop.today)


def test_a_long_write_lets_a_hidden_product_go_first_and_is_announced_at_its_end(stepped):
    shop, publisher = stepped(limits=Limits(live_entries_per_step=100))
    acts, monthly = shop.record([shop.act("like", "banned")]), publisher.board("monthly")
    publisher.publish()
    began = publisher.clock()
    pour(shop, publisher, acts, 1)
    product_store.update(shop.stores.ledger, [{"id": "banned", "hidden": True}], "test")
    publisher.step()
    assert publisher.read(monthly) == []
    publisher.until(lambda: publisher.reader.as_of() > began)
    assert publisher.read(monthly) == recount(acts[1:], "monthly", shop.today)


def test_a_long_write_begins_with_each_boards_top_entries(stepped):
    shop, publisher = stepped(limits=Limits(live_entries_per_step=100, long_write_entries=500, top_entries_first=5))
    publisher.publish()
    views, likes = [shop.act("view", str(n)) for n in range(1000)], [shop.act("like", str(n)) for n in range(5)]
    acts = shop.record(views + likes)
    publisher.step()
    for period in ("daily", "weekly", "monthly"):
        shown = publisher.read(publisher.board(period))
        assert len(shown) < 1000 and shown[:5] == recount(acts, period, shop.today)[:5]


def test_only_a_backlogs_last_counts_overtake_a_write():
    clock = StillClock()
    coalescer = Coalescer(clock, Limits())
    assert not coalescer.is_due(0, is_writing=True) and not coalescer.is_due(1_000_000, is_writing=True)
    assert coalescer.is_due(0, is_writing=True)
    clock.now += LAST_BATCH_SECONDS
    assert not coalescer.is_due(0, is_writing=True) and coalescer.is_due(0)


@pytest.mark.parametrize(("products", "is_small"), [(50, True), (9000, False)])
def test_only_a_large_board_yields_while_it_is_written_and_read_back(stepped, write_batches, products, is_small):
    shop, publisher = stepped()
    shop.record([shop.act("view", str(number)) for number in range(products)])
    publisher.publish()
    builder = publisher.session.builder
    totals = builder.follower.totals_by_board[board := publisher.board("daily")]
    draft = published.PublishedBoard(builder.writer, builder.follower, board, totals, published.LIVE)
    for work in (draft.flush_yielding(), draft.differences(totals)):
        write_batches.clear()
        turns = [len(write_batches) for _ in work.__await__()]  # how many round trips it had made by each
        assert write_batches and (turns == [] if is_small else set(turns) >= set(range(1, max(len(write_batches), 3))))


def test_a_category_is_built_while_a_drift_check_reads_its_board_back(stepped, monkeypatch):
    shop, publisher = stepped()
    product_store.update(shop.stores.ledger, [{"id": "1", "category": "Lamps"}], "ann")
    acts, daily = shop.record([shop.act("view", "1")]), publisher.board("daily")
    publisher.publish(daily)
    reading, honest, lamps = [], published.PublishedBoard.differences, publisher.board("daily", segment=("Lamps", ""))

    async def until_it_is_built(key, truth):
        for _ in range(100):
            reading.append(publisher.read(lamps))
            await asyncio.sleep(0)
        return await honest(key, truth)

    monkeypatch.setattr(published.PublishedBoard, "differences", until_it_is_built)
    assert publisher.session.on_publisher(lambda builder: builder.audit(daily, repair=False)).checked == 1
    assert (reading[0], reading[-1]) == (None, recount(acts, "daily", shop.today))
