"""A stocked shop under steady traffic, for benchmarks and load runs."""

import gc
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from decimal import Decimal
from functools import partial

from peewee import chunked

from loadtest.installation import Installation, eventually
from loadtest.recount import Act
from loadtest.workload import Workload
from rankdeck.ledger.catalogue import product_store
from rankdeck.ledger.counts import folding
from rankdeck.ledger.recording import record
from rankdeck.rules.reading import parse_message
from rankdeck.runtime.lifecycle import in_background, repeat

LIVE_PERIODS = ("hourly", "daily", "weekly", "monthly")
CATEGORIES = 1000
EVENTS_PER_SECOND = 1000
BURSTS_PER_SECOND = 50

NewShop = Callable[[], Installation]


def category(number: int) -> str:
    return f"Aisle {number % 20} > Shelf {number % CATEGORIES}"


def stock(shop: Installation, workload: Workload) -> None:
    for products in chunked(workload.products, 10_000):
        patches = [
            {"id": p, "name": f"Product {p}", "brand": f"Brand {int(p) % 500}", "category": category(int(p))}
            | {"price": Decimal(12500)}
            for p in products
        ]
        product_store.update(shop.stores.ledger, patches, "benchmark")


def preload(shop: Installation, acts: list[Act]) -> list[Act]:
    """Records the actions directly in the ledger, bypassing Kafka."""
    reader = shop.stores.stream_reader()
    for some in chunked(acts, 50_000):
        events = (reader.read(parse_message(act.message()), shop.clock()) for act in some)
        record(shop.stores.ledger, list(filter(None, events)))
    return acts


def open_shop(shop: Installation, workload: Workload, past_days: int = 6, events_a_day: int = 100_000) -> list[Act]:
    """Puts every product in the catalogue and on today's boards, adds history and starts up. Returns the acts."""
    stock(shop, workload)
    now = shop.now
    acts = [Act(f"first-{product}", "view", product, now) for product in workload.products]
    for back in range(1, past_days + 1):
        acts += workload.acts(events_a_day, now - timedelta(back))
    preload(shop, acts)
    folding.fold_all(shop.stores.ledger)
    gc.freeze()  # or collecting the actions would pause this process, and look like Rankdeck's latency
    for role in ("worker", "aggregator", "api"):
        shop.start(role)
    await_settled(shop)
    return acts


def await_settled(shop: Installation) -> None:
    """Waits until the boards are live and the jobs of a first start have run."""

    def settled() -> None:
        status = shop.status()
        assert status["drift"] and not status["stale"] and not any(status["jobs"].values())

    eventually(settled, 600)
    for period in LIVE_PERIODS:
        eventually(partial(shop.api.get, "/api/v1/rankings", period=period))


@contextmanager
def running_in_background(step: Callable[[], object], pause: float = 0) -> Iterator[None]:
    stop = threading.Event()
    thread = in_background(repeat, step, stop, pause)
    try:
        yield
    finally:
        stop.set()
        thread.join()


@contextmanager
def steady_traffic(shop: Installation, workload: Workload, rate: int = EVENTS_PER_SECOND) -> Iterator[list[Act]]:
    """Sends events at a steady rate during the block, and yields the list of those sent."""
    sent: list[Act] = []
    started = time.monotonic()

    def catch_up() -> None:
        acts = workload.acts(int((time.monotonic() - started) * rate) - len(sent), shop.now)
        shop.send(workload.with_duplicates(acts), flush=False)
        sent.extend(acts)

    shop.send([])
    with running_in_background(catch_up, 1 / BURSTS_PER_SECOND):
        yield sent
    shop.send([])
