"""`make load`: locust against a stocked shop while events flow, and then a recount."""

import csv
import subprocess
import sys
from functools import partial
from pathlib import Path

import click

from loadtest.installation import Installation, eventually
from loadtest.recount import recount
from loadtest.servers import own_stack
from loadtest.shop_setup import open_shop, steady_traffic
from loadtest.twenty_shelves import SHELVES, create_shelves
from loadtest.workload import BENCHMARK_MIX, Workload

HERE = Path(__file__).parent
REPORTS = HERE / "reports"


def _run_locust(shop: Installation, profile: str) -> bool:
    """Runs locust in its own process, since importing it monkey-patches the standard library."""
    report = REPORTS / profile
    REPORTS.mkdir(exist_ok=True)
    command = [sys.executable, "-m", "locust", "-f", str(HERE / "locustfile.py"), "-H", shop.settings.client_url]
    options = [
        "--headless",
        "--shape",
        profile,
        "--shelves",
        ",".join(SHELVES),
        "--only-summary",
        "--csv",
        str(report),
        "--html",
        f"{report}.html",
    ]
    run = subprocess.run([*command, *options], capture_output=True, text=True, timeout=600)
    if run.returncode:
        _, heading, errors = run.stderr.rpartition("Error report")
        click.echo(heading + errors[-3000:], err=True)
    click.echo(f"{'':12}{'requests':>10}{'errors':>8}{'per second':>12}{'p50 ms':>8}{'p95 ms':>8}{'p99 ms':>8}")
    with Path(f"{report}_stats.csv").open() as table:
        for row in csv.DictReader(table):
            counts = f"{row['Request Count']:>10}{row['Failure Count']:>8}{float(row['Requests/s']):12.0f}"
            if int(row["Request Count"]):
                click.echo(f"{row['Name']:12}{counts}{row['50%']:>8}{row['95%']:>8}{row['99%']:>8}")
    with Path(f"{report}_exceptions.csv").open() as table:
        for row in csv.DictReader(table):
            click.echo(f"Shoppers failed {row['Count']} times on {row['Message']}:\n{row['Traceback']}", err=True)
    click.echo(f"Report: {report}.html")
    return run.returncode == 0


def _agrees(shop: Installation, period: str, expected: list[tuple[str, float]]) -> None:
    assert shop.board(period=period) == expected, f"the {period} board differs from a recount"


@click.command()
@click.argument("profile", type=click.Choice(["smoke", "load", "stress", "spike"]), default="load")
@click.option("--products", type=click.IntRange(100, 10**6), default=100_000, show_default=True)
def load(profile: str, products: int) -> None:
    """Load-test the API with locust. Fails on any error, or if the boards then differ from a recount."""
    workload = Workload(1, products, BENCHMARK_MIX)
    with own_stack() as (stack, folder), Installation(stack, folder).prepare() as shop:
        click.echo(f"Stocking {products:,} products...")
        acts = open_shop(shop, workload, past_days=2, events_a_day=products)
        create_shelves(shop, workload)
        with steady_traffic(shop, workload) as sent:
            passed = _run_locust(shop, profile)
        for period in ("daily", "weekly", "monthly"):
            eventually(partial(_agrees, shop, period, recount(acts + sent, period, shop.now.date())))
        click.echo(f"The boards equal a recount, with the {len(sent):,} events that were sent meanwhile.")
    sys.exit(not passed)


if __name__ == "__main__":
    load()
