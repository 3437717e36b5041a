"""`make bench-scale`: the cost of an event and of a page at ten times the size, and with more workers."""

import time
from datetime import timedelta

from loadtest.bench.harness import drain, pages
from loadtest.bench.harness.memory import peak_megabytes, redis_megabytes
from loadtest.bench.scenarios.standard import PAGE_SECONDS, PRODUCTS
from loadtest.installation import Installation
from loadtest.servers import own_stack
from loadtest.shop_setup import stock
from loadtest.workload import BENCHMARK_MIX, Workload
from rankdeck.ledger.counts import folding

EVENTS_A_DAY = 100_000
DAYS_A_BACKLOG = 3


def _disk_megabytes(shop: Installation) -> dict[str, float]:
    tables = ("id_page", "id_filter", "event_batch", "product_metric_hourly", "product_metrics_daily")
    query = (
        "SELECT data_length + index_length FROM information_schema.tables WHERE (table_schema, table_name) = (%s, %s)"
    )
    ledger = shop.stores.ledger
    ledger.execute_sql(f"ANALYZE TABLE {', '.join(tables)}")
    return {table: int(ledger.execute_sql(query, [shop.name, table]).fetchone()[0]) / 1e6 for table in tables}


def measure(shop: Installation, times: int, workers: int) -> None:
    """Drains `times` × three days of events in time order, ending now. The time includes all folding."""
    traffic, days, seconds, total = Workload(1, PRODUCTS * times, BENCHMARK_MIX), DAYS_A_BACKLOG * times, 0.0, 0
    stock(shop, traffic)
    drain.start_rankdeck(shop, workers)
    with peak_megabytes(shop) as peaks:
        for left in reversed(range(0, days, DAYS_A_BACKLOG)):
            acts = traffic.acts(EVENTS_A_DAY * DAYS_A_BACKLOG, shop.now - timedelta(left), DAYS_A_BACKLOG)
            messages = traffic.with_duplicates(sorted(acts, key=lambda act: act.at))
            seconds += len(messages) / drain.drain_rankdeck(shop, messages)
            started = time.monotonic()
            folding.fold_all(shop.stores.ledger)
            seconds, total = seconds + time.monotonic() - started, total + len(messages)
    shop.start("api")
    size = shop.api.get("/api/v1/rankings").meta["total"]
    paths = pages.uncached_pages(size // 20)
    pages.requests_per_second(shop.settings.bind, paths, 2)
    page_rate = pages.requests_per_second(shop.settings.bind, paths, PAGE_SECONDS)
    print(f"{PRODUCTS * times:,} products, {EVENTS_A_DAY * days:,} events over {days} days, {workers} worker(s)")
    print(f"  {seconds / total * 1e6:.1f} µs an event, {1e6 / page_rate:.0f} µs a page")
    memory = {**peaks, "Redis": redis_megabytes(shop)}
    print("  " + ", ".join(f"{name} {megabytes:.0f} MB" for name, megabytes in memory.items()))
    disk = (f"{table} {size / total * 1e6:.0f}" for table, size in _disk_megabytes(shop).items())
    print(f"  MB on disk per million events: {', '.join(disk)}", flush=True)


if __name__ == "__main__":
    with own_stack() as (stack, folder):
        for times, workers in [(1, 1), (1, 2), (1, 3), (10, 1)]:
            with Installation(stack, folder).prepare() as installation:
                measure(installation, times, workers)
