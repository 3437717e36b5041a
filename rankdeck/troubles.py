"""What a process finds wrong, on its way to `rankdeck status`."""

from typing import NamedTuple


class Trouble(NamedTuple):
    code: str  # names its entry in the runbook, and its series in the metrics
    text: str  # the cause, and then the remedy
