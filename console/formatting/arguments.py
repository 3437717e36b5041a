"""Formats values and weights as command-line arguments."""

from collections.abc import Mapping

from console.formatting.text import number


def argument(value: object) -> str:
    return number(value).replace(",", "") if isinstance(value, float) else str(value)


def weight_arguments(weights: Mapping[str, float]) -> list[str]:
    """Returns an argument such as `view=0.1` for each weight that differs from its default."""
    defaults = {"amountUnit": 1}
    return [f"{name}={argument(weight)}" for name, weight in weights.items() if weight != defaults.get(name, 0)]


def format_weights(weights: Mapping[str, float] | None) -> str:
    """Formats a formula's weights on one line. A deleted formula has none."""
    return " ".join(weight_arguments(weights)) if weights else "deleted"
