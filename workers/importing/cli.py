"""`rankdeck import`."""

import click

from workers.importing.commands.events_command import events
from workers.importing.commands.products_command import products


@click.group("import", commands=[events, products])
def import_() -> None:
    """Load events or products from CSV, TSV, xlsx, JSON or Parquet files (also gzipped, or - for standard input).

    Exit status: 0; 1 if some rows were rejected and the rest are in; 2 if nothing was written; 3 or 130 if it
    stopped part-way, when running it again finishes it.
    """
