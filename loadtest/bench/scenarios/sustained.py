"""Measures sustained throughput as event ids accumulate, and what the ids cost to store."""

import signal
import statistics
import time
import uuid
from typing import NamedTuple

import psutil

from loadtest.bench.harness.backlog import Backlog
from loadtest.bench.harness.memory import peak_megabytes
from loadtest.bench.harness.timing import moment_when
from loadtest.installation import Installation, eventually
from loadtest.shop_setup import NewShop
from rankdeck.ledger import recording
from rankdeck.ledger.dedupe import compaction, layout, lsm_runs
from rankdeck.rules.events import Event, event_key
from rankdeck.rules.reading import MINUTE
from rankdeck.rules.vocabulary import VIEW
from workers.consumer.batch import MAX_MESSAGES

EVENTS_A_ROUND, ROUNDS, UNBROKEN_ROUNDS = 2_000_000, 15, 8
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


def _microseconds_under_the_lock(shop: Installation) -> float:
    """Returns the lock time per event of a full batch, including the commit, as the median of 9."""
    ledger, taken = shop.stores.ledger, []
    for _ in range(9):
        ids = [str(uuid.uuid4()) for _ in range(MAX_MESSAGES)]
        at, lines = int(shop.clock() * 1e6), [((str(n % 10_000), 1, 0),) for n in range(MAX_MESSAGES)]
        hour = shop.stores.stream_reader().hour_of(at // MINUTE)
        events = [Event(event_key(i), i, VIEW, at, hour, line, i[:6]) for i, line in zip(ids, lines, strict=True)]
        plan, started = recording.Plan(ledger, events), time.monotonic()
        recording.record(ledger, events, plan=plan)
        taken.append((time.monotonic() - started) / len(events) * 1e6)
    return statistics.median(taken)


def _report_storage(shop: Installation, ids: int) -> None:
    """Prints storage per id once idle, since compaction holds its keys twice and MySQL frees deleted rows late."""
    ledger = shop.stores.ledger
    while compaction.step(ledger):
        pass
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
        _report_storage(shop, backlog.events)
        print(f"  under the ledger's lock: {_microseconds_under_the_lock(shop):.2f} µs an event")


def unbroken(new_shop: NewShop) -> None:
    """Drains a backlog so long that compaction and folding must run during it."""
    for rounds in (1, UNBROKEN_ROUNDS):
        with new_shop() as shop:
            backlog = serving(shop)
            backlog.send(rounds * EVENTS_A_ROUND)
            print(f"{backlog.events:,} events in one drain: {drain(backlog)}", flush=True)


def workers(new_shop: NewShop) -> None:
    for count in (1, 2):
        with new_shop() as shop:
            backlog = serving(shop)
            backlog.send(EVENTS_A_ROUND)
            print(f"{count} worker(s): {drain(backlog, count)}", flush=True)
