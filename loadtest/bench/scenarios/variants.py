"""Re-parenting half of a catalogue in one import, under traffic: `make bench ARGS=variants`."""

import time

from loadtest.bench.harness.latency import delays, percentiles
from loadtest.bench.harness.memory import peak_megabytes
from loadtest.bench.scenarios.standard import PRODUCTS
from loadtest.installation import Installation, eventually
from loadtest.shop_setup import NewShop, open_shop, steady_traffic
from loadtest.workload import BENCHMARK_MIX, Workload

SIZES = 5  # variants to a parent
CALM_SECONDS = 10


def _reparent(shop: Installation, parents: dict[str, str], total: int) -> str:
    def shown() -> None:
        for period in ("daily", "weekly", "monthly"):
            assert shop.api.get("/api/v1/rankings", period=period, size=1).meta["total"] == total

    file = shop.folder / "variants.csv"
    file.write_text("productId,parentId\n" + "".join(f"{variant},{parent}\n" for variant, parent in parents.items()))
    with delays(shop) as seconds:
        started = time.monotonic()
        shop.run("import", "products", file).check_returncode()
        imported = time.monotonic()
        eventually(shown)
        ended = time.monotonic()
    return (
        f"{imported - started:.1f} s, on the boards {ended - imported:.2f} s later\n"
        f"  meanwhile: {percentiles(seconds)}, the slowest {max(seconds):.2f} s"
    )


def variants(new_shop: NewShop, products: int = PRODUCTS) -> None:
    traffic = Workload(1, products, BENCHMARK_MIX)
    moving = [product for product in traffic.products if int(product) % 2 == 0]  # the probes' leader stays
    with new_shop() as shop:
        open_shop(shop, traffic, past_days=2, events_a_day=products)
        with steady_traffic(shop, traffic), peak_megabytes(shop) as peaks:
            with delays(shop) as seconds:
                time.sleep(CALM_SECONDS)
            print(f"Produce to visible, at 1,000 events/s, with no variants: {percentiles(seconds)}")
            for verb, sizes in (("Making", SIZES), ("Moving", 2 * SIZES)):
                parents = {variant: f"{verb} {n // sizes}" for n, variant in enumerate(moving)}
                total = products - len(moving) + len(set(parents.values()))
                print(f"{verb} {len(moving):,} variants in one import: {_reparent(shop, parents, total)}")
            with delays(shop) as seconds:
                time.sleep(CALM_SECONDS)
            print(f"With the variants: {percentiles(seconds)}")
        drift = shop.job("drift-check")["result"]
        print(f"  {drift['drifted']} of {drift['checked']:,} entries drifted; aggregator {peaks['aggregator']:.0f} MB")
