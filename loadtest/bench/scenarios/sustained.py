"""Measures sustained throughput as event ids accumulate, and what the ids cost to store."""

import signal
import statistics
import time
from typing import NamedTuple

import psutil

from loadtest.bench.harness.backlog import Backlog
from loadtest.bench.harness.memory import peak_megabytes
from loadtest.bench.harness.timing import moment_when
from loadtest.installation import Installation, eventually
from loadtest.shop_setup import NewShop, running_in_background
from rankdeck.ledger.dedupe import compaction, layout, lsm_runs

EVENTS_A_ROUND, ROUNDS, PAIRS = 2_000_000, 15, 5
ID_TABLES = ("id_run", "id_page", "id_filter", "id_forgotten")
FEW_UNPURGED = 20  # transactions; heartbeats always leave some


class Drain(NamedTuple):
    rate: float  # events a second
    start_seconds: float  # from the worker's launch to its first commit
    worker_megabytes: float
    microseconds: dict[str, float]  # of processor time an event

    def __str__(self) -> str:
        spent = ", ".join(f"{name} {each:.1f}" for name, each in self.microseconds.items())
        return f"{self.rate:,.0f}/s; start {self.start_seconds:.1f} s, {self.worker_megabytes:.0f} MB; µs: {spent}"


def serving(shop: Installation) -> Backlog:
    for role in ("api", "aggregator"):
        shop.start(role)
    eventually(lambda: shop.job("rebuild"))
    return Backlog(shop)


def _processor_seconds(shop: Installation) -> dict[str, float]:
    pids = {role: [process.pid for process in shop.running(role)] for role in ("worker", "aggregator")}
    pids |= {server: [shop.stack.pid(server) or 0] for server in ("mysql", "redis", "kafka")}
    return {name: sum(sum(psutil.Process(pid).cpu_times()[:2]) for pid in some) for name, some in pids.items()}


def drain(backlog: Backlog, workers: int = 1) -> Drain:
    """Starts workers, and times them from their first commit until the top of three live boards is exact."""
    shop, leaders = backlog.shop, backlog.leaders

    def applied() -> int:
        return shop.stores.ledger.execute_sql("SELECT applied FROM rankdeck_ledger").fetchone()[0]

    def exact() -> bool:
        pages = (
            shop.api.get("/api/v1/rankings", period=period, size=3).data for period in ("daily", "weekly", "monthly")
        )
        return all([(item["productId"], item["score"]) for item in page] == leaders for page in pages)

    before, launched = applied(), time.monotonic()
    started_workers = [shop.start("worker") for _ in range(workers)]
    with peak_megabytes(shop) as peaks:
        started = moment_when(lambda: applied() > before)
        events, spent = backlog.events - applied(), _processor_seconds(shop)
        moment_when(lambda: applied() == backlog.events)
        seconds = moment_when(exact) - started
    costs = {name: (total - spent[name]) / events * 1e6 for name, total in _processor_seconds(shop).items()}
    for worker in started_workers:
        shop.end(worker, signal.SIGTERM)
    return Drain(events / seconds, started - launched, peaks["worker"], costs)


def _finish_compacting(shop: Installation) -> None:
    while compaction.step(shop.stores.ledger):
        pass


def _report_storage(shop: Installation, ids: int) -> None:
    """Prints storage per id once idle, since compaction holds its keys twice and MySQL frees deleted rows late."""
    ledger = shop.stores.ledger
    _finish_compacting(shop)
    unpurged = "SELECT count FROM information_schema.innodb_metrics WHERE name = 'trx_rseg_history_len'"
    moment_when(lambda: ledger.execute_sql(unpurged).fetchone()[0] < FEW_UNPURGED)
    ledger.execute_sql(f"ANALYZE TABLE {', '.join(ID_TABLES)}, event_batch")
    query = (
        "SELECT SUM(data_length + index_length), SUM(data_free) FROM information_schema.tables"
        " WHERE table_schema = %s AND table_name IN %s"
    )
    (used, free), (events, _) = (
        map(int, ledger.execute_sql(query, [shop.name, names]).fetchone()) for names in (ID_TABLES, ["event_batch"])
    )
    runs = lsm_runs.live_runs(ledger)
    of_ids = [run for run in runs if not run.holds_visits]
    share = sum(run.pages for run in of_ids) / sum(run.pages for run in runs)  # visits lie in the same tables
    filters = sum(run.pages for run in of_ids) * layout.FILTER_BYTES_PER_PAGE
    print(f"  bytes an id: {used * share / ids:.1f} on disk, {filters / ids:.1f} in a worker; {len(of_ids)} runs")
    print(f"  bytes an event: {used * (1 - share) / ids:.1f} for its visit, {events / ids:.1f} for its contents,")
    print(f"    and {free / ids:.1f} that compaction has left free in the files of ids and visits")


def lasting(new_shop: NewShop) -> None:
    with new_shop() as shop:
        backlog, rates = serving(shop), []
        for _ in range(ROUNDS):
            backlog.send(EVENTS_A_ROUND)
            rates.append((done := drain(backlog)).rate)
            print(f"Up to {backlog.events:,} ids: {rates[-1] / rates[0]:.2f} of the first; {done}", flush=True)
        for _ in range(PAIRS):  # a shared machine's speed changes more between the first round and the last
            backlog.send(EVENTS_A_ROUND)
            with new_shop() as empty:
                (control := serving(empty)).send(EVENTS_A_ROUND)
                _finish_compacting(shop)  # or it would slow the empty ledger down
                baseline = drain(control)
            done = drain(backlog)
            print(f"Up to {backlog.events:,} ids: {done.rate / baseline.rate:.2f} of an empty ledger's rate; {done}")
        _report_storage(shop, backlog.events)


def _is_locked(shop: Installation) -> bool:
    return not shop.stores.ledger.execute_sql("SELECT id FROM rankdeck_ledger FOR UPDATE SKIP LOCKED").rowcount


def workers(new_shop: NewShop) -> None:
    """Measures each resource's time an event. The lock's is its share of the samples, over the rate."""
    for count in (1, 2, 4):
        with new_shop() as shop:
            backlog, samples = serving(shop), list[bool]()
            backlog.send(2 * EVENTS_A_ROUND)
            with running_in_background(lambda: samples.append(_is_locked(shop)), 0.02):  # noqa: B023
                started = time.monotonic()
                done = drain(backlog, count)
                locked = statistics.mean(samples) * (time.monotonic() - started) / backlog.events * 1e6
            print(f"{count} worker(s): {done}; the ledger's lock {locked:.1f}", flush=True)
