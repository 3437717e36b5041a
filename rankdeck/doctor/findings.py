"""The results that checks report."""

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
    """Reports something that lets Rankdeck run, but with some risk or loss."""
    return Finding("warning", message, remedy)


def problem(message: str, remedy: str) -> Finding:
    """Reports something that stops Rankdeck from working."""
    return Finding("problem", message, remedy)
