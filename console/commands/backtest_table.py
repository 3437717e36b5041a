"""A backtest's result, for a merchandiser."""

from typing import Any

from rich.text import Text

from console import text
from console.commands.output import say, table
from console.equivalents import command, formula_command, weight_words
from rankdeck.rules.presets import PRESETS

BAR_WIDTH = 20
LEVEL = 0.02  # shares within this much of each other are called level
SUGGESTED_NAME = "suggested"

Json = dict[str, Any]


def _name(candidate: Json) -> str:
    if candidate["period"] == "trending":
        return "trending"
    words = weight_words(candidate["weights"])
    presets = (f"{name} (preset)" for name, each in PRESETS.items() if set(weight_words(each.weights)) == set(words))
    return candidate.get("formula") or next(presets, " ".join(words))


def show_backtest(job: Json) -> None:
    result = job["result"]
    if result["sold"]["orderLines"] > 0:
        say(f"How much of each day's sales was on the top {result['size']} of the evening before:")
        say()
        _show_shares(result)
        if "suggestion" in result:
            say()
            _show_suggestion(result)
        say()
    for note in result["notes"]:
        say(note)


def _show_shares(result: Json) -> None:
    named: list[tuple[str | Text, Json]] = [(_name(candidate), candidate) for candidate in result["candidates"]]
    if "suggestion" in result:
        named.insert(0, (Text("suggestion", "bold"), result["suggestion"]))
    named.sort(key=lambda pair: -pair[1]["lines"])
    named.append((Text("best possible, in hindsight", "dim"), result["hindsight"]))
    most = max(shares["lines"] for _, shares in named) or 1
    rows = [
        (
            name,
            shares.get("period"),
            f"{shares['revenue']:.2%}" if result["sold"]["revenue"] > 0 else text.NOTHING,
            f"{shares['lines']:.2%}",
            "█" * round(BAR_WIDTH * shares["lines"] / most),
        )
        for name, shares in named
    ]
    table(["Formula~", "Period", ">Revenue", ">Order lines", "~"], rows)


def _show_suggestion(result: Json) -> None:
    suggestion = result["suggestion"]
    weights = dict(sorted(suggestion["weights"].items(), key=lambda pair: pair[0] == "carryOver"))  # which goes last
    period = suggestion["period"]
    say(f"Suggestion: {' '.join(weight_words(weights))}, as {period}", bold=True)
    say(f"It was chosen on {text.dates(result['searched'])}, before the days above. Each person counts once a day.")
    if best := max(result["candidates"], key=lambda candidate: candidate["lines"], default=None):
        say(_verdict(suggestion["lines"], best["lines"], f"{_name(best)} as {best['period']}"))
    richest = max(result["candidates"], key=lambda candidate: candidate["revenue"], default=suggestion)
    if richest["revenue"] > suggestion["revenue"] * (1 + LEVEL):
        say(f"{_name(richest)} as {richest['period']} caught more revenue, which a few large orders can decide.")
    say(f"To store it: {formula_command(SUGGESTED_NAME, weights)}")
    say(f"To see it:   {command('top', '--formula', SUGGESTED_NAME, '--period', period, '--date', result['to'])}")


def _verdict(share: float, other: float, name: str) -> str:
    if abs(share - other) <= LEVEL * other:
        return f"It is level with the best of the others, {name}."
    if share < other:
        return f"It caught {1 - share / other:.0%} fewer order lines than {name}."
    more = f"{share / other - 1:.0%} more" if other else "more"
    return f"It caught {more} order lines than the best of the others, {name}."
