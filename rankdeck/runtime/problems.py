"""The problems that a process reports to `rankdeck status`."""

from typing import NamedTuple

from rankdeck.errors import NO_TIMEZONE


class Problem(NamedTuple):
    code: str  # names its entry in the runbook, and its series in the metrics
    text: str  # the cause, and then the remedy


WAITING_FOR_ZONE = Problem("no-timezone", NO_TIMEZONE[0].upper() + NO_TIMEZONE[1:])
