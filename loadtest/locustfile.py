"""Shoppers reading boards and shelves.

`make load` runs it. For locust's web page: `locust -f loadtest/locustfile.py -H URL --shelves home,sale`.
"""

import random
import time
from typing import Any
from urllib.parse import quote

from locust import FastHttpUser, LoadTestShape, between, events, task
from locust.argument_parser import LocustArgumentParser

WARM_UP_SECONDS = 10
WHOLE_SHELF, NARROW_SHELF = SHELF_READS = "shelf", "narrow shelf"
# Stages of (seconds, users), after the warm-up.
PROFILES = {
    "smoke": [(15, 5)],
    "load": [(60, 100)],
    "stress": [(20, 100), (20, 200), (20, 400), (20, 800)],
    "spike": [(15, 20), (15, 500), (15, 20)],
}


@events.init_command_line_parser.add_listener
def add_options(parser: LocustArgumentParser) -> None:
    parser.add_argument("--shape", choices=list(PROFILES), default="load", help="The profile")
    parser.add_argument("--shelves", default="", help="The shelves to read, separated by commas")


class Profile(LoadTestShape):
    warm = False

    def tick(self) -> tuple[int, float] | None:
        runner: Any = self.runner
        stages, elapsed = PROFILES[runner.environment.parsed_options.shape], self.get_run_time() - WARM_UP_SECONDS
        if elapsed >= 0 and not self.warm:
            # A board may return 503 during the warm-up while it is built on demand, but a shelf never may.
            kept = {key: error for key, error in runner.stats.errors.items() if error.name in SHELF_READS}
            runner.stats.reset_all()
            runner.stats.errors |= kept
        self.warm = elapsed >= 0
        for seconds, users in stages:
            if (elapsed := elapsed - seconds) < 0:
                return users, 200
        return None


class Shopper(FastHttpUser):
    wait_time = between(0.2, 0.6)
    # Learned from the shop under test, by the first shoppers.
    pages = 0
    products: list[str] = []
    categories: list[str] = []

    def on_start(self) -> None:
        if not Shopper.pages:
            top, segments = self.learn("/api/v1/rankings?size=100"), self.learn("/api/v1/segments")["data"]
            Shopper.products = [quote(str(item["productId"]), safe="") for item in top["data"]]
            Shopper.categories = [quote(category["name"]) for category in segments["categories"]]
            Shopper.pages = top["meta"]["total"] // 20 + 1

    def learn(self, path: str) -> Any:
        """Fetches JSON, retrying on 503, which still counts as an error after the warm-up."""
        while (answer := self.client.get(path, name="set-up")).status_code == 503:
            time.sleep(1)
        return answer.json()

    def read(self, name: str, query: str) -> None:
        self.client.get(f"/api/v1/rankings?{query}", name=name)

    @task(8)
    def daily(self) -> None:
        self.read("daily", "period=daily")

    @task(3)
    def weekly(self) -> None:
        self.read("weekly", "period=weekly")

    @task(3)
    def monthly(self) -> None:
        self.read("monthly", "period=monthly")

    @task(1)
    def deep_page(self) -> None:
        self.read("deep page", f"page={random.randint(1, max(self.pages, 1))}")

    @task(2)
    def category(self) -> None:
        if self.categories:
            self.read("category", f"category={random.choice(self.categories)}")

    @task(3)
    def product(self) -> None:
        if self.products:
            self.client.get(f"/api/v1/products/{random.choice(self.products)}", name="product")

    def read_a_shelf(self, name: str, query: str = "") -> None:
        """Reads a random shelf. A stale one is an error too, since it may be the empty fallback for a 503."""
        options: Any = self.environment.parsed_options
        if options.shelves:
            path = f"/api/v1/shelves/{random.choice(options.shelves.split(','))}?{query}"
            with self.client.get(path, name=name, catch_response=True) as answer:
                if answer.status_code == 200 and (meta := answer.json()["meta"])["stale"]:
                    answer.failure("stale" if meta["asOf"] else "stale, with no asOf")

    @task(4)
    def shelf(self) -> None:
        self.read_a_shelf(WHOLE_SHELF)

    @task(2)
    def category_shelf(self) -> None:
        if self.categories:
            self.read_a_shelf(NARROW_SHELF, f"category={random.choice(self.categories)}")
