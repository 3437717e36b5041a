"""`make bench`."""

import click

from loadtest.bench.scenarios.admin import admin
from loadtest.bench.scenarios.countries import countries
from loadtest.bench.scenarios.distance import distance
from loadtest.bench.scenarios.flink import flink
from loadtest.bench.scenarios.history import backtest, report
from loadtest.bench.scenarios.results import results
from loadtest.bench.scenarios.shelves import shelves
from loadtest.bench.scenarios.standard import DEFAULT_BENCHMARKS
from loadtest.bench.scenarios.sustained import lasting, workers
from loadtest.bench.scenarios.together import together
from loadtest.bench.scenarios.variants import variants
from loadtest.bench.scenarios.webhooks import webhooks
from loadtest.installation import Installation
from loadtest.servers import own_stack

OPTIONAL_BENCHMARKS = {
    measure.__name__: measure
    for measure in (
        flink,
        lasting,
        workers,
        distance,
        variants,
        countries,
        backtest,
        report,
        shelves,
        together,
        admin,
        results,
        webhooks,
    )
}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice([*DEFAULT_BENCHMARKS, *OPTIONAL_BENCHMARKS]))
def bench(names: tuple[str, ...]) -> None:
    """Run the named benchmarks, or the default ones, on temporary servers. Keep the machine otherwise idle."""
    with own_stack() as (stack, folder):
        for name in names or DEFAULT_BENCHMARKS:
            (DEFAULT_BENCHMARKS | OPTIONAL_BENCHMARKS)[name](lambda: Installation(stack, folder).prepare())


if __name__ == "__main__":
    bench()
