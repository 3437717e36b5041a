"""`make bench`."""

import click

from loadtest.bench.measures import MEASURES
from loadtest.installation import Installation
from loadtest.servers import own_stack


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(MEASURES)))
def bench(names: tuple[str, ...]) -> None:
    """Run the named measures, or all, on servers of their own. Leave the machine otherwise idle."""
    with own_stack() as (stack, folder):
        for name in names or MEASURES:
            MEASURES[name](lambda: Installation(stack, folder).prepare())


bench()
