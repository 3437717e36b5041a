"""`make chaos`."""

import secrets
import sys

import click

from loadtest.chaos.run import run
from loadtest.servers import own_stack


@click.command()
@click.option("--seed", type=int, default=lambda: secrets.randbelow(10**6), help="Default: a random one.")
@click.option("--faults", type=click.IntRange(1, 1000), default=40, show_default=True)
@click.option("--only", default="", help="Only the faults whose names contain one of these, such as redis,freeze.")
def chaos(seed: int, faults: int, only: str) -> None:
    """Feed traffic while killing, freezing and breaking things; then compare every board and counter with a recount."""
    with own_stack() as (stack, folder):
        click.echo(f"Seed {seed}; logs in {folder}")
        findings = run(stack, folder, seed, faults, only, click.echo)
    for finding in findings:
        click.echo(f"FAILED: {finding}")
    click.echo(
        f"Seed {seed}: " + ("failed" if findings else f"exact after {faults} faults, and every board read was whole")
    )
    sys.exit(bool(findings))


if __name__ == "__main__":
    chaos()
