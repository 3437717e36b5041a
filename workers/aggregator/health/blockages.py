"""Reports what is keeping events in Kafka from reaching the ledger, once that has lasted a while."""

from collections.abc import Hashable, Iterable

from rankdeck.errors import log
from rankdeck.kafka.client import Extents, Partition, partition_name
from rankdeck.ledger.mysql.models import KafkaOffset
from rankdeck.runtime.host import Clock
from rankdeck.runtime.problems import Problem

ELECTION_SECONDS = 5
TRANSACTION_SECONDS = 10
OUTAGE_SECONDS = 10
STANDSTILL_SECONDS = 30  # longer than the group takes to replace a dead worker
TRUNCATION_SHOWN_SECONDS = 3600
MAX_NAMED = 3


class ConditionTimer:
    """Tracks how long each of some conditions has held continuously."""

    def __init__(self, monotonic: Clock, seconds: float) -> None:
        self._monotonic, self._seconds = monotonic, seconds
        self._began: dict[tuple[Partition, Hashable], float] = {}

    def lasting(self, states: Iterable[tuple[Partition, Hashable]]) -> list[Partition]:
        """Takes the current states, and returns the partitions that have been in the same one for long enough."""
        now = self._monotonic()
        self._began = {state: self._began.get(state, now) for state in states}
        return sorted(partition for (partition, _), began in self._began.items() if now - began >= self._seconds)


class Blockages:
    def __init__(self, monotonic: Clock) -> None:
        self._monotonic = monotonic
        self._unreadable = ConditionTimer(monotonic, ELECTION_SECONDS)
        self._open = ConditionTimer(monotonic, TRANSACTION_SECONDS)
        self._unread = ConditionTimer(monotonic, STANDSTILL_SECONDS)
        self._failing_since: float | None = None
        self._logged: set[str] = set()

    def without_kafka(self, reason: str) -> list[Problem]:
        now = self._monotonic()
        if self._failing_since is None:
            self._failing_since = now
        if now - self._failing_since < OUTAGE_SECONDS:
            return []
        self._unread.lasting([])
        text = f"The aggregator can't tell how fresh the boards are. {reason}. Run `rankdeck doctor` on its host"
        return [Problem("freshness-unknown", text)]

    def diagnose(
        self, extents: Extents, waiting: dict[Partition, int], truncations: list[KafkaOffset]
    ) -> list[Problem]:
        """Returns the current problems.

        `waiting` has the ledger's offset in each partition that a worker should read.
        """
        self._failing_since, problems = None, []
        if keys := self._unreadable.lasting((key, None) for key in extents.unreadable):
            places = _some([f"{partition_name(key)}, since {extents.unreadable[key]}" for key in keys])
            text = f"Nothing is counted from {places}. The other partitions go on. Start the brokers that are down"
            problems.append(Problem("no-leader", text))
        held = ((key, extent.end) for key, extent in extents.items() if extent.end < extents.tips[key].written)
        if keys := self._open.lasting(held):
            places = _some([f"{partition_name(key)} at offset {extents[key].end}" for key in keys])
            text = (
                f"A producer's transaction is still open in {places}, and later events wait behind it. Have the"
                " producer end it, or find it with `kafka-transactions describe-producers` and abort it"
            )
            problems.append(Problem("open-transaction", text))
        if keys := self._unread.lasting(waiting.items()):
            places = _some([partition_name(key) for key in keys])
            text = (
                f"Workers are running, but none reads {places}. See their logs, and check"
                " that the group's coordinator is up and no other program uses RANKDECK_GROUP"
            )
            problems.append(Problem("not-reading", text))
        for problem in problems:
            if problem.code not in self._logged:
                log.warning("%s", problem.text)
        self._logged = {problem.code for problem in problems}
        return problems + _truncation_problems(truncations)


def _truncation_problems(truncations: list[KafkaOffset]) -> list[Problem]:
    if not truncations:
        return []
    places = _some(
        [f"{partition_name((row.topic, row.partition_id))} from offset {row.cut_offset}" for row in truncations]
    )
    text = (
        f"Kafka lost the end of a log within the last hour: {places}. What was counted stays, and reading has resumed."
        " Events that were not yet read are gone: have the producers send that time's events again, with the same ids"
    )
    return [Problem("log-cut", text)]


def _some(names: list[str]) -> str:
    return "; ".join(names[:MAX_NAMED]) + f" and {len(names) - MAX_NAMED} more" * (len(names) > MAX_NAMED)
