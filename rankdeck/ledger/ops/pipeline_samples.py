"""Samples of the counters and the consumer lag over the last hour."""

from itertools import pairwise
from typing import Any

from peewee import Expression

from rankdeck.ledger.mysql.database import Ledger
from rankdeck.ledger.mysql.models import PipelineSample

SAMPLE_SECONDS = 2
KEEP_SECONDS = 3600
AHEAD_SECONDS = 60
OUTCOMES = ("applied", "duplicate", "ignored", "rejected")


def take(ledger: Ledger, lag: int | None) -> None:
    head, now = ledger.head(), ledger.clock()
    PipelineSample.replace(
        sampled_at=now, lag_messages=lag, **{name: getattr(head, name) for name in OUTCOMES}
    ).execute(ledger)


def _within(ledger: Ledger, seconds: float) -> Expression:
    """Selects the recent samples, without those taken while a clock was ahead."""
    return PipelineSample.sampled_at.between(ledger.clock() - seconds, ledger.clock() + AHEAD_SECONDS)


def purge(ledger: Ledger) -> None:
    PipelineSample.delete().where(~_within(ledger, KEEP_SECONDS)).execute(ledger)


def rates(ledger: Ledger, seconds: float) -> list[dict[str, Any]]:
    """Returns each outcome per second, and the lag, between consecutive samples. The oldest comes first."""
    recent = PipelineSample.select().where(_within(ledger, seconds))
    points = []
    for before, after in pairwise(recent.order_by(PipelineSample.sampled_at).namedtuples().execute(ledger)):
        elapsed = after.sampled_at - before.sampled_at
        growth = {name: round(max(getattr(after, name) - getattr(before, name), 0) / elapsed, 2) for name in OUTCOMES}
        points.append({"at": after.sampled_at, "lag": after.lag_messages, **growth})
    return points
