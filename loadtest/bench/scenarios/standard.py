"""The default benchmarks of `make bench`. Each function prints its figures."""

import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from functools import partial

from console.client import Client, Refused
from loadtest.bench.harness import drain, pages
from loadtest.bench.harness.latency import delays, percentiles
from loadtest.bench.harness.memory import peak_megabytes, redis_megabytes
from loadtest.bench.harness.timing import avoid_hour_change
from loadtest.bench.scenarios.sources import sources
from loadtest.installation import eventually, free_port
from loadtest.shop_setup import CATEGORIES, NewShop, category, open_shop, preload, steady_traffic, stock
from loadtest.workload import BENCHMARK_MIX, Workload

PRODUCTS = 100_000
EVENTS = 300_000
SINGLY_EVENTS = 5000  # at its rate, all 300,000 would take minutes a round
ROUNDS = 3
ROUND_SECONDS = 90
PAGE_SECONDS = 5
CRAWLERS = 16


def workload(seed: int = 1) -> Workload:
    return Workload(seed, PRODUCTS, BENCHMARK_MIX)


def compare(title: str, rounds: dict[str, list[float]]) -> None:
    print(title)
    ours = statistics.median(rounds["Rankdeck"])
    for name, figures in rounds.items():
        median, each = statistics.median(figures), ", ".join(f"{figure:,.0f}" for figure in figures)
        ratio = "" if name == "Rankdeck" else f"   Rankdeck is {ours / median:.2f}x"
        print(f"  {name:28}{median:10,.0f}   ({each}){ratio}")


def ingest(new_shop: NewShop) -> None:
    rounds: dict[str, list[float]] = {"Rankdeck": [], "batches of 3,000": [], "a transaction per event": []}
    for seed in range(ROUNDS):
        traffic = workload(seed)
        avoid_hour_change(ROUND_SECONDS)
        with new_shop() as shop:
            acts = traffic.acts(EVENTS, shop.now)
            messages, expected = traffic.with_duplicates(acts), drain.expected_boards(shop, acts)
            stock(shop, traffic)
            drain.start_rankdeck(shop)
            with peak_megabytes(shop) as peaks:
                rounds["Rankdeck"].append(drain.drain_rankdeck(shop, messages, expected))
            redis = redis_megabytes(shop)
        with new_shop() as shop:
            rounds["batches of 3,000"].append(drain.drain_baseline(shop, "batches", messages))
        with new_shop() as shop:
            rounds["a transaction per event"].append(drain.drain_baseline(shop, "singly", messages[:SINGLY_EVENTS]))
    compare(f"Draining {EVENTS:,} events, messages/s", rounds)
    print(f"  memory: worker {peaks['worker']:.0f} MB, aggregator {peaks['aggregator']:.0f} MB, Redis {redis:.0f} MB")


def serve(new_shop: NewShop) -> None:
    with new_shop() as shop:
        open_shop(shop, workload(), past_days=1)
        binds = {"Rankdeck": shop.settings.bind, "ZREVRANGE and two queries": f"127.0.0.1:{free_port()}"}
        shop.configure(bind=binds["ZREVRANGE and two queries"])
        shop.spawn("usual-api", "loadtest.bench.baselines.api")
        eventually(partial(shop.client("viewer").get, "/api/v1/rankings"), 120)
        shop.configure(bind=(bare := f"127.0.0.1:{free_port()}"))
        shop.spawn("bare-server", "loadtest.bench.baselines.bare_server", f"http://{binds['Rankdeck']}/api/v1/rankings")
        eventually(partial(shop.client("viewer").get, "/api/v1/rankings"), 120)
        _compare_pages("A hot page", pages.hot_page(), binds | {"the HTTP server alone": bare})
        _compare_pages("Pages never the same twice", pages.uncached_pages(PRODUCTS // 20), binds)


def _compare_pages(title: str, paths: Iterator[str], binds: dict[str, str]) -> None:
    rounds: dict[str, list[float]] = {name: [] for name in binds}
    for _ in range(ROUNDS):
        for name, bind in binds.items():
            pages.requests_per_second(bind, paths, 0.5)
            rounds[name].append(pages.requests_per_second(bind, paths, PAGE_SECONDS))
    compare(f"{title}, requests/s", rounds)


def live(new_shop: NewShop) -> None:
    traffic = workload()
    with new_shop() as shop:
        open_shop(shop, traffic)
        with steady_traffic(shop, traffic), peak_megabytes(shop) as peaks:
            with delays(shop) as seconds:
                time.sleep(30)
            print(f"Produce to visible, at 1,000 events/s: {percentiles(seconds)}")
            with delays(shop) as seconds:
                rebuilds = [_timed(partial(shop.job, "rebuild", period="daily")) for _ in range(ROUNDS)]
                checking = _timed(partial(shop.job, "drift-check"))
        each = ", ".join(f"{figure:.1f}" for figure in rebuilds)
        print(f"Rebuilding a {PRODUCTS:,}-product day: {statistics.median(rebuilds):.1f} s ({each})")
        print(f"Checking every live board for drift: {checking:.1f} s\n  meanwhile: {percentiles(seconds)}")
        print(f"  memory: aggregator {peaks['aggregator']:.0f} MB, Redis {redis_megabytes(shop):.0f} MB")


def _timed(work: Callable[[], object]) -> float:
    started = time.monotonic()
    work()
    return time.monotonic() - started


def crawl(new_shop: NewShop) -> None:
    traffic, formulas = workload(), ["default", *(f"shelf-{n}" for n in range(1, 8))]
    with new_shop() as shop:
        open_shop(shop, traffic)
        for number, name in enumerate(formulas[1:], 1):
            shop.api.call("PUT", f"/admin/v1/formulas/{name}", {"view": number, "unit": 5, "carryOver": 0.1})
        crawler, rng = shop.client("viewer"), traffic.random
        queries = [
            # Half of the dates have counts, where a walk through three years would find few.
            {"date": shop.now.date() - timedelta(number if number % 2 else rng.randrange(7))}
            | {"category": category(number), "period": rng.choice(["daily", "7d", "30d"])}
            | {"formula": rng.choice(formulas)}
            for number in range(CATEGORIES)
        ]
        with steady_traffic(shop, traffic), peak_megabytes(shop) as peaks, delays(shop) as seconds:
            started = time.monotonic()
            with ThreadPoolExecutor(CRAWLERS) as crawlers:
                served = sum(crawlers.map(lambda query: _served(crawler, **query), queries))
        took = time.monotonic() - started
        print(f"A crawler over {CATEGORIES:,} dates and categories, 8 formulas: {served} served in {took:.0f} s")
        print(f"  meanwhile: {percentiles(seconds)}")
        print(f"  memory: aggregator {peaks['aggregator']:.0f} MB, Redis {redis_megabytes(shop):.0f} MB")


def _served(client: Client, **query: object) -> bool:
    with suppress(Refused):
        return bool(client.get("/api/v1/rankings", **query))
    return False


def void(new_shop: NewShop) -> None:
    traffic = workload()
    with new_shop() as shop:
        for _ in range(10):
            preload(shop, [act._replace(user="bot") for act in traffic.acts(100_000, shop.now)])
        open_shop(shop, traffic, past_days=0)
        with steady_traffic(shop, traffic), peak_megabytes(shop) as peaks, delays(shop) as seconds:
            started = time.monotonic()
            job = shop.await_job(shop.submit("void", where={"userId": "bot"}), 900)
        print(f"Voiding {job['result']['events']:,} events: {time.monotonic() - started:.0f} s")
        print(f"  meanwhile: {percentiles(seconds)}\n  memory: aggregator {peaks['aggregator']:.0f} MB")


DEFAULT_BENCHMARKS = {measure.__name__: measure for measure in (ingest, serve, live, crawl, void, sources)}
