"""When the scheduled jobs are due, on the shop's clock."""

from dataclasses import dataclass
from datetime import datetime, time, tzinfo
from typing import Any

from rankdeck.rules.scoring.periods import DAY


@dataclass(frozen=True)
class Routine:
    kind: str
    every_minutes: int = 0
    daily_at: time | None = None

    def around(self, now: float, zone: tzinfo) -> tuple[float, float]:
        """Returns the latest due time and the next one."""
        if self.daily_at is None:
            seconds = self.every_minutes * 60
            return now - now % seconds, now - now % seconds + seconds
        today = datetime.fromtimestamp(now, zone).date()
        times = [datetime.combine(today + DAY * n, self.daily_at, zone).timestamp() for n in range(-2, 3)]
        return max(due for due in times if due <= now), min(due for due in times if due > now)

    def params(self, due: float, zone: tzinfo) -> dict[str, Any]:
        if self.kind == "carry-over":
            return {"date": datetime.fromtimestamp(due, zone).date() + DAY}
        return {"repair": True} if self.kind == "drift-check" else {}

    def __str__(self) -> str:
        return f"daily at {self.daily_at:%H:%M}" if self.daily_at else f"every {self.every_minutes} minutes"


ROUTINES = (
    Routine("carry-over", daily_at=time(23, 50)),
    Routine("drift-check", every_minutes=5),
    Routine("aggregate", every_minutes=15),
    Routine("purge", every_minutes=15),
)
