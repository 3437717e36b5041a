"""`make bench-import`: rows a second and peak memory of `rankdeck import events`, beside running live boards."""

import os
import random
import subprocess
import sys
import time
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import accumulate
from pathlib import Path
from statistics import median
from tempfile import TemporaryFile

import click
import psutil
from pyarrow import csv, parquet

from loadtest.bench.harness.latency import delays, percentiles
from loadtest.installation import CHECKOUT, Installation
from loadtest.servers import own_stack
from loadtest.shop_setup import open_shop
from loadtest.workload import Workload
from rankdeck.stack import Stack

PRODUCTS = 100_000
USERS = 500_000
KINDS = {"view": 85, "like": 5, "cart": 6, "order": 4}
FIRST_DAY = datetime(2025, 3, 1)
ROWS_PER_DAY = 1_000_000
CHUNK = 100_000
OURS = [sys.executable, "-m", "rankdeck"]


def generate(path: Path, rows: int, with_ids: bool) -> None:
    """Writes events in time order, with Zipf-distributed products and random ids, like UUIDs."""
    rng = random.Random(1)
    popularity = list(accumulate(1 / rank for rank in range(1, PRODUCTS + 1)))
    ids = rng.sample(range(10**6, 10**7), PRODUCTS)
    with path.open("w") as file:
        file.write("eventId," * with_ids + "eventType,productId,userId,occurredAt,quantity,unitPrice\n")
        for first in range(0, rows, CHUNK):
            size = min(CHUNK, rows - first)
            products = rng.choices(ids, cum_weights=popularity, k=size)
            kinds = rng.choices(list(KINDS), list(KINDS.values()), k=size)
            for number, (kind, product) in enumerate(zip(kinds, products, strict=True), first):
                event_id = f"{rng.getrandbits(128):032x}," if with_ids else ""
                moment = FIRST_DAY + timedelta(seconds=number * 86400 // ROWS_PER_DAY)
                sale = f"{rng.randint(1, 3)},{product % 900 + 5}.50" if kind == "order" else ","
                file.write(f"{event_id}{kind},{product},{rng.randrange(USERS)},{moment},{sale}\n")


def peak_megabytes(process: subprocess.Popen) -> float:
    """Waits for the process, and returns the peak memory of it and its children together."""
    peak, root = 0, psutil.Process(process.pid)
    while True:
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_info().rss for each in [root, *root.children()]))
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.25)
            return peak / 10**6


def measure(shop: Installation, rows: int, with_ids: bool) -> None:
    """Times the whole command, start-up and folding included."""
    path = shop.folder / "events.csv"
    generate(path, rows, with_ids)
    open_shop(shop, Workload(1, 100), past_days=0)
    with delays(shop, seconds_apart=0.5) as live:
        started = time.monotonic()
        peak = peak_megabytes(shop.spawn("import", "rankdeck", "import", "events", str(path)))
        seconds = time.monotonic() - started
    path.unlink()
    assert shop.api.get("/admin/v1/imports").data[0]["applied"] == rows, "some rows were not applied"
    kind = "with random ids" if with_ids else "without ids"
    click.echo(f"{rows:,} rows {kind}: {seconds:.0f} s, {rows / seconds:,.0f} rows/s, {peak:.0f} MB")
    click.echo(f"  produce to visible meanwhile: {percentiles(live)}")


def time_alone(shop: Installation, program: list[str], path: Path, rows: int) -> tuple[float, ...]:
    """Returns elapsed seconds, the command's and MySQL's CPU seconds, and peak MB. The program creates its ledger."""
    env = {name: value for name, value in shop.env.items() if name != "PYTHONPATH"}
    env |= {"PYTHONPATH": str(CHECKOUT)} if program == OURS else {}
    subprocess.run([*program, "migrate"], env=env, cwd=shop.folder, capture_output=True)  # the import would fail too
    mysql = psutil.Process(shop.stack.pid("mysql"))

    def clocks() -> tuple[float, ...]:
        return time.monotonic(), sum(os.times()[2:4]), sum(mysql.cpu_times()[:2])

    before, command = clocks(), [*program, "import", "events", str(path)]
    with TemporaryFile("w+") as output:
        peak = peak_megabytes(subprocess.Popen(command, env=env, cwd=shop.folder, stdout=output, stderr=output))
        taken = [after - start for start, after in zip(before, clocks(), strict=True)]
        output.seek(0)
        if f": {rows:,} applied" not in (report := output.read()):
            raise click.ClickException(f"{program[0]} did not apply every row: {report[-1000:]}")
    return *taken, peak


def as_parquet(path: Path) -> Path:
    """Converts the CSV to Parquet, with the types that pyarrow infers: integers, floats and timestamps."""
    parquet.write_table(csv.read_csv(path), copy := path.with_suffix(".parquet"))
    return copy


def compare(stack: Stack, folder: Path, other: Path | None, rows: int, with_ids: bool, rounds: int, pq: bool) -> None:
    """Times the programs in alternation, each run on a new ledger."""
    path = folder / "events.csv"
    generate(path, rows, with_ids)
    programs = {"this checkout": (OURS, path)}
    programs |= {str(other): ([str(other)], path)} if other else {}
    programs |= {"this checkout with Parquet": (OURS, as_parquet(path))} if pq else {}
    runs: dict[str, list[tuple[float, ...]]] = {name: [] for name in programs}
    for _ in range(rounds):
        for name, (program, file) in programs.items():
            with Installation(stack, folder) as shop:
                runs[name].append(time_alone(shop, program, file, rows))
    for file in {file for _, file in programs.values()}:
        file.unlink()
    click.echo(f"{rows:,} rows {'with random ids' if with_ids else 'without ids'}, median of {rounds}:")
    medians = []
    for name, timings in runs.items():
        seconds, own, mysql, peak = map(median, zip(*timings, strict=True))
        medians.append(seconds)
        each = ", ".join(f"{taken:.1f}" for taken, *_ in timings)
        click.echo(f"  {name}: {rows / seconds:,.0f} rows/s, {seconds:.1f} s ({each}), {peak:.0f} MB")
        click.echo(f"    CPU time: {own:.1f} s of its own, {mysql:.1f} s of MySQL's")
    if other:
        click.echo(f"  this checkout is {medians[1] / medians[0]:.2f}x as fast")
    if pq:
        click.echo(f"  Parquet is {medians[0] / medians[-1]:.2f}x as fast as CSV")


@click.command(help=__doc__)
@click.argument("sizes", metavar="ROWS...", type=click.IntRange(10**5), nargs=-1)
@click.option("--ids", is_flag=True, help="Give the rows an eventId column.")
@click.option(
    "--against",
    type=click.Path(exists=True, dir_okay=False, executable=True, path_type=Path),
    help="Time this other `rankdeck` executable beside ours, both without live boards, and print the ratio.",
)
@click.option("--rounds", type=click.IntRange(1), default=3, show_default=True, help="With --against or --parquet.")
@click.option("--parquet", "pq", is_flag=True, help="Time the same rows as Parquet too, and print the ratio.")
def main(sizes: tuple[int, ...], ids: bool, against: Path | None = None, rounds: int = 3, pq: bool = False) -> None:
    with own_stack() as (stack, folder):
        for rows in sizes or (10**6, 10**7):
            if against or pq:
                compare(stack, folder, against and against.absolute(), rows, ids, rounds, pq)
                continue
            with Installation(stack, folder).prepare() as shop:
                measure(shop, rows, ids)


if __name__ == "__main__":
    main()
