"""`make bench-import`: rows a second and peak memory of `rankdeck import events`, beside running live boards."""

import os
import random
import time
from datetime import datetime, timedelta
from itertools import accumulate
from pathlib import Path

import click

from loadtest.bench.liveness import delays, percentiles
from loadtest.installation import Installation
from loadtest.servers import own_stack
from loadtest.stage import open_shop
from loadtest.workload import Workload

PRODUCTS = 100_000
USERS = 500_000
KINDS = {"view": 85, "like": 5, "cart": 6, "order": 4}
FIRST_DAY = datetime(2025, 3, 1)
ROWS_PER_DAY = 1_000_000
CHUNK = 100_000


def generate(path: Path, rows: int, with_ids: bool) -> None:
    """In time order, with Zipf's law over the products. Ids are random, as UUIDs are."""
    chance = random.Random(1)
    popularity = list(accumulate(1 / rank for rank in range(1, PRODUCTS + 1)))
    ids = chance.sample(range(10**6, 10**7), PRODUCTS)
    with path.open("w") as file:
        file.write("eventId," * with_ids + "eventType,productId,userId,occurredAt,quantity,unitPrice\n")
        for first in range(0, rows, CHUNK):
            size = min(CHUNK, rows - first)
            products = chance.choices(ids, cum_weights=popularity, k=size)
            kinds = chance.choices(list(KINDS), list(KINDS.values()), k=size)
            for number, (kind, product) in enumerate(zip(kinds, products, strict=True), first):
                event_id = f"{chance.getrandbits(128):032x}," if with_ids else ""
                moment = FIRST_DAY + timedelta(seconds=number * 86400 // ROWS_PER_DAY)
                sale = f"{chance.randint(1, 3)},{product % 900 + 5}.50" if kind == "order" else ","
                file.write(f"{event_id}{kind},{product},{chance.randrange(USERS)},{moment},{sale}\n")


def measure(shop: Installation, rows: int, with_ids: bool) -> None:
    """Times the whole command, start-up and folding included."""
    path = shop.folder / "events.csv"
    generate(path, rows, with_ids)
    open_shop(shop, Workload(1, 100), past_days=0)
    with delays(shop, seconds_apart=0.5) as live:
        started = time.monotonic()
        _, status, usage = os.wait4(shop.spawn("import", "rankdeck", "import", "events", str(path)).pid, 0)
        seconds = time.monotonic() - started
    path.unlink()
    assert status == 0 and shop.api.get("/admin/v1/imports").data[0]["applied"] == rows, "some rows were not applied"
    kind = "with random ids" if with_ids else "without ids"
    click.echo(f"{rows:,} rows {kind}: {seconds:.0f} s, {rows / seconds:,.0f} rows/s, {usage.ru_maxrss / 1000:.0f} MB")
    click.echo(f"  produce to visible meanwhile: {percentiles(live)}")


@click.command(help=__doc__)
@click.argument("sizes", metavar="ROWS...", type=click.IntRange(10**5), nargs=-1)
@click.option("--ids", is_flag=True, help="Give the rows an eventId column.")
def main(sizes: tuple[int, ...], ids: bool) -> None:
    with own_stack() as (stack, folder):
        for rows in sizes or (10**6, 10**7):
            with Installation(stack, folder).prepare() as shop:
                measure(shop, rows, ids)


main()
