"""`make simulate`."""

import logging
import os
import secrets
import signal
import sys
import traceback
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from loadtest.simulation.environment.scheduler import InvariantViolated
from loadtest.simulation.environment.servers import Servers
from loadtest.simulation.environment.world import Trace
from loadtest.simulation.episode import Episode
from rankdeck.stack import Stack

STORES = ("mysql", "redis")


@contextmanager
def _servers(home: Path | None) -> Iterator[Servers]:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a timeout cleans up too
    with TemporaryDirectory(prefix="rankdeck-run-") as folder:
        stack = Stack(home or Path(folder))
        try:
            stack.up(STORES)
            with closing(Servers(stack)) as servers:
                if not home:
                    servers.query("SET GLOBAL innodb_flush_log_at_trx_commit = 0")
                yield servers
        finally:
            if not home:
                stack.down(STORES)


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{name.replace('_', ' ')} {count:,}" for name, count in sorted(counts.items()))


@click.command()
@click.option("--seed", type=int, default=lambda: secrets.randbelow(10**6), help="Default: a random one.")
@click.option("--faults", type=click.IntRange(1), default=1000, show_default=True, help="Rounded up to whole episodes.")
@click.option("--episode", type=click.IntRange(1), help="Only this one of the seed's episodes.")
@click.option("--trace", "verbose", is_flag=True, help="Print every operation, fault and call to a store.")
@click.option(
    "--servers", "home", type=Path, help="Use the local servers of this RANKDECK_HOME, and leave them running."
)
def simulate(seed: int, faults: int, episode: int | None, verbose: bool, home: Path | None) -> None:
    """Step the roles through seeded traffic, operations and faults, and compare the outcome with a recount."""
    logging.getLogger("asyncio").disabled = True  # it would log the pending tasks of every killed process
    trace = Trace(click.echo if verbose else None)
    with _servers(home) as servers:
        click.echo(f"Seed {seed}")
        for number in [episode] if episode else count(1):
            trace.begin_episode()
            try:
                Episode(servers, f"{seed}/{number}", trace).run()
            except Exception as failure:
                click.echo("\n".join(trace.last))
                if cause := failure.__cause__ if isinstance(failure, InvariantViolated) else failure:
                    traceback.print_exception(cause, file=sys.stdout)
                click.echo(f"FAILED after {trace.faults.total():,} faults: {failure}")
                click.echo(f'Replay it with: make simulate ARGS="--seed {seed} --episode {number}"')
                sys.exit(1)
            click.echo(f"Episode {number}: trace {trace.digest.hexdigest()}, {trace.faults.total():,} faults so far")
            if trace.faults.total() >= faults:
                break
    click.echo(f"Faults: {_listed(trace.faults)}\nReached: {_listed(trace.reached)}")
    click.echo(f"Seed {seed}: exact after {trace.faults.total():,} faults")


if __name__ == "__main__":
    if os.environ.get("PYTHONHASHSEED") != "0":  # or the order of sets would differ from run to run
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | {"PYTHONHASHSEED": "0"})
    simulate()
