"""Measures the lag of busy category boards when MySQL and Redis are 20 ms away."""

import secrets
import signal
import time
from contextlib import suppress

from loadtest.bench.harness.delay_proxy import delayed
from loadtest.bench.harness.latency import PROBE_CENTS, PROBE_POINTS, percentiles
from loadtest.bench.harness.timing import moment_when
from loadtest.installation import Installation, eventually
from loadtest.recount import Act
from loadtest.shop_setup import NewShop, category, open_shop, running_in_background, steady_traffic
from loadtest.workload import BENCHMARK_MIX, Workload
from rankdeck.boards.reader import BoardReader, NotPublished
from rankdeck.rules.scoring.boards import Board, live_boards
from rankdeck.rules.scoring.periods import Span

ROUND_TRIP_SECONDS = 0.02
PRODUCTS = 100_000
BOARDS = 500
SECONDS = 30
PROBED_BOARDS = 10
WARM_UP_EVENTS = 5000


def _open_boards(reader: BoardReader, boards: list[Board]) -> None:
    missing = set(boards)

    def all_are_there() -> None:
        for board in list(missing):
            with suppress(NotPublished):
                reader.page(board, 0, 1)
                missing.remove(board)
        assert not missing

    eventually(all_are_there, 300)


def _lags(shop: Installation, reader: BoardReader, boards: dict[str, Board]) -> list[float]:
    """Returns the delays from producing a probe to seeing it in Redis. Every board gets two views a second."""
    probed = list(boards)[:: len(boards) // PROBED_BOARDS]
    sent_at: list[float] = []
    seen: dict[str, list[float]] = {product: [] for product in probed}

    def send() -> None:
        acts = [Act(secrets.token_hex(8), "view", product, shop.now) for product in boards]
        acts += [Act(secrets.token_hex(8), "order", product, shop.now, 1, PROBE_CENTS) for product in probed]
        messages = [act.message() for act in acts]
        sent_at.append(time.monotonic())
        shop.send(messages, flush=False)

    def watch() -> None:
        for product, lags in seen.items():
            shown = int((reader.places(boards[product], [product]).entries[0].score or 0) // PROBE_POINTS)
            lags += [time.monotonic() - at for at in sent_at[len(lags) : shown]]

    def all_seen() -> None:
        assert all(len(lags) == len(sent_at) for lags in seen.values())

    with running_in_background(watch, 0.05):
        with running_in_background(send, 0.5):
            time.sleep(SECONDS)
        eventually(all_seen, 120)
    return [lag for lags in seen.values() for lag in lags]


def _stop(shop: Installation) -> None:
    for process in list(shop.processes):
        shop.end(process, signal.SIGTERM)


def distance(new_shop: NewShop) -> None:
    """Runs the worker and the aggregator with added latency to both stores, and reads the boards without it."""
    traffic = Workload(1, PRODUCTS, BENCHMARK_MIX)
    with new_shop() as shop:
        open_shop(shop, traffic, past_days=0)
        _stop(shop)
        near = {name: shop.values[name] for name in ("mysql_url", "redis_url")}
        with (
            delayed(near["mysql_url"], ROUND_TRIP_SECONDS) as mysql_url,
            delayed(near["redis_url"], ROUND_TRIP_SECONDS) as redis_url,
        ):
            shop.empty_redis()
            shop.configure(mysql_url=mysql_url, redis_url=redis_url)
            shop.start("worker")
            shop.start("aggregator")
            shop.configure(**near)
            reader, now = BoardReader(shop.stores.boards), shop.now
            _open_boards(reader, live_boards(now.timestamp(), shop.settings.zone))
            today = Span("daily", now.date())
            boards = {str(n): Board(today, segment=(category(n), "")) for n in range(1, BOARDS + 1)}
            started = time.monotonic()
            _open_boards(reader, list(boards.values()))
            opening = time.monotonic() - started
            with steady_traffic(shop, traffic):
                applied = shop.stores.ledger.head().applied  # the worker may still be joining its group
                moment_when(lambda: shop.stores.ledger.head().applied > applied + WARM_UP_EVENTS)
                lags = _lags(shop, reader, boards)
            _stop(shop)
    print(f"{BOARDS} busy category boards, {ROUND_TRIP_SECONDS * 1000:.0f} ms from MySQL and Redis")
    print(f"  built in {opening:.1f} s\n  produce to visible: {percentiles(lags)}, at most {max(lags):.2f} s")
