"""What a check has to say."""

from collections.abc import Iterator
from typing import Literal, NamedTuple


class Finding(NamedTuple):
    level: Literal["ok", "warning", "problem"]
    message: str
    remedy: str | None = None


Findings = Iterator[Finding]


def ok(message: str) -> Finding:
    return Finding("ok", message)


def warning(message: str, remedy: str) -> Finding:
    """Rankdeck would run, at some risk or loss."""
    return Finding("warning", message, remedy)


def problem(message: str, remedy: str) -> Finding:
    """Rankdeck would not work."""
    return Finding("problem", message, remedy)
