"""Measures `rankdeck import events` on generated rows, in a scratch database on the local stack.

python loadtest/import_bench.py 1000000 10000000 --ids both
"""

import json
import os
import random
import secrets
import subprocess
import sys
import time
from datetime import datetime, timedelta
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from redis import Redis

from rankdeck.settings import load_settings
from rankdeck.stack import Stack
from rankdeck.stores import Stores

PRODUCTS = 100_000
USERS = 500_000
KINDS = {"view": 85, "like": 5, "cart": 6, "order": 4}
FIRST_DAY = datetime(2025, 3, 1)
CHUNK = 100_000


def generate(path: Path, rows: int, rows_per_day: int, with_ids: bool) -> None:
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
                moment = FIRST_DAY + timedelta(seconds=number * 86400 // rows_per_day)
                sale = f"{chance.randint(1, 3)},{product % 900 + 5}.50" if kind == "order" else ","
                file.write(f"{event_id}{kind},{product},{chance.randrange(USERS)},{moment},{sale}\n")


def measure(path: Path, rows: int, stack: Stack) -> tuple[float, float]:
    """The whole command's seconds, start-up included, and its peak memory in MB."""
    name = f"import_bench_{secrets.token_hex(4)}"
    mysql_url, redis_url = f"{stack.url('mysql').rpartition('/')[0]}/{name}", stack.url("redis")
    own = {"mysql_url": mysql_url, "redis_url": redis_url, "redis_prefix": name}
    stores = Stores(load_settings().model_copy(update=own))
    environment = {key: value for key, value in os.environ.items() if not key.startswith("RANKDECK_")}
    environment |= {f"RANKDECK_{key.upper()}": value for key, value in own.items()}
    command = [sys.executable, "-m", "rankdeck", "import", "events", str(path), "--json"]
    stores.migrate_ledger()
    try:
        started = time.perf_counter()
        with subprocess.Popen(command, env=environment, cwd=path.parent, stdout=subprocess.PIPE) as process:
            _, status, usage = os.wait4(process.pid, 0)
            seconds, output = time.perf_counter() - started, process.communicate()[0]
    finally:
        stores.ledger.execute_sql(f"DROP DATABASE `{name}`")
        with Redis.from_url(redis_url) as redis:
            for key in redis.scan_iter(f"{name}:*"):
                redis.unlink(key)
    if status or json.loads(output)["applied"] != rows:
        raise click.ClickException(f"the import did not apply all {rows:,} rows: {output.decode()}")
    return seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 10**6


@click.command(help=__doc__)
@click.argument("sizes", metavar="ROWS...", type=click.IntRange(1), nargs=-1, required=True)
@click.option("--ids", type=click.Choice(["without", "with", "both"]), default="without", help="An eventId column.")
@click.option("--rows-per-day", type=click.IntRange(1), default=1_000_000, show_default=True)
def main(sizes: tuple[int, ...], ids: str, rows_per_day: int) -> None:
    stack = Stack(load_settings().home)
    if started := stack.up(["mysql", "redis"]):
        click.echo(f"The local {', '.join(started)} will keep running until `rankdeck stack down`", err=True)
    for choice in ("without", "with") if ids == "both" else (ids,):
        for rows in sizes:
            with TemporaryDirectory() as folder:
                path = Path(folder) / "events.csv"
                generate(path, rows, rows_per_day, choice == "with")
                seconds, megabytes = measure(path, rows, stack)
            click.echo(f"{rows:,} rows {choice} ids: {seconds:.1f} s, {rows / seconds:,.0f} rows/s, {megabytes:.0f} MB")


if __name__ == "__main__":
    main()
