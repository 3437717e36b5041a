"""Prints a backtest's result."""

from typing import Any

from rich.text import Text

from console.commands.shared.output import say, table
from console.equivalents import command, formula_command
from console.formatting import text
from console.formatting.arguments import format_weights
from console.formatting.backtests import (
    HINDSIGHT,
    SUGGESTION,
    carry_over_last,
    measure,
    standings,
    suggestion_comparisons,
)

BAR_WIDTH = 20
SUGGESTED_NAME = "suggested"
STYLES = {SUGGESTION: "bold", HINDSIGHT: "dim"}

Json = dict[str, Any]


def show_backtest(job: Json) -> None:
    result = job["result"]
    if result["sold"]["orderLines"] > 0:
        say(f"{measure(result)}:")
        say()
        _show_shares(result)
        if "suggestion" in result:
            say()
            _show_suggestion(result)
        say()
    for note in result["notes"]:
        say(note)


def _show_shares(result: Json) -> None:
    rows = [
        (
            Text(text.printable(row["name"]), STYLES.get(row["name"], "")),
            row.get("period"),
            f"{row['revenue']:.2%}" if result["sold"]["revenue"] > 0 else text.NOTHING,
            f"{row['lines']:.2%}",
            "█" * round(BAR_WIDTH * row["bar"]),
        )
        for row in standings(result)
    ]
    table(["Formula~", "Period", ">Revenue", ">Order lines", "~"], rows)


def _show_suggestion(result: Json) -> None:
    suggestion = result["suggestion"]
    weights, period = carry_over_last(suggestion["weights"]), suggestion["period"]
    say(f"Suggestion: {format_weights(weights)}, as {period}", bold=True)
    say(f"It was chosen on {text.dates(result['searched'])}, before the days above. Each person counts once a day.")
    for verdict in suggestion_comparisons(result):
        say(verdict)
    say(f"To store it: {formula_command(SUGGESTED_NAME, weights)}")
    say(f"To see it:   {command('top', '--formula', SUGGESTED_NAME, '--period', period, '--date', result['to'])}")
