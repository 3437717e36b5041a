"""Twenty shelves over 100,000 products in 1,000 categories, at 1,000 events/s."""

import secrets
import statistics
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count, repeat

from console.client import Refused
from loadtest.bench.harness import pages
from loadtest.bench.harness.latency import LEADER, delays, percentiles
from loadtest.bench.harness.memory import peak_megabytes
from loadtest.bench.scenarios.standard import CRAWLERS, PRODUCTS, ROUNDS
from loadtest.installation import Installation, eventually
from loadtest.shop_setup import CATEGORIES, NewShop, category, open_shop, running_in_background, steady_traffic
from loadtest.twenty_shelves import PATH, SHELVES, create_shelves
from loadtest.workload import BENCHMARK_MIX, Workload

PHASE_SECONDS = 12
PAGE_SECONDS = 2
FIRST_READERS = 200
CHANGES = 6
NAMES = list(SHELVES)
LEADERS_CATEGORY = category(int(LEADER))


def _ids(shop: Installation, name: str, **narrowing: str) -> list[str]:
    return [item["productId"] for item in shop.api.get(f"{PATH}/{name}", **narrowing).data]


def _outcome(shop: Installation, name: str, **narrowing: str) -> str:
    try:
        items, meta = shop.api.get(f"{PATH}/{name}", **narrowing)
    except Refused as refusal:
        return str(refusal.status)
    return "fresh" if not meta["stale"] else "stale" if items else "stale and empty"


def _any_read(shop: Installation, traffic: Workload) -> str:
    number = traffic.random.randrange(CATEGORIES)
    return _outcome(shop, traffic.random.choice(NAMES), category=category(number) if number % 2 else "")


def _following(shop: Installation, traffic: Workload) -> None:
    def leading_score(name: str, **narrowing: str) -> float:
        return shop.api.get(f"{PATH}/{name}", **narrowing).data[0]["score"]

    scores = [partial(leading_score, "top-daily"), partial(leading_score, "top-7d", category=LEADERS_CATEGORY)]
    scores.append(partial(leading_score, "two-brands-weekly"))
    with running_in_background(partial(_any_read, shop, traffic)):
        with delays(shop, leading_scores=scores) as on_shelves:
            time.sleep(PHASE_SECONDS)
        with delays(shop) as on_boards:
            time.sleep(PHASE_SECONDS)
    print(f"Produce to visible on shelves: {percentiles(on_shelves)}\n  on live boards: {percentiles(on_boards)}")


def _changes(shop: Installation) -> None:
    name = "two-brands-daily"

    def exclude(gone: bool) -> None:
        shop.api.call("PUT", f"/admin/v1/shelves/{name}", SHELVES[name] | {"except": {"productId": [LEADER] * gone}})

    def hide(gone: bool) -> None:
        shop.api.call("PATCH", "/admin/v1/products", [{"productId": LEADER, "hidden": gone}])

    def shows(gone: bool) -> None:
        assert [LEADER not in _ids(shop, name, category=within) for within in ("", LEADERS_CATEGORY)] == [gone] * 2

    def timed(change: Callable[[bool], None], gone: bool) -> float:
        change(gone)
        started = time.monotonic()
        eventually(partial(shows, gone))
        return time.monotonic() - started

    for title, change in (("a shelf", exclude), ("the catalogue", hide)):
        seconds = [timed(change, number % 2 == 0) for number in range(CHANGES)]
        print(f"A change to {title} shows after at most {max(seconds):.2f} s, of {CHANGES}")


def _first_readers(shop: Installation) -> None:
    """Times each category's first read. One in five is a top-level category, with a twentieth of the products."""
    seconds = []
    for number in range(FIRST_READERS):
        within = category(2 * number) if number % 5 else f"Aisle {number // 10}"
        started = time.monotonic()
        assert _outcome(shop, NAMES[number * 7 // 5 % len(NAMES)], category=within) == "fresh"
        seconds.append(time.monotonic() - started)
    print(f"A category's first reader waits: {percentiles(seconds)}")


def _crawl(shop: Installation) -> None:
    numbers, deadline = count(), time.monotonic() + PHASE_SECONDS

    def crawl(_: int) -> Counter[str]:
        outcomes = Counter[str]()
        while time.monotonic() < deadline:
            number = next(numbers)
            narrowings = (
                {"category": category(number)},
                {"brand": f"Brand {number % 500}"},
                {"brand": secrets.token_hex()},
            )
            outcomes[_outcome(shop, NAMES[number // 3 % len(NAMES)], **narrowings[number % 3])] += 1
        return outcomes

    with delays(shop) as seconds, ThreadPoolExecutor(CRAWLERS) as crawlers:
        outcomes = sum(crawlers.map(crawl, range(CRAWLERS)), Counter[str]())
    print(
        f"A crawler's answers in {PHASE_SECONDS} s: {dict(outcomes)}\n  live boards meanwhile: {percentiles(seconds)}"
    )


def _disruptions(shop: Installation, traffic: Workload) -> None:
    def restart() -> None:
        shop.end(shop.running("aggregator")[0])
        shop.start("aggregator")

    reweigh = partial(shop.api.call, "PUT", "/admin/v1/formulas/default", {"view": 1, "carryOver": 0.5})
    for title, disrupt in (("new weights", reweigh), ("the aggregator is killed and started", restart)):
        outcomes: list[str] = []
        with running_in_background(lambda: outcomes.append(_any_read(shop, traffic))):  # noqa: B023
            disrupt()
            time.sleep(1.5 * PHASE_SECONDS)
        print(f"Answers after {title}: {dict(Counter(outcomes))}")


def _hot(shop: Installation) -> None:
    """Compares the request rates of a hot shelf and a hot board page, both with twenty items."""
    rates: dict[str, list[float]] = {"/api/v1/rankings": [], f"{PATH}/top-daily": []}
    for _ in range(ROUNDS):
        for path, rounds in rates.items():
            rounds.append(pages.requests_per_second(shop.settings.bind, repeat(path), PAGE_SECONDS))
    board, shelf = map(statistics.median, rates.values())
    print(f"A hot shelf: {shelf:,.0f} requests/s, {shelf / board:.2f}x a hot board page's {board:,.0f}")


def shelves(new_shop: NewShop) -> None:
    traffic = Workload(1, PRODUCTS, BENCHMARK_MIX)
    with new_shop() as shop:
        open_shop(shop, traffic, past_days=2, events_a_day=len(traffic.products))
        with peak_megabytes(shop) as before:
            time.sleep(0.2)
        create_shelves(shop, traffic)
        _hot(shop)
        with steady_traffic(shop, traffic):
            with peak_megabytes(shop) as peaks:
                _first_readers(shop)
                _following(shop, traffic)
                _changes(shop)
                _crawl(shop)
            print(
                f"  memory: aggregator {peaks['aggregator']:.0f} MB, and {before['aggregator']:.0f} MB without shelves"
            )
            _disruptions(shop, traffic)
