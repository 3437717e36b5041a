"""Formulas that suit most shops, by name."""

from typing import NamedTuple

import msgspec

from rankdeck.rules.scoring.weights import Weights


class Preset(NamedTuple):
    about: str
    weights: dict[str, float]  # as formulas spell them


PRESETS = {
    "popular": Preset(
        "People, each once a day, so that nobody can decide it alone",
        {"visitor": 0.1, "liker": 0.2, "carter": 0.2, "buyer": 0.7, "carryOver": 0.9},
    ),
    "best-sellers": Preset("Units sold", {"unit": 1}),
    "revenue": Preset("Money taken, less refunds", {"amount": 1}),
    "most-viewed": Preset("Views", {"view": 1}),
    "activity": Preset(
        "Views, likes and revenue, for prices in won",
        {"view": 0.1, "like": 0.2, "amount": 0.7, "amountUnit": 10000, "carryOver": 0.1},
    ),
}
ACTIVITY = msgspec.convert(PRESETS["activity"].weights, Weights)
