"""`rankdeck backtest`."""

from typing import Any

import click

from console.commands.rankings.formulas import FORMULAS, read_weights
from console.commands.shared.base import command, read
from console.commands.shared.job_runner import job_options, run
from rankdeck.rules.scoring.periods import PERIOD_NAMED
from rankdeck.rules.scoring.presets import PRESETS


def _candidate(typed: str, stored: list[str]) -> dict[str, Any]:
    """Parses `default`, `popular 7d` or `buyer=1 carryOver=0.8 daily`. A formula overrides a preset of its name."""
    words, candidate = typed.split(), dict[str, Any]()
    if words and words[-1].lower() in PERIOD_NAMED and words not in ([name] for name in stored):
        candidate["period"] = words.pop().lower()
    if len(words) == 1 and "=" not in (name := words[0]):
        is_preset = name in PRESETS and name not in stored
        return candidate | ({"weights": PRESETS[name].weights} if is_preset else {"formula": name})
    return candidate | ({"weights": read_weights(words)} if words else {})


@command()
@click.option("--from", metavar="DATE", help="The first day. Default: 90 days, or as many as have counts.")
@click.option("--to", metavar="DATE", help="The last day. Default: the last one with counts before today.")
@click.option("--size", type=click.IntRange(1, 100), help="How many top ranks to measure. Default: 20.")
@click.option(
    "--candidate",
    "candidates",
    multiple=True,
    metavar="TEXT",
    help="A formula, a preset or weights, then a period if not daily: 'popular 7d', 'buyer=1 carryOver=0.8'."
    " May be repeated. Default: each formula, as daily and 7d.",
)
@click.option("--suggest", is_flag=True, help="Search for weights on the first half of the days; measure the second.")
@job_options
def backtest(candidates: tuple[str, ...], no_wait: bool, timeout: float, as_json: bool, **params: Any) -> None:
    """Replay history to measure how well each evening's ranking predicted the next day's sales. Changes nothing."""
    if candidates:
        stored = [formula["name"] for formula in read(FORMULAS).data]
        params["candidates"] = [_candidate(typed, stored) for typed in candidates]
    run("backtest", params, no_wait, timeout, as_json)
